/* A progress bar on stderr, drawn only if that is a terminal. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct progress {
    const char *activity;
    bool visible;
    int percent; /* as last drawn */
    int width;   /* of the longest line drawn */
};

struct progress progress_begin(const char *activity);
/* An h5ckpt_progress, whose `user` is the struct. */
bool progress_update(void *user, uint64_t done, uint64_t total);
/* Wipes the bar, so that a message can take its line. */
void progress_end(const struct progress *progress);

#endif

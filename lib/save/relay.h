/* The meeting point of a background save's thread and the program's: the one asks for work and tells that it
 * has ended, and the other serves it. */
#ifndef HC_SAVE_RELAY_H
#define HC_SAVE_RELAY_H

#include "registry/writer.h"

struct hc_mailbox {
    pthread_mutex_t lock;           /* guards what follows */
    pthread_cond_t changed, served; /* the program waits for the first, and the thread for the second */
    struct hc_posted_work *posted;
    bool has_ended;
};

/* Starts afresh, even if a fork has left it locked. */
struct hc_relay hc_mailbox_open(struct hc_mailbox *mailbox);
/* The last thing that the save's thread does. */
void hc_mailbox_end(struct hc_mailbox *mailbox);
/* Does the work that is asked for, with `waits` until the thread has ended. Returns whether it has. */
bool hc_mailbox_serve(struct hc_mailbox *mailbox, bool waits);

#endif

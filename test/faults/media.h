/* Where else a scenario's checkpoint can come from. These use stdio, which no fault reaches. */
#ifndef TEST_FAULTS_MEDIA_H
#define TEST_FAULTS_MEDIA_H

#include "state.h"

/* One file at a time. */
h5ckpt_status open_in_memory(const char *path, h5ckpt_file **file, h5ckpt_error **err);
/* Faults hit the callbacks. A handle that is not closed shows as a leaked descriptor. */
h5ckpt_status open_behind_callbacks(const char *path, h5ckpt_file **file, h5ckpt_error **err);
/* As another program would write it, with the weights in compressed chunks that only libhdf5 reads. */
void write_plain_hdf5(const struct state *state, const char *path);

#endif

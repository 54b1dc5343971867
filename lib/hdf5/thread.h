/* Runs work inside libhdf5 on a helper thread, so that a background save does not pause the program while
 * libhdf5 lays out a new structure. This header exposes no libhdf5 type. */
#ifndef HC_HDF5_THREAD_H
#define HC_HDF5_THREAD_H

#include "hdf5/lock.h"

struct hc_hdf5_thread;

/* Whether libhdf5 is thread-safe, which hc_hdf5_thread_start requires. Call it on the program's thread. */
bool hc_hdf5_threads_are_possible(void);
/* When this returns, the helper holds libhdf5's lock and keeps it until `work` ends. So waiting for the
 * helper cannot deadlock, and the program's H5close() or exit() cannot cut `work` short. Returns NULL if
 * libhdf5 stays busy, as when the program has called us from a callback of libhdf5's. */
struct hc_hdf5_thread *hc_hdf5_thread_start(hc_hdf5_work work, void *context);
/* Waits for the thread, frees it and returns the work's result. Accepts NULL. */
h5ckpt_status hc_hdf5_thread_finish(struct hc_hdf5_thread *thread, h5ckpt_error **err);

#endif

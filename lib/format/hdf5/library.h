/* The one door to libhdf5. */
#ifndef HC_FORMAT_HDF5_LIBRARY_H
#define HC_FORMAT_HDF5_LIBRARY_H

#include "base/error.h"

#include <hdf5.h>
#if H5_VERSION_GE(1, 13, 0)
#include <H5FDdevelop.h>
#endif

/* Runs `work` with our mutex held and this thread's error printing off, then puts the host's handler back.
 * All calls to libhdf5 happen inside it. It does not nest, and `work` runs none of the program's callbacks.
 */
h5ckpt_status hc_hdf5_call(h5ckpt_status (*work)(void *context, h5ckpt_error **err), void *context,
                           h5ckpt_error **err);

/* The same for work that may be on a background thread: the program's H5close() or exit() waits for its end.
 */
h5ckpt_status hc_hdf5_call_undisturbed(h5ckpt_status (*work)(void *context, h5ckpt_error **err),
                                       void *context, h5ckpt_error **err);
h5ckpt_status hc_hdf5_is_thread_safe(bool *is_safe, h5ckpt_error **err);

/* The innermost message on libhdf5's error stack. The next call to libhdf5 clears that. */
struct hc_label hc_hdf5_cause(void);

/* Closes an id of any kind, unless it is negative. */
bool hc_hdf5_release(hid_t id);

#endif

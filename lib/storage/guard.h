/* A CRC that covers more than one read is checked in a pass of its own, and the values are delivered from a
 * later read. A guard makes both see the same bytes: the first read of each guarded block leaves a hash, and
 * a later read that does not match it fails. The hashes take a thousandth of the guarded bytes. */
#ifndef HC_STORAGE_GUARD_H
#define HC_STORAGE_GUARD_H

#include "storage/backend.h"

/* The range lies within the file. Any thread may call these. */
h5ckpt_status hc_guard_range(struct hc_stored_file *stored, uint64_t offset, uint64_t size,
                             h5ckpt_error **err);
/* The backend's read. Guarded bytes that have changed are H5CKPT_ERR_CHECKSUM. */
h5ckpt_status hc_guarded_read(struct hc_store *store, const struct hc_stored_file *stored, uint64_t offset,
                              void *buffer, size_t size, h5ckpt_error **err);

#endif

/* A table in a main file that is read page by page, as its rows are needed. */
#ifndef HC_STORAGE_LAZY_TABLE_H
#define HC_STORAGE_LAZY_TABLE_H

#include "storage/file.h"

/* `bytes` is room for the `size` bytes at `address`, and must outlive the file. */
h5ckpt_status hc_file_defer_checksums(h5ckpt_file *file, char *bytes, uint64_t address, uint64_t size,
                                      h5ckpt_error **err);
/* Reads these checksums, if they lie in that room and have not been read. Any thread may. */
h5ckpt_status hc_file_need_checksums(const h5ckpt_file *file, const uint64_t *first, const uint64_t *end,
                                     h5ckpt_error **err);

#endif

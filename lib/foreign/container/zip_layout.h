/* Where a zip archive and its members lie. libzip has no call for that, and its own check of it
 * (ZIP_CHECKCONS) also compares fields that sound archives fill in differently. */
#ifndef HC_FOREIGN_CONTAINER_ZIP_LAYOUT_H
#define HC_FOREIGN_CONTAINER_ZIP_LAYOUT_H

#include "foreign/container/member.h"
#include "registry/format.h"

/* The offsets of the members' headers, in the directory's order. */
typedef HC_VECTOR(uint64_t) hc_zip_layout;

/* H5CKPT_ERR_FORMAT unless the bytes are one archive and nothing else. */
h5ckpt_status hc_zip_layout_read(const h5ckpt_file *file, const struct hc_member *archive,
                                 hc_zip_layout *layout, h5ckpt_error **err);
/* No CRC covers the directory's raw `name`, but the member's header repeats it: H5CKPT_ERR_CHECKSUM if the
 * two differ. */
h5ckpt_status hc_zip_find_data(const h5ckpt_file *file, const struct hc_member *archive,
                               uint64_t header_offset, const char *name, uint64_t *offset,
                               h5ckpt_error **err);

#endif

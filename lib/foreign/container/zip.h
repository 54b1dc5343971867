/* The directory of a zip archive, through libzip. We read the members' bytes ourselves. */
#ifndef HC_FOREIGN_CONTAINER_ZIP_H
#define HC_FOREIGN_CONTAINER_ZIP_H

#include "foreign/container/zip_layout.h"

struct hc_zip;

/* *out is for hc_zip_close whatever the status. */
h5ckpt_status hc_zip_open(const h5ckpt_file *file, const struct hc_member *archive, struct hc_zip **out,
                          h5ckpt_error **err);
void hc_zip_close(struct hc_zip *zip);

size_t hc_zip_count(const struct hc_zip *zip);
/* UTF-8, and good until close. */
const char *hc_zip_name(const struct hc_zip *zip, size_t number);
bool hc_zip_find(const struct hc_zip *zip, const char *name, size_t *number);
/* H5CKPT_ERR_CHECKSUM if the name is damaged. Call it before a member is skipped because of its name. */
h5ckpt_status hc_zip_check_name(const struct hc_zip *zip, size_t number, h5ckpt_error **err);
/* Folders, and what a desktop adds when it packs one. */
bool hc_zip_is_clutter(const char *name);
/* H5CKPT_ERR_UNSUPPORTED if the member is encrypted, or packed otherwise than by deflate. Errors name the
 * member. */
h5ckpt_status hc_zip_member(struct hc_zip *zip, size_t number, struct hc_member *member, h5ckpt_error **err);

#endif

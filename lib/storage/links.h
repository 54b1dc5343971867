/* Giving a publication a part of another checkpoint, by a hard link. Whatever prevents that is no error,
 * since the data can be written instead: these fail only for lack of memory. */
#ifndef HC_STORAGE_LINKS_H
#define HC_STORAGE_LINKS_H

#include "storage/file.h"
#include "storage/publish.h"

/* Two names of one file have one owner, mode and ACL. So a stored file may be linked only if it has those
 * that the new files get. Some rank must have created the main file. */
h5ckpt_status hc_link_is_allowed(const struct hc_publication *publication, const h5ckpt_file *file,
                                 uint32_t number, bool *is_allowed, h5ckpt_error **err);
/* Links the very file that is open, or nothing. The name goes again unless the publication is committed. */
h5ckpt_status hc_link_part(struct hc_publication *publication, const h5ckpt_file *file, uint32_t number,
                           const char *name, bool *is_linked, h5ckpt_error **err);

/* Makes a linked part durable, if the publication is to be: it may have been saved without a sync. This can
 * fail as any sync does. */
h5ckpt_status hc_link_sync(const struct hc_publication *publication, const char *name, h5ckpt_error **err);

#endif

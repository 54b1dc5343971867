/* Opening the part files of a checkpoint. */
#ifndef HC_INDEX_PARTS_H
#define HC_INDEX_PARTS_H

#include "h5ckpt_team.h"
#include "index/header.h"

uint64_t hc_part_identity(const char *name);
/* Whether file `number` was written for another checkpoint, and so may hold data that this one does not use.
 */
bool hc_part_is_linked(const struct hc_index *index, uint32_t number);

/* Adds the index's parts to the file, as numbers 1 and up. A part that is missing, short or foreign is
 * H5CKPT_ERR_CHECKSUM. A part that an edit has made longer is opened, since libhdf5 leaves the header and the
 * pieces in place and the blocks have their checksums. In a team, each part is opened and checked by one
 * rank, if possible by the rank that wrote it, and deferred by the others. Not collective. */
h5ckpt_status hc_parts_open(const h5ckpt_team *team, h5ckpt_file *file, const struct hc_index *index,
                            h5ckpt_error **err);
/* hc_parts_open in two steps, for a caller that needs only some parts. */
h5ckpt_status hc_parts_list(h5ckpt_file *file, const struct hc_index *index, h5ckpt_error **err);
h5ckpt_status hc_part_open(h5ckpt_file *file, const struct hc_index *index, uint32_t number,
                           struct hc_header *header, h5ckpt_error **err);

#endif

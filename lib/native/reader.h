#ifndef HC_NATIVE_READER_H
#define HC_NATIVE_READER_H

#include "h5ckpt_team.h"
#include "index/index.h"

/* The reader for H5CKPT_OPEN_SEALED_ONLY. */
h5ckpt_status hc_read_sealed_only(h5ckpt_file *file, h5ckpt_error **err);
/* As hc_read_sealed_only, but the parts are only listed: see hc_part_open. */
h5ckpt_status hc_read_sealed_index(h5ckpt_file *file, h5ckpt_error **err);
/* hc_read_sealed_only for a team, of which only rank 0 reads the index. Collective, though not all ranks may
 * fail. `file` is NULL on a rank that has none. Unless all have the same sealed file, it sets *is_sealed to
 * false on all, and does nothing. */
h5ckpt_status hc_read_sealed_together(const h5ckpt_team *team, h5ckpt_file *file, bool *is_sealed,
                                      h5ckpt_error **err);

/* Fills the catalog from an index that has been checked. The file takes over index->rows[0], the one
 * allocation, whatever the status. */
h5ckpt_status hc_adopt_index(h5ckpt_file *file, const struct hc_index *index, h5ckpt_error **err);

/* The index of a file whose seal holds. */
static inline const struct hc_index *hc_sealed_index(const h5ckpt_file *file)
{
    return file->format_state;
}

#endif

/* What the bytes of a checkpoint prove. A failure to read them proves nothing, and is an error. */
#ifndef HC_MANAGER_EVIDENCE_H
#define HC_MANAGER_EVIDENCE_H

#include "h5ckpt.h"

enum hc_standing {
    HC_UNKNOWN,     /* not examined, unreadable, too new, or gone */
    HC_FOREIGN,     /* no intact header shows that a manager saved it as this step */
    HC_UNREACHABLE, /* a part is behind a link that leads nowhere just now */
    HC_DOUBTFUL,    /* it does not open sealed, but may be whole, as after an edit */
    HC_BROKEN,      /* tensors are proved to be lost */
    HC_SOUND        /* as far as it was examined */
};

/* Whether a resume goes on to an older step. */
static inline bool hc_falls_back(h5ckpt_status status)
{
    return status == H5CKPT_ERR_CHECKSUM || status == H5CKPT_ERR_FORMAT;
}

/* For a main file that does not open sealed: HC_BROKEN if it or a part is cut short, or a part is missing;
 * else HC_UNREACHABLE or HC_DOUBTFUL. */
h5ckpt_status hc_find_loss(const char *path, enum hc_standing *standing, h5ckpt_error **err);

/* Both take a file that was opened sealed. */
h5ckpt_status hc_find_edited_part(const h5ckpt_file *file, bool *is_found, h5ckpt_error **err);
h5ckpt_status hc_find_bad_block(const h5ckpt_file *file, bool *is_found, h5ckpt_error **err);

/* False only if the file, whatever its state, is known to need no part with this token. */
bool hc_may_need_parts(const char *path, uint64_t token);

#endif

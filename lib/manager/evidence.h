/* What the bytes of a checkpoint prove. A failure to read them proves nothing, and is an error. */
#ifndef HC_MANAGER_EVIDENCE_H
#define HC_MANAGER_EVIDENCE_H

#include "manager/examine.h"

/* For a main file that does not open sealed: HC_BROKEN if it or a part is cut short, or a part is missing;
 * else HC_UNREACHABLE or HC_DOUBTFUL. */
h5ckpt_status hc_find_loss(const char *path, enum hc_standing *standing, h5ckpt_error **err);

/* Both take a file that was opened sealed. */
h5ckpt_status hc_find_edited_part(const h5ckpt_file *file, bool *is_found, h5ckpt_error **err);
h5ckpt_status hc_find_bad_block(const h5ckpt_file *file, bool *is_found, h5ckpt_error **err);

/* False only if the file, whatever its state, is known to need no part with this token. */
bool hc_may_need_parts(const char *path, uint64_t token);

#endif

/* Finding out, before a conversion, which of the tensors that it takes are damaged. */
#ifndef HC_SAVE_DAMAGE_H
#define HC_SAVE_DAMAGE_H

#include "save/pipeline.h"

/* The tensors of a file that cannot be had. */
struct hc_damage {
    const struct hc_catalog *catalog;
    const struct hc_problem **problems; /* by entry index; NULL for a sound tensor */
    struct hc_arena arena;
};

/* What was found wrong with an entry, which may be any catalog's, or NULL. */
static inline const struct hc_problem *hc_damage_of(const struct hc_damage *damage, const h5ckpt_entry *entry)
{
    return entry->node->catalog == damage->catalog ? damage->problems[entry->index] : NULL;
}

/* Reads the file's tensors that the request selects, with or without their checksums. Those that fail, and
 * those that were known to be unreadable, are noted in `damage`, which starts zeroed. Its arena is to be
 * freed whatever this returns. */
h5ckpt_status hc_damage_find(struct hc_damage *damage, const struct hc_save_request *request, bool verify,
                             h5ckpt_error **err);

#endif

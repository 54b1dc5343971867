/* Finding out, before a conversion, which of the tensors that it takes are damaged. */
#ifndef HC_SAVE_DAMAGE_H
#define HC_SAVE_DAMAGE_H

#include "save/pipeline.h"

/* The tensors of a file that cannot be had. */
struct hc_damage {
    const struct hc_catalog *catalog;
    const h5ckpt_entry **twins; /* by entry index: NULL, or a copy of the entry that has the problem */
    struct hc_arena arena;
};

/* The twin of an entry, which may be any catalog's, or NULL. */
static inline const h5ckpt_entry *hc_damaged_twin(const struct hc_damage *damage, const h5ckpt_entry *entry)
{
    return entry->node->catalog == damage->catalog ? damage->twins[entry->index] : NULL;
}

/* Reads the file's tensors that the request selects, with or without their checksums. Those that fail, and
 * those that were known to be unreadable, are noted in `damage`, which starts zeroed. hc_damage_free is due
 * whatever this returns. */
h5ckpt_status hc_damage_find(struct hc_damage *damage, const struct hc_save_request *request, bool verify,
                             h5ckpt_error **err);
void hc_damage_free(struct hc_damage *damage);

#endif

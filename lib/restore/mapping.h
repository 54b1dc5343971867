/* Restoring the tensors that are bound as mapped. */
#ifndef HC_RESTORE_MAPPING_H
#define HC_RESTORE_MAPPING_H

#include "restore/matcher.h"
#include "restore/tensor_cache.h"

struct hc_mapped {
    struct hc_pair pair;
    const void *values;
};

typedef HC_VECTOR(struct hc_mapped) hc_mappings;

/* Moves their pairs out of the matcher's, and reports those that want one pointer to be two things. */
void hc_mappings_take(hc_mappings *mappings, struct hc_matcher *matcher);
/* Maps and verifies them, and changes nothing of the program's. */
h5ckpt_status hc_mappings_stage(hc_mappings *mappings, h5ckpt_file *file, uint32_t flags,
                                struct hc_progress *progress, h5ckpt_error **err);
void hc_mappings_store(const hc_mappings *mappings, h5ckpt_file *file);

#endif

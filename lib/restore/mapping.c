#include "restore/mapping.h"

#include "catalog/lookup.h"
#include "catalog/ties.h"
#include "graph/graph.h"

static void check_alias(struct hc_matcher *matcher, struct hc_pair first, struct hc_pair second)
{
    if (hc_entry_origin(first.saved) != hc_entry_origin(second.saved) ||
        first.bound->dtype != second.bound->dtype)
        hc_report_tensor(
            matcher->report, (struct hc_finding){H5CKPT_ERR_ALIAS, false, second.saved->node->id},
            second.bound,
            "%s and %s have one pointer in the target, but %s and %s are not tied in the checkpoint",
            hc_key_label(first.bound).text, hc_key_label(second.bound).text, hc_key_label(first.saved).text,
            hc_key_label(second.saved).text);
}

void hc_mappings_take(hc_mappings *mappings, struct hc_matcher *matcher)
{
    struct hc_map by_pointer = {0};
    size_t kept = 0;
    for (size_t i = 0, first; i < matcher->pairs.count; i++) {
        struct hc_pair pair = matcher->pairs.items[i];
        const void **pointer = pair.bound->pieces->view->mapped;
        if (!pointer) {
            matcher->pairs.items[kept++] = pair;
        } else if (hc_matcher_allocated(matcher, HC_APPEND(mappings, (struct hc_mapped){pair}))) {
            if (hc_map_find(&by_pointer, &pointer, sizeof pointer, &first))
                check_alias(matcher, mappings->items[first].pair, pair);
            else
                hc_matcher_allocated(matcher,
                                     hc_map_add(&by_pointer, &pointer, sizeof pointer, mappings->count - 1));
        }
    }
    matcher->pairs.count = kept;
    hc_map_free(&by_pointer);
}

h5ckpt_status hc_mappings_stage(hc_mappings *mappings, h5ckpt_file *file, uint32_t flags,
                                struct hc_progress *progress, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < mappings->count; i++) {
        struct hc_mapped *mapped = &mappings->items[i];
        struct hc_request request = {file, mapped->pair.saved, flags, {.threads = progress->threads}};
        status = hc_tensor_cache_get(&request, mapped->pair.bound->dtype, &mapped->values, err);
        if (!status)
            status = hc_progress_advance(progress, mapped->pair.saved->size, err);
    }
    return status;
}

/* A manager closes its file before it returns, so the binding keeps that open. The program's own storage is
 * its to end at h5ckpt_close(). */
void hc_mappings_store(const hc_mappings *mappings, h5ckpt_file *file)
{
    for (size_t i = 0; i < mappings->count; i++) {
        struct hc_binding *binding = hc_binding_of(mappings->items[i].pair.bound);
        *binding->entry.pieces->view->mapped = mappings->items[i].values;
        h5ckpt_close(binding->mapped_file);
        bool keeps_file = hc_file_has_path(file);
        file->more_references += keeps_file;
        binding->mapped_file = keeps_file ? file : NULL;
        binding->release_file = h5ckpt_close;
    }
}

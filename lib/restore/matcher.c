#include "restore/matcher.h"

#include "base/error.h"
#include "rules/reading.h"

#include <stdlib.h>

h5ckpt_status hc_matcher_init(struct hc_matcher *matcher, const h5ckpt_file *file, bool by_id,
                              const hc_roots *roots, const h5ckpt_restore_options *options,
                              h5ckpt_error **err)
{
    *matcher = (struct hc_matcher){file, options->flags, by_id, .report = hc_array(1, sizeof(h5ckpt_report))};
    struct hc_rules rules = {options->include, options->exclude,   options->allow_only,
                             options->renames, options->n_renames, false};
    struct hc_rules reverse = {
        .renames = options->renames, .n_renames = options->n_renames, .reversed = true};
    if (by_id)
        matcher->used_by_id =
            hc_array(hc_ceil_div(file->catalog.entries.count, HC_MARKS_IN_PAGE), sizeof(size_t *));
    else
        matcher->used = hc_array(file->catalog.entries.count, 1);
    h5ckpt_status status =
        matcher->report && (matcher->used_by_id || matcher->used)
            ? hc_automaton_init_over(&matcher->automaton, &rules, roots->items, roots->count, err)
            : hc_nomem(err);
    return status || !options->n_renames
               ? status
               : hc_automaton_init_over(&matcher->reverse_renames, &reverse,
                                        (const h5ckpt_node *[]){hc_catalog_root(&file->catalog)}, 1, err);
}

void hc_matcher_free(struct hc_matcher *matcher)
{
    hc_automaton_free(&matcher->automaton);
    hc_automaton_free(&matcher->reverse_renames);
    hc_map_free(&matcher->prepared);
    hc_map_free(&matcher->file_paths);
    hc_text_free(&matcher->text);
    hc_walk_free(&matcher->walk);
    free(matcher->hooked.items);
    free(matcher->candidates.items);
    free(matcher->pairs.items);
    free(matcher->used);
    free(matcher->used_by_id);
    hc_arena_free(&matcher->pages);
    free(matcher->unused.items);
    free(matcher->path_owners.items);
    free(matcher->missing.items);
}

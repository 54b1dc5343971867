/* h5ckpt_restore and h5ckpt_restore_nodes: match, then read. */
#include "restore/restore.h"

#include "base/error.h"
#include "base/options.h"
#include "catalog/lookup.h"
#include "graph/graph.h"
#include "open/open.h"
#include "restore/alias.h"
#include "restore/deliver.h"
#include "restore/mapping.h"
#include "restore/match.h"
#include "restore/pairing.h"
#include "restore/panels.h"
#include "restore/targets.h"
#include "restore/unused.h"
#include "team/ragged.h"
#include "team/team.h"
#include "transfer/read_plan.h"
#include "transfer/strings.h"

#include <stdlib.h>

struct staged_strings {
    h5ckpt_entry *bound;
    struct hc_strings strings;
};

struct restore_call {
    const h5ckpt_team *team;
    h5ckpt_file *file;
    h5ckpt_restore_options options;
    struct hc_matcher matcher;
    struct hc_deliveries deliveries;
    HC_VECTOR(struct staged_strings) staged;
    hc_mappings mappings;
    hc_roots roots;
    struct hc_progress progress;
};

static h5ckpt_status explain(const struct restore_call *work, h5ckpt_status status, const char *outcome,
                             h5ckpt_error **err)
{
    if (status)
        hc_error_prefix(err, "%s: %s", work->file->path, outcome);
    return status;
}

static h5ckpt_status refused(const struct restore_call *work, h5ckpt_status status, h5ckpt_error **err)
{
    return explain(work, status, "cannot restore (nothing was changed)", err);
}

/* end() is due whatever this returns. */
static h5ckpt_status begin(struct restore_call *work, bool by_id, const h5ckpt_target *targets,
                           size_t n_targets, const h5ckpt_restore_options *options, h5ckpt_error **err)
{
    h5ckpt_status status = hc_restore_options_copy(&work->options, options, err);
    if (status)
        return status;
    if (!work->file)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the file to restore from is NULL");
    /* Checked before matching: in a file that has lost its checksums, a mismatch may be damage too. */
    if (!(work->options.flags & H5CKPT_NO_VERIFY) && hc_catalog_check_verifiable(&work->file->catalog, err))
        return refused(work, H5CKPT_ERR_CHECKSUM, err);
    /* Targets of one graph mostly follow each other. */
    for (size_t i = 0; targets && i < n_targets; i++) {
        const h5ckpt_node *root = h5ckpt_root(hc_graph_of(targets[i].node));
        bool is_listed = work->roots.count && work->roots.items[work->roots.count - 1] == root;
        if (root && !is_listed && !HC_APPEND(&work->roots, root))
            return hc_nomem(err);
    }
    work->progress = hc_progress_of_restore(&work->options);
    return hc_matcher_init(&work->matcher, work->file, by_id, &work->roots, &work->options, err);
}

static void end(struct restore_call *work)
{
    for (size_t i = 0; i < work->staged.count; i++)
        hc_strings_free(&work->staged.items[i].strings);
    free(work->staged.items);
    free(work->mappings.items);
    free(work->roots.items);
    free(work->deliveries.list.items);
    hc_report_hand_over(work->matcher.report, &work->options);
    hc_matcher_free(&work->matcher);
}

static h5ckpt_status validate(struct restore_call *work, h5ckpt_error **err)
{
    struct hc_matcher *matcher = &work->matcher;
    hc_match_conclude(matcher);
    bool has_mapped = false;
    for (size_t i = 0; i < work->roots.count; i++)
        has_mapped |= hc_graph_of(work->roots.items[i])->has_mapped;
    if (has_mapped)
        hc_mappings_take(&work->mappings, matcher);
    h5ckpt_status status = hc_plan_deliveries(work->file, matcher->pairs.items, matcher->pairs.count,
                                              work->options.flags, matcher->report, &work->deliveries, err);
    struct hc_headline headline = {work->file->path, "cannot restore", "mismatch", "mismatches",
                                   " (nothing was changed)"};
    return status ? refused(work, status, err) : hc_report_verdict(matcher->report, headline, err);
}

/* Reads the strings and makes the checks that need data, all without touching the program's memory. */
static h5ckpt_status stage(struct restore_call *work, h5ckpt_error **err)
{
    const struct hc_pair *pairs = work->matcher.pairs.items;
    uint32_t flags = work->options.flags;
    work->progress.total = hc_bytes_to_read(work->deliveries.list.items, work->deliveries.list.count, flags);
    for (size_t i = 0; i < work->mappings.count; i++)
        work->progress.total += work->mappings.items[i].pair.saved->size;
    for (size_t i = 0; i < work->matcher.pairs.count; i++)
        work->progress.total += pairs[i].saved->dtype == H5CKPT_STRING ? pairs[i].saved->size : 0;
    struct hc_read_options reading = hc_read_options_of(flags, &work->progress);
    for (size_t i = 0; i < work->matcher.pairs.count; i++) {
        if (pairs[i].saved->dtype != H5CKPT_STRING)
            continue;
        if (!HC_APPEND(&work->staged, (struct staged_strings){pairs[i].bound}))
            return hc_nomem(err);
        h5ckpt_status status = hc_strings_read(work->file, pairs[i].saved, &reading,
                                               &work->staged.items[work->staged.count - 1].strings, err);
        if (status)
            return status;
    }
    h5ckpt_status status = hc_mappings_stage(&work->mappings, work->file, flags, &work->progress, err);
    if (!status)
        status = hc_open_sources(work->file, work->deliveries.list.items, work->deliveries.list.count, err);
    return status ? status
                  : hc_precheck(work->file, work->deliveries.list.items, work->deliveries.list.count, flags,
                                &work->progress, err);
}

/* The binding takes the new storage, and the old is freed with the rest of the staging. */
static h5ckpt_status store_strings(struct staged_strings *staged, h5ckpt_error **err)
{
    struct hc_binding *binding = hc_binding_of(staged->bound);
    h5ckpt_graph *graph = hc_graph_of(staged->bound->node);
    if (!HC_RESERVE(&graph->owned, graph->owned.count + 1))
        return hc_nomem(err);
    h5ckpt_status status = hc_strings_store(staged->bound, staged->strings.elements, err);
    void *old = binding->restored;
    binding->restored = staged->strings.storage;
    staged->strings.storage = status ? NULL : old;
    /* After a callback failed halfway, the program points into both. */
    if (status)
        graph->owned.items[graph->owned.count++] = old;
    return status;
}

/* Ranks that restore whole tensors read the same bytes, and may share a machine. */
static bool is_mostly_replicated(const struct restore_call *work)
{
    uint64_t whole = 0;
    for (size_t i = 0; work->team && work->team->size > 1 && i < work->deliveries.list.count; i++) {
        const struct hc_delivery *delivery = &work->deliveries.list.items[i];
        if (hc_box_equal(delivery->from->rank, delivery->box, hc_whole_of(delivery->from)))
            whole += delivery->from->size;
    }
    return whole && whole > hc_bytes_to_read(work->deliveries.list.items, work->deliveries.list.count, 0) / 2;
}

static h5ckpt_status store(struct restore_call *work, h5ckpt_error **err)
{
    struct hc_read_options reading = hc_read_options_of(work->options.flags, &work->progress);
    reading.single_thread = work->deliveries.overlapping;
    reading.is_read_again = is_mostly_replicated(work);
    h5ckpt_status status = hc_read_into_views(work->file, work->deliveries.list.items,
                                              work->deliveries.list.count, &reading, err);
    for (size_t i = 0; !status && i < work->staged.count; i++)
        status = store_strings(&work->staged.items[i], err);
    if (!status)
        hc_mappings_store(&work->mappings, work->file);
    return status;
}

static h5ckpt_status carry_out(struct restore_call *work, h5ckpt_error **err)
{
    h5ckpt_status status = hc_team_agree(work->team, validate(work, err), err);
    if (status || work->options.flags & H5CKPT_DRY_RUN)
        return status;
    status = refused(work, hc_team_agree(work->team, stage(work, err), err), err);
    if (!status)
        status = explain(work, hc_team_agree(work->team, store(work, err), err),
                         "restore stopped (the targets may be partly restored)", err);
    for (size_t i = work->matcher.hooked.count; !status && i-- > 0;) {
        h5ckpt_node *node = work->matcher.hooked.items[i];
        if (node->hooks->after_restore)
            node->hooks->after_restore(node->hooks->user, node);
    }
    return status;
}

/* "Unused", "matches nothing" and "nothing matched" are judged over all ranks. */
static h5ckpt_status pool_matches(const h5ckpt_team *team, struct hc_matcher *matcher, h5ckpt_error **err)
{
    uint64_t counts[] = {matcher->n_selected, matcher->n_matched};
    h5ckpt_status status =
        hc_team_require_equal(team, matcher->flags & H5CKPT_DRY_RUN, "H5CKPT_DRY_RUN", err);
    if (!status)
        status = hc_team_maximum(team, counts, HC_COUNT(counts), err);
    matcher->n_selected = counts[0];
    matcher->n_matched = counts[1];
    if (!status)
        status = hc_team_any(team, matcher->used, matcher->file->catalog.entries.count, err);
    return status ? status : hc_team_any(team, matcher->automaton.hits, matcher->automaton.rules.count, err);
}

h5ckpt_status hc_restore(const h5ckpt_team *team, h5ckpt_file *file, h5ckpt_graph *graph,
                         const h5ckpt_restore_options *options, h5ckpt_error **err)
{
    struct restore_call work = {.team = team, .file = file};
    struct hc_visit_range range = {0};
    h5ckpt_status status = begin(&work, false, &(h5ckpt_target){.node = h5ckpt_root(graph)}, 1, options, err);
    if (!status)
        status = refused(&work, h5ckpt_graph_status(graph, err), err);
    if (!status)
        status = refused(&work, hc_pair_nodes(&work.matcher, h5ckpt_root(graph), 0, &range, err), err);
    status = hc_team_agree(team, status, err);
    /* Threads that wait for a server need no share of the processors. */
    uint64_t unused = 0;
    if (!status)
        status =
            hc_team_choose_threads(team, hc_file_pace(file, 0).depth ? &unused : &work.progress.threads, err);
    if (!status)
        status = refused(&work, hc_join_rows(team, graph, err), err);
    if (!status) {
        hc_match_tensors(&work.matcher, range);
        status = pool_matches(team, &work.matcher, err);
    }
    if (!status) {
        hc_match_unused(&work.matcher);
        status = carry_out(&work, err);
    }
    end(&work);
    return status;
}

h5ckpt_status h5ckpt_restore(h5ckpt_file *file, h5ckpt_graph *graph, const h5ckpt_restore_options *options,
                             h5ckpt_error **err)
{
    return hc_restore(NULL, file, graph, options, err);
}

h5ckpt_status h5ckpt_team_restore(const h5ckpt_team *team, const char *path, h5ckpt_graph *graph,
                                  const h5ckpt_restore_options *options, h5ckpt_error **err)
{
    h5ckpt_team checked;
    h5ckpt_restore_options checked_options;
    h5ckpt_file *file = NULL;
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_team_copy(&checked, team, &error);
    if (!status)
        status = hc_team_agree(&checked, hc_restore_options_copy(&checked_options, options, &error), &error);
    if (!status)
        status = hc_open(&checked, path, NULL, &file, &error);
    if (!status)
        status = hc_restore(&checked, file, graph, options, &error);
    h5ckpt_close(file);
    hc_error_move(err, error);
    return status;
}

h5ckpt_status h5ckpt_restore_nodes(h5ckpt_file *file, const h5ckpt_target *targets, size_t n_targets,
                                   const h5ckpt_restore_options *options, h5ckpt_error **err)
{
    struct restore_call work = {.file = file};
    h5ckpt_status status = begin(&work, true, targets, n_targets, options, err);
    for (size_t i = 0; !status && i < work.roots.count; i++)
        status = hc_join_rows(NULL, hc_graph_of(work.roots.items[i]), err);
    if (!status)
        status = refused(&work, hc_match_targets(&work.matcher, targets, n_targets, err), err);
    if (!status)
        status = carry_out(&work, err);
    end(&work);
    return status;
}

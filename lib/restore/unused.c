#include "restore/unused.h"

#include "catalog/lookup.h"

/* The walk is over the file. A visit's reverse_state is that of its path there, and its state that of the
 * path that the program would have. Where a rename ends at `name`, the program's path starts anew. */
static bool follow_rename(struct hc_matcher *matcher, const char *name, struct hc_visit *visit)
{
    if (!matcher->automaton.has_renames ||
        !hc_state_at(&matcher->reverse_renames, visit->reverse_state).rename)
        return true;
    hc_automaton_rename(&matcher->reverse_renames, visit->reverse_state, name, &matcher->text);
    return !matcher->text.failed &&
           hc_automaton_walk(&matcher->automaton, hc_text_string(&matcher->text), &visit->state);
}

static bool step(struct hc_matcher *matcher, const char *name, struct hc_visit *visit)
{
    bool renames = matcher->automaton.has_renames;
    if (renames &&
        !hc_automaton_step(&matcher->reverse_renames, visit->reverse_state, name, &visit->reverse_state))
        return false;
    if (renames && hc_state_at(&matcher->reverse_renames, visit->reverse_state).rename)
        return follow_rename(matcher, name, visit);
    return hc_automaton_step(&matcher->automaton, visit->state, name, &visit->state);
}

/* False if the walk cannot go on, for which the report then has the reason. */
static bool add_visit(struct hc_matcher *matcher, struct hc_walk *walk, const struct hc_visit *visit)
{
    h5ckpt_error *error = NULL;
    h5ckpt_status status =
        visit->parent ? hc_walk_add(walk, visit, &error) : hc_walk_begin(walk, visit, &error);
    if (status && hc_matcher_allocated(matcher, status != H5CKPT_ERR_NOMEM))
        hc_report_add(matcher->report, (struct hc_finding){status, false, visit->node->id}, "%s",
                      h5ckpt_error_message(error));
    h5ckpt_error_free(error);
    return !status;
}

static bool expand(struct hc_matcher *matcher, struct hc_walk *walk, uint32_t number)
{
    struct hc_visit from = walk->visits.items[number];
    for (size_t i = 0; i < from.node->children.count; i++) {
        struct hc_item edge = from.node->children.items[i];
        struct hc_visit child = {
            .node = edge.value, .state = from.state, .reverse_state = from.reverse_state, .parent = number};
        if (hc_walk_is_above_start(walk, child.node))
            continue;
        if (!hc_matcher_allocated(matcher, step(matcher, edge.name, &child)))
            return false;
        if (!hc_walk_closes_cycle(walk, &child) && !add_visit(matcher, walk, &child))
            return false;
    }
    return true;
}

static void report_if_unused(struct hc_matcher *matcher, const h5ckpt_entry *saved, bool allowed)
{
    if (hc_matcher_is_used(matcher, saved))
        return;
    matcher->n_unused++;
    hc_report_unused(matcher->report, saved,
                     (allowed && matcher->flags & H5CKPT_ALLOW_UNUSED) || hc_is_remark(saved));
}

static void judge(struct hc_matcher *matcher, const struct hc_walk *walk, uint32_t first_visit,
                  const h5ckpt_entry *saved)
{
    bool selected = false, allowed = false;
    for (uint32_t number = first_visit; number; number = walk->visits.items[number].next) {
        struct hc_visit visit = walk->visits.items[number];
        if (!hc_matcher_allocated(matcher, step(matcher, saved->name, &visit)))
            return;
        struct hc_state state = hc_state_at(&matcher->automaton, visit.state);
        selected |= state.selected;
        allowed |= state.selected && state.allowed;
    }
    if (selected)
        report_if_unused(matcher, saved, allowed);
}

static void search_from(struct hc_matcher *matcher, struct hc_visit start)
{
    struct hc_walk walk = {0};
    bool fine = add_visit(matcher, &walk, &start);
    for (uint32_t number = 1; fine && number < walk.visits.count; number++)
        fine = expand(matcher, &walk, number);
    for (uint32_t number = 1; fine && number < walk.visits.count; number++) {
        const struct hc_visit *visit = &walk.visits.items[number];
        for (size_t i = 0; visit->is_first && i < visit->node->entries.count; i++)
            judge(matcher, &walk, number, visit->node->entries.items[i].value);
    }
    hc_walk_free(&walk);
}

void hc_match_unused(struct hc_matcher *matcher)
{
    const struct hc_catalog *catalog = &matcher->file->catalog;
    struct hc_visit root = {.node = hc_catalog_root(catalog)};
    matcher->automaton.ignores_rename_hits = true;
    if (!matcher->automaton.rules.count) {
        for (size_t i = 0; i < catalog->entries.count; i++)
            report_if_unused(matcher, catalog->entries.items[i], hc_state_at(&matcher->automaton, 0).allowed);
    } else if (hc_matcher_allocated(matcher, follow_rename(matcher, "", &root))) {
        search_from(matcher, root);
    }
    matcher->automaton.ignores_rename_hits = false;
}

void hc_match_unused_below(struct hc_matcher *matcher, const struct hc_visit *target)
{
    struct hc_visit start = {.node = target->partner, .state = target->state};
    if (matcher->automaton.has_renames) {
        hc_text_clear(&matcher->text);
        hc_text_add_path(&matcher->text, target->partner);
        if (!hc_matcher_allocated(matcher, !matcher->text.failed &&
                                               hc_automaton_walk(&matcher->reverse_renames,
                                                                 matcher->text.data, &start.reverse_state)))
            return;
    }
    matcher->automaton.ignores_rename_hits = true;
    search_from(matcher, start);
    matcher->automaton.ignores_rename_hits = false;
}

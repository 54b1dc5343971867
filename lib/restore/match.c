/* The matcher's verdict on each tensor. */
#include "restore/match.h"

#include "base/error.h"
#include "catalog/lookup.h"
#include "catalog/ties.h"
#include "restore/findings.h"
#include "restore/suggest.h"

#include <stdlib.h>

enum { MISSING_KEPT = 8, POLICIES = H5CKPT_ALLOW_MISSING | H5CKPT_ALLOW_UNUSED | H5CKPT_SKIP_MISMATCHED };

h5ckpt_status hc_match_init(struct hc_match *match, const h5ckpt_file *file, bool by_id,
                            const h5ckpt_restore_options *options, h5ckpt_report *report, h5ckpt_error **err)
{
    *match = (struct hc_match){.file = file, .flags = options->flags, .by_id = by_id, .report = report};
    struct hc_rules rules = {options->include, options->exclude,   options->allow_only,
                             options->renames, options->n_renames, false};
    struct hc_rules reverse = {
        .renames = options->renames, .n_renames = options->n_renames, .reversed = true};
    match->used = by_id ? NULL : hc_array(file->catalog.entries.count, 1);
    h5ckpt_status status =
        by_id || match->used ? hc_automaton_init(&match->automaton, &rules, err) : hc_nomem(err);
    return status || !options->n_renames ? status : hc_automaton_init(&match->reverse_renames, &reverse, err);
}

void hc_match_free(struct hc_match *match)
{
    hc_automaton_free(&match->automaton);
    hc_automaton_free(&match->reverse_renames);
    hc_map_free(&match->prepared);
    hc_map_free(&match->routes);
    hc_text_free(&match->text);
    free(match->visits.items);
    free(match->hooked.items);
    free(match->claims.items);
    free(match->pairs.items);
    free(match->used);
    hc_map_free(&match->used_by_id);
    free(match->extras.items);
    free(match->routed.items);
    free(match->missing.items);
}

static void mark_used(struct hc_match *match, const h5ckpt_entry *saved)
{
    if (!match->by_id)
        match->used[saved->index] = true;
    else if (!hc_match_is_used(match, saved))
        hc_match_expect(match, hc_map_add(&match->used_by_id, &saved->index, sizeof saved->index, 0));
}

static uint32_t flags_where(const struct hc_match *match, bool allowed)
{
    return allowed ? match->flags : match->flags & ~(uint32_t)POLICIES;
}

/* Two names for the same memory may well be sent to one saved tensor: that is how tied weights are restored.
 */
static void check_collision(struct hc_match *match, struct hc_pair pair, uint64_t route)
{
    size_t position;
    if (!hc_map_find(&match->routes, &route, sizeof route, &position)) {
        hc_match_expect(match, HC_APPEND(&match->routed, pair.bound) &&
                                   hc_map_add(&match->routes, &route, sizeof route, match->routed.count - 1));
        return;
    }
    const h5ckpt_entry *rival = match->routed.items[position];
    if (rival != pair.bound && !hc_same_memory(rival, pair.bound))
        hc_report_tensor(match->report,
                         (struct hc_finding){H5CKPT_ERR_DUPLICATE, false, pair.saved->node->id}, pair.bound,
                         "renaming makes %s and %s collide at %s", hc_key_label(rival).text,
                         hc_key_label(pair.bound).text, hc_key_label(pair.saved).text);
}

/* Returns whether the claim is new. */
static bool add_claim(struct hc_match *match, size_t first, struct hc_claim claim)
{
    for (size_t i = first; i < match->claims.count; i++) {
        if (match->claims.items[i].pair.saved == claim.pair.saved) {
            match->claims.items[i].allowed |= claim.allowed;
            return false;
        }
    }
    return hc_match_expect(match, HC_APPEND(&match->claims, claim));
}

/* Tries every path to the tensor. */
static void claim_tensor(struct hc_match *match, const h5ckpt_node *base, uint32_t first_visit,
                         size_t position)
{
    h5ckpt_entry *bound = match->visits.items[first_visit].node->entries.items[position].value;
    size_t first_claim = match->claims.count;
    bool selected = false, allowed = false, read_only = bound->flags & H5CKPT_TENSOR_READ_ONLY;
    for (uint32_t number = first_visit; number; number = match->visits.items[number].next) {
        struct hc_visit step = {0};
        struct hc_pair pair = {bound, NULL};
        if (!hc_match_expect(match, hc_match_step_to_tensor(match, &match->visits.items[number], base, bound,
                                                            position, &pair.saved, &step)))
            return;
        struct hc_state state = hc_state_at(&match->automaton, step.state);
        if (pair.saved)
            mark_used(match, pair.saved);
        if (!state.selected || read_only)
            continue;
        selected = true;
        allowed |= state.allowed;
        if (pair.saved &&
            add_claim(match, first_claim, (struct hc_claim){pair, first_visit, state.allowed}) &&
            match->automaton.has_renames)
            check_collision(match, pair, step.route);
    }
    match->n_selected += selected;
    if (selected && match->claims.count == first_claim)
        add_claim(match, first_claim, (struct hc_claim){{bound, NULL}, first_visit, allowed});
}

static bool tolerates_absence(const struct hc_match *match, const struct hc_claim *claim)
{
    return claim->pair.bound->flags & H5CKPT_TENSOR_OPTIONAL ||
           flags_where(match, claim->allowed) & H5CKPT_ALLOW_MISSING;
}

/* The visit that speaks for a node: the first that found a saved node. */
static const struct hc_visit *main_visit(const struct hc_match *match, uint32_t number)
{
    const struct hc_visit *visit = &match->visits.items[number];
    while (!visit->saved && visit->next)
        visit = &match->visits.items[visit->next];
    return visit;
}

static void judge(struct hc_match *match, const struct hc_claim *claim)
{
    if (!claim->pair.saved) {
        hc_report_missing(match->report, claim->pair.bound, main_visit(match, claim->visit)->saved,
                          tolerates_absence(match, claim));
        hc_match_expect(match, match->missing.count == MISSING_KEPT ||
                                   HC_APPEND(&match->missing, claim->pair.bound));
        return;
    }
    size_t refused = match->report->n_refused;
    bool fits = hc_compare(match->report, claim->pair, flags_where(match, claim->allowed));
    /* One that is refused for its shape has still been found, and needs no hint about renaming. */
    match->n_matched += fits || match->report->n_refused > refused;
    hc_match_expect(match, !fits || HC_APPEND(&match->pairs, claim->pair));
}

/* Lists the saved node's tensors that the target lacks, and returns how many of them are not tolerated. */
static size_t list_extras(struct hc_match *match, const struct hc_visit *visit, bool variables)
{
    size_t refused = 0, count = visit->saved->entries.count + (variables ? visit->saved->children.count : 0);
    for (size_t i = 0; i < count; i++) {
        const char *name;
        uint32_t number;
        const h5ckpt_entry *saved = hc_saved_value(visit->node, visit->saved, i, &name);
        if (!saved || hc_match_is_used(match, saved) ||
            !hc_match_expect(match, hc_automaton_step(&match->automaton, visit->state, name, &number)))
            continue;
        mark_used(match, saved);
        struct hc_state state = hc_state_at(&match->automaton, number);
        struct hc_extra extra = {saved, flags_where(match, state.allowed) & H5CKPT_ALLOW_UNUSED};
        if (state.selected && hc_match_expect(match, HC_APPEND(&match->extras, extra)))
            refused += !extra.tolerated;
    }
    match->n_unused += match->extras.count;
    return refused;
}

/* By id, a node is judged as a whole: its counts, then its names, then shapes and types. */
static void judge_node(struct hc_match *match, const struct hc_visit *visit, size_t first, size_t end)
{
    const struct hc_claim *claims = match->claims.items;
    size_t absent = 0, refused_absent = 0;
    bool variables = false;
    for (size_t i = first; i < end; i++) {
        absent += !claims[i].pair.saved;
        refused_absent += !claims[i].pair.saved && !tolerates_absence(match, &claims[i]);
        variables |= !claims[i].pair.saved || claims[i].pair.saved->node != visit->saved;
    }
    match->extras.count = 0;
    size_t refused_extras = visit->saved ? list_extras(match, visit, variables) : 0;
    /* The counts are at fault only if no change of names could make up for what is refused. */
    bool counts_differ = visit->saved && (refused_absent > match->extras.count || refused_extras > absent) &&
                         hc_report_counts(match->report, visit->node, visit->saved, variables);
    for (size_t i = first; i < end; i++) {
        if (!claims[i].pair.saved && (!counts_differ || tolerates_absence(match, &claims[i])))
            judge(match, &claims[i]);
    }
    /* An extra that a missing name stands against is the same mismatch. */
    for (size_t i = 0; i < match->extras.count; i++) {
        struct hc_extra extra = match->extras.items[i];
        if (extra.tolerated || (!counts_differ && refused_extras > refused_absent))
            hc_report_unused(match->report, extra.saved, extra.tolerated);
    }
    for (size_t i = first; i < end; i++) {
        if (claims[i].pair.saved)
            judge(match, &claims[i]);
    }
}

void hc_match_tensors(struct hc_match *match, struct hc_walk walk)
{
    const h5ckpt_node *base = match->visits.items[walk.start].saved;
    match->claims.count = 0;
    for (uint32_t number = walk.start; number < walk.end; number++) {
        for (size_t i = 0;
             match->visits.items[number].first && i < match->visits.items[number].node->entries.count; i++)
            claim_tensor(match, base, number, i);
    }
    if (!match->by_id) {
        for (size_t i = 0; i < match->claims.count; i++)
            judge(match, &match->claims.items[i]);
        return;
    }
    for (size_t number = walk.start, first = 0, end = 0; number < walk.end; number++, first = end) {
        while (end < match->claims.count && match->claims.items[end].visit == number)
            end++;
        if (match->visits.items[number].first)
            judge_node(match, main_visit(match, (uint32_t)number), first, end);
    }
    if (match->flags & H5CKPT_RECURSIVE)
        hc_match_unused_below(match, &match->visits.items[walk.start]);
    hc_map_free(&match->used_by_id);
}

void hc_match_conclude(struct hc_match *match)
{
    /* A rename may match on either side. Renames are the last rules. */
    size_t n_renames = match->reverse_renames.rules.count;
    for (size_t i = 0; i < n_renames; i++)
        match->automaton.hits[match->automaton.rules.count - n_renames + i] |= match->reverse_renames.hits[i];
    for (size_t i = 0; i < match->automaton.rules.count; i++) {
        if (hc_automaton_miss(&match->automaton, i))
            hc_report_add(match->report, (struct hc_finding){H5CKPT_ERR_NOT_FOUND, false, -1}, "%s",
                          hc_automaton_miss(&match->automaton, i));
    }
    if (match->n_matched || (!match->n_selected && !match->n_unused))
        return;
    struct hc_text text = {0};
    hc_text_printf(&text, "0 of %" PRIu64 " tensors matched",
                   match->n_selected ? match->n_selected : match->n_unused);
    if (!match->by_id)
        hc_suggest_rename(&text, &match->file->catalog, match->missing.items, match->missing.count);
    hc_match_expect(match, !text.failed);
    if (!match->report->n_refused)
        hc_report_add(
            match->report,
            (struct hc_finding){match->n_selected ? H5CKPT_ERR_MISSING : H5CKPT_ERR_UNUSED, false, -1}, "%s",
            hc_text_string(&text));
    else if (!match->by_id)
        hc_report_set_hint(match->report, &text);
    hc_text_free(&text);
}

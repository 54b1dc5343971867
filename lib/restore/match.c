/* The matcher's verdict on each tensor. */
#include "restore/match.h"

#include "base/error.h"
#include "catalog/lookup.h"
#include "catalog/ties.h"
#include "restore/findings.h"
#include "restore/suggest.h"

#include <stdlib.h>

enum { MISSING_KEPT = 8, POLICIES = H5CKPT_ALLOW_MISSING | H5CKPT_ALLOW_UNUSED | H5CKPT_SKIP_MISMATCHED };

h5ckpt_status hc_match_init(struct hc_match *match, const h5ckpt_file *file,
                            const h5ckpt_restore_options *options, h5ckpt_report *report, h5ckpt_error **err)
{
    *match = (struct hc_match){.file = file, .flags = options->flags, .report = report};
    struct hc_rules rules = {options->include, options->exclude,   options->allow_only,
                             options->renames, options->n_renames, false};
    struct hc_rules reverse = {
        .renames = options->renames, .n_renames = options->n_renames, .reversed = true};
    match->used = hc_array(file->catalog.entries.count, 1);
    h5ckpt_status status = match->used ? hc_selector_init(&match->selector, &rules, err) : hc_nomem(err);
    return status || !options->n_renames ? status : hc_selector_init(&match->reverse_renames, &reverse, err);
}

void hc_match_free(struct hc_match *match)
{
    hc_selector_free(&match->selector);
    hc_selector_free(&match->reverse_renames);
    hc_map_free(&match->prepared);
    hc_map_free(&match->routes);
    hc_text_free(&match->text);
    free(match->visits.items);
    free(match->hooked.items);
    free(match->claims.items);
    free(match->pairs.items);
    free(match->used);
    free(match->marked.items);
    free(match->routed.items);
    free(match->missing.items);
}

/* Notes that memory ran out, unless `succeeded`. */
static bool expect(struct hc_match *match, bool succeeded)
{
    match->report->out_of_memory |= !succeeded;
    return succeeded;
}

static void mark_used(struct hc_match *match, const h5ckpt_entry *saved)
{
    if (match->by_id && !match->used[saved->index])
        expect(match, HC_APPEND(&match->marked, saved->index));
    match->used[saved->index] = true;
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
        expect(match, HC_APPEND(&match->routed, pair.bound) &&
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
    return expect(match, HC_APPEND(&match->claims, claim));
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
        if (!expect(match, hc_match_step_to_tensor(match, &match->visits.items[number], base, bound, position,
                                                   &pair.saved, &step)))
            return;
        struct hc_state state = hc_state_at(&match->selector, step.state);
        if (pair.saved)
            mark_used(match, pair.saved);
        if (!state.selected || read_only)
            continue;
        selected = true;
        allowed |= state.allowed;
        if (pair.saved &&
            add_claim(match, first_claim, (struct hc_claim){pair, first_visit, state.allowed}) &&
            match->selector.has_renames)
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
        expect(match, match->missing.count == MISSING_KEPT || HC_APPEND(&match->missing, claim->pair.bound));
        return;
    }
    size_t refused = match->report->n_refused;
    bool fits = hc_compare(match->report, claim->pair, flags_where(match, claim->allowed));
    /* One that is refused for its shape has still been found, and needs no hint about renaming. */
    match->n_matched += fits || match->report->n_refused > refused;
    expect(match, !fits || HC_APPEND(&match->pairs, claim->pair));
}

/* Reports the saved node's tensors that the target lacks, if that is tolerated, and counts the others. */
static size_t count_extras(struct hc_match *match, const struct hc_visit *visit, bool variables)
{
    size_t refused = 0;
    for (size_t i = 0; i < visit->saved->entries.count + (variables ? visit->saved->children.count : 0);
         i++) {
        const char *name;
        uint32_t number;
        const h5ckpt_entry *saved = hc_saved_value(visit->node, visit->saved, i, &name);
        if (!saved || match->used[saved->index] ||
            !expect(match, hc_selector_step(&match->selector, visit->state, name, &number)))
            continue;
        mark_used(match, saved);
        struct hc_state state = hc_state_at(&match->selector, number);
        bool tolerated = flags_where(match, state.allowed) & H5CKPT_ALLOW_UNUSED;
        match->n_unused += state.selected;
        refused += state.selected && !tolerated;
        if (state.selected && tolerated)
            hc_report_unused(match->report, saved, true);
    }
    return refused;
}

/* By id, a node is judged as a whole: its counts, then its names, then shapes and types. */
static void judge_node(struct hc_match *match, const struct hc_visit *visit, size_t first, size_t end)
{
    const struct hc_claim *claims = match->claims.items;
    size_t absent = 0;
    bool variables = false;
    for (size_t i = first; i < end; i++) {
        absent += !claims[i].pair.saved && !tolerates_absence(match, &claims[i]);
        variables |= !claims[i].pair.saved || claims[i].pair.saved->node != visit->saved;
    }
    bool counts_differ = visit->saved && absent != count_extras(match, visit, variables);
    if (counts_differ)
        hc_report_counts(match->report, visit->node, visit->saved, variables);
    for (size_t i = first; i < end; i++) {
        if (!claims[i].pair.saved && (!counts_differ || tolerates_absence(match, &claims[i])))
            judge(match, &claims[i]);
    }
    for (size_t i = first; i < end; i++) {
        if (claims[i].pair.saved)
            judge(match, &claims[i]);
    }
}

/* A saved tensor with no counterpart is filtered by the path that it would have in the program. */
static void judge_unclaimed(struct hc_match *match, const h5ckpt_entry *saved)
{
    if (match->used[saved->index])
        return;
    uint32_t number = 0;
    if (match->selector.rules.count) {
        struct hc_text renamed = {0};
        hc_text_clear(&match->text);
        hc_text_add_short_key(&match->text, saved);
        bool reverse = match->selector.has_renames;
        expect(match, !match->text.failed &&
                          (!reverse ||
                           hc_selector_walk(&match->reverse_renames, match->text.data, &number, &renamed)) &&
                          hc_selector_walk(&match->selector,
                                           hc_text_string(reverse ? &renamed : &match->text), &number, NULL));
        hc_text_free(&renamed);
    }
    if (match->report->out_of_memory)
        return;
    struct hc_state state = hc_state_at(&match->selector, number);
    match->n_unused += state.selected;
    if (state.selected)
        hc_report_unused(match->report, saved, flags_where(match, state.allowed) & H5CKPT_ALLOW_UNUSED);
}

static void judge_unclaimed_below(struct hc_match *match, const h5ckpt_node *base)
{
    HC_VECTOR(const h5ckpt_node *) queue = {0};
    struct hc_map seen = {0};
    bool fine = expect(match, HC_APPEND(&queue, base) && hc_map_add(&seen, &base->id, sizeof base->id, 0));
    for (size_t next = 0; fine && next < queue.count; next++) {
        const h5ckpt_node *node = queue.items[next];
        for (size_t i = 0; i < node->entries.count; i++)
            judge_unclaimed(match, node->entries.items[i].value);
        for (size_t i = 0; fine && i < node->children.count; i++) {
            const h5ckpt_node *child = node->children.items[i].value;
            if (!hc_is_above(child, base) && !hc_map_find(&seen, &child->id, sizeof child->id, NULL))
                fine = expect(match,
                              HC_APPEND(&queue, child) && hc_map_add(&seen, &child->id, sizeof child->id, 0));
        }
    }
    free(queue.items);
    hc_map_free(&seen);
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
        judge_unclaimed_below(match, base);
    while (match->marked.count)
        match->used[match->marked.items[--match->marked.count]] = false;
}

void hc_match_unused(struct hc_match *match)
{
    for (size_t i = 0; i < match->file->catalog.entries.count; i++)
        judge_unclaimed(match, match->file->catalog.entries.items[i]);
}

void hc_match_conclude(struct hc_match *match)
{
    for (size_t i = 0; i < match->selector.rules.count; i++) {
        if (hc_selector_miss(&match->selector, i))
            hc_report_add(match->report, (struct hc_finding){H5CKPT_ERR_NOT_FOUND, false, -1}, "%s",
                          hc_selector_miss(&match->selector, i));
    }
    if (match->n_matched || (!match->n_selected && !match->n_unused))
        return;
    struct hc_text text = {0};
    hc_text_printf(&text, "0 of %" PRIu64 " tensors matched",
                   match->n_selected ? match->n_selected : match->n_unused);
    if (!match->by_id)
        hc_suggest_rename(&text, &match->file->catalog, match->missing.items, match->missing.count);
    expect(match, !text.failed);
    if (!match->report->n_refused)
        hc_report_add(
            match->report,
            (struct hc_finding){match->n_selected ? H5CKPT_ERR_MISSING : H5CKPT_ERR_UNUSED, false, -1}, "%s",
            hc_text_string(&text));
    else if (!match->by_id)
        hc_report_set_hint(match->report, &text);
    hc_text_free(&text);
}

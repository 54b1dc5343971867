#include "restore/match.h"

#include "base/error.h"
#include "catalog/lookup.h"
#include "catalog/ties.h"
#include "catalog/variable.h"
#include "graph/graph.h"
#include "restore/pairing.h"
#include "restore/suggest.h"
#include "restore/unused.h"

#include <string.h>

enum { MISSING_KEPT = 8, POLICIES = H5CKPT_ALLOW_MISSING | H5CKPT_ALLOW_UNUSED | H5CKPT_SKIP_MISMATCHED };

static void mark_used(struct hc_matcher *matcher, const h5ckpt_entry *saved)
{
    if (!matcher->by_id) {
        matcher->used[saved->index] = true;
        return;
    }
    size_t **page = &matcher->used_by_id[saved->index / HC_MARKS_IN_PAGE];
    if (hc_matcher_allocated(
            matcher, *page || (*page = hc_arena_array(&matcher->pages, HC_MARKS_IN_PAGE, sizeof **page))))
        (*page)[saved->index % HC_MARKS_IN_PAGE] = matcher->target_number;
}

static uint32_t flags_where(const struct hc_matcher *matcher, bool allowed)
{
    return allowed ? matcher->flags : matcher->flags & ~(uint32_t)POLICIES;
}

/* Reports two tensors that renames send to one path of the file. That is fine if they bind the same memory,
 * as tied weights do. */
static void check_collision(struct hc_matcher *matcher, struct hc_pair pair, uint64_t path_hash)
{
    size_t position;
    if (!hc_map_find(&matcher->file_paths, &path_hash, sizeof path_hash, &position)) {
        hc_matcher_allocated(matcher, HC_APPEND(&matcher->path_owners, pair.bound) &&
                                          hc_map_add(&matcher->file_paths, &path_hash, sizeof path_hash,
                                                     matcher->path_owners.count - 1));
        return;
    }
    const h5ckpt_entry *earlier = matcher->path_owners.items[position];
    if (earlier != pair.bound && !hc_same_memory(earlier, pair.bound))
        hc_report_tensor(matcher->report,
                         (struct hc_finding){H5CKPT_ERR_DUPLICATE, false, pair.saved->node->id}, pair.bound,
                         "renaming makes %s and %s collide at %s", hc_key_label(earlier).text,
                         hc_key_label(pair.bound).text, hc_key_label(pair.saved).text);
}

/* False if the tensor's candidates, which begin at `first`, already have this saved tensor. */
static bool add_candidate(struct hc_matcher *matcher, size_t first, struct hc_candidate candidate)
{
    for (size_t i = first; i < matcher->candidates.count; i++) {
        if (matcher->candidates.items[i].pair.saved == candidate.pair.saved) {
            matcher->candidates.items[i].allowed |= candidate.allowed;
            return false;
        }
    }
    return hc_matcher_allocated(matcher, HC_APPEND(&matcher->candidates, candidate));
}

static void report_ambiguity(struct hc_matcher *matcher, const h5ckpt_entry *bound,
                             const struct hc_alike *alike)
{
    hc_report_tensor(matcher->report, (struct hc_finding){H5CKPT_ERR_DUPLICATE, false, -1}, bound,
                     "%s in the target could mean %s in the checkpoint", hc_key_label(bound).text,
                     hc_alike_label(alike).text);
    mark_used(matcher, alike->found[0]);
    mark_used(matcher, alike->found[1]);
    matcher->n_matched++;
}

/* Adds the candidates of one tensor of a node, by trying every path to that node. */
static void find_candidates(struct hc_matcher *matcher, const h5ckpt_node *base, uint32_t first_visit,
                            size_t position)
{
    const struct hc_visit *visits = matcher->walk.visits.items;
    h5ckpt_entry *bound = visits[first_visit].node->entries.items[position].value;
    size_t first_candidate = matcher->candidates.count;
    bool selected = false, allowed = false, read_only = bound->flags & H5CKPT_TENSOR_READ_ONLY;
    for (uint32_t number = first_visit; number; number = visits[number].next) {
        struct hc_visit step = {.parent = number};
        struct hc_alike alike = {0};
        struct hc_pair pair = {bound, NULL};
        if (!hc_matcher_allocated(matcher,
                                  hc_pair_tensor(matcher, base, &step, position, &pair.saved, &alike)))
            return;
        struct hc_state state = hc_state_at(&matcher->automaton, step.state);
        if (pair.saved)
            mark_used(matcher, pair.saved);
        if (!state.selected || read_only)
            continue;
        selected = true;
        if (alike.found[1]) {
            report_ambiguity(matcher, bound, &alike);
            return;
        }
        allowed |= state.allowed;
        if (pair.saved &&
            add_candidate(matcher, first_candidate,
                          (struct hc_candidate){pair, first_visit, state.allowed, alike.found[0] != NULL}) &&
            matcher->automaton.has_renames)
            check_collision(matcher, pair, step.path_hash);
    }
    matcher->n_selected += selected;
    if (selected && matcher->candidates.count == first_candidate)
        add_candidate(matcher, first_candidate, (struct hc_candidate){{bound, NULL}, first_visit, allowed});
}

static void settle_claim(struct hc_matcher *matcher, const struct hc_candidate *owner,
                         struct hc_candidate *claim)
{
    if (owner->pair.bound == claim->pair.bound || hc_same_memory(owner->pair.bound, claim->pair.bound))
        return;
    if (!owner->is_alike) {
        claim->pair.saved = NULL;
        return;
    }
    hc_report_tensor(matcher->report,
                     (struct hc_finding){H5CKPT_ERR_DUPLICATE, false, claim->pair.saved->node->id},
                     claim->pair.bound, "%s in the checkpoint could mean both %s and %s in the target",
                     hc_key_label(claim->pair.saved).text, hc_key_label(owner->pair.bound).text,
                     hc_key_label(claim->pair.bound).text);
}

/* The same for two tensors whose paths are alike. A saved node that is shared may rightly go to two others.
 */
static uint64_t hash_dotted(const h5ckpt_entry *bound)
{
    uint64_t hash = 0;
    const char *name = bound->name;
    for (const h5ckpt_node *node = bound->node; name;
         name = node->parent ? node->name : NULL, node = node->parent) {
        for (size_t i = strlen(name) + 1; i-- > 0;)
            hash = (hash ^ (unsigned char)(i ? name[i - 1] : '.')) * UINT64_C(0x100000001b3);
    }
    return hash;
}

/* Two tensors of the program can be spelled alike themselves, and then only the exact one is in the file. */
static void settle_claims(struct hc_matcher *matcher)
{
    struct hc_candidate *candidates = matcher->candidates.items;
    struct hc_map owners = {0};
    for (int is_alike = 0; is_alike <= 1; is_alike++) {
        for (size_t i = 0, owner; i < matcher->candidates.count; i++) {
            if (!candidates[i].pair.saved || candidates[i].is_alike != is_alike)
                continue;
            uint64_t key[] = {candidates[i].pair.saved->index, hash_dotted(candidates[i].pair.bound)};
            if (!hc_map_find(&owners, key, sizeof key, &owner))
                hc_matcher_allocated(matcher, hc_map_add(&owners, key, sizeof key, i));
            else if (is_alike)
                settle_claim(matcher, &candidates[owner], &candidates[i]);
        }
    }
    hc_map_free(&owners);
}

static bool may_be_missing(const struct hc_matcher *matcher, const struct hc_candidate *candidate)
{
    return candidate->pair.bound->flags & H5CKPT_TENSOR_OPTIONAL ||
           flags_where(matcher, candidate->allowed) & H5CKPT_ALLOW_MISSING;
}

/* Of a node's visits, the one that findings refer to: the first that found a saved node, or else the last. */
static const struct hc_visit *main_visit(const struct hc_walk *walk, uint32_t number)
{
    const struct hc_visit *visit = &walk->visits.items[number];
    while (!visit->partner && visit->next)
        visit = &walk->visits.items[visit->next];
    return visit;
}

/* matcher->pairs has room for every candidate. */
static void judge(struct hc_matcher *matcher, const struct hc_candidate *candidate)
{
    if (!candidate->pair.saved) {
        hc_report_missing(matcher->report, candidate->pair.bound,
                          main_visit(&matcher->walk, candidate->visit)->partner,
                          may_be_missing(matcher, candidate));
        hc_matcher_allocated(matcher, matcher->missing.count == MISSING_KEPT ||
                                          HC_APPEND(&matcher->missing, candidate->pair.bound));
        return;
    }
    size_t refused = matcher->report->n_refused;
    bool fits = hc_compare(matcher->report, candidate->pair, flags_where(matcher, candidate->allowed));
    /* One that is refused for its shape has still been found, and needs no hint about renaming. */
    matcher->n_matched += fits || matcher->report->n_refused > refused;
    if (fits)
        matcher->pairs.items[matcher->pairs.count++] = candidate->pair;
}

/* Lists the saved node's tensors that the target lacks, and returns how many of them are not tolerated. */
static size_t list_unused(struct hc_matcher *matcher, const struct hc_visit *visit, bool variables)
{
    size_t refused = 0;
    struct hc_value_cursor values = {visit->partner, visit->node, variables};
    for (const h5ckpt_entry *saved; (saved = hc_next_value(&values));) {
        uint32_t number;
        if (hc_matcher_is_used(matcher, saved) ||
            !hc_matcher_allocated(matcher,
                                  hc_automaton_step(&matcher->automaton, visit->state, values.name, &number)))
            continue;
        mark_used(matcher, saved);
        struct hc_state state = hc_state_at(&matcher->automaton, number);
        struct hc_unused unused = {saved, flags_where(matcher, state.allowed) & H5CKPT_ALLOW_UNUSED ||
                                              hc_is_remark(saved)};
        if (state.selected && hc_matcher_allocated(matcher, HC_APPEND(&matcher->unused, unused)))
            refused += !unused.tolerated;
    }
    matcher->n_unused += matcher->unused.count;
    return refused;
}

/* By id, a node is judged as a whole: its counts, then its names, then shapes and types. */
static void judge_node(struct hc_matcher *matcher, uint32_t number, size_t first, size_t end)
{
    const struct hc_visit *visit = main_visit(&matcher->walk, number);
    const struct hc_candidate *candidates = matcher->candidates.items;
    size_t missing = 0, refused_missing = 0;
    bool variables = false;
    for (size_t i = first; i < end; i++) {
        missing += !candidates[i].pair.saved;
        refused_missing += !candidates[i].pair.saved && !may_be_missing(matcher, &candidates[i]);
        variables |= !candidates[i].pair.saved || candidates[i].pair.saved->node != visit->partner;
    }
    matcher->unused.count = 0;
    size_t refused_unused = visit->partner ? list_unused(matcher, visit, variables) : 0;
    /* Blame the counts only if the missing and unused tensors cannot all be explained as misnamed. */
    bool counts_differ = visit->partner &&
                         (refused_missing > matcher->unused.count || refused_unused > missing) &&
                         hc_report_counts(matcher->report, visit->node, visit->partner, variables);
    for (size_t i = first; i < end; i++) {
        if (!candidates[i].pair.saved && (!counts_differ || may_be_missing(matcher, &candidates[i])))
            judge(matcher, &candidates[i]);
    }
    /* A misnamed tensor is both missing and unused. Report it once, as missing. */
    for (size_t i = 0; i < matcher->unused.count; i++) {
        struct hc_unused unused = matcher->unused.items[i];
        if (unused.tolerated || (!counts_differ && refused_unused > refused_missing))
            hc_report_unused(matcher->report, unused.saved, unused.tolerated);
    }
    for (size_t i = first; i < end; i++) {
        if (candidates[i].pair.saved)
            judge(matcher, &candidates[i]);
    }
}

/* Bindings lie scattered among the program's allocations, so matching mostly waits for memory. */
static void prefetch_binding(const h5ckpt_entry *bound)
{
    if (!bound)
        return;
    __builtin_prefetch(bound);
    __builtin_prefetch(hc_binding_of(bound)->shape);
    __builtin_prefetch((const char *)hc_binding_of(bound)->shape + 64);
}

void hc_match_tensors(struct hc_matcher *matcher, struct hc_visit_range range)
{
    enum { AHEAD = 8 };
    const struct hc_visit *visits = matcher->walk.visits.items;
    matcher->candidates.count = 0;
    matcher->target_number++;
    for (uint32_t number = range.start; number < range.end; number++) {
        const h5ckpt_node *later = number + AHEAD < range.end ? visits[number + AHEAD].node : NULL;
        for (size_t i = 0; visits[number].is_first && i < visits[number].node->entries.count; i++) {
            prefetch_binding(later ? h5ckpt_entry_at(later, i)
                                   : h5ckpt_entry_at(visits[number].node, i + AHEAD));
            find_candidates(matcher, visits[range.start].partner, number, i);
        }
    }
    bool any_is_alike = false;
    for (size_t i = 0; i < matcher->candidates.count; i++)
        any_is_alike |= matcher->candidates.items[i].is_alike;
    if (any_is_alike)
        settle_claims(matcher);
    if (!hc_matcher_allocated(matcher,
                              HC_RESERVE(&matcher->pairs, matcher->pairs.count + matcher->candidates.count)))
        return;
    if (!matcher->by_id) {
        for (size_t i = 0; i < matcher->candidates.count; i++) {
            prefetch_binding(i + AHEAD < matcher->candidates.count
                                 ? matcher->candidates.items[i + AHEAD].pair.bound
                                 : NULL);
            judge(matcher, &matcher->candidates.items[i]);
        }
        return;
    }
    for (size_t number = range.start, first = 0, end = 0; number < range.end; number++, first = end) {
        while (end < matcher->candidates.count && matcher->candidates.items[end].visit == number)
            end++;
        if (visits[number].is_first)
            judge_node(matcher, (uint32_t)number, first, end);
    }
    if (matcher->flags & H5CKPT_RECURSIVE)
        hc_match_unused_below(matcher, &visits[range.start]);
}

void hc_match_conclude(struct hc_matcher *matcher)
{
    /* A rename may match on either side. Renames are the last rules. */
    size_t n_renames = matcher->reverse_renames.rules.count;
    for (size_t i = 0; i < n_renames; i++)
        matcher->automaton.hits[matcher->automaton.rules.count - n_renames + i] |=
            matcher->reverse_renames.hits[i];
    for (size_t i = 0; i < matcher->automaton.rules.count; i++) {
        if (hc_automaton_miss(&matcher->automaton, i))
            hc_report_add(matcher->report, (struct hc_finding){H5CKPT_ERR_NOT_FOUND, false, -1}, "%s",
                          hc_automaton_miss(&matcher->automaton, i));
    }
    if (matcher->n_matched || (!matcher->n_selected && !matcher->n_unused))
        return;
    struct hc_text text = {0};
    hc_text_printf(&text, "0 of %" PRIu64 " tensors matched",
                   matcher->n_selected ? matcher->n_selected : matcher->n_unused);
    if (!matcher->by_id)
        hc_suggest_rename(&text, &matcher->file->catalog, matcher->missing.items, matcher->missing.count);
    hc_matcher_allocated(matcher, !text.failed);
    if (!matcher->report->n_refused)
        hc_report_add(
            matcher->report,
            (struct hc_finding){matcher->n_selected ? H5CKPT_ERR_MISSING : H5CKPT_ERR_UNUSED, false, -1},
            "%s", hc_text_string(&text));
    else if (!matcher->by_id)
        matcher->report->hint = hc_report_keep(matcher->report, text.data);
    hc_text_free(&text);
}

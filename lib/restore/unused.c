/* The matcher's search for saved tensors that nothing took. Each is filtered by the paths that it would have
 * in the program, and counts if any of them is selected. */
#include "catalog/lookup.h"
#include "restore/findings.h"

#include <stdlib.h>

/* One way of reaching a saved node. Ways are numbered from 1, so that 0 means none. */
struct way {
    const h5ckpt_node *node;
    uint32_t state;         /* of the program's path */
    uint32_t reverse_state; /* of the file's, among the renames */
    uint32_t parent, next_of_node;
    bool first;
};

struct search {
    struct hc_match *match;
    HC_VECTOR(struct way) ways;
    struct hc_map first_ways; /* by node id */
};

/* Where a rename ends at `name`, the program's path starts anew. */
static bool follow_rename(struct hc_match *match, const char *name, struct way *way)
{
    if (!match->automaton.has_renames || !hc_state_at(&match->reverse_renames, way->reverse_state).rename)
        return true;
    hc_automaton_rename(&match->reverse_renames, way->reverse_state, name, &match->text);
    return !match->text.failed &&
           hc_automaton_walk(&match->automaton, hc_text_string(&match->text), &way->state);
}

static bool step(struct hc_match *match, const char *name, struct way *way)
{
    bool renames = match->automaton.has_renames;
    if (renames && !hc_automaton_step(&match->reverse_renames, way->reverse_state, name, &way->reverse_state))
        return false;
    if (renames && hc_state_at(&match->reverse_renames, way->reverse_state).rename)
        return follow_rename(match, name, way);
    return hc_automaton_step(&match->automaton, way->state, name, &way->state);
}

static bool closes_cycle(const struct search *search, struct way way)
{
    uint32_t number = way.parent;
    while (number && search->ways.items[number].node != way.node)
        number = search->ways.items[number].parent;
    return number != 0;
}

/* False if the search cannot go on, for which the report then has the reason. */
static bool add_way(struct search *search, struct way way)
{
    size_t first = 0, last = 0, number = search->ways.count;
    way.first = !hc_map_find(&search->first_ways, &way.node->id, sizeof way.node->id, &first);
    for (size_t next = first, count = 0; next; next = search->ways.items[last].next_of_node) {
        last = next;
        if (search->ways.items[last].state == way.state &&
            search->ways.items[last].reverse_state == way.reverse_state)
            return true;
        if (++count == HC_MAX_VISITS) {
            hc_report_add(search->match->report, (struct hc_finding){H5CKPT_ERR_LIMIT, false, way.node->id},
                          "the rules treat %s in more than %d ways", hc_node_label(way.node).text,
                          HC_MAX_VISITS);
            return false;
        }
    }
    if (last && closes_cycle(search, way))
        return true;
    if (!hc_match_expect(search->match, HC_APPEND(&search->ways, way)))
        return false;
    if (last)
        search->ways.items[last].next_of_node = (uint32_t)number;
    return last || hc_match_expect(search->match, hc_map_add(&search->first_ways, &way.node->id,
                                                             sizeof way.node->id, number));
}

static bool find_ways(struct search *search, struct way start)
{
    bool going =
        hc_match_expect(search->match, HC_APPEND(&search->ways, (struct way){0})) && add_way(search, start);
    for (uint32_t number = 1; going && number < search->ways.count; number++) {
        struct way from = search->ways.items[number];
        for (size_t i = 0; going && i < from.node->children.count; i++) {
            struct hc_item edge = from.node->children.items[i];
            struct way way = {edge.value, from.state, from.reverse_state, number};
            if (!hc_is_above(way.node, start.node))
                going = hc_match_expect(search->match, step(search->match, edge.name, &way)) &&
                        add_way(search, way);
        }
    }
    return going;
}

static void report_if_unused(struct hc_match *match, const h5ckpt_entry *saved, bool allowed)
{
    if (hc_match_is_used(match, saved))
        return;
    match->n_unused++;
    hc_report_unused(match->report, saved, allowed && match->flags & H5CKPT_ALLOW_UNUSED);
}

static void judge(const struct search *search, uint32_t first_way, const h5ckpt_entry *saved)
{
    bool selected = false, allowed = false;
    for (uint32_t number = first_way; number; number = search->ways.items[number].next_of_node) {
        struct way way = search->ways.items[number];
        if (!hc_match_expect(search->match, step(search->match, saved->name, &way)))
            return;
        struct hc_state state = hc_state_at(&search->match->automaton, way.state);
        selected |= state.selected;
        allowed |= state.selected && state.allowed;
    }
    if (selected)
        report_if_unused(search->match, saved, allowed);
}

static void search_from(struct hc_match *match, struct way start)
{
    struct search search = {.match = match};
    bool found = find_ways(&search, start);
    for (uint32_t number = 1; found && number < search.ways.count; number++) {
        struct way way = search.ways.items[number];
        for (size_t i = 0; way.first && i < way.node->entries.count; i++)
            judge(&search, number, way.node->entries.items[i].value);
    }
    free(search.ways.items);
    hc_map_free(&search.first_ways);
}

void hc_match_unused(struct hc_match *match)
{
    const struct hc_catalog *catalog = &match->file->catalog;
    struct way root = {.node = hc_catalog_root(catalog)};
    match->automaton.on_other_side = true;
    if (!match->automaton.rules.count) {
        for (size_t i = 0; i < catalog->entries.count; i++)
            report_if_unused(match, catalog->entries.items[i], hc_state_at(&match->automaton, 0).allowed);
    } else if (hc_match_expect(match, follow_rename(match, "", &root))) {
        search_from(match, root);
    }
    match->automaton.on_other_side = false;
}

void hc_match_unused_below(struct hc_match *match, const struct hc_visit *target)
{
    struct way start = {.node = target->saved, .state = target->state};
    if (match->automaton.has_renames) {
        hc_text_clear(&match->text);
        hc_text_add_path(&match->text, target->saved);
        if (!hc_match_expect(match, !match->text.failed &&
                                        hc_automaton_walk(&match->reverse_renames, match->text.data,
                                                          &start.reverse_state)))
            return;
    }
    match->automaton.on_other_side = true;
    search_from(match, start);
    match->automaton.on_other_side = false;
}

/* The matcher's walk over both graphs, edge by edge. */
#include "base/error.h"
#include "base/hash.h"
#include "base/path.h"
#include "catalog/lookup.h"
#include "graph/graph.h"
#include "restore/match.h"

#include <string.h>

static uint64_t extend_route(uint64_t route, const char *name)
{
    return XXH3_64bits_withSeed(name, strlen(name) + 1, route);
}

/* Leaves the file's path for the state's rename in match->text, and returns its route. */
static uint64_t apply_rename(struct hc_match *match, uint32_t state, const char *name)
{
    hc_automaton_rename(&match->automaton, state, name, &match->text);
    uint64_t route = 0;
    struct hc_segment segment;
    struct hc_name raw;
    for (const char *rest = hc_text_string(&match->text);
         hc_path_next(&rest, &segment) && hc_unescape(segment, &raw);)
        route = extend_route(route, raw.text);
    return route;
}

/* Sets the state and the route one name further on, and says whether a rename ends there. */
static bool step(struct hc_match *match, const struct hc_visit *from, const char *name, struct hc_visit *to,
                 bool *renamed)
{
    if (!hc_automaton_step(&match->automaton, from->state, name, &to->state))
        return false;
    *renamed = hc_state_at(&match->automaton, to->state).rename;
    if (match->automaton.has_renames)
        to->route = *renamed ? apply_rename(match, to->state, name) : extend_route(from->route, name);
    return !match->text.failed;
}

/* A renamed path counts from the file's root or, failing that, from the saved node of the target in hand. */
bool hc_match_step_to_tensor(struct hc_match *match, const struct hc_visit *from, const h5ckpt_node *base,
                             const h5ckpt_entry *bound, size_t hint, const h5ckpt_entry **saved,
                             struct hc_visit *to)
{
    bool renamed;
    if (!step(match, from, bound->name, to, &renamed))
        return false;
    if (renamed) {
        *saved = h5ckpt_find_entry(h5ckpt_file_node(match->file, 0), hc_text_string(&match->text));
        if (!*saved && match->by_id)
            *saved = h5ckpt_find_entry(base, hc_text_string(&match->text));
    } else {
        *saved = from->saved ? hc_find_value(from->saved, bound->name, hint) : NULL;
    }
    return true;
}

/* node->visit may be stale, from any earlier walk; it counts only if that visit is this walk's and points
 * back. */
static uint32_t first_visit(const struct hc_match *match, const struct hc_walk *walk, const h5ckpt_node *node)
{
    bool current = node->visit >= walk->start && node->visit < match->visits.count &&
                   match->visits.items[node->visit].node == node;
    return current ? node->visit : 0;
}

static h5ckpt_status add_visit(struct hc_match *match, const struct hc_walk *walk, struct hc_visit visit,
                               h5ckpt_error **err)
{
    uint32_t last = 0, count = 0, number = (uint32_t)match->visits.count;
    for (uint32_t next = first_visit(match, walk, visit.node); next; next = match->visits.items[last].next) {
        last = next;
        if (match->visits.items[last].saved == visit.saved && match->visits.items[last].state == visit.state)
            return H5CKPT_OK;
        if (++count == HC_MAX_VISITS)
            return hc_fail(err, H5CKPT_ERR_LIMIT, "%s pairs with more than %d saved nodes",
                           hc_node_label(visit.node).text, HC_MAX_VISITS);
    }
    visit.first = !last;
    if (!HC_APPEND(&match->visits, visit))
        return hc_nomem(err);
    if (last)
        match->visits.items[last].next = number;
    else
        visit.node->visit = number;
    return H5CKPT_OK;
}

static bool leads_back(const struct hc_match *match, const struct hc_walk *walk, uint32_t number,
                       const h5ckpt_node *child)
{
    if (!first_visit(match, walk, child))
        return hc_is_above(child, match->visits.items[walk->start].node);
    while (number && match->visits.items[number].node != child)
        number = match->visits.items[number].parent;
    return number != 0;
}

static h5ckpt_status follow_edge(struct hc_match *match, const struct hc_walk *walk, uint32_t number,
                                 size_t i, h5ckpt_error **err)
{
    struct hc_visit from = match->visits.items[number];
    struct hc_item edge = from.node->children.items[i];
    struct hc_visit child = {.node = edge.value, .parent = number};
    bool renamed;
    if (!step(match, &from, edge.name, &child, &renamed))
        return hc_nomem(err);
    if (leads_back(match, walk, number, child.node))
        return H5CKPT_OK;
    if (renamed) {
        child.saved = h5ckpt_find_child(h5ckpt_file_node(match->file, 0), hc_text_string(&match->text));
        if (!child.saved && match->by_id)
            child.saved =
                h5ckpt_find_child(match->visits.items[walk->start].saved, hc_text_string(&match->text));
    } else if (from.saved) {
        child.saved = hc_find_child(from.saved, edge.name, i);
    }
    return add_visit(match, walk, child, err);
}

static h5ckpt_status prepare_node(struct hc_match *match, struct hc_visit visit, h5ckpt_error **err)
{
    const h5ckpt_hooks *hooks = visit.node->hooks;
    if (!hooks || hc_state_at(&match->automaton, visit.state).hopeless ||
        hc_map_find(&match->prepared, &visit.node, sizeof(void *), NULL))
        return H5CKPT_OK;
    if (!hc_map_add(&match->prepared, &visit.node, sizeof(void *), 0) ||
        (visit.saved && !HC_APPEND(&match->hooked, visit.node)))
        return hc_nomem(err);
    if (!hooks->before_restore)
        return H5CKPT_OK;
    return hc_hook_result(visit.node, "before_restore",
                          hooks->before_restore(hooks->user, visit.node, visit.saved), err);
}

static h5ckpt_status expand(struct hc_match *match, const struct hc_walk *walk, uint32_t number,
                            h5ckpt_error **err)
{
    const h5ckpt_node *node = match->visits.items[number].node;
    bool descends = !match->by_id || match->flags & H5CKPT_RECURSIVE;
    h5ckpt_status status = prepare_node(match, match->visits.items[number], err);
    for (size_t i = 0; !status && descends && i < node->children.count; i++)
        status = follow_edge(match, walk, number, i, err);
    return status;
}

static h5ckpt_status begin(struct hc_match *match, struct hc_walk *walk, struct hc_visit first,
                           h5ckpt_error **err)
{
    if (!match->visits.count && !HC_APPEND(&match->visits, (struct hc_visit){0}))
        return hc_nomem(err);
    walk->start = walk->end = (uint32_t)match->visits.count;
    if (match->by_id) {
        first.route = walk->start;
        hc_text_clear(&match->text);
        if (match->automaton.rules.count)
            hc_text_add_path(&match->text, first.node);
        if (!hc_automaton_walk(&match->automaton, hc_text_string(&match->text), &first.state))
            return hc_nomem(err);
    } else if (hc_state_at(&match->automaton, 0).rename) {
        first.route = apply_rename(match, 0, "");
        first.saved = h5ckpt_find_child(first.saved, hc_text_string(&match->text));
    }
    return match->text.failed ? hc_nomem(err) : add_visit(match, walk, first, err);
}

h5ckpt_status hc_match_walk(struct hc_match *match, h5ckpt_node *node, const h5ckpt_node *saved,
                            struct hc_walk *walk, h5ckpt_error **err)
{
    h5ckpt_status status = begin(match, walk, (struct hc_visit){.node = node, .saved = saved}, err);
    /* Paths that exist in the file go first, so that a shared node's hook sees its saved node if it has one.
     */
    for (uint32_t present = walk->start, absent = walk->start; !status && absent < match->visits.count;) {
        bool wants_present = present < match->visits.count;
        uint32_t number = wants_present ? present++ : absent++;
        if ((match->visits.items[number].saved != NULL) == wants_present)
            status = expand(match, walk, number, err);
    }
    walk->end = (uint32_t)match->visits.count;
    return status;
}

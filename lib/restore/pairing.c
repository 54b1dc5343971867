#include "restore/pairing.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/path.h"
#include "catalog/lookup.h"
#include "catalog/variable.h"
#include "graph/graph.h"

#include <string.h>

static uint64_t extend_hash(uint64_t path_hash, const char *name)
{
    return XXH3_64bits_withSeed(name, strlen(name) + 1, path_hash);
}

/* Leaves the file's path for the state's rename in matcher->text, and returns its hash. */
static uint64_t apply_rename(struct hc_matcher *matcher, uint32_t state, const char *name)
{
    hc_automaton_rename(&matcher->automaton, state, name, &matcher->text);
    uint64_t path_hash = 0;
    struct hc_segment segment;
    struct hc_name raw;
    for (const char *rest = hc_text_string(&matcher->text);
         hc_path_next(&rest, &segment) && hc_unescape(segment, &raw);)
        path_hash = extend_hash(path_hash, raw.text);
    return path_hash;
}

static bool is_renamed(const struct hc_matcher *matcher, const struct hc_visit *visit)
{
    return hc_state_at(&matcher->automaton, visit->state).rename && (visit->parent || !matcher->by_id);
}

/* Completes a visit that has its parent and its name. False if memory ran out. */
static bool take_step(struct hc_matcher *matcher, struct hc_visit *to)
{
    const struct hc_visit *from = &matcher->walk.visits.items[to->parent];
    if (!hc_automaton_step(&matcher->automaton, from->state, to->name, &to->state))
        return false;
    to->is_alike = from->is_alike && !is_renamed(matcher, to);
    if (!matcher->automaton.has_renames)
        return true;
    to->path_hash = is_renamed(matcher, to) ? apply_rename(matcher, to->state, to->name)
                                            : extend_hash(from->path_hash, to->name);
    return !matcher->text.failed;
}

/* Spells the file's path for one more name after `last.parent`, from the last rename or the start of the walk
 * on, with a dot after each name. Returns the visit that it begins at. */
static const struct hc_visit *spell_dotted(struct hc_matcher *matcher, const struct hc_visit *last,
                                           struct hc_text *dotted)
{
    const struct hc_visit *visits = matcher->walk.visits.items, *first = last;
    size_t length = 0;
    for (; first->parent && !is_renamed(matcher, first); first = &visits[first->parent])
        length += strlen(first->name) + 1;
    if (is_renamed(matcher, first)) {
        hc_automaton_rename(&matcher->automaton, first->state, first->name, &matcher->text);
        hc_text_add_dotted(dotted, hc_text_string(&matcher->text));
    }
    char *end = length ? hc_text_extend(dotted, length) : NULL;
    for (const struct hc_visit *visit = last; end && visit != first; visit = &visits[visit->parent]) {
        end[--length] = '.';
        length -= strlen(visit->name);
        memcpy(end + length, visit->name, strlen(visit->name));
    }
    return first;
}

/* False if memory ran out. */
static bool find_alike(struct hc_matcher *matcher, const h5ckpt_node *base, const struct hc_visit *last,
                       struct hc_alike *alike)
{
    const struct hc_catalog *saved = &matcher->file->catalog;
    if (!saved->store.most_dots && !last->is_alike && !strchr(last->name, '.') && !is_renamed(matcher, last))
        return true;
    struct hc_text dotted = {0};
    const struct hc_visit *first = spell_dotted(matcher, last, &dotted);
    const h5ckpt_node *from[] = {is_renamed(matcher, first) ? hc_catalog_root(saved) : first->partner,
                                 is_renamed(matcher, first) && matcher->by_id ? base : NULL};
    bool fine = !dotted.failed && !matcher->text.failed;
    if (fine && dotted.length)
        dotted.data[dotted.length - 1] = '\0';
    for (size_t i = 0; fine && dotted.length && !alike->found[0] && i < HC_COUNT(from); i++)
        fine = !from[i] || hc_find_dotted(from[i], dotted.data, alike);
    hc_text_free(&dotted);
    return fine;
}

/* Here and for nodes, a renamed path starts at the file's root or, failing that, at the target's saved node.
 */
bool hc_pair_tensor(struct hc_matcher *matcher, const h5ckpt_node *base, struct hc_visit *step,
                    size_t position, const h5ckpt_entry **saved, struct hc_alike *alike)
{
    const struct hc_visit *from = &matcher->walk.visits.items[step->parent];
    step->name = from->node->entries.items[position].name;
    if (!take_step(matcher, step))
        return false;
    if (is_renamed(matcher, step)) {
        *saved = hc_follow_key(h5ckpt_file_node(matcher->file, 0), hc_text_string(&matcher->text));
        if (!*saved && matcher->by_id)
            *saved = hc_follow_key(base, hc_text_string(&matcher->text));
    } else {
        *saved = from->partner ? hc_find_value(from->partner, step->name, position) : NULL;
    }
    if (*saved && !step->is_alike)
        return true;
    bool fine = find_alike(matcher, base, step, alike);
    *saved = hc_only_alike(alike);
    return fine;
}

static h5ckpt_status follow_edge(struct hc_matcher *matcher, uint32_t number, size_t i, h5ckpt_error **err)
{
    struct hc_walk *walk = &matcher->walk;
    const struct hc_visit *from = &walk->visits.items[number];
    struct hc_item edge = from->node->children.items[i];
    struct hc_visit child = {.node = edge.value, .parent = number, .name = edge.name};
    if (!take_step(matcher, &child))
        return hc_nomem(err);
    if (hc_walk_is_above_start(walk, child.node) || hc_walk_closes_cycle(walk, &child))
        return H5CKPT_OK;
    const h5ckpt_node *base = walk->visits.items[walk->start].partner;
    if (is_renamed(matcher, &child)) {
        child.partner = hc_follow_path(h5ckpt_file_node(matcher->file, 0), hc_text_string(&matcher->text));
        if (!child.partner && matcher->by_id)
            child.partner = hc_follow_path(base, hc_text_string(&matcher->text));
    } else if (from->partner) {
        child.partner = hc_find_child(from->partner, edge.name, i);
    }
    struct hc_alike alike = {.wants_nodes = true};
    if (!child.partner && !find_alike(matcher, base, &child, &alike))
        return hc_nomem(err);
    child.partner = child.partner ? child.partner : (h5ckpt_node *)hc_only_alike(&alike);
    child.is_alike |= hc_only_alike(&alike) != NULL;
    return hc_walk_add(walk, &child, err);
}

static h5ckpt_status run_hook(struct hc_matcher *matcher, struct hc_visit visit, h5ckpt_error **err)
{
    const h5ckpt_hooks *hooks = visit.node->hooks;
    if (hc_state_at(&matcher->automaton, visit.state).hopeless ||
        hc_map_find(&matcher->prepared, &visit.node, sizeof(void *), NULL))
        return H5CKPT_OK;
    if (!hc_map_add(&matcher->prepared, &visit.node, sizeof(void *), 0) ||
        (visit.partner && !HC_APPEND(&matcher->hooked, visit.node)))
        return hc_nomem(err);
    if (!hooks->before_restore)
        return H5CKPT_OK;
    return hc_hook_result(visit.node, "before_restore",
                          hooks->before_restore(hooks->user, visit.node, visit.partner), err);
}

static h5ckpt_status expand(struct hc_matcher *matcher, uint32_t number, h5ckpt_error **err)
{
    const h5ckpt_node *node = matcher->walk.visits.items[number].node;
    bool descends = !matcher->by_id || matcher->flags & H5CKPT_RECURSIVE;
    h5ckpt_status status =
        node->hooks ? run_hook(matcher, matcher->walk.visits.items[number], err) : H5CKPT_OK;
    for (size_t i = 0; !status && descends && i < node->children.count; i++)
        status = follow_edge(matcher, number, i, err);
    return status;
}

static h5ckpt_status begin(struct hc_matcher *matcher, struct hc_visit first, h5ckpt_error **err)
{
    if (matcher->by_id) {
        /* Two targets may restore from one saved node, so their paths must not seem to collide. */
        first.path_hash = matcher->walk.visits.count + 1;
        hc_text_clear(&matcher->text);
        if (matcher->automaton.rules.count)
            hc_text_add_path(&matcher->text, first.node);
        if (!hc_automaton_walk(&matcher->automaton, hc_text_string(&matcher->text), &first.state))
            return hc_nomem(err);
    } else if (hc_state_at(&matcher->automaton, 0).rename) {
        first.path_hash = apply_rename(matcher, 0, "");
        first.partner = h5ckpt_find_child(first.partner, hc_text_string(&matcher->text));
    }
    return matcher->text.failed ? hc_nomem(err) : hc_walk_begin(&matcher->walk, &first, err);
}

h5ckpt_status hc_pair_nodes(struct hc_matcher *matcher, h5ckpt_node *node, h5ckpt_id saved_id,
                            struct hc_visit_range *range, h5ckpt_error **err)
{
    const struct hc_walk *walk = &matcher->walk;
    struct hc_visit first = {
        .node = node, .partner = matcher->file->catalog.nodes.items[saved_id], .name = ""};
    h5ckpt_status status = begin(matcher, first, err);
    /* Visits that found a saved node go first, so that a shared node's hook sees its saved node if it has
     * one. Each cursor passes over all visits, and expands those of its own kind. */
    for (uint32_t paired = walk->start, unpaired = walk->start; !status && unpaired < walk->visits.count;) {
        bool wants_paired = paired < walk->visits.count;
        uint32_t number = wants_paired ? paired++ : unpaired++;
        if ((walk->visits.items[number].partner != NULL) == wants_paired)
            status = expand(matcher, number, err);
    }
    *range = (struct hc_visit_range){walk->start, (uint32_t)walk->visits.count};
    return status;
}

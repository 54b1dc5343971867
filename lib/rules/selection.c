#include "rules/selection.h"

#include "base/dtype.h"
#include "base/error.h"
#include "catalog/lookup.h"
#include "catalog/ties.h"
#include "rules/metadata.h"

#include <stdlib.h>

static h5ckpt_dtype stored_dtype(const struct hc_choice *choice, const h5ckpt_entry *source)
{
    h5ckpt_dtype dtype = source->dtype;
    uintptr_t address = (uintptr_t)source;
    if (choice->uncast && hc_map_find(choice->uncast, &address, sizeof address, NULL))
        return dtype;
    if (choice->cast_floats && hc_dtype_family(dtype) == HC_FLOAT)
        return choice->cast_floats;
    return hc_can_cast(dtype, choice->cast_integers) ? choice->cast_integers : dtype;
}

static h5ckpt_status copy_entry(struct hc_selecting *work, h5ckpt_node *node, const char *name,
                                const h5ckpt_entry *source)
{
    const h5ckpt_entry *existing = work->names_are_new ? NULL : hc_find_entry(node, name, SIZE_MAX);
    if (existing && existing->source != source)
        return hc_fail(work->err, H5CKPT_ERR_DUPLICATE, "renaming makes %s and %s collide at %s",
                       hc_key_label(existing->source).text, hc_key_label(source).text,
                       hc_key_label(existing).text);
    if (existing)
        return H5CKPT_OK;
    const struct hc_item_filter *filter = work->filter;
    h5ckpt_dtype dtype = stored_dtype(work->choice, source);
    bool passes = true;
    h5ckpt_status status =
        filter ? filter->tensor(filter->context, source, dtype, &passes, work->err) : H5CKPT_OK;
    if (!status && !passes && source->node->metadata.count && !HC_APPEND(&work->holders, node->id))
        status = hc_nomem(work->err);
    if (status || !passes)
        return status;
    h5ckpt_entry *entry;
    status = hc_entry_check_readable(source, work->err);
    if (!status && work->choice->verify)
        status = hc_entry_check_verifiable(source, work->err);
    if (!status)
        status = hc_entry_append(node, name, dtype, source->rank, source->shape, &entry, work->err);
    if (status)
        return status;
    entry->source = source;
    if (entry->dtype == H5CKPT_STRING)
        entry->size = source->size;
    entry->flags = source->flags & (HC_TEXT | (work->choice->keeps_shards ? HC_SHARDED : 0));
    return H5CKPT_OK;
}

static h5ckpt_status take_entry(struct hc_selecting *work, struct hc_visit visit, const h5ckpt_entry *source)
{
    uint32_t state;
    if (!hc_automaton_step(work->automaton, visit.state, source->name, &state))
        return hc_nomem(work->err);
    if (!visit.partner || !hc_state_at(work->automaton, state).selected)
        return H5CKPT_OK;
    struct hc_name buffer;
    const char *name = source->name;
    h5ckpt_status status = hc_find_place(work, state, &visit.partner, &name, &buffer);
    if (!status && !name)
        return hc_fail(work->err, H5CKPT_ERR_INVALID, "a rename leaves %s without a name",
                       hc_key_label(source).text);
    return status ? status : copy_entry(work, visit.partner, name, source);
}

/* The copy that an earlier visit made of the same node, or NULL. */
static h5ckpt_node *earlier_copy(const struct hc_walk *walk, const struct hc_visit *visit, bool in_same_state)
{
    for (uint32_t number = hc_walk_first_visit(walk, visit->node); number;) {
        const struct hc_visit *earlier = &walk->visits.items[number];
        if (earlier->partner && (!in_same_state || earlier->state == visit->state))
            return earlier->partner;
        number = earlier->next;
    }
    return NULL;
}

/* Sets the child's partner, and gives `parent` an edge to it. The partner is the node that a rename has put
 * there already, or else an earlier copy of the same node, or else a new one. */
static h5ckpt_status attach(struct hc_selecting *work, h5ckpt_node *parent, const char *name,
                            struct hc_visit *child)
{
    struct hc_name buffer;
    h5ckpt_status status = hc_find_place(work, child->state, &parent, &name, &buffer);
    child->partner = parent;
    if (status || !name)
        return status;
    bool by_state = work->choice->is_flat && !hc_walk_closes_cycle(&work->walk, child);
    child->partner = earlier_copy(&work->walk, child, by_state);
    if (child->partner && !hc_find_child(parent, name, SIZE_MAX))
        return hc_node_link(parent, name, child->partner, work->err);
    return (work->names_are_new ? hc_node_append_child : hc_node_child)(parent, name, &child->partner,
                                                                        work->err);
}

static h5ckpt_status follow_edge(struct hc_selecting *work, uint32_t number, struct hc_item edge)
{
    struct hc_visit from = work->walk.visits.items[number], child = {.node = edge.value, .parent = number};
    if (hc_walk_is_above_start(&work->walk, child.node))
        return H5CKPT_OK;
    if (!hc_automaton_step(work->automaton, from.state, edge.name, &child.state))
        return hc_nomem(work->err);
    struct hc_state state = hc_state_at(work->automaton, child.state);
    if (hc_walk_closes_cycle(&work->walk, &child))
        return from.partner && state.selected ? attach(work, from.partner, edge.name, &child) : H5CKPT_OK;
    h5ckpt_status status =
        from.partner && !state.hopeless ? attach(work, from.partner, edge.name, &child) : H5CKPT_OK;
    return status || (!child.partner && !state.n_live) ? status : hc_walk_add(&work->walk, &child, work->err);
}

static h5ckpt_status expand(struct hc_selecting *work, uint32_t number)
{
    struct hc_visit visit = work->walk.visits.items[number];
    /* A graph's names are distinct, which a file only claims. */
    work->names_are_new = visit.node->catalog->kind == HC_OF_GRAPH && !work->automaton->rules.count &&
                          visit.partner && !visit.partner->entries.count && !visit.partner->children.count;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < visit.node->entries.count; i++)
        status = take_entry(work, visit, visit.node->entries.items[i].value);
    for (size_t i = 0; !status && i < visit.node->children.count; i++)
        status = follow_edge(work, number, visit.node->children.items[i]);
    return status;
}

h5ckpt_status hc_put_metadata(h5ckpt_node *node, const char *name, const char *value, h5ckpt_error **err)
{
    struct hc_item *own = hc_names_find(&node->catalog->store, &node->metadata, name, SIZE_MAX);
    if (!own)
        return hc_node_add_metadata(node, name, value, err);
    own->value = hc_arena_string(hc_catalog_arena(node->catalog), value);
    return own->value ? H5CKPT_OK : hc_nomem(err);
}

static h5ckpt_status copy_subtree(struct hc_selecting *work)
{
    h5ckpt_node *root = hc_catalog_root(work->selection);
    const h5ckpt_node *top = work->choice->root;
    struct hc_visit first = {.node = top->catalog->nodes.items[top->id], .partner = root};
    h5ckpt_status status =
        hc_state_at(work->automaton, 0).rename ? attach(work, root, "", &first) : H5CKPT_OK;
    if (!status)
        status = hc_walk_begin(&work->walk, &first, work->err);
    for (uint32_t number = 1; !status && number < work->walk.visits.count; number++)
        status = expand(work, number);
    return status;
}

/* An edge in the list of those that lead to one node. Numbered from 1, so that 0 ends a list. */
struct inbound {
    uint32_t parent_id;
    size_t next;
};

/* Marks, by id, the copies that stay for their own sake. */
static void keep_selected(const struct hc_selecting *work, bool *kept)
{
    for (size_t id = 0; id < work->selection->nodes.count; id++)
        kept[id] = !id || work->selection->nodes.items[id]->entries.count;
    for (size_t i = 0; i < work->holders.count; i++)
        kept[work->holders.items[i]] = true;
    for (size_t number = 1; number < work->walk.visits.count; number++) {
        const struct hc_visit *visit = &work->walk.visits.items[number];
        if (visit->partner && hc_state_at(work->automaton, visit->state).selected &&
            (!work->choice->is_flat || visit->node->metadata.count))
            kept[visit->partner->id] = true;
    }
}

/* Every path to a node that stays must stay too, since any of them may be the one that a pattern named. */
static bool keep_ancestors(const struct hc_catalog *selection, bool *kept)
{
    HC_VECTOR(struct inbound) edges = {0};
    size_t *first_edge = hc_array(selection->nodes.count, sizeof *first_edge), n_waiting = 0;
    uint32_t *waiting = hc_array(selection->nodes.count, sizeof *waiting);
    bool fine = first_edge && waiting && HC_APPEND(&edges, (struct inbound){0});
    for (uint32_t id = 0; fine && id < selection->nodes.count; id++) {
        h5ckpt_node *node = selection->nodes.items[id];
        if (kept[id])
            waiting[n_waiting++] = id;
        for (size_t i = 0; fine && !kept[id] && i < node->children.count; i++) {
            size_t *first = &first_edge[((h5ckpt_node *)node->children.items[i].value)->id];
            fine = HC_APPEND(&edges, (struct inbound){id, *first});
            *first = edges.count - 1;
        }
    }
    while (fine && n_waiting) {
        for (size_t edge = first_edge[waiting[--n_waiting]]; edge; edge = edges.items[edge].next) {
            uint32_t id = edges.items[edge].parent_id;
            if (!kept[id])
                waiting[n_waiting++] = id;
            kept[id] = true;
        }
    }
    free(edges.items);
    free(first_edge);
    free(waiting);
    return fine;
}

/* Removes the edges to copies that lead to nothing selected. */
static void prune(const struct hc_catalog *selection, const bool *kept)
{
    for (size_t id = 0; id < selection->nodes.count; id++) {
        struct hc_names *children = &selection->nodes.items[id]->children;
        size_t count = 0;
        for (size_t i = 0; i < children->count; i++) {
            if (kept[((h5ckpt_node *)children->items[i].value)->id])
                children->items[count++] = children->items[i];
        }
        hc_names_shorten(children, count);
    }
}

static h5ckpt_status filter_names(struct hc_selecting *work, h5ckpt_node *node, struct hc_names *names)
{
    const struct hc_item_filter *filter = work->filter;
    h5ckpt_status status = H5CKPT_OK;
    size_t count = 0;
    for (size_t i = 0; !status && i < names->count; i++) {
        struct hc_item item = names->items[i];
        const h5ckpt_entry *entry = names == &node->entries ? item.value : NULL;
        bool passes = true;
        status =
            filter->name(filter->context, node, item.name, entry ? entry->source : NULL, &passes, work->err);
        if (passes)
            names->items[count++] = item;
        work->has_lost_an_edge |= !passes && !entry;
    }
    hc_names_shorten(names, count);
    return status;
}

static h5ckpt_status settle(struct hc_selecting *work)
{
    work->kept = hc_array(work->selection->nodes.count, sizeof *work->kept);
    if (!work->kept)
        return hc_nomem(work->err);
    keep_selected(work, work->kept);
    h5ckpt_status status =
        keep_ancestors(work->selection, work->kept) ? hc_select_metadata(work) : hc_nomem(work->err);
    prune(work->selection, work->kept);
    for (size_t id = 0; !status && work->filter && work->filter->name && id < work->selection->nodes.count;
         id++) {
        h5ckpt_node *node = work->selection->nodes.items[id];
        status = filter_names(work, node, &node->entries);
        if (!status)
            status = filter_names(work, node, &node->children);
    }
    return status;
}

/* Numbers the copies in the order of their sources' ids, if this is a whole file with one copy of each node.
 * A selection's ids have no gaps, so each copy notes how many unused ids the source has below it. */
static bool take_source_ids(const struct hc_selecting *work)
{
    const struct hc_catalog *source = work->choice->root->catalog;
    if (source->kind != HC_OF_FILE || work->choice->root->id || work->automaton->rules.count ||
        work->has_lost_an_edge)
        return false;
    size_t n_nodes = 0;
    for (size_t id = 0; id < source->nodes.count; id++)
        n_nodes += source->nodes.items[id] != NULL;
    if (work->selection->nodes.count != n_nodes)
        return false;
    for (uint32_t id = 0, next = 0; id < source->nodes.count; id++) {
        if (!source->nodes.items[id])
            continue;
        h5ckpt_node *copy = earlier_copy(&work->walk, &(struct hc_visit){source->nodes.items[id]}, false);
        copy->id = next++;
        copy->skipped_ids = id - copy->id;
        work->selection->nodes.items[copy->id] = copy;
    }
    return true;
}

h5ckpt_status hc_select(const struct hc_choice *choice, struct hc_catalog *selection, h5ckpt_error **err)
{
    struct hc_selecting work = {choice,    choice->automaton, choice->filter, choice->root_metadata,
                                selection, .err = err};
    const h5ckpt_node *top = choice->only ? choice->only->node : choice->root;
    h5ckpt_status status = hc_catalog_init(selection, HC_OF_SELECTION, err);
    if (!status && choice->verify)
        status = hc_catalog_check_verifiable(top->catalog, err);
    if (status)
        return status;
    status = choice->only ? copy_entry(&work, hc_catalog_root(selection), choice->only->name, choice->only)
                          : copy_subtree(&work);
    if (!status)
        status = settle(&work);
    if (!status) {
        bool same_ids = !choice->only && !choice->is_flat && take_source_ids(&work);
        status = hc_catalog_finish(selection, same_ids ? HC_KEEP_IDS : HC_BREADTH_FIRST_IDS, err);
    }
    hc_walk_free(&work.walk);
    free(work.holders.items);
    free(work.kept);
    hc_text_free(&work.path);
    return status ? status : hc_find_ties(selection, err);
}

#include "rules/selection.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/path.h"
#include "catalog/lookup.h"
#include "catalog/ties.h"

#include <stdlib.h>
#include <string.h>

/* One way of reaching a source node. Visits are numbered from 1, so that 0 means none. */
struct visit {
    const h5ckpt_node *source;
    h5ckpt_node *copy; /* NULL where the walk goes on only to see which rules match */
    uint32_t state;
    uint32_t parent, next_of_source;
};

struct walk {
    const struct hc_choice *choice;
    struct hc_catalog *selection;
    HC_VECTOR(struct visit) visits;
    uint32_t *first_visit; /* by source id */
    struct hc_text path;
    h5ckpt_error **err;
};

/* A selection is never matched, so its nodes' scratch field is free to mark those that stay. */
static void keep(h5ckpt_node *node)
{
    if (node)
        node->visit = 1;
}

/* Where a name goes: into `node`, or where the state's rename sends it. *name becomes NULL for the root. */
static h5ckpt_status find_place(struct walk *walk, uint32_t state, h5ckpt_node **node, const char **name,
                                struct hc_name *buffer)
{
    if (!hc_state_at(walk->choice->automaton, state).rename)
        return H5CKPT_OK;
    hc_automaton_rename(walk->choice->automaton, state, *name, &walk->path);
    if (walk->path.failed)
        return hc_nomem(walk->err);
    *node = hc_catalog_root(walk->selection);
    *name = walk->path.length ? buffer->text : NULL;
    if (!*name)
        return H5CKPT_OK;
    char *slash = strrchr(walk->path.data, '/');
    const char *last = slash ? slash + 1 : walk->path.data;
    if (!hc_unescape((struct hc_segment){last, strlen(last)}, buffer))
        return hc_fail(walk->err, H5CKPT_ERR_LIMIT, "a rename gives a name of over %d bytes",
                       H5CKPT_MAX_NAME_BYTES);
    if (slash)
        *slash = '\0';
    return slash ? hc_node_descend(*node, walk->path.data, node, walk->err) : H5CKPT_OK;
}

static h5ckpt_dtype stored_dtype(const struct hc_choice *choice, h5ckpt_dtype dtype)
{
    if (hc_can_cast(dtype, choice->cast_floats))
        return choice->cast_floats;
    return hc_can_cast(dtype, choice->cast_integers) ? choice->cast_integers : dtype;
}

static h5ckpt_status copy_entry(struct walk *walk, h5ckpt_node *node, const char *name,
                                const h5ckpt_entry *source)
{
    const h5ckpt_entry *rival = hc_find_entry(node, name, SIZE_MAX);
    if (rival && rival->source != source)
        return hc_fail(walk->err, H5CKPT_ERR_DUPLICATE, "renaming makes %s and %s collide at %s",
                       hc_key_label(rival->source).text, hc_key_label(source).text, hc_key_label(rival).text);
    if (rival)
        return H5CKPT_OK;
    if (walk->choice->left_out && !source->dtype)
        return HC_APPEND(walk->choice->left_out, source) ? H5CKPT_OK : hc_nomem(walk->err);
    h5ckpt_entry *entry;
    h5ckpt_status status = hc_entry_check_readable(source, walk->err);
    if (!status && walk->choice->verify)
        status = hc_entry_check_verifiable(source, walk->err);
    if (!status)
        status = hc_entry_add(node, name, stored_dtype(walk->choice, source->dtype), source->rank,
                              source->shape, &entry, walk->err);
    if (status)
        return status;
    entry->source = source;
    if (entry->dtype == H5CKPT_STRING)
        entry->size = source->size;
    entry->flags = source->flags & HC_TEXT;
    keep(node);
    return H5CKPT_OK;
}

static h5ckpt_status take_entry(struct walk *walk, struct visit visit, const h5ckpt_entry *source)
{
    uint32_t state;
    if (!hc_automaton_step(walk->choice->automaton, visit.state, source->name, &state))
        return hc_nomem(walk->err);
    if (!visit.copy || !hc_state_at(walk->choice->automaton, state).selected)
        return H5CKPT_OK;
    struct hc_name buffer;
    const char *name = source->name;
    h5ckpt_status status = find_place(walk, state, &visit.copy, &name, &buffer);
    if (!status && !name)
        return hc_fail(walk->err, H5CKPT_ERR_INVALID, "a rename leaves %s without a name",
                       hc_key_label(source).text);
    return status ? status : copy_entry(walk, visit.copy, name, source);
}

static h5ckpt_status copy_metadata(struct walk *walk, const h5ckpt_node *source, h5ckpt_node *copy)
{
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < source->metadata.count; i++) {
        struct hc_item item = source->metadata.items[i];
        if (!h5ckpt_metadata(copy, item.name))
            status = hc_node_add_metadata(copy, item.name, item.value, walk->err);
    }
    return status;
}

static h5ckpt_status add_visit(struct walk *walk, struct visit visit)
{
    uint32_t *link = &walk->first_visit[visit.source->id];
    if (!HC_RESERVE(&walk->visits, walk->visits.count + 1))
        return hc_nomem(walk->err);
    for (size_t n = 0; *link; link = &walk->visits.items[*link].next_of_source) {
        const struct visit *earlier = &walk->visits.items[*link];
        if (earlier->state == visit.state && earlier->copy == visit.copy)
            return H5CKPT_OK;
        if (++n == HC_MAX_VISITS)
            return hc_fail(walk->err, H5CKPT_ERR_LIMIT, "the rules treat %s in more than %d ways",
                           hc_node_label(visit.source).text, HC_MAX_VISITS);
    }
    *link = (uint32_t)walk->visits.count;
    walk->visits.items[walk->visits.count++] = visit;
    return H5CKPT_OK;
}

static h5ckpt_node *earlier_copy(const struct walk *walk, const h5ckpt_node *source)
{
    uint32_t number = walk->first_visit[source->id];
    while (number && !walk->visits.items[number].copy)
        number = walk->visits.items[number].next_of_source;
    return walk->visits.items[number].copy;
}

static h5ckpt_node *copy_in_same_state(const struct walk *walk, const struct visit *visit)
{
    uint32_t number = walk->first_visit[visit->source->id];
    while (number && !(walk->visits.items[number].copy && walk->visits.items[number].state == visit->state))
        number = walk->visits.items[number].next_of_source;
    return walk->visits.items[number].copy;
}

static bool closes_cycle(const struct walk *walk, uint32_t number, const h5ckpt_node *child)
{
    if (!walk->first_visit[child->id])
        return false;
    while (number && walk->visits.items[number].source != child)
        number = walk->visits.items[number].parent;
    return number != 0;
}

/* Gives `parent` the edge: to a node that a rename put there, to the source's earlier copy, or to a new one.
 */
static h5ckpt_status attach(struct walk *walk, h5ckpt_node *parent, const char *name, struct visit *child)
{
    struct hc_name buffer;
    h5ckpt_status status = find_place(walk, child->state, &parent, &name, &buffer);
    child->copy = parent;
    if (status || !name)
        return status;
    bool by_state = walk->choice->is_flat && !closes_cycle(walk, child->parent, child->source);
    child->copy = by_state ? copy_in_same_state(walk, child) : earlier_copy(walk, child->source);
    if (child->copy && !hc_find_child(parent, name, SIZE_MAX))
        return hc_node_link(parent, name, child->copy, walk->err);
    return hc_node_child(parent, name, &child->copy, walk->err);
}

static h5ckpt_status follow_edge(struct walk *walk, uint32_t number, struct hc_item edge)
{
    struct visit from = walk->visits.items[number], child = {.source = edge.value, .parent = number};
    if (hc_is_above(child.source, walk->choice->root))
        return H5CKPT_OK;
    if (!hc_automaton_step(walk->choice->automaton, from.state, edge.name, &child.state))
        return hc_nomem(walk->err);
    struct hc_state state = hc_state_at(walk->choice->automaton, child.state);
    /* Going round a cycle would find a second path to everything, which no exclude could keep up with. */
    if (closes_cycle(walk, number, child.source))
        return from.copy && state.selected ? attach(walk, from.copy, edge.name, &child) : H5CKPT_OK;
    h5ckpt_status status =
        from.copy && !state.hopeless ? attach(walk, from.copy, edge.name, &child) : H5CKPT_OK;
    return status || (!child.copy && !state.n_live) ? status : add_visit(walk, child);
}

static h5ckpt_status expand(struct walk *walk, uint32_t number)
{
    struct visit visit = walk->visits.items[number];
    if (hc_state_at(walk->choice->automaton, visit.state).selected &&
        (!walk->choice->is_flat || visit.source->metadata.count))
        keep(visit.copy);
    h5ckpt_status status = visit.copy ? copy_metadata(walk, visit.source, visit.copy) : H5CKPT_OK;
    for (size_t i = 0; !status && i < visit.source->entries.count; i++)
        status = take_entry(walk, visit, visit.source->entries.items[i].value);
    for (size_t i = 0; !status && i < visit.source->children.count; i++)
        status = follow_edge(walk, number, visit.source->children.items[i]);
    return status;
}

static h5ckpt_status walk_from_root(struct walk *walk)
{
    h5ckpt_node *root = hc_catalog_root(walk->selection);
    struct visit first = {.source = walk->choice->root, .copy = root};
    if (!HC_APPEND(&walk->visits, (struct visit){0}))
        return hc_nomem(walk->err);
    /* The root's metadata describes the whole checkpoint, so it stays on top even if a prefix is added. */
    h5ckpt_status status = copy_metadata(walk, first.source, root);
    if (!status && hc_state_at(walk->choice->automaton, 0).rename)
        status = attach(walk, root, "", &first);
    if (!status)
        status = add_visit(walk, first);
    for (uint32_t number = 1; !status && number < walk->visits.count; number++)
        status = expand(walk, number);
    return status;
}

/* An edge in the list of those that lead to one node. Numbered from 1, so that 0 ends a list. */
struct inbound {
    h5ckpt_node *parent;
    size_t next;
};

/* Every path to a node that stays must stay too, since any of them may be the one that a pattern named. */
static bool keep_ancestors(struct hc_catalog *selection)
{
    HC_VECTOR(struct inbound) edges = {0};
    size_t *first_edge = hc_array(selection->nodes.count, sizeof *first_edge), n_waiting = 0;
    uint32_t *waiting = hc_array(selection->nodes.count, sizeof *waiting);
    bool fine = first_edge && waiting && HC_APPEND(&edges, (struct inbound){0});
    for (uint32_t id = 0; fine && id < selection->nodes.count; id++) {
        h5ckpt_node *node = selection->nodes.items[id];
        if (node->visit)
            waiting[n_waiting++] = id;
        for (size_t i = 0; fine && !node->visit && i < node->children.count; i++) {
            size_t *first = &first_edge[((h5ckpt_node *)node->children.items[i].value)->id];
            fine = HC_APPEND(&edges, (struct inbound){node, *first});
            *first = edges.count - 1;
        }
    }
    while (fine && n_waiting) {
        for (size_t edge = first_edge[waiting[--n_waiting]]; edge; edge = edges.items[edge].next) {
            h5ckpt_node *parent = edges.items[edge].parent;
            if (!parent->visit)
                waiting[n_waiting++] = parent->id;
            keep(parent);
        }
    }
    free(edges.items);
    free(first_edge);
    free(waiting);
    return fine;
}

static void drop_unkept_nodes(struct hc_catalog *selection)
{
    for (size_t id = 0; id < selection->nodes.count; id++) {
        struct hc_names *children = &selection->nodes.items[id]->children;
        size_t kept = 0;
        for (size_t i = 0; i < children->count; i++) {
            if (((h5ckpt_node *)children->items[i].value)->visit)
                children->items[kept++] = children->items[i];
        }
        hc_names_shorten(children, kept);
    }
}

/* Only a whole file has one copy of each node. The copies close ranks over the source's unused ids, so that a
 * selection never has any. */
static bool take_source_ids(const struct walk *walk)
{
    const struct hc_catalog *source = walk->choice->root->catalog;
    if (source->kind != HC_OF_FILE || walk->choice->root->id || walk->choice->automaton->rules.count)
        return false;
    size_t n_nodes = 0;
    for (size_t id = 0; id < source->nodes.count; id++)
        n_nodes += source->nodes.items[id] != NULL;
    if (walk->selection->nodes.count != n_nodes)
        return false;
    for (uint32_t id = 0, next = 0; id < source->nodes.count; id++) {
        if (!source->nodes.items[id])
            continue;
        h5ckpt_node *copy = earlier_copy(walk, source->nodes.items[id]);
        copy->id = next++;
        copy->skipped_ids = id - copy->id;
        walk->selection->nodes.items[copy->id] = copy;
    }
    return true;
}

h5ckpt_status hc_select(const struct hc_choice *choice, struct hc_catalog *selection, h5ckpt_error **err)
{
    struct walk walk = {.choice = choice, .selection = selection, .err = err};
    const h5ckpt_node *top = choice->only ? choice->only->node : choice->root;
    h5ckpt_status status = choice->verify ? hc_catalog_check_verifiable(top->catalog, err) : H5CKPT_OK;
    if (status)
        return status;
    if (choice->only) {
        status = copy_entry(&walk, hc_catalog_root(selection), choice->only->name, choice->only);
    } else {
        walk.first_visit = hc_array(choice->root->catalog->nodes.count, sizeof *walk.first_visit);
        status = walk.first_visit ? walk_from_root(&walk) : hc_nomem(err);
    }
    keep(hc_catalog_root(selection));
    if (!status && !keep_ancestors(selection))
        status = hc_nomem(err);
    if (!status) {
        drop_unkept_nodes(selection);
        bool same_ids = !choice->only && !choice->is_flat && take_source_ids(&walk);
        status = hc_catalog_finish(selection, same_ids ? HC_KEEP_IDS : HC_BREADTH_FIRST_IDS, err);
    }
    free(walk.visits.items);
    free(walk.first_visit);
    hc_text_free(&walk.path);
    return status ? status : hc_find_ties(selection, err);
}

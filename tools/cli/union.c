#include "union.h"

#include "labels.h"

#include <stdlib.h>
#include <string.h>

/* Until all are known, a tensor is bound as a stand-in whose data is its slot, so that the graph finds it by
 * name. */
static struct slot *slot_for(struct merge *merge, size_t input, h5ckpt_node *node, const h5ckpt_entry *entry)
{
    char *key = key_of(entry), *segment = path_join("", h5ckpt_entry_name(entry));
    struct slot *slot = h5ckpt_entry_data(h5ckpt_find_entry(node, segment));
    if (!slot || slot->node != node || strcmp(slot->name, h5ckpt_entry_name(entry)) != 0) {
        slot = input ? h5ckpt_entry_data(h5ckpt_find_entry(h5ckpt_root(merge->graph), key)) : NULL;
        slot = slot && !slot->blend->sources[input].entry ? slot : NULL;
    }
    free(key);
    free(segment);
    if (slot)
        return slot;
    if (merge->n_slots == merge->slot_capacity)
        merge->slots = must_have(
            realloc(merge->slots, (merge->slot_capacity += merge->n_slots + 16) * sizeof(struct slot *)));
    slot = merge->slots[merge->n_slots++] = allocate(1, sizeof *slot);
    *slot = (struct slot){node, h5ckpt_entry_name(entry), input,
                          allocate(1, sizeof *slot->blend + merge->n_inputs * sizeof(struct tensor))};
    h5ckpt_bind(node, slot->name, H5CKPT_U8, slot, 0, NULL);
    return slot;
}

/* Frees `what`. */
static void report(struct merge *merge, const struct slot *slot, char *what)
{
    char *path = path_of(slot->node), *key = path_join(path, slot->name);
    complain("%s: %s", key, what);
    merge->mismatches++;
    free(key);
    free(path);
    free(what);
}

/* Where an earlier input shares a node, this one may have a copy under each of its names. */
static void add_source(struct merge *merge, size_t input, const struct slot *slot, const h5ckpt_entry *entry)
{
    struct tensor *known = &slot->blend->sources[input], source = {merge->inputs[input].file, entry};
    char *difference = NULL;
    if (known->entry && known->entry != entry &&
        (compare_tensors(*known, source, (struct tolerance){0}, &difference) || difference))
        report(merge, slot,
               text_format("its node is shared, but its copies in %s differ", merge->inputs[input].path));
    free(difference);
    *known = source;
}

static void add_node(struct merge *merge, size_t input, const h5ckpt_node *saved, h5ckpt_node *node)
{
    for (size_t i = 0; i < h5ckpt_metadata_count(saved); i++)
        h5ckpt_set_metadata(node, h5ckpt_metadata_name(saved, i),
                            h5ckpt_metadata(saved, h5ckpt_metadata_name(saved, i)));
    for (size_t i = 0; i < h5ckpt_entry_count(saved); i++)
        add_source(merge, input, slot_for(merge, input, node, h5ckpt_entry_at(saved, i)),
                   h5ckpt_entry_at(saved, i));
}

/* A node of an input, and one of the result's that it goes to. Those of one saved node are a list. */
struct visit {
    const h5ckpt_node *saved;
    h5ckpt_node *node;
    size_t next; /* 1 + its number, or 0 */
};

struct visits {
    struct visit *items;
    size_t count, capacity;
    size_t *first; /* by the saved node's id, as `next` */
};

/* False if the node goes to too many. */
static bool add_visit(struct visits *visits, const h5ckpt_node *saved, h5ckpt_node *node)
{
    enum { MOST_WAYS = 256 };
    size_t *link = &visits->first[h5ckpt_node_id(saved)], ways = 0;
    for (; *link; link = &visits->items[*link - 1].next, ways++) {
        if (visits->items[*link - 1].node == node)
            return true;
    }
    if (ways == MOST_WAYS)
        return false;
    *link = visits->count + 1;
    if (visits->count == visits->capacity)
        visits->items = must_have(
            realloc(visits->items, (visits->capacity += visits->count + 16) * sizeof *visits->items));
    visits->items[visits->count++] = (struct visit){saved, node};
    return true;
}

/* A node that the input shares stays shared, unless an earlier input has put another in its place. */
static h5ckpt_node *follow(const struct visits *visits, size_t input, struct visit from, size_t edge)
{
    const char *name = h5ckpt_child_name(from.saved, edge);
    size_t seen = visits->first[h5ckpt_node_id(h5ckpt_child_at(from.saved, edge))];
    char *segment = path_join("", name);
    h5ckpt_node *existing = input ? h5ckpt_find_child(from.node, segment) : NULL;
    free(segment);
    if (existing || !seen)
        return existing ? existing : h5ckpt_child(from.node, name);
    h5ckpt_link(from.node, name, visits->items[seen - 1].node);
    return visits->items[seen - 1].node;
}

static void add_input(struct merge *merge, size_t input)
{
    const h5ckpt_file *file = merge->inputs[input].file;
    size_t n_nodes = h5ckpt_file_node_count(file);
    struct visits visits = {.items = allocate(n_nodes, sizeof(struct visit)),
                            .capacity = n_nodes,
                            .first = allocate(n_nodes, sizeof(size_t))};
    bool is_bounded = add_visit(&visits, h5ckpt_file_node(file, 0), h5ckpt_root(merge->graph));
    for (size_t i = 0; is_bounded && i < visits.count; i++) {
        struct visit visit = visits.items[i];
        add_node(merge, input, visit.saved, visit.node);
        for (size_t edge = 0; is_bounded && edge < h5ckpt_child_count(visit.saved); edge++)
            is_bounded =
                add_visit(&visits, h5ckpt_child_at(visit.saved, edge), follow(&visits, input, visit, edge));
    }
    if (!is_bounded)
        complain("%s: a shared node stands for more than 256 different ones of the inputs before",
                 merge->inputs[input].path);
    merge->mismatches += !is_bounded;
    free(visits.items);
    free(visits.first);
}

static void check_slot(struct merge *merge, const struct slot *slot)
{
    const h5ckpt_entry *first = slot->blend->sources[slot->first_input].entry;
    const char *first_path = merge->inputs[slot->first_input].path;
    for (size_t i = 0; i < merge->n_inputs; i++) {
        const h5ckpt_entry *entry = slot->blend->sources[i].entry;
        const char *path = merge->inputs[i].path;
        if (!entry && merge->averages)
            report(merge, slot, text_format("in %s, but not in %s", first_path, path));
        else if (h5ckpt_entry_problem(entry))
            report(merge, slot, text_format("cannot be read in %s: %s", path, h5ckpt_entry_problem(entry)));
        else if (entry &&
                 (h5ckpt_entry_dtype(entry) != h5ckpt_entry_dtype(first) || !same_shape(entry, first)))
            report(merge, slot,
                   text_format("%s in %s, but %s in %s", type_label(first).text, first_path,
                               type_label(entry).text, path));
    }
}

void union_build(struct merge *merge)
{
    merge->graph = must_have(h5ckpt_graph_new());
    for (size_t i = 0; i < merge->n_inputs; i++)
        add_input(merge, i);
    for (size_t i = 0; i < merge->n_slots; i++)
        check_slot(merge, merge->slots[i]);
}

void union_free(struct merge *merge)
{
    h5ckpt_graph_free(merge->graph);
    for (size_t i = 0; i < merge->n_slots; i++) {
        free(merge->slots[i]->blend->strings);
        free(merge->slots[i]->blend);
        free(merge->slots[i]);
    }
    free(merge->slots);
}

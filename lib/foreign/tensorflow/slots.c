/* An optimizer's slot "m" for the variable "model/kernel" goes at "<optimizer>/m/model/kernel": each slot
 * name mirrors the model. The new edges lead only to nodes that had no path, so no path changes. */
#include "foreign/tensorflow/objects.h"

#include "base/error.h"

#include <string.h>

/* The last step of the first path that a breadth-first walk finds. */
struct step {
    const char *name; /* NULL if no path leads to the object */
    uint32_t parent, depth;
};

struct linker {
    struct hc_tf_bundle *bundle;
    h5ckpt_node *optimizer;
    size_t n_objects;
    struct step *steps;
    struct hc_map mirrors; /* the optimizer's slot names -> node ids */
    uint64_t path_budget;
};

static h5ckpt_node *node_at(const struct linker *linker, size_t id)
{
    return linker->bundle->file->catalog.nodes.items[id];
}

static h5ckpt_status find_paths(struct linker *linker, h5ckpt_error **err)
{
    uint32_t *queue = hc_arena_array(&linker->bundle->arena, linker->n_objects, sizeof *queue);
    struct step *steps = hc_arena_array(&linker->bundle->arena, linker->n_objects, sizeof *steps);
    if (!queue || !steps)
        return hc_nomem(err);
    linker->steps = steps;
    steps[0].name = "";
    for (size_t next = 0, count = 1; next < count; next++) {
        const struct hc_names *children = &node_at(linker, queue[next])->children;
        for (size_t i = 0; i < children->count; i++) {
            const h5ckpt_node *child = children->items[i].value;
            if (steps[child->id].name)
                continue;
            steps[child->id] =
                (struct step){children->items[i].name, queue[next], steps[queue[next]].depth + 1};
            queue[count++] = child->id;
        }
    }
    return H5CKPT_OK;
}

static h5ckpt_status link_freely(struct linker *linker, h5ckpt_node *parent, const char *name,
                                 h5ckpt_node *child, h5ckpt_error **err)
{
    name = hc_tf_free_name(linker->bundle, &parent->children, name);
    return name ? hc_node_link(parent, name, child, err) : hc_nomem(err);
}

static h5ckpt_status find_mirror(struct linker *linker, const char *slot_name, h5ckpt_node **mirror,
                                 h5ckpt_error **err)
{
    size_t id;
    if (hc_map_find(&linker->mirrors, slot_name, strlen(slot_name), &id)) {
        *mirror = node_at(linker, id);
        return H5CKPT_OK;
    }
    h5ckpt_status status = hc_node_new(linker->optimizer->catalog, mirror, err);
    if (status)
        return status;
    if (!hc_map_add(&linker->mirrors, slot_name, strlen(slot_name), (*mirror)->id))
        return hc_nomem(err);
    return link_freely(linker, linker->optimizer, slot_name, *mirror, err);
}

/* Lists the names along the variable's path, and charges them to the budget. */
static h5ckpt_status spell_path(struct linker *linker, uint32_t variable, const char **names,
                                h5ckpt_error **err)
{
    if (linker->steps[variable].depth > H5CKPT_MAX_DEPTH)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "nodes are nested more than %d deep", H5CKPT_MAX_DEPTH);
    for (const struct step *step = &linker->steps[variable]; step->depth;
         step = &linker->steps[step->parent]) {
        size_t cost = strlen(step->name) + 1;
        if (cost > linker->path_budget)
            return hc_fail(err, H5CKPT_ERR_LIMIT, "the paths of the slot variables outgrow the object graph");
        linker->path_budget -= cost;
        names[step->depth - 1] = step->name;
    }
    return H5CKPT_OK;
}

static h5ckpt_status link_slot(struct linker *linker, const Hc__Tf__Slot *slot, h5ckpt_error **err)
{
    const char *name = hc_tf_text(linker->bundle, hc_tf_bytes(slot->name));
    if (!name)
        return hc_nomem(err);
    if (slot->id >= linker->n_objects || slot->variable_id >= linker->n_objects ||
        !linker->steps[slot->variable_id].name)
        return hc_fail(err, H5CKPT_ERR_FORMAT,
                       "slot '%.200s' of node %" PRIu32 " joins nodes %" PRIu32 " and %" PRIu32
                       ", which are not both in the graph",
                       name, linker->optimizer->id, slot->variable_id, slot->id);
    if (linker->steps[slot->id].name)
        return H5CKPT_OK;
    size_t depth = linker->steps[slot->variable_id].depth;
    if (!depth)
        return link_freely(linker, linker->optimizer, name, node_at(linker, slot->id), err);
    const char *names[H5CKPT_MAX_DEPTH];
    h5ckpt_node *parent = NULL;
    h5ckpt_status status = spell_path(linker, slot->variable_id, names, err);
    if (!status)
        status = find_mirror(linker, name, &parent, err);
    for (size_t i = 0; !status && i + 1 < depth; i++)
        status = hc_node_child(parent, names[i], &parent, err);
    return status ? status : link_freely(linker, parent, names[depth - 1], node_at(linker, slot->id), err);
}

h5ckpt_status hc_tf_link_slots(struct hc_tf_bundle *bundle, const Hc__Tf__Graph *graph, uint64_t graph_size,
                               h5ckpt_error **err)
{
    /* A real graph spells the variable's path in each slot's key, unless the slot's value was left out. */
    struct linker linker = {bundle, .n_objects = graph->n_objects, .path_budget = graph_size + (1 << 16)};
    h5ckpt_status status = graph->n_objects ? find_paths(&linker, err) : H5CKPT_OK;
    for (size_t id = 0; !status && id < graph->n_objects; id++) {
        linker.optimizer = node_at(&linker, id);
        for (size_t i = 0; !status && i < graph->objects[id]->n_slots; i++)
            status = link_slot(&linker, graph->objects[id]->slots[i], err);
        hc_map_free(&linker.mirrors);
    }
    return status;
}

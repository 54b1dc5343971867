#include "hdf5/build/plain_tree.h"

#include "base/dtype.h"
#include "base/path.h"
#include "catalog/lookup.h"
#include "catalog/variable.h"
#include "hdf5/build/datasets.h"
#include "registry/writer.h"

#include <stdlib.h>
#include <string.h>

h5ckpt_status hc_plain_check_name(const h5ckpt_node *node, const char *name, h5ckpt_error **err)
{
    if (!*name || !strcmp(name, ".") || strchr(name, '/'))
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                       "%.200s has the name '%.200s', but one in HDF5 cannot be empty, be '.' or contain '/'",
                       hc_node_label(node).text, name);
    if (!node->parent && !strcmp(name, HC_INDEX_GROUP))
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                       "%.200s has the name '%s', which would be read as h5ckpt's own",
                       hc_node_label(node).text, name);
    return H5CKPT_OK;
}

const char *hc_plain_metadata_fault(struct hc_item item)
{
    if (!*item.name)
        return "has an empty name, which an HDF5 attribute cannot have";
    return NULL;
}

static h5ckpt_status check_node(const h5ckpt_node *node, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < node->children.count; i++)
        status = hc_plain_check_name(node, node->children.items[i].name, err);
    for (size_t i = 0; !status && i < node->entries.count; i++) {
        const char *name = node->entries.items[i].name;
        status = hc_find_child(node, name, SIZE_MAX)
                     ? hc_fail(err, H5CKPT_ERR_DUPLICATE,
                               "%.200s has both a tensor and a child named '%.200s', which an HDF5 group "
                               "cannot; rename or exclude one",
                               hc_node_label(node).text, name)
                     : hc_plain_check_name(node, name, err);
    }
    for (size_t i = 0; !status && i < node->metadata.count; i++) {
        struct hc_item item = node->metadata.items[i];
        status = hc_refuse_metadata(node, item, hc_plain_metadata_fault(item), err);
    }
    return status;
}

/* A node in a depth-first search. */
struct mark {
    h5ckpt_node *from;
    size_t next_edge;
    enum { UNSEEN, ON_PATH, DONE } state;
};

/* Cuts the cycle that the node's latest edge closes, and returns the node at which the search goes on. Every
 * node must keep its own path, so the search backs up to an edge that is only a further way to its child. */
static h5ckpt_node *cut_cycle(h5ckpt_node *node, struct mark *marks)
{
    for (;; node = marks[node->id].from) {
        struct mark *mark = &marks[node->id];
        struct hc_item *edge = &node->children.items[mark->next_edge - 1];
        if (!hc_is_path_edge(node, *edge)) {
            edge->value = NULL;
            return node;
        }
        mark->next_edge--;
        mark->state = UNSEEN;
    }
}

static void remove_cut_edges(struct hc_names *children)
{
    size_t count = 0;
    for (size_t i = 0; i < children->count; i++) {
        if (children->items[i].value)
            children->items[count++] = children->items[i];
    }
    hc_names_shorten(children, count);
}

/* HDF5 can hold a cycle, but a reader that makes nested dictionaries would never get out of it. */
static void sort_nodes(struct hc_catalog *selection, struct mark *marks, const h5ckpt_node **order)
{
    size_t place = selection->nodes.count;
    for (h5ckpt_node *node = hc_catalog_root(selection); node;) {
        struct mark *mark = &marks[node->id];
        if (mark->next_edge == node->children.count) {
            remove_cut_edges(&node->children);
            mark->state = DONE;
            order[--place] = node;
            node = mark->from;
            continue;
        }
        mark->state = ON_PATH;
        h5ckpt_node *child = node->children.items[mark->next_edge++].value;
        if (marks[child->id].state == ON_PATH) {
            node = cut_cycle(node, marks);
        } else if (marks[child->id].state == UNSEEN) {
            marks[child->id].from = node;
            node = child;
        }
    }
}

h5ckpt_status hc_plain_tree_check(struct hc_catalog *selection, const h5ckpt_node *const **order,
                                  h5ckpt_error **err)
{
    size_t count = selection->nodes.count;
    const h5ckpt_node **sorted = hc_arena_array(hc_catalog_arena(selection), count, sizeof *sorted);
    struct mark *marks = hc_array(count, sizeof *marks);
    h5ckpt_status status = sorted && marks ? H5CKPT_OK : hc_nomem(err);
    if (!status)
        sort_nodes(selection, marks, sorted);
    free(marks);
    for (size_t id = 0; !status && id < count; id++)
        status = check_node(selection->nodes.items[id], err);
    *order = sorted;
    return status;
}

/* A TensorFlow variable is one dataset, unless it has more than its value. */
static bool is_dataset(const h5ckpt_node *node)
{
    return node->parent && hc_is_variable(node) && !node->children.count && !node->metadata.count &&
           hc_is_named_by_node(node->entries.items[0].value);
}

/* The HDF5 path of a node, or of its member `name` if that is not NULL. The root's is empty. */
static const char *spell(struct hc_builder *builder, struct hc_text *text, const h5ckpt_node *node,
                         const char *name)
{
    const char *names[H5CKPT_MAX_DEPTH + 1];
    size_t depth = 0;
    if (name && !is_dataset(node))
        names[depth++] = name;
    for (; node->parent; node = node->parent)
        names[depth++] = node->name;
    hc_text_clear(text);
    while (depth)
        hc_text_printf(text, "/%s", names[--depth]);
    return hc_built_text(builder, text);
}

/* Writes strings of variable length, as h5py does for str and bytes. */
static void build_strings(struct hc_builder *builder, const char *path, const h5ckpt_entry *entry,
                          struct hc_plain_strings strings)
{
    hid_t type = hc_built(builder, H5Tcopy(H5T_C_S1), path);
    hc_built(builder, H5Tset_size(type, H5T_VARIABLE), path);
    hc_built(builder, H5Tset_cset(type, strings.is_utf8 ? H5T_CSET_UTF8 : H5T_CSET_ASCII), path);
    hc_build_written(builder,
                     (struct hc_new_dataset){builder->file.id, path, type, entry->rank, entry->shape},
                     strings.elements);
    hc_build_close(builder, type);
}

static void build_node(struct hc_builder *builder, const struct hc_plain_tree *tree, const h5ckpt_node *node)
{
    hid_t file = builder->file.id, group = H5I_INVALID_HID;
    if (node->parent && !is_dataset(node))
        group = hc_build_group(builder, file, spell(builder, &builder->name, node, NULL));
    for (size_t i = 0; !builder->status && i < node->metadata.count; i++)
        hc_build_text_attribute(builder, node->parent ? group : file, node->metadata.items[i].name,
                                node->metadata.items[i].value);
    for (size_t i = 0; !builder->status && i < node->entries.count; i++) {
        const h5ckpt_entry *entry = node->entries.items[i].value;
        if (entry->same_as)
            continue;
        const char *path = spell(builder, &builder->name, node, entry->name);
        if (entry->dtype == H5CKPT_STRING)
            build_strings(builder, path, entry, tree->strings[entry->index]);
        else
            hc_build_tensor(builder, file, path, entry, NULL);
    }
    hc_build_close(builder, group);
}

static void link_further_edges(struct hc_builder *builder, const h5ckpt_node *node)
{
    for (size_t i = 0; i < node->children.count; i++) {
        struct hc_item edge = node->children.items[i];
        if (!hc_is_path_edge(node, edge))
            hc_build_link(builder, spell(builder, &builder->name, node, edge.name),
                          spell(builder, &builder->target, edge.value, NULL));
    }
}

/* Ties come before edges, since a shared variable may be no more than a tie. */
static void populate(struct hc_builder *builder, const void *context)
{
    const struct hc_plain_tree *tree = context;
    const struct hc_catalog *selection = tree->selection;
    for (size_t i = 0; !builder->status && i < selection->nodes.count; i++)
        build_node(builder, tree, tree->order[i]);
    for (size_t i = 0; !builder->status && i < selection->entries.count; i++) {
        const h5ckpt_entry *entry = selection->entries.items[i], *origin = entry->same_as;
        if (origin)
            hc_build_link(builder, spell(builder, &builder->name, entry->node, entry->name),
                          spell(builder, &builder->target, origin->node, origin->name));
    }
    for (size_t id = 0; !builder->status && id < selection->nodes.count; id++)
        link_further_edges(builder, selection->nodes.items[id]);
}

h5ckpt_status hc_plain_tree_build(const struct hc_plain_tree *tree, struct hc_image *image,
                                  h5ckpt_error **err)
{
    image->has_no_header = true;
    return hc_build_image(image, populate, tree, err);
}

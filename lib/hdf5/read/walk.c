#include "hdf5/read/walk.h"

#include "base/path.h"
#include "catalog/lookup.h"
#include "hdf5/read/links.h"
#include "hdf5/read/pieces.h"
#include "hdf5/types.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What an HDF5 object became: a node, an entry, or for a named datatype neither. */
struct seen {
    h5ckpt_node *node;
    h5ckpt_entry *entry;
    /* Where an entry's attributes lie in its node's metadata, and in the file's `left_out`. */
    size_t first_text, end_text, first_left_out, end_left_out;
};

struct queued_group {
    uint64_t address;
    const char *path; /* in HDF5's spelling: empty, or ending in a slash */
};

struct group_walk {
    h5ckpt_file *file;
    struct hc_reader *reader;
    struct hc_container *h5;
    struct hc_saved *saved;                /* NULL in a plain file */
    bool ours;                             /* it has h5ckpt's layout */
    HC_VECTOR(struct queued_group) groups; /* by node id */
    HC_VECTOR(int64_t) stored_ids;         /* likewise */
    HC_VECTOR(struct seen) seen;
    struct hc_map positions; /* an object's address -> its position in `seen` */
    struct hc_arena paths;
    struct hc_text scratch;
};

/* A link that is being followed. */
struct link_place {
    h5ckpt_node *node;
    struct queued_group group; /* that has the link: the node's, or its .ATTRIBUTES */
    bool tensors_only;
    const char *link_name, *name;
};

static h5ckpt_status join(struct group_walk *walk, struct hc_arena *arena, const char *path, const char *name,
                          const char *ending, const char **joined, h5ckpt_error **err)
{
    *joined = hc_arena_format(arena, "%s%s%s", path, name, ending);
    return *joined ? hc_container_spend(walk->h5, HC_BUDGET_MEMORY, strlen(*joined), 1, err) : hc_nomem(err);
}

/* The message is the scratch text. */
static h5ckpt_status add_left_out(struct group_walk *walk, h5ckpt_status cause, h5ckpt_error **err)
{
    const struct hc_text *text = &walk->scratch;
    h5ckpt_status status =
        text->failed ? hc_nomem(err) : hc_container_spend(walk->h5, HC_BUDGET_MEMORY, text->length, 1, err);
    return status ? status : hc_file_leave_out(walk->file, (struct hc_problem){cause}, err, "%s", text->data);
}

/* `name` is NULL for all of the object's attributes. */
static h5ckpt_status note_left_out(struct group_walk *walk, const struct link_place *place, const char *name,
                                   h5ckpt_status cause, h5ckpt_error **err)
{
    struct hc_text *text = &walk->scratch;
    hc_text_clear(text);
    if (name && *name)
        hc_text_printable(text, "attribute '%.200s'", name);
    else
        hc_text_printf(text, "%s", name ? "an attribute" : "the list of attributes");
    hc_text_printable(text, " of /%.400s%.200s %s", place->group.path, place->link_name,
                      hc_is_damage(cause) ? "is damaged" : "was not read: h5ckpt has no text form for it");
    return add_left_out(walk, cause, err);
}

/* Whether a failure to read a dataset or attributes leaves the rest of the file open. Damage to a file of
 * ours fails the open, after which a salvage can read the file by its index. */
static bool is_confined(const struct group_walk *walk, h5ckpt_status status)
{
    return status == H5CKPT_ERR_UNSUPPORTED || (!walk->ours && hc_is_damage(status));
}

/* Attributes that cannot even be listed could hide the type of a tensor of ours. */
static h5ckpt_status read_attributes(struct group_walk *walk, const struct link_place *place,
                                     const struct hc_object *object, struct hc_attributes *attributes,
                                     h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_attributes_read(walk->h5, object, attributes, &error);
    bool left_out = is_confined(walk, status);
    hc_error_move(left_out ? NULL : err, error);
    if (left_out) {
        attributes->list.count = 0;
        return note_left_out(walk, place, NULL, status, err);
    }
    for (size_t i = 0; !status && i < attributes->list.count; i++) {
        const struct hc_attribute *attribute = &attributes->list.items[i];
        if (walk->ours && attribute->is_undecoded && hc_is_damage(attribute->unread))
            status = hc_fail(err, attribute->unread, "attribute '%.200s' is damaged", attribute->name);
        else if (attribute->unread)
            status = note_left_out(walk, place, attribute->name, attribute->unread, err);
    }
    return status;
}

/* `name` may lie in the scratch text. */
static h5ckpt_status add_text(struct group_walk *walk, h5ckpt_node *node, const char *name, const char *text,
                              h5ckpt_error **err)
{
    const char *taken = h5ckpt_metadata(node, name);
    if (!taken && !hc_check_name(name, NULL)) {
        h5ckpt_status status = hc_container_spend(walk->h5, HC_BUDGET_MEMORY, strlen(name), 1, err);
        return status ? status : hc_node_add_metadata(node, name, text, err);
    }
    if (taken && !strcmp(taken, text))
        return H5CKPT_OK;
    struct hc_label label;
    snprintf(label.text, sizeof label.text, "%.200s", name);
    hc_text_clear(&walk->scratch);
    hc_text_printable(&walk->scratch, "attribute '%s' in %.400s was not read: its name is %s", label.text,
                      hc_node_label(node).text, taken ? "taken" : "too long");
    return add_left_out(walk, H5CKPT_ERR_UNSUPPORTED, err);
}

/* `tensor` names the dataset or datatype that the attributes are from, or is NULL for the node's own group.
 */
static h5ckpt_status add_metadata(struct group_walk *walk, h5ckpt_node *node, const char *tensor,
                                  const struct hc_attributes *attributes, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < attributes->list.count; i++) {
        const char *name = attributes->list.items[i].name, *text = attributes->list.items[i].text;
        bool is_id = walk->ours && !tensor && !strcmp(name, HC_NODE_ID_ATTRIBUTE);
        if (!text || is_id)
            continue;
        if (tensor) {
            hc_text_clear(&walk->scratch);
            hc_text_printf(&walk->scratch, "%s/%s", tensor, name);
            if (walk->scratch.failed)
                return hc_nomem(err);
            name = walk->scratch.data;
        } else if (walk->ours) {
            name = hc_metadata_name(name);
        }
        status = add_text(walk, node, name, text, err);
    }
    return status;
}

/* For a node that was just made, and so has the next id. */
static h5ckpt_status adopt_group(struct group_walk *walk, h5ckpt_node *node, struct queued_group group,
                                 struct hc_attributes *attributes, h5ckpt_error **err)
{
    if (!HC_APPEND(&walk->groups, group) || !HC_APPEND(&walk->stored_ids, hc_attributes_node_id(attributes)))
        return hc_nomem(err);
    h5ckpt_status status = walk->ours ? H5CKPT_OK : hc_attributes_join_pieces(attributes, err);
    return status ? status : add_metadata(walk, node, NULL, attributes, err);
}

static h5ckpt_status add_node(struct group_walk *walk, const struct link_place *place, uint64_t address,
                              struct hc_attributes *attributes, h5ckpt_node **node, h5ckpt_error **err)
{
    if (hc_find_child(place->node, place->name, SIZE_MAX))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "another link also stands for the child '%.200s'",
                       place->name);
    struct queued_group group = {address};
    h5ckpt_status status = hc_node_child(place->node, place->name, node, err);
    if (!status)
        status = join(walk, &walk->paths, place->group.path, place->link_name, "/", &group.path, err);
    return status ? status : adopt_group(walk, *node, group, attributes, err);
}

static h5ckpt_status add_entry(struct group_walk *walk, const struct link_place *place, h5ckpt_dtype dtype,
                               size_t rank, const uint64_t *shape, h5ckpt_entry **entry, h5ckpt_error **err)
{
    h5ckpt_status status = hc_entry_add(place->node, place->name, dtype, rank, shape, entry, err);
    if (status || walk->ours)
        return status;
    return join(walk, hc_catalog_arena(&walk->file->catalog), place->group.path, place->link_name, "",
                &(*entry)->source_key, err);
}

/* Lists an item as a tensor that cannot be read, or marks *entry as one if that is set. Takes over `error`.
 */
static h5ckpt_status add_unreadable(struct group_walk *walk, const struct link_place *place,
                                    const struct hc_outline *outline, h5ckpt_status cause,
                                    h5ckpt_error *error, h5ckpt_entry **entry, h5ckpt_error **err)
{
    h5ckpt_status status =
        *entry ? H5CKPT_OK
               : add_entry(walk, place, H5CKPT_DTYPE_NONE, outline->rank, outline->shape, entry, err);
    if (!status)
        status = hc_entry_set_problem(*entry, hc_is_damage(cause) ? H5CKPT_ERR_CHECKSUM : cause, err, "%s",
                                      h5ckpt_error_message(error));
    h5ckpt_error_free(error);
    return status;
}

static h5ckpt_status place_virtual(struct group_walk *walk, h5ckpt_entry *entry,
                                   const struct hc_tree_tensor *tensor, h5ckpt_error **err)
{
    const h5ckpt_entry *shown = NULL;
    h5ckpt_status status = hc_saved_identify(walk->saved, walk->file, tensor, &shown, err);
    if (status)
        return status;
    status = hc_container_spend(walk->h5, HC_BUDGET_MEMORY, shown->n_pieces, sizeof *shown->pieces, err);
    return status ? status : hc_pieces_copy(entry, shown, err);
}

/* Takes over the object. */
static h5ckpt_status add_tensor(struct group_walk *walk, const struct link_place *place,
                                struct hc_object object, struct hc_attributes *attributes,
                                h5ckpt_entry **entry, h5ckpt_error **err)
{
    struct hc_tree_tensor tensor;
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_tree_tensor_describe(walk->h5, object, attributes, walk->ours, &tensor, &error);
    if (!status)
        status = add_entry(walk, place, tensor.dtype, tensor.rank, tensor.shape, entry, &error);
    bool is_stored = !status && !hc_tree_tensor_is_virtual(&tensor);
    if (!status)
        status = is_stored ? hc_pieces_place(walk->reader, *entry, &tensor, &error)
                           : place_virtual(walk, *entry, &tensor, &error);
    hc_tree_tensor_close(&tensor);
    /* Values that cannot be read cost only their tensor, even past a limit or in a file of ours. */
    if (is_stored ? status && status != H5CKPT_ERR_NOMEM && status != H5CKPT_ERR_IO
                  : is_confined(walk, status))
        status = add_unreadable(walk, place, &object.outline, status, error, entry, err);
    else
        hc_error_move(err, error);
    return status ? status : add_metadata(walk, place->node, place->name, attributes, err);
}

static h5ckpt_status misplaced_group(h5ckpt_error **err)
{
    return hc_fail(err, H5CKPT_ERR_FORMAT, "expected a tensor in " HC_ATTRIBUTES ", found a group");
}

static h5ckpt_status remember(struct group_walk *walk, uint64_t address, struct seen seen, h5ckpt_error **err)
{
    bool kept = hc_map_add(&walk->positions, &address, sizeof address, walk->seen.count) &&
                HC_APPEND(&walk->seen, seen);
    return kept ? H5CKPT_OK : hc_nomem(err);
}

/* For an object that libhdf5 cannot or must not open. A named datatype has only its attributes to lose. Takes
 * over `error`. */
static h5ckpt_status add_unopened(struct group_walk *walk, const struct link_place *place,
                                  const struct hc_object *object, h5ckpt_status cause, h5ckpt_error *error,
                                  h5ckpt_error **err)
{
    bool is_too_new = object->outline.is_named_type && cause == H5CKPT_ERR_UNSUPPORTED;
    if (is_too_new && !object->outline.has_attributes) {
        h5ckpt_error_free(error);
        return remember(walk, object->address, (struct seen){0}, err);
    }
    if (!is_too_new && !(object->outline.is_dataset && is_confined(walk, cause))) {
        hc_error_move(err, error);
        return cause;
    }
    struct seen seen = {0};
    h5ckpt_status status = add_unreadable(walk, place, &object->outline, cause, error, &seen.entry, err);
    return status ? status : remember(walk, object->address, seen, err);
}

static h5ckpt_status add_object(struct group_walk *walk, const struct link_place *place, uint64_t address,
                                h5ckpt_error **err)
{
    struct hc_object object;
    struct hc_attributes attributes = {0};
    struct seen seen = {.first_text = place->node->metadata.count,
                        .first_left_out = walk->file->left_out.count};
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_object_open(walk->h5, address, walk->ours, &object, &error);
    if (status)
        return add_unopened(walk, place, &object, status, error, err);
    status = read_attributes(walk, place, &object, &attributes, err);
    bool is_strings = walk->ours && object.kind == H5I_GROUP && hc_is_string_array(&attributes);
    if (!status && (object.kind == H5I_DATASET || is_strings))
        status = add_tensor(walk, place, object, &attributes, &seen.entry, err);
    else
        hc_hdf5_release(object.id);
    if (!status && object.kind == H5I_GROUP && !is_strings)
        status = place->tensors_only ? misplaced_group(err)
                                     : add_node(walk, place, address, &attributes, &seen.node, err);
    if (!status && !seen.node && !seen.entry)
        status = add_metadata(walk, place->node, place->name, &attributes, err);
    hc_attributes_free(&attributes);
    hc_file_assign_left_out(walk->file, seen.first_left_out, seen.node ? seen.node : place->node, seen.entry);
    seen.end_text = place->node->metadata.count;
    seen.end_left_out = walk->file->left_out.count;
    return status ? status : remember(walk, address, seen, err);
}

/* Each name of a dataset has its attributes, since a filter may take only one of the names. */
static h5ckpt_status repeat_attributes(struct group_walk *walk, struct seen seen, h5ckpt_entry *entry,
                                       h5ckpt_error **err)
{
    size_t first = walk->file->left_out.count;
    h5ckpt_status status = hc_container_spend(
        walk->h5, HC_BUDGET_MEMORY, seen.end_left_out - seen.first_left_out, sizeof(struct hc_problem), err);
    for (size_t i = seen.first_left_out; !status && i < seen.end_left_out; i++) {
        struct hc_problem problem = walk->file->left_out.items[i];
        status = HC_APPEND(&walk->file->left_out, problem) ? H5CKPT_OK : hc_nomem(err);
    }
    for (size_t i = seen.first_text; !status && i < seen.end_text; i++) {
        struct hc_item item = seen.entry->node->metadata.items[i];
        hc_text_clear(&walk->scratch);
        hc_text_printf(&walk->scratch, "%s%s", entry->name, item.name + strlen(seen.entry->name));
        status = walk->scratch.failed
                     ? hc_nomem(err)
                     : hc_container_spend(walk->h5, HC_BUDGET_MEMORY, strlen(item.value), 1, err);
        if (!status)
            status = add_text(walk, entry->node, walk->scratch.data, item.value, err);
    }
    hc_file_assign_left_out(walk->file, first, entry->node, entry);
    return status;
}

static h5ckpt_status link_again(struct group_walk *walk, const struct link_place *place, struct seen seen,
                                h5ckpt_error **err)
{
    if (seen.node)
        return place->tensors_only ? misplaced_group(err)
                                   : hc_node_link(place->node, place->name, seen.node, err);
    if (!seen.entry)
        return H5CKPT_OK;
    h5ckpt_entry *entry = NULL;
    h5ckpt_status status =
        add_entry(walk, place, seen.entry->dtype, seen.entry->rank, seen.entry->shape, &entry, err);
    if (status)
        return status;
    entry->size = seen.entry->size;
    entry->flags = seen.entry->flags;
    entry->problem = seen.entry->problem;
    entry->same_as = seen.entry;
    return repeat_attributes(walk, seen, entry, err);
}

/* Sets *tensors to the address of the group's .ATTRIBUTES; NULL says that this is such a group. */
static h5ckpt_status follow_link(struct group_walk *walk, struct link_place place, const struct hc_link *link,
                                 uint64_t *tensors, h5ckpt_error **err)
{
    struct hc_name name;
    if (walk->ours) {
        if (!hc_unescape((struct hc_segment){place.link_name, strlen(place.link_name)}, &name))
            return hc_fail(err, H5CKPT_ERR_LIMIT, "the name has more than %d bytes", H5CKPT_MAX_NAME_BYTES);
        place.name = name.text;
    }
    uint64_t address;
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_link_resolve(walk->h5, place.group.address, link, walk->ours, &address, &error);
    if (status == H5CKPT_ERR_UNSUPPORTED)
        return add_unreadable(walk, &place, &(struct hc_outline){0}, status, error, &(h5ckpt_entry *){NULL},
                              err);
    hc_error_move(err, error);
    bool may_be_reserved = walk->ours && tensors;
    if (status || address == HC_NO_ADDRESS ||
        (may_be_reserved && !place.node->id && !strcmp(link->name, HC_INDEX_GROUP)))
        return status;
    if (may_be_reserved && !strcmp(link->name, HC_ATTRIBUTES)) {
        *tensors = address;
        return H5CKPT_OK;
    }
    size_t position;
    if (hc_map_find(&walk->positions, &address, sizeof address, &position))
        return link_again(walk, &place, walk->seen.items[position], err);
    return add_object(walk, &place, address, err);
}

static h5ckpt_status list_links(struct group_walk *walk, struct queued_group group, struct hc_links *links,
                                h5ckpt_error **err)
{
    struct hc_object object;
    h5ckpt_status status = hc_object_open(walk->h5, group.address, walk->ours, &object, err);
    if (!status)
        status = object.kind == H5I_GROUP ? hc_links_list(walk->h5, object.id, links, err)
                                          : hc_fail(err, H5CKPT_ERR_FORMAT, "expected a group");
    hc_hdf5_release(object.id);
    if (status)
        hc_error_prefix(err, "/%.600s", group.path);
    return status;
}

static h5ckpt_status follow_links(struct group_walk *walk, h5ckpt_node *node, struct queued_group group,
                                  uint64_t *tensors, h5ckpt_error **err)
{
    struct hc_links links = {0};
    h5ckpt_status status = list_links(walk, group, &links, err);
    for (size_t i = 0; !status && i < links.list.count; i++) {
        const char *name = links.list.items[i].name;
        status = follow_link(walk, (struct link_place){node, group, !tensors, name, name},
                             &links.list.items[i], tensors, err);
        if (status)
            hc_error_prefix(err, "/%.400s%.200s", group.path, name);
    }
    hc_links_free(&links);
    return status;
}

static h5ckpt_status fill_node(struct group_walk *walk, h5ckpt_node *node, h5ckpt_error **err)
{
    struct queued_group group = walk->groups.items[node->id], tensors = {HC_NO_ADDRESS};
    h5ckpt_status status = follow_links(walk, node, group, &tensors.address, err);
    if (status || tensors.address == HC_NO_ADDRESS)
        return status;
    status = join(walk, &walk->paths, group.path, HC_ATTRIBUTES, "/", &tensors.path, err);
    return status ? status : follow_links(walk, node, tensors, NULL, err);
}

static h5ckpt_status add_root(struct group_walk *walk, h5ckpt_error **err)
{
    h5ckpt_node *root = hc_catalog_root(&walk->file->catalog);
    struct queued_group group = {walk->h5->root, ""};
    struct hc_object object;
    struct hc_attributes attributes = {0};
    h5ckpt_status status = hc_object_open(walk->h5, group.address, false, &object, err);
    if (!status)
        status = read_attributes(walk, &(struct link_place){.group = group, .link_name = ""}, &object,
                                 &attributes, err);
    if (!status)
        status = adopt_group(walk, root, group, &attributes, err);
    hc_file_assign_left_out(walk->file, 0, root, NULL);
    hc_attributes_free(&attributes);
    hc_hdf5_release(object.id);
    return status ? status : remember(walk, group.address, (struct seen){root}, err);
}

h5ckpt_status hc_hdf5_walk(h5ckpt_file *file, struct hc_reader *reader, struct hc_saved *saved,
                           const int64_t **stored_ids, h5ckpt_error **err)
{
    struct group_walk walk = {file, reader, &reader->h5, saved, saved != NULL};
    h5ckpt_status status = add_root(&walk, err);
    for (size_t id = 0; !status && id < walk.groups.count; id++)
        status = fill_node(&walk, file->catalog.nodes.items[id], err);
    if (!status && walk.ours) {
        *stored_ids = hc_arena_copy(hc_catalog_arena(&file->catalog), walk.stored_ids.items,
                                    walk.stored_ids.count, sizeof **stored_ids);
        status = *stored_ids ? H5CKPT_OK : hc_nomem(err);
    }
    /* Reading opens again only what the walk opened within its budget, but any number of times. */
    walk.h5->budgets[HC_BUDGET_STEPS] = UINT64_MAX;
    free(walk.groups.items);
    free(walk.stored_ids.items);
    free(walk.seen.items);
    hc_map_free(&walk.positions);
    hc_arena_free(&walk.paths);
    hc_text_free(&walk.scratch);
    return status == H5CKPT_ERR_DUPLICATE ? H5CKPT_ERR_FORMAT : status;
}

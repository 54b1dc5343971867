/* The public accessors of nodes and entries. */
#include "base/dtype.h"
#include "catalog/catalog.h"

#include <string.h>

static const struct hc_item no_item = {0};

static const struct hc_item *item_at(const struct hc_names *names, size_t i)
{
    return i < names->count ? &names->items[i] : &no_item;
}

h5ckpt_id h5ckpt_node_id(const h5ckpt_node *node)
{
    return node && node->catalog->kind == HC_OF_FILE ? (h5ckpt_id)node->id : -1;
}

size_t h5ckpt_child_count(const h5ckpt_node *node)
{
    return node ? node->children.count : 0;
}

const char *h5ckpt_child_name(const h5ckpt_node *node, size_t i)
{
    return node ? item_at(&node->children, i)->name : NULL;
}

h5ckpt_node *h5ckpt_child_at(const h5ckpt_node *node, size_t i)
{
    return node ? item_at(&node->children, i)->value : NULL;
}

size_t h5ckpt_metadata_count(const h5ckpt_node *node)
{
    return node ? node->metadata.count : 0;
}

const char *h5ckpt_metadata_name(const h5ckpt_node *node, size_t i)
{
    return node ? item_at(&node->metadata, i)->name : NULL;
}

size_t h5ckpt_entry_count(const h5ckpt_node *node)
{
    return node ? node->entries.count : 0;
}

const h5ckpt_entry *h5ckpt_entry_at(const h5ckpt_node *node, size_t i)
{
    return node ? item_at(&node->entries, i)->value : NULL;
}

const char *h5ckpt_entry_name(const h5ckpt_entry *entry)
{
    return entry ? entry->name : NULL;
}

size_t h5ckpt_entry_source_key(const h5ckpt_entry *entry, char *out, size_t capacity)
{
    if (!entry || !entry->source_key)
        return h5ckpt_entry_key(entry, out, capacity);
    size_t length = strlen(entry->source_key);
    hc_clip_put(out, capacity, 0, entry->source_key, length);
    return hc_clip_end(out, capacity, length);
}

h5ckpt_dtype h5ckpt_entry_dtype(const h5ckpt_entry *entry)
{
    return entry ? entry->dtype : H5CKPT_DTYPE_NONE;
}

size_t h5ckpt_entry_rank(const h5ckpt_entry *entry)
{
    return entry ? entry->rank : 0;
}

const uint64_t *h5ckpt_entry_shape(const h5ckpt_entry *entry)
{
    return entry ? entry->shape : NULL;
}

uint64_t h5ckpt_entry_elements(const h5ckpt_entry *entry)
{
    return entry ? hc_shape_elements(entry->rank, entry->shape) : 0;
}

uint64_t h5ckpt_entry_size(const h5ckpt_entry *entry)
{
    return entry ? entry->size : 0;
}

uint64_t h5ckpt_entry_stored_size(const h5ckpt_entry *entry)
{
    uint64_t size = h5ckpt_entry_size(entry);
    for (size_t i = 0; entry && i < entry->n_pieces; i++)
        size += hc_piece_stored_size(&entry->pieces[i]) - entry->pieces[i].size;
    return size;
}

const h5ckpt_entry *h5ckpt_entry_tied_to(const h5ckpt_entry *entry)
{
    return entry ? entry->same_as : NULL;
}

size_t h5ckpt_entry_shard_count(const h5ckpt_entry *entry)
{
    return entry && entry->flags & HC_SHARDED ? entry->n_pieces : 0;
}

bool h5ckpt_entry_shard(const h5ckpt_entry *entry, size_t i, const uint64_t **offset, const uint64_t **extent)
{
    if (i >= h5ckpt_entry_shard_count(entry) || !offset || !extent)
        return false;
    *offset = entry->pieces[i].box.offset;
    *extent = entry->pieces[i].box.extent;
    return true;
}

void *h5ckpt_entry_data(const h5ckpt_entry *entry)
{
    const struct hc_view *view =
        entry && entry->node->catalog->kind == HC_OF_GRAPH ? entry->pieces[0].view : NULL;
    return !view ? NULL : view->mapped ? (void *)*view->mapped : view->data;
}

const char *h5ckpt_entry_problem(const h5ckpt_entry *entry)
{
    return entry && entry->problem ? entry->problem->message : NULL;
}

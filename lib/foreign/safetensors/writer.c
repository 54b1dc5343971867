#include "registry/writer.h"
#include "base/dtype.h"
#include "base/error.h"
#include "catalog/lookup.h"
#include "catalog/subject.h"
#include "foreign/container/flat.h"
#include "foreign/container/json.h"
#include "foreign/readers.h"
#include "foreign/safetensors/place.h"
#include "foreign/safetensors/types.h"

#include <stdlib.h>
#include <string.h>

enum { DATA_ALIGNMENT = 64 };

struct safetensors_layout {
    struct hc_flat flat;                 /* a piece's `file` is its shard, from 0 */
    const struct hc_flat_tensor **order; /* as in plan->placed */
    size_t n_shards;
    uint64_t total_size;
    json_t *metadata;
    bool has_more_than_hints; /* in its metadata */
};

static void free_layout(void *own)
{
    struct safetensors_layout *layout = own;
    if (!layout)
        return;
    hc_flat_free(&layout->flat);
    free(layout->order);
    json_decref(layout->metadata);
    free(layout);
}

static h5ckpt_status begin(struct hc_save *save, h5ckpt_error **err)
{
    return hc_safetensors_begin(&save->publication, save->path, save->options->flags,
                                save->options->max_part_bytes, err);
}

static const char *metadata_fault(struct hc_item item)
{
    return hc_is_text(item.name, strlen(item.name)) && hc_is_text(item.value, strlen(item.value))
               ? NULL
               : "is not UTF-8, as safetensors requires";
}

static h5ckpt_status add_metadata(const struct hc_save *save, size_t path, struct hc_item item,
                                  h5ckpt_error **err)
{
    struct safetensors_layout *layout = save->plan->layout;
    const h5ckpt_node *node = layout->flat.paths.items[path].node;
    struct hc_text name = {0};
    hc_flat_name_metadata(&layout->flat, path, item.name, &name);
    h5ckpt_status status = name.failed ? hc_nomem(err) : H5CKPT_OK;
    const char *fault = status ? NULL : metadata_fault((struct hc_item){name.data, item.value});
    if (fault)
        status = hc_refuse_metadata(node, item, fault, err);
    const char *other = status ? NULL : json_string_value(hc_json_member(layout->metadata, name.data));
    if (other && strcmp(other, item.value) != 0)
        status =
            save->filter
                ? save->filter->metadata(save->filter->context, node, item, true, &(bool){true}, err)
                : hc_fail(err, H5CKPT_ERR_DUPLICATE, "two metadata items would be named '%s'", name.data);
    if (!status && !other && json_object_set_new(layout->metadata, name.data, json_string(item.value)) != 0)
        status = hc_nomem(err);
    layout->has_more_than_hints |= !hc_is_python_hint(item.name);
    hc_text_free(&name);
    return status;
}

/* transformers 4 takes a file without metadata, but refuses metadata that lacks this item. */
static h5ckpt_status complete_hints(struct safetensors_layout *layout, h5ckpt_error **err)
{
    bool is_needed = json_object_size(layout->metadata) && !layout->has_more_than_hints;
    return is_needed && json_object_set_new(layout->metadata, "format", json_string("pt")) != 0
               ? hc_nomem(err)
               : H5CKPT_OK;
}

static h5ckpt_status check_type(const struct hc_source *source, const h5ckpt_entry *entry, h5ckpt_error **err)
{
    (void)source;
    if (!hc_safetensors_type_name(entry->dtype))
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "%s is %s, a type that safetensors lacks",
                       hc_key_label(entry).text, hc_entry_type_label(entry).text);
    if (entry->dtype == H5CKPT_F4E2M1X2 && !entry->rank)
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                       "%s is a scalar of f4e2m1x2, but safetensors needs an axis for its two values, as in "
                       "the shape [1]",
                       hc_key_label(entry).text);
    return H5CKPT_OK;
}

static h5ckpt_status check_tensor(const struct hc_flat_tensor *tensor, h5ckpt_error **err)
{
    if (!strcmp(tensor->name, HC_SAFETENSORS_METADATA))
        return hc_fail(err, H5CKPT_ERR_DUPLICATE, "safetensors reserves the name " HC_SAFETENSORS_METADATA);
    h5ckpt_status status = check_type(NULL, tensor->entry, err);
    if (status)
        hc_error_append(err, "; exclude it");
    return status;
}

/* A tensor cannot be cut, so a tensor larger than the limit gets a shard to itself. */
static h5ckpt_status assign_shards(struct safetensors_layout *layout, uint64_t limit, h5ckpt_error **err)
{
    uint64_t filled = 0;
    for (size_t i = 0; i < layout->flat.tensors.count; i++) {
        struct hc_piece *piece = &layout->flat.tensors.items[i].piece;
        bool starts_shard = !i || (limit && filled + piece->size > limit);
        layout->n_shards += starts_shard;
        filled = (starts_shard ? 0 : filled) + piece->size;
        piece->file = (uint32_t)layout->n_shards - 1;
        layout->total_size += piece->size;
        if (layout->total_size > HC_MAX_SAVED_BYTES)
            return hc_fail(err, H5CKPT_ERR_LIMIT, "the size of the tensors overflows");
    }
    return H5CKPT_OK;
}

/* The format allows no padding, so only widest-first keeps every tensor of a shard aligned. */
static int by_place(const void *a, const void *b)
{
    const struct hc_flat_tensor *left = *(struct hc_flat_tensor *const *)a,
                                *right = *(struct hc_flat_tensor *const *)b;
    int order = hc_order(left->piece.file, right->piece.file);
    order = order ? order
                  : hc_order(h5ckpt_dtype_size(right->entry->dtype), h5ckpt_dtype_size(left->entry->dtype));
    return order ? order : hc_order((uintptr_t)left, (uintptr_t)right);
}

static h5ckpt_status put_in_order(struct hc_plan *plan, h5ckpt_error **err)
{
    struct safetensors_layout *layout = plan->layout;
    size_t count = layout->flat.tensors.count;
    layout->order = hc_array(count, sizeof *layout->order);
    if (!layout->order || !HC_RESERVE(&plan->placed, count))
        return hc_nomem(err);
    for (size_t i = 0; i < count; i++)
        layout->order[i] = &layout->flat.tensors.items[i];
    qsort(layout->order, count, sizeof *layout->order, by_place);
    for (size_t i = 0; i < count; i++)
        plan->placed.items[plan->placed.count++] = hc_flat_placed(layout->order[i]);
    return H5CKPT_OK;
}

static h5ckpt_status plan(struct hc_save *save, const struct hc_plan *earlier, h5ckpt_error **err)
{
    (void)earlier;
    struct safetensors_layout *layout = save->plan->layout = hc_array(1, sizeof *layout);
    if (!layout || !(layout->metadata = json_object()))
        return hc_nomem(err);
    const struct hc_flat *flat = &layout->flat;
    uint64_t limit = save->options->max_part_bytes;
    h5ckpt_status status = limit ? hc_publish_allow_several(&save->publication, err) : H5CKPT_OK;
    if (!status)
        status = hc_flatten(&save->plan->selection, '.', &layout->flat, err);
    for (size_t i = 0; !status && i < flat->tensors.count; i++)
        status = check_tensor(&flat->tensors.items[i], err);
    for (size_t path = 0; path < flat->paths.count; path++) {
        const struct hc_names *metadata = &flat->paths.items[path].node->metadata;
        for (size_t i = 0; !status && i < metadata->count; i++)
            status = add_metadata(save, path, metadata->items[i], err);
    }
    if (!status)
        status = complete_hints(layout, err);
    if (!status)
        status = assign_shards(layout, limit, err);
    return status ? status : put_in_order(save->plan, err);
}

/* Appends the one member of `object`, and takes it over. A whole header as JSON values would cost a kilobyte
 * for each tensor. */
static h5ckpt_status add_member(struct hc_text *header, json_t *object, h5ckpt_error **err)
{
    hc_text_add(header, header->length == sizeof(uint64_t) ? "{" : ",", 1);
    h5ckpt_status status =
        object ? hc_json_write(object, JSON_COMPACT | JSON_EMBED, header, err) : hc_nomem(err);
    json_decref(object);
    return status;
}

static json_t *shape_in_values(const h5ckpt_entry *entry)
{
    uint64_t shape[H5CKPT_MAX_RANK];
    for (size_t axis = 0; axis < entry->rank; axis++) {
        bool counts_pairs = entry->dtype == H5CKPT_F4E2M1X2 && axis + 1 == entry->rank;
        shape[axis] = entry->shape[axis] * (counts_pairs ? 2 : 1);
    }
    return hc_json_shape(entry->rank, shape);
}

static h5ckpt_status make_header(const struct safetensors_layout *layout,
                                 const struct hc_flat_tensor *const *tensors, size_t count,
                                 struct hc_text *header, h5ckpt_error **err)
{
    hc_text_extend(header, sizeof(uint64_t));
    h5ckpt_status status = H5CKPT_OK;
    if (json_object_size(layout->metadata))
        status = add_member(header, json_pack("{sO}", HC_SAFETENSORS_METADATA, layout->metadata), err);
    json_int_t start = 0;
    for (size_t i = 0; !status && i < count; i++) {
        const h5ckpt_entry *entry = tensors[i]->entry;
        json_int_t end = start + (json_int_t)entry->size;
        status = add_member(header,
                            json_pack("{s{sssos[II]}}", tensors[i]->name, "dtype",
                                      hc_safetensors_type_name(entry->dtype), "shape", shape_in_values(entry),
                                      "data_offsets", start, end),
                            err);
        start = end;
    }
    hc_text_printf(header, "%s}", header->length == sizeof(uint64_t) ? "{" : "");
    hc_text_printf(header, "%*s", (int)(hc_round_up(header->length, DATA_ALIGNMENT) - header->length), "");
    if (status || header->failed)
        return status ? status : hc_nomem(err);
    uint64_t size = header->length - sizeof size;
    memcpy(header->data, &size, sizeof size);
    if (size > HC_MAX_JSON_BYTES)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "the header would have %" PRIu64 " bytes; the limit is %d",
                       size, HC_MAX_JSON_BYTES);
    return H5CKPT_OK;
}

/* The header comes first, so the addresses follow from its length. */
static h5ckpt_status write_file(struct hc_save *save, size_t first, size_t count, struct hc_sink *sink,
                                h5ckpt_error **err)
{
    const struct safetensors_layout *layout = save->plan->layout;
    struct hc_text header = {0};
    h5ckpt_status status = make_header(layout, layout->order + first, count, &header, err);
    uint64_t size = header.length;
    for (size_t i = first; i < first + count; size += save->plan->placed.items[i++].piece->size)
        save->plan->placed.items[i].piece->address = size;
    if (!status)
        status = hc_sink_reserve(sink, size, err);
    if (!status)
        status = hc_transfer_write(&save->source, save->writes + first, count, sink, &save->progress, err);
    if (!status)
        status = hc_sink_write(sink, 0, header.data, header.length, err);
    hc_text_free(&header);
    return status;
}

static bool is_sharded(const struct hc_save *save)
{
    return hc_ends_with(save->publication.name, HC_INDEX_SUFFIX);
}

static h5ckpt_status write_files(struct hc_save *save, h5ckpt_error **err)
{
    const struct safetensors_layout *layout = save->plan->layout;
    struct hc_publication *publication = &save->publication;
    size_t count = layout->flat.tensors.count;
    if (!is_sharded(save)) {
        h5ckpt_status status = hc_publish_create_main(publication, err);
        return status ? status : write_file(save, 0, count, &publication->main, err);
    }
    h5ckpt_status status = H5CKPT_OK;
    for (size_t shard = 0, first = 0, end = 0; !status && shard < layout->n_shards; shard++, first = end) {
        while (end < count && layout->order[end]->piece.file == shard)
            end++;
        struct hc_sink sink;
        status =
            hc_safetensors_create_shard(publication, save->path, shard + 1, layout->n_shards, &sink, err);
        if (!status)
            status = hc_sink_close(&sink, write_file(save, first, end - first, &sink, err), err);
    }
    return status;
}

static h5ckpt_status spell_index(void *context, const char *const *shard_names, struct hc_text *text,
                                 h5ckpt_error **err)
{
    const struct safetensors_layout *layout = context;
    json_t *index =
        json_pack("{s{sI}s{}}", "metadata", "total_size", (json_int_t)layout->total_size, "weight_map");
    bool is_made = index != NULL;
    for (size_t i = 0; is_made && i < layout->flat.tensors.count; i++) {
        const struct hc_flat_tensor *tensor = &layout->flat.tensors.items[i];
        is_made = json_object_set_new(hc_json_member(index, "weight_map"), tensor->name,
                                      json_string(shard_names[tensor->piece.file])) == 0;
    }
    h5ckpt_status status = is_made ? hc_json_write(index, JSON_INDENT(2), text, err) : hc_nomem(err);
    json_decref(index);
    if (!status && text->length > HC_MAX_JSON_BYTES)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "the index would have %zu bytes; the limit is %d", text->length,
                       HC_MAX_JSON_BYTES);
    return status;
}

static h5ckpt_status describe(struct hc_save *save, h5ckpt_error **err)
{
    struct hc_publication *publication = &save->publication;
    return is_sharded(save)
               ? hc_publish_write_head(publication, &publication->heads[publication->n_heads - 1],
                                       spell_index, save->plan->layout, err)
               : H5CKPT_OK;
}

const struct hc_writer hc_safetensors_writer = {
    .is_flat = true,
    .check_tensor = check_type,
    .check_name = hc_flat_check_name,
    .metadata_fault = metadata_fault,
    .begin = begin,
    .plan = plan,
    .write = write_files,
    .describe = describe,
    .free_layout = free_layout,
};

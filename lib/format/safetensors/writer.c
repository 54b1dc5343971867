#include "base/dtype.h"
#include "base/error.h"
#include "catalog/lookup.h"
#include "format/flat.h"
#include "format/formats.h"
#include "format/json.h"
#include "format/safetensors/place.h"
#include "format/safetensors/types.h"

#include <stdlib.h>
#include <string.h>

enum { DATA_ALIGNMENT = 64 };

struct output {
    const struct hc_export *job;
    struct hc_flat flat; /* a piece's `file` is its shard, from 0 */
    size_t n_shards;
    json_t *metadata;
    struct hc_publication publication;
    struct hc_meter meter;
    h5ckpt_error **err;
};

/* The format has one flat list, so a node's items are named "<node path>/<name>". */
static h5ckpt_status add_metadata(struct output *output, size_t path, struct hc_item item)
{
    struct hc_text name = {0};
    hc_flat_spell_path(&output->flat, path, &name);
    hc_text_printf(&name, "%s%s", name.length ? "/" : "", item.name);
    h5ckpt_status status = name.failed ? hc_nomem(output->err) : H5CKPT_OK;
    if (!status && (!hc_is_text(name.data, name.length) || !hc_is_text(item.value, strlen(item.value))))
        status =
            hc_fail(output->err, H5CKPT_ERR_UNSUPPORTED, "the metadata item '%s' is not UTF-8", name.data);
    if (!status && hc_json_member(output->metadata, name.data))
        status =
            hc_fail(output->err, H5CKPT_ERR_DUPLICATE, "two metadata items would be named '%s'", name.data);
    if (!status && json_object_set_new(output->metadata, name.data, json_string(item.value)) != 0)
        status = hc_nomem(output->err);
    hc_text_free(&name);
    return status;
}

static h5ckpt_status check_tensor(const struct hc_flat_tensor *tensor, h5ckpt_error **err)
{
    if (!hc_safetensors_type_name(tensor->entry->dtype))
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "%s is %s, a type that safetensors lacks; exclude it",
                       hc_key_label(tensor->entry).text, hc_entry_type_label(tensor->entry).text);
    if (!strcmp(tensor->name, HC_SAFETENSORS_METADATA))
        return hc_fail(err, H5CKPT_ERR_DUPLICATE, "safetensors reserves the name " HC_SAFETENSORS_METADATA);
    return H5CKPT_OK;
}

/* A tensor cannot be cut, so one past the limit gets a shard to itself. */
static h5ckpt_status assign_shards(struct output *output)
{
    uint64_t limit = output->job->options->max_part_bytes, filled = 0;
    for (size_t i = 0; i < output->flat.tensors.count; i++) {
        struct hc_piece *piece = &output->flat.tensors.items[i].piece;
        bool starts_shard = !i || (limit && filled + piece->size > limit);
        output->n_shards += starts_shard;
        filled = (starts_shard ? 0 : filled) + piece->size;
        piece->file = (uint32_t)output->n_shards - 1;
        output->meter.total += piece->size;
        if (output->meter.total > HC_MAX_SAVED_BYTES)
            return hc_fail(output->err, H5CKPT_ERR_LIMIT, "the size of the tensors overflows");
    }
    return H5CKPT_OK;
}

static h5ckpt_status prepare(struct output *output)
{
    const struct hc_flat *flat = &output->flat;
    output->metadata = json_object();
    h5ckpt_status status = output->metadata
                               ? hc_flatten(output->job->selection, '.', &output->flat, output->err)
                               : hc_nomem(output->err);
    for (size_t i = 0; !status && i < flat->tensors.count; i++)
        status = check_tensor(&flat->tensors.items[i], output->err);
    for (size_t path = 0; path < flat->paths.count; path++) {
        const struct hc_names *metadata = &flat->paths.items[path].node->metadata;
        for (size_t i = 0; !status && i < metadata->count; i++)
            status = add_metadata(output, path, metadata->items[i]);
    }
    return status ? status : assign_shards(output);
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

static h5ckpt_status make_header(const struct output *output, struct hc_flat_tensor *const *tensors,
                                 size_t count, struct hc_text *header)
{
    hc_text_extend(header, sizeof(uint64_t));
    h5ckpt_status status = H5CKPT_OK;
    if (json_object_size(output->metadata))
        status =
            add_member(header, json_pack("{sO}", HC_SAFETENSORS_METADATA, output->metadata), output->err);
    json_int_t start = 0;
    for (size_t i = 0; !status && i < count; i++) {
        const h5ckpt_entry *entry = tensors[i]->entry;
        json_int_t end = start + (json_int_t)entry->size;
        status = add_member(header,
                            json_pack("{s{sssos[II]}}", tensors[i]->name, "dtype",
                                      hc_safetensors_type_name(entry->dtype), "shape",
                                      hc_json_shape(entry->rank, entry->shape), "data_offsets", start, end),
                            output->err);
        start = end;
    }
    hc_text_printf(header, "%s}", header->length == sizeof(uint64_t) ? "{" : "");
    hc_text_printf(header, "%*s", (int)(hc_round_up(header->length, DATA_ALIGNMENT) - header->length), "");
    if (status || header->failed)
        return status ? status : hc_nomem(output->err);
    uint64_t size = header->length - sizeof size;
    memcpy(header->data, &size, sizeof size);
    if (size > HC_MAX_JSON_BYTES)
        return hc_fail(output->err, H5CKPT_ERR_LIMIT,
                       "the header would have %" PRIu64 " bytes; the limit is %d", size, HC_MAX_JSON_BYTES);
    return H5CKPT_OK;
}

/* The format allows no padding, so only widest-first keeps every tensor aligned. */
static int widest_first(const void *a, const void *b)
{
    const struct hc_flat_tensor *left = *(struct hc_flat_tensor *const *)a,
                                *right = *(struct hc_flat_tensor *const *)b;
    int order = hc_order(h5ckpt_dtype_size(right->entry->dtype), h5ckpt_dtype_size(left->entry->dtype));
    return order ? order : hc_order((uintptr_t)left, (uintptr_t)right);
}

static h5ckpt_status write_file(struct output *output, size_t first, size_t count, int fd)
{
    struct hc_flat_tensor **tensors = hc_array(count, sizeof *tensors);
    struct hc_write *writes = hc_array(count, sizeof *writes);
    struct hc_text header = {0};
    h5ckpt_status status = tensors && writes ? H5CKPT_OK : hc_nomem(output->err);
    for (size_t i = 0; !status && i < count; i++)
        tensors[i] = &output->flat.tensors.items[first + i];
    if (!status) {
        qsort(tensors, count, sizeof *tensors, widest_first);
        status = make_header(output, tensors, count, &header);
    }
    struct hc_sink sink = {fd, header.length, !(output->job->options->flags & H5CKPT_SAVE_NO_SYNC)};
    for (size_t i = 0; !status && i < count; sink.size += tensors[i++]->piece.size) {
        tensors[i]->piece.address = sink.size;
        writes[i] = hc_write_of(tensors[i]->entry, &tensors[i]->piece, NULL);
        writes[i].is_repeat = tensors[i]->is_repeat;
    }
    if (!status)
        status = hc_transfer_write(&output->job->source, writes, count, sink, &output->meter, output->err);
    if (!status)
        status = hc_write_bytes(fd, 0, header.data, header.length, output->err);
    hc_text_free(&header);
    free(writes);
    free(tensors);
    return status;
}

static h5ckpt_status spell_index(void *context, const char *const *shard_names, struct hc_text *text,
                                 h5ckpt_error **err)
{
    const struct output *output = context;
    json_t *index =
        json_pack("{s{sI}s{}}", "metadata", "total_size", (json_int_t)output->meter.total, "weight_map");
    bool is_made = index != NULL;
    for (size_t i = 0; is_made && i < output->flat.tensors.count; i++) {
        const struct hc_flat_tensor *tensor = &output->flat.tensors.items[i];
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

static h5ckpt_status write_shards(struct output *output)
{
    struct hc_publication *publication = &output->publication;
    const struct hc_flat_tensor *tensors = output->flat.tensors.items;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t shard = 0, first = 0, end = 0; !status && shard < output->n_shards; shard++, first = end) {
        while (end < output->flat.tensors.count && tensors[end].piece.file == shard)
            end++;
        int fd;
        status = hc_safetensors_create_shard(publication, output->job->path, shard + 1, output->n_shards, &fd,
                                             output->err);
        if (!status)
            status = hc_publish_close_file(publication, fd, write_file(output, first, end - first, fd),
                                           output->err);
    }
    return status ? status
                  : hc_publish_write_head(publication, &publication->heads[publication->n_heads - 1],
                                          spell_index, output, output->err);
}

static h5ckpt_status publish(struct output *output)
{
    const struct hc_export *job = output->job;
    struct hc_publication *publication = &output->publication;
    bool sharded = job->options->max_part_bytes || hc_ends_with(job->path, HC_INDEX_SUFFIX);
    h5ckpt_status status =
        sharded ? hc_safetensors_begin_sharded(publication, job->path, job->options->flags, output->err)
                : hc_replace_begin(publication, job->path, job->options->flags, output->err);
    if (!status)
        status = hc_export_check_input(job, publication, output->err);
    if (!status && !sharded)
        status = hc_publish_create_main(publication, output->err);
    if (!status)
        status = sharded ? write_shards(output)
                         : write_file(output, 0, output->flat.tensors.count, publication->fd);
    if (!status)
        status = hc_replace_commit(publication, output->err);
    hc_publish_end(publication);
    return status;
}

h5ckpt_status hc_safetensors_write(const struct hc_export *job, h5ckpt_error **err)
{
    struct output output = {.job = job, .meter = hc_meter_of_save(job->options), .err = err};
    h5ckpt_status status = prepare(&output);
    if (!status)
        status = publish(&output);
    json_decref(output.metadata);
    hc_flat_free(&output.flat);
    return status;
}

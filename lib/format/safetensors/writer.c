#include "base/error.h"
#include "base/path.h"
#include "base/system.h"
#include "catalog/lookup.h"
#include "format/flat.h"
#include "format/formats.h"
#include "format/json.h"
#include "format/safetensors/types.h"
#include "io/publish.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SUFFIX ".safetensors"
#define INDEX_SUFFIX ".index.json"

enum { DATA_ALIGNMENT = 64 };

struct output {
    const struct hc_export *job;
    const char **names; /* by entry index */
    struct hc_write *writes;
    size_t count;
    json_t *metadata;
    struct hc_publication publication;
    struct hc_pace pace;
    h5ckpt_error **err;
};

/* The format has one flat list, so a node's items are named "<node path>/<name>". */
static h5ckpt_status add_metadata(struct output *output, const h5ckpt_node *node, struct hc_item item)
{
    struct hc_text name = {0};
    hc_text_add_path(&name, node);
    hc_text_printf(&name, "%s%s", name.length ? "/" : "", item.name);
    h5ckpt_status status = name.failed ? hc_nomem(output->err) : H5CKPT_OK;
    if (!status && (!hc_is_text(name.data, name.length) || !hc_is_text(item.value, strlen(item.value))))
        status =
            hc_fail(output->err, H5CKPT_ERR_UNSUPPORTED, "the metadata item '%s' is not UTF-8", name.data);
    if (!status && json_object_get(output->metadata, name.data))
        status =
            hc_fail(output->err, H5CKPT_ERR_DUPLICATE, "two metadata items would be named '%s'", name.data);
    if (!status && json_object_set_new(output->metadata, name.data, json_string(item.value)) != 0)
        status = hc_nomem(output->err);
    hc_text_free(&name);
    return status;
}

static h5ckpt_status add_write(struct output *output, h5ckpt_entry *entry)
{
    if (!hc_safetensors_type_name(entry->dtype))
        return hc_fail(output->err, H5CKPT_ERR_UNSUPPORTED,
                       "%s is %s, a type that safetensors lacks; exclude it", hc_key_label(entry).text,
                       hc_entry_type_label(entry).text);
    if (!strcmp(output->names[entry->index], HC_SAFETENSORS_METADATA))
        return hc_fail(output->err, H5CKPT_ERR_DUPLICATE,
                       "safetensors reserves the name " HC_SAFETENSORS_METADATA);
    h5ckpt_status status = hc_entry_make_pieces(entry, 1, output->err);
    if (!status)
        output->writes[output->count++] = hc_write_of(entry, entry->pieces, NULL);
    output->pace.total += entry->size;
    return status;
}

static h5ckpt_status prepare(struct output *output)
{
    struct hc_catalog *selection = output->job->selection;
    output->writes = hc_array(selection->entries.count, sizeof *output->writes);
    output->metadata = json_object();
    if (!output->writes || !output->metadata)
        return hc_nomem(output->err);
    h5ckpt_status status = hc_flat_names(selection, '.', &output->names, output->err);
    for (size_t i = 0; !status && i < selection->entries.count; i++)
        status = add_write(output, selection->entries.items[i]);
    for (size_t id = 0; id < selection->nodes.count; id++) {
        const h5ckpt_node *node = selection->nodes.items[id];
        for (size_t i = 0; !status && i < node->metadata.count; i++)
            status = add_metadata(output, node, node->metadata.items[i]);
    }
    return status;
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

static h5ckpt_status make_header(const struct output *output, const struct hc_write *writes, size_t count,
                                 struct hc_text *header)
{
    hc_text_extend(header, sizeof(uint64_t));
    h5ckpt_status status = H5CKPT_OK;
    if (json_object_size(output->metadata))
        status =
            add_member(header, json_pack("{sO}", HC_SAFETENSORS_METADATA, output->metadata), output->err);
    json_int_t start = 0;
    for (size_t i = 0; !status && i < count; i++) {
        const h5ckpt_entry *entry = writes[i].entry;
        json_int_t end = start + (json_int_t)entry->size;
        status = add_member(header,
                            json_pack("{s{sssos[II]}}", output->names[entry->index], "dtype",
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
    const h5ckpt_entry *left = ((const struct hc_write *)a)->entry,
                       *right = ((const struct hc_write *)b)->entry;
    int order = hc_order(h5ckpt_dtype_size(right->dtype), h5ckpt_dtype_size(left->dtype));
    return order ? order : hc_order(left->index, right->index);
}

static h5ckpt_status write_file(struct output *output, struct hc_write *writes, size_t count, int fd)
{
    qsort(writes, count, sizeof *writes, widest_first);
    struct hc_text header = {0};
    h5ckpt_status status = make_header(output, writes, count, &header);
    struct hc_sink sink = {fd, header.length, !(output->job->options->flags & H5CKPT_SAVE_NO_SYNC)};
    for (size_t i = 0; i < count; sink.size += writes[i++].entry->size)
        writes[i].entry->pieces->address = sink.size;
    if (!status)
        status = hc_transfer_write(&output->job->source, writes, count, sink, &output->pace, output->err);
    if (!status)
        status = hc_write_bytes(fd, 0, header.data, header.length, output->err);
    hc_text_free(&header);
    return status;
}

/* A tensor cannot be cut, so one past the limit gets a shard to itself. */
static size_t end_of_shard(const struct output *output, size_t first)
{
    size_t end = first + 1;
    for (uint64_t size = output->writes[first].entry->size; end < output->count; end++) {
        size += output->writes[end].entry->size;
        if (output->job->options->max_part_bytes && size > output->job->options->max_part_bytes)
            break;
    }
    return end;
}

static h5ckpt_status write_shard(struct output *output, size_t first, size_t end, const char *name,
                                 json_t *weight_map)
{
    if (!hc_is_text(name, strlen(name)))
        return hc_fail(output->err, H5CKPT_ERR_UNSUPPORTED, "the index cannot name '%s', which is not UTF-8",
                       name);
    for (size_t i = first; i < end; i++) {
        if (json_object_set_new(weight_map, output->names[output->writes[i].entry->index],
                                json_string(name)) != 0)
            return hc_nomem(output->err);
    }
    int fd;
    h5ckpt_status status = hc_publish_create_companion(&output->publication, name, &fd, output->err);
    return status ? status
                  : hc_publish_close_file(&output->publication, fd,
                                          write_file(output, output->writes + first, end - first, fd),
                                          output->err);
}

static h5ckpt_status write_shards(struct output *output)
{
    size_t n_shards = 0;
    for (size_t first = 0; first < output->count; first = end_of_shard(output, first))
        n_shards++;
    const char *target = output->publication.name;
    size_t stem = strlen(target) - (hc_ends_with(target, INDEX_SUFFIX) ? strlen(INDEX_SUFFIX) : 0);
    stem -= hc_ends_with(target, SUFFIX INDEX_SUFFIX) ? strlen(SUFFIX) : 0;
    json_t *index =
        json_pack("{s{sI}s{}}", "metadata", "total_size", (json_int_t)output->pace.total, "weight_map");
    h5ckpt_status status = index ? H5CKPT_OK : hc_nomem(output->err);
    for (size_t first = 0, end, number = 1; !status && first < output->count; first = end, number++) {
        end = end_of_shard(output, first);
        char *name = hc_format("%.*s-%05zu-of-%05zu" SUFFIX, (int)stem, target, number, n_shards);
        status = name ? write_shard(output, first, end, name, json_object_get(index, "weight_map"))
                      : hc_nomem(output->err);
        free(name);
    }
    struct hc_text text = {0};
    if (!status)
        status = hc_json_write(index, JSON_INDENT(2), &text, output->err);
    if (!status)
        status = hc_write_bytes(output->publication.fd, 0, text.data, text.length, output->err);
    hc_text_free(&text);
    json_decref(index);
    return status;
}

/* Readers prefer a single file to the index beside it, so one that stayed would hide the new shards. */
static h5ckpt_status remove_single_file(struct output *output)
{
    if (unlink(output->job->path) == 0)
        return hc_publish_sync_folder(&output->publication, output->err);
    return errno == ENOENT
               ? H5CKPT_OK
               : hc_fail_errno(output->err, errno,
                               "the shards are saved, but the old file hides them and cannot be deleted");
}

static h5ckpt_status publish(struct output *output, const char *path, bool sharded)
{
    bool supersedes = strcmp(path, output->job->path) != 0;
    if (supersedes && output->job->options->flags & H5CKPT_SAVE_NO_REPLACE &&
        access(output->job->path, F_OK) == 0)
        return hc_refuse_existing(output->err);
    h5ckpt_status status = hc_publish_begin(&output->publication, path, output->job->options->flags,
                                            hc_unique_number(), output->err);
    if (!status)
        status = hc_publish_create_main(&output->publication, output->err);
    if (!status)
        status = sharded ? write_shards(output)
                         : write_file(output, output->writes, output->count, output->publication.fd);
    if (!status)
        status = hc_publish_commit(&output->publication, output->err);
    if (!status && supersedes)
        status = remove_single_file(output);
    hc_publish_end(&output->publication);
    return status;
}

h5ckpt_status hc_safetensors_write(const struct hc_export *job, h5ckpt_error **err)
{
    struct output output = {.job = job, .pace = hc_pace_of_save(job->options), .err = err};
    bool names_index = hc_ends_with(job->path, INDEX_SUFFIX),
         sharded = names_index || job->options->max_part_bytes;
    char *path = hc_format("%s%s", job->path, sharded && !names_index ? INDEX_SUFFIX : "");
    h5ckpt_status status = path ? prepare(&output) : hc_nomem(err);
    if (!status)
        status = publish(&output, path, sharded);
    json_decref(output.metadata);
    free(output.writes);
    free(path);
    return status;
}

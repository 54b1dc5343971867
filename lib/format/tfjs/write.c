#include "format/tfjs/write.h"

#include "base/error.h"
#include "catalog/lookup.h"
#include "format/flat.h"
#include "format/json.h"
#include "format/tfjs/pack.h"
#include "format/tfjs/place.h"
#include "format/tfjs/types.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_SHARD_BYTES = 4 << 20, MAX_SHARDS = 1000 * 1000 };

struct writer {
    const struct hc_export *job;
    struct hc_tfjs_layout layout;
    struct hc_flat flat;
    struct hc_publication publication;
    const char *head_name; /* of the head in hand */
    struct hc_tfjs_shards *groups;
    uint64_t n_shards;
    struct hc_meter meter;
};

/* Checks the group that begins at entry `first`, and works out its shards. */
static h5ckpt_status plan_group(struct writer *writer, size_t group, size_t first, h5ckpt_error **err)
{
    uint64_t shard_bytes = writer->job->options->max_part_bytes;
    struct hc_tfjs_shards *shards = &writer->groups[group];
    *shards = (struct hc_tfjs_shards){group + 1, 0, shard_bytes ? shard_bytes : DEFAULT_SHARD_BYTES,
                                      writer->layout.flags & H5CKPT_TFJS_BIN_SUFFIX};
    for (size_t i = first; i < first + writer->layout.group_lengths[group]; i++) {
        const h5ckpt_entry *entry = writer->flat.tensors.items[i].entry;
        if (!hc_tfjs_dtype_name(entry->dtype))
            return hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                           "'%s' is %s, but TF.js has only f32, i32, bool, c64 and string; ask for a cast",
                           writer->flat.tensors.items[i].name, hc_entry_type_label(entry).text);
        if (__builtin_add_overflow(writer->meter.total, hc_tfjs_packed_size(entry), &writer->meter.total))
            return hc_fail(err, H5CKPT_ERR_LIMIT, "the size of the weights overflows");
        shards->size += hc_tfjs_packed_size(entry);
    }
    writer->n_shards += hc_tfjs_shard_count(shards);
    if (writer->n_shards > MAX_SHARDS)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "shards of %" PRIu64 " bytes would make more than %d files",
                       shards->shard_bytes, MAX_SHARDS);
    return H5CKPT_OK;
}

/* Jansson's setters take over their value, and fail if it or the container is NULL. */
static json_t *describe_weight(const h5ckpt_entry *entry, const char *name)
{
    json_t *weight = json_object();
    if (json_object_set_new(weight, "name", json_string(name)) == 0 &&
        json_object_set_new(weight, "shape", hc_json_shape(entry->rank, entry->shape)) == 0 &&
        json_object_set_new(weight, "dtype", json_string(hc_tfjs_dtype_name(entry->dtype))) == 0)
        return weight;
    json_decref(weight);
    return NULL;
}

/* Moves *shard_names past the group's. */
static bool describe_group(const struct writer *writer, size_t group, size_t first,
                           const char *const **shard_names, json_t *manifest)
{
    json_t *object = json_object();
    if (json_array_append_new(manifest, object) != 0 ||
        json_object_set_new(object, "paths", json_array()) != 0 ||
        json_object_set_new(object, "weights", json_array()) != 0)
        return false;
    json_t *paths = hc_json_member(object, "paths"), *weights = hc_json_member(object, "weights");
    const struct hc_flat_tensor *tensors = writer->flat.tensors.items;
    bool described = true;
    for (uint64_t shard = 0; described && shard < hc_tfjs_shard_count(&writer->groups[group]); shard++)
        described = json_array_append_new(paths, json_string(*(*shard_names)++)) == 0;
    for (size_t i = first; described && i < first + writer->layout.group_lengths[group]; i++)
        described = json_array_append_new(weights, describe_weight(tensors[i].entry, tensors[i].name)) == 0;
    return described;
}

static h5ckpt_status spell_manifest(const struct writer *writer, const char *const *shard_names,
                                    struct hc_text *text, h5ckpt_error **err)
{
    const struct hc_tfjs_layout *layout = &writer->layout;
    json_t *manifest = json_array();
    bool described = manifest != NULL;
    for (size_t group = 0, first = 0; described && group < layout->n_groups;
         first += layout->group_lengths[group++])
        described = describe_group(writer, group, first, &shard_names, manifest);
    h5ckpt_status status = described ? hc_json_write(manifest, JSON_COMPACT, text, err) : hc_nomem(err);
    json_decref(manifest);
    return status;
}

static h5ckpt_status spell_head(void *context, const char *const *shard_names, struct hc_text *text,
                                h5ckpt_error **err)
{
    const struct writer *writer = context;
    struct hc_text manifest = {0};
    bool is_model = !strcmp(writer->head_name, HC_TFJS_MODEL);
    h5ckpt_status status = spell_manifest(writer, shard_names, is_model ? &manifest : text, err);
    if (!status && is_model)
        status = hc_tfjs_update_model(&writer->publication, manifest.data, text, err);
    hc_text_free(&manifest);
    if (!status && text->length > HC_MAX_JSON_BYTES)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "the manifest would have %zu bytes; the limit is %d",
                       text->length, HC_MAX_JSON_BYTES);
    return status;
}

static h5ckpt_status describe(struct writer *writer, struct hc_text *manifest, h5ckpt_error **err)
{
    struct hc_publication *publication = &writer->publication;
    const char **names = hc_array(publication->shards.count, sizeof *names);
    for (size_t i = 0; names && i < publication->shards.count; i++)
        names[i] = publication->shards.items[i].name;
    h5ckpt_status status = names ? spell_manifest(writer, names, manifest, err) : hc_nomem(err);
    free(names);
    for (size_t i = 0; !status && i < publication->n_heads; i++) {
        writer->head_name = publication->heads[i].name;
        status = hc_publish_write_head(publication, &publication->heads[i], spell_head, writer, err);
    }
    return status;
}

static h5ckpt_status publish(struct writer *writer, struct hc_text *manifest, h5ckpt_error **err)
{
    const struct hc_export *job = writer->job;
    const struct hc_tfjs_layout *layout = &writer->layout;
    h5ckpt_status status = hc_tfjs_begin(&writer->publication, job->path, job->options->flags,
                                         !(layout->flags & H5CKPT_TFJS_NO_MANIFEST), err);
    if (!status)
        status = hc_export_check_input(job, &writer->publication, err);
    for (size_t group = 0, first = 0; !status && group < layout->n_groups;
         first += layout->group_lengths[group++]) {
        if (writer->groups[group].size)
            status = hc_tfjs_pack(&writer->publication, &writer->groups[group], &job->source,
                                  writer->flat.tensors.items + first, layout->group_lengths[group],
                                  &writer->meter, err);
    }
    if (!status)
        status = describe(writer, manifest, err);
    if (!status)
        status = hc_replace_commit(&writer->publication, err);
    hc_publish_end(&writer->publication);
    return status;
}

h5ckpt_status hc_tfjs_write_groups(const struct hc_export *job, const struct hc_tfjs_layout *layout,
                                   struct hc_text *manifest, h5ckpt_error **err)
{
    if (!*job->path)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the folder's name is empty");
    struct writer writer = {job, *layout, .meter = hc_meter_of_save(job->options)};
    if (!layout->n_groups)
        writer.layout = (struct hc_tfjs_layout){&writer.flat.tensors.count, 1};
    writer.groups = hc_array(writer.layout.n_groups, sizeof *writer.groups);
    h5ckpt_status status = writer.groups ? hc_flatten(job->selection, '/', &writer.flat, err) : hc_nomem(err);
    for (size_t group = 0, first = 0; !status && group < writer.layout.n_groups;
         first += writer.layout.group_lengths[group++])
        status = plan_group(&writer, group, first, err);
    if (!status)
        status = publish(&writer, manifest, err);
    free(writer.groups);
    hc_flat_free(&writer.flat);
    return status;
}

h5ckpt_status hc_tfjs_write(const struct hc_export *job, h5ckpt_error **err)
{
    struct hc_text manifest = {0};
    h5ckpt_status status = hc_tfjs_write_groups(job, &(struct hc_tfjs_layout){0}, &manifest, err);
    hc_text_free(&manifest);
    return status;
}

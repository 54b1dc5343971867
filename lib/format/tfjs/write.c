#include "format/tfjs/write.h"

#include "base/error.h"
#include "base/system.h"
#include "catalog/lookup.h"
#include "format/flat.h"
#include "format/json.h"
#include "format/tfjs/pack.h"
#include "format/tfjs/types.h"

#include <stdlib.h>

enum { DEFAULT_SHARD_BYTES = 4 << 20, MAX_SHARDS = 1000 * 1000 };

struct writer {
    const struct hc_export *job;
    const struct hc_tfjs_layout *layout;
    h5ckpt_entry *const *entries;
    struct hc_tfjs_shards *groups;
    uint64_t n_shards;
    struct hc_pace pace;
};

/* Checks the group that begins at entry `first`, and works out its shards. */
static h5ckpt_status plan_group(struct writer *writer, size_t group, size_t first, h5ckpt_error **err)
{
    uint64_t shard_bytes = writer->job->options->max_part_bytes;
    struct hc_tfjs_shards *shards = &writer->groups[group];
    *shards = (struct hc_tfjs_shards){group + 1, 0, shard_bytes ? shard_bytes : DEFAULT_SHARD_BYTES,
                                      writer->layout->flags & H5CKPT_TFJS_BIN_SUFFIX};
    for (size_t i = first; i < first + writer->layout->group_lengths[group]; i++) {
        h5ckpt_entry *entry = writer->entries[i];
        if (!hc_tfjs_dtype_name(entry->dtype))
            return hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                           "'%s' is %s, but TF.js has only f32, i32, bool, c64 and string; ask for a cast",
                           writer->layout->names[i], hc_entry_type_label(entry).text);
        if (__builtin_add_overflow(writer->pace.total, hc_tfjs_packed_size(entry), &writer->pace.total))
            return hc_fail(err, H5CKPT_ERR_LIMIT, "the size of the weights overflows");
        shards->size += hc_tfjs_packed_size(entry);
        h5ckpt_status status = hc_entry_make_pieces(entry, 1, err);
        if (status)
            return status;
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

static bool describe_group(const struct writer *writer, size_t group, size_t first, json_t *manifest)
{
    json_t *object = json_object();
    if (json_array_append_new(manifest, object) != 0 ||
        json_object_set_new(object, "paths", json_array()) != 0 ||
        json_object_set_new(object, "weights", json_array()) != 0)
        return false;
    json_t *paths = json_object_get(object, "paths"), *weights = json_object_get(object, "weights");
    const struct hc_tfjs_shards *shards = &writer->groups[group];
    bool described = true;
    for (uint64_t shard = 0; described && shard < hc_tfjs_shard_count(shards); shard++)
        described = json_array_append_new(paths, json_string(hc_tfjs_shard_name(shards, shard).text)) == 0;
    for (size_t i = first; described && i < first + writer->layout->group_lengths[group]; i++)
        described = json_array_append_new(weights,
                                          describe_weight(writer->entries[i], writer->layout->names[i])) == 0;
    return described;
}

static h5ckpt_status plan(struct writer *writer, struct hc_text *text, h5ckpt_error **err)
{
    const struct hc_tfjs_layout *layout = writer->layout;
    json_t *manifest = json_array();
    h5ckpt_status status = manifest ? H5CKPT_OK : hc_nomem(err);
    for (size_t group = 0, first = 0; !status && group < layout->n_groups;
         first += layout->group_lengths[group++]) {
        status = plan_group(writer, group, first, err);
        if (!status && !describe_group(writer, group, first, manifest))
            status = hc_nomem(err);
    }
    if (!status)
        status = hc_json_write(manifest, JSON_COMPACT, text, err);
    json_decref(manifest);
    if (!status && text->length > HC_MAX_JSON_BYTES)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "the manifest would have %zu bytes; the limit is %d",
                       text->length, HC_MAX_JSON_BYTES);
    return status;
}

static h5ckpt_status write_files(struct writer *writer, struct hc_publication *publication,
                                 const struct hc_text *manifest, h5ckpt_error **err)
{
    const struct hc_tfjs_layout *layout = writer->layout;
    bool with_manifest = !(layout->flags & H5CKPT_TFJS_NO_MANIFEST);
    h5ckpt_status status = with_manifest ? hc_publish_create_main(publication, err) : H5CKPT_OK;
    for (size_t group = 0, first = 0; !status && group < layout->n_groups;
         first += layout->group_lengths[group++]) {
        if (writer->groups[group].size)
            status = hc_tfjs_pack(publication, &writer->groups[group], &writer->job->source,
                                  writer->entries + first, layout->group_lengths[group], &writer->pace, err);
    }
    if (!status && with_manifest)
        status = hc_write_bytes(publication->fd, 0, manifest->data, manifest->length, err);
    return status ? status : hc_publish_commit(publication, err);
}

static h5ckpt_status publish(struct writer *writer, const struct hc_text *manifest, h5ckpt_error **err)
{
    const struct hc_export *job = writer->job;
    char *path = hc_format("%s/weights_manifest.json", job->path);
    h5ckpt_status status = path ? hc_make_folder(job->path, job->options->flags, err) : hc_nomem(err);
    if (!status) {
        struct hc_publication publication;
        status = hc_publish_begin(&publication, path, job->options->flags, hc_unique_number(), err);
        if (!status)
            status = write_files(writer, &publication, manifest, err);
        hc_publish_end(&publication);
    }
    free(path);
    return status;
}

h5ckpt_status hc_tfjs_write_groups(const struct hc_export *job, const struct hc_tfjs_layout *layout,
                                   struct hc_text *manifest, h5ckpt_error **err)
{
    if (!*job->path)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the folder's name is empty");
    struct writer writer = {job, layout, job->selection->entries.items,
                            hc_array(layout->n_groups, sizeof *writer.groups),
                            .pace = {.progress = job->options->progress, .user = job->options->user}};
    h5ckpt_status status = writer.groups ? plan(&writer, manifest, err) : hc_nomem(err);
    if (!status)
        status = publish(&writer, manifest, err);
    free(writer.groups);
    return status;
}

h5ckpt_status hc_tfjs_write(const struct hc_export *job, h5ckpt_error **err)
{
    const char **names = NULL;
    struct hc_text manifest = {0};
    h5ckpt_status status = hc_flat_names(job->selection, '/', &names, err);
    struct hc_tfjs_layout layout = {names, &job->selection->entries.count, 1, 0};
    if (!status)
        status = hc_tfjs_write_groups(job, &layout, &manifest, err);
    hc_text_free(&manifest);
    return status;
}

#include "foreign/tfjs/write.h"

#include "base/error.h"
#include "catalog/lookup.h"
#include "catalog/subject.h"
#include "foreign/container/flat.h"
#include "foreign/container/json.h"
#include "foreign/tfjs/pack.h"
#include "foreign/tfjs/place.h"
#include "foreign/tfjs/types.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_SHARD_BYTES = 4 << 20, MAX_SHARDS = 1000 * 1000 };

struct tfjs_layout {
    struct hc_flat flat;
    HC_VECTOR(struct hc_tfjs_shards) groups;
    uint64_t n_shards, total_size;
};

static void free_layout(void *own)
{
    struct tfjs_layout *layout = own;
    if (!layout)
        return;
    hc_flat_free(&layout->flat);
    free(layout->groups.items);
    free(layout);
}

static struct hc_tfjs_export export_of(const struct hc_save *save)
{
    return save->format_options ? *(const struct hc_tfjs_export *)save->format_options
                                : (struct hc_tfjs_export){.n_groups = 1};
}

static h5ckpt_status begin(struct hc_save *save, h5ckpt_error **err)
{
    return hc_tfjs_begin(&save->publication, save->path, save->options->flags,
                         !(export_of(save).flags & H5CKPT_TFJS_NO_MANIFEST), err);
}

static h5ckpt_status check_type(const h5ckpt_entry *entry, const char *name, h5ckpt_error **err)
{
    return hc_tfjs_dtype_name(entry->dtype)
               ? H5CKPT_OK
               : hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                         "'%s' is %s, but TF.js has only f32, i32, bool, c64 and string; ask for a cast",
                         name, hc_entry_type_label(entry).text);
}

static h5ckpt_status check_tensor(const struct hc_source *source, const h5ckpt_entry *entry,
                                  h5ckpt_error **err)
{
    (void)source;
    return check_type(entry, hc_key_label(entry).text, err);
}

static const char *metadata_fault(struct hc_item item)
{
    bool is_kept = hc_is_python_hint(item.name) && hc_is_text(item.name, strlen(item.name)) &&
                   hc_is_text(item.value, strlen(item.value));
    return is_kept ? NULL : "has no place in TF.js";
}

/* Checks the next `count` tensors, and works out their shards. */
static h5ckpt_status plan_group(struct hc_save *save, size_t count, h5ckpt_error **err)
{
    struct tfjs_layout *layout = save->plan->layout;
    uint64_t shard_bytes = save->options->max_part_bytes;
    struct hc_tfjs_shards shards = {.group = layout->groups.count + 1,
                                    .first = save->plan->placed.count,
                                    .count = count,
                                    .shard_bytes = shard_bytes ? shard_bytes : DEFAULT_SHARD_BYTES,
                                    .bin_suffix = export_of(save).flags & H5CKPT_TFJS_BIN_SUFFIX};
    for (size_t i = shards.first; i < shards.first + count; i++) {
        const struct hc_flat_tensor *tensor = &layout->flat.tensors.items[i];
        h5ckpt_status status = check_type(tensor->entry, tensor->name, err);
        if (status)
            return status;
        if (__builtin_add_overflow(layout->total_size, hc_tfjs_packed_size(tensor->entry),
                                   &layout->total_size))
            return hc_fail(err, H5CKPT_ERR_LIMIT, "the size of the weights overflows");
        shards.size += hc_tfjs_packed_size(tensor->entry);
        if (!HC_APPEND(&save->plan->placed, hc_flat_placed(tensor)))
            return hc_nomem(err);
    }
    layout->n_shards += hc_tfjs_shard_count(&shards);
    if (layout->n_shards > MAX_SHARDS)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "shards of %" PRIu64 " bytes would make more than %d files",
                       shards.shard_bytes, MAX_SHARDS);
    return HC_APPEND(&layout->groups, shards) ? H5CKPT_OK : hc_nomem(err);
}

/* Save options have no cast for complex types. */
static void narrow_complex(struct hc_catalog *selection)
{
    for (size_t i = 0; i < selection->entries.count; i++) {
        h5ckpt_entry *entry = selection->entries.items[i];
        if (entry->dtype == H5CKPT_C128) {
            entry->dtype = H5CKPT_C64;
            entry->size /= 2;
        }
    }
}

static h5ckpt_status plan(struct hc_save *save, const struct hc_plan *earlier, h5ckpt_error **err)
{
    (void)earlier;
    struct hc_tfjs_export export = export_of(save);
    struct tfjs_layout *layout = save->plan->layout = hc_array(1, sizeof *layout);
    if (export.flags & H5CKPT_TFJS_CAST)
        narrow_complex(&save->plan->selection);
    h5ckpt_status status = layout ? hc_publish_allow_several(&save->publication, err) : hc_nomem(err);
    if (!status)
        status = hc_flatten(&save->plan->selection, '/', &layout->flat, err);
    for (size_t group = 0; !status && group < export.n_groups; group++)
        status = plan_group(save, export.groups ? export.groups[group].n_weights : layout->flat.tensors.count,
                            err);
    return status;
}

static h5ckpt_status write_groups(struct hc_save *save, h5ckpt_error **err)
{
    const struct tfjs_layout *layout = save->plan->layout;
    save->progress.total = layout->total_size;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < layout->groups.count; i++)
        status = layout->groups.items[i].size ? hc_tfjs_pack(save, &layout->groups.items[i], err) : H5CKPT_OK;
    return status;
}

static json_t *describe_weight(const struct hc_flat_tensor *tensor)
{
    const h5ckpt_entry *entry = tensor->entry;
    return json_pack("{sssoss}", "name", tensor->name, "shape", hc_json_shape(entry->rank, entry->shape),
                     "dtype", hc_tfjs_dtype_name(entry->dtype));
}

/* Moves *shard_names past the group's. Jansson's setters take over their value, and fail if it is NULL. */
static bool describe_group(const struct tfjs_layout *layout, const struct hc_tfjs_shards *group,
                           const char *const **shard_names, json_t *manifest)
{
    json_t *object = json_pack("{s[]s[]}", "paths", "weights");
    if (json_array_append_new(manifest, object) != 0)
        return false;
    json_t *paths = hc_json_member(object, "paths"), *weights = hc_json_member(object, "weights");
    bool described = true;
    for (uint64_t shard = 0; described && shard < hc_tfjs_shard_count(group); shard++)
        described = json_array_append_new(paths, json_string(*(*shard_names)++)) == 0;
    for (size_t i = group->first; described && i < group->first + group->count; i++)
        described = json_array_append_new(weights, describe_weight(&layout->flat.tensors.items[i])) == 0;
    return described;
}

/* Python's hints are a further member of a group, which TF.js passes over. */
static h5ckpt_status describe_hints(const struct hc_flat *flat, json_t *group, h5ckpt_error **err)
{
    json_t *hints = json_object();
    struct hc_text name = {0};
    h5ckpt_status status = hints ? H5CKPT_OK : hc_nomem(err);
    for (size_t path = 0; path < flat->paths.count; path++) {
        const h5ckpt_node *node = flat->paths.items[path].node;
        for (size_t i = 0; !status && i < node->metadata.count; i++) {
            struct hc_item item = node->metadata.items[i];
            if (!hc_is_python_hint(item.name))
                continue;
            hc_text_clear(&name);
            hc_flat_name_metadata(flat, path, item.name, &name);
            if (!name.failed && metadata_fault((struct hc_item){name.data, item.value}))
                status = hc_refuse_metadata(node, item, "is not UTF-8, as TF.js requires", err);
            else if (name.failed || json_object_set_new(hints, name.data, json_string(item.value)) != 0)
                status = hc_nomem(err);
        }
    }
    if (!status && json_object_size(hints) && json_object_set(group, HC_OUTLINE, hints) != 0)
        status = hc_nomem(err);
    json_decref(hints);
    hc_text_free(&name);
    return status;
}

static h5ckpt_status spell_manifest(const struct tfjs_layout *layout, const char *const *shard_names,
                                    struct hc_text *text, h5ckpt_error **err)
{
    json_t *manifest = json_array();
    bool described = manifest != NULL;
    for (size_t i = 0; described && i < layout->groups.count; i++)
        described = describe_group(layout, &layout->groups.items[i], &shard_names, manifest);
    h5ckpt_status status =
        described ? describe_hints(&layout->flat, json_array_get(manifest, 0), err) : hc_nomem(err);
    if (!status)
        status = hc_json_write(manifest, JSON_COMPACT, text, err);
    json_decref(manifest);
    return status;
}

struct json_output {
    const struct hc_save *save;
    bool is_model;
};

static h5ckpt_status spell_head(void *context, const char *const *shard_names, struct hc_text *text,
                                h5ckpt_error **err)
{
    const struct hc_save *save = ((const struct json_output *)context)->save;
    struct hc_text manifest = {0};
    bool is_model = ((const struct json_output *)context)->is_model;
    h5ckpt_status status = spell_manifest(save->plan->layout, shard_names, is_model ? &manifest : text, err);
    if (!status && is_model)
        status = hc_tfjs_update_model(&save->publication, manifest.data, text, err);
    hc_text_free(&manifest);
    if (!status && text->length > HC_MAX_JSON_BYTES)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "the manifest would have %zu bytes; the limit is %d",
                       text->length, HC_MAX_JSON_BYTES);
    return status;
}

static h5ckpt_status hand_over_manifest(const struct hc_save *save, struct hc_text *text, h5ckpt_error **err)
{
    const struct hc_publication *publication = &save->publication;
    const char **names = hc_array(publication->shards.count, sizeof *names);
    for (size_t i = 0; names && i < publication->shards.count; i++)
        names[i] = publication->shards.items[i].name;
    h5ckpt_status status = names ? spell_manifest(save->plan->layout, names, text, err) : hc_nomem(err);
    free(names);
    return status;
}

static h5ckpt_status describe(struct hc_save *save, h5ckpt_error **err)
{
    struct hc_publication *publication = &save->publication;
    struct hc_text *manifest = export_of(save).manifest;
    h5ckpt_status status = manifest ? hand_over_manifest(save, manifest, err) : H5CKPT_OK;
    for (struct hc_head *head = publication->heads;
         !status && head < publication->heads + publication->n_heads; head++)
        status = hc_publish_write_head(publication, head, spell_head,
                                       &(struct json_output){save, !strcmp(head->name, HC_TFJS_MODEL)}, err);
    return status;
}

const struct hc_writer hc_tfjs_writer = {
    .is_flat = true,
    .check_tensor = check_tensor,
    .check_name = hc_flat_check_name,
    .metadata_fault = metadata_fault,
    .begin = begin,
    .plan = plan,
    .write = write_groups,
    .describe = describe,
    .free_layout = free_layout,
};

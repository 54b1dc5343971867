#include "base/dtype.h"
#include "base/error.h"
#include "base/path.h"
#include "catalog/subject.h"
#include "foreign/container/flat.h"
#include "foreign/container/json.h"
#include "foreign/container/weight_map.h"
#include "foreign/readers.h"
#include "foreign/safetensors/header.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

struct listed_text {
    const char *name, *text;
    uint32_t file;
};

/* What the headers of all shards list, before it is sorted into a catalog. */
struct shard_listing {
    h5ckpt_file *file;
    struct hc_arena arena;
    hc_safetensors_tensors tensors;
    HC_VECTOR(struct listed_text) metadata;
    h5ckpt_error **err;
};

static h5ckpt_status leave_out(struct shard_listing *listing, const char *name, const char *reason)
{
    struct hc_problem problem = {H5CKPT_ERR_UNSUPPORTED, .node = hc_catalog_root(&listing->file->catalog)};
    return hc_file_leave_out(listing->file, problem, listing->err, "the metadata item '%.200s' %s", name,
                             reason);
}

static h5ckpt_status list_metadata_item(struct shard_listing *listing, uint32_t number, const char *name,
                                        const json_t *value)
{
    if (!json_is_string(value))
        return hc_fail(listing->err, H5CKPT_ERR_FORMAT, "the metadata item '%s' is not a string", name);
    if (strlen(json_string_value(value)) != json_string_length(value))
        return leave_out(listing, name, "holds a NUL");
    struct listed_text item = {hc_arena_string(&listing->arena, name),
                               hc_arena_string(&listing->arena, json_string_value(value)), number};
    return item.name && item.text && HC_APPEND(&listing->metadata, item) ? H5CKPT_OK : hc_nomem(listing->err);
}

static h5ckpt_status list_metadata(struct shard_listing *listing, uint32_t number, json_t *metadata)
{
    if (!json_is_object(metadata) && !json_is_null(metadata))
        return hc_fail(listing->err, H5CKPT_ERR_FORMAT, HC_SAFETENSORS_METADATA " is not an object");
    struct hc_item *members;
    size_t count;
    h5ckpt_status status = hc_json_list_members(metadata, &members, &count, listing->err);
    for (size_t i = 0; !status && i < count; i++)
        status = list_metadata_item(listing, number, members[i].name, members[i].value);
    free(members);
    return status;
}

/* The ranks' files do not say how large a tensor is in all, nor how many ranks there were. So the first
 * rank's pieces differ from whole tensors only by the name of their file. */
static h5ckpt_status refuse_pieces(const struct shard_listing *listing, uint32_t number, size_t first)
{
    const char *path = hc_stored_name(listing->file, number);
    bool is_of_rank = !fnmatch("shard-[0-9]*-model-*", path + hc_folder_length(path), 0);
    for (size_t i = first; i < listing->tensors.count; i++) {
        const struct hc_safetensors_tensor *tensor = &listing->tensors.items[i];
        if (tensor->offsets &&
            (is_of_rank || !hc_shape_equal(tensor->rank, tensor->offsets, tensor->rank, hc_origin)))
            return hc_fail(
                listing->err, H5CKPT_ERR_UNSUPPORTED,
                "it holds one rank's pieces of a distributed checkpoint, such as '%s' from %s; join "
                "them with PyTorch's consolidate_safetensors_files",
                tensor->name, hc_shape_label(tensor->rank, tensor->offsets).text);
    }
    return H5CKPT_OK;
}

static h5ckpt_status list_file(struct shard_listing *listing, uint32_t number)
{
    size_t first = listing->tensors.count;
    json_t *metadata;
    h5ckpt_status status = hc_safetensors_read_header(listing->file, number, 0, &listing->arena,
                                                      &listing->tensors, &metadata, listing->err);
    if (!status && metadata)
        status = list_metadata(listing, number, metadata);
    json_decref(metadata);
    return status ? status : refuse_pieces(listing, number, first);
}

/* As strcmp, but a longer run of digits is greater: "h.2" comes before "h.10". */
static int natural_order(const char *a, const char *b)
{
    size_t same = 0;
    while (a[same] && a[same] == b[same])
        same++;
    size_t digits_a = strspn(a + same, "0123456789"), digits_b = strspn(b + same, "0123456789");
    bool in_number = (digits_a && digits_b) || (same && a[same - 1] >= '0' && a[same - 1] <= '9');
    if (in_number && digits_a != digits_b)
        return hc_order(digits_a, digits_b);
    return hc_order((unsigned char)a[same], (unsigned char)b[same]);
}

/* Serves both lists, whose items begin with their name. */
static int by_name(const void *a, const void *b)
{
    return natural_order(*(const char *const *)a, *(const char *const *)b);
}

static h5ckpt_status add_tensor(h5ckpt_file *file, const struct hc_safetensors_tensor *tensor,
                                h5ckpt_error **err)
{
    uint64_t shape[H5CKPT_MAX_RANK];
    h5ckpt_dtype dtype = hc_safetensors_dtype(tensor, shape);
    bool is_unpaired = !dtype && !strcmp(tensor->type_name, hc_safetensors_type_name(H5CKPT_F4E2M1X2));
    h5ckpt_entry *entry;
    h5ckpt_status status =
        hc_flat_add(&file->catalog, tensor->name, '.', dtype, tensor->rank, shape, &entry, err);
    if (status)
        return status;
    if (is_unpaired)
        return hc_entry_set_problem(
            entry, H5CKPT_ERR_UNSUPPORTED, err,
            "h5ckpt holds F4 in pairs: expected an even last axis, found the shape %s",
            hc_shape_label(tensor->rank, shape).text);
    if (!dtype)
        return hc_entry_set_problem(entry, H5CKPT_ERR_UNSUPPORTED, err,
                                    "h5ckpt has no type for safetensors' %.40s", tensor->type_name);
    if (entry->size != tensor->end - tensor->start)
        return hc_fail(err, H5CKPT_ERR_FORMAT,
                       "tensor '%s' is %s: expected %" PRIu64 " bytes, found %" PRIu64, tensor->name,
                       hc_type_label(dtype, tensor->rank, shape).text, entry->size,
                       tensor->end - tensor->start);
    return hc_entry_set_piece(entry, (struct hc_piece){.file = tensor->file, .address = tensor->start}, err);
}

static int by_name_and_file(const void *a, const void *b)
{
    const struct listed_text *left = a, *right = b;
    int order = strcmp(left->name, right->name);
    return order ? order : hc_order(left->file, right->file);
}

/* Shards mostly repeat one another's metadata. A text whose name is taken gets its shard's number. */
static h5ckpt_status add_text(struct shard_listing *listing, struct listed_text item)
{
    h5ckpt_node *root = hc_catalog_root(&listing->file->catalog), *owner;
    h5ckpt_status status = hc_flat_find_owner(root, &item.name, &owner, listing->err);
    if (status)
        return status;
    const char *first = h5ckpt_metadata(owner, item.name);
    if (!first || !strcmp(first, item.text) || hc_is_python_hint(item.name))
        return first ? H5CKPT_OK : hc_node_add_metadata(owner, item.name, item.text, listing->err);
    char *name = hc_format("%s~%" PRIu32, item.name, item.file);
    status = !name                         ? hc_nomem(listing->err)
             : h5ckpt_metadata(root, name) ? leave_out(listing, item.name, "differs between the shards")
                                           : hc_node_add_metadata(root, name, item.text, listing->err);
    free(name);
    return status;
}

/* JSON keys have no order, so names are sorted: node ids must not depend on how a header was written. */
static h5ckpt_status build_catalog(struct shard_listing *listing)
{
    HC_SORT(&listing->tensors, by_name);
    HC_SORT(&listing->metadata, by_name_and_file);
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < listing->tensors.count; i++)
        status = add_tensor(listing->file, &listing->tensors.items[i], listing->err);
    for (size_t i = 0; !status && i < listing->metadata.count; i++)
        status = add_text(listing, listing->metadata.items[i]);
    return status ? status : hc_catalog_finish(&listing->file->catalog, HC_BREADTH_FIRST_IDS, listing->err);
}

static h5ckpt_status list_shard(void *context, struct hc_shard *shard, h5ckpt_error **err)
{
    struct shard_listing *listing = context;
    size_t kept = listing->tensors.count;
    h5ckpt_status status = list_file(listing, shard->number);
    for (size_t i = kept; !status && i < listing->tensors.count; i++) {
        bool is_assigned = false;
        status = hc_shard_claim(shard, listing->tensors.items[i].name, &is_assigned, err);
        if (is_assigned)
            listing->tensors.items[kept++] = listing->tensors.items[i];
    }
    listing->tensors.count = kept;
    return status;
}

h5ckpt_status hc_read_safetensors(const struct hc_probe *probe, h5ckpt_error **err)
{
    struct shard_listing listing = {.file = probe->file, .err = err};
    h5ckpt_status status =
        probe->json ? hc_weight_map_read(probe, false, list_shard, &listing, err) : list_file(&listing, 0);
    if (!status)
        status = build_catalog(&listing);
    free(listing.tensors.items);
    free(listing.metadata.items);
    hc_arena_free(&listing.arena);
    return status;
}

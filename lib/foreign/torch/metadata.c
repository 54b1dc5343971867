#include "foreign/torch/metadata.h"

#include "base/dtype.h"
#include "base/error.h"

#include <stdlib.h>
#include <string.h>

/* One metadata file. */
struct reading {
    struct hc_dcp_listing *listing;
    struct hc_map places; /* a chunk's identity -> the position of its _StorageInfo */
    const struct hc_py *storage_data;
    h5ckpt_error **err;
};

/* What tells chunks apart: their item's number, and their offsets. */
struct identity {
    uint64_t words[1 + H5CKPT_MAX_RANK];
    size_t size;
};

static struct identity identity_of(size_t item, size_t rank, const uint64_t *offsets)
{
    struct identity identity = {{item}, (1 + rank) * sizeof(uint64_t)};
    memcpy(identity.words + 1, offsets, rank * sizeof *offsets);
    return identity;
}

h5ckpt_status hc_dcp_spend(struct hc_dcp_listing *listing, uint64_t cost, h5ckpt_error **err)
{
    listing->spent += cost;
    return listing->spent <= hc_file_budget(listing->file)
               ? H5CKPT_OK
               : hc_fail(err, H5CKPT_ERR_LIMIT,
                         "listing its items takes more than %" PRIu64
                         " bytes, the limit for this checkpoint (max_bytes raises it)",
                         hc_file_budget(listing->file));
}

/* Shared values could have a small pickle list the same long key or list of chunks without end. */
static h5ckpt_status spend(struct reading *reading, const struct hc_py *text)
{
    enum { COST_OF_ANY = 128 };
    return hc_dcp_spend(reading->listing, COST_OF_ANY + (text && text->kind == HC_PY_STR ? text->length : 0),
                        reading->err);
}

static h5ckpt_status add_item(struct reading *reading, const char *key, struct hc_py *about)
{
    struct hc_dcp_listing *listing = reading->listing;
    const struct hc_py *properties = hc_py_attribute(about, "properties");
    /* Earlier releases of PyTorch give the properties as attributes. */
    const struct hc_py *type = hc_py_attribute(properties, "dtype");
    const char *type_name =
        hc_py_name(type || !hc_py_is(properties, HC_PY_OBJECT) ? type : hc_py_at(properties->state, 0));
    bool is_tensor = !hc_ends_with(hc_py_maker(about), ".BytesStorageMetadata");
    uint64_t shape[H5CKPT_MAX_RANK];
    struct hc_dcp_item item = {0};
    if (!key ||
        (is_tensor && (!*type_name || !hc_py_shape(hc_py_attribute(about, "size"), &item.rank, shape))))
        return hc_fail(reading->err, H5CKPT_ERR_FORMAT, "the item '%s' lacks a name, a type or a size",
                       key ? key : "");
    size_t number;
    if (hc_map_find(&listing->item_numbers, key, strlen(key), &number)) {
        const struct hc_dcp_item *known = &listing->items.items[number];
        return !strcmp(known->type_name ? known->type_name : "", type_name) &&
                       hc_shape_equal(known->rank, known->shape, item.rank, shape)
                   ? H5CKPT_OK
                   : hc_fail(reading->err, H5CKPT_ERR_FORMAT,
                             "an earlier rank gives '%s' another type or size", key);
    }
    item.key = hc_arena_string(&listing->arena, key);
    item.type_name = is_tensor ? hc_arena_text(&listing->arena, type_name, strnlen(type_name, 80)) : NULL;
    item.shape = hc_arena_copy(&listing->arena, shape, item.rank, sizeof *shape);
    return item.key && (item.type_name || !is_tensor) && item.shape &&
                   hc_map_add(&listing->item_numbers, key, strlen(key), listing->items.count) &&
                   HC_APPEND(&listing->items, item)
               ? H5CKPT_OK
               : hc_nomem(reading->err);
}

static h5ckpt_status note_place(struct reading *reading, size_t position)
{
    const struct hc_py *index = reading->storage_data->items[position], *fqn = hc_py_attribute(index, "fqn");
    const char *key = hc_py_string(fqn);
    uint64_t offsets[H5CKPT_MAX_RANK];
    size_t rank, number;
    h5ckpt_status status = spend(reading, fqn);
    if (status || !key || !hc_map_find(&reading->listing->item_numbers, key, strlen(key), &number))
        return status;
    if (!hc_py_shape(hc_py_attribute(index, "offset"), &rank, offsets))
        rank = 0;
    struct identity identity = identity_of(number, rank, offsets);
    return hc_map_find(&reading->places, identity.words, identity.size, NULL) ||
                   hc_map_add(&reading->places, identity.words, identity.size, position + 1)
               ? H5CKPT_OK
               : hc_nomem(reading->err);
}

static h5ckpt_status find_file(struct reading *reading, const char *name, uint32_t *number)
{
    struct hc_dcp_listing *listing = reading->listing;
    size_t known;
    if (hc_map_find(&listing->file_numbers, name, strlen(name), &known)) {
        *number = (uint32_t)known;
        return H5CKPT_OK;
    }
    h5ckpt_status status = hc_file_add_sibling(listing->file, name, number, reading->err);
    return status || hc_map_add(&listing->file_numbers, name, strlen(name), *number) ? status
                                                                                     : hc_nomem(reading->err);
}

static h5ckpt_status read_place(struct reading *reading, const struct hc_py *place, struct hc_range *range)
{
    const struct hc_py *path = hc_py_attribute(place, "relative_path");
    const struct hc_py *transforms = hc_py_attribute(place, "transform_descriptors");
    const char *transform = hc_py_string(hc_py_at(transforms, 0));
    if (!hc_py_string(path) || !hc_py_count(hc_py_attribute(place, "offset"), &range->address) ||
        !hc_py_count(hc_py_attribute(place, "length"), &range->stored_size))
        return hc_fail(reading->err, H5CKPT_ERR_FORMAT, "a chunk lacks its file, offset or length");
    range->packing = hc_py_at(transforms, 0) ? HC_ZSTD : HC_STORED;
    if (range->packing == HC_ZSTD &&
        (!transform || strcmp(transform, "stream.zstd/1") != 0 || hc_py_at(transforms, 1)))
        return hc_fail(reading->err, H5CKPT_ERR_UNSUPPORTED,
                       "expected no transform or 'stream.zstd/1' alone, found a list that begins '%.80s'",
                       transform ? transform : "");
    h5ckpt_status status = spend(reading, path);
    return status ? status : find_file(reading, path->text, &range->file);
}

/* Every rank may have saved the whole model, so only the ends of two copies are compared. That is proof for
 * an archive of torch.save, which ends with each member's CRC-32, and for a short zstd stream. */
static h5ckpt_status note_copy(struct reading *reading, struct hc_dcp_item *item, struct hc_range kept,
                               struct hc_range copy)
{
    enum { MOST = 4096, END_OF_ZIP = 22 };
    if (item->has_other_copy || (kept.file == copy.file && kept.address == copy.address))
        return H5CKPT_OK;
    item->has_other_copy = true;
    if (kept.stored_size != copy.stored_size || copy.stored_size < END_OF_ZIP)
        return H5CKPT_OK;
    char ends[2][MOST];
    size_t size = hc_min(copy.stored_size, MOST);
    uint64_t start = copy.stored_size - size;
    const h5ckpt_file *file = reading->listing->file;
    h5ckpt_status status = hc_file_read(file, kept.file, kept.address + start, ends[0], size, reading->err);
    if (!status)
        status = hc_file_read(file, copy.file, copy.address + start, ends[1], size, reading->err);
    if (status)
        return status;
    bool is_proof = copy.packing == HC_ZSTD ? !start : !memcmp(ends[0] + size - END_OF_ZIP, "PK\5\6", 4);
    item->has_other_copy = !is_proof || memcmp(ends[0], ends[1], size) != 0;
    return H5CKPT_OK;
}

/* A chunk that this file gives no place is another rank's, or else leaves a gap. */
static h5ckpt_status add_chunk(struct reading *reading, size_t number, struct hc_box box)
{
    struct hc_dcp_listing *listing = reading->listing;
    struct hc_dcp_item *item = &listing->items.items[number];
    struct identity identity = identity_of(number, item->rank, box.offset);
    size_t position, known;
    if (!hc_map_find(&reading->places, identity.words, identity.size, &position))
        return H5CKPT_OK;
    struct hc_dcp_chunk chunk = {0};
    h5ckpt_status status = read_place(reading, reading->storage_data->items[position], &chunk.range);
    if (status)
        return status;
    if (hc_map_find(&listing->known_chunks, identity.words, identity.size, &known))
        return note_copy(reading, item, item->chunks.items[known].range, chunk.range);
    chunk.box = (struct hc_box){hc_arena_copy(&listing->arena, box.offset, item->rank, sizeof(uint64_t)),
                                hc_arena_copy(&listing->arena, box.extent, item->rank, sizeof(uint64_t))};
    return chunk.box.offset && chunk.box.extent &&
                   hc_map_add(&listing->known_chunks, identity.words, identity.size, item->chunks.count) &&
                   HC_APPEND(&item->chunks, chunk)
               ? H5CKPT_OK
               : hc_nomem(reading->err);
}

static bool is_empty(size_t rank, const uint64_t *extent)
{
    while (rank && extent[rank - 1])
        rank--;
    return rank != 0;
}

static h5ckpt_status add_chunks(struct reading *reading, const char *key, const struct hc_py *about)
{
    size_t number = 0;
    hc_map_find(&reading->listing->item_numbers, key, strlen(key), &number);
    const struct hc_dcp_item *item = &reading->listing->items.items[number];
    if (!item->type_name)
        return add_chunk(reading, number, (struct hc_box){hc_origin, hc_origin});
    const struct hc_py *chunks = hc_py_attribute(about, "chunks");
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && hc_py_at(chunks, i); i++) {
        struct hc_box_buffer box;
        size_t n_offsets, n_sizes;
        if (!hc_py_shape(hc_py_attribute(hc_py_at(chunks, i), "offsets"), &n_offsets, box.offset) ||
            !hc_py_shape(hc_py_attribute(hc_py_at(chunks, i), "sizes"), &n_sizes, box.extent) ||
            n_offsets != item->rank || n_sizes != item->rank)
            return hc_fail(reading->err, H5CKPT_ERR_FORMAT, "chunk %zu lacks offsets and sizes of rank %zu",
                           i, item->rank);
        status = spend(reading, NULL);
        if (!status && !is_empty(item->rank, box.extent))
            status = add_chunk(reading, number, hc_box_of(&box));
    }
    return status;
}

static h5ckpt_status read_metadata(struct reading *reading, const struct hc_py *root)
{
    const struct hc_py *items = hc_py_attribute(root, "state_dict_metadata");
    reading->storage_data = hc_py_attribute(root, "storage_data");
    if (!hc_py_is(items, HC_PY_DICT) || !hc_py_is(reading->storage_data, HC_PY_DICT))
        return hc_fail(reading->err, H5CKPT_ERR_FORMAT,
                       "expected the dicts state_dict_metadata and storage_data");
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < items->count; i += 2) {
        status = spend(reading, items->items[i]);
        if (!status)
            status = add_item(reading, hc_py_string(items->items[i]), items->items[i + 1]);
    }
    for (size_t i = 0; !status && i < reading->storage_data->count; i += 2)
        status = note_place(reading, i);
    for (size_t i = 0; !status && i < items->count; i += 2) {
        status = add_chunks(reading, items->items[i]->text, items->items[i + 1]);
        if (status)
            hc_error_prefix(reading->err, "%s", items->items[i]->text);
    }
    return status;
}

h5ckpt_status hc_dcp_list(struct hc_dcp_listing *listing, uint32_t number, h5ckpt_error **err)
{
    struct reading reading = {listing, .err = err};
    struct hc_member whole = hc_whole_file(listing->file, number);
    struct hc_pickles pickles = {0};
    struct hc_py *root;
    h5ckpt_status status = hc_unpickle(&pickles, listing->file, &whole, &(uint64_t){0}, &root, err);
    if (!status)
        status = read_metadata(&reading, root);
    hc_map_free(&reading.places);
    hc_pickles_free(&pickles);
    return status;
}

void hc_dcp_listing_free(struct hc_dcp_listing *listing)
{
    for (size_t i = 0; i < listing->items.count; i++)
        free(listing->items.items[i].chunks.items);
    free(listing->items.items);
    hc_map_free(&listing->item_numbers);
    hc_map_free(&listing->known_chunks);
    hc_map_free(&listing->file_numbers);
    hc_arena_free(&listing->arena);
}

#include "hdf5/read/heap.h"

#include <stdlib.h>
#include <string.h>

#define REFERENCE_TAG "h5ckpt heap reference"

/* A collection and each of its objects begin with 8 bytes and a length, padded to 16. Object 0 is the free
 * space at the end. */
enum { HEADER_BYTES = 16, LENGTH_OFFSET = 8, LEAST_COLLECTION_BYTES = 4096, MOST_OBJECTS = UINT16_MAX };
enum { REMEMBERED_OBJECTS = 1 << 18 };

static h5ckpt_status damaged(uint64_t address, h5ckpt_error **err)
{
    return hc_fail(err, H5CKPT_ERR_FORMAT, "the global heap at address %" PRIu64 " is damaged", address);
}

static int by_index(const void *a, const void *b)
{
    return hc_order(((const struct hc_heap_object *)a)->index, ((const struct hc_heap_object *)b)->index);
}

static h5ckpt_status list_objects(struct hc_container *h5, uint64_t collection, h5ckpt_error **err)
{
    char header[HEADER_BYTES];
    h5ckpt_status status = hc_container_read(h5, collection, header, sizeof header, err);
    if (status)
        return status;
    uint64_t end = hc_number_at(header + LENGTH_OFFSET, h5->length_size);
    if (memcmp(header, "GCOL\1", 5) != 0 || end < LEAST_COLLECTION_BYTES || end > hc_stored_size(h5->file, 0))
        return damaged(collection, err);
    for (uint64_t at = HEADER_BYTES, count = 0; end - at >= HEADER_BYTES; count++) {
        status = hc_container_read(h5, collection + at, header, sizeof header, err);
        if (status)
            return status;
        struct hc_heap_object object = {collection + at + HEADER_BYTES,
                                        hc_number_at(header + LENGTH_OFFSET, h5->length_size),
                                        (uint32_t)hc_number_at(header, 2)};
        if (!object.index)
            return object.size == end - at ? H5CKPT_OK : damaged(collection, err);
        at += HEADER_BYTES;
        if (count == MOST_OBJECTS || object.size > (end - at) / 8 * 8)
            return damaged(collection, err);
        at += hc_round_up(object.size, 8);
        if (!HC_APPEND(&h5->heap_objects, object))
            return hc_nomem(err);
    }
    return H5CKPT_OK;
}

/* Appends a row whose `size` counts the collection's objects, then the objects, sorted by index. */
static h5ckpt_status load_collection(struct hc_container *h5, uint64_t collection, size_t *position,
                                     h5ckpt_error **err)
{
    if (h5->heap_objects.count > REMEMBERED_OBJECTS) {
        h5->heap_objects.count = 0;
        hc_map_free(&h5->collections);
    }
    *position = h5->heap_objects.count;
    if (!HC_APPEND(&h5->heap_objects, (struct hc_heap_object){0}))
        return hc_nomem(err);
    h5ckpt_status status = list_objects(h5, collection, err);
    if (status)
        return status;
    struct hc_heap_object *objects = h5->heap_objects.items + *position + 1;
    size_t count = h5->heap_objects.count - *position - 1;
    h5->heap_objects.items[*position].size = count;
    qsort(objects, count, sizeof *objects, by_index);
    for (size_t i = 1; i < count; i++) {
        if (objects[i].index == objects[i - 1].index)
            return damaged(collection, err);
    }
    return hc_map_add(&h5->collections, &collection, sizeof collection, *position) ? H5CKPT_OK
                                                                                   : hc_nomem(err);
}

h5ckpt_status hc_heap_find(struct hc_container *h5, const char *id, struct hc_heap_object *object,
                           h5ckpt_error **err)
{
    uint64_t collection = hc_number_at(id, h5->address_size);
    size_t position;
    if (!hc_map_find(&h5->collections, &collection, sizeof collection, &position)) {
        h5ckpt_status status = load_collection(h5, collection, &position, err);
        if (status)
            return status;
    }
    const struct hc_heap_object *head = &h5->heap_objects.items[position];
    *object = (struct hc_heap_object){.index = (uint32_t)hc_number_at(id + h5->address_size, 4)};
    const struct hc_heap_object *found = bsearch(object, head + 1, head->size, sizeof *head, by_index);
    if (!found)
        return damaged(collection, err);
    *object = *found;
    return H5CKPT_OK;
}

size_t hc_heap_reference_size(const struct hc_container *h5)
{
    return 2 * sizeof(uint32_t) + h5->address_size;
}

uint64_t hc_heap_string_length(const char *reference)
{
    return hc_number_at(reference, sizeof(uint32_t));
}

static h5ckpt_status find_string(struct hc_container *h5, const char *reference,
                                 struct hc_heap_object *object, h5ckpt_error **err)
{
    h5ckpt_status status = hc_heap_find(h5, reference + sizeof(uint32_t), object, err);
    if (!status && object->size != hc_heap_string_length(reference))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "a string should have %" PRIu64 " bytes, but has %" PRIu64,
                       hc_heap_string_length(reference), object->size);
    return status;
}

h5ckpt_status hc_heap_check_string(struct hc_container *h5, const char *reference, h5ckpt_error **err)
{
    bool is_null = !hc_number_at(reference + sizeof(uint32_t), h5->address_size);
    return is_null ? H5CKPT_OK : find_string(h5, reference, &(struct hc_heap_object){0}, err);
}

h5ckpt_status hc_heap_read_string(struct hc_container *h5, const char *reference, uint64_t offset, void *out,
                                  size_t size, h5ckpt_error **err)
{
    if (!size)
        return H5CKPT_OK;
    struct hc_heap_object object;
    h5ckpt_status status = find_string(h5, reference, &object, err);
    return status ? status : hc_container_read(h5, object.address + offset, out, size, err);
}

/* A conversion that leaves the bytes alone. It accepts only our own type, so the host's conversions are not
 * affected. */
static herr_t keep_references(hid_t from, hid_t to, H5T_cdata_t *state, size_t count, size_t stride,
                              size_t background_stride, void *buffer, void *background, hid_t transfer)
{
    (void)count, (void)stride, (void)background_stride, (void)buffer, (void)background, (void)transfer;
    if (state->command != H5T_CONV_INIT)
        return 0;
    char *tag = H5Tget_tag(to);
    bool ours = tag && !strcmp(tag, REFERENCE_TAG) && H5Tget_size(from) == H5Tget_size(to);
    H5free_memory(tag);
    state->need_bkg = H5T_BKG_NO;
    return ours ? 0 : -1;
}

hid_t hc_heap_begin_references(const struct hc_container *h5)
{
    hid_t sequence = H5Tvlen_create(H5T_NATIVE_UCHAR);
    hid_t type = H5Tcreate(H5T_OPAQUE, hc_heap_reference_size(h5));
    bool ready = sequence >= 0 && type >= 0 && H5Tset_tag(type, REFERENCE_TAG) >= 0 &&
                 H5Tregister(H5T_PERS_SOFT, REFERENCE_TAG, sequence, type, keep_references) >= 0;
    hc_hdf5_release(sequence);
    if (ready)
        return type;
    hc_hdf5_release(type);
    return H5I_INVALID_HID;
}

void hc_heap_end_references(hid_t type)
{
    if (type >= 0)
        H5Tunregister(H5T_PERS_SOFT, REFERENCE_TAG, H5I_INVALID_HID, H5I_INVALID_HID, keep_references);
    hc_hdf5_release(type);
}

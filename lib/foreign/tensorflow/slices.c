#include "foreign/tensorflow/slices.h"

#include "base/dtype.h"
#include "base/error.h"

enum { WHOLE_AXIS = -1, MAX_CODE_BYTES = 10 };

/* A slice's key spells its box in a code that keeps the order of numbers: the fewest n bytes that hold the
 * value in 7n bits, big-endian, with the top n bits inverted. */
static void add_number(struct hc_text *key, int64_t value)
{
    uint64_t magnitude = value < 0 ? ~(uint64_t)value : (uint64_t)value;
    size_t length = 1;
    while (length < MAX_CODE_BYTES && magnitude >> (7 * length - 1))
        length++;
    uint8_t code[MAX_CODE_BYTES] = {0};
    for (size_t i = 0; i < length; i++) {
        size_t shift = 8 * (length - 1 - i);
        code[i] = (uint8_t)((shift < 64 ? magnitude >> shift : 0) ^ (value < 0 ? 0xff : 0));
    }
    for (size_t bit = 0; bit < length; bit++)
        code[bit / 8] ^= (uint8_t)(0x80 >> bit % 8);
    hc_text_add(key, code, length);
}

/* What the keys of all the tensor's slices begin with. */
static void add_name_and_rank(struct hc_text *key, h5ckpt_bytes name, size_t rank)
{
    hc_text_add(key, "", 1);
    for (size_t i = 0; i < name.size; i++) {
        uint8_t byte = ((const uint8_t *)name.data)[i];
        hc_text_add(key, (uint8_t[]){byte, (uint8_t)~byte}, byte == 0 || byte == 0xff ? 2 : 1);
    }
    hc_text_add(key, (uint8_t[]){0, 1, rank != 0, (uint8_t)rank}, rank ? 4 : 3);
}

/* Computes the slice's box, and spells it at the end of `key`. */
static h5ckpt_status read_box(struct hc_tf_bundle *bundle, const Hc__Tf__Slice *slice,
                              const h5ckpt_entry *entry, struct hc_text *key, struct hc_box *box,
                              h5ckpt_error **err)
{
    if (slice->n_extents != entry->rank)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "it has rank %d, but a slice of rank %zu", entry->rank,
                       slice->n_extents);
    uint64_t *offset = hc_arena_array(&bundle->arena, entry->rank, 2 * sizeof *offset);
    if (!offset)
        return hc_nomem(err);
    uint64_t *extent = offset + entry->rank;
    for (size_t axis = 0; axis < entry->rank; axis++) {
        const Hc__Tf__Extent *range = slice->extents[axis];
        int64_t length = range->bound_case ? range->length : WHOLE_AXIS;
        offset[axis] = (uint64_t)range->start;
        extent[axis] = length == WHOLE_AXIS ? entry->shape[axis] : (uint64_t)length;
        add_number(key, range->start);
        add_number(key, length);
    }
    *box = (struct hc_box){offset, extent};
    if (!hc_box_fits(entry->rank, *box, entry->shape))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "slice %s is out of bounds for its shape %s",
                       hc_box_label(entry->rank, *box).text, hc_shape_label(entry->rank, entry->shape).text);
    return key->failed ? hc_nomem(err) : H5CKPT_OK;
}

static h5ckpt_status find_record(struct hc_tf_bundle *bundle, const struct hc_tf_record *whole, size_t rank,
                                 const struct hc_text *key, struct hc_tf_slice *slice, h5ckpt_error **err)
{
    struct hc_tf_record *record = hc_tf_find(bundle, (h5ckpt_bytes){key->data, key->length});
    if (!record || record->used)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "slice %s is %s", hc_box_label(rank, slice->box).text,
                       record ? "listed twice" : "not in the index");
    record->used = true;
    slice->record = record;
    struct hc_tf_shape shape;
    h5ckpt_status status = hc_tf_shape_of(record, &shape, err);
    if (!status && (record->tensor->dtype != whole->tensor->dtype ||
                    !hc_shape_equal(shape.rank, shape.sizes, rank, slice->box.extent)))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "slice %s is stored with another type or shape, %s",
                       hc_box_label(rank, slice->box).text, hc_shape_label(shape.rank, shape.sizes).text);
    return status;
}

h5ckpt_status hc_tf_slices_of(struct hc_tf_bundle *bundle, const struct hc_tf_record *record,
                              const h5ckpt_entry *entry, struct hc_tf_slices *slices, h5ckpt_error **err)
{
    slices->count = hc_max(record->tensor->n_slices, 1);
    slices->items = hc_arena_array(&bundle->arena, slices->count, sizeof *slices->items);
    if (!slices->items)
        return hc_nomem(err);
    if (!record->tensor->n_slices) {
        slices->items[0] = (struct hc_tf_slice){record, {hc_origin, entry->shape}};
        return H5CKPT_OK;
    }
    struct hc_text key = {0};
    add_name_and_rank(&key, record->key, entry->rank);
    size_t common_length = key.length;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < slices->count; i++) {
        key.length = common_length;
        status = read_box(bundle, record->tensor->slices[i], entry, &key, &slices->items[i].box, err);
        if (!status)
            status = find_record(bundle, record, entry->rank, &key, &slices->items[i], err);
    }
    hc_text_free(&key);
    return status;
}

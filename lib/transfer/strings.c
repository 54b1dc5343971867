#include "transfer/strings.h"

#include "base/dtype.h"
#include "base/error.h"
#include "catalog/lookup.h"
#include "transfer/view.h"

#include <stdlib.h>
#include <string.h>

static h5ckpt_status move_elements(const h5ckpt_entry *bound, enum hc_direction direction,
                                   h5ckpt_bytes *elements, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < bound->n_pieces; i++)
        status = hc_window_move(hc_window_of(bound, &bound->pieces[i]), direction,
                                (struct hc_box){hc_origin, bound->shape}, elements, H5CKPT_STRING, err);
    return status;
}

static h5ckpt_status measure(const h5ckpt_bytes *elements, uint64_t count, uint64_t *size, h5ckpt_error **err)
{
    for (uint64_t i = 0; i < count; i++) {
        if (elements[i].size && !elements[i].data)
            return hc_fail(err, H5CKPT_ERR_INVALID, "string %" PRIu64 " has %zu bytes, but its data is NULL",
                           i, elements[i].size);
        if (__builtin_add_overflow(*size, elements[i].size, size) || *size > HC_MAX_TENSOR_BYTES)
            return hc_fail(err, H5CKPT_ERR_INVALID, "the size of string %" PRIu64 ", %zu, overflows", i,
                           elements[i].size);
    }
    return H5CKPT_OK;
}

static char *join(const h5ckpt_bytes *elements, uint64_t count, uint64_t size)
{
    char *packed = hc_aligned(size);
    for (uint64_t i = 0, at = count * sizeof(uint64_t); packed && i < count; at += elements[i++].size) {
        memcpy(packed + i * sizeof(uint64_t), &(uint64_t){elements[i].size}, sizeof(uint64_t));
        if (elements[i].size)
            memcpy(packed + at, elements[i].data, elements[i].size);
    }
    return packed;
}

h5ckpt_status hc_strings_pack(struct hc_binding *binding, h5ckpt_error **err)
{
    h5ckpt_entry *bound = &binding->entry;
    uint64_t count = h5ckpt_entry_elements(bound), size = hc_entry_lengths_size(bound);
    h5ckpt_bytes *elements = hc_array(count, sizeof *elements);
    free(binding->packing);
    binding->packing = NULL;
    h5ckpt_status status = elements ? move_elements(bound, HC_OUT_OF_VIEW, elements, err) : hc_nomem(err);
    if (!status)
        status = measure(elements, count, &size, err);
    if (!status && bound->rank) {
        binding->packing = join(elements, count, size);
        status = binding->packing ? H5CKPT_OK : hc_nomem(err);
    }
    if (!status) {
        binding->packed = bound->rank ? binding->packing : elements->data;
        bound->size = size;
        bool text = !bound->rank && size && size <= HC_MAX_TEXT_BYTES && hc_is_text(binding->packed, size);
        bound->flags = (uint16_t)((bound->flags & ~HC_TEXT) | (text ? HC_TEXT : 0));
    }
    free(elements);
    return status;
}

/* Each string moves down over the lengths, which leaves room for its NUL. */
static h5ckpt_status split(const h5ckpt_entry *saved, struct hc_strings *strings, h5ckpt_error **err)
{
    uint64_t count = h5ckpt_entry_elements(saved), from = hc_entry_lengths_size(saved),
             left = saved->size - from;
    bool fits = true;
    for (uint64_t i = 0; fits && i < count; i++) {
        uint64_t length = saved->size;
        if (saved->rank)
            memcpy(&length, strings->storage + i * sizeof length, sizeof length);
        fits = length <= left;
        left -= length;
        strings->elements[i].size = length;
    }
    if (!fits || left)
        return hc_fail(err, H5CKPT_ERR_FORMAT,
                       "%s: the strings' lengths do not add up to their %" PRIu64 " bytes",
                       hc_key_label(saved).text, saved->size - from);
    char *to = strings->storage;
    for (h5ckpt_bytes *element = strings->elements; element < strings->elements + count; element++) {
        element->data = memmove(to, strings->storage + from, element->size);
        from += element->size;
        to += element->size;
        *to++ = '\0';
    }
    return H5CKPT_OK;
}

h5ckpt_status hc_strings_read(const h5ckpt_file *file, const h5ckpt_entry *saved,
                              const struct hc_read_options *options, struct hc_strings *strings,
                              h5ckpt_error **err)
{
    *strings = (struct hc_strings){0};
    h5ckpt_status status = hc_entry_check_readable(saved, err);
    if (status)
        return status;
    strings->elements = hc_array(h5ckpt_entry_elements(saved), sizeof *strings->elements);
    strings->storage = hc_array(saved->size + 1, 1);
    if (!strings->elements || !strings->storage)
        return hc_nomem(err);
    status = hc_transfer_read_run(file, saved, (struct hc_box){hc_origin, &saved->size}, 0, saved->size,
                                  H5CKPT_U8, strings->storage, options, err);
    return status ? status : split(saved, strings, err);
}

h5ckpt_status hc_strings_store(const h5ckpt_entry *bound, const h5ckpt_bytes *elements, h5ckpt_error **err)
{
    h5ckpt_status status = move_elements(bound, HC_INTO_VIEW, (h5ckpt_bytes *)elements, err);
    if (status)
        hc_error_prefix(err, "%s", hc_key_label(bound).text);
    return status;
}

void hc_strings_free(struct hc_strings *strings)
{
    free(strings->elements);
    free(strings->storage);
}

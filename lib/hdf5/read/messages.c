#include "hdf5/read/messages.h"

#include "base/dtype.h"
#include "hdf5/read/header.h"
#include "hdf5/read/heap.h"
#include "hdf5/read/old_trees.h"
#include "hdf5/read/type_message.h"

#include <stdlib.h>
#include <string.h>

struct message_check {
    struct hc_container *h5;
    struct hc_object_header header;
    bool allow_virtual;
    struct hc_outline *outline;
    bool has_shape; /* not if it lies among the file's shared messages, which have checksums */
    struct hc_stored_type type;
};

h5ckpt_status hc_refuse_virtual(h5ckpt_error **err)
{
    return hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                   "a virtual dataset is refused, unless it shows a tensor in this checkpoint's own parts");
}

static h5ckpt_status fail_if_wrong(struct hc_fields fields, const char *what, h5ckpt_error **err)
{
    return fields.is_wrong ? hc_fail(err, H5CKPT_ERR_FORMAT, "its %s is damaged", what) : H5CKPT_OK;
}

/* Whether a shared message lies in the heap of shared messages, which a file with an old superblock cannot
 * have. */
static bool is_in_shared_heap(const struct hc_container *h5, struct hc_fields fields)
{
    enum { IN_HEAP = 1, HEAP_ID_BYTES = 8 };
    uint64_t version = hc_take_number(&fields, 1), place = hc_take_number(&fields, 1);
    return h5->has_checksums && version == 3 && place == IN_HEAP && fields.left >= HEAP_ID_BYTES;
}

static h5ckpt_status check_named_type(struct hc_container *h5, struct hc_fields fields,
                                      struct hc_stored_type *type, h5ckpt_error **err)
{
    enum { IN_HEAP = 1 };
    uint64_t version = hc_take_number(&fields, 1), place = hc_take_number(&fields, 1);
    hc_fields_require(&fields, version == 1 || ((version == 2 || version == 3) && place != IN_HEAP));
    hc_take(&fields, version == 1 ? 6 + h5->length_size : 0);
    uint64_t address = hc_take_number(&fields, h5->address_size);
    if (fields.is_wrong)
        return fail_if_wrong(fields, "datatype", err);
    struct hc_object_header header;
    h5ckpt_status status = hc_object_header_load(h5, address, &header, err);
    const struct hc_message *message = status ? NULL : hc_message_find(&header, HC_TYPE_MESSAGE);
    if (message && !message->is_shared && !hc_message_find(&header, HC_SPACE_MESSAGE))
        status = hc_type_message_check(h5, message->body, type, err);
    else if (!status)
        status = hc_fail(err, H5CKPT_ERR_FORMAT, "its named datatype is damaged");
    hc_object_header_free(&header);
    return status;
}

static h5ckpt_status check_type(struct hc_container *h5, struct hc_fields fields, bool is_shared,
                                struct hc_stored_type *type, h5ckpt_error **err)
{
    *type = (struct hc_stored_type){0};
    if (!is_shared)
        return hc_type_message_check(h5, fields, type, err);
    return is_in_shared_heap(h5, fields) ? H5CKPT_OK : check_named_type(h5, fields, type, err);
}

/* Gives the number of elements, and sets the rank only if all is well. */
static uint64_t take_shape(const struct hc_container *h5, struct hc_fields *fields,
                           struct hc_outline *outline)
{
    enum { HAS_MAXIMUM = 0x01 };
    uint64_t version = hc_take_number(fields, 1), rank = hc_take_number(fields, 1);
    uint64_t flags = hc_take_number(fields, 1), kind = hc_take_number(fields, version == 1 ? 5 : 1);
    hc_fields_require(fields, rank <= H5S_MAX_RANK && (version == 1 || version == 2));
    hc_fields_require(fields, version == 1 || kind == H5S_SIMPLE || (kind <= H5S_NULL && !rank));
    for (size_t axis = 0; !fields->is_wrong && axis < rank; axis++)
        outline->shape[axis] = hc_take_number(fields, h5->length_size);
    for (size_t axis = 0; !fields->is_wrong && flags & HAS_MAXIMUM && axis < rank; axis++)
        hc_fields_require(fields, outline->shape[axis] <= hc_take_number(fields, h5->length_size));
    uint64_t count = 0;
    hc_fields_require(fields, !fields->is_wrong && hc_shape_bytes(rank, outline->shape, 1, &count));
    outline->rank = fields->is_wrong ? 0 : rank;
    return version == 2 && kind == H5S_NULL ? 0 : count;
}

static h5ckpt_status check_attribute(struct hc_container *h5, struct hc_fields fields, h5ckpt_bytes *name,
                                     h5ckpt_error **err)
{
    enum { SHARED_TYPE = 0x01, SHARED_SHAPE = 0x02 };
    uint64_t version = hc_take_number(&fields, 1), flags = hc_take_number(&fields, 1), sizes[3];
    for (size_t i = 0; i < HC_COUNT(sizes); i++)
        sizes[i] = hc_take_number(&fields, 2);
    hc_take(&fields, version >= 3);
    *name = (h5ckpt_bytes){fields.next, strnlen(fields.next, fields.left)};
    flags = version == 1 ? 0 : flags;
    hc_fields_require(&fields, version && version <= 3 && flags <= (SHARED_TYPE | SHARED_SHAPE) &&
                                   sizes[0] == name->size + 1);
    size_t unit = version == 1 ? 8 : 1;
    hc_take(&fields, hc_round_up(sizes[0], unit));
    struct hc_fields type_fields = hc_take(&fields, hc_round_up(sizes[1], unit));
    struct hc_fields shape = hc_take(&fields, hc_round_up(sizes[2], unit));
    if (fields.is_wrong)
        return fail_if_wrong(fields, "description", err);
    type_fields.left = sizes[1];
    shape.left = sizes[2];
    struct hc_stored_type type;
    h5ckpt_status status = check_type(h5, type_fields, flags & SHARED_TYPE, &type, err);
    if (status)
        return status;
    if (flags & SHARED_SHAPE) {
        hc_fields_require(&shape, is_in_shared_heap(h5, shape));
    } else {
        uint64_t count = take_shape(h5, &shape, &(struct hc_outline){0});
        hc_fields_require(&shape, !type.size || count <= fields.left / type.size);
    }
    return fail_if_wrong(shape, "shape", err);
}

h5ckpt_status hc_attribute_message_check(struct hc_container *h5, h5ckpt_bytes message, h5ckpt_error **err)
{
    return check_attribute(h5, (struct hc_fields){message.data, message.size}, &(h5ckpt_bytes){0}, err);
}

static h5ckpt_status hide_bad_attributes(struct message_check *check, uint64_t address, h5ckpt_error **err)
{
    struct hc_container *h5 = check->h5;
    const struct hc_hidden_attribute *hidden;
    if (hc_substitutes_hidden(&h5->substitutes, address, &hidden))
        return H5CKPT_OK;
    for (size_t i = 0; i < check->header.messages.count; i++) {
        const struct hc_message *message = &check->header.messages.items[i];
        if (message->type != HC_ATTRIBUTE_MESSAGE ||
            (message->is_shared && is_in_shared_heap(h5, message->body)))
            continue;
        h5ckpt_bytes name;
        h5ckpt_error *error = NULL;
        h5ckpt_status cause = check_attribute(h5, message->body, &name, &error);
        cause = !cause && message->is_shared ? H5CKPT_ERR_FORMAT : cause;
        bool hides = cause == H5CKPT_ERR_FORMAT || cause == H5CKPT_ERR_UNSUPPORTED;
        hc_error_move(hides ? NULL : err, error);
        if (cause && !hides)
            return cause;
        if (hides && !hc_substitutes_note(&h5->substitutes, address, name, cause))
            return hc_nomem(err);
        if (hides)
            hc_message_hide(&check->header, message);
    }
    return H5CKPT_OK;
}

/* libhdf5 parses the mappings before it checks their checksum. */
static h5ckpt_status check_mappings(const struct message_check *check, struct hc_fields fields,
                                    h5ckpt_error **err)
{
    struct hc_container *h5 = check->h5;
    struct hc_fields id = hc_take(&fields, h5->address_size + sizeof(uint32_t));
    if (id.is_wrong)
        return fail_if_wrong(id, "layout", err);
    /* A dataset without mappings has no address for them. */
    if (!check->allow_virtual || hc_is_undefined(h5, hc_number_at(id.next, h5->address_size)))
        return hc_refuse_virtual(err);
    struct hc_heap_object mappings;
    char *bytes = NULL;
    h5ckpt_status status = hc_heap_find(h5, id.next, &mappings, err);
    if (!status)
        status = hc_container_load(h5, mappings.address, mappings.size, &bytes, err);
    if (!status)
        status = hc_structure_check_sum(bytes, mappings.size, "the mappings", err);
    /* HDF5 2 has a second version of their encoding, which is not ours. */
    if (!status && bytes[0] && !H5_VERSION_GE(2, 0, 0))
        status = hc_refuse_virtual(err);
    free(bytes);
    return status;
}

/* A chunk has one more axis than its dataset, for the bytes of an element. */
static void take_old_chunk(const struct message_check *check, struct hc_fields *fields, uint64_t n_axes)
{
    uint64_t tree = hc_take_number(fields, check->h5->address_size), bytes = 1, extent = 0;
    hc_fields_require(fields, n_axes > 1 && (!check->has_shape || n_axes == check->outline->rank + 1));
    for (size_t axis = 0; !fields->is_wrong && axis < n_axes; axis++) {
        extent = hc_take_number(fields, 4);
        bytes *= extent;
        hc_fields_require(fields, bytes && bytes <= UINT32_MAX);
    }
    hc_fields_require(fields, tree && (!check->type.size || extent == check->type.size));
    check->outline->chunk_tree = hc_is_undefined(check->h5, tree) ? 0 : tree;
}

/* A chunk index of the new format has checksums, and so has every header in which libhdf5 writes such a
 * layout. */
static void take_new_chunk(const struct message_check *check, struct hc_fields *fields)
{
    hc_take(fields, 1);
    uint64_t n_axes = hc_take_number(fields, 1), width = hc_take_number(fields, 1), extent = 0;
    hc_fields_require(fields, n_axes > 1 && (!check->has_shape || n_axes == check->outline->rank + 1) &&
                                  width <= sizeof extent);
    for (size_t axis = 0; !fields->is_wrong && axis < n_axes; axis++) {
        extent = hc_take_number(fields, width);
        hc_fields_require(fields, extent);
    }
    hc_fields_require(fields, !check->type.size || extent == check->type.size);
}

static h5ckpt_status check_layout(const struct message_check *check, struct hc_fields fields,
                                  h5ckpt_error **err)
{
    enum { HDF5_2_VERSION = 5 };
    uint64_t version = hc_take_number(&fields, 1), n_axes = version < 3 ? hc_take_number(&fields, 1) : 0;
    uint64_t class = hc_take_number(&fields, 1);
    if (version > (H5_VERSION_GE(2, 0, 0) ? HDF5_2_VERSION : HDF5_2_VERSION - 1))
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                       "its layout has version %" PRIu64 ", which needs a newer libhdf5 than %d.%d", version,
                       H5_VERS_MAJOR, H5_VERS_MINOR);
    hc_take(&fields, version < 3 ? 5 : 0);
    hc_fields_require(&fields, version && class <= (version < 4 ? H5D_CHUNKED : H5D_VIRTUAL));
    if (class == H5D_VIRTUAL)
        return check_mappings(check, fields, err);
    if (class == H5D_CHUNKED && version >= 4) {
        take_new_chunk(check, &fields);
    } else if (class == H5D_CHUNKED) {
        take_old_chunk(check, &fields, version < 3 ? n_axes : hc_take_number(&fields, 1));
    } else if (class == H5D_CONTIGUOUS) {
        hc_take(&fields, check->h5->address_size + (version < 3 ? 4 * n_axes : check->h5->length_size));
    } else {
        hc_take(&fields, 4 * n_axes);
        hc_take(&fields, hc_take_number(&fields, version < 3 ? 4 : 2));
    }
    return fail_if_wrong(fields, "layout", err);
}

/* A fill value that lies in the global heap is hidden from libhdf5. H5Dget_create_plist would parse that heap
 * to convert it, and H5Dread of a chunk that was never written would try to add a copy there. */
static h5ckpt_status check_fill(struct message_check *check, const struct hc_message *message,
                                h5ckpt_error **err)
{
    enum { HAS_VALUE = 0x20 };
    struct hc_fields fields = message->body;
    bool has_value = true;
    if (message->type == HC_FILL_MESSAGE) {
        uint64_t version = hc_take_number(&fields, 1);
        hc_take(&fields, version < 3 ? 2 : 0);
        has_value = hc_take_number(&fields, 1) & (version < 3 ? 0xff : HAS_VALUE);
    }
    int32_t size = has_value ? (int32_t)hc_take_number(&fields, 4) : 0;
    if (!size || (size == -1 && message->type == HC_FILL_MESSAGE && message->body.next[0] < 3))
        return fail_if_wrong(fields, "fill value", err);
    hc_fields_require(&fields, !check->type.size || (uint32_t)size == check->type.size);
    struct hc_fields value = hc_take(&fields, (uint32_t)size);
    if (value.is_wrong || !check->type.uses_heap)
        return fail_if_wrong(fields, "fill value", err);
    if (!check->type.is_heap_string) {
        /* We never read the values of a dataset of this type. */
        hc_message_hide(&check->header, message);
        return H5CKPT_OK;
    }
    check->outline->has_fill = true;
    memcpy(check->outline->fill, value.next, hc_min(value.left, sizeof check->outline->fill));
    h5ckpt_status status = hc_heap_check_string(check->h5, value.next, err);
    hc_message_blank(&check->header, message, value);
    return status;
}

static h5ckpt_status check_filters(struct hc_fields fields, h5ckpt_error **err)
{
    uint64_t version = hc_take_number(&fields, 1), count = hc_take_number(&fields, 1);
    hc_take(&fields, version == 1 ? 6 : 0);
    for (size_t i = 0; !fields.is_wrong && i < count; i++) {
        uint64_t id = hc_take_number(&fields, 2);
        uint64_t name_size = version == 1 || id >= H5Z_FILTER_RESERVED ? hc_take_number(&fields, 2) : 0;
        uint64_t flags = hc_take_number(&fields, 2), n_parameters = hc_take_number(&fields, 2);
        struct hc_fields name = hc_take(&fields, name_size);
        hc_fields_require(&fields,
                          flags <= H5Z_FLAG_DEFMASK && (!name_size || memchr(name.next, 0, name.left)));
        hc_take(&fields, 4 * hc_round_up(n_parameters, version == 1 ? 2 : 1));
    }
    return fail_if_wrong(fields, "list of filters", err);
}

/* If one of a group's links fails to decode, libhdf5 1.10 frees the rest of an uninitialised table. */
static h5ckpt_status check_link(const struct hc_container *h5, struct hc_fields fields, h5ckpt_error **err)
{
    enum { HAS_ORDER = 0x04, HAS_KIND = 0x08, HAS_CHARACTER_SET = 0x10, ALL_FLAGS = 0x1f };
    uint64_t version = hc_take_number(&fields, 1), flags = hc_take_number(&fields, 1);
    uint64_t kind = hc_take_number(&fields, flags & HAS_KIND ? 1 : 0);
    hc_take(&fields, flags & HAS_ORDER ? 8 : 0);
    uint64_t character_set = hc_take_number(&fields, flags & HAS_CHARACTER_SET ? 1 : 0);
    uint64_t name_size = hc_take(&fields, hc_take_number(&fields, (size_t)1 << (flags & 3))).left;
    uint64_t value_size = kind == H5L_TYPE_HARD ? h5->address_size : hc_take_number(&fields, 2);
    hc_take(&fields, value_size);
    hc_fields_require(&fields, version == 1 && flags <= ALL_FLAGS && character_set <= H5T_CSET_UTF8 &&
                                   name_size &&
                                   (kind >= H5L_TYPE_UD_MIN || (kind <= H5L_TYPE_SOFT && value_size)));
    return fail_if_wrong(fields, "list of links", err);
}

static h5ckpt_status check_message(struct message_check *check, const struct hc_message *message,
                                   h5ckpt_error **err)
{
    struct hc_fields fields = message->body;
    if (message->is_shared && message->type != HC_TYPE_MESSAGE && message->type != HC_ATTRIBUTE_MESSAGE) {
        hc_fields_require(&fields, is_in_shared_heap(check->h5, fields));
        return fail_if_wrong(fields, "header", err);
    }
    switch (message->type) {
    case HC_OLD_FILL_MESSAGE:
    case HC_FILL_MESSAGE:
        return check_fill(check, message, err);
    case HC_LINK_MESSAGE:
        return check_link(check->h5, fields, err);
    case HC_EXTERNAL_MESSAGE:
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                       "a dataset with external storage is refused, since it lies outside the file");
    case HC_LAYOUT_MESSAGE:
        return message == hc_message_find(&check->header, HC_LAYOUT_MESSAGE)
                   ? check_layout(check, fields, err)
                   : hc_fail(err, H5CKPT_ERR_FORMAT, "it has two layouts");
    case HC_FILTERS_MESSAGE:
        return check_filters(fields, err);
    case HC_SYMBOLS_MESSAGE:
        return hc_symbol_table_check(check->h5, fields, err);
    default:
        return H5CKPT_OK;
    }
}

/* A dataset that has lost its shape would pass for a named datatype. */
static h5ckpt_status check_shape_and_type(struct message_check *check, h5ckpt_error **err)
{
    const struct hc_message *shape = hc_message_find(&check->header, HC_SPACE_MESSAGE),
                            *type = hc_message_find(&check->header, HC_TYPE_MESSAGE);
    bool has_layout = hc_message_find(&check->header, HC_LAYOUT_MESSAGE);
    if (!shape == has_layout || (has_layout && !type))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "an object header has only a part of what a dataset needs");
    check->outline->is_dataset = has_layout;
    check->outline->is_named_type = type && !has_layout;
    check->outline->has_attributes = hc_message_find(&check->header, HC_ATTRIBUTE_MESSAGE) ||
                                     hc_message_find(&check->header, HC_ATTRIBUTE_HEAP_MESSAGE);
    check->has_shape = shape && !shape->is_shared;
    if (check->has_shape) {
        struct hc_fields fields = shape->body;
        take_shape(check->h5, &fields, check->outline);
        if (fields.is_wrong)
            return fail_if_wrong(fields, "shape", err);
    }
    return type ? check_type(check->h5, type->body, type->is_shared, &check->type, err) : H5CKPT_OK;
}

h5ckpt_status hc_messages_check(struct hc_container *h5, uint64_t address, bool allow_virtual,
                                struct hc_outline *outline, h5ckpt_error **err)
{
    struct message_check check = {h5, .allow_virtual = allow_virtual, .outline = outline};
    *outline = (struct hc_outline){0};
    h5ckpt_status status = hc_object_header_load(h5, address, &check.header, err);
    if (!status)
        status = check_shape_and_type(&check, err);
    for (size_t i = 0; !status && i < check.header.messages.count; i++)
        status = check_message(&check, &check.header.messages.items[i], err);
    if (!status)
        status = hide_bad_attributes(&check, address, err);
    if (!status)
        status = hc_object_header_substitute(h5, &check.header, err);
    hc_object_header_free(&check.header);
    return status;
}

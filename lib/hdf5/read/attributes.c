#include "hdf5/read/attributes.h"

#include "base/dtype.h"
#include "base/float_mode.h"
#include "hdf5/read/element.h"
#include "hdf5/types.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An attribute's elements in memory. Real numbers are widened to 64 bits. */
struct value {
    bool is_null; /* HDF5's null dataspace */
    struct hc_element element;
    size_t rank, item_size;
    hsize_t shape[H5S_MAX_RANK];
    uint64_t count;
    char *items;
};

struct listing {
    struct hc_container *h5;
    struct hc_attributes *attributes;
    h5ckpt_status status;
    h5ckpt_error **err;
};

/* With the fewest digits that give the number back. JSON has no NaN or infinity, so those are strings. */
static void add_real(struct hc_text *text, double number, bool single)
{
    if (!isfinite(number)) {
        hc_text_printf(text, "\"%s\"", isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity");
        return;
    }
    char trial[40];
    for (int digits = single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(trial, sizeof trial, "%.*g", digits, number);
        if ((single ? strtof(trial, NULL) : strtod(trial, NULL)) == number)
            break;
    }
    /* The decimal point is the host's locale's, and may have several bytes. */
    const char *point = trial + strspn(trial, "-0123456789"),
               *fraction = point + strcspn(point, "0123456789e");
    const char *exponent = fraction + strcspn(fraction, "e");
    hc_text_printf(text, "%.*s%s%.*s", (int)(point - trial), trial,
                   !*point            ? ".0"
                   : fraction > point ? "."
                                      : "",
                   (int)(exponent - fraction), fraction);
    if (*exponent)
        hc_text_printf(text, "e%ld", strtol(exponent + 1, NULL, 10));
}

static void add_complex(struct hc_text *text, const char *item, bool single)
{
    for (size_t part = 0; part < 2; part++) {
        hc_text_add(text, part ? "," : "[", 1);
        add_real(text, single ? ((const float *)item)[part] : ((const double *)item)[part], single);
    }
    hc_text_add(text, "]", 1);
}

static void add_inexact(struct hc_text *text, h5ckpt_dtype dtype, const char *item)
{
    struct hc_float_mode host;
    hc_float_mode_reset(&host);
    if (hc_dtype_family(dtype) == HC_COMPLEX)
        add_complex(text, item, dtype == H5CKPT_C64);
    else
        add_real(text, *(const double *)item, dtype != H5CKPT_F64);
    hc_float_mode_restore(&host);
}

static void add_quoted(struct hc_text *text, const char *bytes, size_t length)
{
    static const char special[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    hc_text_add(text, "\"", 1);
    for (size_t i = 0; i < length; i++) {
        const char *found = memchr(special, bytes[i], sizeof special - 1);
        if (found)
            hc_text_printf(text, "\\%c", letters[found - special]);
        else if ((unsigned char)bytes[i] < ' ')
            hc_text_printf(text, "\\u%04X", (unsigned)bytes[i]);
        else
            hc_text_add(text, bytes + i, 1);
    }
    hc_text_add(text, "\"", 1);
}

static h5ckpt_status add_string(struct hc_container *h5, const struct value *value, const char *item,
                                struct hc_text *text, h5ckpt_error **err)
{
    uint64_t length = hc_string_length(&value->element, item);
    if (length > hc_stored_size(h5->file, 0))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "a string is longer than the file");
    h5ckpt_status status = hc_container_spend(h5, HC_BUDGET_MEMORY, length, 1, err);
    if (status)
        return status;
    char *bytes = hc_array(length + 1, 1);
    status = bytes ? hc_string_read(h5, &value->element, item, 0, bytes, length, err) : hc_nomem(err);
    if (!status && value->rank)
        add_quoted(text, bytes, length);
    else if (!status && strlen(bytes) < length)
        status = hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "a string has a NUL");
    else if (!status)
        hc_text_add(text, bytes, length);
    free(bytes);
    return status;
}

static h5ckpt_status add_item(struct hc_container *h5, const struct value *value, const char *item,
                              struct hc_text *text, h5ckpt_error **err)
{
    h5ckpt_dtype dtype = value->element.dtype;
    if (dtype == H5CKPT_STRING)
        return add_string(h5, value, item, text, err);
    if (hc_dtype_family(dtype) == HC_FLOAT || hc_dtype_family(dtype) == HC_COMPLEX)
        add_inexact(text, dtype, item);
    else if (dtype == H5CKPT_BOOL)
        hc_text_printf(text, "%s", *item ? "true" : "false");
    else if (hc_dtype_is_signed(dtype))
        hc_text_printf(text, "%" PRId64, *(const int64_t *)item);
    else
        hc_text_printf(text, "%" PRIu64, *(const uint64_t *)item);
    return H5CKPT_OK;
}

/* One for each array that begins, or ends, just before element `position`. */
static void add_brackets(const struct value *value, uint64_t position, const char *bracket,
                         struct hc_text *text)
{
    for (size_t axis = value->rank; axis-- > 0 && position % value->shape[axis] == 0;) {
        position /= value->shape[axis];
        hc_text_add(text, bracket, 1);
    }
}

static h5ckpt_status write_value(struct hc_container *h5, const struct value *value, struct hc_text *text,
                                 h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    /* netCDF stores an empty string in a null dataspace. */
    if (!value->count)
        hc_text_printf(text, "%s", !value->is_null ? "[]" : value->element.class == H5T_STRING ? "" : "null");
    for (uint64_t i = 0; !status && i < value->count; i++) {
        if (i)
            hc_text_add(text, ",", 1);
        add_brackets(value, i, "[", text);
        status = add_item(h5, value, value->items + i * value->item_size, text, err);
        add_brackets(value, i + 1, "]", text);
    }
    return status || !text->failed ? status : hc_nomem(err);
}

static h5ckpt_status read_items(struct hc_container *h5, hid_t attribute, hid_t type, struct value *value,
                                h5ckpt_error **err)
{
    h5ckpt_dtype dtype = value->element.dtype;
    bool is_float = hc_dtype_family(dtype) == HC_FLOAT;
    bool widen = is_float || value->element.class == H5T_INTEGER;
    if (!dtype || value->element.class == H5T_BITFIELD)
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "its type has no text");
    value->item_size = widen ? sizeof(uint64_t) : value->element.size;
    if (value->count > hc_stored_size(h5->file, 0) / value->element.size)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "an attribute is larger than the file");
    h5ckpt_status status =
        hc_container_spend(h5, HC_BUDGET_MEMORY, value->count, value->item_size + value->rank, err);
    if (status)
        return status;
    value->items = hc_array(value->count, value->item_size);
    if (!value->items)
        return hc_nomem(err);
    if (widen) {
        hid_t integer = hc_dtype_is_signed(dtype) ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64;
        struct hc_float_mode host;
        hc_float_mode_reset(&host);
        bool read = H5Aread(attribute, is_float ? H5T_NATIVE_DOUBLE : integer, value->items) >= 0;
        hc_float_mode_restore(&host);
        return read ? H5CKPT_OK : hc_container_fail(h5, "an attribute", err);
    }
    hid_t memory_type = hc_element_begin_read(h5, &value->element, type);
    if (memory_type < 0 || H5Aread(attribute, memory_type, value->items) < 0)
        status = hc_container_fail(h5, "an attribute", err);
    hc_element_end_read(&value->element, memory_type);
    hc_element_swap(&value->element, value->items, value->count);
    return status;
}

static h5ckpt_status read_value(struct hc_container *h5, hid_t attribute, struct value *value,
                                h5ckpt_error **err)
{
    hid_t type = H5Aget_type(attribute), space = H5Aget_space(attribute);
    int rank = type < 0 || space < 0 ? -1 : H5Sget_simple_extent_dims(space, value->shape, NULL);
    h5ckpt_status status = rank < 0 ? hc_container_fail(h5, "an attribute", err) : H5CKPT_OK;
    if (!status) {
        value->element = hc_element_of(h5, type);
        value->rank = (size_t)rank;
        value->count = (uint64_t)H5Sget_simple_extent_npoints(space);
        value->is_null = !rank && !value->count;
        status = value->count ? read_items(h5, attribute, type, value, err) : H5CKPT_OK;
    }
    hc_hdf5_release(type);
    hc_hdf5_release(space);
    return status;
}

static h5ckpt_status read_text(struct hc_container *h5, hid_t object, struct hc_attribute *attribute,
                               struct hc_arena *arena, h5ckpt_error **err)
{
    struct value value = {0};
    struct hc_text text = {0};
    h5ckpt_error *error = NULL;
    hid_t id = H5Aopen(object, attribute->name, H5P_DEFAULT);
    h5ckpt_status status =
        id < 0 ? hc_container_fail(h5, "an attribute", &error) : read_value(h5, id, &value, &error);
    hc_hdf5_release(id);
    if (!status)
        status = write_value(h5, &value, &text, &error);
    if (!status) {
        attribute->text = hc_arena_string(arena, hc_text_string(&text));
        attribute->dtype = value.element.dtype;
        attribute->is_scalar = !value.rank;
        status = attribute->text ? H5CKPT_OK : hc_nomem(&error);
    }
    free(value.items);
    hc_text_free(&text);
    bool left_out = status == H5CKPT_ERR_FORMAT || status == H5CKPT_ERR_UNSUPPORTED;
    attribute->unread = left_out ? status : H5CKPT_OK;
    return hc_error_unless(left_out, status, error, err);
}

static void add_to_list(struct listing *listing, struct hc_attribute attribute)
{
    attribute.name = hc_arena_string(&listing->attributes->texts, attribute.name);
    if (!attribute.name || !HC_APPEND(&listing->attributes->list, attribute))
        listing->status = hc_nomem(listing->err);
    else
        listing->status = hc_container_spend(listing->h5, HC_BUDGET_MEMORY,
                                             sizeof attribute + strlen(attribute.name), 1, listing->err);
}

static herr_t collect(hid_t object, const char *name, const H5A_info_t *info, void *context)
{
    (void)object, (void)info;
    struct listing *listing = context;
    add_to_list(listing, (struct hc_attribute){name});
    return listing->status ? H5_ITER_STOP : H5_ITER_CONT;
}

static bool count_attributes(hid_t object, hsize_t *count)
{
#if H5_VERSION_GE(1, 12, 0)
    H5O_info2_t info = {0};
    herr_t result = H5Oget_info3(object, &info, H5O_INFO_NUM_ATTRS);
#else
    H5O_info_t info = {0};
    herr_t result = H5Oget_info2(object, &info, H5O_INFO_NUM_ATTRS);
#endif
    *count = info.num_attrs;
    return result >= 0;
}

/* Many attributes lie in a heap, not in the header. libhdf5 stops there at one of a newer type, without
 * telling its name, and can go on after it. */
static void list_attributes(struct listing *listing, hid_t object)
{
    struct hc_container *h5 = listing->h5;
    for (hsize_t next = 0, count = 1; !listing->status && next < count;) {
        if (H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, &next, collect, listing) >= 0)
            return;
        bool is_newer = h5->read_status == H5CKPT_ERR_UNSUPPORTED ||
                        (!h5->read_status && strstr(hc_hdf5_cause().text, "version number for datatype"));
        if (is_newer)
            hc_container_explain(h5, "", NULL);
        if (!is_newer || !count_attributes(object, &count)) {
            listing->status = hc_container_fail(h5, "the attributes", listing->err);
            return;
        }
        add_to_list(listing,
                    (struct hc_attribute){"", .unread = H5CKPT_ERR_UNSUPPORTED, .is_undecoded = true});
        next = listing->attributes->list.count;
        if (!listing->status)
            listing->status = hc_container_spend(h5, HC_BUDGET_STEPS, next, 1, listing->err);
    }
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct hc_attribute *)a)->name, ((const struct hc_attribute *)b)->name);
}

h5ckpt_status hc_attributes_read(struct hc_container *h5, const struct hc_object *object,
                                 struct hc_attributes *attributes, h5ckpt_error **err)
{
    struct listing listing = {h5, attributes, H5CKPT_OK, err};
    const struct hc_hidden_attribute *hidden = NULL;
    size_t n_hidden = hc_substitutes_hidden(&h5->substitutes, object->address, &hidden);
    /* libhdf5 may have cached the header for a dataset of that type, before there was a substitute. */
    if (n_hidden && object->kind == H5I_DATATYPE)
        return hc_fail(err, hidden->cause, "the attributes cannot be listed");
    h5->reads_attributes = true;
    list_attributes(&listing, object->id);
    for (size_t i = 0; !listing.status && i < n_hidden; i++)
        add_to_list(&listing,
                    (struct hc_attribute){hidden[i].name, .unread = hidden[i].cause, .is_undecoded = true});
    HC_SORT(&attributes->list, by_name);
    for (size_t i = 0; !listing.status && i < attributes->list.count; i++) {
        if (!attributes->list.items[i].unread)
            listing.status = read_text(h5, object->id, &attributes->list.items[i], &attributes->texts, err);
    }
    h5->reads_attributes = false;
    hc_container_drop_kept(h5);
    return listing.status;
}

void hc_attributes_free(struct hc_attributes *attributes)
{
    free(attributes->list.items);
    hc_arena_free(&attributes->texts);
}

struct hc_attribute *hc_attribute_find(const struct hc_attributes *attributes, const char *name)
{
    struct hc_attribute key = {name};
    if (!attributes->list.count)
        return NULL;
    return bsearch(&key, attributes->list.items, attributes->list.count, sizeof key, by_name);
}

int64_t hc_attributes_node_id(const struct hc_attributes *attributes)
{
    const struct hc_attribute *found = hc_attribute_find(attributes, HC_NODE_ID_ATTRIBUTE);
    if (!found || !found->text || !found->is_scalar || hc_dtype_family(found->dtype) != HC_INTEGER)
        return -1;
    long long id = strtoll(found->text, NULL, 10);
    return id >= 0 && id < H5CKPT_MAX_COUNT ? id : -1;
}

static struct hc_attribute *find_piece(const struct hc_attributes *attributes, const char *list,
                                       size_t number)
{
    char name[64];
    snprintf(name, sizeof name, "%s%zu", list, number);
    struct hc_attribute *piece = hc_attribute_find(attributes, name);
    return piece && piece->text && !piece->is_scalar ? piece : NULL;
}

h5ckpt_status hc_attributes_join_pieces(struct hc_attributes *attributes, h5ckpt_error **err)
{
    static const char *const lists[] = {"layer_names", "weight_names"};
    for (size_t i = 0; i < HC_COUNT(lists); i++) {
        struct hc_attribute *first = find_piece(attributes, lists[i], 0), *piece;
        if (!first || hc_attribute_find(attributes, lists[i]))
            continue;
        struct hc_text text = {0};
        hc_text_add(&text, "[", 1);
        for (size_t number = 0; (piece = find_piece(attributes, lists[i], number)); number++) {
            size_t inner_length = strlen(piece->text) - 2;
            if (inner_length && text.length > 1)
                hc_text_add(&text, ",", 1);
            hc_text_add(&text, piece->text + 1, inner_length);
            piece->text = NULL;
        }
        hc_text_add(&text, "]", 1);
        first->name = lists[i];
        first->text = text.failed ? NULL : hc_arena_string(&attributes->texts, text.data);
        hc_text_free(&text);
        if (!first->text)
            return hc_nomem(err);
        HC_SORT(&attributes->list, by_name);
    }
    return H5CKPT_OK;
}

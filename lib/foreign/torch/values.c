#include "foreign/torch/values.h"

#include "base/error.h"
#include "base/float_mode.h"
#include "foreign/container/array.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_named(const struct hc_py *value, const char *text)
{
    return hc_py_string(value) && !strcmp(value->text, text);
}

/* Protocol 2 has no bytes. It writes them as a call that encodes a text of one character for each. */
static bool is_encoded(const struct hc_py *value)
{
    return !strcmp(hc_py_maker(value), "_codecs.encode") && hc_py_is(hc_py_argument(value, 0), HC_PY_STR) &&
           is_named(hc_py_argument(value, 1), "latin1");
}

/* The str, bytes or big int that holds a value's characters, or NULL. */
static const struct hc_py *characters_of(const struct hc_py *value)
{
    static const struct hc_py empty = {HC_PY_BYTES, .text = ""};
    if (hc_py_is(value, HC_PY_STR) || hc_py_is(value, HC_PY_BYTES) || hc_py_is(value, HC_PY_BIG_INT))
        return value;
    if (!strcmp(hc_py_maker(value), "__builtin__.bytes") && !hc_py_argument(value, 0))
        return &empty;
    return is_encoded(value) ? hc_py_argument(value, 0) : NULL;
}

/* Returns how many bytes there are, which is at most the length of its characters. */
static size_t copy_bytes(const struct hc_py *value, char *out)
{
    const struct hc_py *characters = characters_of(value);
    const unsigned char *text = (const unsigned char *)characters->text;
    bool is_latin1 = is_encoded(value);
    size_t size = 0;
    for (size_t i = 0; i < characters->length; i++) {
        bool is_pair = is_latin1 && text[i] >= 0x80;
        out[size++] = (char)(is_pair ? text[i] << 6 | (text[i + 1] & 0x3f) : text[i]);
        i += is_pair;
    }
    return size;
}

static bool is_complex(const struct hc_py *value)
{
    return !strcmp(hc_builtin_name(hc_py_maker(value)), "complex") &&
           hc_py_is(hc_py_argument(value, 0), HC_PY_FLOAT) && hc_py_is(hc_py_argument(value, 1), HC_PY_FLOAT);
}

static h5ckpt_dtype dtype_of(const struct hc_py *value)
{
    switch (value->kind) {
    case HC_PY_BOOL:
        return H5CKPT_BOOL;
    case HC_PY_INT:
        return H5CKPT_I64;
    case HC_PY_UINT:
        return H5CKPT_U64;
    case HC_PY_FLOAT:
        return H5CKPT_F64;
    default:
        return characters_of(value) ? H5CKPT_STRING : is_complex(value) ? H5CKPT_C128 : H5CKPT_DTYPE_NONE;
    }
}

static bool is_number(h5ckpt_dtype dtype)
{
    return dtype == H5CKPT_I64 || dtype == H5CKPT_U64 || dtype == H5CKPT_F64;
}

/* Ints become floats among floats, and unsigned among those of 2^63 and more, unless that would change one.
 * Bytes, big ints and complex numbers stay apart. */
static bool find_common_dtype(struct hc_python_tensor *tensor, size_t count)
{
    static const int64_t largest_exact = INT64_C(1) << 53;
    bool are_exact = true, has_negative = false;
    for (size_t i = 0; i < count; i++) {
        const struct hc_py *item = tensor->items[i];
        h5ckpt_dtype dtype = dtype_of(item), so_far = i ? tensor->dtype : dtype;
        if (!dtype || (dtype != so_far && !(is_number(dtype) && is_number(so_far))) ||
            ((dtype == H5CKPT_STRING || dtype == H5CKPT_C128) && tensor->array.rank &&
             item->kind != HC_PY_STR))
            return false;
        tensor->dtype = so_far == H5CKPT_F64 || dtype == H5CKPT_I64 ? so_far : dtype;
        are_exact &=
            dtype != H5CKPT_U64 &&
            (dtype != H5CKPT_I64 || (item->integer >= -largest_exact && item->integer <= largest_exact));
        has_negative |= dtype == H5CKPT_I64 && item->integer < 0;
        tensor->cost += dtype == H5CKPT_C128 ? 2 * sizeof(double) : sizeof(uint64_t);
        tensor->cost += dtype == H5CKPT_STRING ? characters_of(item)->length : 0;
    }
    return count && (are_exact || tensor->dtype != H5CKPT_F64) &&
           (!has_negative || tensor->dtype != H5CKPT_U64);
}

static bool read_numpy_type(const struct hc_py *type, struct hc_numpy_array *array)
{
    bool is_type = !strcmp(hc_py_maker(type), "numpy.dtype");
    const char *code = hc_py_string(hc_py_argument(type, 0));
    if (!strcmp(hc_py_name(hc_py_argument(type, 0)), "ml_dtypes.bfloat16"))
        code = "V2";
    const char *order = is_type ? hc_py_string(hc_py_at(type->state, 1)) : NULL;
    /* A record is a 'V' with names. */
    if (code && order)
        snprintf(array->type, sizeof array->type, "%.1s%.16s", order,
                 hc_py_is_sequence(hc_py_at(type->state, 3)) ? "record" : code);
    return code && order;
}

static bool is_numpys(const char *maker, const char *function)
{
    return !strncmp(maker, "numpy.", strlen("numpy.")) && hc_ends_with(maker, function);
}

static bool read_numpy_value(struct hc_py *value, struct hc_python_tensor *tensor)
{
    struct hc_numpy_array *array = &tensor->array;
    const char *maker = hc_py_maker(value);
    bool is_known = false;
    tensor->is_numpy_array = !is_numpys(maker, "core.multiarray.scalar");
    if (!tensor->is_numpy_array) {
        tensor->lone = hc_py_argument(value, 1);
        is_known = read_numpy_type(hc_py_argument(value, 0), array);
    } else if (is_numpys(maker, "core.multiarray._reconstruct")) {
        const struct hc_py *is_fortran = hc_py_at(value->state, 3);
        tensor->lone = hc_py_at(value->state, 4);
        is_known = hc_py_is(is_fortran, HC_PY_BOOL) &&
                   hc_py_shape(hc_py_at(value->state, 1), &array->rank, array->shape) &&
                   read_numpy_type(hc_py_at(value->state, 2), array);
        array->is_fortran = is_known && is_fortran->integer;
    } else if (is_numpys(maker, "core.numeric._frombuffer")) {
        tensor->lone = hc_py_argument(value, 0);
        array->is_fortran = is_named(hc_py_argument(value, 3), "F");
        is_known = (array->is_fortran || is_named(hc_py_argument(value, 3), "C")) &&
                   hc_py_shape(hc_py_argument(value, 2), &array->rank, array->shape) &&
                   read_numpy_type(hc_py_argument(value, 1), array);
    }
    if (!is_known)
        return false;
    const struct hc_py *characters = characters_of(tensor->lone);
    tensor->dtype = hc_numpy_dtype(array->type);
    tensor->is_bytes = tensor->dtype == H5CKPT_STRING && strchr(array->type, 'S');
    tensor->cost = characters ? characters->length : 0;
    return characters || !tensor->dtype;
}

bool hc_python_tensor_of(struct hc_py *value, struct hc_python_tensor *tensor)
{
    *tensor = (struct hc_python_tensor){.lone = value};
    const struct hc_py *sequence = hc_py_collection(value);
    if (!sequence && !dtype_of(value))
        return read_numpy_value(value, tensor);
    tensor->items = sequence ? sequence->items : &tensor->lone;
    tensor->is_bytes = characters_of(value) && value->kind != HC_PY_STR && value->kind != HC_PY_BIG_INT;
    tensor->array.rank = sequence != NULL;
    tensor->array.shape[0] = sequence ? sequence->count : 1;
    return find_common_dtype(tensor, tensor->array.shape[0]);
}

static size_t pack_items(const struct hc_python_tensor *tensor, char *out)
{
    size_t count = tensor->array.shape[0], item_size = h5ckpt_dtype_size(tensor->dtype);
    size_t size =
        tensor->dtype != H5CKPT_STRING ? count * item_size : tensor->array.rank * count * sizeof(uint64_t);
    struct hc_float_mode host;
    hc_float_mode_reset(&host);
    for (size_t i = 0; i < count; i++) {
        const struct hc_py *item = tensor->items[i];
        if (tensor->dtype == H5CKPT_STRING) {
            uint64_t length = copy_bytes(item, out + size);
            size += length;
            memcpy(out + i * sizeof length, &length, tensor->array.rank * sizeof length);
        } else if (tensor->dtype == H5CKPT_F64) {
            double real = item->kind == HC_PY_FLOAT ? item->real : (double)item->integer;
            memcpy(out + i * item_size, &real, item_size);
        } else if (tensor->dtype == H5CKPT_C128) {
            double parts[] = {hc_py_argument(item, 0)->real, hc_py_argument(item, 1)->real};
            memcpy(out + i * item_size, parts, item_size);
        } else {
            memcpy(out + i * item_size, &item->integer, item_size);
        }
    }
    hc_float_mode_restore(&host);
    return size;
}

size_t hc_python_tensor_pack(const struct hc_python_tensor *tensor, char *out)
{
    return tensor->items ? pack_items(tensor, out) : tensor->dtype ? copy_bytes(tensor->lone, out) : 0;
}

h5ckpt_status hc_python_tensor_place(const h5ckpt_file *file, h5ckpt_entry *entry,
                                     struct hc_python_tensor *tensor, h5ckpt_error **err)
{
    struct hc_arena *arena = hc_catalog_arena(entry->node->catalog);
    char *bytes = hc_arena_array(arena, tensor->cost, 1);
    if (!bytes)
        return hc_nomem(err);
    size_t size = hc_python_tensor_pack(tensor, bytes);
    if (tensor->items)
        return hc_values_place(entry, (h5ckpt_bytes){bytes, size}, err);
    struct hc_member member = {.memory = bytes, .size = size};
    tensor->array.member = hc_arena_copy(arena, &member, 1, sizeof member);
    return tensor->array.member ? hc_numpy_place(file, entry, &tensor->array, err) : hc_nomem(err);
}

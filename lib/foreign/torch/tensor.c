#include "foreign/torch/tensor.h"

#include "base/dtype.h"
#include "base/error.h"

#include <string.h>

#define REBUILD "torch._utils._rebuild_"

enum { STORAGE, OFFSET, SHAPE, STRIDES, AFTER_HOOKS = 6 };

/* "tensor_v2", "sparse_tensor" and so on, or NULL. */
static const char *kind_of(const struct hc_py *function)
{
    const char *name = hc_py_name(function);
    return strncmp(name, REBUILD, strlen(REBUILD)) != 0 ? NULL : name + strlen(REBUILD);
}

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

/* The call that makes the data, without those that wrap it in a Parameter, a subclass or another device. */
static struct hc_py unwrapped(const struct hc_py *value)
{
    enum { MOST_WRAPPERS = 8 };
    /* These take a function, a class, and the function's arguments. */
    static const char *const subclassing[] = {"torch._tensor._rebuild_from_type_v2",
                                              "torch._tensor._rebuild_from_type",
                                              "torch.tensor._rebuild_from_type", NULL};
    static const char *const taking_tensor[] = {
        "torch._utils._rebuild_parameter", "torch._utils._rebuild_parameter_with_state",
        "torch._utils._rebuild_device_tensor_from_cpu_tensor", "torch.nn.parameter.Parameter", NULL};
    struct hc_py call =
        hc_py_is(value, HC_PY_OBJECT) ? *value : (struct hc_py){HC_PY_OBJECT, .callable = NULL};
    for (int i = 0; i < MOST_WRAPPERS; i++) {
        const char *name = hc_py_name(call.callable);
        struct hc_py *first = hc_py_argument(&call, 0);
        if (is_among(name, subclassing)) {
            call.arguments = hc_py_argument(&call, 2);
            call.callable = first;
        } else if (first && first->kind == HC_PY_OBJECT && is_among(name, taking_tensor)) {
            call = *first;
        } else {
            break;
        }
    }
    return call;
}

bool hc_torch_is_tensor(const struct hc_py *value)
{
    return kind_of(unwrapped(value).callable) != NULL;
}

struct hc_py *hc_torch_state_of(const struct hc_py *value)
{
    enum { AFTER_DATA = 3 };
    if (!hc_py_is(value, HC_PY_OBJECT))
        return NULL;
    const char *maker = hc_py_maker(value);
    bool is_argument = strstr(maker, "._rebuild_from_type") || !strcmp(maker, REBUILD "parameter_with_state");
    return is_argument ? hc_py_argument(value, AFTER_DATA) : value->state;
}

static bool is_set(const struct hc_py *flags, const char *name)
{
    const struct hc_py *flag = hc_py_get(flags, name);
    return hc_py_is(flag, HC_PY_BOOL) && flag->integer;
}

/* A view can be negated or conjugated without its storage being so. */
static h5ckpt_status read_flags(const struct hc_py *flags, struct hc_stored_array *array, h5ckpt_error **err)
{
    array->negates_real = is_set(flags, "neg");
    array->negates_imaginary = is_set(flags, "neg") != is_set(flags, "conj");
    bool has_sign_bit = hc_dtype_family(array->dtype) >= HC_FLOAT && h5ckpt_dtype_size(array->dtype) > 1;
    return has_sign_bit || !array->negates_real
               ? H5CKPT_OK
               : hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "h5ckpt cannot read a negated view of %s",
                         h5ckpt_dtype_name(array->dtype));
}

static h5ckpt_status read_view(struct hc_torch_archive *archive, const struct hc_py *call,
                               const struct hc_torch_storage *storage, struct hc_stored_array *array,
                               h5ckpt_error **err)
{
    uint64_t shape[H5CKPT_MAX_RANK], strides[H5CKPT_MAX_RANK], first;
    size_t n_strides;
    if (!hc_py_count(hc_py_argument(call, OFFSET), &first) ||
        !hc_py_shape(hc_py_argument(call, SHAPE), &array->rank, shape) ||
        !hc_py_shape(hc_py_argument(call, STRIDES), &n_strides, strides) || n_strides != array->rank ||
        __builtin_mul_overflow(first + storage->first, h5ckpt_dtype_size(array->dtype), &array->offset))
        return hc_fail(
            err, H5CKPT_ERR_FORMAT,
            "expected a tensor's offset, and a shape and strides of one rank up to %d, none negative",
            H5CKPT_MAX_RANK);
    array->shape = hc_arena_copy(archive->lasting, shape, array->rank, sizeof *shape);
    array->strides = hc_arena_copy(archive->lasting, strides, array->rank, sizeof *strides);
    if (!array->shape || !array->strides)
        return hc_nomem(err);
    h5ckpt_status status = hc_torch_find_bytes(archive, storage->key, &array->member, err);
    return status ? status : hc_array_check(array, err);
}

h5ckpt_status hc_torch_array_of(struct hc_torch_archive *archive, const struct hc_py *value,
                                struct hc_stored_array *array, h5ckpt_error **err)
{
    struct hc_py call = unwrapped(value);
    const char *kind = kind_of(call.callable);
    if (!kind)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "it is no tensor");
    bool names_dtype = !strcmp(kind, "tensor_v3");
    if (!names_dtype && strcmp(kind, "tensor_v2") != 0 && strcmp(kind, "tensor") != 0)
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "h5ckpt cannot read PyTorch's %.80s", kind);
    struct hc_torch_storage storage;
    if (!hc_torch_storage_of(hc_py_argument(&call, STORAGE), &storage))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the tensor has no storage");
    const char *type_name = names_dtype ? hc_py_name(hc_py_argument(&call, AFTER_HOOKS)) : storage.class_name;
    *array = (struct hc_stored_array){.dtype = names_dtype ? hc_torch_dtype(type_name) : storage.dtype,
                                      .is_big_endian = archive->is_big_endian};
    if (!array->dtype)
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "h5ckpt has no type for %.80s", type_name);
    h5ckpt_status status = read_flags(hc_py_argument(&call, AFTER_HOOKS + names_dtype), array, err);
    return status ? status : read_view(archive, &call, &storage, array, err);
}

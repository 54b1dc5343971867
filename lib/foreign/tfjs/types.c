#include "foreign/tfjs/types.h"

#include "base/memory.h"

#include <string.h>

static const struct {
    const char *name;
    h5ckpt_dtype dtype;
    bool loadable; /* the others are the types of quantised codes, which only the Python package reads bare */
} types[] = {
    {"float32", H5CKPT_F32, true},   {"int32", H5CKPT_I32, true},     {"bool", H5CKPT_BOOL, true},
    {"complex64", H5CKPT_C64, true}, {"string", H5CKPT_STRING, true}, {"uint8", H5CKPT_U8, false},
    {"uint16", H5CKPT_U16, false},   {"float16", H5CKPT_F16, false},
};

h5ckpt_dtype hc_tfjs_dtype(const char *name)
{
    for (size_t i = 0; name && i < HC_COUNT(types); i++) {
        if (!strcmp(types[i].name, name))
            return types[i].dtype;
    }
    return H5CKPT_DTYPE_NONE;
}

const char *hc_tfjs_dtype_name(h5ckpt_dtype dtype)
{
    for (size_t i = 0; i < HC_COUNT(types); i++) {
        if (types[i].dtype == dtype && types[i].loadable)
            return types[i].name;
    }
    return NULL;
}

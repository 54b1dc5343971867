#include "base/options.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/memory.h"

#include <string.h>

enum { LARGEST_STRUCT = 4096 };

h5ckpt_status hc_options_copy(void *copy, size_t size, size_t least_size, const void *given,
                              uint32_t known_flags, const char *type_name, h5ckpt_error **err)
{
    memset(copy, 0, size);
    if (!given)
        return H5CKPT_OK;
    uint32_t head[2];
    memcpy(head, given, sizeof head);
    uint32_t given_size = head[0], unknown_flags = head[1] & ~known_flags;
    if (given_size < least_size || given_size > LARGEST_STRUCT)
        return hc_fail(err, H5CKPT_ERR_INVALID, "struct_size is %" PRIu32 "; set it to sizeof(%s)",
                       given_size, type_name);
    if (unknown_flags)
        return hc_fail(err, H5CKPT_ERR_INVALID, "flags 0x%" PRIx32 " do not belong in %s", unknown_flags,
                       type_name);
    for (size_t i = size; i < given_size; i++) {
        if (((const char *)given)[i])
            return hc_fail(err, H5CKPT_ERR_INVALID, "%s sets a field that h5ckpt %s does not know", type_name,
                           h5ckpt_version());
    }
    memcpy(copy, given, hc_min(size, given_size));
    return H5CKPT_OK;
}

h5ckpt_status hc_save_options_copy(h5ckpt_save_options *copy, const h5ckpt_save_options *given,
                                   h5ckpt_error **err)
{
    const uint32_t flags = H5CKPT_SAVE_NO_SYNC | H5CKPT_SAVE_NO_REPLACE | H5CKPT_SAVE_REQUIRE_FINITE |
                           H5CKPT_SAVE_INCREMENTAL | H5CKPT_SAVE_COMPRESS | H5CKPT_SAVE_NO_FENCE |
                           H5CKPT_ALLOW_OVERFLOW;
    h5ckpt_status status = HC_OPTIONS_COPY(h5ckpt_save_options, reserved, copy, given, flags, err);
    if (status)
        return status;
    if (copy->cast_floats && hc_dtype_family(copy->cast_floats) != HC_FLOAT)
        return hc_fail(err, H5CKPT_ERR_INVALID,
                       "cast_floats must be a float type, and not f8e8m0 or f4e2m1x2");
    if (copy->cast_integers && hc_dtype_family(copy->cast_integers) != HC_INTEGER)
        return hc_fail(err, H5CKPT_ERR_INVALID, "cast_integers must be an integer type");
    if (copy->reserved)
        return hc_fail(err, H5CKPT_ERR_INVALID, "h5ckpt_save_options sets `reserved`");
    if (copy->base && !(copy->flags & H5CKPT_SAVE_INCREMENTAL))
        return hc_fail(err, H5CKPT_ERR_INVALID, "`base` is given without H5CKPT_SAVE_INCREMENTAL");
    return H5CKPT_OK;
}

h5ckpt_status hc_restore_options_copy(h5ckpt_restore_options *copy, const h5ckpt_restore_options *given,
                                      h5ckpt_error **err)
{
    const uint32_t flags = H5CKPT_RECURSIVE | (H5CKPT_RECURSIVE - 1) | H5CKPT_ALLOW_OVERFLOW;
    const uint32_t contradiction = H5CKPT_VERIFY_FIRST | H5CKPT_NO_VERIFY;
    if (given && given->struct_size >= offsetof(h5ckpt_restore_options, renames) && given->report)
        *given->report = NULL;
    h5ckpt_status status = HC_OPTIONS_COPY(h5ckpt_restore_options, user, copy, given, flags, err);
    if (!status && (copy->flags & contradiction) == contradiction)
        return hc_fail(err, H5CKPT_ERR_INVALID,
                       "H5CKPT_VERIFY_FIRST and H5CKPT_NO_VERIFY exclude each other");
    return status;
}

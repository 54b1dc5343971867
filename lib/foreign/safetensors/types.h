/* What the reader and the writer share. */
#ifndef HC_FOREIGN_SAFETENSORS_TYPES_H
#define HC_FOREIGN_SAFETENSORS_TYPES_H

#include "base/dtype.h"

#define HC_SAFETENSORS_SUFFIX ".safetensors"
#define HC_SAFETENSORS_METADATA "__metadata__"

/* NULL for a type that the format lacks. The last axis of F4 counts values, where ours counts pairs. */
static inline const char *hc_safetensors_type_name(h5ckpt_dtype dtype)
{
    static const char *const names[HC_LAST_DTYPE + 1] = {
        [H5CKPT_BOOL] = "BOOL",
        [H5CKPT_I8] = "I8",
        [H5CKPT_I16] = "I16",
        [H5CKPT_I32] = "I32",
        [H5CKPT_I64] = "I64",
        [H5CKPT_U8] = "U8",
        [H5CKPT_U16] = "U16",
        [H5CKPT_U32] = "U32",
        [H5CKPT_U64] = "U64",
        [H5CKPT_F8E4M3] = "F8_E4M3",
        [H5CKPT_F8E5M2] = "F8_E5M2",
        [H5CKPT_F16] = "F16",
        [H5CKPT_BF16] = "BF16",
        [H5CKPT_F32] = "F32",
        [H5CKPT_F64] = "F64",
        [H5CKPT_C64] = "C64",
        [H5CKPT_F8E4M3FNUZ] = "F8_E4M3FNUZ",
        [H5CKPT_F8E5M2FNUZ] = "F8_E5M2FNUZ",
        [H5CKPT_F8E8M0] = "F8_E8M0",
        [H5CKPT_F4E2M1X2] = "F4",
    };
    return names[dtype];
}

#endif

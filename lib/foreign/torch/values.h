/* Python's own values as tensors: numbers, strings, lists of either, and NumPy's arrays. */
#ifndef HC_FOREIGN_TORCH_VALUES_H
#define HC_FOREIGN_TORCH_VALUES_H

#include "foreign/container/python.h"
#include "foreign/numpy/types.h"

struct hc_python_tensor {
    h5ckpt_dtype dtype;
    struct hc_py *const *items;  /* numbers or strings; NULL for an array of NumPy's */
    struct hc_py *lone;          /* a scalar, or that array's bytes */
    struct hc_numpy_array array; /* whose rank and shape serve all */
    uint64_t cost;               /* about the bytes that placing it takes */
    bool is_bytes;               /* its strings are no strs */
    bool is_numpy_array;         /* and no scalar of NumPy's */
};

/* False if the value is nothing of the kind. `tensor` must stay where it is. */
bool hc_python_tensor_of(struct hc_py *value, struct hc_python_tensor *tensor);
/* Stores its bytes, those of NumPy's as they are, and returns their number, which is at most `cost`. */
size_t hc_python_tensor_pack(const struct hc_python_tensor *tensor, char *out);
/* Copies the values into an entry of that dtype and shape, or gives it a problem. */
h5ckpt_status hc_python_tensor_place(const h5ckpt_file *file, h5ckpt_entry *entry,
                                     struct hc_python_tensor *tensor, h5ckpt_error **err);

#endif

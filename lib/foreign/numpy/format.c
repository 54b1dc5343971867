/* The row of NumPy's files. */
#include "foreign/container/zip.h"
#include "foreign/numpy/header.h"
#include "foreign/readers.h"

#include <string.h>

static h5ckpt_status recognise(const h5ckpt_file *file, enum hc_likeness *likeness, h5ckpt_error **err)
{
    char start[sizeof HC_NPY_MAGIC] = "";
    h5ckpt_status status =
        hc_file_read(file, 0, 0, start, hc_min(sizeof start - 1, hc_stored_size(file, 0)), err);
    *likeness = strcmp(start, HC_NPY_MAGIC) != 0 ? HC_UNLIKE : HC_CERTAIN;
    return status;
}

#ifdef HC_WITH_ZIP
static bool recognise_zip(const struct hc_zip *zip)
{
    for (size_t i = 0; i < hc_zip_count(zip); i++) {
        if (hc_ends_with(hc_zip_name(zip, i), HC_NPY_SUFFIX))
            return true;
    }
    return false;
}
#endif

const struct hc_format hc_numpy_format = {
    .id = H5CKPT_FORMAT_NUMPY,
    .about = {"numpy", "NumPy", "only .npz has checksums",
              .suffixes = (const char *const[]){".npy", ".npz", NULL}},
    .option = "numpy",
    .recognise = recognise,
#ifdef HC_WITH_ZIP
    .recognise_zip = recognise_zip,
#endif
#ifdef HC_WITH_NUMPY
    .read = hc_read_numpy,
#endif
};

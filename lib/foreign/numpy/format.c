/* The row of NumPy's files. */
#include "foreign/container/zip.h"
#include "foreign/numpy/header.h"
#include "foreign/readers.h"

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
    .magic = HC_NPY_MAGIC,
#ifdef HC_WITH_ZIP
    .recognise_zip = recognise_zip,
#endif
#ifdef HC_WITH_NUMPY
    .read = hc_read_numpy,
#endif
};

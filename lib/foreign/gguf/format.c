/* The row of GGUF. */
#include "foreign/gguf/tensors.h"
#include "foreign/readers.h"

#include <string.h>

static h5ckpt_status recognise(const h5ckpt_file *file, enum hc_likeness *likeness, h5ckpt_error **err)
{
    char start[sizeof HC_GGUF_MAGIC] = "";
    h5ckpt_status status =
        hc_file_read(file, 0, 0, start, hc_min(strlen(HC_GGUF_MAGIC), hc_stored_size(file, 0)), err);
    *likeness = strcmp(start, HC_GGUF_MAGIC) != 0 ? HC_UNLIKE : HC_CERTAIN;
    return status;
}

const struct hc_format hc_gguf_format = {
    .id = H5CKPT_FORMAT_GGUF,
    .about = {"gguf", "GGUF", "the format has no checksums",
              .suffixes = (const char *const[]){".gguf", NULL}},
    .option = "gguf",
    .recognise = recognise,
#ifdef HC_WITH_GGUF
    .read = hc_read_gguf,
#endif
};

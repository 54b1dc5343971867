/* The row of GGUF. */
#include "foreign/gguf/tensors.h"
#include "foreign/readers.h"

const struct hc_format hc_gguf_format = {
    .id = H5CKPT_FORMAT_GGUF,
    .about = {"gguf", "GGUF", "the format has no checksums",
              .suffixes = (const char *const[]){".gguf", NULL}},
    .option = "gguf",
    .magic = HC_GGUF_MAGIC,
#ifdef HC_WITH_GGUF
    .read = hc_read_gguf,
#endif
};

/* Sections: a whole file or the first of two splits, and the second. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    h5ckpt_bytes sections[2];
    fuzz_split(data, size, sections, 2);
    fuzz_enter_empty_folder();
    fuzz_write("a-00001-of-00002.gguf", sections[0]);
    fuzz_write("a-00002-of-00002.gguf", sections[1]);
    fuzz_use("a-00001-of-00002.gguf");
    return 0;
}

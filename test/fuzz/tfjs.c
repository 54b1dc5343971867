/* Sections: a manifest or model.json, then the shards "a", "b" and "c". */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"model.json", "a", "b", "c"};
    h5ckpt_bytes sections[4];
    size_t count = fuzz_split(data, size, sections, 4);
    fuzz_enter_empty_folder();
    for (size_t i = 0; i < count; i++)
        fuzz_write(names[i], sections[i]);
    fuzz_use(".");
    return 0;
}

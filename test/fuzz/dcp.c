/* Sections: the metadata of rank 0, its data file, the data file of rank 1, and optionally that rank's
 * metadata. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"__0.metadata", "__0_0.distcp", "__1_0.distcp", "__1.metadata"};
    h5ckpt_bytes sections[4];
    size_t count = fuzz_split(data, size, sections, 4);
    fuzz_enter_empty_folder();
    for (size_t i = 0; i < count; i++)
        fuzz_write(i || count == 4 ? names[i] : ".metadata", sections[i]);
    fuzz_use(".");
    return 0;
}

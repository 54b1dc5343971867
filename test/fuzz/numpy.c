/* An input is a whole .npy or .npz file. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_enter_empty_folder();
    fuzz_write("a", (h5ckpt_bytes){data, size});
    fuzz_use("a");
    return 0;
}

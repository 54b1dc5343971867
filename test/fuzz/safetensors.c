/* Sections: the header and the data of a file "a", the same of a file "b", and an index. The target puts
 * each header's length before it, and opens the index if there is one, else "a". */
#include "fuzz.h"

#include <stdlib.h>
#include <string.h>

static void write_shard(const char *name, h5ckpt_bytes header, h5ckpt_bytes data)
{
    /* Without a header, the data is the whole file, with whatever length it claims. */
    uint64_t length = header.size;
    size_t start = length ? sizeof length : 0;
    char *file = malloc(sizeof length + header.size + data.size);
    EXPECT(file);
    memcpy(file, &length, start);
    memcpy(file + start, header.data, header.size);
    memcpy(file + start + header.size, data.data, data.size);
    fuzz_write(name, (h5ckpt_bytes){file, start + header.size + data.size});
    free(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    h5ckpt_bytes sections[5];
    bool has_index = fuzz_split(data, size, sections, 5) == 5;
    fuzz_enter_empty_folder();
    write_shard("a", sections[0], sections[1]);
    if (has_index) {
        write_shard("b", sections[2], sections[3]);
        fuzz_write("index", sections[4]);
    }
    fuzz_use(has_index ? "index" : "a");
    return 0;
}

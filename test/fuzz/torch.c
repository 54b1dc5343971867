/* Sections: a pickle, and the storages "0" and "1". The target zips them, the last one deflated, so that no
 * CRC stops a mutation at the door. An input of one section is the whole file. */
#include "fuzz.h"

#include <zip.h>

static void write_zip(const char *path, const h5ckpt_bytes *sections)
{
    static const char *const names[] = {"a/data.pkl", "a/data/0", "a/data/1"};
    zip_t *zip = zip_open(path, ZIP_CREATE, NULL);
    EXPECT(zip);
    for (size_t i = 0; i < 3; i++) {
        zip_int64_t number =
            zip_file_add(zip, names[i], zip_source_buffer(zip, sections[i].data, sections[i].size, 0), 0);
        EXPECT(number >= 0 && !zip_set_file_compression(zip, (zip_uint64_t)number,
                                                        i == 2 ? ZIP_CM_DEFLATE : ZIP_CM_STORE, 1));
    }
    EXPECT(zip_close(zip) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    h5ckpt_bytes sections[3];
    fuzz_enter_empty_folder();
    if (fuzz_split(data, size, sections, 3) > 1)
        write_zip("a", sections);
    else
        fuzz_write("a", sections[0]);
    fuzz_use("a");
    return 0;
}

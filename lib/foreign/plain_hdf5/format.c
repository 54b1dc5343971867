/* The format of HDF5 files that have no header of ours. */
#include "foreign/readers.h"
#include "hdf5/read/scan.h"

#include <string.h>

/* The signature lies at 0, or after a user block of 512, 1024, 2048... bytes. */
static h5ckpt_status recognise(const struct hc_probe *probe, enum hc_likeness *likeness, h5ckpt_error **err)
{
    char bytes[8];
    h5ckpt_status status = H5CKPT_OK;
    for (uint64_t at = 0; !status && !*likeness && at + sizeof bytes <= hc_stored_size(probe->file, 0);
         at = hc_max(2 * at, 512)) {
        status = hc_file_read(probe->file, 0, at, bytes, sizeof bytes, err);
        if (!status && !memcmp(bytes, "\x89HDF\r\n\x1a\n", sizeof bytes))
            *likeness = at ? HC_MARKED : HC_CERTAIN;
    }
    return status;
}

static h5ckpt_status read_tree(const struct hc_probe *probe, h5ckpt_error **err)
{
    return hc_hdf5_scan(probe->file, NULL, NULL, err);
}

const struct hc_format hc_hdf5_format = {
    .id = H5CKPT_FORMAT_HDF5,
    .about = {"hdf5", "HDF5", "only Fletcher-32 datasets have checksums", true,
              .suffixes = (const char *const[]){".h5", ".hdf5", NULL}},
    .recognise = recognise,
    .read = read_tree,
    .writer = &hc_hdf5_writer,
};

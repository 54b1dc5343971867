/* The row of TensorFlow. */
#include "foreign/readers.h"
#include "foreign/tensorflow/locate.h"
#include "foreign/tensorflow/table.h"

#include <string.h>

h5ckpt_status hc_table_read_footer(const h5ckpt_file *file, char *footer, bool *found, h5ckpt_error **err)
{
    static const char magic[HC_TABLE_MAGIC_BYTES] = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
    uint64_t size = hc_stored_size(file, 0);
    *found = false;
    if (size < HC_TABLE_FOOTER_BYTES)
        return H5CKPT_OK;
    h5ckpt_status status =
        hc_file_read(file, 0, size - HC_TABLE_FOOTER_BYTES, footer, HC_TABLE_FOOTER_BYTES, err);
    *found = !status && !memcmp(footer + HC_TABLE_FOOTER_BYTES - sizeof magic, magic, sizeof magic);
    return status;
}

static h5ckpt_status recognise(const struct hc_probe *probe, enum hc_likeness *likeness, h5ckpt_error **err)
{
    char footer[HC_TABLE_FOOTER_BYTES];
    bool has_magic;
    h5ckpt_status status = hc_table_read_footer(probe->file, footer, &has_magic, err);
    /* One that was cut short still begins with the empty key, and the tag of the header's first field. */
    bool begins_so = !probe->start[0] && !probe->start[1] && probe->start[3] == 0x08;
    *likeness = has_magic ? HC_MARKED : begins_so ? HC_GUESSED : HC_UNLIKE;
    return status;
}

const struct hc_format hc_tensorflow_format = {
    .id = H5CKPT_FORMAT_TENSORFLOW,
    .about = {"tensorflow", "TensorFlow", .suffixes = (const char *const[]){".index", NULL}},
    .option = "tensorflow",
    .locate = hc_tensorflow_locate,
    .recognise = recognise,
#ifdef HC_WITH_TENSORFLOW
    .read = hc_read_tensorflow,
#endif
};

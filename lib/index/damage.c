#include "index/damage.h"

#include "base/error.h"
#include "index/header.h"

#include <stdlib.h>
#include <string.h>

/* The superblock that libhdf5 writes for the 1.8 formats, with addresses of eight bytes. */
enum { SUPERBLOCK_VERSION_AT = 8, SUPERBLOCK_END_AT = 28, SUPERBLOCK_BYTES = 48 };

/* A repacked file keeps our header, but its superblock gives another size. */
static h5ckpt_status check_layout(const h5ckpt_file *file, const struct hc_header *header, bool *is_as_saved,
                                  h5ckpt_error **err)
{
    unsigned char superblock[SUPERBLOCK_BYTES] = {0};
    *is_as_saved = true;
    if (hc_stored_size(file, 0) < HC_HEADER_BYTES + sizeof superblock)
        return H5CKPT_OK;
    h5ckpt_status status = hc_file_read(file, 0, HC_HEADER_BYTES, superblock, sizeof superblock, err);
    *is_as_saved = superblock[SUPERBLOCK_VERSION_AT] == 2 &&
                   hc_number_at(superblock + SUPERBLOCK_END_AT, 8) == header->file_size;
    return status;
}

static h5ckpt_status check_index(const h5ckpt_file *file, const struct hc_header *header, h5ckpt_error **err)
{
    uint64_t size = hc_table_offset(header->counts, HC_TABLE_COUNT);
    char *tables = hc_aligned(size);
    h5ckpt_status status =
        tables ? hc_file_read(file, 0, header->data_end, tables, size, err) : hc_nomem(err);
    if (!status) {
        struct hc_index index;
        memcpy(index.counts, header->counts, sizeof index.counts);
        hc_index_attach(&index, tables);
        if (hc_index_checksum(&index) != header->summary.checksum)
            status = hc_fail(err, H5CKPT_ERR_CHECKSUM, "the seal is broken: the index is damaged");
    }
    free(tables);
    return status;
}

h5ckpt_status hc_refuse_damaged(const h5ckpt_file *file, h5ckpt_error **err)
{
    struct hc_header header;
    enum hc_header_state state;
    bool is_as_saved = false;
    h5ckpt_status status = hc_header_read(file, 0, &header, &state, err);
    if (!status && state == HC_HEADER_INTACT && header.kind == HC_MAIN_FILE)
        status = check_layout(file, &header, &is_as_saved, err);
    if (status || !is_as_saved)
        return status;
    if (hc_stored_size(file, 0) < header.file_size)
        return hc_fail(err, H5CKPT_ERR_CHECKSUM,
                       "the file was truncated: expected %" PRIu64 " bytes, found %" PRIu64, header.file_size,
                       hc_stored_size(file, 0));
    return check_index(file, &header, err);
}

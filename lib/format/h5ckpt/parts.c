#include "format/h5ckpt/parts.h"

#include "base/error.h"
#include "base/hash.h"
#include "format/h5ckpt/header.h"

#include <string.h>

uint64_t hc_part_identity(const char *name)
{
    return XXH3_64bits(name, strlen(name));
}

/* A part that was listed again would count again towards the size on disk, and so raise the memory budget. */
static h5ckpt_status check_name(struct hc_map *seen, const struct hc_part_row *row, h5ckpt_error **err)
{
    if (!memchr(row->name, '\0', sizeof row->name) || strchr(row->name, '/'))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the index names a part '%.255s', which is no plain file name",
                       row->name);
    if (hc_map_find(seen, row->name, strlen(row->name), NULL))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the index names the part '%s' twice", row->name);
    return hc_map_add(seen, row->name, strlen(row->name), 0) ? H5CKPT_OK : hc_nomem(err);
}

static h5ckpt_status open_part(h5ckpt_file *file, const struct hc_part_row *row, h5ckpt_error **err)
{
    uint32_t number;
    h5ckpt_status status = hc_file_add_sibling(file, row->name, &number, err);
    if (status)
        return status;
    if (hc_stored_size(file, number) != row->size)
        return hc_fail(err, H5CKPT_ERR_CHECKSUM, "part %s: expected %" PRIu64 " bytes, found %" PRIu64,
                       row->name, row->size, hc_stored_size(file, number));
    struct hc_header header;
    enum hc_header_state state;
    status = hc_header_read(file, number, &header, &state, err);
    if (!status && (state != HC_HEADER_INTACT || header.kind != HC_PART_FILE ||
                    header.file_size != row->size || header.identity != hc_part_identity(row->name)))
        return hc_fail(err, H5CKPT_ERR_CHECKSUM,
                       "part %s is damaged, or is not the file that was saved under that name", row->name);
    return status;
}

h5ckpt_status hc_parts_open(h5ckpt_file *file, const struct hc_index *index, h5ckpt_error **err)
{
    const struct hc_part_row *rows = index->rows[HC_TABLE_PARTS];
    h5ckpt_status status = H5CKPT_OK;
    struct hc_map seen = {0};
    for (size_t i = 0; !status && i < index->counts[HC_TABLE_PARTS]; i++) {
        status = check_name(&seen, &rows[i], err);
        if (!status)
            status = open_part(file, &rows[i], err);
    }
    hc_map_free(&seen);
    return status;
}

#include "native/salvage.h"

#include "base/error.h"
#include "index/parts.h"
#include "index/search.h"
#include "native/reader.h"

#include <stdlib.h>
#include <string.h>

/* As hc_index_search, but only where the header says. The summary is the header's own: the file may be cut
 * before the last table, and tables that agree with another summary are another checkpoint's. */
static h5ckpt_status read_tables(const h5ckpt_file *file, const struct hc_header *header,
                                 struct hc_index *index, h5ckpt_error **err)
{
    uint64_t size = hc_stored_size(file, 0), needed = hc_table_offset(header->counts, HC_TABLE_SUMMARY);
    if (size < header->data_end || size - header->data_end < needed)
        return H5CKPT_OK;
    char *tables = hc_aligned(hc_table_offset(header->counts, HC_TABLE_COUNT));
    if (!tables)
        return hc_nomem(err);
    memcpy(index->counts, header->counts, sizeof index->counts);
    hc_index_attach(index, tables);
    memcpy(index->rows[HC_TABLE_SUMMARY], &header->summary, sizeof header->summary);
    h5ckpt_status status = hc_file_read(file, 0, header->data_end, tables, needed, err);
    if (status || hc_index_checksum(index) != header->summary.checksum) {
        free(tables);
        index->rows[0] = NULL;
    }
    return status;
}

/* A part's size and header do not matter here, since the block checksums decide what is kept. A part that is
 * gone stays only listed, with a size of 0. */
static h5ckpt_status open_remaining_parts(h5ckpt_file *file, const struct hc_index *index, h5ckpt_error **err)
{
    h5ckpt_status status = hc_parts_list(file, index, err);
    for (uint32_t number = 1; !status && number <= index->counts[HC_TABLE_PARTS]; number++) {
        h5ckpt_error *error = NULL;
        status = hc_file_open_listed(file, number, &error);
        status = hc_error_unless(hc_is_lost(status, error), status, error, err);
    }
    return status;
}

static h5ckpt_status mark_if_gone(const h5ckpt_file *file, h5ckpt_entry *entry, h5ckpt_error **err)
{
    for (const struct hc_piece *piece = entry->pieces; piece < entry->pieces + entry->n_pieces; piece++) {
        uint64_t size = hc_stored_size(file, piece->file);
        if (piece->size && (piece->address > size || hc_piece_stored_size(piece) > size - piece->address))
            return hc_entry_set_problem(entry, H5CKPT_ERR_CHECKSUM, err, "%s is %s",
                                        hc_stored_name(file, piece->file),
                                        size ? "cut short" : "missing or empty");
    }
    return H5CKPT_OK;
}

h5ckpt_status hc_read_by_index(h5ckpt_file *file, bool *is_found, h5ckpt_error **err)
{
    struct hc_header header;
    enum hc_header_state state;
    struct hc_index index = {0};
    h5ckpt_status status = hc_header_read(file, 0, &header, &state, err);
    if (!status && state != HC_HEADER_INTACT)
        status = hc_index_search(file, &index, err);
    else if (!status && header.kind == HC_MAIN_FILE)
        status = read_tables(file, &header, &index, err);
    *is_found = index.rows[0] != NULL;
    if (!*is_found)
        return status;
    const struct hc_summary_row *summary = index.rows[HC_TABLE_SUMMARY];
    status = hc_summary_check_version(summary, err);
    if (status) {
        free(index.rows[0]);
        return status;
    }
    file->stamp = state == HC_HEADER_INTACT ? hc_header_stamp(&header) : hc_stamp_of(summary);
    file->changes =
        "it is damaged, and was read by its index, which lacks whatever other programs have added";
    status = hc_adopt_index(file, &index, err);
    if (!status)
        status = open_remaining_parts(file, &index, err);
    for (size_t i = 0; !status && i < file->catalog.entries.count; i++) {
        if (!file->catalog.entries.items[i]->same_as)
            status = mark_if_gone(file, file->catalog.entries.items[i], err);
    }
    return status;
}

/* Opening a file that has our header: by its index if the seal holds, else by scanning its HDF5 tree. */
#include "native/reader.h"

#include "base/error.h"
#include "hdf5/read/scan.h"
#include "index/header.h"
#include "index/parts.h"
#include "native/format.h"
#include "storage/lazy_table.h"
#include "team/team.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static h5ckpt_status recognise(const struct hc_probe *probe, enum hc_likeness *likeness, h5ckpt_error **err)
{
    struct hc_header header;
    enum hc_header_state state;
    h5ckpt_status status = hc_header_read(probe->file, 0, &header, &state, err);
    *likeness = state == HC_HEADER_ABSENT ? HC_UNLIKE : HC_CERTAIN;
    return status;
}

static void free_index(void *index)
{
    free(((struct hc_index *)index)->rows[0]);
    free(index);
}

h5ckpt_status hc_adopt_index(h5ckpt_file *file, const struct hc_index *index, h5ckpt_error **err)
{
    struct hc_index *own = hc_array(1, sizeof *own);
    if (!own) {
        free(index->rows[0]);
        return hc_nomem(err);
    }
    *own = *index;
    file->format = H5CKPT_FORMAT_H5CKPT;
    file->format_state = own;
    file->free_format_state = free_index;
    return hc_index_decode(own, &file->catalog, err);
}

enum reach { SEALED_INDEX, SEALED_WITH_PARTS, SEALED_OR_NOT };

/* Only rank 0 reads. `tables` is NULL where memory ran out. */
static h5ckpt_status fetch_tables(const h5ckpt_team *team, const h5ckpt_file *file,
                                  const struct hc_header *header, char *tables, bool is_short, bool *holds,
                                  h5ckpt_error **err)
{
    uint64_t size = hc_table_offset(header->counts, HC_TABLE_COUNT);
    h5ckpt_status status = tables ? H5CKPT_OK : hc_nomem(err);
    if (!status && hc_team_leads(team))
        status = hc_seal_check(file, 0, header, tables, is_short, holds, err);
    status = hc_team_agree(team, status, err);
    if (!status)
        status = hc_team_broadcast(team, holds, sizeof *holds, err);
    struct hc_byte_range skipped =
        is_short ? hc_checksums_range(header->counts) : (struct hc_byte_range){size, size};
    if (!status && *holds)
        status = hc_team_broadcast(team, tables, skipped.start, err);
    return status || !*holds || !is_short
               ? status
               : hc_team_broadcast(team, tables + skipped.end, size - skipped.end, err);
}

/* Leaves *holds false, and the file as it was, if the seal is broken. */
static h5ckpt_status read_sealed(const h5ckpt_team *team, h5ckpt_file *file, const struct hc_header *header,
                                 enum reach reach, bool *holds, h5ckpt_error **err)
{
    if (hc_max(header->counts[HC_TABLE_NODES], header->counts[HC_TABLE_TENSORS]) > H5CKPT_MAX_COUNT)
        return hc_fail(err, H5CKPT_ERR_LIMIT,
                       "it has %" PRIu64 " nodes and %" PRIu64 " tensors; the limit is %d of each",
                       header->counts[HC_TABLE_NODES], header->counts[HC_TABLE_TENSORS], H5CKPT_MAX_COUNT);
    char *tables = hc_aligned(hc_table_offset(header->counts, HC_TABLE_COUNT));
    /* A damaged checksum can only fail its block, so they wait for their blocks, unless they cost no more
     * than another read would. A base of an incremental save needs them all. */
    struct hc_byte_range checksums = hc_checksums_range(header->counts);
    bool is_short = header->short_seal && reach != SEALED_INDEX &&
                    checksums.end - checksums.start > hc_file_pace(file, 0).batch_bytes;
    h5ckpt_status status = fetch_tables(team, file, header, tables, is_short, holds, err);
    if (status || !*holds) {
        free(tables);
        return status;
    }
    struct hc_index index;
    memcpy(index.counts, header->counts, sizeof index.counts);
    hc_index_attach(&index, tables);
    file->stamp = hc_header_stamp(header);
    status = hc_adopt_index(file, &index, err);
    if (!status && is_short)
        status = hc_file_defer_checksums(file, tables + checksums.start, header->data_end + checksums.start,
                                         checksums.end - checksums.start, err);
    if (status)
        return status;
    return reach == SEALED_INDEX ? hc_parts_list(file, hc_sealed_index(file), err)
                                 : hc_parts_open(team, file, hc_sealed_index(file), err);
}

static h5ckpt_status read_file(h5ckpt_file *file, enum reach reach, h5ckpt_error **err)
{
    struct hc_header header;
    enum hc_header_state state;
    h5ckpt_status status = hc_header_read(file, 0, &header, &state, err);
    if (status)
        return status;
    if (state == HC_HEADER_ABSENT)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "it has no h5ckpt header, and only sealed files are wanted");
    if (state == HC_HEADER_INTACT && header.kind != HC_MAIN_FILE)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "it is one part of a checkpoint; open the main file");
    uint64_t size = hc_stored_size(file, 0);
    char reason[128] = "the header is damaged";
    if (state == HC_HEADER_INTACT && size != header.file_size) {
        snprintf(reason, sizeof reason, "%s (expected %" PRIu64 " bytes, found %" PRIu64 ")",
                 size < header.file_size ? "the file was truncated or repacked" : "the file has grown",
                 header.file_size, size);
    } else if (state == HC_HEADER_INTACT) {
        bool holds = false;
        status = read_sealed(NULL, file, &header, reach, &holds, err);
        if (status || holds)
            return status;
        snprintf(reason, sizeof reason, "the metadata was changed or damaged");
    }
    return reach != SEALED_OR_NOT
               ? hc_fail(err, H5CKPT_ERR_CHECKSUM, "the seal is broken: %s", reason)
               : hc_hdf5_scan(file, reason, state == HC_HEADER_INTACT ? &header.summary : NULL, err);
}

h5ckpt_status hc_read_sealed_only(h5ckpt_file *file, h5ckpt_error **err)
{
    return read_file(file, SEALED_WITH_PARTS, err);
}

h5ckpt_status hc_read_sealed_index(h5ckpt_file *file, h5ckpt_error **err)
{
    return read_file(file, SEALED_INDEX, err);
}

h5ckpt_status hc_read_sealed_together(const h5ckpt_team *team, h5ckpt_file *file, bool *is_sealed,
                                      h5ckpt_error **err)
{
    struct hc_header header = {0};
    enum hc_header_state state;
    bool suits = file && !hc_header_read(file, 0, &header, &state, NULL) && state == HC_HEADER_INTACT &&
                 header.kind == HC_MAIN_FILE && header.file_size == hc_stored_size(file, 0);
    /* The header contains the seal, so ranks with equal headers have equal indexes. */
    uint64_t extremes[] = {!suits, header.checksum, ~header.checksum};
    h5ckpt_status status = hc_team_maximum(team, extremes, HC_COUNT(extremes), err);
    *is_sealed = false;
    if (status || !suits || extremes[0] || extremes[1] != ~extremes[2])
        return status;
    return read_sealed(team, file, &header, SEALED_WITH_PARTS, is_sealed, err);
}

static h5ckpt_status read_any(const struct hc_probe *probe, h5ckpt_error **err)
{
    return read_file(probe->file, SEALED_OR_NOT, err);
}

static h5ckpt_status list_references(const struct hc_probe *probe, struct hc_references *references,
                                     h5ckpt_error **err)
{
    struct hc_header header;
    enum hc_header_state state;
    h5ckpt_status status = hc_header_read(probe->file, 0, &header, &state, err);
    if (!status && state == HC_HEADER_INTACT && header.kind == HC_MAIN_FILE)
        references->token = header.identity;
    return status;
}

const struct hc_format hc_h5ckpt_format = {
    .id = H5CKPT_FORMAT_H5CKPT,
    .about = {"h5ckpt", "h5ckpt", NULL, true, .suffixes = (const char *const[]){".h5", ".hdf5", NULL}},
    .recognise = recognise,
    .read = read_any,
    .verify = hc_h5ckpt_verify,
    .list_references = list_references,
    .writer = &hc_h5ckpt_writer,
};

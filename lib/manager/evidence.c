#include "manager/evidence.h"

#include "base/error.h"
#include "format/h5ckpt/header.h"
#include "manager/folder.h"
#include "restore/deliver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The superblock that libhdf5 writes for the 1.8 formats, with addresses of eight bytes. */
enum { SUPERBLOCK_VERSION_AT = 8, SUPERBLOCK_END_AT = 28, SUPERBLOCK_BYTES = 48 };

enum { MAX_SEARCHED_BYTES = 64 << 20 };

/* Whether the file ends within its tensors or index. So does a compressed copy, which keeps our header; but
 * its HDF5 superblock then gives another size than the header does. */
static h5ckpt_status find_cut(const h5ckpt_file *file, uint32_t number, const struct hc_header *header,
                              bool *is_cut, h5ckpt_error **err)
{
    uint64_t size = hc_stored_size(file, number), end;
    unsigned char superblock[SUPERBLOCK_BYTES];
    *is_cut = size < HC_HEADER_BYTES + sizeof superblock;
    if (*is_cut || size >= header->data_end + hc_table_offset(header->counts, HC_TABLE_COUNT))
        return H5CKPT_OK;
    h5ckpt_status status = hc_file_read(file, number, HC_HEADER_BYTES, superblock, sizeof superblock, err);
    if (status)
        return status;
    memcpy(&end, superblock + SUPERBLOCK_END_AT, sizeof end);
    *is_cut = superblock[SUPERBLOCK_VERSION_AT] == 2 && end == header->file_size;
    return H5CKPT_OK;
}

/* A link, to the part or to the main file, may lead to a disk that is not mounted. */
static h5ckpt_status judge_absence(const char *path, const char *part, enum hc_standing *standing,
                                   h5ckpt_error **err)
{
    struct hc_full_path folder;
    snprintf(folder.text, sizeof folder.text, "%.*s", (int)(strrchr(path, '/') - path), path);
    struct hc_file_identity identity;
    h5ckpt_status status = hc_identify(hc_folder_path(folder.text, part).text, &identity, err);
    struct stat about;
    bool is_missing = !identity.exists && lstat(path, &about) == 0 && S_ISREG(about.st_mode);
    *standing = is_missing ? HC_BROKEN : HC_UNREACHABLE;
    return status;
}

static h5ckpt_status judge_part(h5ckpt_file *file, const struct hc_part_row *row, enum hc_standing *standing,
                                h5ckpt_error **err)
{
    if (!memchr(row->name, '\0', sizeof row->name) || strchr(row->name, '/'))
        return H5CKPT_OK;
    uint32_t number;
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_file_add_sibling(file, row->name, &number, &error);
    hc_error_move(hc_falls_back(status) ? NULL : err, error);
    if (status == H5CKPT_ERR_CHECKSUM)
        return judge_absence(file->path, row->name, standing, err);
    if (status)
        return status == H5CKPT_ERR_FORMAT ? H5CKPT_OK : status;
    struct hc_header header;
    enum hc_header_state state;
    bool is_cut = !hc_stored_size(file, number);
    status = hc_header_read(file, number, &header, &state, err);
    if (!status && state == HC_HEADER_INTACT)
        status = find_cut(file, number, &header, &is_cut, err);
    if (is_cut)
        *standing = HC_BROKEN;
    return status;
}

/* Only a sealed index shows which parts are needed: a repacked file may hold its tensors itself. */
static h5ckpt_status judge_parts(h5ckpt_file *file, const struct hc_header *header,
                                 enum hc_standing *standing, h5ckpt_error **err)
{
    uint64_t size = hc_table_offset(header->counts, HC_TABLE_CHECKSUMS);
    char *tables = hc_aligned(size);
    if (!tables)
        return hc_nomem(err);
    bool holds = false;
    h5ckpt_status status = hc_seal_check(file, 0, header, tables, size, &holds, err);
    const struct hc_part_row *rows = (const void *)(tables + hc_table_offset(header->counts, HC_TABLE_PARTS));
    for (size_t i = 0; !status && holds && *standing != HC_BROKEN && i < header->counts[HC_TABLE_PARTS]; i++)
        status = judge_part(file, &rows[i], standing, err);
    free(tables);
    return status;
}

static h5ckpt_status judge_files(h5ckpt_file *file, enum hc_standing *standing, h5ckpt_error **err)
{
    struct hc_header header;
    enum hc_header_state state;
    h5ckpt_status status = hc_header_read(file, 0, &header, &state, err);
    if (status || state != HC_HEADER_INTACT)
        return status;
    if (hc_stored_size(file, 0) == header.file_size)
        return header.counts[HC_TABLE_PARTS] ? judge_parts(file, &header, standing, err) : H5CKPT_OK;
    bool is_cut;
    status = find_cut(file, 0, &header, &is_cut, err);
    if (is_cut)
        *standing = HC_BROKEN;
    return status;
}

h5ckpt_status hc_find_loss(const char *path, enum hc_standing *standing, h5ckpt_error **err)
{
    *standing = HC_DOUBTFUL;
    h5ckpt_file *file;
    h5ckpt_status status = hc_file_open(hc_on_disk(), path, &file, err);
    if (!status)
        status = judge_files(file, standing, err);
    h5ckpt_close(file);
    return status;
}

h5ckpt_status hc_find_edited_part(const h5ckpt_file *file, bool *is_found, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    *is_found = false;
    for (uint32_t number = 1; !status && !*is_found && number < hc_stored_count(file); number++) {
        struct hc_header header;
        enum hc_header_state state;
        bool holds = false;
        status = hc_header_read(file, number, &header, &state, err);
        if (!status && state == HC_HEADER_INTACT)
            status = hc_seal_check(file, number, &header, NULL, 0, &holds, err);
        *is_found = !holds;
    }
    return status;
}

h5ckpt_status hc_find_bad_block(const h5ckpt_file *file, bool *is_found, h5ckpt_error **err)
{
    size_t count = 0;
    struct hc_delivery *deliveries = hc_array(file->catalog.entries.count, sizeof *deliveries);
    if (!deliveries)
        return hc_nomem(err);
    for (size_t i = 0; i < file->catalog.entries.count; i++) {
        const h5ckpt_entry *entry = file->catalog.entries.items[i];
        struct hc_grid grid = hc_entry_grid(entry);
        if (!entry->problem && !entry->same_as)
            deliveries[count++] = (struct hc_delivery){entry, {hc_origin, grid.shape}, NULL, grid.dtype};
    }
    struct hc_meter meter = {0};
    struct hc_read_options options = hc_read_options_of(0, &meter);
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_transfer_read(file, deliveries, count, &options, &error);
    free(deliveries);
    /* With an errno, it is a part that could not be opened again. */
    *is_found = status == H5CKPT_ERR_CHECKSUM && !h5ckpt_error_errno(error);
    hc_error_move(*is_found ? NULL : err, error);
    return *is_found ? H5CKPT_OK : status;
}

static bool contains(const char *bytes, size_t size, const char *text)
{
    size_t length = strlen(text);
    for (size_t at = 0; at + length <= size; at++) {
        if (bytes[at] == text[0] && !memcmp(bytes + at, text, length))
            return true;
    }
    return false;
}

/* The names of parts stand as plain text in the virtual datasets, which no filter compresses. */
static bool may_name_parts(const char *path, uint64_t token)
{
    char digits[24];
    snprintf(digits, sizeof digits, ".%016" PRIx64 ".", token);
    h5ckpt_file *file;
    uint64_t size = hc_file_open(hc_on_disk(), path, &file, NULL) ? UINT64_MAX : hc_stored_size(file, 0);
    char *bytes = size <= MAX_SEARCHED_BYTES ? hc_array(size, 1) : NULL;
    bool may_name = !bytes || hc_file_read(file, 0, 0, bytes, size, NULL) || contains(bytes, size, digits);
    free(bytes);
    h5ckpt_close(file);
    return may_name;
}

bool hc_may_need_parts(const char *path, uint64_t token)
{
    struct hc_stamp stamp;
    uint64_t own_token;
    h5ckpt_status status = hc_header_peek(path, &stamp, &own_token, NULL);
    bool has_header = !status || stamp.has_step;
    return has_header ? own_token == token : status != H5CKPT_ERR_CHECKSUM || may_name_parts(path, token);
}

#include "foreign/container/zip_layout.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

/* The fixed part of each record, and the fields that are needed, from PKWARE's APPNOTE. */
enum { END_BYTES = 22, END_SIZE = 12, END_OFFSET = 16, END_COMMENT = 20 };
enum { LOCATOR_BYTES = 20, END64_BYTES = 56, END64_SIZE = 40, END64_OFFSET = 48 };
enum {
    ENTRY_BYTES = 46,
    ENTRY_SIZES = 20,
    ENTRY_NAME = 28,
    ENTRY_EXTRA = 30,
    ENTRY_COMMENT = 32,
    ENTRY_OFFSET = 42
};
enum { HEADER_BYTES = 30, HEADER_NAME = 26, HEADER_EXTRA = 28 };
enum { MAGIC_BYTES = 4, ZIP64_EXTRA = 1 };

struct directory {
    uint64_t offset, size; /* as the end records give them */
    uint64_t end;          /* where those begin */
    uint64_t archive_end;  /* 0 until they are found */
};

static bool has_magic(const char *bytes, const char *magic)
{
    return !memcmp(bytes, magic, MAGIC_BYTES);
}

/* Searches `tail`, which lies at `start`, backwards for the end record. Unless the tail is the whole archive,
 * the search leaves room for the zip64 records before it. */
static struct directory find_end(const char *tail, size_t size, uint64_t start)
{
    enum { ZIP64_BYTES = END64_BYTES + LOCATOR_BYTES };
    for (size_t at = size < END_BYTES ? 0 : size - END_BYTES + 1; at-- > (start ? ZIP64_BYTES : 0);) {
        const char *end = tail + at;
        size_t after = at + END_BYTES + hc_number_at(end + END_COMMENT, 2);
        if (!has_magic(end, "PK\5\6") || after > size)
            continue;
        if (at >= ZIP64_BYTES && has_magic(end - LOCATOR_BYTES, "PK\6\7") &&
            has_magic(end - ZIP64_BYTES, "PK\6\6"))
            return (struct directory){hc_number_at(end - ZIP64_BYTES + END64_OFFSET, 8),
                                      hc_number_at(end - ZIP64_BYTES + END64_SIZE, 8),
                                      start + at - ZIP64_BYTES, start + after};
        return (struct directory){hc_number_at(end + END_OFFSET, 4), hc_number_at(end + END_SIZE, 4),
                                  start + at, start + after};
    }
    return (struct directory){0};
}

/* Few archives end with a comment, so a short tail is tried first. */
static h5ckpt_status find_directory(const h5ckpt_file *file, const struct hc_member *archive,
                                    struct directory *directory, h5ckpt_error **err)
{
    static const size_t tail_sizes[] = {128, 80 << 10};
    for (size_t i = 0; i < HC_COUNT(tail_sizes); i++) {
        size_t size = hc_min(tail_sizes[i], archive->size);
        char *tail = hc_aligned(size);
        h5ckpt_status status =
            tail ? hc_member_read(file, archive, archive->size - size, tail, size, err) : hc_nomem(err);
        *directory = find_end(tail, status ? 0 : size, archive->size - size);
        free(tail);
        if (status || directory->archive_end)
            return status;
    }
    return hc_fail(
        err, H5CKPT_ERR_FORMAT,
        "it is truncated or damaged, or more was appended: the zip archive has no directory at its end");
}

/* A zip64 field holds only the numbers that did not fit their own fields. */
static uint64_t header_of(const char *entry)
{
    uint64_t offset = hc_number_at(entry + ENTRY_OFFSET, 4);
    const char *extra = entry + ENTRY_BYTES + hc_number_at(entry + ENTRY_NAME, 2);
    size_t size = hc_number_at(entry + ENTRY_EXTRA, 2), skipped = 4;
    for (size_t i = 0; i < 2; i++)
        skipped += hc_number_at(entry + ENTRY_SIZES + 4 * i, 4) == UINT32_MAX ? 8 : 0;
    for (size_t at = 0; offset == UINT32_MAX && at + skipped + 8 <= size;
         at += 4 + hc_number_at(extra + at + 2, 2)) {
        if (hc_number_at(extra + at, 2) == ZIP64_EXTRA)
            return hc_number_at(extra + at + skipped, 8);
    }
    return offset;
}

static h5ckpt_status list_headers(const char *entries, size_t size, hc_zip_layout *layout, h5ckpt_error **err)
{
    for (size_t at = 0; at < size;) {
        const char *entry = entries + at;
        bool is_entry = size - at >= ENTRY_BYTES && has_magic(entry, "PK\1\2");
        if (is_entry)
            at += ENTRY_BYTES + hc_number_at(entry + ENTRY_NAME, 2) + hc_number_at(entry + ENTRY_EXTRA, 2) +
                  hc_number_at(entry + ENTRY_COMMENT, 2);
        if (!is_entry || at > size)
            return hc_fail(err, H5CKPT_ERR_FORMAT,
                           "the zip archive is damaged: its directory breaks off at entry %zu",
                           layout->count);
        if (!HC_APPEND(layout, header_of(entry)))
            return hc_nomem(err);
    }
    return H5CKPT_OK;
}

static h5ckpt_status refuse_start(uint64_t start, h5ckpt_error **err)
{
    return hc_fail(
        err, H5CKPT_ERR_FORMAT,
        "several archives were appended to one file, or it is damaged: expected the last zip archive "
        "to begin at byte 0, found it at %" PRIu64,
        start);
}

/* An archive that was appended counts its offsets from its own start, as PyTorch's does, or from the file's,
 * as NumPy's does. */
h5ckpt_status hc_zip_layout_read(const h5ckpt_file *file, const struct hc_member *archive,
                                 hc_zip_layout *layout, h5ckpt_error **err)
{
    struct directory directory;
    h5ckpt_status status = find_directory(file, archive, &directory, err);
    if (!status)
        status = hc_member_check_end(file, archive, directory.archive_end, "zip archive", err);
    if (status)
        return status;
    if (directory.size > directory.end || directory.offset > directory.end - directory.size)
        return hc_fail(err, H5CKPT_ERR_FORMAT,
                       "the zip archive is damaged: its directory claims %" PRIu64 " bytes at %" PRIu64
                       ", but ends at %" PRIu64,
                       directory.size, directory.offset, directory.end);
    if (directory.offset + directory.size != directory.end)
        return refuse_start(directory.end - directory.size - directory.offset, err);
    char *entries = hc_aligned(directory.size);
    status = entries ? hc_member_read(file, archive, directory.offset, entries, directory.size, err)
                     : hc_nomem(err);
    if (!status)
        status = list_headers(entries, directory.size, layout, err);
    free(entries);
    uint64_t start = directory.offset;
    for (size_t i = 0; i < layout->count; i++)
        start = hc_min(start, layout->items[i]);
    return status || !start ? status : refuse_start(start, err);
}

h5ckpt_status hc_zip_find_data(const h5ckpt_file *file, const struct hc_member *archive,
                               uint64_t header_offset, const char *name, uint64_t *offset, h5ckpt_error **err)
{
    size_t size = HEADER_BYTES + strlen(name);
    char *header = hc_array(size + 1, 1);
    h5ckpt_status status =
        header ? hc_member_read(file, archive, header_offset, header, size, err) : hc_nomem(err);
    if (!status && !has_magic(header, HC_ZIP_MAGIC))
        status = hc_fail(err, H5CKPT_ERR_CHECKSUM, "changed or damaged: it has no header at byte %" PRIu64,
                         header_offset);
    if (!status && (hc_number_at(header + HEADER_NAME, 2) != strlen(name) ||
                    memcmp(header + HEADER_BYTES, name, strlen(name)) != 0))
        status = hc_fail(err, H5CKPT_ERR_CHECKSUM,
                         "changed or damaged: its header has another name, which begins '%.*s'",
                         (int)hc_min(hc_number_at(header + HEADER_NAME, 2), 200), header + HEADER_BYTES);
    *offset =
        status ? 0 : hc_min(header_offset + size + hc_number_at(header + HEADER_EXTRA, 2), archive->size);
    free(header);
    return status;
}

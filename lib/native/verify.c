/* Checking the bytes that no block checksum covers: seals, padding, and the tree against the index. */
#include "base/error.h"
#include "hdf5/read/scan.h"
#include "index/parts.h"
#include "native/format.h"
#include "native/reader.h"

#include <stdlib.h>

struct extent {
    uint32_t file;
    uint64_t start, end;
};

static int by_place(const void *a, const void *b)
{
    const struct extent *left = a, *right = b;
    return left->file != right->file ? hc_order(left->file, right->file)
                                     : hc_order(left->start, right->start);
}

static h5ckpt_status check_padding(const h5ckpt_file *file, uint32_t number, uint64_t start, uint64_t end,
                                   h5ckpt_error **err)
{
    const char *path = hc_stored_name(file, number);
    unsigned char padding[2 * HC_ALIGNMENT];
    /* In a linked part, the bytes between the tensors are another checkpoint's. */
    if (end >= start && hc_part_is_linked(hc_sealed_index(file), number))
        return H5CKPT_OK;
    if (end < start || end - start > sizeof padding)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "tensors overlap or leave a hole at byte %" PRIu64 " of %s",
                       start, path);
    h5ckpt_status status = hc_file_read(file, number, start, padding, end - start, err);
    for (size_t i = 0; !status && i < end - start; i++) {
        if (padding[i])
            return hc_fail(err, H5CKPT_ERR_CHECKSUM,
                           "the padding at byte %" PRIu64 " of %s is damaged: expected 0, found %u",
                           start + i, path, padding[i]);
    }
    return status;
}

static h5ckpt_status check_seal(const h5ckpt_file *file, uint32_t number, struct hc_header *header,
                                h5ckpt_error **err)
{
    bool holds;
    h5ckpt_status status = hc_stored_is_sealed(file, number, header, &holds, err);
    if (!status && !holds)
        return hc_fail(err, H5CKPT_ERR_CHECKSUM,
                       "the seal of %s is broken: its metadata was changed or damaged",
                       hc_stored_name(file, number));
    return status;
}

/* Opening has compared the main file's tree with its index. */
static h5ckpt_status verify_edited(const h5ckpt_file *file, h5ckpt_error **err)
{
    if (!file->catalog.is_only_annotated)
        return hc_fail(err, H5CKPT_ERR_CHECKSUM, "%s (`h5ckpt convert%s` seals it anew)", file->changes,
                       file->catalog.checksums_lost ? " --no-verify" : "");
    struct hc_header header;
    h5ckpt_status status = H5CKPT_OK;
    for (uint32_t number = 1; !status && number < hc_stored_count(file); number++)
        status = check_seal(file, number, &header, err);
    return status;
}

/* Moves *next past the file's extents. */
static h5ckpt_status check_file(const h5ckpt_file *file, uint32_t number, const struct extent **next,
                                const struct extent *last, h5ckpt_error **err)
{
    struct hc_header header;
    h5ckpt_status status = check_seal(file, number, &header, err);
    uint64_t covered = HC_DATA_START;
    for (; !status && *next < last && (*next)->file == number; covered = (*next)++->end)
        status = check_padding(file, number, covered, (*next)->start, err);
    return status ? status : check_padding(file, number, covered, header.data_end, err);
}

h5ckpt_status hc_h5ckpt_verify(h5ckpt_file *file, h5ckpt_error **err)
{
    if (file->changes)
        return verify_edited(file, err);
    HC_VECTOR(struct extent) extents = {0};
    bool listed = HC_RESERVE(&extents, 1);
    for (size_t i = 0; listed && i < file->catalog.entries.count; i++) {
        const h5ckpt_entry *entry = file->catalog.entries.items[i];
        for (size_t k = 0; listed && !entry->same_as && k < entry->n_pieces; k++) {
            const struct hc_piece *piece = &entry->pieces[k];
            listed = !piece->size ||
                     HC_APPEND(&extents, (struct extent){piece->file, piece->address,
                                                         piece->address + hc_piece_stored_size(piece)});
        }
    }
    h5ckpt_status status = listed ? H5CKPT_OK : hc_nomem(err);
    HC_SORT(&extents, by_place);
    const struct extent *next = extents.items;
    for (uint32_t number = 0; !status && number < hc_stored_count(file); number++)
        status = check_file(file, number, &next, extents.items + extents.count, err);
    free(extents.items);
    return status ? status : hc_hdf5_check_tree(file, err);
}

#include "hdf5/build/mappings.h"

#include "base/error.h"
#include "hdf5/lookup3.h"

#include <stdlib.h>
#include <string.h>

enum { HYPERSLAB = 2, ALL = 3, REGULAR = 1, CHECKSUM_BYTES = 4 };
/* The version, the count, the NUL of the file's name, the dataset's name, two selections and the checksum. */
enum { BLANK_FRAME_BYTES = 1 + 8 + 1 + 2 + 2 * 16 + CHECKSUM_BYTES };

#define BLANK_NAME "blank-"
static const char blank_start[] = "\0\1\0\0\0\0\0\0\0" BLANK_NAME;

/* Bytes past the capacity are counted, but not stored. */
struct block {
    char *bytes;
    size_t size, capacity;
};

static void put(struct block *block, const void *bytes, size_t size)
{
    if (block->bytes && block->size + size <= block->capacity)
        memcpy(block->bytes + block->size, bytes, size);
    block->size += size;
}

static void put_number(struct block *block, uint64_t number, size_t size)
{
    put(block, &number, size);
}

/* libhdf5 reads a source's file name as a printf pattern. */
static void put_file_name(struct block *block, const char *name)
{
    for (const char *percent; (percent = strchr(name, '%')); name = percent + 1) {
        put(block, name, (size_t)(percent - name));
        put(block, "%%", 2);
    }
    put(block, name, strlen(name) + 1);
}

size_t hc_mapped_name_size(const char *name)
{
    struct block block = {0};
    put_file_name(&block, name);
    return block.size;
}

static void put_all(struct block *block)
{
    put(block, (uint32_t[]){ALL, 1, 0, 0}, 4 * sizeof(uint32_t));
}

/* Version 1 has the box's corners in 32 bits. Version 2 is for those that need more. */
static void put_box(struct block *block, uint32_t rank, const struct hc_box_buffer *box)
{
    bool is_wide = false;
    for (size_t axis = 0; axis < rank; axis++)
        is_wide |= box->offset[axis] + box->extent[axis] - 1 > UINT32_MAX;
    if (!is_wide) {
        put(block, (uint32_t[]){HYPERSLAB, 1, 0, 8 + 8 * rank, rank, 1}, 6 * sizeof(uint32_t));
        for (size_t axis = 0; axis < rank; axis++)
            put_number(block, box->offset[axis], 4);
        for (size_t axis = 0; axis < rank; axis++)
            put_number(block, box->offset[axis] + box->extent[axis] - 1, 4);
        return;
    }
    put(block, (uint32_t[]){HYPERSLAB, 2}, 2 * sizeof(uint32_t));
    put_number(block, REGULAR, 1);
    put(block, (uint32_t[]){4 + 32 * rank, rank}, 2 * sizeof(uint32_t));
    for (size_t axis = 0; axis < rank; axis++)
        put(block, (uint64_t[]){box->offset[axis], 1, 1, box->extent[axis]}, 4 * sizeof(uint64_t));
}

/* Returns the size of the block, and writes it if that is its capacity. */
static size_t encode(const struct hc_dataset_role *role, const struct hc_part_row *parts, struct block block)
{
    const h5ckpt_entry *entry = role->entry;
    uint64_t count = 0;
    block.size = 1 + sizeof count;
    for (const struct hc_piece *piece = entry->pieces; piece < entry->pieces + entry->n_pieces; piece++) {
        struct hc_share share;
        hc_share_of(role, piece, &share);
        if (!share.size)
            continue;
        count++;
        struct hc_piece_name name = hc_name_in_part(piece, role->is_lengths);
        put_file_name(&block, parts[piece->file - 1].name);
        put(&block, name.text, strlen(name.text) + 1);
        put_all(&block);
        if (role->rank)
            put_box(&block, (uint32_t)role->rank, &share.box);
        else
            put_all(&block);
    }
    if (block.size + CHECKSUM_BYTES != block.capacity)
        return block.size + CHECKSUM_BYTES;
    block.bytes[0] = 0;
    memcpy(block.bytes + 1, &count, sizeof count);
    put_number(&block, hc_lookup3(block.bytes, block.size), CHECKSUM_BYTES);
    return block.size;
}

h5ckpt_status hc_blank_add(struct hc_image *image, const struct hc_dataset_role *role,
                           const struct hc_part_row *parts, struct hc_text *file_name, h5ckpt_error **err)
{
    struct hc_blank blank = {role->entry->index, role->is_lengths, encode(role, parts, (struct block){0})};
    hc_text_printf(file_name, BLANK_NAME "%zu", image->blanks.count);
    size_t rest = blank.size - BLANK_FRAME_BYTES - file_name->length;
    char *padding = hc_text_extend(file_name, rest);
    if (!padding || file_name->failed || !HC_APPEND(&image->blanks, blank))
        return hc_nomem(err);
    memset(padding, '-', rest);
    padding[rest] = '\0';
    return H5CKPT_OK;
}

/* The blank that begins at `bytes`, or NULL. A user's text cannot pass for a blank, which contains NULs and
 * ends with its checksum. */
static struct hc_blank *blank_at(const struct hc_image *image, const char *bytes, size_t left)
{
    char digits[24] = "";
    if (left < sizeof blank_start + sizeof digits || memcmp(bytes, blank_start, sizeof blank_start - 1) != 0)
        return NULL;
    memcpy(digits, bytes + sizeof blank_start - 1, sizeof digits - 1);
    size_t number = strtoull(digits, NULL, 10);
    struct hc_blank *blank = number < image->blanks.count ? &image->blanks.items[number] : NULL;
    if (!blank || blank->size > left)
        return NULL;
    uint32_t checksum = hc_lookup3(bytes, blank->size - CHECKSUM_BYTES);
    return memcmp(bytes + blank->size - CHECKSUM_BYTES, &checksum, sizeof checksum) ? NULL : blank;
}

h5ckpt_status hc_blanks_find(struct hc_image *image, h5ckpt_error **err)
{
    size_t found = 0, size = image->end - image->start;
    for (size_t at = 0; image->blanks.count && at < size; at++) {
        struct hc_blank *blank = blank_at(image, image->metadata + at, size - at);
        if (!blank)
            continue;
        found += blank->offset ? image->blanks.count + 1 : 1;
        blank->offset = at;
        at += blank->size - 1;
    }
    if (found != image->blanks.count)
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                       "this libhdf5 lays out virtual datasets in an unknown way");
    return H5CKPT_OK;
}

h5ckpt_status hc_blanks_fill(const struct hc_image *image, const struct hc_catalog *catalog,
                             const struct hc_part_row *parts, char *metadata, h5ckpt_error **err)
{
    for (size_t i = 0; i < image->blanks.count; i++) {
        struct hc_blank blank = image->blanks.items[i];
        struct hc_dataset_role role = hc_role_of(catalog->entries.items[blank.entry], blank.is_lengths);
        size_t size = encode(&role, parts, (struct block){metadata + blank.offset, 0, blank.size});
        if (size != blank.size)
            return hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                           "expected mappings of %zu bytes for '%.200s', found %zu", blank.size,
                           role.entry->name, size);
    }
    return H5CKPT_OK;
}

#include "foreign/torch/chunks.h"

#include "base/dtype.h"
#include "base/error.h"
#include "foreign/torch/images.h"
#include "foreign/torch/tensor.h"

#include <stdlib.h>
#include <string.h>

struct shared {
    pthread_mutex_t lock; /* guards the rest, and the opening of a chunk */
    struct hc_arena arena;
    struct hc_dcp_images images;
};

struct chunk {
    struct hc_range range;
    const h5ckpt_entry *entry;
    const struct hc_stored_array *_Atomic array; /* once it has been opened */
};

static void free_shared(void *state)
{
    struct shared *shared = state;
    pthread_mutex_destroy(&shared->lock);
    hc_arena_free(&shared->arena);
    hc_dcp_images_free(&shared->images);
    free(shared);
}

h5ckpt_status hc_chunks_begin(h5ckpt_file *file, h5ckpt_error **err)
{
    struct shared *shared = hc_array(1, sizeof *shared);
    if (!shared)
        return hc_nomem(err);
    *shared = (struct shared){PTHREAD_MUTEX_INITIALIZER};
    file->format_state = shared;
    file->free_format_state = free_shared;
    return H5CKPT_OK;
}

/* No field tells of safetensors mode. An image has its header's length where a zip archive has a magic
 * number, and then a brace. */
static h5ckpt_status find_mode(const h5ckpt_file *file, struct hc_range range, bool *is_image,
                               h5ckpt_error **err)
{
    char start[9] = "";
    uint64_t size = hc_stored_size(file, range.file);
    bool has_room =
        range.packing == HC_STORED && range.address < size && size - range.address >= sizeof start;
    h5ckpt_status status =
        has_room ? hc_file_read(file, range.file, range.address, start, sizeof start, err) : H5CKPT_OK;
    *is_image = !status && !memcmp(start + 4, "\0\0\0\0{", 5) && memcmp(start, HC_ZIP_MAGIC, 4) != 0;
    return status;
}

static h5ckpt_status open_archive(const h5ckpt_file *file, struct hc_range range, struct hc_arena *arena,
                                  struct hc_stored_array *array, h5ckpt_error **err)
{
    struct hc_torch_archive archive = {file, arena};
    struct hc_member bytes;
    h5ckpt_status status = hc_member_at(file, range, &bytes, err);
    if (!status)
        status = hc_torch_open(&archive, &bytes, err);
    if (!status)
        status = hc_torch_array_of(&archive, archive.root, array, err);
    hc_torch_close(&archive);
    return status;
}

static h5ckpt_status open_chunk(const h5ckpt_file *file, const struct hc_piece *piece, struct shared *shared,
                                h5ckpt_error **err)
{
    struct chunk *chunk = piece->context;
    const h5ckpt_entry *entry = chunk->entry;
    struct hc_arena *arena = &shared->arena;
    struct hc_stored_array array;
    bool is_image;
    h5ckpt_status status = find_mode(file, chunk->range, &is_image, err);
    if (!status)
        status = is_image ? hc_dcp_image_find(&shared->images, file, chunk->range, entry, piece->box.offset,
                                              arena, &array, err)
                          : open_archive(file, chunk->range, arena, &array, err);
    if (status)
        return status;
    if (array.dtype != entry->dtype ||
        !hc_shape_equal(array.rank, array.shape, entry->rank, piece->box.extent))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "expected %s, found %s",
                       hc_type_label(entry->dtype, entry->rank, piece->box.extent).text,
                       hc_type_label(array.dtype, array.rank, array.shape).text);
    chunk->array = hc_arena_copy(arena, &array, 1, sizeof array);
    return chunk->array ? H5CKPT_OK : hc_nomem(err);
}

static h5ckpt_status find_array(const h5ckpt_file *file, const struct hc_piece *piece,
                                const struct hc_stored_array **array, h5ckpt_error **err)
{
    struct shared *shared = file->format_state;
    const struct chunk *chunk = piece->context;
    h5ckpt_status status = H5CKPT_OK;
    if (!chunk->array) {
        pthread_mutex_lock(&shared->lock);
        status = chunk->array ? H5CKPT_OK : open_chunk(file, piece, shared, err);
        pthread_mutex_unlock(&shared->lock);
    }
    if (status)
        hc_error_prefix(err, "the chunk at byte %" PRIu64 " of %s", piece->address,
                        hc_stored_name(file, piece->file));
    *array = chunk->array;
    /* The metadata promised a tensor there. */
    return status == H5CKPT_ERR_FORMAT ? H5CKPT_ERR_CHECKSUM : status;
}

static h5ckpt_status read_chunk(const h5ckpt_file *file, const struct hc_piece *piece, uint64_t offset,
                                void *buffer, size_t size, h5ckpt_error **err)
{
    const struct hc_stored_array *array;
    h5ckpt_status status = find_array(file, piece, &array, err);
    return status ? status : hc_array_read(file, array, offset, buffer, size, err);
}

static h5ckpt_status verify_chunk(const h5ckpt_file *file, const struct hc_piece *piece, h5ckpt_error **err)
{
    const struct hc_stored_array *array;
    h5ckpt_status status = find_array(file, piece, &array, err);
    return status ? status : hc_member_verify(file, array->member, err);
}

/* A chunk that does not open is left to verify_chunk, which says why. */
static bool expect_crc32(const h5ckpt_file *file, const struct hc_piece *piece, struct hc_expected_crc32 *crc)
{
    const struct hc_stored_array *array;
    return !find_array(file, piece, &array, NULL) && hc_array_expect_crc32(array, crc);
}

h5ckpt_status hc_chunk_place(const h5ckpt_entry *entry, struct hc_piece *piece, struct hc_range range,
                             h5ckpt_error **err)
{
    static const struct hc_decoder stored = {read_chunk, verify_chunk, false, expect_crc32};
    /* Threads that took turns with different chunks would each displace the other's from memory. */
    static const struct hc_decoder compressed = {read_chunk, verify_chunk, true, expect_crc32};
    piece->file = range.file;
    piece->address = range.address;
    piece->decoder = range.packing == HC_STORED ? &stored : &compressed;
    piece->context = hc_arena_copy(hc_catalog_arena(entry->node->catalog), &(struct chunk){range, entry}, 1,
                                   sizeof(struct chunk));
    return piece->context ? H5CKPT_OK : hc_nomem(err);
}

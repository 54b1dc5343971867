#include "hdf5/read/pieces.h"

#include "base/dtype.h"
#include "catalog/shards.h"
#include "catalog/ties.h"
#include "hdf5/read/chunks.h"
#include "hdf5/read/opening.h"
#include "hdf5/read/string_values.h"
#include "storage/watch.h"

#include <stdlib.h>
#include <string.h>

/* What a tensor's logical bytes are made of. */
enum makeup {
    NUMBERS,      /* the dataset's elements */
    STRING_BYTES, /* the bytes of `lengths`, if any, then those of `data` */
    STRINGS       /* the elements of a dataset of strings, unpacked */
};

/* A piece's context. */
struct contents {
    enum makeup makeup;
    struct hc_values data;
    const struct hc_values *lengths;
    uint64_t table_size; /* of a string array's lengths */
    struct hc_string_sizes strings;
    uint64_t band_bytes; /* see hc_chunks_band_bytes */
    bool was_listed;
    const h5ckpt_entry *chunked; /* a copy of the entry with its chunks as pieces, or NULL */
};

struct piece_read {
    struct hc_reader *reader;
    const struct hc_piece *piece;
    uint64_t offset;
    char *out;
    size_t size;
};

static h5ckpt_status read_bytes(struct hc_reader *reader, const struct hc_values *values,
                                const struct hc_box *box, uint64_t offset, char *out, size_t size,
                                h5ckpt_error **err)
{
    size_t item_size = values->element.size;
    for (size_t done = 0; done < size;) {
        struct hc_run run;
        size_t skipped = (offset + done) % item_size;
        h5ckpt_status status = hc_slab_get(reader, values, box, (offset + done) / item_size,
                                           hc_ceil_div(skipped + size - done, item_size), &run, err);
        if (status)
            return status;
        size_t taken = hc_min(run.count * item_size - skipped, size - done);
        memcpy(out + done, run.items + skipped, taken);
        done += taken;
    }
    return H5CKPT_OK;
}

static h5ckpt_status read_strings(struct hc_reader *reader, const struct contents *contents, uint64_t offset,
                                  char *out, size_t size, h5ckpt_error **err)
{
    size_t in_table = offset < contents->table_size ? hc_min(size, contents->table_size - offset) : 0;
    h5ckpt_status status = contents->lengths
                               ? read_bytes(reader, contents->lengths, NULL, offset, out, in_table, err)
                               : hc_strings_read_lengths(reader, &contents->data, offset, out, in_table, err);
    if (contents->lengths && offset + in_table == contents->table_size)
        hc_slab_drop(reader, contents->lengths, NULL);
    if (status || in_table == size)
        return status;
    offset = offset + in_table - contents->table_size;
    return contents->makeup == STRINGS
               ? hc_strings_read_bytes(reader, &contents->data, &contents->strings, offset, out + in_table,
                                       size - in_table, err)
               : read_bytes(reader, &contents->data, NULL, offset, out + in_table, size - in_table, err);
}

static h5ckpt_status read_piece(void *context, h5ckpt_error **err)
{
    const struct piece_read *request = context;
    const struct hc_piece *piece = request->piece;
    const struct contents *contents = piece->context;
    struct hc_reader *reader = request->reader;
    h5ckpt_status status = hc_container_open(&reader->h5, err);
    if (status)
        return status;
    const struct hc_box *box = contents->makeup == NUMBERS ? &piece->box : NULL;
    uint64_t offset = request->offset + (box ? 0 : piece->box.offset[0]);
    if (box)
        status = read_bytes(reader, &contents->data, box, offset, request->out, request->size, err);
    else
        status = read_strings(reader, contents, offset, request->out, request->size, err);
    if (request->offset + request->size == piece->size)
        hc_slab_drop(reader, &contents->data, box);
    return status;
}

static h5ckpt_status decode(const h5ckpt_file *file, const struct hc_piece *piece, uint64_t offset,
                            void *buffer, size_t size, h5ckpt_error **err)
{
    struct piece_read request = {file->format_state, piece, offset, buffer, size};
    struct hc_watch watch;
    hc_watch_begin(&watch);
    h5ckpt_status status = hc_watch_end(&watch, hc_hdf5_call(read_piece, &request, err), err);
    return hc_is_damage(status) ? H5CKPT_ERR_CHECKSUM : status;
}

struct piece_listing {
    struct hc_reader *reader;
    const h5ckpt_entry *entry, *chunked;
};

static h5ckpt_status make_chunked_copy(struct hc_reader *reader, const h5ckpt_entry *entry,
                                       const struct hc_dataset *dataset, h5ckpt_error **err)
{
    struct contents *contents = entry->pieces->context;
    h5ckpt_entry *copy = hc_arena_copy(&reader->chunks, entry, 1, sizeof *entry);
    h5ckpt_status status =
        copy ? hc_chunks_list(&reader->h5, dataset, &reader->chunks, copy, err) : hc_nomem(err);
    if (status || !copy->n_pieces)
        return status;
    copy->tree = hc_box_tree_new(&reader->chunks, copy->rank, copy->pieces, copy->n_pieces);
    contents->chunked = copy->tree ? copy : NULL;
    return copy->tree ? H5CKPT_OK : hc_nomem(err);
}

/* The contents change only here, inside hc_hdf5_call, so threads that share the file take turns. */
static h5ckpt_status find_chunked_copy(void *context, h5ckpt_error **err)
{
    struct piece_listing *listing = context;
    const h5ckpt_entry *entry = listing->entry;
    struct contents *contents = entry->pieces->context;
    struct hc_container *h5 = &listing->reader->h5;
    h5ckpt_status status = H5CKPT_OK;
    if (!contents->was_listed) {
        struct hc_dataset dataset;
        if ((status = hc_container_open(h5, err)))
            return status;
        status = hc_dataset_open(h5, contents->data.address, false, &dataset, err);
        if (!status && dataset.element.size == contents->data.element.size &&
            hc_chunks_band_bytes(&dataset) &&
            hc_shape_equal(dataset.rank, dataset.shape, entry->rank, entry->shape))
            status = make_chunked_copy(listing->reader, hc_entry_origin(entry), &dataset, err);
        hc_dataset_close(&dataset);
        contents->was_listed = !status;
    }
    listing->chunked = contents->chunked;
    return status;
}

/* Runs that are shorter than a band would inflate each chunk many times, where a slab keeps it. A piece with
 * checksums is not read by chunks either, since its checksums cover the whole piece. */
static h5ckpt_status list_chunks(const h5ckpt_file *file, const h5ckpt_entry *entry, uint64_t run_bytes,
                                 const h5ckpt_entry **chunked, h5ckpt_error **err)
{
    const struct contents *contents = entry->pieces->context;
    if (!contents->band_bytes || contents->band_bytes > run_bytes || entry->pieces->checksums)
        return H5CKPT_OK;
    struct piece_listing listing = {file->format_state, entry};
    h5ckpt_error *error = NULL;
    struct hc_watch watch;
    hc_watch_begin(&watch);
    h5ckpt_status status = hc_hdf5_call(find_chunked_copy, &listing, &error);
    if (listing.chunked)
        *chunked = listing.chunked;
    /* Reading the piece will meet the damage, if it matters. */
    return hc_watch_end(&watch, hc_error_unless(hc_is_damage(status), status, error, err), err);
}

static const struct hc_decoder decoder = {
    .read = decode, .calling_thread_only = true, .list_chunks = list_chunks};

static h5ckpt_status check_readable(const struct hc_container *h5, const struct hc_tree_tensor *tensor,
                                    h5ckpt_error **err)
{
    if (!tensor->dtype)
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "h5ckpt has no dtype for %s",
                       tensor->data.has_no_shape ? "a dataset with a null dataspace"
                                                 : hc_element_kind(&tensor->data.element));
    h5ckpt_status status = hc_dataset_check_readable(h5, &tensor->data, err);
    return status || !tensor->has_lengths ? status : hc_dataset_check_readable(h5, &tensor->lengths, err);
}

static h5ckpt_status make_piece(h5ckpt_entry *entry, const struct hc_tree_tensor *tensor,
                                struct contents *contents, h5ckpt_error **err)
{
    struct hc_arena *arena = hc_catalog_arena(entry->node->catalog);
    if (tensor->has_lengths) {
        struct hc_values lengths = hc_values_of(&tensor->lengths);
        contents->lengths = hc_arena_copy(arena, &lengths, 1, sizeof lengths);
        if (!contents->lengths)
            return hc_nomem(err);
    }
    bool is_plain = tensor->data.is_plain && !hc_entry_lengths_size(entry);
    struct hc_piece piece = {.address = is_plain ? tensor->data.offset : contents->data.address,
                             .decoder = is_plain || !entry->size ? NULL : &decoder,
                             .context = hc_arena_copy(arena, contents, 1, sizeof *contents)};
    return piece.context ? hc_entry_set_piece(entry, piece, err) : hc_nomem(err);
}

h5ckpt_status hc_pieces_place(struct hc_reader *reader, h5ckpt_entry *entry,
                              const struct hc_tree_tensor *tensor, h5ckpt_error **err)
{
    struct contents contents = {tensor->data.element.dtype == H5CKPT_STRING ? STRINGS
                                : tensor->dtype == H5CKPT_STRING            ? STRING_BYTES
                                                                            : NUMBERS,
                                hc_values_of(&tensor->data)};
    contents.table_size = hc_entry_lengths_size(entry);
    contents.band_bytes = contents.makeup == NUMBERS ? hc_chunks_band_bytes(&tensor->data) : 0;
    if (tensor->dtype)
        entry->size = contents.makeup == STRINGS ? contents.table_size : tensor->size;
    h5ckpt_status status = check_readable(&reader->h5, tensor, err);
    if (!status && contents.makeup == STRINGS)
        status = hc_strings_measure(reader, &contents.data, hc_catalog_arena(entry->node->catalog),
                                    &contents.strings, err);
    if (status)
        return status;
    entry->size += contents.strings.total;
    return make_piece(entry, tensor, &contents, err);
}

h5ckpt_status hc_pieces_copy(h5ckpt_entry *entry, const h5ckpt_entry *saved, h5ckpt_error **err)
{
    entry->size = saved->size;
    entry->flags |= saved->flags & HC_SHARDED;
    h5ckpt_status status = hc_entry_make_pieces(entry, saved->n_pieces, err);
    for (size_t i = 0; !status && i < saved->n_pieces; i++) {
        status = hc_piece_set_place(entry, &entry->pieces[i], &saved->pieces[i], err);
        if (!status)
            status = hc_piece_set_box(entry, &entry->pieces[i], saved->pieces[i].box, err);
    }
    return status;
}

h5ckpt_status hc_pieces_cut_like(h5ckpt_entry *entry, const h5ckpt_entry *saved, h5ckpt_error **err)
{
    const struct hc_piece *whole = entry->pieces;
    h5ckpt_status status = hc_pieces_copy(entry, saved, err);
    for (size_t i = 0; !status && i < entry->n_pieces; i++) {
        struct hc_piece *piece = &entry->pieces[i];
        piece->file = 0;
        piece->chunk = NULL;
        piece->address = whole->address;
        piece->context = whole->context;
        piece->decoder = piece->size == whole->size ? whole->decoder : &decoder;
    }
    return status;
}

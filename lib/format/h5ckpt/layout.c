#include "format/h5ckpt/layout.h"

#include "base/dtype.h"
#include "base/error.h"
#include "storage/publish.h"
#include "transfer/batch.h"

#include <stdlib.h>
#include <string.h>

/* Upper bounds on HDF5's metadata in a part, and the smallest limit that leaves useful room beside it. */
enum { PART_OVERHEAD = 8192, DATASET_OVERHEAD = 384, AXIS_OVERHEAD = 16, LEAST_WHOLE_FILE_LIMIT = 64 << 10 };
enum { MAX_PARTS = 100000 };

h5ckpt_status hc_layout_new(struct hc_layout **out, h5ckpt_error **err)
{
    struct hc_layout *layout = hc_array(1, sizeof *layout);
    h5ckpt_status status = layout ? hc_catalog_init(&layout->catalog, HC_OF_SELECTION, err) : hc_nomem(err);
    if (status) {
        free(layout);
        return status;
    }
    layout->references = 1;
    layout->main.data_end = HC_DATA_START;
    *out = layout;
    return H5CKPT_OK;
}

void hc_layout_release(void *shared)
{
    struct hc_layout *layout = shared;
    if (!layout || atomic_fetch_sub(&layout->references, 1) > 1)
        return;
    for (size_t i = 0; i < layout->parts.count; i++)
        free(layout->parts.items[i].image.metadata);
    free(layout->main.image.metadata);
    free(layout->index.rows[0]);
    free(layout->parts.items);
    free(layout->part_rows.items);
    free(layout->placed.items);
    hc_catalog_free(&layout->catalog);
    free(layout);
}

static bool is_bound_in_shards(const h5ckpt_entry *source)
{
    return source->node->catalog->kind == HC_OF_GRAPH && source->flags & HC_SHARDED &&
           source->dtype != H5CKPT_STRING;
}

static h5ckpt_status outline_shards(h5ckpt_entry *entry, h5ckpt_error **err)
{
    const h5ckpt_entry *source = entry->source;
    h5ckpt_status status = hc_entry_make_pieces(entry, source->n_pieces, err);
    entry->n_pieces = 0;
    for (size_t i = 0; !status && i < source->n_pieces; i++) {
        if (!source->pieces[i].size)
            continue;
        struct hc_piece *piece = &entry->pieces[entry->n_pieces++];
        piece->source = &source->pieces[i];
        status = hc_piece_set_box(entry, piece, source->pieces[i].box, err);
    }
    return status;
}

h5ckpt_status hc_layout_outline(struct hc_layout *layout, bool *sharded, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    *sharded = false;
    for (size_t i = 0; !status && i < layout->catalog.entries.count; i++) {
        h5ckpt_entry *entry = layout->catalog.entries.items[i];
        if (is_bound_in_shards(entry->source)) {
            entry->flags |= HC_SHARDED;
            *sharded = true;
        }
        if (!entry->same_as)
            status =
                entry->flags & HC_SHARDED ? outline_shards(entry, err) : hc_entry_make_pieces(entry, 1, err);
    }
    return status;
}

static uint64_t aligned_address(uint64_t address, const h5ckpt_entry *entry, uint64_t size)
{
    size_t natural = entry->dtype == H5CKPT_STRING ? sizeof(uint64_t) : h5ckpt_dtype_size(entry->dtype);
    address = hc_round_up(address, size < HC_ALIGNMENT ? natural : HC_ALIGNMENT);
    /* malloc's large blocks begin 16 bytes into a page, which is just where reading from such an address is
     * slow. */
    return size > HC_BATCH_BYTES && address % HC_SLOW_COPY_PERIOD == 0 ? address + HC_ALIGNMENT : address;
}

static h5ckpt_status append(struct hc_output *output, const h5ckpt_entry *entry, struct hc_piece *piece,
                            h5ckpt_error **err)
{
    piece->address = aligned_address(output->data_end, entry, piece->size);
    output->data_end = piece->address + piece->size;
    output->count++;
    if (output->data_end > HC_MAX_TENSOR_BYTES * 8)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "the size of the file overflows");
    return H5CKPT_OK;
}

static h5ckpt_status list_placed(struct hc_layout *layout, h5ckpt_error **err)
{
    for (size_t i = 0; i < layout->catalog.entries.count; i++) {
        const h5ckpt_entry *entry = layout->catalog.entries.items[i];
        for (size_t k = 0; !entry->same_as && k < entry->n_pieces; k++) {
            if (entry->pieces[k].size &&
                !HC_APPEND(&layout->placed, (struct hc_placed){entry, &entry->pieces[k]}))
                return hc_nomem(err);
        }
    }
    return H5CKPT_OK;
}

h5ckpt_status hc_layout_place(struct hc_layout *layout, h5ckpt_error **err)
{
    h5ckpt_status status = list_placed(layout, err);
    for (size_t i = 0; !status && i < layout->placed.count; i++)
        status = append(&layout->main, layout->placed.items[i].entry, layout->placed.items[i].piece, err);
    layout->main.data_end = hc_round_up(layout->main.data_end, HC_ALIGNMENT);
    return status;
}

struct cutting {
    struct hc_layout *layout;
    const struct hc_partition *partition;
    uint64_t spent;                    /* of the limit, in the last part */
    HC_VECTOR(struct hc_piece) pieces; /* of the entry in hand */
    h5ckpt_error **err;
};

static bool limits_whole_file(const struct cutting *cutting)
{
    return cutting->partition->max_part_bytes >= LEAST_WHOLE_FILE_LIMIT;
}

static uint64_t overhead_of(const struct cutting *cutting, const h5ckpt_entry *entry)
{
    uint64_t dataset = DATASET_OVERHEAD + AXIS_OVERHEAD * entry->rank;
    return limits_whole_file(cutting) ? 2 * HC_ALIGNMENT + dataset * (entry->dtype == H5CKPT_STRING ? 2 : 1)
                                      : 0;
}

static uint64_t room_for(const struct cutting *cutting, const h5ckpt_entry *entry)
{
    uint64_t limit = cutting->partition->max_part_bytes ? cutting->partition->max_part_bytes : UINT64_MAX;
    return limit - hc_min(limit, cutting->spent + overhead_of(cutting, entry));
}

static h5ckpt_status open_part(struct cutting *cutting)
{
    struct hc_layout *layout = cutting->layout;
    const struct hc_partition *partition = cutting->partition;
    size_t number = layout->parts.count;
    if (number == MAX_PARTS)
        return hc_fail(cutting->err, H5CKPT_ERR_LIMIT,
                       "max_part_bytes of %" PRIu64 " would make more than %d parts",
                       partition->max_part_bytes, MAX_PARTS);
    struct hc_output part = {.data_end = HC_DATA_START};
    if (number)
        part.first = layout->parts.items[number - 1].first + layout->parts.items[number - 1].count;
    struct hc_part_row row = {0};
    struct hc_file_name name =
        hc_part_name(partition->target_name, partition->token, partition->rank, number);
    memcpy(row.name, name.text, strlen(name.text));
    cutting->spent = limits_whole_file(cutting) ? HC_DATA_START + PART_OVERHEAD : 0;
    return HC_APPEND(&layout->part_rows, row) && HC_APPEND(&layout->parts, part) ? H5CKPT_OK
                                                                                 : hc_nomem(cutting->err);
}

/* Places the next run of `whole` from item *done on. A run is only cut if an empty part cannot hold it. */
static h5ckpt_status place_run(struct cutting *cutting, const h5ckpt_entry *entry,
                               const struct hc_piece *whole, uint64_t *done)
{
    struct hc_layout *layout = cutting->layout;
    struct hc_grid grid = hc_entry_grid(entry);
    struct hc_box_buffer run;
    uint64_t count =
        hc_box_next_run(grid.rank, whole->box, *done, whole->size / grid.item_size - *done, &run);
    h5ckpt_status status = H5CKPT_OK;
    if (!layout->parts.count || count * grid.item_size > room_for(cutting, entry))
        status = open_part(cutting);
    if (status)
        return status;
    uint64_t least = hc_max(*done ? 0 : hc_entry_lengths_size(entry), 1);
    uint64_t most = hc_max(room_for(cutting, entry) / grid.item_size, least);
    *done += hc_box_next_run(grid.rank, whole->box, *done, hc_min(count, most), &run);
    if (!HC_APPEND(&cutting->pieces,
                   (struct hc_piece){.file = (uint32_t)layout->parts.count, .source = whole->source}))
        return hc_nomem(cutting->err);
    struct hc_piece *piece = &cutting->pieces.items[cutting->pieces.count - 1];
    status = hc_piece_set_box(entry, piece, hc_box_of(&run), cutting->err);
    cutting->spent += piece->size + overhead_of(cutting, entry);
    return status ? status : append(&layout->parts.items[piece->file - 1], entry, piece, cutting->err);
}

static h5ckpt_status cut_entry(struct cutting *cutting, h5ckpt_entry *entry)
{
    h5ckpt_status status = H5CKPT_OK;
    cutting->pieces.count = 0;
    for (size_t i = 0; i < entry->n_pieces; i++) {
        for (uint64_t done = 0; !status && done * hc_entry_grid(entry).item_size < entry->pieces[i].size;)
            status = place_run(cutting, entry, &entry->pieces[i], &done);
    }
    if (status || !cutting->pieces.count)
        return status;
    entry->n_pieces = (uint32_t)cutting->pieces.count;
    entry->pieces = hc_arena_copy(hc_catalog_arena(&cutting->layout->catalog), cutting->pieces.items,
                                  entry->n_pieces, sizeof *entry->pieces);
    if (entry->n_pieces > 1)
        entry->flags &= (uint16_t)~HC_TEXT;
    return entry->pieces ? H5CKPT_OK : hc_nomem(cutting->err);
}

h5ckpt_status hc_layout_place_in_parts(struct hc_layout *layout, const struct hc_partition *partition,
                                       h5ckpt_error **err)
{
    struct cutting cutting = {.layout = layout, .partition = partition, .err = err};
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < layout->catalog.entries.count; i++) {
        h5ckpt_entry *entry = layout->catalog.entries.items[i];
        if (entry->same_as)
            entry->flags = entry->same_as->flags;
        else
            status = cut_entry(&cutting, entry);
    }
    free(cutting.pieces.items);
    if (!status)
        status = list_placed(layout, err);
    for (size_t i = 0; !status && i < layout->parts.count; i++) {
        struct hc_output *part = &layout->parts.items[i];
        part->image.start = part->data_end = hc_round_up(part->data_end, HC_ALIGNMENT);
        status = hc_image_of_part(layout->placed.items + part->first, part->count, &part->image, err);
        layout->part_rows.items[i].size = part->image.end;
    }
    layout->token = layout->parts.count ? partition->token : 0;
    return status;
}

static bool same_structure(const struct hc_index *a, const struct hc_index *b)
{
    return !memcmp(a->counts, b->counts, sizeof a->counts) &&
           !memcmp(a->rows[0], b->rows[0], hc_table_offset(a->counts, HC_TABLE_CHECKSUMS));
}

h5ckpt_status hc_layout_finish(struct hc_layout *layout, const struct hc_layout *earlier, h5ckpt_error **err)
{
    h5ckpt_status status = hc_index_encode(&layout->catalog, layout->part_rows.items, layout->part_rows.count,
                                           &layout->index, err);
    if (status)
        return status;
    struct hc_image *image = &layout->main.image;
    if (!earlier || !same_structure(&layout->index, &earlier->index)) {
        image->start = layout->main.data_end + hc_table_offset(layout->index.counts, HC_TABLE_COUNT);
        return hc_image_of_main(&layout->catalog, &layout->index, layout->main.data_end, image, err);
    }
    *image = earlier->main.image;
    image->metadata = hc_aligned(image->end - image->start);
    if (!image->metadata)
        return hc_nomem(err);
    memcpy(image->metadata, earlier->main.image.metadata, image->end - image->start);
    return H5CKPT_OK;
}

#include "native/write/layout.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/hash.h"
#include "hdf5/build/mappings.h"
#include "native/write/cutter.h"
#include "transfer/batch.h"

#include <stdlib.h>
#include <string.h>

/* Upper bounds on HDF5's metadata in a part. */
enum { PART_OVERHEAD = 8192, DATASET_OVERHEAD = 384, AXIS_OVERHEAD = 16 };
/* A chunk that does not shrink after all grows a little, and each is a dataset. */
enum { CHUNK_OVERHEAD = 512, SHARE_FOR_CHUNKS = 128 };
enum { MAX_PARTS = 100000, LEAST_LARGE_BYTES = 4 << 10 };

void hc_layout_free(void *own)
{
    struct hc_layout *layout = own;
    if (!layout)
        return;
    hc_images_release(layout->part_images);
    hc_images_release(layout->main_image);
    free(layout->index.rows[0]);
    free(layout->linked.items);
    free(layout->parts.items);
    free(layout);
}

bool hc_is_large_tensor(const h5ckpt_entry *entry)
{
    return entry->dtype != H5CKPT_STRING && entry->size >= LEAST_LARGE_BYTES;
}

/* Pieces are placed group by group, and two groups never share a part. An incremental save keeps unchanged
 * pieces apart from changed ones. It also keeps large tensors apart from small ones and strings, since a
 * change to any of those rules out linking its part. Any other save has one group. */
enum { N_GROUPS = 4 };

static unsigned group_of(const struct hc_layout *layout, const h5ckpt_entry *entry,
                         const struct hc_piece *piece)
{
    return (layout->is_incremental && !hc_is_large_tensor(entry) ? 2 : 0) + piece->is_settled;
}

static uint32_t count_saved_ranks(const struct hc_layout *layout)
{
    return layout->saved_by_ranks ? (uint32_t)hc_min(layout->saved_by_ranks->stamp.n_ranks, MAX_PARTS) : 1;
}

uint32_t hc_layout_saved_rank(const struct hc_layout *layout, const h5ckpt_file *file, uint32_t number)
{
    uint32_t rank = layout->saved_by_ranks && number ? hc_rank_in_part_name(hc_stored_name(file, number)) : 0;
    return rank < count_saved_ranks(layout) ? rank : 0;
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
        piece->bound_shard = (uint32_t)i + 1;
        status = hc_piece_set_box(entry, piece, source->pieces[i].box, err);
    }
    return status;
}

h5ckpt_status hc_layout_outline(struct hc_catalog *selection, bool *sharded, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    *sharded = false;
    for (size_t i = 0; !status && i < selection->entries.count; i++) {
        h5ckpt_entry *entry = selection->entries.items[i];
        if (is_bound_in_shards(entry->source))
            entry->flags |= HC_SHARDED;
        *sharded |= entry->flags & HC_SHARDED;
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

h5ckpt_status hc_layout_append(struct hc_output *output, struct hc_placed placed, h5ckpt_error **err)
{
    struct hc_piece *piece = placed.piece;
    piece->address = aligned_address(output->data_end, placed.entry, piece->size);
    output->data_end = piece->address + piece->size;
    output->count++;
    if (output->data_end > HC_MAX_SAVED_BYTES)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "the size of the file overflows");
    return H5CKPT_OK;
}

static bool is_shared(const struct hc_layout *layout, const struct hc_piece *piece)
{
    return piece->file && piece->file <= layout->linked.count;
}

static h5ckpt_status list_placed(struct hc_plan *plan, unsigned group, h5ckpt_error **err)
{
    for (size_t i = 0; i < plan->selection.entries.count; i++) {
        const h5ckpt_entry *entry = plan->selection.entries.items[i];
        for (size_t k = 0; !entry->same_as && k < entry->n_pieces; k++) {
            struct hc_piece *piece = &entry->pieces[k];
            hc_placed_list *list = is_shared(plan->layout, piece) ? &plan->shared : &plan->placed;
            if (piece->size && group_of(plan->layout, entry, piece) == group &&
                !HC_APPEND(list, (struct hc_placed){entry, piece}))
                return hc_nomem(err);
        }
    }
    return H5CKPT_OK;
}

h5ckpt_status hc_layout_place(struct hc_plan *plan, h5ckpt_error **err)
{
    struct hc_layout *layout = plan->layout;
    layout->main.data_end = HC_DATA_START;
    h5ckpt_status status = list_placed(plan, 0, err);
    for (size_t i = 0; !status && i < plan->placed.count; i++)
        status = hc_layout_append(&layout->main, plan->placed.items[i], err);
    layout->main.data_end = hc_round_up(layout->main.data_end, HC_ALIGNMENT);
    return status;
}

/* The part that takes a rank's next pieces. */
struct filling {
    size_t number;  /* 1 + its place among those to be written, or 0 */
    uint64_t spent; /* of the limit */
};

struct cutting {
    struct hc_layout *layout;
    uint64_t max_part_bytes;
    unsigned group;           /* of the pieces that are placed now */
    struct filling *fillings; /* for that group, by saved rank */
};

static bool limits_whole_file(const struct cutting *cutting)
{
    return cutting->max_part_bytes >= HC_LEAST_WHOLE_FILE_LIMIT;
}

static uint64_t overhead_of(const struct cutting *cutting, const h5ckpt_entry *entry)
{
    uint64_t dataset = DATASET_OVERHEAD + AXIS_OVERHEAD * entry->rank;
    if (cutting->layout->may_compress)
        dataset += CHUNK_OVERHEAD;
    return limits_whole_file(cutting) ? 2 * HC_ALIGNMENT + dataset * (entry->dtype == H5CKPT_STRING ? 2 : 1)
                                      : 0;
}

static uint64_t room_for(const struct cutting *cutting, const struct filling *filling,
                         const h5ckpt_entry *entry)
{
    uint64_t limit = cutting->max_part_bytes ? cutting->max_part_bytes : UINT64_MAX;
    limit -= cutting->layout->may_compress ? limit / SHARE_FOR_CHUNKS : 0;
    return limit - hc_min(limit, filling->spent + overhead_of(cutting, entry));
}

static h5ckpt_status open_part(struct cutting *cutting, uint32_t rank, h5ckpt_error **err)
{
    struct hc_layout *layout = cutting->layout;
    size_t number = layout->parts.count;
    if (number == MAX_PARTS)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "max_part_bytes of %" PRIu64 " would make more than %d parts",
                       cutting->max_part_bytes, MAX_PARTS);
    struct hc_output part = {.data_end = HC_DATA_START, .saved_rank = rank};
    cutting->fillings[rank] =
        (struct filling){number + 1, limits_whole_file(cutting) ? HC_DATA_START + PART_OVERHEAD : 0};
    return HC_APPEND(&layout->parts, part) ? H5CKPT_OK : hc_nomem(err);
}

/* Places the next run of `whole` from item *done on. A run is only cut if an empty part cannot hold it. */
static h5ckpt_status place_run(struct cutting *cutting, struct hc_cutter *cutter,
                               const struct hc_piece *whole, uint64_t *done)
{
    const h5ckpt_entry *entry = cutter->entry;
    struct hc_layout *layout = cutting->layout;
    struct hc_grid grid = hc_entry_grid(entry);
    struct hc_box_buffer run;
    uint64_t count =
        hc_box_next_run(grid.rank, whole->box, *done, whole->size / grid.item_size - *done, &run);
    uint32_t saved_in = whole->bound_shard ? entry->source->pieces[whole->bound_shard - 1].file : 0;
    uint32_t rank = hc_layout_saved_rank(layout, layout->saved_by_ranks, saved_in);
    struct filling *filling = &cutting->fillings[rank];
    h5ckpt_status status = H5CKPT_OK;
    if (!filling->number || count * grid.item_size > room_for(cutting, filling, entry))
        status = open_part(cutting, rank, cutter->err);
    if (status)
        return status;
    uint64_t least = hc_max(*done ? 0 : hc_entry_lengths_size(entry), 1);
    uint64_t most = hc_max(room_for(cutting, filling, entry) / grid.item_size, least);
    struct hc_piece fields = {.file = (uint32_t)(layout->linked.count + filling->number),
                              .is_settled = whole->is_settled};
    if ((status = hc_cutter_cut(cutter, whole, done, hc_min(count, most), fields)))
        return status;
    struct hc_piece *piece = &cutter->pieces.items[cutter->pieces.count - 1];
    filling->spent += piece->size + overhead_of(cutting, entry);
    return hc_layout_append(&layout->parts.items[filling->number - 1], (struct hc_placed){entry, piece},
                            cutter->err);
}

static h5ckpt_status place_piece(void *context, struct hc_cutter *cutter, const struct hc_piece *piece)
{
    struct cutting *cutting = context;
    if (piece->file || !piece->size || group_of(cutting->layout, cutter->entry, piece) != cutting->group)
        return hc_cutter_keep(cutter, *piece);
    h5ckpt_status status = H5CKPT_OK;
    for (uint64_t done = 0; !status && done * hc_entry_grid(cutter->entry).item_size < piece->size;)
        status = place_run(cutting, cutter, piece, &done);
    return status;
}

h5ckpt_status hc_layout_place_in_parts(struct hc_plan *plan, uint64_t max_part_bytes, h5ckpt_error **err)
{
    struct hc_layout *layout = plan->layout;
    h5ckpt_status status = H5CKPT_OK;
    unsigned n_groups = layout->is_incremental ? N_GROUPS : 1;
    for (unsigned group = 0; !status && group < n_groups; group++) {
        struct cutting cutting = {layout, max_part_bytes, group,
                                  hc_array(count_saved_ranks(layout), sizeof *cutting.fillings)};
        status = cutting.fillings ? hc_recut(&plan->selection, place_piece, &cutting, err) : hc_nomem(err);
        free(cutting.fillings);
    }
    for (unsigned group = 0; !status && group < n_groups; group++)
        status = list_placed(plan, group, err);
    /* Only the parts of several ranks are filled side by side. */
    if (!status && layout->saved_by_ranks)
        HC_SORT(&plan->placed, hc_by_place);
    layout->main.data_end = HC_DATA_START;
    for (size_t i = 0, first = 0; i < layout->parts.count; first += layout->parts.items[i++].count) {
        layout->parts.items[i].first = first;
        layout->parts.items[i].data_end = hc_round_up(layout->parts.items[i].data_end, HC_ALIGNMENT);
    }
    return status;
}

/* `number` is whatever else the images depend on. The seed differs from run to run, so that a file cannot
 * bring a structure that was chosen to collide. */
static XXH128_hash_t key_of(const struct hc_index *index, enum hc_table first, enum hc_table last,
                            uint64_t number)
{
    static const char seed_source;
    XXH128_hash_t hashes[HC_TABLE_COUNT + 1] = {[HC_TABLE_COUNT] = {number, index->counts[HC_TABLE_PARTS]}};
    for (enum hc_table table = first; table <= last; table++)
        hashes[table] = XXH3_128bits_withSeed(index->rows[table], index->counts[table] * hc_row_size(table),
                                              (uintptr_t)&seed_source);
    return XXH3_128bits(hashes, sizeof hashes);
}

struct hc_part_row hc_layout_part_row(const struct hc_save *save, const struct hc_layout *layout,
                                      size_t number)
{
    if (number < layout->linked.count)
        return layout->linked.items[number];
    struct hc_part_row row = {0};
    number -= layout->linked.count;
    uint32_t rank = save->team ? save->team->rank : layout->parts.items[number].saved_rank;
    struct hc_file_name name = hc_part_name(save->publication.name, save->publication.token, rank, number);
    memcpy(row.name, name.text, strlen(name.text));
    return row;
}

static uint64_t hash_name_sizes(const struct hc_save *save, const struct hc_layout *layout)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < layout->linked.count + layout->parts.count; i++) {
        size_t size = hc_mapped_name_size(hc_layout_part_row(save, layout, i).name);
        hash = XXH3_64bits_withSeed(&size, sizeof size, hash);
    }
    return hash;
}

bool hc_layout_suits_target(const struct hc_plan *plan, const struct hc_save *save)
{
    const struct hc_layout *layout = plan->layout;
    return layout->name_sizes == hash_name_sizes(save, layout);
}

h5ckpt_status hc_layout_finish(struct hc_save *save, const struct hc_plan *earlier, h5ckpt_error **err)
{
    struct hc_plan *plan = save->plan;
    struct hc_layout *layout = plan->layout;
    const struct hc_layout *old = earlier ? earlier->layout : &(struct hc_layout){0};
    h5ckpt_status status = hc_index_encode(&plan->selection, NULL, layout->linked.count + layout->parts.count,
                                           &layout->index, err);
    if (status)
        return status;
    layout->name_sizes = hash_name_sizes(save, layout);
    /* A part shows neither nodes nor metadata. */
    XXH128_hash_t parts_key = key_of(&layout->index, HC_TABLE_TENSORS, HC_TABLE_DIMS, layout->parts.count);
    XXH128_hash_t main_key = key_of(&layout->index, HC_TABLE_NODES, HC_TABLE_TEXT, layout->name_sizes);
    /* The images of a compressed save depend on its values, and a team's main file on the other ranks. */
    layout->part_images = layout->may_compress
                              ? hc_images_new(layout->parts.count)
                              : hc_image_cache_find(parts_key, old->part_images, layout->parts.count);
    layout->main_image = layout->may_compress || save->team
                             ? hc_images_new(1)
                             : hc_image_cache_find(main_key, old->main_image, 1);
    return layout->part_images && layout->main_image ? H5CKPT_OK : hc_nomem(err);
}

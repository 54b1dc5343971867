#include "transfer/fetch.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/hash.h"
#include "catalog/lookup.h"
#include "codec/special.h"
#include "graph/graph.h"
#include "transfer/read.h"
#include "transfer/view.h"

#include <stdlib.h>
#include <string.h>

const struct hc_piece *hc_bound_piece(const struct hc_write *write)
{
    const h5ckpt_entry *source = write->entry->source;
    if (write->piece->bound_shard)
        return &source->pieces[write->piece->bound_shard - 1];
    return source->n_pieces == 1 ? source->pieces : NULL;
}

static const char *ready_bytes(const h5ckpt_entry *entry, const struct hc_piece *piece)
{
    const h5ckpt_entry *source = entry->source;
    if (source->node->catalog->kind != HC_OF_GRAPH || source->dtype != entry->dtype || !piece->size)
        return NULL;
    if (entry->dtype == H5CKPT_STRING)
        return (const char *)hc_binding_of(source)->packed + piece->box.offset[0];
    const struct hc_piece *bound = hc_bound_piece(&(struct hc_write){entry, piece});
    if (!bound || !bound->view->contiguous)
        return NULL;
    /* A piece is cut from its source as one run of elements. */
    return bound->view->data + hc_distance(entry->rank, bound->view->strides, bound->box, piece->box);
}

struct hc_write hc_write_of(struct hc_placed placed, uint64_t *checksums)
{
    return (struct hc_write){placed.entry, placed.piece, ready_bytes(placed.entry, placed.piece), checksums,
                             placed.is_repeat};
}

static struct hc_window window_of(const struct hc_source *source, const struct hc_write *write,
                                  const struct hc_piece *bound)
{
    struct hc_window window = hc_window_of(write->entry->source, bound);
    window.allow_overflow = source->allow_overflow;
    /* Values that are checked are needed at once. */
    window.copies = source->require_finite ? NULL : source->copies;
    return window;
}

static h5ckpt_status gather(const struct hc_source *source, const struct hc_write *write, uint64_t first,
                            uint64_t count, char *out, h5ckpt_error **err)
{
    const h5ckpt_entry *entry = write->entry, *from = entry->source;
    const struct hc_piece *only = hc_bound_piece(write);
    if (source->panel && only && count && hc_is_saved_by_panels(hc_window_of(from, only)))
        return hc_panel_get(source->panel, window_of(source, write, only),
                            hc_box_position(entry->rank, only->box, write->piece->box.offset) + first, count,
                            out, entry->dtype, err);
    /* A piece within one bound shard need not be held against the others. */
    const struct hc_piece *pieces = only ? only : from->pieces, *end = pieces + (only ? 1 : from->n_pieces);
    h5ckpt_status status = H5CKPT_OK;
    for (uint64_t done = 0; !status && done < count;) {
        struct hc_box_buffer run;
        char *dense = out + done * h5ckpt_dtype_size(entry->dtype);
        done += hc_box_next_run(entry->rank, write->piece->box, first + done, count - done, &run);
        for (const struct hc_piece *bound = pieces; !status && bound < end; bound++)
            status = hc_window_move(window_of(source, write, bound), HC_OUT_OF_VIEW, hc_box_of(&run), dense,
                                    entry->dtype, err);
    }
    return status;
}

h5ckpt_status hc_check_finite(const struct hc_source *source, const struct hc_write *write, uint64_t offset,
                              const char *bytes, size_t size, h5ckpt_error **err)
{
    struct hc_grid grid = hc_entry_grid(write->entry);
    size_t count = size / grid.item_size;
    size_t bad =
        source->require_finite ? hc_first_special(bytes, count, grid.dtype, HC_NAN_OR_INFINITY) : count;
    if (bad == count)
        return H5CKPT_OK;
    struct hc_box_buffer element;
    hc_box_next_run(grid.rank, write->piece->box, offset / grid.item_size + bad, 1, &element);
    return hc_fail(err, H5CKPT_ERR_NOT_FINITE,
                   "%s: expected finite values, found NaN or infinity at index %s",
                   hc_key_label(write->entry).text, hc_shape_label(grid.rank, element.offset).text);
}

static h5ckpt_status read_source(const struct hc_source *source, const struct hc_write *write, uint64_t first,
                                 uint64_t count, h5ckpt_dtype dtype, void *out, h5ckpt_error **err)
{
    struct hc_read_options options = {.progress = &(struct hc_progress){0},
                                      .verify = source->verify,
                                      .single_thread = true,
                                      .pace = source->room || !source->pace.is_direct ? &source->pace : NULL,
                                      .room = source->room,
                                      .allow_overflow = source->allow_overflow};
    h5ckpt_status status = hc_transfer_read_run(source->file, write->entry->source, write->piece->box, first,
                                                count, dtype, out, &options, err);
    if (status)
        hc_error_prefix(err, "%s", source->file->path);
    return status;
}

/* Most tensors are finite throughout, so the values before the cast are read again only where some are not.
 */
static h5ckpt_status count_overflows(const struct hc_source *source, const struct hc_write *write,
                                     uint64_t first, uint64_t count, const void *cast, h5ckpt_error **err)
{
    h5ckpt_dtype from = write->entry->source->dtype, to = write->entry->dtype;
    size_t after = source->overflows && source->allow_overflow && from != to && !write->is_repeat
                       ? hc_count_special(cast, count, to, HC_NAN_OR_INFINITY)
                       : 0;
    if (!after)
        return H5CKPT_OK;
    void *before = hc_aligned(count * h5ckpt_dtype_size(from));
    h5ckpt_status status =
        before ? read_source(source, write, first, count, from, before, err) : hc_nomem(err);
    if (!status)
        source->overflows[write->entry->index] +=
            after - hc_count_special(before, count, from, HC_NAN_OR_INFINITY);
    free(before);
    return status;
}

h5ckpt_status hc_fetch(const struct hc_source *source, const struct hc_write *write, uint64_t offset,
                       void *out, size_t size, h5ckpt_error **err)
{
    struct hc_grid grid = hc_entry_grid(write->entry);
    uint64_t first = offset / grid.item_size, count = size / grid.item_size;
    h5ckpt_status status = H5CKPT_OK;
    if (write->bytes) {
        memcpy(out, write->bytes + offset, size);
    } else if (source->file) {
        status = read_source(source, write, first, count, grid.dtype, out, err);
        if (!status)
            status = count_overflows(source, write, first, count, out, err);
    } else if ((status = gather(source, write, first, count, out, err))) {
        hc_error_prefix(err, "%s", hc_key_label(write->entry->source).text);
    }
    return status || !size ? status : hc_check_finite(source, write, offset, out, size, err);
}

struct hc_pace hc_joint_pace(const struct hc_source *source, struct hc_pace pace)
{
    /* Each tensor of a batch is fetched by a request of its own, so a server gets more and smaller batches.
     */
    bool is_far = source->pace.depth && !source->pace.is_direct;
    return (struct hc_pace){hc_max(source->pace.batch_bytes / (is_far ? 4 : 1), pace.batch_bytes), 0,
                            (unsigned)hc_max(source->pace.depth << is_far, pace.depth),
                            source->pace.is_direct || pace.is_direct};
}

struct hc_batching hc_batching_of(const struct hc_source *source, const struct hc_write *write)
{
    if (write->bytes || !write->piece->size)
        return (struct hc_batching){HC_DIRECT_BATCH_BYTES};
    const h5ckpt_entry *from = write->entry->source;
    const struct hc_piece *only = hc_bound_piece(write), *pieces = only ? only : from->pieces;
    /* Few chunks of the source then lie in two batches, and are inflated twice. */
    h5ckpt_device *device = NULL;
    bool is_wide = !only || only->chunk || (only->decoder && only->decoder->prefers_long_reads),
         is_pinned = false;
    size_t count = only || (pieces && pieces->chunk) ? 1 : from->n_pieces;
    for (const struct hc_piece *piece = pieces; piece < pieces + count; piece++) {
        if (source->file) {
            is_pinned |= hc_piece_needs_calling_thread(source->file, piece);
        } else if (piece->size) {
            device = device ? device : piece->view->device;
            is_pinned |=
                piece->view->device ? hc_is_saved_by_panels(hc_window_of(from, piece)) : !piece->view->data;
            is_wide |= hc_window_is_transposed(hc_window_of(from, piece));
        }
    }
    return (struct hc_batching){is_wide ? HC_WIDE_BATCH_BYTES : HC_DIRECT_BATCH_BYTES, is_pinned, device};
}

bool hc_batches_add_writes(struct hc_batches *plan, const struct hc_source *source,
                           const struct hc_write *writes, size_t count)
{
    bool planned = true;
    for (size_t i = 0; planned && i < count; i++)
        planned = hc_batches_add(plan, i, writes[i].piece, 0, writes[i].piece->size,
                                 hc_batching_of(source, &writes[i]));
    return planned;
}

void hc_look_for_nan(const struct hc_source *source, const struct hc_write *write, const char *block,
                     size_t size)
{
    if (source->found_nan && !*source->found_nan && hc_has_special(block, size, write->entry->dtype, HC_NAN))
        *source->found_nan = true;
}

void hc_hash_span(const struct hc_source *source, const struct hc_write *write, struct hc_span span,
                  const char *bytes)
{
    for (size_t at = 0; at < span.size; at += HC_BLOCK_BYTES) {
        size_t size = hc_min(span.size - at, HC_BLOCK_BYTES);
        if (write->checksums)
            write->checksums[(span.offset + at) / HC_BLOCK_BYTES] = XXH3_64bits(bytes + at, size);
        hc_look_for_nan(source, write, bytes + at, size);
    }
}

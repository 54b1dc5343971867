/* Only the header counts the tables' rows, but each count also follows from the tables before it. So every
 * aligned address is tried as the start of the index, and the summary's checksum decides. */
#include "index/search.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

/* The block checksums take 1/2,048 of a file, so a very large file's window may pass the usual limit. */
enum { FIRST_WINDOW = 1 << 20, USUAL_WINDOW_LIMIT = 256 << 20, FILE_BYTES_PER_WINDOW_BYTE = 512 };
/* Tensors can look like the start of an index at every address, so the tries share one allowance. */
enum { PASSES_OVER_WINDOW = 8 };

struct attempt {
    char *bytes;
    uint64_t size;
    uint64_t *allowance; /* in bytes */
    struct hc_index index;
    uint64_t n_strings; /* in the text table */
};

/* Points the table's rows at their place, if all tables so far fit. */
static bool reach(struct attempt *attempt, enum hc_table table)
{
    if (!hc_index_fits(attempt->index.counts, attempt->size))
        return false;
    attempt->index.rows[table] = attempt->bytes + hc_table_offset(attempt->index.counts, table);
    return true;
}

static bool spend(struct attempt *attempt, uint64_t bytes)
{
    *attempt->allowance -= hc_min(bytes, *attempt->allowance);
    return *attempt->allowance != 0;
}

/* What follows the nodes, be it padding or the root's first edge, begins with 0 and so ends the run of ids.
 */
static bool count_nodes(struct attempt *attempt)
{
    const struct hc_node_row *rows = (const void *)attempt->bytes;
    uint64_t *counts = attempt->index.counts, id = 0,
             most = hc_min(attempt->size / sizeof *rows, H5CKPT_MAX_COUNT);
    for (; id < most && (rows[id].id == id || (id && rows[id].id == HC_UNUSED_ID)); id++) {
        counts[HC_TABLE_EDGES] += rows[id].children;
        counts[HC_TABLE_TENSORS] += rows[id].tensors;
        attempt->n_strings += 2 * (uint64_t)rows[id].metadata;
    }
    counts[HC_TABLE_NODES] = id;
    return id && spend(attempt, id * sizeof *rows) && reach(attempt, HC_TABLE_NODES);
}

static bool count_from_edges(struct attempt *attempt)
{
    if (!reach(attempt, HC_TABLE_EDGES))
        return false;
    const uint64_t *counts = attempt->index.counts;
    const struct hc_edge_row *row = attempt->index.rows[HC_TABLE_EDGES];
    for (uint64_t i = 0; i < counts[HC_TABLE_EDGES]; i++, row++) {
        if (row->child >= counts[HC_TABLE_NODES] || !spend(attempt, sizeof *row))
            return false;
        attempt->n_strings += row->name[HC_INLINE_NAME - 1] != 0;
    }
    return true;
}

static bool count_from_tensors(struct attempt *attempt)
{
    uint64_t *counts = attempt->index.counts;
    if (counts[HC_TABLE_TENSORS] > H5CKPT_MAX_COUNT || !reach(attempt, HC_TABLE_TENSORS))
        return false;
    const struct hc_tensor_row *row = attempt->index.rows[HC_TABLE_TENSORS];
    for (uint64_t i = 0; i < counts[HC_TABLE_TENSORS]; i++, row++) {
        if (!row->dtype || row->node >= counts[HC_TABLE_NODES] || row->rank > H5CKPT_MAX_RANK ||
            !spend(attempt, sizeof *row))
            return false;
        uint64_t axes = row->dtype == H5CKPT_STRING ? 1 : row->rank;
        uint64_t per_piece =
            (row->flags & HC_ROW_BOXED ? 2 * axes : 0) + (row->flags & HC_ROW_COMPRESSED ? 2 : 0);
        counts[HC_TABLE_PIECES] += row->pieces;
        counts[HC_TABLE_DIMS] += row->rank + row->pieces * per_piece;
        attempt->n_strings += row->name[HC_INLINE_NAME - 1] != 0;
    }
    return true;
}

static bool count_from_pieces(struct attempt *attempt)
{
    if (!reach(attempt, HC_TABLE_PIECES))
        return false;
    uint64_t *counts = attempt->index.counts;
    const struct hc_piece_row *row = attempt->index.rows[HC_TABLE_PIECES];
    for (uint64_t i = 0; i < counts[HC_TABLE_PIECES]; i++, row++) {
        counts[HC_TABLE_PARTS] = hc_max(counts[HC_TABLE_PARTS], row->file);
        counts[HC_TABLE_CHECKSUMS] += hc_ceil_div(row->size, HC_BLOCK_BYTES);
        if (counts[HC_TABLE_CHECKSUMS] > attempt->size || !spend(attempt, sizeof *row))
            return false;
    }
    return true;
}

static bool count_text(struct attempt *attempt)
{
    if (!reach(attempt, HC_TABLE_TEXT))
        return false;
    const char *start = attempt->index.rows[HC_TABLE_TEXT], *at = start,
               *end = attempt->bytes + attempt->size;
    for (uint64_t i = 0; i < attempt->n_strings; i++) {
        size_t left = (size_t)(end - at), length = strnlen(at, left);
        if (!spend(attempt, length + 1) || length == left)
            return false;
        at += length + 1;
    }
    attempt->index.counts[HC_TABLE_TEXT] = (uint64_t)(at - start);
    return true;
}

static bool is_index(struct attempt *attempt)
{
    attempt->index.counts[HC_TABLE_SUMMARY] = 1;
    if (!count_nodes(attempt) || !count_from_edges(attempt) || !count_from_tensors(attempt) ||
        !count_from_pieces(attempt) || !count_text(attempt) || !reach(attempt, HC_TABLE_SUMMARY))
        return false;
    hc_index_attach(&attempt->index, attempt->bytes);
    const struct hc_summary_row *summary = attempt->index.rows[HC_TABLE_SUMMARY];
    return summary->version && spend(attempt, hc_table_offset(attempt->index.counts, HC_TABLE_COUNT)) &&
           hc_index_checksum(&attempt->index) == summary->checksum;
}

/* Searches backwards, since a tensor may hold a whole checkpoint, and the index lies after all tensors. */
static bool search_window(char *window, uint64_t size, struct hc_index *index)
{
    uint64_t allowance = PASSES_OVER_WINDOW * size;
    for (uint64_t end = size / HC_ALIGNMENT * HC_ALIGNMENT; end && allowance; end -= HC_ALIGNMENT) {
        struct attempt attempt = {window + end - HC_ALIGNMENT, size - end + HC_ALIGNMENT, &allowance};
        if (is_index(&attempt)) {
            *index = attempt.index;
            memmove(window, attempt.bytes, hc_table_offset(index->counts, HC_TABLE_COUNT));
            hc_index_attach(index, window);
            return true;
        }
    }
    return false;
}

h5ckpt_status hc_index_search(const h5ckpt_file *file, struct hc_index *index, h5ckpt_error **err)
{
    *index = (struct hc_index){0};
    uint64_t end = hc_stored_size(file, 0);
    uint64_t limit = hc_min(end, hc_max(USUAL_WINDOW_LIMIT, end / FILE_BYTES_PER_WINDOW_BYTE));
    for (uint64_t wanted = FIRST_WINDOW, size = 0; size < limit; wanted *= 4) {
        size = end - (end - hc_min(wanted, limit)) / HC_ALIGNMENT * HC_ALIGNMENT;
        char *window = hc_aligned(size);
        h5ckpt_status status = window ? hc_file_read(file, 0, end - size, window, size, err) : hc_nomem(err);
        if (!status && search_window(window, size, index))
            return H5CKPT_OK;
        free(window);
        if (status)
            return status;
    }
    return H5CKPT_OK;
}

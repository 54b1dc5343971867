/* Files whose seal holds but whose header or index is wrong: one for each reason to refuse. */
#include "base/hash.h"
#include "compare.h"
#include "index/header.h"

#include <stddef.h>

struct forgery {
    char *bytes;
    struct hc_header *header;
    struct hc_index index;
};

#define LONG_NAME "a name that does not fit in its row"

/* Tensors: 0 w, 1 tied to it, 2 text, 3 with a long name, 4 in two shards if there are parts.
 * dims: 2 3, 2 3, 1, 4, then the boxes 0 2, 2 2. */
static struct forgery begin(bool with_parts)
{
    static float weight[6];
    static int32_t cells[4], other[1];
    static h5ckpt_bytes text = {"hello", 5};
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *root = h5ckpt_root(graph), *child = h5ckpt_child(root, "child");
    H5CKPT_BIND(root, "w", weight, 2, 3);
    H5CKPT_BIND(root, "tied", weight, 2, 3);
    h5ckpt_bind_bytes(root, "text", &text);
    H5CKPT_BIND(child, LONG_NAME, other, 1);
    h5ckpt_set_metadata(child, "k", "v");
    for (uint64_t at = 0; with_parts && at < 4; at += 2)
        h5ckpt_bind_tensor(child, "cells",
                           TENSOR(.dtype = H5CKPT_I32, .rank = 1, .shape = SHAPE(4), .offset = &at,
                                  .extent = SHAPE(2), .data = cells + at));
    OK(h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.max_part_bytes = with_parts ? 32 : 0), ERR));
    struct forgery forgery = {read_file("a.h5", NULL)};
    forgery.header = (struct hc_header *)forgery.bytes;
    memcpy(forgery.index.counts, forgery.header->counts, sizeof forgery.index.counts);
    hc_index_attach(&forgery.index, forgery.bytes + forgery.header->data_end);
    return forgery;
}

static void reseal(struct forgery forgery)
{
    struct hc_header *header = forgery.header;
    size_t head = HC_DATA_START - HC_HEADER_BYTES, tail = header->file_size - header->data_end;
    struct hc_summary_row *summary = forgery.index.rows[HC_TABLE_SUMMARY];
    header->summary.checksum = summary->checksum = hc_index_checksum(&forgery.index);
    char *sealed = scratch(head + tail);
    memcpy(sealed, forgery.bytes + HC_HEADER_BYTES, head);
    memcpy(sealed + head, forgery.bytes + header->data_end, tail);
    header->seal = XXH3_64bits(sealed, head + tail);
    hc_header_finish(header);
    write_file("a.h5", forgery.bytes, header->file_size);
}

struct edit {
    enum hc_table table;
    size_t offset, size;
    uint64_t value;
    const char *message;
};

#define FIELD(table, type, row, field)                                                                       \
    table, (row) * sizeof(type) + offsetof(type, field), sizeof(((type *)0)->field)
#define NODE(row, field) FIELD(HC_TABLE_NODES, struct hc_node_row, row, field)
#define EDGE(row, field) FIELD(HC_TABLE_EDGES, struct hc_edge_row, row, field)
#define ROW(row, field) FIELD(HC_TABLE_TENSORS, struct hc_tensor_row, row, field)
#define PIECE(row, field) FIELD(HC_TABLE_PIECES, struct hc_piece_row, row, field)
#define DIM(row) HC_TABLE_DIMS, 8 * (row), 8

static void edited(const struct edit *edit, bool with_parts)
{
    struct forgery forgery = begin(with_parts);
    memcpy((char *)forgery.index.rows[edit->table] + edit->offset, &edit->value, edit->size);
    reseal(forgery);
}

static const struct edit malformed_rows[] = {
    {NODE(1, id), 0, "ids are out of order"},
    {NODE(1, id), HC_UNUSED_ID, "ids are out of order"},
    {NODE(0, children), 2, "counts more rows than there are"},
    {NODE(0, tensors), UINT32_MAX, "counts more rows than there are"},
    {NODE(0, children), 0, "`edges`: rows are left over"},
    {NODE(1, metadata), 0, "`text`: rows are left over"},
    {NODE(1, metadata), 2, "bad metadata"},
    {EDGE(0, parent), 1, "bad name or node id"},
    {EDGE(0, child), 2, "bad name or node id"},
    {EDGE(0, child), 0, "no edge leads from the root to node 1"},
    {EDGE(0, name[23]), 'x', "bad name or node id"},
    {ROW(3, name[0]), 'b', "bad name, node, dtype, shape or size"},
    {ROW(0, node), 1, "bad name, node, dtype, shape or size"},
    {ROW(0, dtype), 0, "bad name, node, dtype, shape or size"},
    {ROW(0, dtype), H5CKPT_F4E2M1X2 + 1, "bad name, node, dtype, shape or size"},
    {ROW(0, rank), 33, "bad name, node, dtype, shape or size"},
    {ROW(0, size), 25, "bad name, node, dtype, shape or size"},
    {ROW(0, flags), HC_ROW_TEXT, "bad name, node, dtype, shape or size"},
    {ROW(2, flags), HC_ROW_SHARDED, "bad name, node, dtype, shape or size"},
    {ROW(2, size), UINT64_MAX, "bad name, node, dtype, shape or size"},
    {DIM(0), (UINT64_C(1) << 62) + 2, "bad name, node, dtype, shape or size"},
    {ROW(0, same_as), 0, "bad same_as"},
    {ROW(0, same_as), 1, "bad same_as"},
    {ROW(1, pieces), 1, "bad same_as"},
    {ROW(1, dtype), H5CKPT_I32, "bad same_as"},
    {ROW(0, pieces), 2, "must have one piece"},
    {ROW(4, pieces), 3, "bad tensor or file number"},
    {ROW(4, pieces), 1, "`pieces`: rows are left over"},
    {PIECE(0, tensor), 1, "bad tensor or file number"},
    {PIECE(0, file), 9, "bad tensor or file number"},
    {PIECE(0, size), 20, "does not fit the box"},
    {PIECE(0, address), UINT64_MAX - 8, "w has 24 bytes at"},
    {DIM(8), 3, "[3:5] of tensor 'cells' is out of bounds"},
    {HC_TABLE_TEXT, sizeof LONG_NAME + 3, 1, 'x', "bad metadata"},
    {FIELD(HC_TABLE_PARTS, struct hc_part_row, 0, name[1]), '/', "no plain file name"},
    {HC_TABLE_PARTS, offsetof(struct hc_part_row, name), 3, 0x2e2e, "leaves the checkpoint's folder"},
};

TEST_EACH(a_malformed_row_is_refused, COUNT(malformed_rows))
{
    edited(&malformed_rows[_i], true);
    FAILS(H5CKPT_ERR_FORMAT, try_open("a.h5", 0, ERR), "a.h5: ", malformed_rows[_i].message);
}
END_TEST

/* The root has an edge to node 1. */
static const struct {
    uint64_t features;
    size_t id;
    const char *message;
} bad_unused_ids[] = {{0, 1, "ids are out of order"},
                      {HC_FEATURE_UNUSED_IDS, 0, "ids are out of order"},
                      {HC_FEATURE_UNUSED_IDS, 1, "bad name or node id"}};

TEST_EACH(an_unused_id_needs_its_feature_and_is_neither_the_root_nor_a_child, COUNT(bad_unused_ids))
{
    struct forgery forgery = begin(false);
    struct hc_summary_row *summary = forgery.index.rows[HC_TABLE_SUMMARY];
    struct hc_node_row *nodes = forgery.index.rows[HC_TABLE_NODES];
    forgery.header->summary.features = summary->features = bad_unused_ids[_i].features;
    nodes[bad_unused_ids[_i].id] = (struct hc_node_row){HC_UNUSED_ID};
    reseal(forgery);
    FAILS(H5CKPT_ERR_FORMAT, try_open("a.h5", 0, ERR), bad_unused_ids[_i].message);
}
END_TEST

TEST(resealing_alone_changes_nothing)
{
    reseal(begin(true));
    OK(h5ckpt_verify(open_file("a.h5"), NULL, ERR));
}
END_TEST

TEST(wrong_counts_are_refused)
{
    struct forgery forgery = begin(false);
    uint64_t *counts = forgery.header->counts;
    counts[HC_TABLE_CHECKSUMS]++;
    reseal(forgery);
    FAILS(H5CKPT_ERR_FORMAT, try_open("a.h5", 0, ERR), "`checksums`: rows are left over");
    counts[HC_TABLE_CHECKSUMS] -= 2;
    reseal(forgery);
    FAILS(H5CKPT_ERR_FORMAT, try_open("a.h5", 0, ERR), "`checksums`: too few rows");
    counts[HC_TABLE_NODES] = 0;
    reseal(forgery);
    FAILS(H5CKPT_ERR_FORMAT, try_open("a.h5", 0, ERR), "no root");
    counts[HC_TABLE_NODES] = UINT64_C(1) << 60;
    reseal(forgery);
    FAILS(H5CKPT_ERR_CHECKSUM, try_open("a.h5", H5CKPT_OPEN_SEALED_ONLY, ERR), "the header is damaged");
}
END_TEST

TEST(a_part_may_be_listed_only_once)
{
    struct forgery forgery = begin(true);
    struct hc_part_row *parts = forgery.index.rows[HC_TABLE_PARTS];
    parts[1] = parts[0];
    reseal(forgery);
    FAILS(H5CKPT_ERR_FORMAT, try_open("a.h5", 0, ERR), parts->name, "twice");
}
END_TEST

TEST(overlapping_shards_spoil_only_their_tensor)
{
    edited(&(struct edit){DIM(8), 1}, true);
    h5ckpt_file *file = open_file("a.h5");
    FAILS(H5CKPT_ERR_SHARD_OVERLAP,
          h5ckpt_read(file, "child/cells", H5CKPT_I32, scratch(16), 1, SHAPE(4), ERR), "cells", "[0:2]",
          "[1:3]");
    OK(h5ckpt_read(file, "tied", H5CKPT_F32, scratch(24), 2, SHAPE(2, 3), ERR));
}
END_TEST

TEST(verify_notices_tensors_that_share_bytes)
{
    edited(&(struct edit){PIECE(2, address), HC_DATA_START}, false);
    FAILS(H5CKPT_ERR_FORMAT, h5ckpt_verify(open_file("a.h5"), NULL, ERR), "overlap");
}
END_TEST

/* Opening does not hash every name, so this is found later. */
TEST(a_repeated_name_fails_verify_and_load)
{
    edited(&(struct edit){HC_TABLE_TENSORS, offsetof(struct hc_tensor_row, name), 4, 0x74786574}, false);
    h5ckpt_file *file = open_file("a.h5");
    FAILS(H5CKPT_ERR_FORMAT, h5ckpt_verify(file, NULL, ERR), "a.h5");
    FAILS(H5CKPT_ERR_DUPLICATE, h5ckpt_load(file, NULL, NULL, &(h5ckpt_graph *){0}, ERR), "text");
}
END_TEST

TEST_EACH(a_later_version_or_feature_is_too_new, 2)
{
    struct forgery forgery = begin(false);
    forgery.header->summary.version += !_i;
    forgery.header->summary.features = _i ? 0x10 : 0;
    reseal(forgery);
    FAILS(H5CKPT_ERR_TOO_NEW, try_open("a.h5", 0, ERR), "a.h5", _i ? "features 0x10" : "version 2",
          "reads version 1");
    FAILS(H5CKPT_ERR_TOO_NEW, hc_header_peek("a.h5", &(struct hc_stamp){0}, ERR), "a.h5");
}
END_TEST

/* One file for each refusal. Their CRCs hold, so that the parser is reached. */
#include "craft.h"

static h5ckpt_status open_rows(void)
{
    write_checkpoint();
    return try_open("ckpt");
}

static h5ckpt_status open_block(h5ckpt_bytes content, uint8_t compression, size_t times)
{
    write_index(with_trailer(content, compression), times);
    return try_open("ckpt");
}

static h5ckpt_status open_header(h5ckpt_bytes header)
{
    add_row(RAW(""), header);
    return open_rows();
}

static h5ckpt_status open_tensor(h5ckpt_bytes record)
{
    add_header();
    add_row(RAW("w"), record);
    return open_rows();
}

static h5ckpt_status open_graph(h5ckpt_bytes objects)
{
    add_header();
    add_graph(objects);
    return open_rows();
}

static h5ckpt_bytes zeros(size_t size)
{
    h5ckpt_bytes bytes = {scratch(size), size};
    return store(bytes, bytes);
}

TEST(old_formats_are_named)
{
    FAILS(H5CKPT_ERR_UNSUPPORTED, try_open(data_path("tf/single_file/model.ckpt")), "V1 single-file");
    FAILS(H5CKPT_ERR_UNSUPPORTED, open_block(with_restarts(RAW("")), 2, 1), "unknown method 2");
}
END_TEST

TEST(malformed_blocks)
{
    FAILS(H5CKPT_ERR_FORMAT, open_block(RAW("\xff\xff\xff\xff\x0f"), 1, 1), "malformed");
    FAILS(H5CKPT_ERR_FORMAT, open_block(RAW("\x08\x01\x09"), 1, 1), "malformed");
    FAILS(H5CKPT_ERR_FORMAT, open_block(RAW("abc"), 0, 1), "malformed");
    FAILS(H5CKPT_ERR_FORMAT, open_block(little32(1), 0, 1), "malformed");
    FAILS(H5CKPT_ERR_FORMAT, open_block(little32(UINT32_MAX), 0, 1), "malformed");
    FAILS(H5CKPT_ERR_FORMAT, open_block(with_restarts(RAW("\1\0\0")), 0, 1), "malformed");
    FAILS(H5CKPT_ERR_FORMAT, open_block(with_restarts(RAW("\0\2\0k")), 0, 1), "malformed");
    FAILS(H5CKPT_ERR_FORMAT, open_block(with_restarts(RAW("\0\0\2v")), 0, 1), "malformed");
    FAILS(H5CKPT_ERR_FORMAT, open_block(with_restarts(RAW("\0\0\x80")), 0, 1), "malformed");
    FAILS(H5CKPT_ERR_FORMAT, open_block(with_restarts(RAW("\0\0\0")), 0, 2), "overlap");
    FAILS(H5CKPT_ERR_FORMAT, open_block(with_restarts(RAW("")), 0, 1), "no header");
    h5ckpt_bytes footer = JOIN(RAW("\0\0\0\x7f"), {scratch(36), 36}, RAW("\x57\xfb\x80\x8b\x24\x75\x47\xdb"));
    write_file("ckpt.index", footer.data, footer.size);
    FAILS(H5CKPT_ERR_FORMAT, try_open("ckpt"), "footer");
}
END_TEST

TEST(keys_cannot_expand_without_bound)
{
    enum { LONG = 4000, N_ROWS = 200 };
    h5ckpt_bytes rows =
        JOIN(RAW("\0\0\0\0"), varint(LONG), varint(0), {memset(scratch(LONG), 'k', LONG), LONG});
    for (size_t i = 0; i < N_ROWS; i++)
        rows = JOIN(rows, varint(LONG + i), RAW("\1\0k"));
    FAILS(H5CKPT_ERR_LIMIT, open_block(with_restarts(rows), 0, 1), "expand");
}
END_TEST

TEST(malformed_headers_and_keys)
{
    FAILS(H5CKPT_ERR_FORMAT, open_header(RAW("\x08")), "header", "protocol buffer");
    FAILS(H5CKPT_ERR_FORMAT, open_header(number(2, 2)), "byte order 2");
    FAILS(H5CKPT_ERR_TOO_NEW, open_header(nested(3, number(2, 5))), "version 5");
    add_row(RAW("w"), scalar(1));
    FAILS(H5CKPT_ERR_FORMAT, open_rows(), "does not begin with a header");
    const h5ckpt_bytes seconds[] = {RAW("w"), RAW("v"), RAW("")};
    for (size_t i = 0; i < COUNT(seconds); i++) {
        add_header();
        add_row(RAW("w"), scalar(1));
        add_row(seconds[i], scalar(2));
        FAILS(H5CKPT_ERR_FORMAT, open_rows(), "repeated or out of order");
    }
}
END_TEST

TEST(malformed_records)
{
    FAILS(H5CKPT_ERR_FORMAT, open_tensor(RAW("\x12\x7f")), "w: ", "protocol buffer");
    FAILS(H5CKPT_ERR_FORMAT, open_tensor(JOIN(scalar(1), number(3, 1))), "data file 1 of 1");
    FAILS(H5CKPT_ERR_FORMAT, open_tensor(JOIN(scalar(1), nested(2, RAW("")))), "2 shapes");
    FAILS(H5CKPT_ERR_FORMAT, open_tensor(JOIN(TYPED(TF_F32, 3), zeros(8))), "f32[3] takes 12 bytes, but 8");
    FAILS(H5CKPT_ERR_FORMAT, open_tensor(TYPED(TF_F32, UINT64_MAX)), "overflows");
    FAILS(H5CKPT_ERR_FORMAT, open_tensor(TYPED(TF_F32, UINT64_C(1) << 32, UINT64_C(1) << 32)), "overflows");
    FAILS(H5CKPT_ERR_LIMIT, open_tensor(typed(TF_F32, 33, scratch(33 * sizeof(uint64_t)))), "rank 33");
    FAILS(H5CKPT_ERR_FORMAT, open_tensor(JOIN(TYPED(TF_STRING, UINT64_C(1) << 40), zeros(8))), "cannot fit");
}
END_TEST

TEST(strings_cannot_share_their_bytes)
{
    h5ckpt_bytes record = JOIN(TYPED(TF_STRING, 1), store_strings(&RAW("text"), 1, false));
    add_header();
    add_row(RAW("a"), record);
    add_row(RAW("b"), record);
    FAILS(H5CKPT_ERR_FORMAT, open_rows(), "b: ", "overlap");
}
END_TEST

static h5ckpt_bytes two_values(unsigned dtype)
{
    return JOIN(TYPED(dtype, 2), dtype == TF_STRING
                                     ? store_strings((h5ckpt_bytes[]){RAW("a"), RAW("b")}, 2, false)
                                     : zeros(dtype == TF_F32 ? 8 : 4));
}

/* With the slices [0:2] and [1:3] of `w` stored. */
static h5ckpt_status open_sliced(unsigned stored_dtype, h5ckpt_bytes record)
{
    add_header();
    add_row(RAW("\0w\0\1\1\1\x80\x82"), two_values(stored_dtype));
    add_row(RAW("\0w\0\1\1\1\x81\x82"), two_values(stored_dtype));
    add_row(RAW("w"), record);
    return open_rows();
}

TEST(malformed_slices)
{
    h5ckpt_bytes four = TYPED(TF_F32, 4);
    FAILS(H5CKPT_ERR_FORMAT, open_sliced(TF_F32, JOIN(four, slice(2, 2))), "[2:4] is not in the index");
    FAILS(H5CKPT_ERR_FORMAT, open_sliced(TF_F32, JOIN(four, slice(0, 2), slice(0, 2))), "listed twice");
    FAILS(H5CKPT_ERR_FORMAT, open_sliced(TF_F32, JOIN(four, slice(3, 2))), "out of bounds");
    FAILS(H5CKPT_ERR_FORMAT, open_sliced(TF_F32, JOIN(four, slice((uint64_t)INT64_MIN, 2))), "out of bounds");
    FAILS(H5CKPT_ERR_FORMAT, open_sliced(TF_F32, JOIN(TYPED(TF_F32, 2, 2), slice(0, 2))), "slice of rank 1");
    FAILS(H5CKPT_ERR_FORMAT, open_sliced(TF_I16, JOIN(four, slice(0, 2))), "another type");
}
END_TEST

static h5ckpt_status read_overlapping(unsigned stored_dtype, h5ckpt_dtype dtype, uint64_t count)
{
    OK(open_sliced(stored_dtype, JOIN(TYPED(stored_dtype, count), slice(0, 2), slice(1, 2))));
    return h5ckpt_read(open_file("ckpt"), "w", dtype, scratch(100), 1, &count, ERR);
}

TEST(misplaced_bytes_fail_when_asked_for)
{
    FAILS(H5CKPT_ERR_SHARD_OVERLAP, read_overlapping(TF_F32, H5CKPT_F32, 3), "[0:2]", "[1:3]");
    FAILS(H5CKPT_ERR_SHARD_OVERLAP, read_overlapping(TF_STRING, H5CKPT_STRING, 3), "hold 4 strings");
    FAILS(H5CKPT_ERR_SHARD_OVERLAP, read_overlapping(TF_STRING, H5CKPT_STRING, 4), "overlap");
    FAILS(H5CKPT_ERR_SHARD_GAP, read_overlapping(TF_STRING, H5CKPT_STRING, 5), "hold 4 strings");
    OK(open_tensor(JOIN(scalar(1), number(4, UINT64_MAX))));
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_read(open_file("ckpt"), "w", H5CKPT_F32, scratch(4), 0, NULL, ERR),
          "truncated");
}
END_TEST

TEST(malformed_graphs)
{
    FAILS(H5CKPT_ERR_FORMAT, open_graph(RAW("\x0a\x7f")), "object graph", "protocol buffer");
    FAILS(H5CKPT_ERR_FORMAT, open_graph(OBJECT(child("a", 1))), "child 'a' of node 0 is node 1");
    FAILS(H5CKPT_ERR_FORMAT, open_graph(OBJECT(child("a", UINT64_MAX))), "child 'a'");
    FAILS(H5CKPT_ERR_FORMAT, open_graph(JOIN(EMPTY_OBJECT, EMPTY_OBJECT)), "no edge", "node 1");
    FAILS(H5CKPT_ERR_FORMAT, open_graph(OBJECT(slot("m", 0, 1))), "slot 'm'");
    FAILS(H5CKPT_ERR_FORMAT, open_graph(JOIN(OBJECT(slot("m", 1, 1)), EMPTY_OBJECT)), "slot 'm'");
    add_header();
    add_row(RAW("_CHECKPOINTABLE_OBJECT_GRAPH"), scalar(1));
    FAILS(H5CKPT_ERR_FORMAT, open_rows(), "not one string");
}
END_TEST

/* A chain of `depth` objects below a root that has `n_slots` slots for the last of them. */
static h5ckpt_bytes chain_with_slots(size_t depth, size_t n_slots)
{
    h5ckpt_bytes *objects = scratch((depth + 2) * sizeof *objects), slots = {0};
    for (size_t i = 0; i < n_slots; i++)
        slots = JOIN(slots, slot(format("%zu", i), depth, depth + 1));
    for (size_t id = 0; id < depth + 2; id++)
        objects[id] = OBJECT(id < depth ? child("next", id + 1) : RAW(""), id ? RAW("") : slots);
    return join_bytes(objects, depth + 2);
}

TEST(slots_cannot_multiply_nodes_without_bound)
{
    OK(open_graph(chain_with_slots(1000, 2)));
    FAILS(H5CKPT_ERR_LIMIT, open_graph(chain_with_slots(1000, 100)), "slot variables");
    FAILS(H5CKPT_ERR_LIMIT, open_graph(chain_with_slots(1100, 1)), "1024 deep");
}
END_TEST

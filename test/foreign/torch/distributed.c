#include "../../../tools/bench/thread_team.h"
#include "craft.h"

#include <unistd.h>

#define LEFT "((0, 0), (2, 1), tensor([[0], [3]]))"
#define RIGHT "((0, 1), (2, 2), view(Storage([1, 4, 2, 5]), 0, (2, 2), (1, 2)))"

static const char *const ways_to_save[] = {
    "save_rank({'m.w': ((2, 3), [" LEFT ", ((0, 3), (2, 0), tensor([])), " RIGHT "]), 'step': 7})",
    "save_rank({'m.w': ((2, 3), [" LEFT ", " RIGHT "]), 'step': 7}, zstd=True)",
    "save_rank({'m.w': ((2, 3), [" LEFT "]), 'step': 7}, 0, '__0.metadata')\n"
    "save_rank({'m.w': ((2, 3), [" RIGHT "]), 'step': 7}, 1, '__1.metadata')",
    ("save_rank({'step': 7, 'm.w': ((2, 3), [((0, 0), (2, 1), [[0], [3]])])}, 0, '__0.metadata')\n"
     "save_rank({'m.w': ((2, 3), [((0, 1), (2, 2), [[1, 2], [4, 5]])])}, 1, '__1.metadata')"),
};

TEST_EACH(chunks_restore_into_another_layout, COUNT(ways_to_save))
{
    craft(ways_to_save[_i]);
    h5ckpt_file *file = open_file("d");
    ck_assert_int_eq(h5ckpt_file_format(file), H5CKPT_FORMAT_TORCH_DISTRIBUTED);
    float rows[2][3] = {0};
    int64_t step = 0;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "step", &step);
    for (uint64_t row = 0; row < 2; row++)
        h5ckpt_bind_tensor(h5ckpt_at(h5ckpt_root(graph), "m"), "w",
                           TENSOR(.dtype = H5CKPT_F32, .rank = 2, .shape = SHAPE(2, 3),
                                  .offset = SHAPE(row, 0), .extent = SHAPE(1, 3), .data = rows[row]));
    OK(h5ckpt_restore(file, graph, NULL, ERR));
    for (int i = 0; i < 6; i++)
        ck_assert(rows[i / 3][i % 3] == (float)i);
    ck_assert_int_eq(step, 7);
    OK(h5ckpt_convert(file, "m.h5", NULL, ERR));
    ck_assert_str_eq(values_of(open_file("m.h5"), "m/w"), "0 1 2 3 4 5");
}
END_TEST

static const struct {
    const char *first, *second, *options;
    bool is_loss;
} copies[] = {
    {"7", "8", "", true},
    {"7", "8", ", zstd=True", true},
    {"7", "7", ", zstd=True", false},
    {"((9000,), [((0,), (9000,), tensor([1] * 9000))])", "((9000,), [((0,), (9000,), tensor([1] * 9000))])",
     "", false},
    {"((9000,), [((0,), (9000,), tensor([1] * 9000))])",
     "((9000,), [((0,), (9000,), tensor([2] + [1] * 8999))])", "", true},
    {"((8,), [((0,), (8,), [1] * 8)])", "((8,), [((0,), (8,), [2] * 8)])", "", true},
};

TEST_EACH(a_conversion_does_not_drop_a_later_ranks_own_value, COUNT(copies))
{
    craft(format("save_rank({'seed': %s}, 0, '__0.metadata'%s)\nsave_rank({'seed': %s}, 1, '__1.metadata'%s)",
                 copies[_i].first, copies[_i].options, copies[_i].second, copies[_i].options));
    if (copies[_i].is_loss)
        FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_convert(open_file("d"), "all.h5", NULL, ERR),
              "several ranks saved 'seed'");
    else
        OK(h5ckpt_convert(open_file("d"), "all.h5", NULL, ERR));
    OK(h5ckpt_convert(open_file("d/__1.metadata"), "second.h5", NULL, ERR));
}
END_TEST

static void restore_own_row(const h5ckpt_team *team, void *rows)
{
    h5ckpt_graph *graph = h5ckpt_graph_new();
    float *row = (float *)rows + (size_t)3 * team->rank;
    h5ckpt_bind_tensor(h5ckpt_at(h5ckpt_root(graph), "m"), "w",
                       TENSOR(.dtype = H5CKPT_F32, .rank = 2, .shape = SHAPE(2, 3),
                              .offset = SHAPE(team->rank, 0), .extent = SHAPE(1, 3), .data = row));
    if (h5ckpt_team_restore(team, "d", graph, RESTORE_OPTIONS(.flags = H5CKPT_ALLOW_UNUSED), NULL))
        row[0] = -1;
    h5ckpt_graph_free(graph);
}

TEST_EACH(ranks_restore_their_rows_from_columns, COUNT(ways_to_save))
{
    craft(ways_to_save[_i]);
    float rows[6] = {0};
    run_team(2, restore_own_row, rows);
    for (int i = 0; i < 6; i++)
        ck_assert(rows[i] == (float)i);
}
END_TEST

static const struct {
    const char *chunks;
    h5ckpt_status status;
    const char *text;
} faults[] = {
    {LEFT, H5CKPT_ERR_SHARD_GAP, "[0,1]"},
    {"", H5CKPT_ERR_SHARD_GAP, "[0,0]"},
    {"((0, 0), (2, 2), tensor([[0, 1], [3, 4]])), " RIGHT, H5CKPT_ERR_SHARD_OVERLAP, "[0:2,1:3]"},
    {"((0, 0), (2, 1), tensor([0, 3])), " RIGHT, H5CKPT_ERR_CHECKSUM, "expected f32[2,1], found f32[2]"},
    {"((0, 0), (2, 1), tensor([[0], [3]], 'i4')), " RIGHT, H5CKPT_ERR_CHECKSUM, "found i32[2,1]"},
    {"((0, 0), (2, 1), 'text'), " RIGHT, H5CKPT_ERR_CHECKSUM, "no tensor"},
};

TEST_EACH(chunks_that_do_not_make_their_tensor_spoil_only_that, COUNT(faults))
{
    craft(format("save_rank({'w': ((2, 3), [%s]), 'step': 7})", faults[_i].chunks));
    check_problem(open_file("d"), "w", faults[_i].status, faults[_i].text);
    ck_assert_str_eq(values_of(open_file("d"), "step"), "7");
}
END_TEST

static const struct {
    const char *chunks, *change, *text;
} faults_of_images[] = {
    {"((0,), (1,), [1]), ((1,), (1,), [2])", "b'', b''", "expected the piece from [0], found that from [1]"},
    {"((0,), (2,), [[1, 2]])", "b'', b''", "expected 2 offsets"},
    {"((0,), (2,), [1, 2])", "b'F32', b'I32'", "expected f32[2], found i32[2]"},
    {"((0,), (2,), [1, 2])", "b'\"w\"', b'\"x\"'", "lack it"},
    {"((0,), (2,), [1, 2])", "b'[0, 8]', b'[0, 9]'", "truncated"},
};

TEST_EACH(safetensors_that_differ_from_the_metadata_spoil_their_tensor, COUNT(faults_of_images))
{
    craft(format("save_rank({'step': 7, 'w': ((2,), [%s])})\n"
                 "p = Path('d/__0_0.distcp'); p.write_bytes(p.read_bytes().replace(%s))",
                 faults_of_images[_i].chunks, faults_of_images[_i].change));
    check_problem(open_file("d"), "w", H5CKPT_ERR_CHECKSUM, faults_of_images[_i].text);
    ck_assert_str_eq(values_of(open_file("d"), "step"), "7");
}
END_TEST

static const char *const lone_chunks[] = {"tensor([1])", "[1]"};

TEST_EACH(a_data_file_does_not_open_by_itself, COUNT(lone_chunks))
{
    craft(format("save_rank({'w': ((2,), [((0,), (1,), %s)])})", lone_chunks[_i]));
    FAILS(H5CKPT_ERR_FORMAT, try_open("d/__0_0.distcp", 0, ERR), "open its folder");
}
END_TEST

TEST(a_piece_in_safetensors_does_not_pass_for_its_tensor)
{
    craft(
        "first, later = safetensors({'w': ([0], [1, 2])}), safetensors({'v': ([0], [1]), 'w': ([2], [3])})\n"
        "Path('model-00001-of-00001.safetensors').write_bytes(first)\n"
        "Path('shard-00001-model-00001-of-00001.safetensors').write_bytes(first)\n"
        "Path('renamed').write_bytes(later)\n"
        "Path('index.json').write_text(json.dumps({'weight_map': {'v': 'renamed'}}))");
    ck_assert_str_eq(values_of(open_file("model-00001-of-00001.safetensors"), "w"), "1 2");
    FAILS(H5CKPT_ERR_UNSUPPORTED, try_open("./shard-00001-model-00001-of-00001.safetensors", 0, ERR),
          "'w' from [0]");
    FAILS(H5CKPT_ERR_UNSUPPORTED, try_open("renamed", 0, ERR), "pieces", "'w' from [2]");
    FAILS(H5CKPT_ERR_UNSUPPORTED, try_open("index.json", 0, ERR), "pieces");
}
END_TEST

TEST(damage_to_a_chunk_is_found_when_it_is_read)
{
    craft(ways_to_save[0]);
    flip_bit("d/__0_0.distcp", find_bytes("d/__0_0.distcp", (float[]){0, 3}, 8));
    check_problem(open_file("d"), "m/w", H5CKPT_ERR_CHECKSUM, "CRC-32");
    craft(ways_to_save[1]);
    flip_bit("d/__0_0.distcp", 40);
    check_problem(open_file("d"), "m/w", H5CKPT_ERR_CHECKSUM, "__0_0.distcp");
    ck_assert_int_eq(truncate("d/__0_0.distcp", 40), 0);
    check_problem(open_file("d"), "m/w", H5CKPT_ERR_CHECKSUM, "truncated");
    check_problem(open_file("d"), "step", H5CKPT_ERR_CHECKSUM, "truncated");
}
END_TEST

static const struct {
    const char *statements;
    h5ckpt_status status;
    const char *text;
} refusals[] = {
    {"save_rank({'a': 1}, data_name='../outside')", H5CKPT_ERR_FORMAT, "leaves the checkpoint's folder"},
    {"save_rank({'a': 1}); Path('d/__0_0.distcp').unlink()", H5CKPT_ERR_CHECKSUM, "missing"},
    {"save_rank({'w': ((2, 2), [" RIGHT "])})", H5CKPT_ERR_FORMAT, "out of bounds"},
    {"save_rank({'a': 1}, 0, '__0.metadata'); save_rank({'b': 1}, 1, 'lost')", H5CKPT_ERR_CHECKSUM,
     "__1.metadata is missing"},
    {"save_rank({'w': ((2, 3), [" LEFT
     "])}, 0, '__0.metadata'); save_rank({'w': ((4, 3), [])}, 1, '__1.metadata')",
     H5CKPT_ERR_FORMAT, "another type or size"},
};

TEST_EACH(a_malformed_folder_is_refused_with_its_cause, COUNT(refusals))
{
    craft(refusals[_i].statements);
    FAILS(refusals[_i].status, try_open("d", 0, ERR), refusals[_i].text);
}
END_TEST

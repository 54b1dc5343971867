/* Saves with H5CKPT_SAVE_COMPRESS. */
#include "../../tools/bench/thread_team.h"
#include "base/dtype.h"
#include "compare.h"
#include "storage/file.h"

#include <math.h>

enum { MIB = 1 << 20, ROWS = 1001, COLUMNS = 777, SIZE = 4 * ROWS * COLUMNS };

/* Takes further flags, and then other options. */
#define COMPRESSED(...) SAVE_OPTIONS(.flags = H5CKPT_SAVE_COMPRESS | H5CKPT_SAVE_NO_SYNC | __VA_ARGS__)

static float weight[ROWS][COLUMNS], bias[COLUMNS];
static uint8_t noise[MIB + 1];

/* Two bits in each byte, and no repeats. */
static void *shrinking_bytes(size_t size)
{
    uint8_t *bytes = scratch(size);
    random_fill(&(uint64_t){size}, bytes, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] &= 3;
    return bytes;
}

static h5ckpt_graph *model(void)
{
    uint64_t seed = 1;
    for (size_t i = 0; i < (size_t)ROWS * COLUMNS; i++)
        weight[i / COLUMNS][i % COLUMNS] = (float)random_below(&seed, 1 << 24) / (1 << 24) - 0.5F;
    random_fill(&seed, noise, sizeof noise);
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *layer = h5ckpt_child(h5ckpt_root(graph), "layer");
    H5CKPT_BIND(layer, "weight", weight, ROWS, COLUMNS);
    H5CKPT_BIND(layer, "bias", bias, COLUMNS);
    H5CKPT_BIND(h5ckpt_root(graph), "noise", noise, sizeof noise);
    H5CKPT_BIND(h5ckpt_root(graph), "tied", weight, ROWS, COLUMNS);
    return graph;
}

static const h5ckpt_entry *entry_of(h5ckpt_file *file, const char *key)
{
    const h5ckpt_entry *entry;
    OK(h5ckpt_find_tensor(file, key, &entry, ERR));
    return entry;
}

static double ratio_of(h5ckpt_file *file, const char *key)
{
    return (double)h5ckpt_entry_stored_size(entry_of(file, key)) /
           (double)h5ckpt_entry_size(entry_of(file, key));
}

TEST(what_is_small_or_does_not_shrink_stays_plain_and_is_mapped_in_place)
{
    h5ckpt_graph *graph = model();
    void *bytes;
    size_t size;
    h5ckpt_file *file;
    OK(h5ckpt_save_memory(graph, COMPRESSED(0), &bytes, &size, ERR));
    OK(h5ckpt_open_memory(bytes, size, NULL, &file, ERR));
    check_holds(file, graph);
    ck_assert(ratio_of(file, "tied") < 0.85 && ratio_of(file, "noise") == 1 &&
              ratio_of(file, "layer/bias") == 1);
    const void *mapped;
    OK(h5ckpt_map(file, "noise", H5CKPT_U8, &mapped, 1, SHAPE(sizeof noise), ERR));
    ck_assert_uint_lt((uintptr_t)mapped - (uintptr_t)bytes, size);
    OK(h5ckpt_map(file, "tied", H5CKPT_F32, &mapped, 2, SHAPE(ROWS, COLUMNS), ERR));
    ck_assert_mem_eq(mapped, weight, SIZE);
    h5ckpt_close(file);
    free(bytes);
}
END_TEST

TEST(a_state_that_does_not_shrink_gives_the_plain_file)
{
    h5ckpt_graph *graph = model();
    OK(h5ckpt_save(graph, "a.h5", COMPRESSED(0, .include = PATTERNS("noise", "layer/bias")), ERR));
    OK(h5ckpt_save(graph, "b.h5", SAVE_OPTIONS(.include = PATTERNS("noise", "layer/bias")), ERR));
    check_same_bytes("a.h5", "b.h5");
}
END_TEST

TEST(the_same_state_gives_the_same_bytes_by_every_way)
{
    h5ckpt_graph *graph = model();
    OK(h5ckpt_save(graph, "one.h5", COMPRESSED(0, .threads = 1), ERR));
    OK(h5ckpt_save(graph, "a.h5", COMPRESSED(0, .threads = 7), ERR));
    check_same_bytes("a.h5", "one.h5");
    h5ckpt_saver *saver = h5ckpt_saver_new();
    OK(h5ckpt_saver_save(saver, graph, "a.h5", COMPRESSED(0), ERR));
    OK(h5ckpt_saver_close(saver, ERR));
    check_same_bytes("a.h5", "one.h5");
    OK(h5ckpt_convert(open_file("one.h5"), "plain.h5", NULL, ERR));
    ck_assert(ratio_of(open_file("plain.h5"), "tied") == 1);
    OK(h5ckpt_convert(open_file("plain.h5"), "a.h5", CONVERT_OPTIONS(.save = COMPRESSED(0)), ERR));
    check_same_bytes("a.h5", "one.h5");
    void *bytes;
    size_t size;
    OK(h5ckpt_save_memory(graph, COMPRESSED(0), &bytes, &size, ERR));
    write_file("a.h5", bytes, size);
    free(bytes);
    check_same_bytes("a.h5", "one.h5");
}
END_TEST

TEST_EACH(other_tools_read_every_dtype_and_odd_shapes, 2)
{
    static const struct {
        size_t rank;
        uint64_t shape[H5CKPT_MAX_RANK];
    } odd[] = {{1, {MIB + 1}},
               {2, {2, MIB + 3}},
               {2, {7, 300001}},
               {3, {2, 3, 400000}},
               {2, {MIB + 7, 1}},
               {4, {1, 5, 1, 250001}},
               {31, {2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,   1,
                     1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 3, 5000}}};
    h5ckpt_graph *graph = new_graph();
    for (h5ckpt_dtype dtype = H5CKPT_BOOL; dtype <= H5CKPT_F4E2M1X2; dtype++) {
        size_t columns = 6001 / h5ckpt_dtype_size(dtype);
        if (dtype != H5CKPT_STRING)
            H5CKPT_BIND_AS(h5ckpt_root(graph), h5ckpt_dtype_name(dtype), dtype, shrinking_bytes(18003), 3,
                           columns);
    }
    OK(h5ckpt_save(graph, "types.h5", COMPRESSED(0, .max_part_bytes = _i ? 1 << 30 : 0), ERR));
    check_with_tools("types.h5");
    for (size_t i = 0; i < COUNT(odd); i++)
        h5ckpt_bind(h5ckpt_root(graph), format("%zu", i), H5CKPT_U8, shrinking_bytes(3 * MIB), odd[i].rank,
                    odd[i].shape);
    OK(h5ckpt_save(graph, "a.h5", COMPRESSED(0, .max_part_bytes = _i ? 1 << 30 : 0), ERR));
    h5ckpt_file *file = open_file("a.h5");
    check_holds(file, graph);
    for (size_t i = 0; i < h5ckpt_entry_count(h5ckpt_root(graph)); i++) {
        const h5ckpt_entry *entry = h5ckpt_entry_at(h5ckpt_root(graph), i);
        ck_assert(ratio_of(file, h5ckpt_entry_name(entry)) < 0.5);
        if (entry->dtype != H5CKPT_U8)
            continue;
        run(format("h5dump -d /.ATTRIBUTES/%s -b LE -o raw a.h5", entry->name), NULL);
        ck_assert_mem_eq(read_file("raw", NULL), h5ckpt_entry_data(entry), entry->size);
    }
}
END_TEST

TEST(a_tensor_of_the_greatest_rank_stays_plain_for_h5dump)
{
    uint64_t shape[H5CKPT_MAX_RANK];
    for (size_t i = 0; i < H5CKPT_MAX_RANK; i++)
        shape[i] = i ? 1 : 50000;
    void *bytes = shrinking_bytes(50000);
    h5ckpt_graph *graph = new_graph();
    h5ckpt_bind(h5ckpt_root(graph), "t", H5CKPT_U8, bytes, H5CKPT_MAX_RANK, shape);
    OK(h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.flags = H5CKPT_SAVE_COMPRESS), ERR));
    run("h5dump -d /.ATTRIBUTES/t -b LE -o raw a.h5", NULL);
    ck_assert_mem_eq(read_file("raw", NULL), bytes, 50000);
}
END_TEST

TEST(a_damaged_chunk_fails_only_the_reads_that_need_it)
{
    h5ckpt_graph *graph = model();
    OK(h5ckpt_save(graph, "a.h5", COMPRESSED(0, .exclude = PATTERNS("tied")), ERR));
    const h5ckpt_entry *entry = entry_of(open_file("a.h5"), "layer/weight");
    struct hc_piece last = entry->pieces[entry->n_pieces - 1];
    /* Its header, a stored block, the Huffman-coded plane, unused bits, and the Adler-32. */
    const uint64_t end = last.chunk->stored_size, places[] = {0, 3, 1000, end - 1000, end - 5, end - 1};
    for (size_t i = 0; i < COUNT(places); i++) {
        flip_bit("a.h5", last.address + places[i]);
        h5ckpt_file *file = open_file("a.h5");
        h5ckpt_report *report;
        FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_verify(file, RESTORE_OPTIONS(.report = &report), ERR),
              "layer/weight", "the chunk [668:1001,0:777]");
        ck_assert_uint_eq(h5ckpt_report_count(report), 1);
        h5ckpt_report_free(report);
        float row[COLUMNS];
        OK(h5ckpt_read_range(file, "layer/weight", H5CKPT_F32, row, 667 * COLUMNS, COLUMNS, NULL, ERR));
        ck_assert_mem_eq(row, weight[667], sizeof row);
        FAILS(H5CKPT_ERR_CHECKSUM,
              h5ckpt_read_range(file, "layer/weight", H5CKPT_F32, row, 667 * COLUMNS + 1, COLUMNS, NULL, ERR),
              "chunk");
        h5ckpt_status unchecked =
            h5ckpt_read_range(file, "layer/weight", H5CKPT_F32, row, 668 * COLUMNS, COLUMNS,
                              RESTORE_OPTIONS(.flags = H5CKPT_NO_VERIFY), NULL);
        ck_assert(unchecked == H5CKPT_OK || unchecked == H5CKPT_ERR_CHECKSUM);
        flip_bit("a.h5", last.address + places[i]);
    }
}
END_TEST

TEST_EACH(ids_and_checksums_outlast_h5repack_and_an_annotation, 3)
{
    static const char *const edits[] = {
        "h5repack a.h5 b.h5", "h5repack -f NONE a.h5 b.h5",
        "cp a.h5 b.h5 && '" TEST_PYTHON
        "' -c \"import h5py; h5py.File('b.h5', 'r+')['layer'].attrs['n'] = 'x'\""};
    h5ckpt_graph *graph = model();
    OK(h5ckpt_save(graph, "a.h5", COMPRESSED(0, .max_part_bytes = _i == 2 ? MIB : 0), ERR));
    run(edits[_i], NULL);
    h5ckpt_file *file = open_file("b.h5");
    ck_assert(h5ckpt_file_changes(file) && entry_of(file, "tied")->pieces->checksums);
    float *expected = memcpy(scratch(SIZE), weight, SIZE);
    memset(weight, 0, SIZE);
    OK(h5ckpt_restore_nodes(file, &(h5ckpt_target){1, h5ckpt_child(h5ckpt_root(graph), "layer"), "layer"}, 1,
                            NULL, ERR));
    ck_assert_mem_eq(weight, expected, SIZE);
}
END_TEST

TEST(parts_keep_their_limit_even_where_the_samples_mislead)
{
    enum { LENGTH = 6 * MIB, LIMIT = 2 * MIB };
    uint8_t *bytes = scratch(LENGTH);
    random_fill(&(uint64_t){1}, bytes, LENGTH);
    for (size_t at = 0; at < LENGTH; at += 1024)
        memset(bytes + at, 0, at % (512 << 10) < 40000 ? 200 : 0);
    memset(bytes + LIMIT / 8 - 20000, 0, 30000);
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "t", bytes, LENGTH);
    OK(h5ckpt_save(graph, "a.h5", COMPRESSED(0, .max_part_bytes = LIMIT), ERR));
    h5ckpt_file *file = open_file("a.h5");
    check_holds(file, graph);
    ck_assert_ptr_nonnull(entry_of(file, "t")->pieces->chunk);
    uint64_t size;
    for (size_t i = 0; h5ckpt_file_part(file, i, &size); i++)
        ck_assert_uint_le(size, LIMIT);
}
END_TEST

TEST(an_incremental_save_shares_chunks_unless_it_is_to_be_plain)
{
    h5ckpt_graph *graph = model();
    uint64_t written;
    h5ckpt_saver *saver = h5ckpt_saver_new();
    for (int round = 0; round < 2; round++) {
        weight[0][0]++;
        OK(h5ckpt_saver_save(saver, graph, "a.h5",
                             COMPRESSED(H5CKPT_SAVE_INCREMENTAL, .written_bytes = &written), ERR));
    }
    OK(h5ckpt_saver_close(saver, ERR));
    ck_assert_uint_le(written, MIB);
    check_holds(open_file("a.h5"), graph);
    ck_assert(ratio_of(open_file("a.h5"), "tied") < 0.85);
    OK(h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.flags = H5CKPT_SAVE_INCREMENTAL), ERR));
    check_holds(open_file("a.h5"), graph);
    ck_assert(ratio_of(open_file("a.h5"), "tied") == 1);
}
END_TEST

static void save_own_columns(const h5ckpt_team *team, void *statuses)
{
    enum { EACH = COLUMNS / 3 };
    h5ckpt_graph *graph = h5ckpt_graph_new();
    h5ckpt_bind_tensor(h5ckpt_root(graph), "weight",
                       TENSOR(.dtype = H5CKPT_F32, .rank = 2, .shape = SHAPE(ROWS, COLUMNS),
                              .offset = SHAPE(0, (uint64_t)team->rank * EACH), .extent = SHAPE(ROWS, EACH),
                              .strides = STRIDES(COLUMNS, 1), .data = &weight[0][(size_t)team->rank * EACH]));
    ((h5ckpt_status *)statuses)[team->rank] = h5ckpt_team_save(team, graph, "a.h5", COMPRESSED(0), NULL);
    h5ckpt_graph_free(graph);
}

TEST(ranks_compress_their_own_shards)
{
    h5ckpt_status statuses[3];
    model();
    run_team(3, save_own_columns, statuses);
    ck_assert(!statuses[0] && !statuses[1] && !statuses[2]);
    h5ckpt_file *file = open_file("a.h5");
    float *saved = scratch(SIZE);
    OK(h5ckpt_verify(file, NULL, ERR));
    OK(h5ckpt_read(file, "weight", H5CKPT_F32, saved, 2, SHAPE(ROWS, COLUMNS), ERR));
    ck_assert_mem_eq(saved, weight, SIZE);
    ck_assert(ratio_of(file, "weight") < 0.85);
}
END_TEST

TEST(a_compressed_save_is_refused_as_any_other)
{
    h5ckpt_graph *graph = model();
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_save(graph, "a.safetensors", COMPRESSED(0), ERR),
          "a compressed save");
    weight[900][1] = NAN;
    FAILS(H5CKPT_ERR_NOT_FINITE, h5ckpt_save(graph, "a.h5", COMPRESSED(H5CKPT_SAVE_REQUIRE_FINITE), ERR),
          "[900,1]");
    ck_assert_str_eq(list_folder("."), "");
}
END_TEST

TEST(a_large_durable_save_syncs_on_the_way)
{
    enum { LENGTH = 40 * MIB };
    uint16_t *values = scratch(LENGTH);
    random_fill(&(uint64_t){1}, values, LENGTH);
    for (size_t i = 0; i < LENGTH / 2; i++)
        values[i] &= 0xff;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "t", values, LENGTH / 2);
    OK(h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.flags = H5CKPT_SAVE_COMPRESS), ERR));
    check_holds(open_file("a.h5"), graph);
}
END_TEST

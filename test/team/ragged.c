/* Tensors of which each rank gives only its own rows. */
#include "../../tools/bench/thread_team.h"
#include "support.h"

enum { MOST_RANKS = 5, COLUMNS = 5000, ROWS = 11 };

static const uint64_t saved_rows[] = {3, 0, 8, 0};
static float table[ROWS][COLUMNS];

static struct rank {
    h5ckpt_graph *graph;
    float rows[ROWS + 1][COLUMNS];
    h5ckpt_status status;
} ranks[MOST_RANKS];
static const h5ckpt_save_options *save_options;

static void bind_rows(uint32_t rank, uint64_t count, uint64_t columns)
{
    ranks[rank].graph = new_graph();
    h5ckpt_bind_tensor(h5ckpt_root(ranks[rank].graph), "t",
                       TENSOR(.flags = H5CKPT_TENSOR_RAGGED, .dtype = H5CKPT_F32, .rank = 2,
                              .shape = SHAPE(count, columns), .data = count ? ranks[rank].rows : NULL));
}

static void work(const h5ckpt_team *team, void *saves)
{
    struct rank *self = &ranks[team->rank];
    h5ckpt_error **err = team->rank ? NULL : fresh_error();
    self->status = saves ? h5ckpt_team_save(team, self->graph, "a.h5", save_options, err)
                         : h5ckpt_team_restore(team, "a.h5", self->graph, NULL, err);
}

static h5ckpt_status together(uint32_t n_ranks, bool saves)
{
    run_team(n_ranks, work, saves ? ranks : NULL);
    for (uint32_t rank = 1; rank < n_ranks; rank++)
        ck_assert_int_eq(ranks[rank].status, ranks->status);
    return ranks->status;
}

/* The last rank does not even bind it. */
static const h5ckpt_entry *save_table(void)
{
    for (size_t i = 0; i < ROWS * COLUMNS; i++)
        table[i / COLUMNS][i % COLUMNS] = (float)i;
    for (uint32_t rank = 0, first = 0; rank < 3; first += (uint32_t)saved_rows[rank++]) {
        memcpy(ranks[rank].rows, table + first, saved_rows[rank] * sizeof *table);
        bind_rows(rank, saved_rows[rank], COLUMNS);
    }
    ranks[3].graph = new_graph();
    OK(together(4, true));
    memset(ranks, 0, sizeof ranks);
    return h5ckpt_find_entry(h5ckpt_file_node(open_file("a.h5"), 0), "t");
}

TEST_EACH(rows_go_back_to_their_ranks_or_are_shared_evenly, 3)
{
    save_options = SAVE_OPTIONS(.flags = _i == 2 ? H5CKPT_SAVE_INCREMENTAL | H5CKPT_SAVE_COMPRESS : 0,
                                .max_part_bytes = _i == 1 ? 17000 : 0);
    save_table();
    const h5ckpt_entry *saved = save_table();
    ck_assert_uint_eq(h5ckpt_entry_shape(saved)[0], ROWS);
    for (uint32_t n_ranks = 1; n_ranks <= MOST_RANKS; n_ranks++) {
        uint64_t counts[MOST_RANKS], first = 0;
        for (uint32_t rank = 0; rank < n_ranks; rank++) {
            counts[rank] = h5ckpt_entry_rows_for_rank(saved, rank, n_ranks);
            ck_assert(n_ranks == 4 ? counts[rank] == saved_rows[rank] : counts[rank] - ROWS / n_ranks <= 1);
            bind_rows(rank, counts[rank], COLUMNS);
        }
        OK(together(n_ranks, false));
        for (uint32_t rank = 0; rank < n_ranks; first += counts[rank++])
            ck_assert_mem_eq(ranks[rank].rows, table + first, counts[rank] * sizeof *table);
        ck_assert_uint_eq(first, ROWS);
    }
    ck_assert_uint_eq(h5ckpt_entry_rows_for_rank(saved, 4, 4) + h5ckpt_entry_rows_for_rank(NULL, 0, 1), 0);
}
END_TEST

TEST_EACH(a_conversion_in_the_same_layout_keeps_the_rows_of_each_rank, 8)
{
    save_options =
        SAVE_OPTIONS(.flags = _i & 1 ? H5CKPT_SAVE_COMPRESS : 0, .max_part_bytes = _i & 2 ? 17000 : 0);
    save_table();
    h5ckpt_graph *overlay = new_graph();
    H5CKPT_BIND_SCALAR(h5ckpt_root(overlay), "added", &(float){1});
    for (size_t row = 0; _i & 4 && row < ROWS; row++)
        table[row][0] = -1;
    if (_i & 4)
        H5CKPT_BIND(h5ckpt_root(overlay), "t", &table[0][0], ROWS, COLUMNS);
    h5ckpt_convert_options options = {sizeof options, H5CKPT_CONVERT_SAME_LAYOUT, .overlay = overlay};
    OK(h5ckpt_convert(open_file("a.h5"), "a.h5", &options, ERR));
    h5ckpt_file *file = open_file("a.h5");
    OK(h5ckpt_verify(file, NULL, ERR));
    for (uint32_t rank = 0; rank < 4; rank++)
        ck_assert_uint_eq(
            h5ckpt_entry_rows_for_rank(h5ckpt_find_entry(h5ckpt_file_node(file, 0), "t"), rank, 4),
            saved_rows[rank]);
    void *found = scratch(sizeof table);
    OK(h5ckpt_read(file, "t", H5CKPT_F32, found, 2, SHAPE(ROWS, COLUMNS), ERR));
    ck_assert(!memcmp(found, (const void *)table, sizeof table));
}
END_TEST

TEST(rows_that_do_not_add_up_or_fit_together_are_refused)
{
    save_table();
    bind_rows(0, 6, COLUMNS);
    bind_rows(1, 6, COLUMNS);
    FAILS(H5CKPT_ERR_SHAPE, together(2, false), "f32[12,5000] in the target, f32[11,5000] in the checkpoint");
    ck_assert(ranks[0].rows[0][1] == 0);
    bind_rows(1, 6, 7);
    FAILS(H5CKPT_ERR_SHAPE, together(2, true), "f32[12,7] on rank 1");
}
END_TEST

TEST(alone_a_ragged_tensor_is_whole_even_after_a_collective_call)
{
    bind_rows(0, 2, COLUMNS);
    bind_rows(1, 3, COLUMNS);
    for (int i = 0; i < 2; i++) {
        ranks[1].rows[2][9] = 4;
        OK(h5ckpt_save(ranks[1].graph, "own.h5", NULL, ERR));
        ranks[1].rows[2][9] = 0;
        OK(together(2, true));
        OK(h5ckpt_restore_nodes(open_file("own.h5"), &(h5ckpt_target){0, h5ckpt_root(ranks[1].graph)}, 1,
                                NULL, ERR));
        ck_assert(ranks[1].rows[2][9] == 4 && !h5ckpt_file_part(open_file("own.h5"), 0, NULL));
        OK(together(2, false));
        ck_assert(ranks[1].rows[2][9] == 0);
    }
}
END_TEST

TEST(as_an_overlay_a_ragged_tensor_is_whole_even_after_a_collective_call)
{
    bind_rows(0, 2, COLUMNS);
    bind_rows(1, 3, COLUMNS);
    OK(together(2, true));
    ranks[1].rows[2][9] = 4;
    h5ckpt_convert_options options = {sizeof options, .overlay = ranks[1].graph};
    OK(h5ckpt_convert(open_file("a.h5"), "b.h5", &options, ERR));
    size_t size = 3 * sizeof *table;
    void *found = scratch(size);
    OK(h5ckpt_read(open_file("b.h5"), "t", H5CKPT_F32, found, 2, SHAPE(3, COLUMNS), ERR));
    ck_assert_mem_eq(found, ranks[1].rows, size);
}
END_TEST

TEST_EACH(a_scalar_a_string_or_a_shard_cannot_be_ragged, 3)
{
    h5ckpt_graph *graph = new_graph();
    h5ckpt_bind_tensor(h5ckpt_root(graph), "t",
                       TENSOR(.flags = H5CKPT_TENSOR_RAGGED, .dtype = _i == 1 ? H5CKPT_STRING : H5CKPT_F32,
                              .rank = _i != 0, .shape = SHAPE(1), .offset = _i == 2 ? SHAPE(0) : NULL,
                              .extent = _i == 2 ? SHAPE(1) : NULL, .data = table));
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_graph_status(graph, ERR), "cannot be ragged");
}
END_TEST

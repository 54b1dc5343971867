/* Collective saves and restores, with threads as ranks. test/mpi runs them on real MPI. */
#include "../../tools/bench/thread_team.h"
#include "support.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

enum { MOST_RANKS = 6, ROWS = 60, COLUMNS = 700, SHARED = 20000 };

struct rank_state {
    h5ckpt_graph *graph;
    const char *path;
    const h5ckpt_save_options *save;
    const h5ckpt_restore_options *restore;
    float field[ROWS][COLUMNS], shared[SHARED];
    uint64_t seed;
    h5ckpt_bytes note;
    h5ckpt_status status;
    h5ckpt_error *error;
};

static struct rank_state ranks[MOST_RANKS];
static uint32_t n_ranks;

static h5ckpt_node *root(uint32_t rank)
{
    return h5ckpt_root(ranks[rank].graph);
}

static void bind_box(uint32_t rank, uint64_t row, uint64_t column, uint64_t rows, uint64_t columns)
{
    h5ckpt_bind_tensor(root(rank), "field",
                       TENSOR(.flags = H5CKPT_TENSOR_REPLACE, .dtype = H5CKPT_F32, .rank = 2,
                              .shape = SHAPE(ROWS, COLUMNS), .offset = SHAPE(row, column),
                              .extent = SHAPE(rows, columns), .strides = STRIDES(COLUMNS, 1),
                              .data = &ranks[rank].field[row][column]));
}

static void start_ranks(uint32_t count)
{
    n_ranks = count;
    memset(ranks, 0, sizeof ranks);
    for (uint32_t rank = 0; rank < count; rank++) {
        ranks[rank].graph = new_graph();
        ranks[rank].path = "a.h5";
        H5CKPT_BIND(h5ckpt_child(root(rank), "model"), "shared", ranks[rank].shared, SHARED);
        H5CKPT_BIND(h5ckpt_child(root(rank), "head"), "tied", ranks[rank].shared, SHARED);
        h5ckpt_bind_bytes(root(rank), "note", &ranks[rank].note);
        h5ckpt_set_metadata(root(rank), "run", "7");
    }
}

static void bind_seeds(void)
{
    for (uint32_t rank = 0; rank < n_ranks; rank++)
        H5CKPT_BIND_SCALAR(h5ckpt_at(root(rank), "rng/%u", rank), "seed", &ranks[rank].seed);
}

/* Three ranks with rows of the field, replicas, and a seed of their own. */
static void start_writers(void)
{
    start_ranks(3);
    bind_seeds();
    for (uint32_t rank = 0; rank < n_ranks; rank++) {
        random_fill(&(uint64_t){1}, ranks[rank].field, sizeof ranks->field);
        random_fill(&(uint64_t){2}, ranks[rank].shared, sizeof ranks->shared);
        ranks[rank].seed = 100 + rank;
        ranks[rank].note = (h5ckpt_bytes){"same everywhere", 15};
        bind_box(rank, rank * 20, 0, 20, COLUMNS);
    }
}

static void start_readers(uint32_t count)
{
    start_ranks(count);
    for (uint32_t rank = 0; rank < count; rank++)
        bind_box(rank, 0, COLUMNS * rank / count, ROWS,
                 COLUMNS * (rank + 1) / count - COLUMNS * rank / count);
}

static void save_work(const h5ckpt_team *team, void *context)
{
    struct rank_state *self = (struct rank_state *)context + team->rank;
    self->status = h5ckpt_team_save(team, self->graph, self->path, self->save, &self->error);
}

static void restore_work(const h5ckpt_team *team, void *context)
{
    struct rank_state *self = (struct rank_state *)context + team->rank;
    self->status = h5ckpt_team_restore(team, self->path, self->graph, self->restore, &self->error);
}

/* Runs one collective call, and holds every rank to rank 0's status and message. */
static h5ckpt_status together(void (*work)(const h5ckpt_team *, void *), h5ckpt_error **err)
{
    run_team(n_ranks, work, ranks);
    *err = ranks->error;
    for (uint32_t rank = 1; rank < n_ranks; rank++) {
        ck_assert_int_eq(ranks[rank].status, ranks->status);
        ck_assert_str_eq(h5ckpt_error_message(ranks[rank].error), h5ckpt_error_message(*err));
        ck_assert_int_eq(h5ckpt_error_errno(ranks[rank].error), h5ckpt_error_errno(*err));
        h5ckpt_error_free(ranks[rank].error);
        ranks[rank].error = NULL;
    }
    ranks->error = NULL;
    return ranks->status;
}

static void check_readers(void)
{
    float(*field)[COLUMNS] = scratch(sizeof ranks->field), *shared = scratch(sizeof ranks->shared);
    random_fill(&(uint64_t){1}, field, sizeof ranks->field);
    random_fill(&(uint64_t){2}, shared, sizeof ranks->shared);
    for (uint32_t rank = 0; rank < n_ranks; rank++) {
        size_t first = COLUMNS * rank / n_ranks, end = COLUMNS * (rank + 1) / n_ranks;
        for (size_t row = 0; row < ROWS; row++)
            ck_assert_mem_eq(&ranks[rank].field[row][first], &field[row][first],
                             (end - first) * sizeof(float));
        ck_assert_mem_eq(ranks[rank].shared, shared, sizeof ranks->shared);
        ck_assert_str_eq(ranks[rank].note.data, "same everywhere");
    }
}

TEST_EACH(rows_saved_on_three_ranks_restore_as_columns_on_any_number, MOST_RANKS)
{
    start_writers();
    const h5ckpt_save_options *small_parts = SAVE_OPTIONS(.max_part_bytes = 9000);
    for (uint32_t rank = 0; _i % 2 && rank < n_ranks; rank++)
        ranks[rank].save = small_parts;
    OK(together(save_work, ERR));
    OK(h5ckpt_verify(open_file("a.h5"), NULL, ERR));
    start_readers((uint32_t)_i + 1);
    const h5ckpt_restore_options *without_rng = RESTORE_OPTIONS(.exclude = PATTERNS("rng"));
    for (uint32_t rank = 0; rank < n_ranks; rank++)
        ranks[rank].restore = without_rng;
    OK(together(restore_work, ERR));
    check_readers();
}

TEST(replicas_and_ties_are_stored_once)
{
    start_writers();
    OK(together(save_work, ERR));
    h5ckpt_file *file = open_file("a.h5");
    ck_assert_uint_lt(h5ckpt_file_size(file), sizeof ranks->field + sizeof ranks->shared * 3 / 2);
    ck_assert_str_eq(h5ckpt_metadata(h5ckpt_file_node(file, 0), "run"), "7");
    ck_assert_uint_eq(h5ckpt_entry_shard_count(h5ckpt_find_entry(h5ckpt_file_node(file, 0), "field")), 3);
    CONTAINS(run("h5dump -d /rng/2/.ATTRIBUTES/seed a.h5", NULL), "(0): 102");
}

TEST(unused_is_judged_over_all_ranks)
{
    start_writers();
    OK(together(save_work, ERR));
    start_readers(3);
    bind_seeds();
    OK(together(restore_work, ERR));
    ck_assert_uint_eq(ranks[2].seed, 102);
    start_readers(2);
    bind_seeds();
    FAILS(H5CKPT_ERR_UNUSED, together(restore_work, ERR), "1 mismatch", "unused rng/2/seed");
    ck_assert_uint_eq(ranks[1].seed, 0);
}

TEST(a_rule_need_only_match_on_some_rank)
{
    start_writers();
    const h5ckpt_save_options *options = SAVE_OPTIONS(.exclude = PATTERNS("rng/2"));
    for (uint32_t rank = 0; rank < n_ranks; rank++)
        ranks[rank].save = options;
    OK(together(save_work, ERR));
    ck_assert_uint_eq(h5ckpt_child_count(h5ckpt_find_child(h5ckpt_file_node(open_file("a.h5"), 0), "rng")),
                      2);
    ranks[1].save = NULL;
    FAILS(H5CKPT_ERR_INVALID, together(save_work, ERR), "ranks differ");
}

TEST(a_mismatch_on_one_rank_changes_nothing_on_any)
{
    start_writers();
    OK(together(save_work, ERR));
    start_readers(3);
    bind_seeds();
    H5CKPT_BIND(root(2), "extra", ranks[2].field, 1);
    FAILS(H5CKPT_ERR_MISSING, together(restore_work, ERR), "rank 2", "missing extra", "nothing was changed");
    ck_assert_uint_eq(ranks[0].seed, 0);
    ck_assert_ptr_null(ranks[1].note.data);
}

TEST(a_rank_may_hold_nothing)
{
    start_writers();
    n_ranks = 4;
    ranks[3] = (struct rank_state){.graph = new_graph(), .path = "a.h5"};
    OK(together(save_work, ERR));
    OK(together(restore_work, ERR));
    bind_box(3, 0, 0, 0, COLUMNS);
    OK(together(save_work, ERR));
    OK(h5ckpt_verify(open_file("a.h5"), NULL, ERR));
}

static h5ckpt_status fail_to_get(void *user, uint64_t offset, void *buffer, size_t size)
{
    (void)user, (void)offset, (void)buffer, (void)size;
    return H5CKPT_ERR_IO;
}

static void refused_save(h5ckpt_status status, const char *text)
{
    const char *before = list_folder(".");
    FAILS(status, together(save_work, ERR), text);
    ck_assert_str_eq(list_folder("."), before);
    OK(h5ckpt_verify(open_file("a.h5"), NULL, ERR));
    start_writers();
}

TEST(a_refused_save_leaves_the_previous_checkpoint_and_nothing_else)
{
    start_writers();
    OK(together(save_work, ERR));
    ranks[2].shared[SHARED - 1] = 1;
    refused_save(H5CKPT_ERR_REPLICA, "rank 2's copy differs from rank 0's");
    ranks[1].note.size--;
    refused_save(H5CKPT_ERR_REPLICA, "note");
    h5ckpt_set_metadata(root(1), "run", "8");
    refused_save(H5CKPT_ERR_REPLICA, "'8' on rank 1");
    bind_box(1, 19, 0, 21, COLUMNS);
    refused_save(H5CKPT_ERR_SHARD_OVERLAP, "[0:20,0:700] and [19:40,0:700]");
    bind_box(1, 20, 0, 20, COLUMNS - 1);
    refused_save(H5CKPT_ERR_SHARD_GAP, "index [20,699]");
    h5ckpt_unbind(root(1), "field");
    H5CKPT_BIND(root(1), "field", ranks[1].field, ROWS, COLUMNS);
    refused_save(H5CKPT_ERR_STORAGE_KIND, "field is whole on rank 1");
    H5CKPT_BIND(root(0), "x", ranks[0].field, 2);
    H5CKPT_BIND(root(2), "x", ranks[2].field, 3);
    refused_save(H5CKPT_ERR_SHAPE, "x is f32[3] on rank 2, but f32[2]");
    h5ckpt_link(root(0), "alias", h5ckpt_child(root(0), "model"));
    h5ckpt_link(root(1), "alias", h5ckpt_child(root(1), "head"));
    refused_save(H5CKPT_ERR_INVALID, "one node on rank 1");
    h5ckpt_bind(root(2), "bad", H5CKPT_F32, NULL, 0, NULL);
    refused_save(H5CKPT_ERR_INVALID, "rank 2: binding bad");
    ranks[1].graph = NULL;
    refused_save(H5CKPT_ERR_INVALID, "rank 1: the graph is NULL");
    h5ckpt_bind_tensor(root(2), "device", TENSOR(.dtype = H5CKPT_F32, .get = fail_to_get));
    refused_save(H5CKPT_ERR_IO, "device: the get callback");
    ranks->path = ranks[1].path = ranks[2].path = "a.safetensors";
    refused_save(H5CKPT_ERR_UNSUPPORTED, "own format");
}

TEST(ranks_must_share_the_name_and_the_folder)
{
    start_writers();
    ranks[1].path = "b.h5";
    FAILS(H5CKPT_ERR_INVALID, together(save_work, ERR), "the name of the file");
    ck_assert_int_eq(mkdir("local", 0777), 0);
    ranks[1].path = "local/a.h5";
    FAILS(H5CKPT_ERR_IO, together(save_work, ERR), "one shared folder");
    ck_assert_int_eq(h5ckpt_error_errno(last_error), ENOENT);
    ck_assert_str_eq(list_folder("."), "local ");
    ck_assert_str_eq(list_folder("local"), "");
}

TEST(ranks_must_open_the_same_checkpoint)
{
    start_writers();
    OK(together(save_work, ERR));
    OK(h5ckpt_convert(open_file("a.h5"), "b.h5", NULL, ERR));
    ranks[1].path = "b.h5";
    FAILS(H5CKPT_ERR_INVALID, together(restore_work, ERR), "the checkpoint that they opened");
    ranks[1].path = "absent.h5";
    FAILS(H5CKPT_ERR_NOT_FOUND, together(restore_work, ERR), "rank 1", "absent.h5");
}

TEST(replacing_deletes_the_old_parts)
{
    start_writers();
    OK(together(save_work, ERR));
    size_t length = strlen(list_folder("."));
    OK(together(save_work, ERR));
    ck_assert_uint_eq(strlen(list_folder(".")), length);
    OK(h5ckpt_verify(open_file("a.h5"), NULL, ERR));
}

/* Saves steps 1 to 3, keeping 2. */
static void manage_work(const h5ckpt_team *team, void *context)
{
    struct rank_state *self = (struct rank_state *)context + team->rank;
    h5ckpt_manager *manager;
    h5ckpt_manager_options options = {.struct_size = sizeof options, .keep_last = 2};
    self->status = h5ckpt_team_manager_open(team, "run", &options, &manager, &self->error);
    for (int64_t step = 1; !self->status && step <= 3; step++, self->seed += 10)
        self->status = h5ckpt_manager_save(manager, self->graph, step, NULL, &self->error);
    h5ckpt_manager_close(manager, NULL);
}

static void resume_work(const h5ckpt_team *team, void *context)
{
    struct rank_state *self = (struct rank_state *)context + team->rank;
    h5ckpt_manager *manager;
    self->status = h5ckpt_team_manager_open(team, "run", NULL, &manager, &self->error);
    if (!self->status)
        self->status = h5ckpt_manager_restore_latest(manager, self->graph, NULL, NULL, &self->error);
    h5ckpt_manager_close(manager, NULL);
}

TEST(a_manager_prunes_parts_and_all_ranks_fall_back_from_damage_that_one_sees)
{
    start_writers();
    OK(together(manage_work, ERR));
    ck_assert_ptr_null(strstr(list_folder("run"), "ckpt-1."));
    char *part = run("printf %s run/ckpt-3.h5.*.2-0.part", NULL);
    flip_bit(part, find_bytes(part, ranks->field[45], 16));
    start_writers();
    OK(together(resume_work, ERR));
    for (uint32_t rank = 0; rank < n_ranks; rank++)
        ck_assert_uint_eq(ranks[rank].seed, 110 + rank);
}

TEST(a_team_without_ranks_or_operations_is_refused)
{
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_team_save(NULL, new_graph(), "a.h5", NULL, ERR), "team");
    h5ckpt_team team = {.struct_size = sizeof team, .size = 1};
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_team_restore(&team, "a.h5", new_graph(), NULL, ERR), "team");
}

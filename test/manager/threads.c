/* Meant for ThreadSanitizer too. Only the main thread asserts; the others keep their first failure. */
#include "state.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WORKERS = 3, ROUNDS = 20, STEPS = 60 };

struct worker {
    pthread_t thread;
    int number;
    struct state *state;
    h5ckpt_file *file;
    h5ckpt_manager *manager;
    h5ckpt_status status;
    h5ckpt_error *error;
    bool saw_wrong_values;
    atomic_bool is_done;
};

static void start(struct worker *worker, void *(*work)(void *))
{
    worker->state = new_state();
    ck_assert_int_eq(pthread_create(&worker->thread, NULL, work, worker), 0);
}

static void finish(struct worker *worker)
{
    ck_assert_int_eq(pthread_join(worker->thread, NULL), 0);
    ck_assert_msg(!worker->status, "%s", h5ckpt_error_message(worker->error));
    ck_assert(!worker->saw_wrong_values);
    OK(h5ckpt_manager_close(worker->manager, ERR));
}

TEST(an_async_save_holds_the_state_of_its_call)
{
    h5ckpt_saver *saver = h5ckpt_saver_new();
    struct state *state = new_state();
    for (int version = 0; version < ROUNDS; version++) {
        state_set(state, version);
        OK(h5ckpt_saver_save(saver, state->graph, format("%d.h5", version),
                             SAVE_OPTIONS(.threads = 3, .max_part_bytes = version % 3 ? 0 : PART_BYTES),
                             ERR));
        state_set(state, -1);
    }
    OK(h5ckpt_saver_wait(saver, ERR));
    OK(h5ckpt_saver_wait(saver, ERR));
    for (int version = 0; version < ROUNDS; version++)
        ck_assert_int_eq(saved_version(format("%d.h5", version)), version);
    OK(h5ckpt_saver_close(saver, ERR));
}
END_TEST

TEST(an_async_save_needs_nothing_of_the_caller_s_once_it_returns)
{
    enum { BYTES = 24 << 20 };
    uint64_t seed = 1;
    uint8_t *values = malloc(BYTES);
    random_fill(&seed, values, BYTES);
    char *text = strdup("configuration"), *path = strdup("async.h5");
    h5ckpt_bytes config = {text, strlen(text)};
    h5ckpt_graph *graph = h5ckpt_graph_new();
    H5CKPT_BIND(h5ckpt_root(graph), "values", values, BYTES);
    h5ckpt_bind_bytes(h5ckpt_root(graph), "config", &config);
    h5ckpt_set_metadata(h5ckpt_root(graph), "note", text);
    OK(h5ckpt_save(graph, "sync.h5", NULL, ERR));

    h5ckpt_saver *saver = h5ckpt_saver_new();
    OK(h5ckpt_saver_save(saver, new_state()->graph, "small.h5", NULL, ERR));
    OK(h5ckpt_saver_save(saver, graph, path, SAVE_OPTIONS(.threads = 4), ERR));
    h5ckpt_graph_free(graph);
    free(values);
    free(text);
    free(path);
    OK(h5ckpt_saver_close(saver, ERR));
    run("cmp sync.h5 async.h5", NULL);
}
END_TEST

TEST(an_async_save_stays_in_its_folder_when_the_program_moves_on)
{
    h5ckpt_saver *saver = h5ckpt_saver_new();
    struct state *state = new_state();
    const h5ckpt_save_options *options = SAVE_OPTIONS(.max_part_bytes = PART_BYTES);
    OK(h5ckpt_save(state->graph, "a.h5", options, ERR));
    size_t parts = count_files(".", ".part");
    ck_assert_int_eq(mkdir("elsewhere", 0777), 0);
    state_set(state, 1);
    OK(h5ckpt_saver_save(saver, state->graph, "a.h5", options, ERR));
    ck_assert_int_eq(chdir("elsewhere"), 0);
    OK(h5ckpt_saver_close(saver, ERR));
    ck_assert_int_eq(saved_version("../a.h5"), 1);
    ck_assert_uint_eq(count_files("..", ".part"), parts);
    ck_assert_str_eq(list_folder("."), "");
}
END_TEST

static void *restore_repeatedly(void *argument)
{
    struct worker *worker = argument;
    for (int round = 0; round < ROUNDS && !worker->status; round++) {
        const void *mapped = NULL;
        state_set(worker->state, -1);
        worker->status = h5ckpt_restore(worker->file, worker->state->graph, NULL, &worker->error);
        if (!worker->status)
            worker->status = h5ckpt_map(worker->file, "model/fc1/weight", H5CKPT_F32, &mapped, 1,
                                        SHAPE(STATE_WEIGHTS), &worker->error);
        if (!worker->status)
            worker->status = h5ckpt_verify(worker->file, NULL, &worker->error);
        worker->saw_wrong_values |=
            state_version(worker->state) != 7 || !mapped ||
            ((const float *)mapped)[STATE_WEIGHTS - 1] != worker->state->weight[STATE_WEIGHTS - 1];
    }
    return NULL;
}

TEST_EACH(threads_share_an_open_file_while_it_is_replaced, 2)
{
    const h5ckpt_save_options *options = SAVE_OPTIONS(.max_part_bytes = _i ? PART_BYTES : 0);
    struct state *state = new_state();
    state_set(state, 7);
    OK(h5ckpt_save(state->graph, "a.h5", options, ERR));
    h5ckpt_file *file = open_file("a.h5");
    struct worker workers[WORKERS] = {0};
    for (int i = 0; i < WORKERS; i++) {
        workers[i].file = file;
        start(&workers[i], restore_repeatedly);
    }
    OK(h5ckpt_save(new_state()->graph, "a.h5", options, ERR));
    for (int i = 0; i < WORKERS; i++)
        finish(&workers[i]);
}
END_TEST

/* Being overtaken by another writer is no failure. */
static void *save_steps(void *argument)
{
    struct worker *worker = argument;
    for (int64_t step = 1; step <= STEPS && !worker->status; step++) {
        state_set(worker->state, step);
        worker->status = h5ckpt_manager_save(worker->manager, worker->state->graph, step,
                                             METRIC(-(double)step), &worker->error);
        if (worker->status == H5CKPT_ERR_INVALID &&
            strstr(h5ckpt_error_message(worker->error), "after step")) {
            h5ckpt_error_free(worker->error);
            worker->error = NULL;
            worker->status = H5CKPT_OK;
        }
    }
    atomic_store(&worker->is_done, true);
    return NULL;
}

static void follow(struct worker *writer)
{
    h5ckpt_manager *reader = open_manager(NULL);
    struct state *state = new_state();
    for (int64_t seen = 0, step, best; !atomic_load(&writer->is_done); seen = step) {
        OK(h5ckpt_manager_restore_latest(reader, state->graph, NULL, &step, ERR));
        OK(h5ckpt_manager_best(reader, &best, ERR));
        const char *skipped = h5ckpt_manager_skipped(reader, 0, NULL);
        if (step < seen || best < step || state_version(state) != step || skipped)
            ck_abort_msg("step %" PRId64 " after %" PRId64 ", best %" PRId64 ": %s", step, seen, best,
                         skipped ? skipped : "");
    }
    OK(h5ckpt_manager_close(reader, ERR));
}

static const struct {
    int writers;
    uint32_t flags;
    uint64_t max_part_bytes;
} races[] = {
    {1, 0, 0}, {1, H5CKPT_MANAGER_ASYNC, PART_BYTES}, {2, 0, PART_BYTES}, {2, H5CKPT_MANAGER_ASYNC, 0}};

TEST_EACH(a_reader_follows_writers_that_prune_each_other, COUNT(races))
{
    const h5ckpt_manager_options *options =
        MANAGER_OPTIONS(.flags = races[_i].flags, .keep_last = 1,
                        .save = SAVE_OPTIONS(.max_part_bytes = races[_i].max_part_bytes));
    h5ckpt_manager *manager = open_manager(options);
    OK(save_step(manager, 0, METRIC(0)));
    OK(h5ckpt_manager_wait(manager, ERR));
    struct worker writers[2] = {0};
    for (int i = 0; i < races[_i].writers; i++) {
        writers[i].manager = open_manager(options);
        start(&writers[i], save_steps);
    }
    follow(&writers[0]);
    for (int i = 0; i < races[_i].writers; i++)
        finish(&writers[i]);
    ck_assert_int_eq(resumed_step(manager), STEPS);
    OK(save_step(manager, STEPS + 1, NULL));
    OK(h5ckpt_manager_close(manager, ERR));
    ck_assert_uint_eq(count_files("run", ""), 1 + (races[_i].max_part_bytes ? parts_per_step() : 0));
}
END_TEST

static void *save_to_one_path(void *argument)
{
    struct worker *worker = argument;
    struct state *state = worker->state;
    for (int round = 0; round < ROUNDS && !worker->status; round++) {
        state_set(state, worker->number);
        worker->status =
            h5ckpt_save(state->graph, "a.h5", SAVE_OPTIONS(.max_part_bytes = PART_BYTES), &worker->error);
        if (!worker->status)
            worker->status = state_restore(state, "a.h5", &worker->error);
        worker->saw_wrong_values |= state_version(state) == MIXED;
    }
    return NULL;
}

TEST(writers_of_one_path_never_mix_their_parts)
{
    struct worker workers[WORKERS] = {0};
    for (int i = 0; i < WORKERS; i++) {
        workers[i].number = i;
        start(&workers[i], save_to_one_path);
    }
    for (int i = 0; i < WORKERS; i++)
        finish(&workers[i]);
    ck_assert_int_ge(saved_version("a.h5"), 0);
}
END_TEST

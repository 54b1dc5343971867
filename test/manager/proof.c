/* The manager destroys only what its own reading shows to be as it wrote it. */
#include "state.h"

#include <unistd.h>

static h5ckpt_manager *manager_keeping(uint64_t last, uint64_t best, bool in_parts)
{
    return open_manager(MANAGER_OPTIONS(.keep_last = last, .keep_best = best,
                                        .save = SAVE_OPTIONS(.max_part_bytes = in_parts ? PART_BYTES : 0)));
}

/* Without a verification, which an edited file fails. */
static int64_t restored_version(const char *path)
{
    struct state *state = new_state();
    h5ckpt_file *file = open_file(path);
    const h5ckpt_node *root = h5ckpt_file_node(file, 0);
    const char *const *added = h5ckpt_find_entry(root, "notes") ? PATTERNS("notes", "eval", "model/fc1/norm")
                               : h5ckpt_find_entry(root, "log") ? PATTERNS("log")
                                                                : NULL;
    OK(h5ckpt_restore(file, state->graph, RESTORE_OPTIONS(.exclude = added), ERR));
    return state_version(state);
}

static char *set_aside_file(void)
{
    ck_assert_uint_eq(count_files("run", ".bak"), 1);
    return run("printf %s run/*.bak", NULL);
}

enum { BY_HOOK, BY_SETTER, BY_CALLBACK, REFUSERS };

struct refusal {
    h5ckpt_status status;
    int calls;
};

static h5ckpt_status refuse_first(void *user)
{
    struct refusal *refusal = user;
    return refusal->calls++ ? H5CKPT_OK : refusal->status;
}

static h5ckpt_status refuse_in_hook(void *user, h5ckpt_node *node, const h5ckpt_node *saved)
{
    (void)node, (void)saved;
    return refuse_first(user);
}

static h5ckpt_status refuse_in_callback(void *user, h5ckpt_file *file, int64_t step, h5ckpt_error **err)
{
    (void)file, (void)step, (void)err;
    return refuse_first(user);
}

static h5ckpt_status refuse_in_setter(void *user, uint64_t offset, const void *values, size_t size)
{
    (void)offset, (void)values, (void)size;
    return refuse_first(user);
}

/* Steps 10 and 20 are sound and 20 is the best, but the program has refused it and resumed from 10. */
static h5ckpt_manager *manager_after_refusal(int variant)
{
    struct refusal refusal = {variant % 2 ? H5CKPT_ERR_FORMAT : H5CKPT_ERR_CHECKSUM};
    h5ckpt_manager *manager = manager_keeping(2, 1, variant % 2);
    OK(save_step(manager, 10, METRIC(5)));
    OK(save_step(manager, 20, METRIC(0.125)));
    h5ckpt_graph *graph = new_graph();
    h5ckpt_hooks hooks = {.struct_size = sizeof hooks, .before_restore = refuse_in_hook, .user = &refusal};
    if (variant / 2 == BY_HOOK)
        OK(h5ckpt_node_set_hooks(h5ckpt_root(graph), &hooks));
    OK(h5ckpt_bind_tensor(h5ckpt_root(graph), "version",
                          TENSOR(.dtype = H5CKPT_I64, .set = refuse_in_setter, .user = &refusal)));
    int64_t step;
    if (variant / 2 == BY_CALLBACK)
        OK(h5ckpt_manager_resume(manager, refuse_in_callback, &refusal, &step, ERR));
    else
        OK(h5ckpt_manager_restore_latest(manager, graph, RESTORE_OPTIONS(.flags = H5CKPT_ALLOW_UNUSED), &step,
                                         ERR));
    ck_assert_int_eq(step, 10);
    return manager;
}

TEST_EACH(a_refused_step_keeps_its_place_until_it_is_superseded, 2 * REFUSERS)
{
    h5ckpt_manager *manager = manager_after_refusal(_i);
    OK(save_step(manager, 15, METRIC(4)));
    STEPS_ARE(manager, "10 15 20 ");
    OK(save_step(manager, 25, METRIC(4)));
    STEPS_ARE(manager, "20 25 ");
    OK(save_step(manager, 26, METRIC(4)));
    STEPS_ARE(manager, "20 25 26 ");
    int64_t best;
    OK(h5ckpt_manager_best(manager, &best, ERR));
    ck_assert(best == 20 && saved_version(step_path(20)) == 20);
    OK(save_step(manager, 27, METRIC(0)));
    STEPS_ARE(manager, "26 27 ");
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST_EACH(a_refused_step_is_set_aside_when_the_run_reaches_it, 2 * REFUSERS)
{
    h5ckpt_manager *manager = manager_after_refusal(_i);
    OK(h5ckpt_manager_save(manager, new_state()->graph, 20, NULL, ERR));
    ck_assert(!h5ckpt_file_metric(open_file(step_path(20)), NULL));
    ck_assert_int_eq(saved_version(step_path(20)), -1);
    OK(save_step(manager, 20, NULL));
    ck_assert_int_eq(saved_version(set_aside_file()), 20);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

#define ANNOTATE                                                                                             \
    TEST_PYTHON " -c \"import h5py, sys; h5py.File(sys.argv[1], 'r+').attrs['note'] = 'keep'\" $f"
#define ADD(lines) TEST_PYTHON " -c \"import h5py, sys; f = h5py.File(sys.argv[1], 'r+'); " lines "\" $f"
#define REPACK(options) "h5repack " options " $f copy && mv copy $f"
#define OVERWRITE(at) "printf X | dd of=$f bs=1 seek=" #at " conv=notrunc"

/* Each breaks the seal of the main file, $f, and leaves the tensors whole. */
static const struct {
    const char *command;
    bool in_parts;
} edits[] = {
    {ANNOTATE, false},
    {ANNOTATE, true},
    {REPACK("-f model/fc1/.ATTRIBUTES/weight:GZIP=1"), false},
    {REPACK(""), true},
    {ADD("f['notes'] = 'keep'; f['eval/loss'] = [0.5]; f['model/fc1/.ATTRIBUTES/norm'] = 1"), false},
    {ADD("f['log'] = h5py.ExternalLink('log.h5', '/')"), true},
    {OVERWRITE(200), false},
    {OVERWRITE(200), true},
    {"dd if=/dev/zero of=$f bs=512 count=1 conv=notrunc", true},
    {OVERWRITE(1000), true},
    {"echo >> $f", true},
};

static h5ckpt_manager *manager_with_edited_step(int edit)
{
    h5ckpt_manager *manager = manager_keeping(1, 0, edits[edit].in_parts);
    OK(save_step(manager, 2, NULL));
    run(format("f=run/ckpt-2.h5; %s", edits[edit].command), NULL);
    return manager;
}

TEST_EACH(an_edited_step_is_resumed_and_never_pruned, COUNT(edits))
{
    h5ckpt_manager *manager = manager_with_edited_step(_i);
    FAILS(H5CKPT_ERR_INVALID, save_step(manager, 1, NULL), "after step 2");
    ck_assert_int_eq(resumed_step(manager), 2);
    ck_assert_ptr_null(h5ckpt_manager_skipped(manager, 0, NULL));
    OK(save_step(manager, 3, NULL));
    OK(save_step(manager, 4, NULL));
    STEPS_ARE(manager, "2 4 ");
    ck_assert_int_eq(restored_version(step_path(2)), 2);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST_EACH(an_annotated_step_fills_its_place_and_keeps_its_metric, 2)
{
    h5ckpt_manager *manager =
        open_manager(MANAGER_OPTIONS(.flags = _i ? H5CKPT_MANAGER_ASYNC : 0, .keep_last = 1, .keep_best = 1));
    OK(save_step(manager, 1, METRIC(1)));
    OK(h5ckpt_manager_wait(manager, ERR));
    run("f=run/ckpt-1.h5; " ANNOTATE, NULL);
    OK(save_step(manager, 1, NULL));
    OK(h5ckpt_manager_wait(manager, ERR));
    run("f=run/ckpt-1.h5; " ANNOTATE " && sleep 0.02", NULL);
    OK(save_step(manager, 2, METRIC(2)));
    OK(save_step(manager, 3, METRIC(3)));
    STEPS_ARE(manager, "1 3 ");
    int64_t best;
    OK(h5ckpt_manager_best(manager, &best, ERR));
    ck_assert_int_eq(best, 1);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST_EACH(what_is_set_aside_keeps_its_parts_until_it_is_deleted, 2 * COUNT(edits))
{
    bool in_parts = edits[_i / 2].in_parts;
    size_t parts = in_parts ? parts_per_step() : 0;
    h5ckpt_manager *manager = manager_with_edited_step(_i / 2);
    if (_i % 2)
        OK(h5ckpt_manager_rewind(manager, 1, ERR));
    const int64_t steps[] = {2, 2, 3};
    for (size_t i = 0; i < COUNT(steps); i++) {
        OK(h5ckpt_manager_save(manager, new_state()->graph, steps[i], NULL, ERR));
        OK(h5ckpt_manager_close(manager, ERR));
        manager = manager_keeping(1, 0, in_parts);
        ck_assert_int_eq(restored_version(set_aside_file()), 2);
        ck_assert_uint_eq(count_files("run", ".part"), 2 * parts);
    }
    ck_assert_int_eq(unlink(set_aside_file()), 0);
    OK(save_step(manager, 4, NULL));
    ck_assert_uint_eq(count_files("run", ""), 1 + parts);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST(a_repacked_step_that_holds_its_tensors_does_not_need_its_parts)
{
    h5ckpt_manager *manager = manager_keeping(1, 0, true);
    float values[] = {1, 2, 3}, restored[3];
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "w", values, 3);
    OK(h5ckpt_manager_save(manager, graph, 2, NULL, ERR));
    run("f=run/ckpt-2.h5; " REPACK("-l CONTI") " && rm run/*.part", NULL);
    OK(save_step(manager, 2, NULL));
    OK(h5ckpt_read(open_file(set_aside_file()), "w", H5CKPT_F32, restored, 1, SHAPE(3), ERR));
    ck_assert_mem_eq(restored, values, sizeof values);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

/* $f is a part, and a copy of it is in "far". */
static const char *const part_mishaps[] = {ANNOTATE, OVERWRITE(1000), OVERWRITE(200),
                                           "ln -sf ../unmounted/part $f"};

TEST_EACH(a_step_with_an_edited_or_unreachable_part_survives, 3 * COUNT(part_mishaps))
{
    h5ckpt_manager *manager = manager_keeping(1, 0, true);
    OK(save_step(manager, 2, NULL));
    const char *part = run("printf %s run/*-1.part", NULL);
    run(format("f=%s; cp $f far && chmod u+w $f && %s", part, part_mishaps[_i / 3]), NULL);
    if (_i % 3 == 0)
        OK(h5ckpt_manager_rewind(manager, 1, ERR));
    if (_i % 3 == 1)
        OK(save_step(manager, 2, NULL));
    OK(save_step(manager, 3, NULL));
    ck_assert_uint_eq(count_files("run", ".part"), 2 * parts_per_step());
    run(format("mv far %s", part), NULL);
    ck_assert_int_eq(saved_version(_i % 3 == 2 ? step_path(2) : set_aside_file()), 2);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

static const struct {
    const char *command;
    bool in_parts;
} losses[] = {
    {"truncate -s 100000 run/ckpt-2.h5", false},
    {"truncate -s 520 run/ckpt-2.h5", false},
    {"f=run/ckpt-2.h5; " OVERWRITE(100003), false},
    {"truncate -s 1100 run/ckpt-2.h5", true},
    {"rm run/ckpt-2.h5.*-1.part", true},
    {"chmod u+w run/* && truncate -s 2000 run/ckpt-2.h5.*-1.part", true},
    {"chmod u+w run/* && truncate -s 0 run/ckpt-2.h5.*-1.part", true},
};

/* By the save of its step, with and without a resume before; by a rewind; and by later saves. */
TEST_EACH(a_step_that_looks_damaged_is_never_destroyed, 4 * COUNT(losses))
{
    h5ckpt_manager *manager = manager_keeping(2, 0, losses[_i / 4].in_parts);
    OK(save_step(manager, 1, NULL));
    OK(save_step(manager, 2, NULL));
    run(format("%s && cp run/ckpt-2.h5 damaged", losses[_i / 4].command), NULL);
    if (_i % 2)
        ck_assert_int_eq(resumed_step(manager), 1);
    if (_i % 4 == 2)
        OK(h5ckpt_manager_rewind(manager, 1, ERR));
    OK(save_step(manager, _i % 4 == 3 ? 3 : 2, NULL));
    ck_assert_int_eq(saved_version(step_path(1)), 1);
    OK(h5ckpt_manager_close(manager, ERR));

    manager = manager_keeping(1, 0, false);
    OK(save_step(manager, 4, NULL));
    OK(h5ckpt_manager_close(manager, ERR));
    ck_assert_uint_eq(count_files("run", ".h5") + count_files("run", ".bak"), 2);
    run("cmp damaged $(ls -d run/ckpt-2.h5* | grep -v part)", NULL);
}
END_TEST

static const char *const ruins[] = {"truncate -s 0 $f", "truncate -s 100 $f",
                                    "dd if=/dev/zero of=$f bs=64K count=1"};

/* Left where it is, and set aside. */
TEST_EACH(a_ruined_main_file_keeps_its_parts_until_it_is_deleted, 2 * COUNT(ruins))
{
    h5ckpt_manager *manager = manager_keeping(1, 0, true);
    OK(save_step(manager, 2, NULL));
    OK(h5ckpt_manager_close(manager, ERR));
    run(format("f=run/ckpt-2.h5; cp $f backup && %s", ruins[_i / 2]), NULL);
    manager = manager_keeping(1, 0, true);
    OK(save_step(manager, _i % 2 ? 2 : 3, NULL));
    OK(save_step(manager, 4, NULL));
    run("cp backup run/mended.h5", NULL);
    ck_assert_int_eq(saved_version("run/mended.h5"), 2);
    run("rm -f run/mended.h5 run/ckpt-2.h5 run/*.bak && touch run/ckpt-2.h5.log", NULL);
    OK(save_step(manager, 5, NULL));
    ck_assert_uint_eq(count_files("run", ".part"), parts_per_step());
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

/* Within the folder and from another, each sealed and annotated. */
TEST_EACH(a_step_that_is_a_symbolic_link_is_replaced_without_its_target, 4)
{
    const char *target = _i % 2 ? "run/best.h5" : "first/ckpt-2.h5";
    h5ckpt_manager *manager =
        open_manager(MANAGER_OPTIONS(.keep_last = 1, .save = SAVE_OPTIONS(.flags = H5CKPT_SAVE_INCREMENTAL)));
    OK(save_step(manager, 2, NULL));
    run(_i % 2 ? "mv run/ckpt-2.h5 run/best.h5" : "mv run first && mkdir run", NULL);
    run(format("f=%s; ln -s ../$f run/ckpt-2.h5 && %s", target, _i / 2 ? ANNOTATE : "true"), NULL);
    ck_assert_int_eq(resumed_step(manager), 2);
    struct state *state = new_state();
    state_set(state, 9);
    OK(h5ckpt_manager_save(manager, state->graph, 2, NULL, ERR));
    ck_assert_int_eq(saved_version(step_path(2)), 9);
    OK(save_step(manager, 3, NULL));
    STEPS_ARE(manager, "3 ");
    ck_assert_int_eq(restored_version(target), 2);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST(a_step_whose_part_was_put_back_is_sound_again)
{
    h5ckpt_manager *manager = manager_keeping(2, 1, true);
    OK(save_step(manager, 1, METRIC(2)));
    OK(save_step(manager, 2, METRIC(1)));
    const char *part = run("printf %s run/ckpt-2.h5.*-1.part", NULL);
    run(format("cp %s copy", part), NULL);
    flip_bit(part, 2000);
    ck_assert_int_eq(resumed_step(manager), 1);
    int64_t best;
    OK(h5ckpt_manager_best(manager, &best, ERR));
    ck_assert_int_eq(best, 1);
    run(format("mv copy %s", part), NULL);
    OK(save_step(manager, 3, NULL));
    STEPS_ARE(manager, "2 3 ");
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

static h5ckpt_status fail_step(void *user, int64_t step, double *metric)
{
    state_set(user, step + 1);
    *metric = 0;
    return H5CKPT_ERR_RANGE;
}

TEST_EACH(an_edited_state_of_a_failed_step_is_set_aside, COUNT(edits))
{
    h5ckpt_manager *manager = manager_keeping(1, 0, edits[_i].in_parts);
    struct state *state = new_state();
    const h5ckpt_run_options *options = RUN_OPTIONS(.step = fail_step, .user = state, .last_step = 1);
    for (int attempt = 0; attempt < 3; attempt++) {
        FAILS(H5CKPT_ERR_RANGE, h5ckpt_manager_run(manager, state->graph, options, NULL, ERR), "state is in");
        if (!attempt)
            run(format("f=run/failed-1.h5; %s", edits[_i].command), NULL);
    }
    OK(save_step(manager, 1, NULL));
    ck_assert(restored_version(set_aside_file()) == 2 && saved_version("run/failed-1.h5") == 2);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

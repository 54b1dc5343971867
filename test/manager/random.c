/* Random lives of a run whose user annotates, copies, moves, edits and damages its steps. */
#include "bucket.h"
#include "compare.h"
#include "state.h"

#include <hdf5.h>
#include <stdio.h>
#include <unistd.h>

enum { SEEDS = 12, EVENTS = 60, FROZEN = 1 << 15, KEPT = 3 };

/* A file as the user left it. */
struct mark {
    const char *bytes;
    size_t size;
    int64_t step;
    bool may_be_pruned; /* it changed in place, which retention does not look for */
};

struct copy {
    const char *path;
    int64_t version; /* MIXED once damage has reached it */
};

struct life {
    uint64_t seed;
    struct state *state, *reader;
    h5ckpt_manager *manager;
    int64_t step, versions[EVENTS + 1], last_version;
    struct mark marks[EVENTS];
    struct copy copies[EVENTS];
    size_t n_marks, n_copies, resumes;
};

static uint64_t below(struct life *life, uint64_t bound)
{
    return random_below(&life->seed, bound);
}

static bool exists(int64_t step)
{
    return access(step_path(step), F_OK) == 0;
}

/* MIXED unless its values verify. */
static int64_t version_in(const struct life *life, const char *path)
{
    return state_restore(life->reader, path, NULL) ? MIXED : state_version(life->reader);
}

static bool has_bytes_of(const char *path, const struct mark *mark)
{
    return size_of_file(path) == mark->size && !memcmp(read_file(path, NULL), mark->bytes, mark->size);
}

static bool survives(const struct mark *mark)
{
    char **path = find_files("run/*", NULL);
    while (*path && !has_bytes_of(*path, mark))
        path++;
    return *path != NULL;
}

/* The user's own changes end what they have marked before. */
static void drop_lost_marks(struct life *life)
{
    for (size_t i = life->n_marks; i-- > 0;) {
        if (!survives(&life->marks[i]))
            life->marks[i] = life->marks[--life->n_marks];
    }
    for (size_t i = 0; i < life->n_copies; i++)
        life->copies[i].version = version_in(life, life->copies[i].path);
}

static void mark(struct life *life, const char *path, int64_t step, bool may_be_pruned)
{
    drop_lost_marks(life);
    struct mark *added = &life->marks[life->n_marks++];
    *added = (struct mark){.step = step, .may_be_pruned = may_be_pruned};
    added->bytes = read_file(path, &added->size);
}

static void check_nothing_is_lost(struct life *life, bool was_pruned)
{
    for (const struct mark *mark = life->marks; mark < life->marks + life->n_marks; mark++) {
        int later = 0;
        for (int64_t step = mark->step + 1; step <= life->step; step++)
            later += exists(step);
        ck_assert_msg(survives(mark) || (was_pruned && mark->may_be_pruned && later >= KEPT),
                      "the user's change to step %d is lost", (int)mark->step);
    }
    for (const struct copy *copy = life->copies; copy < life->copies + life->n_copies; copy++)
        ck_assert(copy->version == MIXED || version_in(life, copy->path) == copy->version);
    drop_lost_marks(life);
}

static void restart(struct life *life)
{
    OK(h5ckpt_manager_close(life->manager, ERR));
    life->manager = open_manager(
        MANAGER_OPTIONS(.flags = below(life, 2) ? H5CKPT_MANAGER_ASYNC : 0, .keep_last = KEPT,
                        .save = SAVE_OPTIONS(.flags = below(life, 2) ? H5CKPT_SAVE_INCREMENTAL : 0,
                                             .max_part_bytes = below(life, 2) ? 4 * PART_BYTES : 0)));
    int64_t wanted = EVENTS, step;
    while (wanted > 0 && (!exists(wanted) || version_in(life, step_path(wanted)) == MIXED))
        wanted--;
    h5ckpt_status status = h5ckpt_manager_restore_latest(life->manager, life->state->graph, NULL, &step, ERR);
    life->step = wanted;
    if (wanted) {
        OK(status);
        ck_assert_int_eq(step, wanted);
        ck_assert_int_eq(state_version(life->state), life->versions[step]);
        life->resumes++;
    } else {
        ck_assert(status ? life->last_version > 0 : step == -1);
    }
}

static void save(struct life *life)
{
    life->step += !life->step || below(life, 4);
    state_set(life->state, life->versions[life->step] = ++life->last_version);
    OK(h5ckpt_manager_save(life->manager, life->state->graph, life->step, NULL, ERR));
    OK(h5ckpt_manager_wait(life->manager, ERR));
    ck_assert_int_eq(version_in(life, step_path(life->step)), life->last_version);
    check_nothing_is_lost(life, true);
}

static void rewind_a_step(struct life *life)
{
    life->step -= life->step > 0;
    OK(h5ckpt_manager_rewind(life->manager, life->step, ERR));
    check_nothing_is_lost(life, false);
}

/* A recent step whose values verify, or 0. */
static int64_t pick(struct life *life)
{
    int64_t step = life->step - (int64_t)below(life, KEPT);
    return step > 0 && exists(step) && version_in(life, step_path(step)) != MIXED ? step : 0;
}

static void annotate(struct life *life)
{
    int64_t step = pick(life);
    if (!step)
        return;
    hid_t file = H5Fopen(step_path(step), H5F_ACC_RDWR, H5P_DEFAULT), space = H5Screate(H5S_SCALAR);
    const char *name = format("remark %d", (int)below(life, 1 << 30));
    hid_t attribute = H5Acreate2(file, name, H5T_NATIVE_INT, space, H5P_DEFAULT, H5P_DEFAULT);
    ck_assert(H5Aclose(attribute) >= 0 && H5Sclose(space) >= 0 && H5Fclose(file) >= 0);
    mark(life, step_path(step), step, false);
}

static void copy_or_move(struct life *life)
{
    int64_t step = pick(life);
    if (!step)
        return;
    const char *path = format(below(life, 2) ? "run/best-%zu.h5" : "run/keep%zu", life->n_copies);
    run(format("%s %s %s", below(life, 3) ? "cp" : "mv", step_path(step), path), NULL);
    life->copies[life->n_copies++] = (struct copy){path, life->versions[step]};
}

/* Changes a weight where it lies, as h5py would. Only the frozen tensor is ever shared. */
static void edit(struct life *life)
{
    int64_t step = pick(life);
    if (!step)
        return;
    h5ckpt_file *file = open_file(step_path(step));
    const char *path = step_path(step);
    for (size_t i = 0; h5ckpt_file_part(file, i, NULL); i++) {
        if (size_of_file(h5ckpt_file_part(file, i, NULL)) >= sizeof life->reader->weight)
            path = h5ckpt_file_part(file, i, NULL);
    }
    flip_bit(path, find_bytes(path, life->reader->weight, 3 * sizeof(float)) + 1000);
    mark(life, path, step, true);
}

static void damage(struct life *life)
{
    int64_t step = pick(life);
    if (!step)
        return;
    const char *part = h5ckpt_file_part(open_file(step_path(step)), 0, NULL);
    if (part && below(life, 2))
        flip_bit(part, 2000);
    else if (part && below(life, 2))
        ck_assert_int_eq(remove(part), 0);
    else
        ck_assert_int_eq(truncate(step_path(step), (off_t)below(life, size_of_file(step_path(step)))), 0);
    mark(life, step_path(step), step, true);
}

/* On disk, and then in a bucket. */
TEST_EACH(a_resume_gives_the_newest_step_that_verifies_and_no_work_is_lost, 2 * SEEDS)
{
    static void (*const events[])(struct life *) = {
        save, save, save, save, save, restart, restart, annotate, copy_or_move, edit, damage, rewind_a_step};
    if (_i >= SEEDS)
        use_bucket(NULL);
    struct life life = {(uint64_t)_i, new_state(), new_state()};
    uint8_t *frozen = scratch(2 * (size_t)FROZEN);
    random_fill(&life.seed, frozen, FROZEN);
    H5CKPT_BIND(h5ckpt_root(life.state->graph), "frozen", frozen, FROZEN);
    H5CKPT_BIND(h5ckpt_root(life.reader->graph), "frozen", frozen + FROZEN, FROZEN);
    restart(&life);
    for (int event = 0; event < EVENTS; event++)
        events[below(&life, COUNT(events))](&life);
    OK(h5ckpt_manager_close(life.manager, ERR));
    ck_assert_uint_gt(life.resumes, 0);
}
END_TEST

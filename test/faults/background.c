/* After a change of metadata, a background save calls libhdf5 on another thread. Its threads pause at each
 * of their allocations and writes in turn, some of which are inside libhdf5, while the host acts. */
#include "faults.h"
#include "media.h"
#include "save/saver.h"
#include "scenarios.h"

#include <hdf5.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const unsigned pausing_kinds = 1U << FAULT_ALLOC | 1U << FAULT_WRITE | 1U << FAULT_RENAME;

/* A compressed save has libhdf5 describe it only after it is written. */
static uint32_t save_flags;

/* Saves OLD, so that the graph has a layout, and starts to save NEW with other metadata. */
static h5ckpt_saver *start_saving(unsigned pause_at)
{
    struct state *state = new_state();
    h5ckpt_saver *saver = h5ckpt_saver_new();
    fault_spare_this_thread(true);
    fault_arm((struct fault){pausing_kinds, pause_at, FAULT_PAUSE});
    state_set(state, OLD);
    OK(h5ckpt_save(state->graph, "a.h5", NULL, ERR));
    state_set(state, NEW);
    h5ckpt_set_metadata(h5ckpt_root(state->graph), "note", "changed");
    OK(h5ckpt_saver_save(saver, state->graph, "a.h5", SAVE_OPTIONS(.flags = save_flags, .threads = 1), ERR));
    return saver;
}

static void finish_saving(h5ckpt_saver *saver)
{
    OK(h5ckpt_saver_close(saver, ERR));
    fault_disarm();
}

/* Leaves the undisturbed result in "wanted.h5". */
static unsigned count_pauses(void)
{
    finish_saving(start_saving(UINT32_MAX));
    ck_assert_int_eq(saved_version("a.h5"), NEW);
    ck_assert_int_eq(link("a.h5", "wanted.h5"), 0);
    ck_assert_uint_gt(fault_calls(), 0);
    return fault_calls();
}

/* Polls, since without a thread-safe libhdf5 a compressed save waits for this thread to describe it. */
static void wait_for_the_pause(h5ckpt_saver *saver)
{
    for (bool is_ready; !fault_has_fired(); sched_yield())
        if (hc_saver_poll(saver, &is_ready, NULL))
            ck_abort_msg("a poll failed");
}

static void check_same_as_undisturbed(void)
{
    size_t size, wanted_size;
    const char *found = read_file("a.h5", &size), *wanted = read_file("wanted.h5", &wanted_size);
    ck_assert(size == wanted_size && !memcmp(found, wanted, size));
}

/* Several times, so that later ones fall between the thread's next calls. */
static void close_libhdf5(void)
{
    for (int i = 0; i < 10; i++)
        ck_assert_int_ge(H5close(), 0);
}

static void use_libhdf5(void)
{
    struct state *state = new_state();
    state_set(state, 7);
    unlink("host.h5");
    write_plain_hdf5(state, "host.h5");
    ck_assert_int_eq(saved_version("host.h5"), 7);
}

TEST_EACH(the_host_may_close_or_use_libhdf5_during_a_background_save, 3)
{
    save_flags = _i == 2 ? H5CKPT_SAVE_COMPRESS : 0;
    for (unsigned call = 0, calls = count_pauses(); call < calls; call++) {
        h5ckpt_saver *saver = start_saving(call);
        wait_for_the_pause(saver);
        (_i == 1 ? use_libhdf5 : close_libhdf5)();
        finish_saving(saver);
        check_same_as_undisturbed();
        release_test_resources();
    }
}
END_TEST

static int save_twice(hid_t list, const char *property, void *saver)
{
    (void)list, (void)property;
    struct state *state = new_state();
    for (int version = NEW + 1; version <= NEW + 2; version++) {
        state_set(state, version);
        h5ckpt_set_metadata(h5ckpt_root(state->graph), "note", format("%d", version));
        OK(h5ckpt_saver_save(saver, state->graph, "a.h5", SAVE_OPTIONS(.flags = save_flags), ERR));
    }
    OK(h5ckpt_saver_wait(saver, ERR));
    return 1;
}

/* libhdf5 holds its lock while a callback runs, as when a program iterates over its training data. */
TEST_EACH(the_host_may_save_and_wait_inside_a_callback_of_libhdf5, 2)
{
    save_flags = _i ? H5CKPT_SAVE_COMPRESS : 0;
    h5ckpt_saver *saver = start_saving(UINT32_MAX);
    ck_assert_int_eq(H5Piterate(H5P_GROUP_CREATE, NULL, save_twice, saver), 1);
    finish_saving(saver);
    ck_assert_int_eq(saved_version("a.h5"), NEW + 2);
}
END_TEST

/* Runs after libhdf5's own exit handler, as a slow destructor would. */
static void linger(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
}

/* Volatile, so that the store stays and a leak check finds the saver still held at the exit. */
static h5ckpt_saver *volatile abandoned;

TEST_EACH(an_exit_during_a_background_save_finishes_it, 3)
{
    save_flags = _i == 2 ? H5CKPT_SAVE_COMPRESS : 0;
    if (_i)
        ck_assert_int_eq(atexit(linger), 0);
    for (unsigned call = 0, calls = count_pauses(); call < calls; call++) {
        release_test_resources();
        pid_t child = fork();
        if (child == 0) {
            abandoned = start_saving(call);
            wait_for_the_pause(abandoned);
            exit(EXIT_SUCCESS);
        }
        int ending;
        ck_assert_int_eq(waitpid(child, &ending, 0), child);
        ck_assert_msg(!ending, "an exit at call %u ended with %#x", call, ending);
        check_same_as_undisturbed();
    }
}
END_TEST

TEST(a_background_save_has_the_umask_of_its_call)
{
    h5ckpt_saver *saver = h5ckpt_saver_new();
    h5ckpt_graph *graph = new_state()->graph;
    mode_t usual = umask(077);
    fault_arm((struct fault){1U << FAULT_WRITE, 0, FAULT_PAUSE});
    OK(h5ckpt_saver_save(saver, graph, "a.h5", SAVE_OPTIONS(.max_part_bytes = PART_BYTES), ERR));
    umask(0);
    OK(h5ckpt_saver_close(saver, ERR));
    fault_disarm();
    umask(usual);
    ck_assert_str_eq(run("stat -c %a a.h5* | sort -u", NULL), "400\n600\n");
}
END_TEST

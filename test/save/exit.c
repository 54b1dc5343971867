/* A process that ends with a background save in flight. Each scenario runs in a child, whose threads start
 * only once its exit has begun. */
#include "support.h"

#include <fcntl.h>
#include <hdf5.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HANG_SECONDS = 120, FAILED = 3 };

static int values[1 << 18];
static uint32_t save_flags;
static atomic_bool is_exiting;
static h5ckpt_saver *volatile savers[2];
static h5ckpt_manager *manager;

struct start {
    void *(*body)(void *argument);
    void *argument;
};

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
int __real_hc_thread_start(pthread_t *thread, void *(*body)(void *), void *argument);
int __wrap_hc_thread_start(pthread_t *thread, void *(*body)(void *), void *argument);

static void *run_at_exit(void *given)
{
    struct start start = *(struct start *)given;
    free(given);
    while (!is_exiting)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    return start.body(start.argument);
}

int __wrap_hc_thread_start(pthread_t *thread, void *(*body)(void *), void *argument)
{
    struct start *start = malloc(sizeof *start);
    ck_assert_ptr_nonnull(start);
    *start = (struct start){body, argument};
    return __real_hc_thread_start(thread, run_at_exit, start);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void require(bool condition)
{
    if (!condition)
        _exit(FAILED);
}

static void release_threads(void)
{
    is_exiting = true;
}

static h5ckpt_graph *state(void)
{
    h5ckpt_graph *graph = h5ckpt_graph_new();
    values[COUNT(values) - 1] = 5;
    H5CKPT_BIND(h5ckpt_root(graph), "w", values, COUNT(values));
    return graph;
}

static void start_saving(size_t which, const char *path)
{
    h5ckpt_graph *graph = state();
    savers[which] = h5ckpt_saver_new();
    require(!h5ckpt_saver_save(savers[which], graph, path, SAVE_OPTIONS(.flags = save_flags), NULL));
    h5ckpt_graph_free(graph);
}

static void start_step(int64_t step)
{
    h5ckpt_graph *graph = state();
    h5ckpt_manager_options options = {sizeof options, H5CKPT_MANAGER_ASYNC, .keep_last = 1,
                                      .save = SAVE_OPTIONS(.flags = save_flags)};
    require(manager || !h5ckpt_manager_open("run", &options, &manager, NULL));
    require(!h5ckpt_manager_save(manager, graph, step, NULL, NULL));
    h5ckpt_graph_free(graph);
}

/* Returns what the child wrote to stderr. */
static const char *exit_after(void (*scenario)(void))
{
    pid_t child = fork();
    if (child == 0) {
        signal(SIGALRM, SIG_DFL);
        alarm(HANG_SECONDS);
        require(dup2(open("stderr", O_WRONLY | O_CREAT | O_TRUNC, 0600), STDERR_FILENO) >= 0);
        scenario();
        require(!atexit(release_threads));
        exit(EXIT_SUCCESS);
    }
    int ending;
    release_threads();
    ck_assert_int_eq(waitpid(child, &ending, 0), child);
    const char *printed = read_file("stderr", NULL);
    ck_assert_msg(!ending, "the child ended with %#x: %s", ending, printed);
    return printed;
}

static void check_saved(const char *path)
{
    int last;
    OK(h5ckpt_verify(open_file(path), RESTORE_OPTIONS(.threads = 1), ERR));
    OK(h5ckpt_read_range(open_file(path), "w", H5CKPT_I32, &last, COUNT(values) - 1, 1, NULL, ERR));
    ck_assert_int_eq(last, 5);
}

static void save(void)
{
    start_saving(0, "a.h5");
}

static void close_saver(void)
{
    require(!h5ckpt_saver_close(savers[0], NULL));
}

static void close_after_our_handler(void)
{
    require(!atexit(close_saver));
    save();
}

static void close_before_our_handler(void)
{
    save();
    require(!atexit(close_saver));
}

static void save_first_in_a_handler(void)
{
    require(!atexit(save));
}

static void save_after_our_handler_and_libhdf5s(void)
{
    require(!atexit(save));
    start_saving(1, "b.h5");
}

static void save_after_h5close(void)
{
    require(H5open() >= 0 && H5close() >= 0);
    save();
}

static void *exit_now(void *unused)
{
    (void)unused;
    require(!atexit(release_threads));
    exit(EXIT_SUCCESS);
}

static void exit_during_a_wait(void)
{
    pthread_t thread;
    save();
    require(!pthread_create(&thread, NULL, exit_now, NULL) && !pthread_detach(thread));
    close_saver();
    for (;;)
        pause();
}

static void fork_a_child_that_exits(void)
{
    save();
    /* The sanitizers would take what the parent's threads hold for leaks, or find their own locks held. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    pid_t child = fork();
    if (child == 0)
        exit(EXIT_SUCCESS);
    int ending;
    require(waitpid(child, &ending, 0) == child && !ending && access("a.h5", F_OK) != 0);
#endif
}

static void (*const scenarios[])(void) = {save,
                                          close_after_our_handler,
                                          close_before_our_handler,
                                          save_first_in_a_handler,
                                          save_after_our_handler_and_libhdf5s,
                                          save_after_h5close,
                                          exit_during_a_wait,
                                          fork_a_child_that_exits};

TEST_EACH(an_exit_finishes_the_save, 2 * COUNT(scenarios))
{
    save_flags = _i % 2 ? H5CKPT_SAVE_COMPRESS : 0;
    ck_assert_str_eq(exit_after(scenarios[_i / 2]), "");
    check_saved("a.h5");
}
END_TEST

static void save_two_steps_and_two_files(void)
{
    is_exiting = true;
    start_step(1);
    require(!h5ckpt_manager_wait(manager, NULL));
    is_exiting = false;
    start_step(2);
    start_saving(0, "a.h5");
    start_saving(1, "b.h5");
}

TEST_EACH(an_exit_finishes_every_save_and_the_pruning, 2)
{
    save_flags = _i ? H5CKPT_SAVE_COMPRESS : 0;
    ck_assert_str_eq(exit_after(save_two_steps_and_two_files), "");
    ck_assert_str_eq(list_folder("run"), "ckpt-2.h5 ");
    check_saved("run");
    check_saved("a.h5");
    check_saved("b.h5");
}
END_TEST

static void save_in_vain(void)
{
    save();
    require(!mkdir("a.h5", 0700));
}

static void fail_unreported_in_a_manager(void)
{
    int64_t best;
    start_step(1);
    require(!mkdir("run/ckpt-1.h5", 0700));
    release_threads();
    (void)h5ckpt_manager_best(manager, &best, NULL);
}

TEST_EACH(a_failure_that_no_call_returns_is_one_line, 2)
{
    const char *printed = exit_after(_i ? fail_unreported_in_a_manager : save_in_vain);
    CONTAINS(printed, "h5ckpt: ");
    CONTAINS(printed, _i ? "ckpt-1.h5" : "a.h5");
    ck_assert_str_eq(strchr(printed, '\n'), "\n");
}
END_TEST

static void close_with_a_failure(void)
{
    require(h5ckpt_saver_close(savers[0], NULL) != H5CKPT_OK);
}

static void fail_and_close_in_a_handler(void)
{
    require(!atexit(close_with_a_failure));
    save_in_vain();
}

TEST(a_failure_that_an_exit_handler_is_given_is_not_printed)
{
    ck_assert_str_eq(exit_after(fail_and_close_in_a_handler), "");
}

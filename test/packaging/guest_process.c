/* h5ckpt inside a program with threads, children, signals and a locale of its own. */
#include "support.h"
#include "workout.h"

#include <fcntl.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIGNALS = 32, DESCRIPTORS = 256, HANG_SECONDS = 120 };

struct saver {
    pthread_t thread;
    const char *path;
    int seed;
    atomic_int rounds;
    atomic_bool stop, failed;
};

static void *save_until_stopped(void *context)
{
    struct saver *saver = context;
    while (!saver->stop && !saver->failed) {
        saver->failed = !round_trip(saver->path, saver->seed);
        saver->rounds++;
    }
    return NULL;
}

static void start(struct saver *saver, int seed)
{
    saver->path = format("thread%d.h5", seed);
    saver->seed = seed;
    ck_assert_int_eq(pthread_create(&saver->thread, NULL, save_until_stopped, saver), 0);
}

static void await_rounds(struct saver *saver, int rounds)
{
    while (saver->rounds < rounds && !saver->failed)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void stop(struct saver *saver)
{
    saver->stop = true;
    ck_assert_int_eq(pthread_join(saver->thread, NULL), 0);
    ck_assert(!saver->failed);
}

TEST(threads_save_different_graphs_at_once)
{
    static struct saver savers[4];
    for (size_t i = 0; i < COUNT(savers); i++)
        start(&savers[i], (int)i);
    for (size_t i = 0; i < COUNT(savers); i++)
        await_rounds(&savers[i], 5);
    for (size_t i = 0; i < COUNT(savers); i++)
        stop(&savers[i]);
}

struct pause {
    pthread_barrier_t barrier;
    bool done;
};

static bool pause_once(void *user, uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    struct pause *pause = user;
    if (!pause->done) {
        pause->done = true;
        pthread_barrier_wait(&pause->barrier);
        pthread_barrier_wait(&pause->barrier);
    }
    return true;
}

static void *save_with_pause(void *pause)
{
    int value = 7;
    h5ckpt_graph *graph = h5ckpt_graph_new();
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "value", &value);
    h5ckpt_status status =
        h5ckpt_save(graph, "paused.h5", SAVE_OPTIONS(.progress = pause_once, .user = pause), NULL);
    h5ckpt_graph_free(graph);
    return status ? NULL : pause;
}

static void save_in_a_child(int seed)
{
    pid_t child = fork();
    ck_assert_int_ge(child, 0);
    if (child == 0) {
        signal(SIGALRM, SIG_DFL);
        alarm(HANG_SECONDS);
        _exit(round_trip("child.h5", seed) ? 0 : 1);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

TEST(a_child_forked_in_the_middle_of_a_save_can_save_and_leaves_it_alone)
{
    struct pause pause = {.done = false};
    pthread_t thread;
    void *result;
    ck_assert_int_eq(pthread_barrier_init(&pause.barrier, NULL, 2), 0);
    ck_assert_int_eq(pthread_create(&thread, NULL, save_with_pause, &pause), 0);
    pthread_barrier_wait(&pause.barrier);
    save_in_a_child(1);
    pthread_barrier_wait(&pause.barrier);
    ck_assert_int_eq(pthread_join(thread, &result), 0);
    ck_assert_ptr_nonnull(result);
    OK(h5ckpt_verify(open_file("paused.h5"), NULL, ERR));
    ck_assert_str_eq(list_folder("."), "child.h5 paused.h5 ");
}

/* The sanitizers' own malloc can be left locked by a fork, whatever the library does. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST(a_child_forked_at_any_moment_of_another_threads_saves_can_save)
{
    static struct saver saver;
    start(&saver, 0);
    await_rounds(&saver, 1);
    for (int seed = 0; seed < 40; seed++)
        save_in_a_child(seed);
    stop(&saver);
}
#endif

static void ignore_signal(int number)
{
    (void)number;
}

TEST(signal_handlers_and_the_mask_stay)
{
    struct sigaction before[SIGNALS], after;
    sigset_t mask;
    ck_assert(signal(SIGTERM, ignore_signal) != SIG_ERR);
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR2);
    ck_assert_int_eq(pthread_sigmask(SIG_SETMASK, &mask, NULL), 0);
    for (int number = 1; number < SIGNALS; number++)
        ck_assert_int_eq(sigaction(number, NULL, &before[number]), 0);
    work_out();
    ck_assert_int_eq(pthread_sigmask(SIG_SETMASK, NULL, &mask), 0);
    for (int number = 1; number < SIGNALS; number++) {
        ck_assert_int_eq(sigaction(number, NULL, &after), 0);
        ck_assert_msg(after.sa_handler == before[number].sa_handler &&
                          after.sa_flags == before[number].sa_flags,
                      "signal %d", number);
        ck_assert_int_eq(sigismember(&mask, number), number == SIGUSR2);
    }
}

static mode_t permissions(const char *path)
{
    struct stat about;
    ck_assert_int_eq(stat(path, &about), 0);
    return about.st_mode & 0777;
}

TEST(the_umask_is_honoured_and_it_and_the_working_folder_stay)
{
    const char *folder = run("pwd -P", NULL);
    umask(027);
    work_out();
    ck_assert_uint_eq(umask(0), 027);
    ck_assert_uint_eq(permissions("model.h5"), 0640);
    ck_assert_uint_eq(permissions("run"), 0750);
    ck_assert_str_eq(run("pwd -P", NULL), folder);
}

struct descriptors {
    int open, inherited;
};

static struct descriptors count_descriptors(void)
{
    struct descriptors count = {0, 0};
    for (int fd = 0; fd < DESCRIPTORS; fd++) {
        int flags = fcntl(fd, F_GETFD);
        count.open += flags >= 0;
        count.inherited += flags >= 0 && !(flags & FD_CLOEXEC);
    }
    return count;
}

static bool note_descriptors(void *count, uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    *(struct descriptors *)count = count_descriptors();
    return true;
}

TEST(descriptors_are_closed_and_meanwhile_close_on_exec)
{
    struct descriptors before = count_descriptors(), during = {0, 0};
    work_out();
    ck_assert_int_eq(count_descriptors().open, before.open);

    const char *paths[] = {"parts.h5", "model.safetensors", data_path("hdf5/filters/data.h5"),
                           data_path("tf/modules"), data_path("tfjs/quantised")};
    h5ckpt_convert_options options = {.struct_size = sizeof options,
                                      .save = SAVE_OPTIONS(.progress = note_descriptors, .user = &during)};
    for (size_t i = 0; i < COUNT(paths); i++) {
        during.open = 0;
        OK(h5ckpt_convert(open_file(paths[i]), "converted.h5", &options, ERR));
        ck_assert_int_gt(during.open, before.open);
        ck_assert_int_eq(during.inherited, before.inherited);
    }
}

/* Few systems have such a locale compiled, so the test makes its own. */
TEST(a_decimal_comma_changes_no_number)
{
    run(TEST_PYTHON " -c \"import h5py; h5py.File('rate.h5', 'w').attrs['rate'] = 0.5\"", NULL);
    OK(h5ckpt_convert(open_file(data_path("tfjs/quantised")), "point.h5", NULL, ERR));
    run("localedef -i de_DE -f ISO-8859-1 ./comma", NULL);
    ck_assert_int_eq(setenv("LOCPATH", ".", 1), 0);
    ck_assert_ptr_nonnull(setlocale(LC_NUMERIC, "comma"));
    work_out();
    OK(h5ckpt_convert(open_file(data_path("tfjs/quantised")), "comma.h5", NULL, ERR));
    ck_assert_str_eq(h5ckpt_metadata(h5ckpt_file_node(open_file("rate.h5"), 0), "rate"), "0.5");
    ck_assert_str_eq(format("%.1f", 0.5), "0,5");
    setlocale(LC_NUMERIC, "C");
    run("cmp point.h5 comma.h5", NULL);
}

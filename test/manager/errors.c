/* Saves that fail for real: no space, no permission. An error must reach the caller and cost nothing. */
#include "state.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534 };

/* The child leaves by exit(), since libhdf5 is known to crash there after a write has failed. */
static void check_in_child(bool (*holds)(int variant), int variant)
{
    pid_t child = fork();
    if (child == 0)
        exit(holds(variant) ? EXIT_SUCCESS : EXIT_FAILURE);
    int ending;
    ck_assert_int_eq(waitpid(child, &ending, 0), child);
    ck_assert_int_eq(ending, 0);
}

static bool save_past_the_size_limit_fails(int variant)
{
    enum { BYTES = 1 << 20 };
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "w", (uint8_t *)scratch(BYTES), BYTES);
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit before;
    if (getrlimit(RLIMIT_FSIZE, &before) != 0 ||
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, before.rlim_max}) != 0)
        return false;
    h5ckpt_status status =
        h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.max_part_bytes = variant ? PART_BYTES : 0), ERR);
    return status == H5CKPT_ERR_IO && h5ckpt_error_errno(last_error) == EFBIG &&
           !strcmp(list_folder("."), "a.h5 ") && setrlimit(RLIMIT_FSIZE, &before) == 0 &&
           h5ckpt_save(graph, "b.h5", NULL, ERR) == H5CKPT_OK;
}

TEST_EACH(a_file_size_limit_is_an_error_that_keeps_the_old_file, 2)
{
    OK(h5ckpt_save(new_state()->graph, "a.h5", NULL, ERR));
    check_in_child(save_past_the_size_limit_fails, _i);
    ck_assert_int_eq(saved_version("a.h5"), -1);
    OK(h5ckpt_verify(open_file("b.h5"), NULL, ERR));
}
END_TEST

enum { BY_WAIT, BY_SAVE, BY_CLOSE, WAYS_TO_HEAR };

/* Root may write anywhere. */
static bool become_ordinary(void)
{
    return geteuid() != 0 || (chmod("..", 0755) == 0 && chmod(".", 0755) == 0 && setuid(NOBODY) == 0);
}

static bool was_denied(h5ckpt_status status)
{
    return status == H5CKPT_ERR_IO && h5ckpt_error_errno(last_error) == EACCES;
}

static bool manager_reports_denial_once(int way)
{
    h5ckpt_manager *manager = open_manager(MANAGER_OPTIONS(.flags = H5CKPT_MANAGER_ASYNC, .keep_last = 1));
    if (!become_ordinary() || save_step(manager, 3, NULL) || resumed_step(manager) != 2)
        return false;
    if (way == BY_CLOSE)
        return was_denied(h5ckpt_manager_close(manager, ERR));
    return was_denied(way == BY_WAIT ? h5ckpt_manager_wait(manager, ERR) : save_step(manager, 4, NULL)) &&
           h5ckpt_manager_close(manager, ERR) == H5CKPT_OK;
}

static bool saver_reports_denial_once(int way)
{
    h5ckpt_saver *saver = h5ckpt_saver_new();
    h5ckpt_graph *graph = new_state()->graph;
    if (!become_ordinary() || h5ckpt_saver_save(saver, graph, "run/a.h5", NULL, ERR))
        return false;
    if (way == BY_CLOSE)
        return was_denied(h5ckpt_saver_close(saver, ERR));
    return was_denied(way == BY_WAIT ? h5ckpt_saver_wait(saver, ERR)
                                     : h5ckpt_saver_save(saver, graph, "run/b.h5", NULL, ERR)) &&
           h5ckpt_saver_close(saver, ERR) == H5CKPT_OK;
}

TEST_EACH(a_background_error_reaches_the_next_wait_save_or_close, WAYS_TO_HEAR)
{
    umask(022);
    h5ckpt_manager *manager = open_manager(NULL);
    OK(save_step(manager, 1, NULL));
    OK(save_step(manager, 2, NULL));
    OK(h5ckpt_manager_close(manager, ERR));
    ck_assert_int_eq(chmod("run", 0555), 0);
    check_in_child(manager_reports_denial_once, _i);
    check_in_child(saver_reports_denial_once, _i);
    ck_assert_int_eq(chmod("run", 0755), 0);
    FOLDER_IS("ckpt-1.h5 ckpt-2.h5 ");
}
END_TEST

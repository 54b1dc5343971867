/* libh5ckpt-mpi under the real mpirun, on this machine alone. */
#include "support.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

/* Ranks talk through shared memory and the loopback interface only. Open MPI leaks at exit; test/team runs
 * the same code with the leak check on. */
static char *mpirun(int n_ranks, const char *command, int *exit_status)
{
    return run(
        format(
            "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 ASAN_OPTIONS=detect_leaks=0 "
            "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm=isolated "
            "OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_odls_base_sigkill_timeout=0 "
            "HWLOC_COMPONENTS=-opencl,-gl "
            "timeout 120 '%s' --oversubscribe -n %d %s </dev/null",
            MPIRUN, n_ranks, command),
        exit_status);
}

/* What three ranks saw, which must be the same. */
static const char *save_and_restore(int value, const char *fault)
{
    mpirun(3, format("'%s' %d %s", RANKS, value, fault), NULL);
    const char *seen = read_file("rank0", NULL);
    ck_assert_str_eq(read_file("rank1", NULL), seen);
    ck_assert_str_eq(read_file("rank2", NULL), seen);
    return seen;
}

static const double *temperature(const char *path)
{
    const void *values;
    OK(h5ckpt_map(open_file(path), "plate/temperature", H5CKPT_F64, &values, 2, SHAPE(90, 70), ERR));
    return values;
}

TEST(heat_saved_on_4_ranks_and_resumed_on_3_and_on_1_ends_as_an_unbroken_run)
{
    CONTAINS(mpirun(2, format("'%s' unbroken 170", HEAT), NULL), "step 170, time 1.70");
    CONTAINS(mpirun(4, format("'%s' broken 61", HEAT), NULL), "step 61");
    CONTAINS(mpirun(3, format("'%s' broken 125", HEAT), NULL), "step 125");
    const h5ckpt_entry *saved;
    OK(h5ckpt_find_tensor(open_file("broken/ckpt-125.h5"), "plate/temperature", &saved, ERR));
    ck_assert_uint_eq(h5ckpt_entry_shard_count(saved), 3);
    /* Were it to start over, step 50 would come before the latest and be refused. */
    CONTAINS(mpirun(1, format("'%s' broken 170", HEAT), NULL), "step 170, time 1.70");
    const double *expected = temperature("unbroken/ckpt-170.h5");
    ck_assert_double_gt(expected[45 * 70 + 35], 0);
    ck_assert_mem_eq(temperature("broken/ckpt-170.h5"), expected, sizeof(double[90][70]));
}

TEST(a_rank_out_of_space_fails_all_alike_and_leaves_the_previous_checkpoint)
{
    CONTAINS(save_and_restore(1, "none"), "H5CKPT_OK H5CKPT_OK value 1 signal 0");
    const char *before = list_folder("."), *seen = save_and_restore(2, "full");
    CONTAINS(seen, format("H5CKPT_ERR_IO H5CKPT_OK value 1 signal 0 errno %d", EFBIG));
    CONTAINS(seen, "rank 1");
    ck_assert_str_eq(list_folder("."), before);
}

TEST(a_rank_killed_in_mid_save_leaves_the_previous_checkpoint)
{
    save_and_restore(1, "none");
    int exit_status, last;
    mpirun(3, format("'%s' 2 kill", RANKS), &exit_status);
    ck_assert_int_eq(exit_status, 128 + SIGKILL);
    h5ckpt_file *file = open_file("a.h5");
    OK(h5ckpt_verify(file, NULL, ERR));
    OK(h5ckpt_read_range(file, "values", H5CKPT_I32, &last, (1 << 22) - 1, 1, NULL, ERR));
    ck_assert_int_eq(last, 1);
}

TEST(a_signal_on_one_rank_is_seen_by_all)
{
    CONTAINS(save_and_restore(1, "signal"), format("value 1 signal %d", SIGUSR1));
}

static int64_t latest_step(const char *folder)
{
    int64_t step;
    ck_assert(h5ckpt_file_step(open_file(folder), &step));
    return step;
}

/* H5CKPT_TEST_KILLS=100 asks for more. */
TEST(heat_killed_at_random_on_4_ranks_and_resumed_on_3_ends_as_an_unbroken_run)
{
    const char *asked = getenv("H5CKPT_TEST_KILLS");
    uint64_t seed = 17;
    int64_t step = 0;
    for (long kills = asked ? strtol(asked, NULL, 10) : 3; kills > 0; kills--) {
        int exit_status, victim = (int)random_below(&seed, 4), delay = (int)random_below(&seed, 40);
        mpirun(
            4,
            format("sh '%s/mpi/kill_one.sh' %d 0.%03d '%s' broken 2>&1", TEST_SOURCES, victim, delay, HEAT),
            &exit_status);
        ck_assert_int_eq(exit_status, 128 + SIGKILL);
        ck_assert_int_gt(latest_step("broken"), step);
        step = latest_step("broken");
        OK(h5ckpt_verify(open_file("broken"), NULL, ERR));
        release_test_resources();
    }
#ifdef HC_POSIX_ONLY
    /* Without locks, a save counts as dead after a day. */
    run("find broken -type f -exec touch -d '25 hours ago' {} +", NULL);
#else
    /* A kill before the first part leaves an empty temporary, which a sweep spares for a minute. */
    run("find broken -name '*.tmp' -exec touch -d '2 minutes ago' {} +", NULL);
#endif
    mpirun(3, format("'%s' broken %lld", HEAT, (long long)step + 77), NULL);
    mpirun(2, format("'%s' unbroken %lld", HEAT, (long long)step + 77), NULL);
    ck_assert_mem_eq(temperature("broken"), temperature("unbroken"), sizeof(double[90][70]));
    ck_assert_msg(!strcmp(run("ls -A broken | wc -l", NULL), "8\n"), "%s", list_folder("broken"));
}

static const char *particles(int n_ranks, const char *folder, int last_step)
{
    return run(format("printf %%s '%s' | sort | cut -d ' ' -f 4 | xargs",
                      mpirun(n_ranks, format("'%s' %s %d", PARTICLES, folder, last_step), NULL)),
               NULL);
}

TEST(particles_go_back_to_their_rank_or_are_shared_out)
{
    long count = strtol(particles(1, "alone", 20), NULL, 10);
    ck_assert_int_gt(count, 100);
    ck_assert_str_eq(particles(3, "run", 20), format("0 0 %ld\n", count));
    ck_assert_str_eq(particles(3, "run", 20), format("0 0 %ld\n", count));
    ck_assert_str_eq(particles(2, "run", 20), format("%ld %ld\n", count - count / 2, count / 2));
    particles(2, "run", 30);
    count = strtol(particles(1, "alone", 30), NULL, 10);
    const void *expected, *found;
    OK(h5ckpt_map(open_file("alone"), "particles/position", H5CKPT_F64, &expected, 2, SHAPE(count, 3), ERR));
    OK(h5ckpt_map(open_file("run"), "particles/position", H5CKPT_F64, &found, 2, SHAPE(count, 3), ERR));
    ck_assert_mem_eq(found, expected, count * sizeof(double[3]));
}

TEST(an_error_of_mpi_is_a_status)
{
    CONTAINS(save_and_restore(1, "none"), "H5CKPT_OK");
    CONTAINS(save_and_restore(2, "transport"), "H5CKPT_ERR_IO H5CKPT_OK value 1");
}

TEST(no_thread_starts_under_mpi_thread_single)
{
    CONTAINS(save_and_restore(1, "workers"), "value 1 signal 0 errno 0 with threads");
    CONTAINS(save_and_restore(2, "single"), "value 2 signal 0 errno 0 alone");
}

TEST_EACH(mpi_finalize_commits_background_saves, 4)
{
    ck_assert_str_eq(
        mpirun(_i < 2 ? 3 : 1, format("'%s' %s 2>&1", FINALIZE, _i % 2 ? "kill" : "close"), NULL), "");
    ck_assert(latest_step("a") == 5 && latest_step("b") == 5);
    OK(h5ckpt_verify(open_file("a"), NULL, ERR));
    OK(h5ckpt_verify(open_file("b"), NULL, ERR));
}
END_TEST

TEST(a_failure_in_mpi_finalize_is_one_line_and_the_result_of_the_close)
{
    const char *printed = mpirun(3, format("'%s' fail 2>&1", FINALIZE), NULL);
    CONTAINS(printed, "ckpt-5.h5");
    ck_assert_str_eq(strchr(printed, '\n'), "\n");
    ck_assert_int_eq(latest_step("b"), 5);
}

TEST(an_exit_without_mpi_finalize_waits_for_no_rank_and_says_so)
{
    int exit_status;
    CONTAINS(mpirun(3, format("'%s' exit 2>&1", FINALIZE), &exit_status), "ckpt-5.h5 is lost");
    ck_assert_int_ne(access("a/ckpt-5.h5", F_OK), 0);
}

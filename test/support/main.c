/* Runs the tests that TEST() registered. CK_RUN_CASE=name picks one; CK_FORK=no suits a debugger. */
#include "support.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

enum { TIMEOUT_SECONDS = 300 };

static Suite *suite;
static char folder[4096];

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about, (void)kind, (void)place;
    return remove(path);
}

static void enter_own_folder(void)
{
    char name[] = "test-XXXXXX";
    ck_assert_int_eq(chdir(folder), 0);
    ck_assert_ptr_nonnull(mkdtemp(name));
    ck_assert_int_eq(chdir(name), 0);
}

static void make_folder(void)
{
    const char *parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/h5ckpt-XXXXXX", parent ? parent : "/tmp");
    ck_assert_ptr_nonnull(mkdtemp(folder));
}

static void remove_folder(void)
{
    ck_assert_int_eq(nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}

void register_test(const TTest *test, int repeats)
{
    if (!suite)
        suite = suite_create("h5ckpt");
    TCase *test_case = tcase_create(test->name);
    tcase_add_unchecked_fixture(test_case, make_folder, remove_folder);
    tcase_add_checked_fixture(test_case, enter_own_folder, release_test_resources);
    tcase_set_timeout(test_case, TIMEOUT_SECONDS);
    tcase_add_loop_test(test_case, test, 0, repeats);
    suite_add_tcase(suite, test_case);
}

int main(void)
{
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

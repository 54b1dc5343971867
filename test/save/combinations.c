/* Random combinations of bindings, options and ways to save, held against plain arrays. A failure gives the
 * seed after the test's name. SEED_FACTOR=10 runs ten times as many seeds. */
#include "random/trial.h"

static long seeds(long usual)
{
    const char *factor = getenv("SEED_FACTOR");
    return usual * (factor ? strtol(factor, NULL, 10) : 1);
}

TEST_EACH(small_state_from_seed, seeds(80))
{
    run_trial(_i, SMALL);
}
END_TEST

TEST_EACH(large_state_from_seed, seeds(8))
{
    run_trial(_i, LARGE);
}
END_TEST

TEST_EACH(very_large_state_from_seed, seeds(3))
{
    run_trial(_i, VERY_LARGE);
}
END_TEST

/* The first few large random combinations, for ThreadSanitizer: they make several threads run. */
#include "random/trial.h"

TEST_EACH(threaded_state_from_seed, 4)
{
    run_trial(_i, LARGE);
}
END_TEST

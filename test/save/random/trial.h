/* One seed's run: a random state is saved, changed and saved again in random ways, and each result checked.
 */
#ifndef TEST_RANDOM_TRIAL_H
#define TEST_RANDOM_TRIAL_H

#include "model.h"

/* Pass a test's _i as the seed: Check prints it after the test's name on any failure, a crash included. */
void run_trial(int seed, enum scale scale);

#endif

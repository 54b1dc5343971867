/* The operations that faults and kills are swept over. Each starts from version OLD in the folder "run". */
#ifndef TEST_FAULTS_SCENARIOS_H
#define TEST_FAULTS_SCENARIOS_H

#include "state.h"

enum { OLD = 2, NEW = 3, WRITING_SCENARIOS = 10, SCENARIOS = 15 };

struct scenario {
    const char *name;
    /* Frees all that it allocates, and leaves version NEW in the target; or, if it only reads, OLD in
     * `state`. */
    h5ckpt_status (*act)(const struct scenario *scenario, struct state *state, h5ckpt_error **err);
    const char *target; /* NULL for the steps of a manager */
    uint64_t max_part_bytes;
    uint32_t save_flags, manager_flags;
    bool has_extras; /* shards, a string and a tie, with enough bytes for several threads */
};

/* Those that write come first. */
extern const struct scenario scenarios[SCENARIOS];

/* Makes "run" anew, as it is before the scenario. */
void scenario_reset(const struct scenario *scenario);
/* The version that a restart would find, which must be whole. */
int64_t scenario_version(const struct scenario *scenario);

#endif

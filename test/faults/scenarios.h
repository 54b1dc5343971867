/* The operations that faults and kills are swept over. Each starts from version OLD in the folder "run". */
#ifndef TEST_FAULTS_SCENARIOS_H
#define TEST_FAULTS_SCENARIOS_H

#include "h5ckpt_team.h"
#include "state.h"

enum { OLD = 2, NEW = 3, WRITING_SCENARIOS = 31, SCENARIOS = 50, RANKS = 3 };

#define UNCUT UINT64_MAX

/* Which rank of a team meets the faults. */
enum victim { NO_TEAM, LEADER, FOLLOWER };
/* How a scenario that reads gets at the target. */
enum medium { ON_DISK, IN_MEMORY, BEHIND_CALLBACKS };

struct scenario {
    const char *name;
    /* Frees all that it allocates, and leaves version NEW in the target; or, if it only reads, OLD in
     * `state`. */
    h5ckpt_status (*act)(const struct scenario *scenario, struct state *state, h5ckpt_error **err);
    const char *target; /* NULL for the steps of a manager */
    uint64_t max_part_bytes;
    uint32_t save_flags, manager_flags;
    bool has_extras; /* shards, a string and a tie, with enough bytes for several threads */
    h5ckpt_format format;
    uint64_t old_part_bytes; /* if version OLD was cut differently; UNCUT for a single file */
    int files_gained;        /* by the folder, when NEW replaces OLD */
    enum medium medium;
    enum victim victim;
    const h5ckpt_team *team; /* set in each rank's copy */
};

/* Those that write come first. */
extern const struct scenario scenarios[SCENARIOS];

/* Makes "run" anew, as it is before the scenario. */
void scenario_reset(const struct scenario *scenario);
/* Runs `act`, on each rank if there is a team. All ranks must give the same result. */
h5ckpt_status scenario_act(const struct scenario *scenario, struct state *state, h5ckpt_error **err);
/* The version that a restart would find, which must be whole. */
int64_t scenario_version(const struct scenario *scenario);

#endif

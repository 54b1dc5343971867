/* Ranks simulated by threads, for measuring and testing collective calls without MPI. */
#ifndef THREAD_TEAM_H
#define THREAD_TEAM_H

#include <h5ckpt_team.h>

/* Runs `work` once for each rank, all at the same time, and waits for them. Aborts if it cannot. */
void run_team(uint32_t n_ranks, void (*work)(const h5ckpt_team *team, void *context), void *context);

#endif

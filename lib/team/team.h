/* Agreement among ranks. A NULL team is one process alone, so the same code serves both. Every function here
 * is collective, and none allocates in a way that could leave one rank behind. */
#ifndef HC_TEAM_TEAM_H
#define HC_TEAM_TEAM_H

#include "h5ckpt_team.h"

/* Checks and copies the caller's struct. Not collective. */
h5ckpt_status hc_team_copy(h5ckpt_team *copy, const h5ckpt_team *given, h5ckpt_error **err);

static inline bool hc_team_leads(const h5ckpt_team *team)
{
    return !team || team->rank == 0;
}

/* Gives every rank the status, errno and message of the lowest rank that failed. `err` must not be NULL, or
 * the message could not travel. A rank that failed never gets H5CKPT_OK. */
h5ckpt_status hc_team_settle(const h5ckpt_team *team, h5ckpt_status status, h5ckpt_error **err);

/* The same, in a form that lets static analysis see that last promise. */
static inline h5ckpt_status hc_team_agree(const h5ckpt_team *team, h5ckpt_status status, h5ckpt_error **err)
{
    h5ckpt_status agreed = hc_team_settle(team, status, err);
    return agreed ? agreed : status;
}

h5ckpt_status hc_team_maximum(const h5ckpt_team *team, uint64_t *values, size_t count, h5ckpt_error **err);
/* H5CKPT_ERR_INVALID on all ranks, naming `what`, unless all give the same value. */
h5ckpt_status hc_team_require_equal(const h5ckpt_team *team, uint64_t value, const char *what,
                                    h5ckpt_error **err);
/* Sets each flag that is set on any rank. */
h5ckpt_status hc_team_any(const h5ckpt_team *team, uint8_t *flags, size_t count, h5ckpt_error **err);
/* From rank 0. */
h5ckpt_status hc_team_broadcast(const h5ckpt_team *team, void *buffer, size_t size, h5ckpt_error **err);
/* Likewise when only rank 0 knows the size; the others get memory for free(). */
h5ckpt_status hc_team_share(const h5ckpt_team *team, void **bytes, uint64_t *size, h5ckpt_error **err);
/* Rank 0 gets every rank's bytes, joined; all get the sizes. Both are for free(). Needs a team. */
h5ckpt_status hc_team_gather(const h5ckpt_team *team, const void *mine, size_t size, char **all,
                             uint64_t **sizes, h5ckpt_error **err);
/* Replaces a 0 with this rank's share of its machine's processors. */
h5ckpt_status hc_team_choose_threads(const h5ckpt_team *team, uint64_t *threads, h5ckpt_error **err);

#endif

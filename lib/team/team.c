#include "team/team.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/system.h"

#include <stdio.h>

/* A failure travels in one fixed buffer, which holds the longest message that a restore writes. */
struct verdict {
    int32_t status, errno_value;
    char message[32 << 10];
};

static h5ckpt_status transported(bool succeeded, h5ckpt_error **err)
{
    return succeeded ? H5CKPT_OK : hc_fail(err, H5CKPT_ERR_IO, "communication between ranks failed");
}

h5ckpt_status hc_team_copy(h5ckpt_team *copy, const h5ckpt_team *given, h5ckpt_error **err)
{
    h5ckpt_status status = HC_OPTIONS_COPY(h5ckpt_team, user, copy, given, H5CKPT_TEAM_NO_THREADS, err);
    if (!status && copy->flags & H5CKPT_TEAM_NO_THREADS)
        hc_forbid_threads();
    if (!status && (copy->rank >= copy->size || !copy->broadcast || !copy->maximum || !copy->gather))
        return hc_fail(err, H5CKPT_ERR_INVALID,
                       "a team needs a rank below its size and all three operations; on MPI, a valid "
                       "communicator between MPI_Init and MPI_Finalize");
    return status;
}

h5ckpt_status hc_team_maximum(const h5ckpt_team *team, uint64_t *values, size_t count, h5ckpt_error **err)
{
    return transported(!team || !count || team->maximum(team->user, values, count), err);
}

h5ckpt_status hc_team_broadcast(const h5ckpt_team *team, void *buffer, size_t size, h5ckpt_error **err)
{
    return transported(!team || !size || team->broadcast(team->user, buffer, size, 0), err);
}

h5ckpt_status hc_team_settle(const h5ckpt_team *team, h5ckpt_status status, h5ckpt_error **err)
{
    if (!team)
        return status;
    uint64_t priority = status ? team->size - team->rank : 0;
    h5ckpt_status transport = hc_team_maximum(team, &priority, 1, err);
    if (transport || !priority)
        return transport;
    uint32_t speaker = team->size - (uint32_t)priority;
    struct verdict verdict = {(int32_t)status, h5ckpt_error_errno(*err), ""};
    snprintf(verdict.message, sizeof verdict.message, "%s", h5ckpt_error_message(*err));
    transport = transported(team->broadcast(team->user, &verdict, sizeof verdict, speaker), err);
    if (transport)
        return transport;

    h5ckpt_error_free(*err);
    *err = NULL;
    hc_error_set_verbatim(err, verdict.errno_value, verdict.message);
    /* Rank 0 also speaks for failures that all ranks share, so it is not named. */
    if (speaker)
        hc_error_prefix(err, "rank %" PRIu32, speaker);
    return (h5ckpt_status)verdict.status;
}

h5ckpt_status hc_team_require_equal(const h5ckpt_team *team, uint64_t value, const char *what,
                                    h5ckpt_error **err)
{
    uint64_t extremes[] = {value, ~value};
    h5ckpt_status status = hc_team_maximum(team, extremes, HC_COUNT(extremes), err);
    if (!status && extremes[0] != ~extremes[1])
        return hc_fail(err, H5CKPT_ERR_INVALID, "the ranks differ in %s", what);
    return status;
}

h5ckpt_status hc_team_any(const h5ckpt_team *team, uint8_t *flags, size_t count, h5ckpt_error **err)
{
    uint64_t wide[2048];
    h5ckpt_status status = hc_team_require_equal(team, count, "their filters or renames", err);
    for (size_t first = 0; team && !status && first < count; first += HC_COUNT(wide)) {
        size_t n = hc_min(count - first, HC_COUNT(wide));
        for (size_t i = 0; i < n; i++)
            wide[i] = flags[first + i];
        status = hc_team_maximum(team, wide, n, err);
        for (size_t i = 0; i < n; i++)
            flags[first + i] = wide[i] != 0;
    }
    return status;
}

h5ckpt_status hc_team_share(const h5ckpt_team *team, void **bytes, uint64_t *size, h5ckpt_error **err)
{
    h5ckpt_status status = hc_team_broadcast(team, size, sizeof *size, err);
    if (status)
        return status;
    if (!hc_team_leads(team)) {
        *bytes = hc_array(*size, 1);
        status = *bytes ? H5CKPT_OK : hc_nomem(err);
    }
    status = hc_team_agree(team, status, err);
    return status ? status : hc_team_broadcast(team, *bytes, *size, err);
}

h5ckpt_status hc_team_gather(const h5ckpt_team *team, const void *mine, size_t size, char **all,
                             uint64_t **sizes, h5ckpt_error **err)
{
    *all = NULL;
    *sizes = hc_array(team->size, sizeof **sizes);
    h5ckpt_status status = hc_team_agree(team, *sizes ? H5CKPT_OK : hc_nomem(err), err);
    if (status)
        return status;
    (*sizes)[team->rank] = size;
    status = hc_team_maximum(team, *sizes, team->size, err);
    if (status)
        return status;
    uint64_t total = 0;
    for (size_t rank = 0; hc_team_leads(team) && rank < team->size; rank++)
        total += (*sizes)[rank];
    *all = hc_aligned(total);
    status = hc_team_agree(team, *all ? H5CKPT_OK : hc_nomem(err), err);
    return status ? status : transported(team->gather(team->user, mine, *all, *sizes), err);
}

h5ckpt_status hc_team_choose_threads(const h5ckpt_team *team, uint64_t *threads, h5ckpt_error **err)
{
    if (!team)
        return H5CKPT_OK;
    struct hc_processors processors = hc_processors();
    uint64_t own = hc_host_number() << 32 | processors.which, places[2048], on_machine = 0, on_processors = 0;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t first = 0; !status && first < team->size; first += HC_COUNT(places)) {
        size_t n = hc_min(team->size - first, HC_COUNT(places));
        for (size_t i = 0; i < n; i++)
            places[i] = first + i == team->rank ? own : 0;
        status = hc_team_maximum(team, places, n, err);
        for (size_t i = 0; i < n; i++) {
            on_machine += places[i] >> 32 == own >> 32;
            on_processors += places[i] == own;
        }
    }
    uint64_t share =
        hc_min(processors.online / hc_max(on_machine, 1), processors.allowed / hc_max(on_processors, 1));
    *threads = *threads ? *threads : hc_min(hc_max(share, 1), HC_MOST_DEFAULT_THREADS);
    return status;
}

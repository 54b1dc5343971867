/* Listing the folder's steps, and finding the best. */
#include "base/error.h"
#include "manager/manager.h"
#include "team/team.h"

#include <stdlib.h>

h5ckpt_status h5ckpt_manager_steps(h5ckpt_manager *manager, int64_t **steps, size_t *count,
                                   h5ckpt_error **err)
{
    if (steps)
        *steps = NULL;
    if (count)
        *count = 0;
    if (!manager)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the manager is NULL");
    hc_manager_settle(manager);
    h5ckpt_error *error = NULL;
    hc_steps found = {0};
    h5ckpt_status status =
        steps && count ? H5CKPT_OK : hc_fail(&error, H5CKPT_ERR_INVALID, "`steps` or `count` is NULL");
    if (!status && hc_team_leads(manager->team))
        status = hc_list_steps(manager->folder.text, &found, &error);
    status = hc_team_agree(manager->team, status, &error);
    void *bytes = found.items;
    uint64_t size = found.count * sizeof *found.items;
    if (!status)
        status = hc_team_share(manager->team, &bytes, &size, &error);
    hc_error_move(err, error);
    if (status) {
        free(bytes);
        return status;
    }
    *steps = bytes;
    *count = size / sizeof **steps;
    return H5CKPT_OK;
}

h5ckpt_status h5ckpt_manager_best(h5ckpt_manager *manager, int64_t *step, h5ckpt_error **err)
{
    if (step)
        *step = -1;
    if (!manager)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the manager is NULL");
    hc_manager_settle(manager);
    h5ckpt_error *error = NULL;
    h5ckpt_status status = step ? H5CKPT_OK : hc_fail(&error, H5CKPT_ERR_INVALID, "`step` is NULL");
    if (!status && hc_team_leads(manager->team))
        status = hc_best_step(&manager->records, &manager->retention, step, &error);
    status = hc_team_agree(manager->team, status, &error);
    if (!status)
        status = hc_team_broadcast(manager->team, step, sizeof *step, &error);
    hc_error_move(err, error);
    return status;
}

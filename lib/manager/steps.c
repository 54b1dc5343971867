/* Adding steps to the folder, listing them, and taking them back. */
#include "base/error.h"
#include "format/h5ckpt/header.h"
#include "manager/manager.h"
#include "manager/sweep.h"
#include "save/saver.h"
#include "team/team.h"

#include <stdlib.h>

/* A run that was resumed below a step must be able to go on, even if that step was only refused. */
static h5ckpt_status pass_over(h5ckpt_manager *manager, int64_t later, int64_t step, h5ckpt_error **err)
{
    const char *folder = manager->folder.text;
    struct hc_checkpoint checkpoint = {.step = later};
    h5ckpt_status status = hc_examine(folder, &manager->passed, &checkpoint, HC_TO_HEADER, err);
    if (status || checkpoint.was_passed_over)
        return status;
    status = hc_examine(folder, &manager->passed, &checkpoint, HC_TO_DATA, err);
    if (status)
        return status;
    /* One that went meanwhile gave way to another writer's, which is no earlier. */
    if (checkpoint.standing == HC_SOUND || checkpoint.standing == HC_UNREACHABLE ||
        checkpoint.standing == HC_UNKNOWN)
        return hc_fail(err, H5CKPT_ERR_INVALID,
                       "%s: cannot save step %" PRId64 " after step %" PRId64
                       "; h5ckpt_manager_rewind() deletes later steps",
                       folder, step, later);
    bool is_noted = HC_APPEND(&manager->passed, (struct hc_passed_step){later, checkpoint.identity});
    return is_noted ? H5CKPT_OK : hc_nomem(err);
}

static h5ckpt_status require_latest(h5ckpt_manager *manager, int64_t step, h5ckpt_error **err)
{
    hc_steps steps = {0};
    h5ckpt_status status = hc_folder_steps(manager->folder.text, &steps, err);
    for (size_t i = steps.count; !status && i > 0 && steps.items[i - 1] > step; i--)
        status = pass_over(manager, steps.items[i - 1], step, err);
    free(steps.items);
    return status;
}

/* Neither destroys the file nor stops the run. */
static h5ckpt_status move_out_of_the_way(const h5ckpt_manager *manager, const struct hc_checkpoint *present,
                                         h5ckpt_error **err)
{
    if (manager->save.flags & H5CKPT_SAVE_NO_REPLACE)
        return H5CKPT_OK;
    h5ckpt_status status = hc_set_aside(hc_checkpoint_path(manager->folder.text, present).text, true, err);
    /* Or a power loss could keep the rename that takes its old name, and lose this one. */
    if (!status && !(manager->save.flags & H5CKPT_SAVE_NO_SYNC))
        status = hc_sync_folder_named(manager->folder.text, 0, err);
    return status;
}

/* Deals with a file that has the step's name already. */
static h5ckpt_status take_over(h5ckpt_manager *manager, struct hc_stamp *stamp, h5ckpt_error **err)
{
    struct hc_checkpoint present = {.step = stamp->step};
    h5ckpt_status status =
        hc_examine(manager->folder.text, &manager->passed, &present, HC_TO_SEALS_OF_PARTS, err);
    if (status || present.standing == HC_UNKNOWN)
        return status;
    /* The state to be saved does not come from a step that was refused, so it does not supersede it. */
    bool was_refused = present.standing == HC_SOUND && present.was_passed_over;
    if (present.standing == HC_SOUND && !was_refused && !stamp->has_metric)
        *stamp = present.stamp;
    return was_refused || !hc_is_disposable(&present) ? move_out_of_the_way(manager, &present, err)
                                                      : H5CKPT_OK;
}

h5ckpt_status hc_manager_prepare_failure(h5ckpt_manager *manager, int64_t step, h5ckpt_error **err)
{
    h5ckpt_status status = hc_make_folder(manager->folder.text, manager->save.flags, err);
    if (status)
        return status;
    struct hc_checkpoint present = {.step = step, .is_failure = true};
    /* There is no second chance to save this state, so a file that cannot be judged is set aside too. */
    status = hc_examine(manager->folder.text, &(hc_passed_steps){0}, &present, HC_TO_SEALS_OF_PARTS, NULL);
    bool is_in_the_way = status || (present.standing != HC_UNKNOWN && !hc_is_disposable(&present));
    return is_in_the_way ? move_out_of_the_way(manager, &present, err) : H5CKPT_OK;
}

/* What rank 0 finds out before a save, for all. */
struct outlook {
    struct hc_stamp stamp;
    int64_t previous_step; /* to share with, or -1 */
    bool shares_nothing;
};

static bool was_passed_over(const h5ckpt_manager *manager, int64_t step)
{
    for (size_t i = 0; i < manager->passed.count; i++) {
        if (manager->passed.items[i].step == step)
            return true;
    }
    return false;
}

/* The count towards full_every is in the steps' headers, so that it holds across restarts. */
static h5ckpt_status find_previous(const h5ckpt_manager *manager, struct outlook *outlook, h5ckpt_error **err)
{
    hc_steps steps = {0};
    struct hc_stamp previous = {0};
    h5ckpt_status status = hc_folder_steps(manager->folder.text, &steps, err);
    for (size_t i = steps.count; !status && outlook->previous_step < 0 && i-- > 0;) {
        if (steps.items[i] >= outlook->stamp.step || was_passed_over(manager, steps.items[i]))
            continue;
        h5ckpt_status peeked = hc_header_peek(hc_step_path(manager->folder.text, steps.items[i]).text,
                                              &previous, &(uint64_t){0}, NULL);
        status = peeked == H5CKPT_ERR_NOMEM ? hc_nomem(err) : H5CKPT_OK;
        outlook->previous_step = peeked ? -1 : steps.items[i];
    }
    free(steps.items);
    outlook->stamp.generation = previous.generation + 1;
    outlook->shares_nothing = manager->full_every && outlook->stamp.generation >= manager->full_every;
    return status;
}

static h5ckpt_status prepare_folder(h5ckpt_manager *manager, struct outlook *outlook, h5ckpt_error **err)
{
    struct hc_stamp *stamp = &outlook->stamp;
    h5ckpt_status status = require_latest(manager, stamp->step, err);
    if (!status)
        status = hc_make_folder(manager->folder.text, manager->save.flags, err);
    if (status)
        return status;
    /* What the last process left may fill the disk. A failure shows in the sweep that follows the save. */
    if (!manager->has_swept)
        (void)hc_sweep(manager->folder.text, manager->save.flags, NULL);
    manager->has_swept = true;
    status = take_over(manager, stamp, err);
    return status || !(manager->save.flags & H5CKPT_SAVE_INCREMENTAL) ? status
                                                                      : find_previous(manager, outlook, err);
}

static h5ckpt_status tidy_folder(void *context, h5ckpt_error **err)
{
    h5ckpt_manager *manager = context;
    const char *folder = manager->folder.text;
    h5ckpt_status status = hc_prune(folder, &manager->retention, &manager->passed, manager->saved_step, err);
    if (!status)
        status = hc_sweep(folder, manager->save.flags, err);
    if (status)
        hc_error_prefix(err, "step %" PRId64 " is saved, but tidying its folder failed", manager->saved_step);
    return status;
}

static h5ckpt_status check_save(h5ckpt_manager *manager, h5ckpt_graph *graph, int64_t step,
                                h5ckpt_error **err)
{
    h5ckpt_status status = h5ckpt_manager_wait(manager, err);
    if (!status && step < 0)
        return hc_fail(err, H5CKPT_ERR_INVALID, "%s: the step must be 0 or more, but is %" PRId64,
                       manager->folder.text, step);
    return status ? status : h5ckpt_graph_status(graph, err);
}

static h5ckpt_status save_step(h5ckpt_manager *manager, h5ckpt_graph *graph, struct hc_stamp stamp,
                               h5ckpt_error **err)
{
    const h5ckpt_team *team = manager->team;
    struct outlook outlook = {stamp, -1};
    h5ckpt_status status = check_save(manager, graph, stamp.step, err);
    status = hc_manager_agree_on_step(manager, status, stamp.step, err);
    if (!status)
        status = hc_team_agree(team, hc_team_leads(team) ? prepare_folder(manager, &outlook, err) : H5CKPT_OK,
                               err);
    if (!status)
        status = hc_team_broadcast(team, &outlook, sizeof outlook, err);
    if (status)
        return status;
    struct hc_full_path path = hc_step_path(manager->folder.text, stamp.step),
                        previous = hc_step_path(manager->folder.text, outlook.previous_step);
    manager->saved_step = stamp.step;
    struct hc_save_request request = {
        team,
        graph,
        path.text,
        .options = &manager->save,
        .stamp = outlook.stamp,
        .series = {true, outlook.previous_step < 0 || outlook.shares_nothing ? NULL : previous.text}};
    if (manager->saver)
        return hc_saver_start(manager->saver, request, (struct hc_follow_up){tidy_folder, manager}, err);
    status = hc_save(&request, err);
    if (status)
        return status;
    return hc_team_agree(team, hc_team_leads(team) ? tidy_folder(manager, err) : H5CKPT_OK, err);
}

h5ckpt_status h5ckpt_manager_save(h5ckpt_manager *manager, h5ckpt_graph *graph, int64_t step,
                                  const double *metric, h5ckpt_error **err)
{
    if (!manager)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the manager is NULL");
    h5ckpt_error *error = NULL;
    struct hc_stamp stamp = {true, metric != NULL, step, metric ? *metric : 0,
                             manager->retention.higher_is_better};
    h5ckpt_status status = save_step(manager, graph, stamp, &error);
    hc_error_move(err, error);
    return status;
}

static h5ckpt_status share_steps(h5ckpt_manager *manager, h5ckpt_status status, hc_steps *steps,
                                 h5ckpt_error **err)
{
    hc_manager_settle(manager);
    if (!status && hc_team_leads(manager->team))
        status = hc_folder_steps(manager->folder.text, steps, err);
    status = hc_team_agree(manager->team, status, err);
    if (status)
        return status;
    void *bytes = steps->items;
    uint64_t size = steps->count * sizeof *steps->items;
    status = hc_team_share(manager->team, &bytes, &size, err);
    *steps = (hc_steps){bytes, size / sizeof *steps->items};
    return status;
}

h5ckpt_status h5ckpt_manager_steps(h5ckpt_manager *manager, int64_t **steps, size_t *count,
                                   h5ckpt_error **err)
{
    if (steps)
        *steps = NULL;
    if (count)
        *count = 0;
    if (!manager)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the manager is NULL");
    h5ckpt_error *error = NULL;
    hc_steps found = {0};
    h5ckpt_status status =
        steps && count ? H5CKPT_OK : hc_fail(&error, H5CKPT_ERR_INVALID, "`steps` or `count` is NULL");
    status = share_steps(manager, status, &found, &error);
    hc_error_move(err, error);
    if (status) {
        free(found.items);
        return status;
    }
    *steps = found.items;
    *count = found.count;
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
        status = hc_best_step(manager->folder.text, &manager->retention, &manager->passed, step, &error);
    status = hc_team_agree(manager->team, status, &error);
    if (!status)
        status = hc_team_broadcast(manager->team, step, sizeof *step, &error);
    hc_error_move(err, error);
    return status;
}

static h5ckpt_status take_back(h5ckpt_manager *manager, int64_t step, h5ckpt_error **err)
{
    struct hc_checkpoint checkpoint = {.step = step};
    struct hc_full_path path = hc_step_path(manager->folder.text, step);
    h5ckpt_status status =
        hc_examine(manager->folder.text, &manager->passed, &checkpoint, HC_TO_SEALS_OF_PARTS, err);
    if (status)
        return status;
    return hc_is_disposable(&checkpoint) ? hc_delete(path.text, err) : hc_set_aside(path.text, false, err);
}

static h5ckpt_status rewind_folder(h5ckpt_manager *manager, int64_t step, h5ckpt_error **err)
{
    hc_steps steps = {0};
    h5ckpt_status status = hc_folder_steps(manager->folder.text, &steps, err);
    size_t left = steps.count;
    for (; !status && left > 0 && steps.items[left - 1] > step; left--)
        status = take_back(manager, steps.items[left - 1], err);
    free(steps.items);
    if (status || left == steps.count)
        return status;
    /* A step that a power loss brought back would be resumed. */
    status = hc_sync_folder_named(manager->folder.text, 0, err);
    return status ? status : hc_sweep(manager->folder.text, manager->save.flags, err);
}

h5ckpt_status h5ckpt_manager_rewind(h5ckpt_manager *manager, int64_t step, h5ckpt_error **err)
{
    if (!manager)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the manager is NULL");
    hc_manager_settle(manager);
    h5ckpt_error *error = NULL;
    h5ckpt_status status = H5CKPT_OK;
    if (step < -1)
        status = hc_fail(&error, H5CKPT_ERR_INVALID, "%s: the step must be -1 or more, but is %" PRId64,
                         manager->folder.text, step);
    status = hc_manager_agree_on_step(manager, status, step, &error);
    if (!status)
        status = hc_team_agree(
            manager->team, hc_team_leads(manager->team) ? rewind_folder(manager, step, &error) : H5CKPT_OK,
            &error);
    hc_error_move(err, error);
    return status;
}

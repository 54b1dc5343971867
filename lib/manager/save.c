/* Adding a step to the folder. */
#include "base/error.h"
#include "manager/aside.h"
#include "manager/base.h"
#include "manager/earlier_run.h"
#include "manager/manager.h"
#include "save/saver.h"
#include "storage/storage.h"
#include "team/team.h"

/* What rank 0 finds out before a save, for all. */
struct outlook {
    struct hc_stamp stamp;
    int64_t base; /* see hc_choose_base */
};

/* A run that was resumed below a step must be able to go on, even if that step was only refused. */
static h5ckpt_status require_latest(const struct hc_records *records, int64_t step, h5ckpt_error **err)
{
    for (size_t i = records->count; i > 0 && records->items[i - 1].step > step; i--) {
        struct hc_record *later = &records->items[i - 1];
        if (hc_records_find_skipped(records, later->step))
            continue;
        h5ckpt_status status = hc_records_examine(records, later, HC_TO_VALUES, err);
        if (status)
            return status;
        /* If the step has vanished, another writer pruned it, so a later step exists. */
        if (later->condition != HC_UNUSABLE)
            return hc_fail(err, H5CKPT_ERR_INVALID,
                           "%s: cannot save step %" PRId64 " after step %" PRId64
                           "; h5ckpt_manager_rewind() deletes later steps",
                           records->folder, step, later->step);
    }
    return H5CKPT_OK;
}

/* The step that is saved again may be the newest without a NaN. */
static h5ckpt_status keep_step_without_nan(void *context, h5ckpt_error **err)
{
    const h5ckpt_manager *manager = context;
    return manager->replaces_step_without_nan
               ? hc_keep_aside(manager->folder.text, manager->saved_step, manager->save.flags, err)
               : H5CKPT_OK;
}

/* Deals with a file that has the step's name already. */
static h5ckpt_status take_over(h5ckpt_manager *manager, struct hc_stamp *stamp, h5ckpt_error **err)
{
    const struct hc_records *records = &manager->records;
    size_t position = hc_records_before(records, stamp->step);
    manager->replaces_step_without_nan = false;
    if (position == records->count || records->items[position].step != stamp->step)
        return H5CKPT_OK;
    struct hc_record *present = &records->items[position];
    /* A skipped step was never restored, so the new state does not supersede it. */
    if (!hc_records_find_skipped(records, stamp->step)) {
        /* Damage that changes no time, as on a failing disk, must not be missed here. */
        hc_record_forget(present);
        h5ckpt_status status = hc_records_examine(records, present, HC_TO_VALUES, err);
        if (hc_is_usable(present) && !stamp->has_metric) {
            stamp->has_metric = present->stamp.has_metric;
            stamp->metric = present->stamp.metric;
            stamp->higher_is_better = present->stamp.higher_is_better;
        }
        manager->replaces_step_without_nan =
            present->condition == HC_SEALED && present->stamp.nans != HC_NANS_FOUND;
        if (status || present->condition == HC_SEALED || present->condition == HC_GONE)
            return status;
    }
    return hc_keep_aside(records->folder, stamp->step, manager->save.flags, err);
}

static h5ckpt_status rank_as_saved(const struct hc_records *records, struct hc_stamp *stamp,
                                   h5ckpt_error **err)
{
    for (size_t i = records->count; i-- > 0;) {
        h5ckpt_status status = hc_records_examine(records, &records->items[i], HC_TO_HEADER, err);
        if (!status && records->items[i].stamp.has_metric)
            stamp->higher_is_better = records->items[i].stamp.higher_is_better;
        if (status || records->items[i].stamp.has_metric)
            return status;
    }
    return H5CKPT_OK;
}

static h5ckpt_status prepare_folder(h5ckpt_manager *manager, struct outlook *outlook, h5ckpt_error **err)
{
    struct hc_records *records = &manager->records;
    h5ckpt_status status = hc_records_list(records, hc_list_steps_once, err);
    if (!status)
        status = require_latest(records, outlook->stamp.step, err);
    if (!status && outlook->stamp.has_metric && manager->retention.ranks_as_saved)
        status = rank_as_saved(records, &outlook->stamp, err);
    if (!status)
        status = hc_make_steps_folder(manager->folder.text, manager->save.flags, err);
    if (status)
        return status;
    /* What the last process left may fill the disk. A failure shows in the sweep that follows the save. */
    if (!manager->has_swept)
        (void)hc_manager_sweep(manager, NULL);
    manager->has_swept = true;
    if ((status = take_over(manager, &outlook->stamp, err)))
        return status;
    if (manager->save.flags & H5CKPT_SAVE_INCREMENTAL)
        return hc_choose_base(records, &manager->retention, manager->full_every, &outlook->stamp,
                              &outlook->base, err);
    /* The saver's thread cannot open an edited step, so it gets the record from here. */
    struct hc_stamp likely = outlook->stamp;
    likely.nans = HC_NANS_NONE;
    return manager->saver ? hc_foresee_kept(records, &manager->retention, likely, err) : H5CKPT_OK;
}

static h5ckpt_status tidy_folder(void *context, h5ckpt_error **err)
{
    h5ckpt_manager *manager = context;
    manager->records.is_in_background = manager->saver != NULL;
    h5ckpt_status status = hc_prune(&manager->records, &manager->retention, manager->saved_step, err);
    manager->records.is_in_background = false;
    if (!status)
        status = hc_manager_sweep(manager, err);
    if (!status)
        status = hc_remove(NULL, hc_folder_path(manager->folder.text, HC_REWOUND_NAME).text, err);
    if (status)
        hc_error_prefix(err, "step %" PRId64 " is saved, but tidying its folder failed", manager->saved_step);
    return status;
}

static h5ckpt_status save_step(h5ckpt_manager *manager, h5ckpt_graph *graph, struct hc_stamp stamp,
                               h5ckpt_error **err)
{
    const h5ckpt_team *team = manager->team;
    struct outlook outlook = {stamp, HC_NO_BASE};
    h5ckpt_status status = h5ckpt_manager_wait(manager, err);
    if (!status && stamp.step < 0)
        status = hc_fail(err, H5CKPT_ERR_INVALID, "%s: the step must be 0 or more, but is %" PRId64,
                         manager->folder.text, stamp.step);
    if (!status)
        status = h5ckpt_graph_status(graph, err);
    status = hc_manager_agree_on_step(manager, status, stamp.step, err);
    if (!status)
        status = hc_team_agree(team, hc_team_leads(team) ? prepare_folder(manager, &outlook, err) : H5CKPT_OK,
                               err);
    if (!status)
        status = hc_team_broadcast(team, &outlook, sizeof outlook, err);
    if (status)
        return status;
    struct hc_full_path path = hc_step_path(manager->folder.text, stamp.step),
                        base_step = hc_step_path(manager->folder.text, outlook.base);
    const char *base = outlook.base == HC_BASE_OF_OPTIONS ? manager->save.base
                       : outlook.base == HC_NO_BASE       ? NULL
                                                          : base_step.text;
    manager->saved_step = stamp.step;
    struct hc_save_request request = {team,
                                      graph,
                                      path.text,
                                      .options = &manager->save,
                                      .stamp = outlook.stamp,
                                      .series = {true, base, keep_step_without_nan, manager}};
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

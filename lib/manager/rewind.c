/* Taking steps back. */
#include "base/error.h"
#include "manager/aside.h"
#include "manager/earlier_run.h"
#include "manager/manager.h"
#include "storage/storage.h"
#include "team/team.h"

static h5ckpt_status take_back(const struct hc_records *records, struct hc_record *record, h5ckpt_error **err)
{
    struct hc_full_path path = hc_step_path(records->folder, record->step);
    hc_record_forget(record);
    h5ckpt_status status = hc_records_examine(records, record, HC_TO_VALUES, err);
    if (status)
        return status;
    return record->condition == HC_SEALED ? hc_remove(NULL, path.text, err) : hc_set_aside(path.text, err);
}

static h5ckpt_status rewind_folder(h5ckpt_manager *manager, int64_t step, h5ckpt_error **err)
{
    struct hc_records *records = &manager->records;
    h5ckpt_status status = hc_records_list(records, hc_list_steps, err);
    size_t left = records->count;
    for (; !status && left > 0 && records->items[left - 1].step > step; left--)
        status = take_back(records, &records->items[left - 1], err);
    /* A step that a power loss brought back would be resumed. */
    if (!status && left < records->count && !(status = hc_sync_steps(records->folder, 0, err)))
        status = hc_manager_sweep(manager, err);
    return status || step >= 0 ? status : hc_disown_earlier_run(records->folder, err);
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

/* Going back from the latest step until one can be read. */
#include "base/error.h"
#include "base/options.h"
#include "manager/earlier_run.h"
#include "manager/manager.h"
#include "open/open.h"
#include "restore/restore.h"
#include "team/team.h"

#include <errno.h>
#include <stdlib.h>

enum { MAX_PASSES = 100 };

struct search {
    h5ckpt_manager *manager;
    h5ckpt_resume_callback callback;
    void *user;
    int64_t step;     /* the one being tried; -1 once none is left */
    bool is_stale;    /* a writer pruned or replaced it, so the listing is out of date */
    bool is_misnamed; /* it opens but is not that step, which is for the user to sort out */
    /* On rank 0 alone. */
    hc_steps untried;
    struct hc_facts facts;
    int stale_retries;
};

static h5ckpt_status choose_next(struct search *search, h5ckpt_error **err)
{
    const h5ckpt_manager *manager = search->manager;
    h5ckpt_status status = H5CKPT_OK;
    search->step = search->untried.count ? search->untried.items[--search->untried.count] : -1;
    if (search->step >= 0)
        status = hc_identify(hc_step_path(manager->folder.text, search->step).text, &search->facts, err);
    status = hc_team_agree(manager->team, status, err);
    return status ? status : hc_team_broadcast(manager->team, &search->step, sizeof search->step, err);
}

static h5ckpt_status call_back(const struct search *search, h5ckpt_file *file, h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    h5ckpt_status status = search->callback(search->user, file, search->step, &error);
    if (status)
        hc_error_set(&error, 0, "%s: the resume callback returned %s", file->path,
                     h5ckpt_status_name(status));
    hc_error_move(status ? err : NULL, error);
    return hc_team_agree(search->manager->team, status, err);
}

static bool was_taken_away(struct search *search, const char *path, const h5ckpt_error *error)
{
    return hc_has_changed(path, &search->facts) ||
           (h5ckpt_error_errno(error) == ESTALE && search->stale_retries++ < HC_STALE_RETRIES);
}

static h5ckpt_status try_step(struct search *search, h5ckpt_error **err)
{
    const h5ckpt_manager *manager = search->manager;
    struct hc_full_path path = hc_step_path(manager->folder.text, search->step);
    h5ckpt_file *file;
    h5ckpt_status status = hc_open_step(manager->team, path.text, 0, &file, err);
    /* The step is a dangling link, unless its name has gone too, which is checked below. */
    if (status == H5CKPT_ERR_NOT_FOUND)
        status = H5CKPT_ERR_FORMAT;
    /* All ranks have the same file, so they come to the same result. */
    search->is_misnamed = !status && (status = hc_require_step(file, search->step, err));
    if (!status) {
        file->catalog.is_resumed = true;
        status = call_back(search, file, err);
    }
    bool was_replaced = status && file && hc_file_was_replaced(file);
    h5ckpt_close(file);
    if (status != H5CKPT_ERR_NOT_FOUND && status != H5CKPT_ERR_IO && !hc_is_damage(status))
        return status;
    search->is_stale =
        hc_team_leads(manager->team) && (was_replaced || was_taken_away(search, path.text, *err));
    h5ckpt_status shared = hc_team_broadcast(manager->team, &search->is_stale, sizeof search->is_stale, err);
    return shared ? shared : status;
}

/* Takes `reason`. */
static h5ckpt_status note_skipped(const struct search *search, h5ckpt_error *reason, h5ckpt_error **err)
{
    h5ckpt_manager *manager = search->manager;
    bool is_noted =
        HC_APPEND(&manager->records.skipped, (struct hc_skipped_step){search->step, search->facts, reason});
    if (!is_noted)
        h5ckpt_error_free(reason);
    return hc_team_agree(manager->team, is_noted ? H5CKPT_OK : hc_nomem(err), err);
}

static h5ckpt_status search_listing(struct search *search, h5ckpt_error **err)
{
    h5ckpt_manager *manager = search->manager;
    hc_records_forget_skipped(&manager->records);
    search->is_stale = false;
    h5ckpt_status status =
        hc_team_leads(manager->team) ? hc_list_steps(manager->folder.text, &search->untried, err) : H5CKPT_OK;
    status = hc_team_agree(manager->team, status, err);
    while (!status && !(status = choose_next(search, err)) && search->step >= 0) {
        h5ckpt_error *error = NULL;
        status = try_step(search, &error);
        if (search->is_stale) {
            h5ckpt_error_free(error);
            return H5CKPT_OK;
        }
        if (!hc_is_damage(status) || search->is_misnamed) {
            hc_error_move(err, error);
            return status;
        }
        status = note_skipped(search, error, err);
    }
    return status;
}

static h5ckpt_status refuse_all_damaged(const struct hc_records *records, h5ckpt_error **err)
{
    hc_error_set_verbatim(err, 0, h5ckpt_error_message(records->skipped.items[0].reason));
    hc_error_prefix(err, "%s: every checkpoint is damaged (%zu in all) or refused; the latest",
                    records->folder, records->skipped.count);
    return H5CKPT_ERR_CHECKSUM;
}

/* What looks like an earlier run may be a writer's first step, which has come since the listing. */
static h5ckpt_status require_new_run(struct search *search, h5ckpt_error **err)
{
    const h5ckpt_manager *manager = search->manager;
    h5ckpt_error *error = NULL;
    h5ckpt_status status =
        hc_team_leads(manager->team) ? hc_require_new_run(manager->folder.text, &error) : H5CKPT_OK;
    search->is_stale =
        status && !hc_list_steps(manager->folder.text, &search->untried, NULL) && search->untried.count;
    hc_error_move(search->is_stale ? NULL : err, error);
    status = hc_team_agree(manager->team, search->is_stale ? H5CKPT_OK : status, err);
    return status ? status
                  : hc_team_broadcast(manager->team, &search->is_stale, sizeof search->is_stale, err);
}

static h5ckpt_status search_folder(struct search *search, h5ckpt_error **err)
{
    const h5ckpt_manager *manager = search->manager;
    for (int passes = 0; passes < MAX_PASSES; passes++) {
        h5ckpt_status status = search_listing(search, err);
        if (!status && search->step < 0 && manager->records.skipped.count)
            return refuse_all_damaged(&manager->records, err);
        if (!status && search->step < 0)
            status = require_new_run(search, err);
        if (status || !search->is_stale)
            return status;
    }
    return hc_fail(err, H5CKPT_ERR_IO, "%s changes faster than it can be read", manager->folder.text);
}

/* `status` and `error` are this rank's verdict on the arguments. */
static h5ckpt_status resume(struct search search, h5ckpt_status status, h5ckpt_error *error, int64_t *step,
                            h5ckpt_error **err)
{
    if (search.manager) {
        hc_manager_settle(search.manager);
        status = hc_team_agree(search.manager->team, status, &error);
    } else {
        status = hc_fail(err, H5CKPT_ERR_INVALID, "the manager is NULL");
    }
    if (!status)
        status = search_folder(&search, &error);
    if (step)
        *step = status ? -1 : search.step;
    free(search.untried.items);
    hc_error_move(err, error);
    return status;
}

h5ckpt_status h5ckpt_manager_resume(h5ckpt_manager *manager, h5ckpt_resume_callback callback, void *user,
                                    int64_t *step, h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    h5ckpt_status status =
        callback ? H5CKPT_OK : hc_fail(&error, H5CKPT_ERR_INVALID, "the resume callback is NULL");
    return resume((struct search){manager, callback, user}, status, error, step, err);
}

struct restoration {
    const h5ckpt_team *team;
    h5ckpt_graph *graph;
    h5ckpt_restore_options options;
};

static h5ckpt_status restore_from(void *user, h5ckpt_file *file, int64_t step, h5ckpt_error **err)
{
    const struct restoration *restoration = user;
    (void)step;
    if (restoration->options.report) {
        h5ckpt_report_free(*restoration->options.report);
        *restoration->options.report = NULL;
    }
    return hc_restore(restoration->team, file, restoration->graph, &restoration->options, err);
}

h5ckpt_status h5ckpt_manager_restore_latest(h5ckpt_manager *manager, h5ckpt_graph *graph,
                                            const h5ckpt_restore_options *options, int64_t *step,
                                            h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    struct restoration restoration = {manager ? manager->team : NULL, graph};
    h5ckpt_status status = hc_restore_options_copy(&restoration.options, options, &error);
    if (!status)
        status = h5ckpt_graph_status(graph, &error);
    restoration.options.struct_size = sizeof restoration.options;
    /* Otherwise a damaged step would leave its values wherever an older one has none, or none is sound. */
    if (!(restoration.options.flags & (H5CKPT_NO_VERIFY | H5CKPT_DRY_RUN)))
        restoration.options.flags |= H5CKPT_VERIFY_FIRST;
    return resume((struct search){manager, restore_from, &restoration}, status, error, step, err);
}

const char *h5ckpt_manager_skipped(const h5ckpt_manager *manager, size_t i, int64_t *step)
{
    if (!manager || i >= manager->records.skipped.count)
        return NULL;
    if (step)
        *step = manager->records.skipped.items[i].step;
    return h5ckpt_error_message(manager->records.skipped.items[i].reason);
}

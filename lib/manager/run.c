/* The training loop. */
#include "base/error.h"
#include "base/options.h"
#include "manager/aside.h"
#include "manager/manager.h"
#include "registry/replace.h"
#include "save/pipeline.h"
#include "team/team.h"

#include <string.h>

/* A NaN that no arithmetic yields, so that a metric of NaN differs from none. */
static const uint64_t NO_METRIC = 0x7ff8c4b7000000ff;

/* What the ranks agree on after each step, each as its maximum. */
enum { HAS_FAILED, SIGNAL, SAVE_IS_DUE, NEWS_COUNT };

struct training_run {
    h5ckpt_manager *manager;
    h5ckpt_graph *graph;
    h5ckpt_run_options options;
    int64_t completed;
    double saved_at;
};

static double seconds_now(void)
{
    struct timespec now = {0};
    /* It fails only for a clock that does not exist, and POSIX requires this one. */
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static h5ckpt_status copy_options(h5ckpt_run_options *options, const h5ckpt_run_options *given,
                                  h5ckpt_error **err)
{
    h5ckpt_restore_options restore;
    h5ckpt_status status = HC_OPTIONS_COPY(h5ckpt_run_options, restore, options, given, 0, err);
    if (!status)
        status = hc_restore_options_copy(&restore, options->restore, err);
    if (status)
        return status;
    if (!options->step)
        return hc_fail(err, H5CKPT_ERR_INVALID, "a run needs a step callback");
    if (options->last_step < 0 || !(options->every_seconds >= 0))
        return hc_fail(err, H5CKPT_ERR_INVALID, "last_step and every_seconds must be 0 or more");
    if (restore.flags & H5CKPT_DRY_RUN)
        return hc_fail(err, H5CKPT_ERR_INVALID, "a run cannot go on from a restore with H5CKPT_DRY_RUN");
    return H5CKPT_OK;
}

static bool is_save_due(const struct training_run *run, int64_t step)
{
    const h5ckpt_run_options *options = &run->options;
    return step == options->last_step ||
           (options->every_steps && (uint64_t)step % options->every_steps == 0) ||
           (options->every_seconds > 0 && seconds_now() - run->saved_at >= options->every_seconds);
}

/* Makes the folder, and frees the name of a failed step's state unless a save may replace what has it. */
static h5ckpt_status prepare_failure(const h5ckpt_manager *manager, const char *path, int64_t step,
                                     h5ckpt_error **err)
{
    h5ckpt_status status = hc_make_steps_folder(manager->folder.text, manager->save.flags, err);
    if (status || manager->save.flags & H5CKPT_SAVE_NO_REPLACE)
        return status;
    struct hc_record present = {step};
    /* There is no second chance to save this state, so a file that cannot be judged is set aside too. */
    (void)hc_examine(path, &present, HC_TO_VALUES, true, NULL);
    bool is_in_the_way = present.condition != HC_SEALED && present.condition != HC_GONE;
    hc_record_forget(&present);
    return is_in_the_way ? hc_set_aside(path, err) : H5CKPT_OK;
}

/* The step may have changed half of the state, so it is kept for study under a name that is never resumed. */
static void save_failure(const struct training_run *run, int64_t step, h5ckpt_error **err)
{
    h5ckpt_manager *manager = run->manager;
    const h5ckpt_team *team = manager->team;
    struct hc_full_path path =
        hc_folder_path(manager->folder.text, hc_numbered_name(HC_FAILURE_PREFIX, step).text);
    h5ckpt_save_options options = manager->save;
    /* A NaN, or a value too large for the cast, may be the very thing to study. No tidying follows. */
    options.flags &= ~(H5CKPT_SAVE_REQUIRE_FINITE | HC_SAVE_OF_STEP);
    options.cast_floats = H5CKPT_DTYPE_NONE;
    hc_manager_settle(manager);
    h5ckpt_error *error = NULL;
    h5ckpt_status status =
        hc_team_leads(team) ? prepare_failure(manager, path.text, step, &error) : H5CKPT_OK;
    status = hc_team_agree(team, status, &error);
    if (!status)
        status = hc_save(&(struct hc_save_request){team, run->graph, path.text, .options = &options,
                                                   .stamp = {.has_step = true, .step = step}},
                         &error);
    if (status)
        hc_error_append(err, "; its state could not be saved: %s", h5ckpt_error_message(error));
    else
        hc_error_append(err, "; its state is in %s", path.text);
    h5ckpt_error_free(error);
}

static h5ckpt_status report_failure(const struct training_run *run, int64_t step, h5ckpt_status status,
                                    h5ckpt_error **err)
{
    if (status)
        hc_error_set(err, 0, "step %" PRId64 " failed with %s", step, h5ckpt_status_name(status));
    status = hc_team_agree(run->manager->team, status, err);
    save_failure(run, step, err);
    return status;
}

static bool is_set(double metric)
{
    uint64_t bits;
    memcpy(&bits, &metric, sizeof bits);
    return bits != NO_METRIC;
}

static h5ckpt_status run_step(struct training_run *run, int *signal, h5ckpt_error **err)
{
    int64_t step = run->completed + 1;
    double metric;
    memcpy(&metric, &NO_METRIC, sizeof metric);
    h5ckpt_status outcome = run->options.step(run->options.user, step, &metric);
    uint64_t news[NEWS_COUNT] = {[HAS_FAILED] = outcome != H5CKPT_OK,
                                 [SIGNAL] = outcome ? 0 : (uint64_t)h5ckpt_signals_take(),
                                 [SAVE_IS_DUE] = is_save_due(run, step)};
    h5ckpt_status status = hc_team_maximum(run->manager->team, news, NEWS_COUNT, err);
    if (status)
        return status;
    if (news[HAS_FAILED])
        return report_failure(run, step, outcome, err);
    run->completed = step;
    *signal = (int)news[SIGNAL];
    if (!news[SAVE_IS_DUE] && !*signal)
        return h5ckpt_manager_poll(run->manager, NULL, err);
    status = h5ckpt_manager_save(run->manager, run->graph, step, is_set(metric) ? &metric : NULL, err);
    /* Counted from the end, so that a slow disk cannot make every step a save. */
    run->saved_at = seconds_now();
    return status;
}

static h5ckpt_status run_steps(struct training_run *run, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    int signal = 0;
    run->saved_at = seconds_now();
    while (!status && !signal && run->completed < run->options.last_step)
        status = run_step(run, &signal, err);
    h5ckpt_error *error = NULL;
    h5ckpt_status last_save = h5ckpt_manager_wait(run->manager, &error);
    if (status && last_save)
        hc_error_append(err, "; an earlier save failed too: %s", h5ckpt_error_message(error));
    hc_error_move(err, error);
    if (status || last_save)
        return status ? status : last_save;
    if (signal)
        return hc_fail(err, H5CKPT_ERR_CANCELLED, "stopped by signal %d; step %" PRId64 " is saved in %s",
                       signal, run->completed, run->manager->folder.text);
    return H5CKPT_OK;
}

static h5ckpt_status start(struct training_run *run, const h5ckpt_run_options *options, h5ckpt_error **err)
{
    h5ckpt_status status = hc_team_agree(run->manager->team, copy_options(&run->options, options, err), err);
    if (!status)
        status = h5ckpt_manager_wait(run->manager, err);
    status = hc_manager_agree_on_step(run->manager, status, run->options.last_step, err);
    int64_t restored = -1;
    if (!status)
        status =
            h5ckpt_manager_restore_latest(run->manager, run->graph, run->options.restore, &restored, err);
    run->completed = restored < 0 ? 0 : restored;
    return status;
}

h5ckpt_status h5ckpt_manager_run(h5ckpt_manager *manager, h5ckpt_graph *graph,
                                 const h5ckpt_run_options *options, int64_t *step, h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    struct training_run run = {manager, graph};
    h5ckpt_status status =
        manager ? start(&run, options, &error) : hc_fail(&error, H5CKPT_ERR_INVALID, "the manager is NULL");
    if (!status)
        status = run_steps(&run, &error);
    if (step)
        *step = run.completed;
    hc_error_move(err, error);
    return status;
}

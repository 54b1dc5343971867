#include "manager/retention.h"

#include "base/error.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_SURVEYS = 100 };

struct survey {
    const char *folder;
    const struct hc_retention *retention;
    hc_passed_steps *passed;
    /* Pruning carries on past a file that it cannot judge, which then neither counts nor goes. */
    bool is_lenient;
    struct hc_checkpoint *checkpoints;
    size_t count;
};

static h5ckpt_status list_latest_first(struct survey *survey, int64_t up_to, h5ckpt_error **err)
{
    hc_steps steps = {0};
    h5ckpt_status status = hc_folder_steps(survey->folder, &steps, err);
    if (!status && !(survey->checkpoints = hc_array(steps.count, sizeof *survey->checkpoints)))
        status = hc_nomem(err);
    for (size_t i = steps.count; !status && i-- > 0;) {
        if (steps.items[i] <= up_to)
            survey->checkpoints[survey->count++].step = steps.items[i];
    }
    free(steps.items);
    return status;
}

static h5ckpt_status examine(const struct survey *survey, struct hc_checkpoint *checkpoint,
                             enum hc_depth depth, h5ckpt_error **err)
{
    h5ckpt_status status =
        hc_examine(survey->folder, survey->passed, checkpoint, depth, survey->is_lenient ? NULL : err);
    if (!survey->is_lenient)
        return status;
    return status == H5CKPT_ERR_NOMEM ? hc_nomem(err) : H5CKPT_OK;
}

/* Numbers come first, then NaN, then no metric. */
static int metric_class(const struct hc_checkpoint *checkpoint)
{
    return !checkpoint->stamp.has_metric ? 2 : isnan(checkpoint->stamp.metric) ? 1 : 0;
}

static int compare_metrics(const struct hc_checkpoint *a, const struct hc_checkpoint *b, int direction)
{
    int order = metric_class(a) - metric_class(b);
    if (!order && !metric_class(a))
        order = direction * ((a->stamp.metric > b->stamp.metric) - (a->stamp.metric < b->stamp.metric));
    return order ? order : hc_order(b->step, a->step);
}

static int lowest_first(const void *a, const void *b)
{
    return compare_metrics(a, b, 1);
}

static int highest_first(const void *a, const void *b)
{
    return compare_metrics(a, b, -1);
}

static int earliest_first(const void *a, const void *b)
{
    return hc_order(((const struct hc_checkpoint *)a)->step, ((const struct hc_checkpoint *)b)->step);
}

/* Keeps checkpoints, of the first `count`, until `wanted` of them are sound. A broken one among them may yet
 * get its part back, so it stays too; but one that was passed over could look sound after a restart. */
static h5ckpt_status keep_first(const struct survey *survey, size_t count, uint64_t wanted,
                                h5ckpt_error **err)
{
    for (size_t i = 0; i < count && wanted; i++) {
        struct hc_checkpoint *checkpoint = &survey->checkpoints[i];
        h5ckpt_status status = examine(survey, checkpoint, HC_TO_CATALOG, err);
        if (status)
            return status;
        checkpoint->is_kept = !checkpoint->was_passed_over || checkpoint->standing != HC_BROKEN;
        wanted -= checkpoint->standing == HC_SOUND;
    }
    return H5CKPT_OK;
}

static h5ckpt_status keep_best(const struct survey *survey, uint64_t wanted, h5ckpt_error **err)
{
    size_t with_metric = 0;
    bool higher_is_better = survey->retention->higher_is_better;
    for (size_t i = 0; i < survey->count; i++) {
        h5ckpt_status status = examine(survey, &survey->checkpoints[i], HC_TO_HEADER, err);
        if (status)
            return status;
        if (!with_metric && survey->retention->ranks_as_saved)
            higher_is_better = survey->checkpoints[i].stamp.higher_is_better;
        with_metric += survey->checkpoints[i].stamp.has_metric;
    }
    qsort(survey->checkpoints, survey->count, sizeof *survey->checkpoints,
          higher_is_better ? highest_first : lowest_first);
    return keep_first(survey, with_metric, wanted, err);
}

static h5ckpt_status delete_unless_kept(const struct survey *survey, struct hc_checkpoint *checkpoint,
                                        h5ckpt_error **err)
{
    uint64_t every = survey->retention->every;
    if (checkpoint->is_kept || (every && (uint64_t)checkpoint->step % every == 0))
        return H5CKPT_OK;
    h5ckpt_status status = examine(survey, checkpoint, HC_TO_SEALS_OF_PARTS, err);
    if (status || !hc_is_disposable(checkpoint))
        return status;
    return hc_delete(hc_step_path(survey->folder, checkpoint->step).text, err);
}

static h5ckpt_status prune_listed(const struct survey *survey, int64_t saved_step, h5ckpt_error **err)
{
    h5ckpt_status status = keep_first(survey, survey->count, hc_max(survey->retention->last, 1), err);
    if (!status && survey->retention->best)
        status = keep_best(survey, survey->retention->best, err);
    qsort(survey->checkpoints, survey->count, sizeof *survey->checkpoints, earliest_first);
    for (size_t i = 0; !status && i < survey->count && survey->checkpoints[i].step < saved_step; i++)
        status = delete_unless_kept(survey, &survey->checkpoints[i], err);
    return status;
}

h5ckpt_status hc_prune(const char *folder, const struct hc_retention *retention, hc_passed_steps *passed,
                       int64_t saved_step, h5ckpt_error **err)
{
    if (!hc_retention_prunes(retention))
        return H5CKPT_OK;
    struct survey survey = {folder, retention, passed, .is_lenient = true};
    h5ckpt_status status = list_latest_first(&survey, saved_step, err);
    if (!status && (survey.count > retention->last || passed->count))
        status = prune_listed(&survey, saved_step, err);
    free(survey.checkpoints);
    return status;
}

/* False if a writer has pruned a listed file, since a better one may have come instead. */
static bool find_winner(const struct survey *survey, int64_t *step)
{
    bool is_current = true;
    *step = -1;
    for (size_t i = 0; i < survey->count; i++) {
        const struct hc_checkpoint *checkpoint = &survey->checkpoints[i];
        if (checkpoint->is_kept && checkpoint->standing == HC_SOUND)
            *step = checkpoint->step;
        is_current = is_current && checkpoint->standing != HC_UNKNOWN;
    }
    return is_current;
}

h5ckpt_status hc_best_step(const char *folder, const struct hc_retention *retention, hc_passed_steps *passed,
                           int64_t *step, h5ckpt_error **err)
{
    for (int surveys = 0; surveys < MAX_SURVEYS; surveys++) {
        struct survey survey = {folder, retention, passed, .is_lenient = false};
        h5ckpt_status status = list_latest_first(&survey, INT64_MAX, err);
        if (!status)
            status = keep_best(&survey, 1, err);
        bool is_done = status || find_winner(&survey, step);
        free(survey.checkpoints);
        if (is_done)
            return status;
    }
    return hc_fail(err, H5CKPT_ERR_IO, "%s changes faster than it can be read", folder);
}

#include "manager/retention.h"

#include "base/error.h"
#include "manager/aside.h"
#include "storage/storage.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_SURVEYS = 100 };

struct step_survey {
    const struct hc_records *records;
    const struct hc_retention *retention;
    enum hc_depth depth; /* to which a step is examined before it fills a place */
    /* Pruning carries on past a file that it cannot judge, which then neither counts nor goes. */
    bool is_lenient;
    struct hc_record *unsaved; /* NULL, or a step that has no file yet */
    struct hc_record **order;  /* latest first, until it is ranked */
    size_t count;
};

/* Takes in the first `count` records. survey->order is for free(). */
static h5ckpt_status begin(struct step_survey *survey, size_t count, h5ckpt_error **err)
{
    if (!(survey->order = hc_array(count + 1, sizeof(struct hc_record *))))
        return hc_nomem(err);
    if (survey->unsaved)
        survey->order[survey->count++] = survey->unsaved;
    while (count--) {
        survey->records->items[count].is_kept = false;
        survey->order[survey->count++] = &survey->records->items[count];
    }
    return H5CKPT_OK;
}

static h5ckpt_status examine(const struct step_survey *survey, struct hc_record *record, enum hc_depth depth,
                             h5ckpt_error **err)
{
    if (record == survey->unsaved)
        return H5CKPT_OK;
    h5ckpt_status status =
        (survey->is_lenient ? hc_records_try : hc_records_examine)(survey->records, record, depth, err);
    /* An unusable step is not ranked, so it must stay even if a later look finds it sound. */
    record->is_kept = record->is_kept || !hc_is_usable(record);
    return status;
}

/* Numbers come first, then NaN, then no metric. */
static int metric_class(const struct hc_record *record)
{
    return !record->stamp.has_metric ? 2 : isnan(record->stamp.metric) ? 1 : 0;
}

static int compare_metrics(const void *first, const void *second, int direction)
{
    const struct hc_record *a = *(struct hc_record *const *)first, *b = *(struct hc_record *const *)second;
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

/* Keeps steps, of the first `count`, until `wanted` of them are usable. */
static h5ckpt_status keep_first(const struct step_survey *survey, size_t count, uint64_t wanted,
                                h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < count && wanted; i++) {
        status = examine(survey, survey->order[i], survey->depth, err);
        survey->order[i]->is_kept = true;
        wanted -= hc_is_usable(survey->order[i]);
    }
    return status;
}

/* A step that was not searched for NaNs, as in release 1.1, may be the newest without one, so it stays too.
 */
static h5ckpt_status keep_newest_without_nan(const struct step_survey *survey, h5ckpt_error **err)
{
    for (size_t i = 0; i < survey->count; i++) {
        struct hc_record *record = survey->order[i];
        h5ckpt_status status = examine(survey, record, HC_TO_HEADER, err);
        if (!status && record->stamp.nans != HC_NANS_FOUND) {
            status = examine(survey, record, survey->depth, err);
            record->is_kept = true;
        }
        if (status || (record->stamp.nans == HC_NANS_NONE && hc_is_usable(record)))
            return status;
    }
    return H5CKPT_OK;
}

static h5ckpt_status keep_best(const struct step_survey *survey, uint64_t wanted, h5ckpt_error **err)
{
    size_t with_metric = 0;
    bool higher_is_better = survey->retention->higher_is_better;
    for (size_t i = 0; i < survey->count; i++) {
        h5ckpt_status status = examine(survey, survey->order[i], HC_TO_HEADER, err);
        if (status)
            return status;
        if (!with_metric && survey->order[i]->stamp.has_metric && survey->retention->ranks_as_saved)
            higher_is_better = survey->order[i]->stamp.higher_is_better;
        with_metric += survey->order[i]->stamp.has_metric;
    }
    qsort(survey->order, survey->count, sizeof(struct hc_record *),
          higher_is_better ? highest_first : lowest_first);
    return keep_first(survey, with_metric, wanted, err);
}

/* Sets is_kept in the first `count` records. */
static h5ckpt_status apply_rules(struct step_survey survey, size_t count, h5ckpt_error **err)
{
    const struct hc_retention *retention = survey.retention;
    h5ckpt_status status = begin(&survey, count, err);
    bool keeps_all = !hc_retention_prunes(retention) || survey.count <= retention->last;
    for (size_t i = 0; !status && i < survey.count; i++)
        survey.order[i]->is_kept =
            keeps_all || (retention->every && (uint64_t)survey.order[i]->step % retention->every == 0);
    if (!status && !keeps_all)
        status = keep_first(&survey, survey.count, hc_max(retention->last, 1), err);
    if (!status && !keeps_all)
        status = keep_newest_without_nan(&survey, err);
    if (!status && !keeps_all && retention->best)
        status = keep_best(&survey, retention->best, err);
    free(survey.order);
    return status;
}

h5ckpt_status hc_foresee_kept(struct hc_records *records, const struct hc_retention *retention,
                              struct hc_stamp stamp, h5ckpt_error **err)
{
    struct hc_record unsaved = {stamp.step, HC_TO_VALUES, HC_SEALED, stamp};
    return apply_rules(
        (struct step_survey){records, retention, HC_TO_HEADER, .is_lenient = true, .unsaved = &unsaved},
        hc_records_before(records, stamp.step), err);
}

/* Damage that only this process has seen would pass for a sealed step after a restart, and be deleted. */
static h5ckpt_status dispose_of(const struct hc_records *records, struct hc_record *record,
                                h5ckpt_error **err)
{
    if (record->is_kept && !record->hides_damage && !hc_records_find_skipped(records, record->step))
        return H5CKPT_OK;
    h5ckpt_status status = hc_records_try(records, record, HC_TO_SEALS, err);
    if (status)
        return status;
    struct hc_full_path path = hc_step_path(records->folder, record->step);
    if (record->hides_damage)
        return hc_set_aside(path.text, err);
    return !record->is_kept && record->condition == HC_SEALED ? hc_remove(NULL, path.text, err) : H5CKPT_OK;
}

h5ckpt_status hc_prune(struct hc_records *records, const struct hc_retention *retention, int64_t saved_step,
                       h5ckpt_error **err)
{
    if (!hc_retention_prunes(retention))
        return H5CKPT_OK;
    h5ckpt_status status = hc_records_list(records, hc_list_steps_once, err);
    size_t earlier = hc_records_before(records, saved_step);
    bool is_listed = earlier < records->count && records->items[earlier].step == saved_step;
    if (!status)
        status = apply_rules((struct step_survey){records, retention, HC_TO_SEALS, .is_lenient = true},
                             earlier + is_listed, err);
    for (size_t i = 0; !status && i < earlier; i++)
        status = dispose_of(records, &records->items[i], err);
    return status;
}

/* False if a writer has pruned a listed file, since a better one may have come instead. */
static bool find_winner(const struct step_survey *survey, int64_t *step)
{
    bool is_current = true;
    *step = -1;
    for (size_t i = 0; i < survey->count; i++) {
        const struct hc_record *record = survey->order[i];
        if (record->is_kept && hc_is_usable(record))
            *step = record->step;
        is_current = is_current && record->condition != HC_GONE;
    }
    return is_current;
}

h5ckpt_status hc_best_step(struct hc_records *records, const struct hc_retention *retention, int64_t *step,
                           h5ckpt_error **err)
{
    for (int surveys = 0; surveys < MAX_SURVEYS; surveys++) {
        struct step_survey survey = {records, retention, HC_TO_SEALS, .is_lenient = false};
        h5ckpt_status status = hc_records_list(records, hc_list_steps, err);
        if (!status)
            status = begin(&survey, records->count, err);
        if (!status)
            status = keep_best(&survey, 1, err);
        bool is_done = status || find_winner(&survey, step);
        free(survey.order);
        if (is_done)
            return status;
    }
    return hc_fail(err, H5CKPT_ERR_IO, "%s changes faster than it can be read", records->folder);
}

#include "manager/base.h"

static bool have_a_common_part(const struct hc_record *a, const struct hc_record *b)
{
    for (size_t i = 0, k = 0; i < a->n_parts && k < b->n_parts;) {
        if (a->parts[i].identity == b->parts[k].identity)
            return true;
        if (a->parts[i].identity < b->parts[k].identity)
            i++;
        else
            k++;
    }
    return false;
}

/* The newest usable one of the first `count` records, or NULL. */
static h5ckpt_status find_newest(const struct hc_records *records, size_t count, bool must_stay,
                                 struct hc_record **found, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    for (*found = NULL; !status && !*found && count--;) {
        struct hc_record *record = &records->items[count];
        if (must_stay && !record->is_kept)
            continue;
        status = hc_records_try(records, record, HC_TO_SEALS, err);
        *found = hc_is_usable(record) ? record : NULL;
    }
    return status;
}

static h5ckpt_status find_staying(struct hc_records *records, const struct hc_retention *retention,
                                  struct hc_stamp stamp, enum hc_nans nans, struct hc_record **staying,
                                  h5ckpt_error **err)
{
    stamp.nans = nans;
    h5ckpt_status status = hc_foresee_kept(records, retention, stamp, err);
    return status ? status : find_newest(records, hc_records_before(records, stamp.step), true, staying, err);
}

/* `staying` may be NULL. The options' base only starts a series, or every step would share its parts. */
static h5ckpt_status find_base(const struct hc_records *records, size_t count,
                               const struct hc_record *staying, struct hc_stamp *stamp, int64_t *base,
                               h5ckpt_error **err)
{
    *base = staying && staying->n_parts ? HC_NO_BASE : HC_BASE_OF_OPTIONS;
    stamp->ancestors = 1;
    h5ckpt_status status = H5CKPT_OK;
    while (!status && *base < 0 && count--) {
        struct hc_record *record = &records->items[count];
        if (record == staying || hc_records_find_skipped(records, record->step))
            continue;
        status = hc_records_try(records, record, HC_TO_SEALS, err);
        if (record->condition == HC_SEALED && record->n_parts &&
            !(staying && have_a_common_part(record, staying))) {
            *base = record->step;
            stamp->ancestors = record->stamp.ancestors + 1;
        }
    }
    return status;
}

h5ckpt_status hc_choose_base(struct hc_records *records, const struct hc_retention *retention,
                             uint64_t full_every, struct hc_stamp *stamp, int64_t *base, h5ckpt_error **err)
{
    size_t count = hc_records_before(records, stamp->step);
    count += count < records->count && records->items[count].step == stamp->step;
    struct hc_record *latest, *staying = NULL;
    h5ckpt_status status = find_newest(records, count, false, &latest, err);
    struct hc_stamp previous = latest ? latest->stamp : (struct hc_stamp){0};
    stamp->generation = previous.generation + 1;
    if (!status)
        status = find_staying(records, retention, *stamp, HC_NANS_NONE, &staying, err);
    /* A run that has diverged is likely to stay so, and then keeps its last step without a NaN. */
    if (!status && !staying && previous.nans == HC_NANS_FOUND)
        status = find_staying(records, retention, *stamp, HC_NANS_FOUND, &staying, err);
    if (!status)
        status = find_base(records, count, staying, stamp, base, err);
    if (full_every && hc_max(stamp->generation, stamp->ancestors) >= full_every)
        *base = HC_NO_BASE;
    return status;
}

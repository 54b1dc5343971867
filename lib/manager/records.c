#include "manager/records.h"

#include "base/error.h"

#include <stdlib.h>

static void take_steps(struct hc_records *records, const hc_steps *steps, struct hc_record *listed)
{
    size_t old = 0;
    for (size_t i = 0; i < steps->count; i++) {
        while (old < records->count && records->items[old].step < steps->items[i])
            hc_record_forget(&records->items[old++]);
        bool is_known = old < records->count && records->items[old].step == steps->items[i];
        listed[i] = is_known ? records->items[old++] : (struct hc_record){steps->items[i]};
    }
    while (old < records->count)
        hc_record_forget(&records->items[old++]);
    free(records->items);
    records->items = listed;
    records->count = steps->count;
}

h5ckpt_status hc_records_list(struct hc_records *records,
                              h5ckpt_status (*list)(const char *, hc_steps *, h5ckpt_error **),
                              h5ckpt_error **err)
{
    hc_steps steps = {0};
    h5ckpt_status status = list(records->folder, &steps, err);
    struct hc_record *listed = status ? NULL : hc_array(steps.count, sizeof *listed);
    if (listed)
        take_steps(records, &steps, listed);
    free(steps.items);
    return status || listed ? status : hc_nomem(err);
}

size_t hc_records_before(const struct hc_records *records, int64_t step)
{
    size_t count = records->count;
    while (count && records->items[count - 1].step >= step)
        count--;
    return count;
}

h5ckpt_status hc_records_examine(const struct hc_records *records, struct hc_record *record,
                                 enum hc_depth depth, h5ckpt_error **err)
{
    if (depth == HC_TO_SEALS && hc_records_find_skipped(records, record->step))
        depth = HC_TO_VALUES;
    return hc_examine(hc_step_path(records->folder, record->step).text, record, depth,
                      !records->is_in_background, err);
}

h5ckpt_status hc_records_try(const struct hc_records *records, struct hc_record *record, enum hc_depth depth,
                             h5ckpt_error **err)
{
    return hc_records_examine(records, record, depth, NULL) == H5CKPT_ERR_NOMEM ? hc_nomem(err) : H5CKPT_OK;
}

static int compare_with_skipped(const void *step, const void *skipped)
{
    return hc_order(((const struct hc_skipped_step *)skipped)->step, *(const int64_t *)step);
}

struct hc_skipped_step *hc_records_find_skipped(const struct hc_records *records, int64_t step)
{
    if (!records->skipped.count)
        return NULL;
    struct hc_skipped_step *found =
        bsearch(&step, records->skipped.items, records->skipped.count, sizeof *found, compare_with_skipped);
    return found && !hc_has_changed(hc_step_path(records->folder, step).text, &found->facts) ? found : NULL;
}

void hc_records_forget_skipped(struct hc_records *records)
{
    while (records->skipped.count)
        h5ckpt_error_free(records->skipped.items[--records->skipped.count].reason);
}

void hc_records_free(struct hc_records *records)
{
    take_steps(records, &(hc_steps){0}, NULL);
    hc_records_forget_skipped(records);
    free(records->skipped.items);
}

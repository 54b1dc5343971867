/* What a manager knows of its folder's steps. It only spares reading: the folder stays the one state. */
#ifndef HC_MANAGER_RECORDS_H
#define HC_MANAGER_RECORDS_H

#include "manager/examine.h"
#include "storage/steps.h"

/* A step that the last resume passed over. */
struct hc_skipped_step {
    int64_t step;
    struct hc_facts facts; /* on rank 0 alone */
    h5ckpt_error *reason;
};

/* Starts zeroed but for the folder. */
struct hc_records {
    const char *folder;
    struct hc_record *items; /* in rising order of step, until the next listing */
    size_t count;
    HC_VECTOR(struct hc_skipped_step) skipped; /* in falling order */
    bool is_in_background;                     /* libhdf5 may then be in the program's hands */
};

/* Takes hc_list_steps or hc_list_steps_once. */
h5ckpt_status hc_records_list(struct hc_records *records,
                              h5ckpt_status (*list)(const char *, hc_steps *, h5ckpt_error **),
                              h5ckpt_error **err);
/* How many of the records are of steps before this one. */
size_t hc_records_before(const struct hc_records *records, int64_t step);
/* hc_examine. A step that was skipped has its values read, since only those may show why. */
h5ckpt_status hc_records_examine(const struct hc_records *records, struct hc_record *record,
                                 enum hc_depth depth, h5ckpt_error **err);
/* The same, but a file that cannot be judged is merely HC_UNKNOWN. It fails only for lack of memory. */
h5ckpt_status hc_records_try(const struct hc_records *records, struct hc_record *record, enum hc_depth depth,
                             h5ckpt_error **err);

/* NULL unless the very file that has the step's name now was skipped. */
struct hc_skipped_step *hc_records_find_skipped(const struct hc_records *records, int64_t step);
void hc_records_forget_skipped(struct hc_records *records);
void hc_records_free(struct hc_records *records);

#endif

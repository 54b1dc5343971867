/* Judging a file that has a step's name. Only what is read here counts: a status that came through a restore
 * or a callback may be the program's own. */
#ifndef HC_MANAGER_EXAMINE_H
#define HC_MANAGER_EXAMINE_H

#include "manager/folder.h"
#include "storage/file.h"

/* Each depth includes those before it. The seals are those of the main file and its parts. */
enum hc_depth { HC_TO_HEADER = 1, HC_TO_SEALS, HC_TO_VALUES };

/* As far as the file was examined. */
enum hc_condition {
    HC_UNKNOWN,  /* not examined, unreadable, or too new */
    HC_GONE,     /* absent, or changed while it was read */
    HC_UNUSABLE, /* damaged, or not that step's checkpoint */
    HC_EDITED,   /* it can be resumed, but may hold someone's work */
    HC_SEALED    /* as the manager wrote it, and the only kind that is ever deleted or replaced */
};

struct hc_part_record {
    char *path;
    uint32_t identity; /* the same for all links to one part */
};

/* Starts zeroed but for the step. */
struct hc_record {
    int64_t step;
    enum hc_depth depth;
    enum hc_condition condition;
    struct hc_stamp stamp;
    bool hides_damage;            /* its seals hold, so only its values show it */
    bool is_kept;                 /* by the retention rules, when they were last applied */
    struct hc_part_record *parts; /* by identity; known from HC_TO_SEALS on */
    size_t n_parts;
    uint64_t main_fingerprint, parts_fingerprint; /* the first is 0 if the file must be read again */
};

static inline bool hc_is_usable(const struct hc_record *record)
{
    return record->condition == HC_EDITED || record->condition == HC_SEALED;
}

/* H5CKPT_ERR_FORMAT for a file of another format, or one that holds another step. */
h5ckpt_status hc_require_step(const h5ckpt_file *file, int64_t step, h5ckpt_error **err);

/* Brings the record up to date, reading the file only if it has changed or was not read as deeply. Fails if
 * it cannot be judged. Without `may_use_hdf5`, a file that does not open sealed stays HC_UNKNOWN. */
h5ckpt_status hc_examine(const char *path, struct hc_record *record, enum hc_depth depth, bool may_use_hdf5,
                         h5ckpt_error **err);
/* Leaves only the step and is_kept. */
void hc_record_forget(struct hc_record *record);

#endif

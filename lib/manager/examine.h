/* Judging a file that has a checkpoint's name. Only what is read here counts as evidence: a status that came
 * through a restore or a callback may be the program's own. */
#ifndef HC_MANAGER_EXAMINE_H
#define HC_MANAGER_EXAMINE_H

#include "h5ckpt_team.h"
#include "manager/evidence.h"
#include "manager/folder.h"
#include "storage/file.h"

/* Each depth includes those before it. The catalog is the seal, the index and the presence of all parts. */
enum hc_depth { HC_TO_HEADER = 1, HC_TO_CATALOG, HC_TO_SEALS_OF_PARTS, HC_TO_DATA };

/* Starts zeroed but for the first two. */
struct hc_checkpoint {
    int64_t step;
    bool is_failure; /* it is the state of a step that failed */
    enum hc_depth depth;
    enum hc_standing standing;
    bool has_edited_part;
    bool was_passed_over;
    bool is_kept;
    struct hc_stamp stamp;
    struct hc_file_identity identity;
};

/* A checkpoint that a resume or a save has passed over, for whatever reason. Damage to data shows only to a
 * full read, so such a one gets that when its standing first matters, and the result is remembered. */
struct hc_passed_step {
    int64_t step;
    struct hc_file_identity identity;
    uint64_t files_read; /* a hash of the identities of the main file and parts that were read; 0 before */
    bool has_bad_block;
};
typedef HC_VECTOR(struct hc_passed_step) hc_passed_steps;

/* Whether it may be deleted or replaced once it is no longer wanted. */
static inline bool hc_is_disposable(const struct hc_checkpoint *checkpoint)
{
    return checkpoint->standing == HC_BROKEN ||
           (checkpoint->standing == HC_SOUND && checkpoint->depth >= HC_TO_SEALS_OF_PARTS &&
            !checkpoint->has_edited_part);
}

struct hc_full_path hc_checkpoint_path(const char *folder, const struct hc_checkpoint *checkpoint);

/* Opens a step's file if it is sealed and holds that step. Collective with a team. */
h5ckpt_status hc_open_step(const h5ckpt_team *team, const char *path, int64_t step, h5ckpt_file **out,
                           h5ckpt_error **err);

/* Sets the standing, unless an earlier call has gone as deep. Fails if the file cannot be judged. It never
 * runs libhdf5, whose failures cannot be told from damage. */
h5ckpt_status hc_examine(const char *folder, hc_passed_steps *passed, struct hc_checkpoint *checkpoint,
                         enum hc_depth depth, h5ckpt_error **err);

#endif

/* Judging a file that has a checkpoint's name. */
#ifndef HC_MANAGER_EXAMINE_H
#define HC_MANAGER_EXAMINE_H

#include "h5ckpt_team.h"
#include "io/file.h"
#include "manager/folder.h"

enum hc_standing {
    HC_UNKNOWN, /* not examined, unreadable, too new, or gone */
    HC_FOREIGN, /* no intact header shows that a manager saved it as this step */
    HC_DAMAGED,
    HC_SOUND /* as far as it was examined */
};

/* Each depth includes those before it. The catalog is the seal, the index and the presence of all parts. */
enum hc_depth { HC_TO_HEADER = 1, HC_TO_CATALOG, HC_TO_DATA };

/* Starts zeroed but for `step`. */
struct hc_checkpoint {
    int64_t step;
    enum hc_depth depth;
    enum hc_standing standing;
    bool was_passed_over; /* it is on the damage list */
    bool is_kept;
    struct hc_stamp stamp;
    struct hc_file_identity identity;
};

/* Checkpoints that a resume or a save has passed over. Damage to data shows only to a full read, so it is
 * remembered. */
struct hc_damage {
    int64_t step;
    struct hc_file_identity identity;
};
typedef HC_VECTOR(struct hc_damage) hc_damage_list;

static inline bool hc_means_damage(h5ckpt_status status)
{
    return status == H5CKPT_ERR_CHECKSUM || status == H5CKPT_ERR_FORMAT;
}

/* Opens a step's file if it is sealed and holds that step. Collective with a team. */
h5ckpt_status hc_open_step(const h5ckpt_team *team, const char *folder, int64_t step, h5ckpt_file **out,
                           h5ckpt_error **err);

/* Sets the standing, reading only what an earlier call has not. Fails if the file cannot be judged. */
h5ckpt_status hc_examine(const char *folder, const hc_damage_list *damage, struct hc_checkpoint *checkpoint,
                         enum hc_depth depth, h5ckpt_error **err);

#endif

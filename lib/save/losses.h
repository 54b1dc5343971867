/* What a conversion's output would lack of its input, and whether the caller has accepted that. */
#ifndef HC_SAVE_LOSSES_H
#define HC_SAVE_LOSSES_H

#include "base/map.h"
#include "save/damage.h"

/* Starts zeroed but for the first three. hc_losses_free is due. */
struct hc_losses {
    const h5ckpt_file *file;
    uint32_t flags;                 /* the conversion's */
    const struct hc_damage *damage; /* what a salvage leaves out */

    const struct hc_save *save;
    struct hc_item_filter filter;
    h5ckpt_report *report;     /* a finding for each loss, tolerated if a flag accepts it */
    h5ckpt_report *mismatches; /* the tensors about which the inputs of a merge disagree */
    struct hc_map seen;        /* the items that are in the report */
    h5ckpt_entry unreadable;   /* the first loss that only the input could make good, if `problem` is set */
};

/* Makes the report, and the item filter that fills it while `save` is planned. */
h5ckpt_status hc_losses_begin(struct hc_losses *losses, const struct hc_save *save, h5ckpt_error **err);
/* Once the save is planned. Fails, with a list of them, if there are mismatches, or losses that no flag
 * accepts. */
h5ckpt_status hc_losses_judge(const struct hc_losses *losses, struct hc_publication *publication,
                              h5ckpt_error **err);
void hc_losses_free(struct hc_losses *losses);

#endif

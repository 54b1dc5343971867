/* The wording of each kind of mismatch. */
#ifndef HC_RESTORE_FINDINGS_H
#define HC_RESTORE_FINDINGS_H

#include "catalog/catalog.h"
#include "restore/report.h"

/* A program's tensor, and the saved one that is to go into it. */
struct hc_pair {
    h5ckpt_entry *bound;
    const h5ckpt_entry *saved;
};

/* Beside a restore's flags: the call reads one tensor, and may have no options. */
enum { HC_READS_ONE = 1 << 30 };

/* Reports why the saved tensor cannot go into the bound one, if it cannot; true if it can. */
bool hc_compare(h5ckpt_report *report, struct hc_pair pair, uint32_t flags);

/* `saved_node` may be NULL. */
void hc_report_missing(h5ckpt_report *report, const h5ckpt_entry *bound, const h5ckpt_node *saved_node,
                       bool tolerated);
void hc_report_unused(h5ckpt_report *report, const h5ckpt_entry *saved, bool tolerated);
/* NO_TENSORS or TENSOR_COUNT; false, and no finding, if the counts are equal. With `variables`, the saved
 * node's variable children count as its tensors. */
bool hc_report_counts(h5ckpt_report *report, const h5ckpt_node *node, const h5ckpt_node *saved,
                      bool variables);
/* A finding about one tensor, whose key it fills in. `entry` may be NULL. */
void hc_report_tensor(h5ckpt_report *report, struct hc_finding finding, const h5ckpt_entry *entry,
                      const char *format, ...) H5CKPT_PRINTF(4);

#endif

/* Collecting findings, and turning them into one error. */
#ifndef HC_RESTORE_REPORT_H
#define HC_RESTORE_REPORT_H

#include "base/memory.h"
#include "base/text.h"

/* NULL strings count as empty. */
struct hc_finding {
    h5ckpt_status status;
    bool tolerated;
    h5ckpt_id node;
    const char *key, *expected, *found, *message;
};

/* Running out of memory is sticky, and comes out in hc_report_verdict. */
struct h5ckpt_report {
    struct hc_arena arena;
    HC_VECTOR(struct hc_finding) findings;
    size_t n_refused; /* findings that are not tolerated */
    const char *hint;
    bool out_of_memory;
};

/* Copies the finding's strings, and formats its message. */
void hc_report_add(h5ckpt_report *report, struct hc_finding finding, const char *format, ...)
    H5CKPT_PRINTF(3);
/* A copy that lives as long as the report. */
const char *hc_report_keep(h5ckpt_report *report, const char *text);

/* What a message's first line says: "<path>: <outcome>, 2 <plural><remark>". */
struct hc_headline {
    const char *path, *outcome, *singular, *plural, *remark;
    bool lists_all; /* else the first 20 findings */
};

/* H5CKPT_OK if every finding is tolerated, else the status of the first that is not, with all in the error.
 */
h5ckpt_status hc_report_verdict(const h5ckpt_report *report, struct hc_headline headline, h5ckpt_error **err);
/* Gives the report to the caller, if the options ask for it, or else frees it. */
void hc_report_hand_over(h5ckpt_report *report, const h5ckpt_restore_options *options);

#endif

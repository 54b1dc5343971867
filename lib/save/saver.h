/* Saving in the background, for the manager. */
#ifndef HC_SAVE_SAVER_H
#define HC_SAVE_SAVER_H

#include "save/pipeline.h"

/* What follows a background save that succeeded: on its thread, or in a team on rank 0's calling one. Its
 * failure is reported as the save's. */
struct hc_follow_up {
    h5ckpt_status (*run)(void *context, h5ckpt_error **err);
    void *context;
};

/* h5ckpt_saver_save with a follow-up. With a team it is collective, and so is the wait for it, which
 * publishes the save. */
h5ckpt_status hc_saver_start(h5ckpt_saver *saver, struct hc_save_request request,
                             struct hc_follow_up follow_up, h5ckpt_error **err);
/* Whether all ranks' threads have ended, so that a wait would not be for them. Collective likewise. */
h5ckpt_status hc_saver_poll(h5ckpt_saver *saver, bool *is_ready, h5ckpt_error **err);
/* Waits as h5ckpt_saver_wait does, but leaves a failure for that call, or the exit, to report. */
void hc_saver_settle(h5ckpt_saver *saver);

#endif

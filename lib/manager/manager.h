/* The manager's state, and what its calls share. With a team, only rank 0 looks at the folder, and every
 * decision is agreed; so inside the manager `err` is never NULL in a collective call. */
#ifndef HC_MANAGER_MANAGER_H
#define HC_MANAGER_MANAGER_H

#include "h5ckpt_team.h"
#include "manager/retention.h"
#include "registry/known_files.h"

struct h5ckpt_manager {
    struct hc_full_path folder;
    const h5ckpt_team *team; /* NULL, or &own_team */
    h5ckpt_team own_team;
    struct hc_retention retention;
    h5ckpt_save_options save;
    uint64_t full_every;
    struct hc_arena arena; /* the lists of `save` */
    bool has_swept;

    h5ckpt_saver *saver; /* NULL unless saves are asynchronous */
    /* The saver's thread uses these, so hc_manager_settle comes before any other use. */
    int64_t saved_step;
    bool replaces_step_without_nan;
    struct hc_records records;
    struct hc_known_files known_files;
};

/* Waits for the save in flight, and keeps its failure for h5ckpt_manager_wait. */
void hc_manager_settle(h5ckpt_manager *manager);
/* Deletes the garbage of all steps. */
h5ckpt_status hc_manager_sweep(h5ckpt_manager *manager, h5ckpt_error **err);
/* Collective: agrees on `status`, and then requires that all ranks gave the same `step`. */
h5ckpt_status hc_manager_agree_on_step(const h5ckpt_manager *manager, h5ckpt_status status, int64_t step,
                                       h5ckpt_error **err);

#endif

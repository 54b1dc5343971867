/* The one rule for garbage. A temporary is garbage once its save is dead. A part is garbage once its save is
 * over and no file in its folder, of whatever name, refers to it. Sweeping is safe beside other writers. */
#ifndef HC_REGISTRY_GARBAGE_H
#define HC_REGISTRY_GARBAGE_H

#include "registry/known_files.h"

/* Whose garbage a sweep deletes. That of other checkpoints stays, since their owner may have only just moved
 * the main file away. */
struct hc_sweep_scope {
    const char *target; /* the name that was just saved, or NULL */
    uint64_t token;     /* of the parts of the checkpoint that it replaced, or 0 */
    bool of_manager;    /* also all steps and failed steps */
    uint64_t max_names; /* if not 0, a folder with more names is left as it is */
};

/* `save_flags` may have H5CKPT_SAVE_NO_SYNC. `known` serves one folder, from sweep to sweep. */
h5ckpt_status hc_sweep(const struct hc_storage *folder, struct hc_sweep_scope scope, uint32_t save_flags,
                       struct hc_known_files *known, h5ckpt_error **err);

#endif

#include "open/latest_step.h"

#include "base/error.h"
#include "storage/file_names.h"
#include "storage/steps.h"

#include <stdlib.h>

h5ckpt_status hc_find_latest_step(const char *folder, char **path, bool *is_found, h5ckpt_error **err)
{
    hc_steps steps = {0};
    h5ckpt_status status = hc_list_steps(folder, &steps, err);
    *is_found = !status && steps.count;
    if (*is_found)
        *path = hc_format("%s%s%s", folder, hc_ends_with(folder, "/") ? "" : "/",
                          hc_numbered_name(HC_CHECKPOINT_PREFIX, steps.items[steps.count - 1]).text);
    free(steps.items);
    return *is_found && !*path ? hc_nomem(err) : status;
}

#include "storage/steps.h"

#include "base/error.h"
#include "storage/file_names.h"
#include "storage/storage.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_LISTINGS = 16 };

static h5ckpt_status add_step(void *context, const char *name, h5ckpt_error **err)
{
    hc_steps *steps = context;
    int64_t step = hc_step_of_name(name);
    return step < 0 || HC_APPEND(steps, step) ? H5CKPT_OK : hc_nomem(err);
}

static int compare_steps(const void *a, const void *b)
{
    return hc_order(*(const int64_t *)a, *(const int64_t *)b);
}

h5ckpt_status hc_list_steps_once(const char *folder, hc_steps *steps, h5ckpt_error **err)
{
    steps->count = 0;
    h5ckpt_status status = hc_list_if_present(folder, add_step, steps, err);
    if (status || !steps->count)
        return status;
    qsort(steps->items, steps->count, sizeof *steps->items, compare_steps);
    /* A name that is replaced during the listing may come twice. */
    size_t kept = 1;
    for (size_t i = 1; i < steps->count; i++) {
        if (steps->items[i] != steps->items[kept - 1])
            steps->items[kept++] = steps->items[i];
    }
    steps->count = kept;
    return H5CKPT_OK;
}

static bool are_equal(const hc_steps *a, const hc_steps *b)
{
    return a->count == b->count && (!a->count || !memcmp(a->items, b->items, a->count * sizeof *a->items));
}

h5ckpt_status hc_list_steps(const char *folder, hc_steps *steps, h5ckpt_error **err)
{
    hc_steps other = {0};
    h5ckpt_status status = hc_list_steps_once(folder, steps, err);
    for (int listings = 1; !status && listings < MAX_LISTINGS; listings++) {
        hc_steps earlier = *steps;
        *steps = other;
        other = earlier;
        status = hc_list_steps_once(folder, steps, err);
        if (are_equal(steps, &other))
            break;
    }
    free(other.items);
    return status;
}

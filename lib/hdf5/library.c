#include "hdf5/library.h"

#include <stdio.h>

static herr_t note_innermost(unsigned depth, const H5E_error2_t *error, void *label)
{
    struct hc_label *cause = label;
    if (depth == 0 && error->desc)
        snprintf(cause->text, sizeof cause->text, "%s", error->desc);
    return 0;
}

struct hc_label hc_hdf5_cause(void)
{
    struct hc_label cause = {"libhdf5 gave no reason"};
    (void)H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note_innermost, &cause);
    return cause;
}

bool hc_hdf5_release(hid_t id)
{
    return id <= 0 || H5Idec_ref(id) >= 0;
}

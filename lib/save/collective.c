#include "save/collective.h"
#include "base/error.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
h5ckpt_status hc_save_collectively(const h5ckpt_team *team, h5ckpt_graph *graph, const char *path,
                                   const h5ckpt_save_options *options, const struct hc_stamp *stamp,
                                   h5ckpt_error **err)
{
    return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "saving across ranks is not built yet");
}

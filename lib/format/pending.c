/* Formats that are not built yet. */
#include "base/error.h"
#include "format/formats.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define W __attribute__((weak)) h5ckpt_status
#define NO                                                                                                   \
    {                                                                                                        \
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "%s is not built yet", __func__);                        \
    }
W hc_tensorflow_locate(const char *path, char **index_path, h5ckpt_error **err)
{
    *index_path = NULL;
    return H5CKPT_OK;
}
W hc_tensorflow_recognise(const h5ckpt_file *file, bool *recognised, h5ckpt_error **err)
{
    *recognised = false;
    return H5CKPT_OK;
}
W hc_tensorflow_read(h5ckpt_file *file, h5ckpt_error **err) NO W
    hc_tfjs_read(h5ckpt_file *file, struct json_t *document, h5ckpt_error **err) NO W
    hc_tfjs_write(const struct hc_export *job, h5ckpt_error **err) NO

/* Tells which format a zip archive has. */
#include "base/error.h"
#include "foreign/container/zip.h"
#include "registry/format.h"

#ifdef HC_WITH_ZIP
static h5ckpt_status identify(struct hc_probe *probe, const struct hc_format *const *formats, size_t count,
                              bool only_heads, const struct hc_format **format, h5ckpt_error **err)
{
    if (only_heads)
        return H5CKPT_OK;
    struct hc_member whole = hc_whole_file(probe->file, 0);
    h5ckpt_status status = hc_zip_open(probe->file, &whole, &probe->zip, err);
    for (size_t i = 0; !status && !*format && i < count; i++)
        *format = formats[i]->recognise_zip && formats[i]->recognise_zip(probe->zip) ? formats[i] : NULL;
    return status;
}

static void release(struct hc_probe *probe)
{
    hc_zip_close(probe->zip);
}

const struct hc_parser hc_zip_parser = {identify, release};
#else
static h5ckpt_status identify(struct hc_probe *probe, const struct hc_format *const *formats, size_t count,
                              bool only_heads, const struct hc_format **format, h5ckpt_error **err)
{
    (void)probe, (void)formats, (void)count, (void)format;
    return only_heads ? H5CKPT_OK
                      : hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                                "this build of h5ckpt leaves out the formats that are zip archives; build it "
                                "with -Dtorch=enabled, -Dkeras=enabled or -Dnumpy=enabled");
}

const struct hc_parser hc_zip_parser = {identify};
#endif

/* The tables of a bucket and of the web. */
#include "base/error.h"
#include "base/system.h"
#include "storage/s3/object.h"
#include "storage/s3/s3.h"
#include "storage/url.h"

#include <stdlib.h>
#include <unistd.h>

static h5ckpt_status open_folder(struct hc_storage *folder, uint32_t flags, h5ckpt_error **err)
{
    (void)flags;
    if (strlen(folder->prefix) <= strlen("s3://"))
        return hc_fail(err, H5CKPT_ERR_INVALID, "expected s3://BUCKET/KEY");
    struct hc_s3_folder *own = folder->state = hc_array(1, sizeof *own);
    if (!own)
        return hc_nomem(err);
    own->claims = hc_open_common_folder();
    return hc_settings_load(&own->settings, folder->prefix, err);
}

static void close_folder(struct hc_storage *folder, bool undoes)
{
    (void)undoes;
    struct hc_s3_folder *own = folder->state;
    if (own->claims >= 0)
        close(own->claims);
    free(own);
}

static int claims(const struct hc_storage *folder)
{
    return ((const struct hc_s3_folder *)folder->state)->claims;
}

const struct hc_backend hc_s3_backend = {
    .open = hc_s3_open,
    .read = hc_s3_read,
    .close = hc_s3_close,
    .stat = hc_s3_stat,
    .list = hc_s3_list,
    .remove = hc_s3_remove,
    .clone = hc_s3_clone,
    .create = hc_s3_create,
    .write = hc_s3_write,
    .finish = hc_s3_finish,
    .commit = hc_s3_commit,
    .release = hc_s3_release,
    /* A sink has threads of its own, and only needs the writes to leave no gaps. */
    .write_pace = {.batch_bytes = 256 << 10, .depth = 1},
    .open_folder = open_folder,
    .close_folder = close_folder,
    .claims = claims,
};

/* On the web, only the usual names of a model's files can be found in a folder. */
static h5ckpt_status list_nothing(const struct hc_storage *folder, const char *path, hc_name_visitor visit,
                                  void *context, h5ckpt_error **err)
{
    (void)folder, (void)path, (void)visit, (void)context, (void)err;
    return H5CKPT_OK;
}

static h5ckpt_status refuse_folder(struct hc_storage *folder, uint32_t flags, h5ckpt_error **err)
{
    (void)flags;
    return hc_refuse_web_url(folder->prefix, err);
}

const struct hc_backend hc_web_backend = {
    .open = hc_s3_open,
    .read = hc_s3_read,
    .close = hc_s3_close,
    .stat = hc_s3_stat,
    .list = list_nothing,
    .open_folder = refuse_folder,
};

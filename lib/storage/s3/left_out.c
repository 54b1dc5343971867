/* What stands in for this folder in a build without it. Every use of a URL begins with one of these calls. */
#include "base/error.h"
#include "storage/backend.h"

static h5ckpt_status refuse(const char *url, h5ckpt_error **err)
{
    return hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                   "%s: this build of h5ckpt takes no URLs; build it with -Dcurl=enabled", url);
}

static h5ckpt_status open_object(struct hc_store *store, struct hc_stored_file *stored, h5ckpt_error **err)
{
    (void)store;
    return refuse(stored->name, err);
}

static h5ckpt_status stat_object(const struct hc_storage *folder, const char *name, bool follows_link,
                                 struct hc_facts *facts, h5ckpt_error **err)
{
    (void)folder, (void)follows_link, (void)facts;
    return refuse(name, err);
}

static h5ckpt_status list(const struct hc_storage *folder, const char *path, hc_name_visitor visit,
                          void *context, h5ckpt_error **err)
{
    (void)folder, (void)visit, (void)context;
    return refuse(path, err);
}

static h5ckpt_status open_folder(struct hc_storage *folder, uint32_t flags, h5ckpt_error **err)
{
    (void)flags;
    return refuse(folder->prefix, err);
}

const struct hc_backend
    hc_s3_backend = {.open = open_object, .stat = stat_object, .list = list, .open_folder = open_folder},
    hc_web_backend = {.open = open_object, .stat = stat_object, .list = list, .open_folder = open_folder};

#include "open/only_model.h"

#include "base/error.h"
#include "format/registry.h"
#include "storage/folder.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct search {
    const char *folder;
    char *first[2]; /* the names that sort first, so that the answer does not depend on the file system */
};

/* A shard alone would pass for a whole model. A manager's files are no models. The rest is what
 * Hugging Face's trainer leaves beside a model. */
static bool is_no_model(const char *name)
{
    static const char *const patterns[] = {".*",
                                           "*-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9].*",
                                           "*_[0-9][0-9][0-9][0-9][0-9].weights.h5",
                                           "ckpt-*.h5",
                                           "failed-*.h5",
                                           "optimizer.*",
                                           "scheduler.*",
                                           "scaler.pt",
                                           "rng_state*.pth",
                                           "*.distcp"};
    if (name[0] != '.' && !fnmatch("*-00001-of-[0-9][0-9][0-9][0-9][0-9].gguf", name, 0))
        return false;
    for (size_t i = 0; i < HC_COUNT(patterns); i++) {
        if (!fnmatch(patterns[i], name, 0))
            return true;
    }
    return false;
}

static h5ckpt_status consider(void *context, const char *name, h5ckpt_error **err)
{
    struct search *search = context;
    /* Two endings suggest a model, but no format. */
    bool is_named =
        hc_is_named_as_model(name) || hc_ends_with(name, ".ckpt") || hc_ends_with(name, "model.bin");
    if (!is_named || is_no_model(name))
        return H5CKPT_OK;
    char *path = hc_format("%s%s%s", search->folder, hc_ends_with(search->folder, "/") ? "" : "/", name);
    if (!path)
        return hc_nomem(err);
    struct stat about;
    bool is_folder = stat(path, &about) == 0 && S_ISDIR(about.st_mode);
    for (size_t i = 0; !is_folder && path && i < HC_COUNT(search->first); i++) {
        if (search->first[i] && strcmp(search->first[i], path) < 0)
            continue;
        char *displaced = search->first[i];
        search->first[i] = path;
        path = displaced;
    }
    free(path);
    return H5CKPT_OK;
}

h5ckpt_status hc_find_only_model(const char *folder, char **path, h5ckpt_error **err)
{
    struct search search = {folder};
    h5ckpt_status status = hc_list_folder(AT_FDCWD, folder, consider, &search, err);
    if (!status && !search.first[0])
        status = hc_fail(err, H5CKPT_ERR_NOT_FOUND, "%s: the folder holds no model, and no ckpt-<step>.h5",
                         folder);
    if (!status && search.first[1])
        status = hc_fail(err, H5CKPT_ERR_NOT_FOUND,
                         "%s: the folder holds several models, such as %s and %s; name one", folder,
                         search.first[0], search.first[1]);
    *path = status ? NULL : search.first[0];
    free(status ? search.first[0] : NULL);
    free(search.first[1]);
    return status;
}

#include "manager/folder.h"

#include "base/error.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LISTINGS = 16 };

h5ckpt_status hc_folder_locate(const char *dir, struct hc_full_path *folder, h5ckpt_error **err)
{
    if (!dir || !*dir)
        return hc_fail(err, H5CKPT_ERR_INVALID, "a manager needs the name of a folder");
    struct hc_full_path base = {""};
    if (dir[0] != '/' && !getcwd(base.text, sizeof base.text))
        return hc_fail_errno(err, errno, "%s: cannot find the working folder", dir);
    const char *slash = dir[0] == '/' || hc_ends_with(base.text, "/") ? "" : "/";
    const size_t room = sizeof folder->text - sizeof(struct hc_file_name);
    size_t length = (size_t)snprintf(folder->text, room, "%s%s%s", base.text, slash, dir);
    if (length >= room)
        return hc_fail_errno(err, ENAMETOOLONG, "cannot use the folder %.200s...", dir);
    while (length > 1 && folder->text[length - 1] == '/')
        folder->text[--length] = '\0';
    return H5CKPT_OK;
}

struct hc_full_path hc_folder_path(const char *folder, const char *name)
{
    struct hc_full_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

struct hc_full_path hc_step_path(const char *folder, int64_t step)
{
    return hc_folder_path(folder, hc_numbered_name(HC_CHECKPOINT_PREFIX, step).text);
}

struct visitor {
    bool (*visit)(void *context, const char *name);
    void *context;
};

static h5ckpt_status visit_name(void *context, const char *name, h5ckpt_error **err)
{
    const struct visitor *visitor = context;
    return visitor->visit(visitor->context, name) ? H5CKPT_OK : hc_nomem(err);
}

h5ckpt_status hc_folder_visit(const char *folder, bool (*visit)(void *context, const char *name),
                              void *context, h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    h5ckpt_status status =
        hc_list_folder(AT_FDCWD, folder, visit_name, &(struct visitor){visit, context}, &error);
    bool is_missing = h5ckpt_error_errno(error) == ENOENT;
    hc_error_move(is_missing ? NULL : err, error);
    return is_missing ? H5CKPT_OK : status;
}

static bool add_step(void *context, const char *name)
{
    hc_steps *steps = context;
    int64_t step = hc_leading_step(HC_CHECKPOINT_PREFIX, name);
    return step < 0 || strcmp(name, hc_numbered_name(HC_CHECKPOINT_PREFIX, step).text) != 0 ||
           HC_APPEND(steps, step);
}

static int compare_steps(const void *a, const void *b)
{
    return hc_order(*(const int64_t *)a, *(const int64_t *)b);
}

static h5ckpt_status list_once(const char *folder, hc_steps *steps, h5ckpt_error **err)
{
    steps->count = 0;
    h5ckpt_status status = hc_folder_visit(folder, add_step, steps, err);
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

/* A listing is no snapshot: it can miss both the step that a writer adds and the one that it prunes, and so
 * show an empty folder. It is therefore repeated until two agree. */
h5ckpt_status hc_folder_steps(const char *folder, hc_steps *steps, h5ckpt_error **err)
{
    hc_steps other = {0};
    h5ckpt_status status = list_once(folder, steps, err);
    for (int listings = 1; !status && listings < MAX_LISTINGS; listings++) {
        hc_steps earlier = *steps;
        *steps = other;
        other = earlier;
        status = list_once(folder, steps, err);
        if (are_equal(steps, &other))
            break;
    }
    free(other.items);
    return status;
}

h5ckpt_status hc_identify(const char *path, struct hc_file_identity *identity, h5ckpt_error **err)
{
    struct stat about;
    *identity = (struct hc_file_identity){0};
    int failure = ESTALE;
    for (int retries = 0; failure == ESTALE && retries <= HC_STALE_RETRIES; retries++)
        failure = lstat(path, &about) == 0 ? 0 : errno;
    if (failure == ENOENT || failure == ESTALE)
        return H5CKPT_OK;
    if (failure)
        return hc_fail_errno(err, failure, "cannot examine %s", path);
    *identity = (struct hc_file_identity){true, about.st_ino, about.st_size, hc_modified_at(&about)};
    return H5CKPT_OK;
}

bool hc_has_changed(const char *path, const struct hc_file_identity *identity)
{
    struct hc_file_identity now;
    return !hc_identify(path, &now, NULL) && (!now.exists || memcmp(&now, identity, sizeof now) != 0);
}

static bool was_gone(const char *path, int failure)
{
    struct hc_file_identity now;
    return failure == ENOENT || (failure == ESTALE && !hc_identify(path, &now, NULL) && !now.exists);
}

h5ckpt_status hc_delete(const char *path, h5ckpt_error **err)
{
    int failure = unlink(path) == 0 ? 0 : errno;
    if (!failure || was_gone(path, failure))
        return H5CKPT_OK;
    return hc_fail_errno(err, failure, "cannot delete %s", path);
}

h5ckpt_status hc_set_aside(const char *path, bool is_being_replaced, h5ckpt_error **err)
{
    struct hc_full_path aside;
    snprintf(aside.text, sizeof aside.text, "%s.%016" PRIx64 HC_ASIDE_SUFFIX, path, hc_unique_number());
    struct stat about;
    if (is_being_replaced && lstat(path, &about) == 0 && S_ISREG(about.st_mode) &&
        link(path, aside.text) == 0)
        return H5CKPT_OK;
    int failure = rename(path, aside.text) == 0 ? 0 : errno;
    if (!failure || was_gone(path, failure))
        return H5CKPT_OK;
    return hc_fail_errno(err, failure, "cannot rename %s to %s", path, aside.text);
}

#include "manager/sweep.h"

#include "base/error.h"
#include "base/system.h"
#include "format/hdf5/header.h"
#include "manager/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SECONDS_TO_LOCK = 60, SECONDS_WITHOUT_LOCKS = 24 * 60 * 60 };

/* A temporary or a part. Those of one save have the same target and token. */
struct trace {
    const char *name, *target;
    uint64_t token;
    bool is_part;
};

struct traces {
    HC_VECTOR(struct trace) all;
    struct hc_arena arena;
};

static bool add_trace(void *context, const char *name)
{
    struct traces *traces = context;
    struct trace trace = {.is_part = name[0] != '.'};
    const char *undotted = trace.is_part ? name : name + 1;
    const char *prefix = undotted[0] == HC_FAILURE_PREFIX[0] ? HC_FAILURE_PREFIX : HC_CHECKPOINT_PREFIX;
    int64_t step = hc_leading_step(prefix, undotted);
    if (step < 0)
        return true;
    struct hc_file_name target = hc_numbered_name(prefix, step);
    if (!hc_is_part_name(target.text, name, &trace.token) &&
        !hc_is_temporary_name(target.text, name, &trace.token))
        return true;
    trace.name = hc_arena_string(&traces->arena, name);
    trace.target = hc_arena_string(&traces->arena, target.text);
    return trace.name && trace.target && HC_APPEND(&traces->all, trace);
}

static int compare_saves(const void *first, const void *second)
{
    const struct trace *a = first, *b = second;
    return a->token != b->token ? hc_order(a->token, b->token) : strcmp(a->target, b->target);
}

/* Opened for writing, since NFS gives an exclusive lock to no other descriptor. */
static int probe_lock(const char *path)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return ENOLCK;
    int failure = hc_try_lock(fd);
    close(fd);
    return failure;
}

static bool is_dead(const char *temporary, const struct stat *about, bool has_parts)
{
    double age = difftime(time(NULL), about->st_mtime);
    /* A save that has written nothing may be about to take its lock, and a probe would get in its way. */
    if (!S_ISREG(about->st_mode) || (!about->st_size && !has_parts && age < SECONDS_TO_LOCK))
        return false;
    int failure = probe_lock(temporary);
    return !failure || (failure != EWOULDBLOCK && age >= SECONDS_WITHOUT_LOCKS);
}

/* Once the temporary is gone, its save has either committed or never will. */
static h5ckpt_status sweep_temporary(const char *folder, const struct trace *save, bool has_parts,
                                     bool *is_gone, h5ckpt_error **err)
{
    struct hc_full_path path = hc_folder_path(folder, hc_temporary_name(save->target, save->token).text);
    struct stat about;
    if (lstat(path.text, &about) != 0) {
        *is_gone = errno == ENOENT;
        return *is_gone ? H5CKPT_OK : hc_fail_errno(err, errno, "cannot examine %s", path.text);
    }
    *is_gone = is_dead(path.text, &about, has_parts);
    return *is_gone ? hc_delete(path.text, err) : H5CKPT_OK;
}

/* A main file whose header cannot be read may still refer to the parts. */
static bool is_orphaned(const char *folder, const struct trace *save)
{
    struct hc_stamp stamp = {0};
    uint64_t token = 0;
    h5ckpt_status status = hc_header_peek(hc_folder_path(folder, save->target).text, &stamp, &token, NULL);
    return status == H5CKPT_ERR_NOT_FOUND || (!status && token != save->token);
}

static h5ckpt_status sweep_save(const char *folder, uint32_t save_flags, const struct trace *traces,
                                size_t count, h5ckpt_error **err)
{
    bool has_parts = false, is_gone = false;
    for (size_t i = 0; i < count; i++)
        has_parts = has_parts || traces[i].is_part;
    /* In this order, or the save could commit between the two questions and fail both. */
    h5ckpt_status status = sweep_temporary(folder, traces, has_parts, &is_gone, err);
    if (status || !is_gone || !has_parts || !is_orphaned(folder, traces))
        return status;
    /* Or a power loss could bring the main file back without its parts. */
    if (!(save_flags & H5CKPT_SAVE_NO_SYNC))
        status = hc_folder_sync(folder, err);
    for (size_t i = 0; !status && i < count; i++) {
        if (traces[i].is_part)
            status = hc_delete(hc_folder_path(folder, traces[i].name).text, err);
    }
    return status;
}

h5ckpt_status hc_sweep(const char *folder, uint32_t save_flags, h5ckpt_error **err)
{
    struct traces traces = {0};
    h5ckpt_status status = hc_folder_visit(folder, add_trace, &traces, err);
    struct trace *all = traces.all.items;
    if (traces.all.count)
        qsort(all, traces.all.count, sizeof *all, compare_saves);
    for (size_t first = 0, end = 0; !status && first < traces.all.count; first = end) {
        while (end < traces.all.count && !compare_saves(&all[first], &all[end]))
            end++;
        status = sweep_save(folder, save_flags, &all[first], end - first, err);
    }
    free(all);
    hc_arena_free(&traces.arena);
    return status;
}

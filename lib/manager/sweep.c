#include "manager/sweep.h"

#include "base/error.h"
#include "base/system.h"
#include "format/h5ckpt/header.h"
#include "manager/evidence.h"
#include "manager/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SECONDS_TO_LOCK = 60, SECONDS_WITHOUT_PROOF = 24 * 60 * 60 };

/* A temporary or a part. Those of one save have the same target and token. */
struct trace {
    const char *name, *target;
    uint64_t token;
    bool is_part;
};

struct save {
    const struct trace *traces;
    size_t count;
    bool is_needed; /* by a file that was set aside */
};

struct sweep {
    const char *folder;
    HC_VECTOR(struct trace) traces;
    HC_VECTOR(struct save) orphans; /* saves that are over, and that their target does not refer to */
    struct hc_arena arena;
};

/* The name of a checkpoint or failed step that `name` begins with, or an empty one. */
static struct hc_file_name leading_target(const char *name)
{
    const char *prefix = name[0] == HC_FAILURE_PREFIX[0] ? HC_FAILURE_PREFIX : HC_CHECKPOINT_PREFIX;
    int64_t step = hc_leading_step(prefix, name);
    return step < 0 ? (struct hc_file_name){""} : hc_numbered_name(prefix, step);
}

static bool add_trace(void *context, const char *name)
{
    struct sweep *sweep = context;
    struct trace trace = {.is_part = name[0] != '.'};
    struct hc_file_name target = leading_target(trace.is_part ? name : name + 1);
    if (!target.text[0] || (!hc_is_part_name(target.text, name, &trace.token) &&
                            !hc_is_temporary_name(target.text, name, &trace.token)))
        return true;
    trace.name = hc_arena_string(&sweep->arena, name);
    trace.target = hc_arena_string(&sweep->arena, target.text);
    return trace.name && trace.target && HC_APPEND(&sweep->traces, trace);
}

static int compare_saves(const void *first, const void *second)
{
    const struct trace *a = first, *b = second;
    return a->token != b->token ? hc_order(a->token, b->token) : strcmp(a->target, b->target);
}

static size_t count_parts(struct save save)
{
    size_t parts = 0;
    for (size_t i = 0; i < save.count; i++)
        parts += save.traces[i].is_part;
    return parts;
}

/* NFS gives an exclusive lock only to a descriptor for writing. A lease or the file's mode may deny us that
 * one, and elsewhere one for reading does as well. */
static int probe_lock(const char *path)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0 && hc_open_to_read(AT_FDCWD, path, &fd))
        return ENOLCK;
    int failure = hc_try_lock(fd);
    close(fd);
    return failure;
}

static bool is_older_than(const struct stat *about, double seconds)
{
    return difftime(time(NULL), about->st_mtime) >= seconds;
}

/* A save writes its parts before its main file, so any of its files may be the one that shows life. */
static bool is_long_idle(const char *folder, struct save save)
{
    for (size_t i = 0; i < save.count; i++) {
        struct stat about;
        if (lstat(hc_folder_path(folder, save.traces[i].name).text, &about) != 0 ||
            !is_older_than(&about, SECONDS_WITHOUT_PROOF))
            return false;
    }
    return true;
}

static bool is_dead(const char *folder, struct save save, const char *temporary, const struct stat *about)
{
    /* A save that has written nothing may be about to take its lock, and a probe would get in its way. */
    if (!S_ISREG(about->st_mode) ||
        (!about->st_size && save.count == 1 && !is_older_than(about, SECONDS_TO_LOCK)))
        return false;
    /* Some network file systems keep each host's locks to that host, and nothing tells us which do. */
    if (hc_token_is_of_this_host(save.traces->token) && !probe_lock(temporary))
        return true;
    return is_older_than(about, SECONDS_WITHOUT_PROOF) && is_long_idle(folder, save) &&
           probe_lock(temporary) != EWOULDBLOCK;
}

/* Once its temporaries are gone, a save has either committed or never will. */
static h5ckpt_status sweep_temporaries(const char *folder, struct save save, bool *are_gone,
                                       h5ckpt_error **err)
{
    struct hc_file_name locked = hc_temporary_name(save.traces->target, save.traces->token);
    struct hc_full_path path = hc_folder_path(folder, locked.text);
    struct stat about;
    bool exists = lstat(path.text, &about) == 0;
    if (!exists && errno != ENOENT && errno != ESTALE)
        return hc_fail_errno(err, errno, "cannot examine %s", path.text);
    *are_gone = exists ? is_dead(folder, save, path.text, &about)
                       : count_parts(save) == save.count || is_long_idle(folder, save);
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; *are_gone && !status && i < save.count; i++) {
        if (!save.traces[i].is_part && strcmp(save.traces[i].name, locked.text) != 0)
            status = hc_delete(hc_folder_path(folder, save.traces[i].name).text, err);
    }
    /* This one goes last, since it is the proof for the others. */
    return status || !*are_gone || !exists ? status : hc_delete(path.text, err);
}

/* A main file that cannot be read, or that a link does not reach just now, may still refer to the parts. */
static bool is_orphaned(const char *folder, struct save save)
{
    struct hc_full_path path = hc_folder_path(folder, save.traces->target);
    struct hc_stamp stamp;
    uint64_t token;
    h5ckpt_status status = hc_header_peek(path.text, &stamp, &token, NULL);
    struct hc_file_identity identity;
    if (status == H5CKPT_ERR_NOT_FOUND)
        return !hc_identify(path.text, &identity, NULL) && !identity.exists;
    return !status && token != save.traces->token;
}

static h5ckpt_status find_orphans(struct sweep *sweep, h5ckpt_error **err)
{
    struct trace *all = sweep->traces.items;
    if (sweep->traces.count)
        qsort(all, sweep->traces.count, sizeof *all, compare_saves);
    for (size_t first = 0, end = 0; first < sweep->traces.count; first = end) {
        while (end < sweep->traces.count && !compare_saves(&all[first], &all[end]))
            end++;
        struct save save = {&all[first], end - first};
        bool is_over = false;
        /* In this order, or the save could commit between the two questions and fail both. */
        h5ckpt_status status = sweep_temporaries(sweep->folder, save, &is_over, err);
        if (status)
            return status;
        if (is_over && count_parts(save) && is_orphaned(sweep->folder, save) &&
            !HC_APPEND(&sweep->orphans, save))
            return hc_nomem(err);
    }
    return H5CKPT_OK;
}

static bool claim_orphans(void *context, const char *name)
{
    struct sweep *sweep = context;
    if (!hc_ends_with(name, HC_ASIDE_SUFFIX))
        return true;
    struct hc_file_name target = leading_target(name);
    for (size_t i = 0; i < sweep->orphans.count; i++) {
        struct save *save = &sweep->orphans.items[i];
        if (!save->is_needed && !strcmp(save->traces->target, target.text))
            save->is_needed =
                hc_may_need_parts(hc_folder_path(sweep->folder, name).text, save->traces->token);
    }
    return true;
}

static h5ckpt_status delete_orphans(const struct sweep *sweep, uint32_t save_flags, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    bool must_sync = !(save_flags & H5CKPT_SAVE_NO_SYNC);
    for (size_t i = 0; !status && i < sweep->orphans.count; i++) {
        struct save save = sweep->orphans.items[i];
        if (save.is_needed)
            continue;
        /* Or a power loss could bring a main file back without its parts. */
        if (must_sync)
            status = hc_sync_folder_named(sweep->folder, 0, err);
        must_sync = false;
        for (size_t k = 0; !status && k < save.count; k++) {
            if (save.traces[k].is_part)
                status = hc_delete(hc_folder_path(sweep->folder, save.traces[k].name).text, err);
        }
    }
    return status;
}

h5ckpt_status hc_sweep(const char *folder, uint32_t save_flags, h5ckpt_error **err)
{
    struct sweep sweep = {folder};
    h5ckpt_status status = hc_folder_visit(folder, add_trace, &sweep, err);
    if (!status)
        status = find_orphans(&sweep, err);
    /* A new listing, since another writer may have set a main file aside after the first. */
    if (!status && sweep.orphans.count)
        status = hc_folder_visit(folder, claim_orphans, &sweep, err);
    if (!status)
        status = delete_orphans(&sweep, save_flags, err);
    free(sweep.orphans.items);
    free(sweep.traces.items);
    hc_arena_free(&sweep.arena);
    return status;
}

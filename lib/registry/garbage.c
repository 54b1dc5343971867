#include "registry/garbage.h"

#include "base/error.h"
#include "storage/file_names.h"
#include "storage/storage.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SECONDS_WITHOUT_PROOF = 24 * 60 * 60, MAX_LISTINGS = 16 };

/* A temporary or a part. Those of one save have the same target and token. */
struct trace {
    const char *name, *target;
    uint64_t token;
    bool is_part;
};

struct save {
    struct trace *traces;
    size_t count, n_parts;
    bool is_needed; /* some file refers to its parts */
};

struct sweep {
    const struct hc_storage *folder;
    struct hc_sweep_scope scope;
    struct hc_known_files *known;
    uint64_t n_names;
    HC_VECTOR(const char *) others; /* names that no save makes for itself, so any may be a checkpoint's */
    HC_VECTOR(struct trace) traces;
    HC_VECTOR(struct save) ended;
    struct hc_arena arena;
    bool has_new_names;
};

static bool is_in_scope(struct hc_sweep_scope scope, const struct hc_save_file *file)
{
    return (scope.target && hc_is_named_for(file, scope.target)) || file->token == scope.token ||
           (scope.of_manager && hc_is_named_by_manager(file->target.text));
}

static h5ckpt_status add_name(void *context, const char *name, h5ckpt_error **err)
{
    struct sweep *sweep = context;
    if (++sweep->n_names == sweep->scope.max_names)
        return H5CKPT_ERR_LIMIT;
    struct hc_save_file file;
    bool is_trace = hc_parse_save_file(name, &file);
    if (is_trace && !is_in_scope(sweep->scope, &file))
        return H5CKPT_OK;
    const char *copy = hc_arena_string(&sweep->arena, name),
               *target = is_trace ? hc_arena_string(&sweep->arena, file.target.text) : "";
    bool is_added =
        copy && target &&
        (is_trace ? HC_APPEND(&sweep->traces, (struct trace){copy, target, file.token, file.is_part})
                  : HC_APPEND(&sweep->others, copy));
    return is_added ? H5CKPT_OK : hc_nomem(err);
}

static h5ckpt_status mark_listed(struct sweep *sweep, h5ckpt_error **err)
{
    struct hc_known_files *known = sweep->known;
    /* Records of deleted files go all at once, which spreads the cost of reading the others again. */
    if (known->files.count > 2 * sweep->others.count + 1024)
        hc_known_files_free(known);
    known->sweeps++;
    for (size_t i = 0; i < sweep->others.count; i++) {
        if (!hc_known_file_add(known, sweep->others.items[i]))
            return hc_nomem(err);
    }
    return H5CKPT_OK;
}

static struct hc_known_file *find_listed(const struct sweep *sweep, const char *name)
{
    struct hc_known_file *file = hc_known_file_find(sweep->known, name);
    return file && file->listed_in == sweep->known->sweeps ? file : NULL;
}

/* When the newest of the save's files was written; UINT64_MAX if that cannot be told. */
static uint64_t last_written(const struct sweep *sweep, const struct save *save)
{
    uint64_t newest = 0;
    for (size_t i = 0; i < save->count; i++) {
        struct hc_facts facts;
        if (hc_stat_link(sweep->folder, save->traces[i].name, &facts, NULL) || !facts.kind)
            return UINT64_MAX;
        newest = hc_max(newest, facts.identity.modified);
    }
    return newest;
}

/* Only this machine sees its claims, so a missing claim says nothing about a save that began elsewhere. */
static bool is_dead(const struct sweep *sweep, const struct save *save)
{
    enum hc_claim_state claim = hc_folder_test_claim(sweep->folder, save->traces->token);
    if (claim == HC_CLAIMED)
        return false;
    return (claim == HC_UNCLAIMED && hc_token_is_of_this_host(save->traces->token)) ||
           last_written(sweep, save) / 1000000000 + SECONDS_WITHOUT_PROOF <= (uint64_t)time(NULL);
}

/* Makes sure that a save which only seemed dead can no longer commit. Its temporary is renamed and not
 * deleted, since parts without any temporary look like those of a finished checkpoint. */
static h5ckpt_status prevent_commit(struct sweep *sweep, struct trace *main, h5ckpt_error **err)
{
    const char *name = hc_arena_string(&sweep->arena, hc_dead_temporary_name(main->target, main->token).text);
    if (!name)
        return hc_nomem(err);
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_rename(sweep->folder, main->name, name, true, &error);
    main->name = name;
    return hc_error_unless(status == H5CKPT_ERR_NOT_FOUND, status, error, err);
}

/* A save is over once its main temporary is gone: it has committed, or never will. */
static h5ckpt_status check_is_over(struct sweep *sweep, const struct save *save, bool *is_over,
                                   h5ckpt_error **err)
{
    struct hc_file_name main = hc_temporary_name(save->traces->target, save->traces->token);
    if (save->n_parts == save->count) {
        /* The listing may have missed the temporary. */
        struct hc_facts facts;
        h5ckpt_error *error = NULL;
        h5ckpt_status status = hc_stat_link(sweep->folder, main.text, &facts, &error);
        *is_over = !facts.kind;
        return hc_error_unless(facts.failure == ESTALE, status, error, err);
    }
    *is_over = is_dead(sweep, save);
    for (size_t i = 0; *is_over && save->n_parts && i < save->count; i++) {
        if (!strcmp(save->traces[i].name, main.text))
            return prevent_commit(sweep, &save->traces[i], err);
    }
    return H5CKPT_OK;
}

/* Most parts belong to the file that they are named for. An outdated record can only keep them longer. */
static h5ckpt_status note_if_ended(struct sweep *sweep, struct save save, h5ckpt_error **err)
{
    struct hc_known_file *namesake = save.n_parts ? find_listed(sweep, save.traces->target) : NULL;
    h5ckpt_status status = H5CKPT_OK;
    if (namesake && !hc_tokens_have(&namesake->tokens, save.traces->token))
        status = hc_known_file_refresh(namesake, sweep->folder, err);
    save.is_needed = namesake && hc_tokens_have(&namesake->tokens, save.traces->token);
    if (status || (save.is_needed && save.n_parts == save.count))
        return status;
    bool is_over = false;
    status = check_is_over(sweep, &save, &is_over, err);
    return status || !is_over || HC_APPEND(&sweep->ended, save) ? status : hc_nomem(err);
}

static int compare_saves(const void *first, const void *second)
{
    const struct trace *a = first, *b = second;
    return a->token != b->token ? hc_order(a->token, b->token) : strcmp(a->target, b->target);
}

static h5ckpt_status find_ended_saves(struct sweep *sweep, h5ckpt_error **err)
{
    struct trace *all = sweep->traces.items;
    qsort(all, sweep->traces.count, sizeof *all, compare_saves);
    h5ckpt_status status = mark_listed(sweep, err);
    struct hc_known_file *saved =
        !status && sweep->scope.target ? find_listed(sweep, sweep->scope.target) : NULL;
    if (saved)
        status = hc_known_file_refresh(saved, sweep->folder, err);
    for (size_t first = 0, end = 0; !status && first < sweep->traces.count; first = end) {
        size_t n_parts = 0;
        while (end < sweep->traces.count && !compare_saves(&all[first], &all[end]))
            n_parts += all[end++].is_part;
        status = note_if_ended(sweep, (struct save){&all[first], end - first, n_parts}, err);
    }
    return status;
}

/* A main file that is damaged past reading names no parts, but they may be all that is left of the
 * checkpoint. The file that was just saved is whole, in whatever format. */
static bool may_be_damaged_head_of(const struct sweep *sweep, const struct hc_known_file *file,
                                   const char *target)
{
    size_t length = strlen(target);
    return file->tokens.is_opaque && !strncmp(file->name, target, length) &&
           (!file->name[length] || hc_ends_with(file->name, HC_ASIDE_SUFFIX)) &&
           !(sweep->scope.target && !strcmp(file->name, sweep->scope.target));
}

/* A file that cannot be read may refer to any part that is older than itself. A folder such as /tmp is full
 * of other people's files, so those count only by a checkpoint's name. */
static bool may_refer_to(const struct sweep *sweep, const struct hc_known_file *file, const struct save *save)
{
    const char *target = save->traces->target;
    bool is_namesake = !strncmp(file->name, target, strlen(target));
    if (hc_tokens_have(&file->tokens, save->traces->token))
        return true;
    if ((!file->failure && !file->tokens.is_incomplete && !may_be_damaged_head_of(sweep, file, target)) ||
        (file->failure == EACCES && !is_namesake && !strstr(file->name, ".h5")))
        return false;
    uint64_t written = last_written(sweep, save);
    return written <= file->changed || written == UINT64_MAX;
}

static bool has_orphans(const struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->ended.count; i++) {
        if (sweep->ended.items[i].n_parts && !sweep->ended.items[i].is_needed)
            return true;
    }
    return false;
}

static h5ckpt_status claim_parts(struct sweep *sweep, const char *name, h5ckpt_error **err)
{
    struct hc_known_file *file = hc_known_file_add(sweep->known, name);
    if (!file)
        return hc_nomem(err);
    h5ckpt_status status = hc_known_file_refresh(file, sweep->folder, err);
    for (size_t i = 0; !status && i < sweep->ended.count; i++) {
        struct save *save = &sweep->ended.items[i];
        save->is_needed = save->is_needed || (save->n_parts && may_refer_to(sweep, file, save));
    }
    return status;
}

static h5ckpt_status claim_if_new(void *context, const char *name, h5ckpt_error **err)
{
    struct sweep *sweep = context;
    if (find_listed(sweep, name) || hc_parse_save_file(name, &(struct hc_save_file){0}))
        return H5CKPT_OK;
    sweep->has_new_names = true;
    return claim_parts(sweep, name, err);
}

/* A checkpoint that is renamed or set aside meanwhile shows under its new name in the next listing. */
static h5ckpt_status ask_all_files(struct sweep *sweep, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < sweep->others.count; i++)
        status = claim_parts(sweep, sweep->others.items[i], err);
    for (int listings = 0; !status && listings < MAX_LISTINGS; listings++) {
        sweep->has_new_names = false;
        status = hc_list(sweep->folder, "", claim_if_new, sweep, err);
        if (!sweep->has_new_names)
            return status;
    }
    sweep->ended.count = 0;
    return status;
}

static h5ckpt_status delete_traces(const struct sweep *sweep, const struct save *save, bool parts,
                                   h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < save->count; i++) {
        if (save->traces[i].is_part == parts)
            status = hc_remove(sweep->folder, save->traces[i].name, err);
    }
    return status;
}

static h5ckpt_status delete_garbage(const struct sweep *sweep, uint32_t save_flags, h5ckpt_error **err)
{
    /* The deletion of a main file must be durable first, or a power loss could bring it back without its
     * parts. */
    h5ckpt_status status =
        has_orphans(sweep) ? hc_folder_sync(sweep->folder, NULL, save_flags, err) : H5CKPT_OK;
    for (size_t i = 0; !status && i < sweep->ended.count; i++) {
        const struct save *save = &sweep->ended.items[i];
        status = save->is_needed ? H5CKPT_OK : delete_traces(sweep, save, true, err);
        if (!status)
            status = delete_traces(sweep, save, false, err);
    }
    return status;
}

h5ckpt_status hc_sweep(const struct hc_storage *folder, struct hc_sweep_scope scope, uint32_t save_flags,
                       struct hc_known_files *known, h5ckpt_error **err)
{
    struct sweep sweep = {folder, scope, known};
    h5ckpt_status status = hc_list(folder, "", add_name, &sweep, err);
    /* Ended saves are found first. Otherwise a save could commit in between, and seem neither referred to nor
     * live. */
    if (!status && sweep.traces.count)
        status = find_ended_saves(&sweep, err);
    if (!status && has_orphans(&sweep))
        status = ask_all_files(&sweep, err);
    if (!status)
        status = delete_garbage(&sweep, save_flags, err);
    free(sweep.others.items);
    free(sweep.traces.items);
    free(sweep.ended.items);
    hc_arena_free(&sweep.arena);
    return status == H5CKPT_ERR_LIMIT ? H5CKPT_OK : status;
}

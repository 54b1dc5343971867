/* A manager's life: open, wait, sweep and close. */
#include "manager/manager.h"

#include "base/error.h"
#include "base/options.h"
#include "registry/garbage.h"
#include "registry/replace.h"
#include "save/saver.h"
#include "storage/storage.h"
#include "team/team.h"

#include <stdlib.h>
#include <string.h>

/* Each of these replaces its argument with a copy in the arena; false if memory ran out. */
static bool keep_text(struct hc_arena *arena, const char **text)
{
    return !*text || (*text = hc_arena_string(arena, *text));
}

static bool keep_patterns(struct hc_arena *arena, const char *const **patterns)
{
    if (!*patterns)
        return true;
    size_t count = 0;
    while ((*patterns)[count])
        count++;
    const char **copy = hc_arena_copy(arena, *patterns, count + 1, sizeof *copy);
    bool is_copied = copy != NULL;
    for (size_t i = 0; is_copied && i < count; i++)
        is_copied = keep_text(arena, &copy[i]);
    *patterns = copy;
    return is_copied;
}

static bool keep_renames(struct hc_arena *arena, const h5ckpt_rename **renames, size_t count)
{
    if (!count)
        return true;
    h5ckpt_rename *copy = hc_arena_copy(arena, *renames, count, sizeof *copy);
    bool is_copied = copy != NULL;
    for (size_t i = 0; is_copied && i < count; i++)
        is_copied = keep_text(arena, &copy[i].program) && keep_text(arena, &copy[i].file);
    *renames = copy;
    return is_copied;
}

static h5ckpt_status keep_save_options(h5ckpt_manager *manager, const h5ckpt_save_options *given,
                                       h5ckpt_error **err)
{
    h5ckpt_save_options *save = &manager->save;
    h5ckpt_status status = hc_save_options_copy(save, given, err);
    if (status)
        return status;
    if (save->format != H5CKPT_FORMAT_AUTO && save->format != H5CKPT_FORMAT_H5CKPT)
        return hc_fail(err, H5CKPT_ERR_INVALID, "a manager saves only in the h5ckpt format");
    if (save->n_renames && !save->renames)
        return hc_fail(err, H5CKPT_ERR_INVALID, "n_renames is %zu, but renames is NULL", save->n_renames);
    save->struct_size = sizeof *save;
    save->format = H5CKPT_FORMAT_H5CKPT;
    save->flags |= HC_SAVE_OF_STEP;
    /* Nothing may be deleted for the sake of a checkpoint that a power loss could take. */
    if (hc_retention_prunes(&manager->retention))
        save->flags &= ~(uint32_t)H5CKPT_SAVE_NO_SYNC;
    struct hc_full_path base;
    if (save->base && *save->base) {
        if ((status = hc_folder_locate(save->base, &base, err)))
            return status;
        save->base = base.text;
    }
    bool is_copied = keep_text(&manager->arena, &save->base) &&
                     keep_renames(&manager->arena, &save->renames, save->n_renames) &&
                     keep_patterns(&manager->arena, &save->include) &&
                     keep_patterns(&manager->arena, &save->exclude);
    return is_copied ? H5CKPT_OK : hc_nomem(err);
}

static h5ckpt_status configure(h5ckpt_manager *manager, const char *dir, const h5ckpt_manager_options *given,
                               h5ckpt_error **err)
{
    const uint32_t flags =
        H5CKPT_MANAGER_ASYNC | H5CKPT_MANAGER_HIGHER_IS_BETTER | H5CKPT_MANAGER_RANK_AS_SAVED;
    h5ckpt_manager_options options;
    h5ckpt_status status = HC_OPTIONS_COPY(h5ckpt_manager_options, save, &options, given, flags, err);
    if (!status)
        status = hc_folder_locate(dir, &manager->folder, err);
    if (status)
        return status;
    manager->retention = (struct hc_retention){options.keep_last, options.keep_best, options.keep_every,
                                               options.flags & H5CKPT_MANAGER_HIGHER_IS_BETTER,
                                               !given || options.flags & H5CKPT_MANAGER_RANK_AS_SAVED};
    manager->records.folder = manager->folder.text;
    manager->full_every = options.full_every;
    if (options.flags & H5CKPT_MANAGER_ASYNC && !(manager->saver = h5ckpt_saver_new()))
        return hc_nomem(err);
    return keep_save_options(manager, options.save, err);
}

static h5ckpt_status open_for(const h5ckpt_team *team, const char *dir, const h5ckpt_manager_options *options,
                              h5ckpt_manager **out, h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    h5ckpt_manager *manager = hc_array(1, sizeof *manager);
    h5ckpt_status status = manager ? configure(manager, dir, options, &error) : hc_nomem(&error);
    if (!status && !out)
        status = hc_fail(&error, H5CKPT_ERR_INVALID, "opening a manager needs a place for the result");
    status = hc_team_agree(team, status, &error);
    if (!status)
        status = hc_team_require_equal(team, manager->saver != NULL, "H5CKPT_MANAGER_ASYNC", &error);
    hc_error_move(err, error);
    if (status) {
        (void)h5ckpt_manager_close(manager, NULL);
        return status;
    }
    if (team) {
        manager->own_team = *team;
        manager->team = &manager->own_team;
    }
    *out = manager;
    return H5CKPT_OK;
}

h5ckpt_status h5ckpt_manager_open(const char *dir, const h5ckpt_manager_options *options,
                                  h5ckpt_manager **out, h5ckpt_error **err)
{
    if (out)
        *out = NULL;
    return open_for(NULL, dir, options, out, err);
}

h5ckpt_status h5ckpt_team_manager_open(const h5ckpt_team *team, const char *dir,
                                       const h5ckpt_manager_options *options, h5ckpt_manager **out,
                                       h5ckpt_error **err)
{
    if (out)
        *out = NULL;
    h5ckpt_team copy;
    h5ckpt_status status = hc_team_copy(&copy, team, err);
    return status ? status : open_for(&copy, dir, options, out, err);
}

void hc_manager_settle(h5ckpt_manager *manager)
{
    if (manager->saver)
        hc_saver_settle(manager->saver);
}

h5ckpt_status h5ckpt_manager_wait(h5ckpt_manager *manager, h5ckpt_error **err)
{
    if (!manager)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the manager is NULL");
    return manager->saver ? h5ckpt_saver_wait(manager->saver, err) : H5CKPT_OK;
}

h5ckpt_status h5ckpt_manager_poll(h5ckpt_manager *manager, bool *done, h5ckpt_error **err)
{
    bool is_ready = true;
    h5ckpt_status status =
        manager && manager->saver ? hc_saver_poll(manager->saver, &is_ready, err) : H5CKPT_OK;
    if (done)
        *done = is_ready;
    return is_ready ? h5ckpt_manager_wait(manager, err) : status;
}

h5ckpt_status hc_manager_sweep(h5ckpt_manager *manager, h5ckpt_error **err)
{
    struct hc_storage *folder;
    struct hc_file_name saved = hc_numbered_name(HC_CHECKPOINT_PREFIX, manager->saved_step);
    h5ckpt_status status = hc_open_steps(manager->folder.text, 0, &folder, err);
    if (!status && (status = hc_sweep(folder, (struct hc_sweep_scope){saved.text, .of_manager = true},
                                      manager->save.flags, &manager->known_files, err)))
        hc_error_prefix(err, "%s", manager->folder.text);
    hc_folder_close(folder, false);
    return status;
}

h5ckpt_status h5ckpt_manager_close(h5ckpt_manager *manager, h5ckpt_error **err)
{
    if (!manager)
        return H5CKPT_OK;
    h5ckpt_status status = h5ckpt_manager_wait(manager, err);
    (void)h5ckpt_saver_close(manager->saver, NULL);
    if (manager->own_team.release)
        manager->own_team.release(manager->own_team.user);
    hc_records_free(&manager->records);
    hc_known_files_free(&manager->known_files);
    hc_arena_free(&manager->arena);
    free(manager);
    return status;
}

size_t h5ckpt_manager_path(const h5ckpt_manager *manager, int64_t step, char *out, size_t capacity)
{
    if (!manager || step < 0)
        return hc_clip_end(out, capacity, 0);
    struct hc_full_path path = hc_step_path(manager->folder.text, step);
    size_t length = strlen(path.text);
    hc_clip_put(out, capacity, 0, path.text, length);
    return hc_clip_end(out, capacity, length);
}

h5ckpt_status hc_manager_agree_on_step(const h5ckpt_manager *manager, h5ckpt_status status, int64_t step,
                                       h5ckpt_error **err)
{
    /* The largest complement is the complement of the smallest. */
    uint64_t extremes[] = {(uint64_t)step, ~(uint64_t)step};
    status = hc_team_agree(manager->team, status, err);
    if (!status)
        status = hc_team_maximum(manager->team, extremes, HC_COUNT(extremes), err);
    if (!status && extremes[0] != ~extremes[1])
        return hc_fail(err, H5CKPT_ERR_INVALID, "the ranks give different steps, %" PRId64 " and %" PRId64,
                       (int64_t)~extremes[1], (int64_t)extremes[0]);
    return status;
}

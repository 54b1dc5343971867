/* Putting staged files in place. One rename or unlink of a head is the commit; the renames before it are
 * undone if it is not reached.
 *
 * Where new shards need the names of old ones, no single step could swap them all. So an interim head, which
 * refers to the new shards by their staging names, is committed first. Nothing then needs the old shards, the
 * new ones get their proper names as second links, and the proper head follows. */
#include "base/error.h"
#include "storage/publish.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct move {
    const char *from, *to;
};

struct commit {
    struct hc_publication *publication;
    HC_VECTOR(struct move) undoable;
    hc_name_list spare; /* names that have served their purpose once the commit is complete */
    bool is_in_doubt;   /* a server has not said whether it replaced a head */
    h5ckpt_error **err;
};

static h5ckpt_status sync_names(const struct commit *commit)
{
    return hc_folder_sync(commit->publication->folder, NULL, commit->publication->flags, commit->err);
}

static h5ckpt_status rename_file(const struct commit *commit, const char *from, const char *to)
{
    struct hc_publication *publication = commit->publication;
    bool may_replace = !(publication->flags & H5CKPT_SAVE_NO_REPLACE);
    const struct hc_storage *folder = publication->folder;
    h5ckpt_status status;
    if (hc_has_rename(folder))
        status = hc_rename(folder, from, to, may_replace, commit->err);
    else if (from == publication->main.name)
        status = hc_sink_commit(&publication->main, may_replace, commit->err);
    /* The clone is what counts. A first name that stays is a leftover. */
    else if (!(status = hc_clone(folder, (struct hc_clone){folder, from, to, may_replace}, commit->err)))
        (void)hc_remove(folder, from, NULL);
    /* The file that is gone is one of ours, and not one that the caller named. */
    return status == H5CKPT_ERR_NOT_FOUND ? H5CKPT_ERR_IO : status;
}

static h5ckpt_status move(struct commit *commit, const char *from, const char *to)
{
    h5ckpt_status status = rename_file(commit, from, to);
    if (!status)
        commit->undoable.items[commit->undoable.count++] = (struct move){from, to};
    return status;
}

static void pass_point_of_no_return(struct commit *commit)
{
    commit->publication->committed = true;
    commit->undoable.count = 0;
}

static void undo(struct commit *commit)
{
    const struct hc_publication *publication = commit->publication;
    while (commit->undoable.count) {
        struct move done = commit->undoable.items[--commit->undoable.count];
        /* Where renames keep failing, a new file can still be taken away. */
        if (hc_rename(publication->folder, done.to, done.from, true, NULL) &&
            !publication->overwrites_shards && hc_remove(publication->folder, done.to, NULL) &&
            done.to == publication->heads[0].name)
            pass_point_of_no_return(commit);
    }
}

static struct hc_file_name spare_name(const struct hc_publication *publication, size_t number)
{
    return hc_staging_name(publication->name, publication->token, publication->temporaries.count + number,
                           ".tmp");
}

/* Without a head, nothing can commit the shards, and the old ones are kept until all new ones are in place.
 */
static h5ckpt_status move_shards(struct commit *commit)
{
    struct hc_publication *publication = commit->publication;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < publication->shards.count; i++) {
        const struct hc_staged_shard *shard = &publication->shards.items[i];
        if (shard->exists) {
            const char *aside = hc_arena_string(&publication->arena, spare_name(publication, i).text);
            status = aside ? move(commit, shard->name, aside) : hc_nomem(commit->err);
            commit->spare.items[commit->spare.count++] = aside;
        }
        if (!status)
            status = move(commit, shard->staging_name, shard->name);
    }
    return status;
}

/* Without hard links the interim head cannot be opened until the proper one follows, but it is never wrong.
 */
static h5ckpt_status link_shard(struct commit *commit, const struct hc_staged_shard *shard)
{
    const struct hc_storage *folder = commit->publication->folder;
    struct hc_file_name second = spare_name(commit->publication, 0);
    if (!hc_has_rename(folder)) {
        commit->spare.items[commit->spare.count++] = shard->staging_name;
        return hc_clone(folder, (struct hc_clone){folder, shard->staging_name, shard->name, true},
                        commit->err);
    }
    if (hc_clone(folder, (struct hc_clone){folder, shard->staging_name, second.text}, NULL))
        return move(commit, shard->staging_name, shard->name);
    commit->spare.items[commit->spare.count++] = shard->staging_name;
    h5ckpt_status status = rename_file(commit, second.text, shard->name);
    if (status)
        (void)hc_remove(folder, second.text, NULL);
    return status;
}

static h5ckpt_status rename_heads(struct commit *commit, bool interim)
{
    struct hc_publication *publication = commit->publication;
    bool is_hidden = false; /* by a head that readers prefer, and that is yet to be removed */
    const struct hc_head *end = publication->heads + publication->n_heads;
    for (const struct hc_head *head = publication->heads; head < end; head++) {
        is_hidden |= head->exists && !head->successor;
        if (!head->successor)
            continue;
        h5ckpt_status status = move(commit, interim ? head->interim : head->successor, head->name);
        /* The new head may be in place, so all that it refers to must stay. */
        if (status && (commit->is_in_doubt = h5ckpt_error_errno(*commit->err) == EINPROGRESS))
            pass_point_of_no_return(commit);
        if (status)
            return status;
        /* A name that was free can be given back, should the head that it supersedes refuse to go. */
        bool can_wait = !head->exists && head + 1 < end && head[1].exists && !head[1].successor;
        if (!is_hidden && !can_wait)
            pass_point_of_no_return(commit);
    }
    return sync_names(commit);
}

static h5ckpt_status remove_heads(struct commit *commit)
{
    struct hc_publication *publication = commit->publication;
    h5ckpt_status status = H5CKPT_OK;
    for (struct hc_head *head = publication->heads;
         !status && head < publication->heads + publication->n_heads; head++) {
        if (!head->exists || head->successor)
            continue;
        if ((status = hc_remove(publication->folder, head->name, commit->err))) {
            hc_error_append(commit->err, ", which the new checkpoint supersedes");
            return status;
        }
        head->exists = false;
        pass_point_of_no_return(commit);
        status = sync_names(commit);
    }
    return status;
}

static h5ckpt_status switch_heads(struct commit *commit, bool interim)
{
    /* The names that a head refers to must be durable before it is. */
    h5ckpt_status status = commit->publication->parts.count ? sync_names(commit) : H5CKPT_OK;
    if (!status)
        status = rename_heads(commit, interim);
    return status ? status : remove_heads(commit);
}

static h5ckpt_status put_in_place(struct commit *commit)
{
    const struct hc_publication *publication = commit->publication;
    bool has_interim = publication->overwrites_shards && publication->n_heads;
    h5ckpt_status status = has_interim ? switch_heads(commit, true) : move_shards(commit);
    for (size_t i = 0; has_interim && !status && i < publication->shards.count; i++)
        status = link_shard(commit, &publication->shards.items[i]);
    return status ? status : switch_heads(commit, false);
}

static h5ckpt_status prepare(struct commit *commit, struct hc_old_files *old)
{
    const struct hc_publication *publication = commit->publication;
    size_t n_shards = publication->shards.count;
    if (!HC_RESERVE(&commit->undoable, 2 * n_shards + HC_COUNT(publication->heads)) ||
        !HC_RESERVE(&commit->spare, n_shards))
        return hc_nomem(commit->err);
    for (size_t i = 0; i < n_shards; i++) {
        const char *name = publication->shards.items[i].name;
        if (hc_map_find(&old->in_use, name, strlen(name), NULL))
            return hc_fail(
                commit->err, H5CKPT_ERR_DUPLICATE,
                "%s belongs to another checkpoint in the folder; save under another name or elsewhere", name);
        if (!hc_map_add(&old->in_use, name, strlen(name), 0))
            return hc_nomem(commit->err);
    }
    return H5CKPT_OK;
}

/* The checkpoint is whole by now, so a file that cannot be deleted stays as a leftover. */
static void delete_superseded(const struct commit *commit, const struct hc_old_files *old)
{
    const struct hc_storage *folder = commit->publication->folder;
    for (size_t i = 0; i < commit->spare.count; i++)
        (void)hc_remove(folder, commit->spare.items[i], NULL);
    for (size_t i = 0; i < old->superseded.count; i++) {
        const char *name = old->superseded.items[i];
        bool is_needed = hc_publish_has_head(commit->publication, name) ||
                         hc_map_find(&old->in_use, name, strlen(name), NULL);
        struct hc_facts facts;
        if (!is_needed && !hc_stat(folder, name, &facts, NULL) && facts.kind == HC_REGULAR)
            (void)hc_remove(folder, name, NULL);
    }
}

h5ckpt_status hc_publish_commit(struct hc_publication *publication, struct hc_old_files *old,
                                h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    struct commit commit = {.publication = publication, .err = &error};
    h5ckpt_status status = prepare(&commit, old);
    if (!status && publication->main.folder)
        status = hc_sink_finish(&publication->main, &error);
    if (!status)
        status = put_in_place(&commit);
    if (status) {
        undo(&commit);
    } else {
        publication->committed = true;
        publication->temporaries.count = 0;
        delete_superseded(&commit, old);
    }
    if (status && publication->committed && !commit.is_in_doubt)
        hc_error_append(
            &error,
            "; the new checkpoint is in place, but may not survive a power loss, and old files may be left");
    hc_error_move(err, error);
    free(commit.undoable.items);
    free(commit.spare.items);
    return status;
}

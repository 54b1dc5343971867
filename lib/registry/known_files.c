#include "registry/known_files.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/system.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct hc_known_file *hc_known_file_find(const struct hc_known_files *known, const char *name)
{
    size_t position;
    return hc_map_find(&known->positions, name, strlen(name), &position) ? &known->files.items[position]
                                                                         : NULL;
}

struct hc_known_file *hc_known_file_add(struct hc_known_files *known, const char *name)
{
    struct hc_known_file *file = hc_known_file_find(known, name);
    if (!file) {
        const char *copy = hc_arena_string(&known->names, name);
        if (!copy || !HC_RESERVE(&known->files, known->files.count + 1) ||
            !hc_map_add(&known->positions, name, strlen(name), known->files.count))
            return NULL;
        file = &known->files.items[known->files.count++];
        *file = (struct hc_known_file){copy};
    }
    file->listed_in = known->sweeps;
    return file;
}

uint64_t hc_fingerprint_of(const struct hc_facts *facts)
{
    const uint64_t traits[] = {facts->identity.inode, facts->size, facts->identity.modified, facts->changed};
    return XXH3_64bits(traits, sizeof traits) | 1;
}

static void note_absence(struct hc_known_file *file, const struct hc_storage *folder, int failure)
{
    struct hc_facts link;
    bool is_gone = !hc_stat_link(folder, file->name, &link, NULL) && !link.kind;
    file->tokens.is_opaque = link.kind == HC_LINK && failure != EIO && failure != ESTALE;
    file->failure = is_gone || file->tokens.is_opaque ? 0 : failure;
    file->changed = UINT64_MAX;
}

h5ckpt_status hc_known_file_refresh(struct hc_known_file *file, const struct hc_storage *folder,
                                    h5ckpt_error **err)
{
    struct hc_facts facts;
    (void)hc_stat(folder, file->name, &facts, NULL);
    if (facts.kind && file->fingerprint == hc_fingerprint_of(&facts))
        return H5CKPT_OK;
    *file = (struct hc_known_file){file->name, file->listed_in};
    if (!facts.kind)
        note_absence(file, folder, facts.failure ? facts.failure : ENOENT);
    /* Merely opening a device or a FIFO can have effects. */
    if (facts.kind != HC_REGULAR)
        return H5CKPT_OK;
    file->changed = facts.changed;
    bool has_settled = hc_time_has_settled(file->changed);
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_read_tokens(folder, file->name, &file->tokens, &error);
    if (status == H5CKPT_ERR_IO || status == H5CKPT_ERR_CHECKSUM)
        file->failure = h5ckpt_error_errno(error) ? h5ckpt_error_errno(error) : EIO;
    h5ckpt_error_free(error);
    if (!status && has_settled)
        file->fingerprint = hc_fingerprint_of(&facts);
    return status == H5CKPT_ERR_NOMEM ? hc_nomem(err) : H5CKPT_OK;
}

void hc_known_files_free(struct hc_known_files *known)
{
    free(known->files.items);
    hc_map_free(&known->positions);
    hc_arena_free(&known->names);
    *known = (struct hc_known_files){0};
}

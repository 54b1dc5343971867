/* Each step takes this rank's status so far, and ends with all ranks agreed. */
#include "native/write/ranks.h"

#include "base/error.h"
#include "base/hash.h"
#include "native/write/layout.h"
#include "native/write/leftovers.h"
#include "team/team.h"

#include <stdlib.h>
#include <string.h>

static h5ckpt_status gather(struct hc_ranks *ranks, const h5ckpt_team *team, h5ckpt_status status,
                            h5ckpt_bytes mine, h5ckpt_error **err)
{
    status = hc_team_agree(team, status, err);
    if (status)
        return status;
    free(ranks->gathered);
    free(ranks->sizes);
    return hc_team_gather(team, mine.data, mine.size, &ranks->gathered, &ranks->sizes, err);
}

static h5ckpt_status gather_index(struct hc_ranks *ranks, const h5ckpt_team *team, h5ckpt_status status,
                                  const struct hc_index *index, enum hc_table end, h5ckpt_error **err)
{
    char *message = NULL;
    size_t size = 0;
    if (!status)
        status = hc_message_of(index, end, &message, &size, err);
    status = gather(ranks, team, status, (h5ckpt_bytes){message, size}, err);
    free(message);
    return status;
}

static h5ckpt_status outline(struct hc_catalog *selection, struct hc_index *index, h5ckpt_error **err)
{
    /* Shards that are tied here need not be on other ranks. */
    for (size_t i = 0; i < selection->entries.count; i++) {
        if (selection->entries.items[i]->source->flags & HC_SHARDED)
            selection->entries.items[i]->same_as = NULL;
    }
    bool sharded;
    h5ckpt_status status = hc_layout_outline(selection, &sharded, err);
    return status ? status : hc_index_encode(selection, NULL, 0, index, err);
}

static h5ckpt_status assign_roles(struct hc_ranks *ranks, struct hc_save *save, const struct hc_base *base,
                                  h5ckpt_status status, h5ckpt_error **err)
{
    struct hc_index index = {0};
    if (!status)
        status = outline(&save->plan->selection, &index, err);
    status = gather_index(ranks, save->team, status, &index, HC_TABLE_CHECKSUMS, err);
    free(index.rows[0]);
    if (status)
        return status;
    ranks->merge.n_ranks = save->team->size;
    if (hc_team_leads(save->team)) {
        status = hc_merge_outlines(&ranks->merge, ranks->gathered, ranks->sizes, err);
        if (!status)
            status = hc_leftovers_clear(base, &ranks->merge.catalog, &ranks->merge.roles->clearance, err);
        /* Before any part, so that a sweep can tell that they belong to a live save. */
        if (!status)
            status = hc_publish_create_main(&save->publication, err);
    }
    status = hc_team_agree(save->team, status, err);
    void *roles = ranks->merge.roles;
    if (!status)
        status = hc_team_share(save->team, &roles, &ranks->merge.roles_size, err);
    ranks->merge.roles = roles;
    return status;
}

static uint8_t role_of(const struct hc_ranks *ranks, const struct hc_save *save, size_t entry)
{
    return ((const uint8_t *)ranks->merge.roles)[ranks->merge.roles->starts[save->team->rank] + entry];
}

/* From here on, only the merged catalog records ties. */
static h5ckpt_status untie(const struct hc_catalog *selection, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < selection->entries.count; i++) {
        h5ckpt_entry *entry = selection->entries.items[i];
        if (entry->same_as)
            status = hc_entry_make_pieces(entry, 1, err);
        entry->same_as = NULL;
    }
    return status;
}

static h5ckpt_status digest_of(const h5ckpt_entry *entry, const struct hc_save *save, uint64_t *digest,
                               h5ckpt_error **err)
{
    uint64_t n_blocks = hc_ceil_div(entry->size, HC_BLOCK_BYTES),
             *checksums = hc_array(n_blocks, sizeof *checksums);
    if (!checksums)
        return hc_nomem(err);
    struct hc_write write = hc_write_of((struct hc_placed){entry, entry->pieces}, checksums);
    h5ckpt_status status =
        hc_transfer_write(&(struct hc_source){.panel = save->source.panel}, &write, 1, NULL,
                          &(struct hc_progress){.threads = save->progress.threads}, err);
    *digest = XXH3_64bits(checksums, n_blocks * sizeof *checksums);
    free(checksums);
    return status;
}

static h5ckpt_status compare_replicas(struct hc_ranks *ranks, const struct hc_save *save,
                                      h5ckpt_status status, h5ckpt_error **err)
{
    const struct hc_catalog *selection = &save->plan->selection;
    uint64_t *digests = hc_array(selection->entries.count, sizeof *digests);
    if (!status && !digests)
        status = hc_nomem(err);
    for (size_t i = 0; !status && i < selection->entries.count; i++) {
        if (role_of(ranks, save, i) & HC_ROLE_COMPARE)
            status = digest_of(selection->entries.items[i], save, &digests[i], err);
    }
    status = gather(ranks, save->team, status,
                    (h5ckpt_bytes){digests, selection->entries.count * sizeof *digests}, err);
    free(digests);
    return status || !hc_team_leads(save->team)
               ? status
               : hc_merge_compare(&ranks->merge, (const void *)ranks->gathered, err);
}

h5ckpt_status hc_ranks_divide(struct hc_ranks *ranks, struct hc_save *save, struct hc_base *base,
                              h5ckpt_status status, h5ckpt_error **err)
{
    const struct hc_catalog *selection = &save->plan->selection;
    status = assign_roles(ranks, save, base, status, err);
    if (status)
        return status;
    base->clearance = ranks->merge.roles->clearance;
    status = untie(selection, err);
    if (ranks->merge.roles->has_replicas)
        status = compare_replicas(ranks, save, status, err);
    for (size_t i = 0; i < selection->entries.count; i++) {
        if (!(role_of(ranks, save, i) & HC_ROLE_WRITE))
            selection->entries.items[i]->n_pieces = 0;
    }
    return hc_team_agree(save->team, status, err);
}

h5ckpt_status hc_ranks_join(struct hc_ranks *ranks, const struct hc_save *save, const struct hc_index *index,
                            h5ckpt_error **err)
{
    h5ckpt_status status = gather_index(ranks, save->team, H5CKPT_OK, index, HC_TABLE_SUMMARY, err);
    return status || !hc_team_leads(save->team)
               ? status
               : hc_merge_pieces(&ranks->merge, ranks->gathered, ranks->sizes, err);
}

void hc_ranks_free(struct hc_ranks *ranks)
{
    hc_merge_free(&ranks->merge);
    free(ranks->gathered);
    free(ranks->sizes);
}

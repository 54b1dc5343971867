/* The steps of a collective save. Each takes this rank's status so far, and ends with all ranks agreed, so
 * that no rank enters an exchange that another has left. Only metadata crosses ranks. */
#include "save/collective.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/options.h"
#include "save/job.h"
#include "save/merge.h"
#include "save/save.h"
#include "save/source.h"
#include "team/team.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct collective {
    const h5ckpt_team *team;
    const h5ckpt_save_options *options;
    struct hc_job job;
    struct hc_layout *layout; /* of this rank's own tensors */
    struct hc_merge merge;    /* only `roles` on the other ranks */
    char *gathered;
    uint64_t *sizes;
    h5ckpt_error **err;
};

static h5ckpt_status gather(struct collective *work, h5ckpt_status status, const void *mine, size_t size)
{
    free(work->gathered);
    free(work->sizes);
    work->gathered = NULL;
    work->sizes = NULL;
    status = hc_team_agree(work->team, status, work->err);
    return status ? status : hc_team_gather(work->team, mine, size, &work->gathered, &work->sizes, work->err);
}

static h5ckpt_status gather_index(struct collective *work, h5ckpt_status status, bool with_checksums)
{
    char *message = NULL;
    size_t size = 0;
    if (!status)
        status = hc_message_of(work->layout, with_checksums, &message, &size, work->err);
    status = gather(work, status, message, size);
    free(message);
    return status;
}

static h5ckpt_status select_own(struct collective *work, h5ckpt_status status, h5ckpt_graph *graph)
{
    struct hc_publication *publication = &work->job.publication;
    if (!status)
        status = hc_graph_refresh(graph, work->err);
    if (!status)
        status = hc_layout_new(&work->layout, work->err);
    status = hc_select_for_save(work->team, status, (struct hc_choice){.root = h5ckpt_root(graph)},
                                work->options, status ? NULL : &work->layout->catalog, work->err);
    status = hc_team_agree(work->team, status, work->err);
    if (!status)
        status = hc_team_require_equal(work->team, XXH3_64bits(publication->name, strlen(publication->name)),
                                       "the name of the file", work->err);
    return status ? status
                  : hc_team_broadcast(work->team, &publication->token, sizeof publication->token, work->err);
}

static h5ckpt_status divide_the_work(struct collective *work)
{
    const struct hc_catalog *catalog = &work->layout->catalog;
    /* Shards that are tied here need not be on other ranks. */
    for (size_t i = 0; i < catalog->entries.count; i++) {
        if (catalog->entries.items[i]->source->flags & HC_SHARDED)
            catalog->entries.items[i]->same_as = NULL;
    }
    bool sharded;
    h5ckpt_status status = gather_index(work, hc_layout_outline(work->layout, &sharded, work->err), false);
    if (status)
        return status;
    if (hc_team_leads(work->team)) {
        status = hc_merge_outlines(&work->merge, work->gathered, work->sizes, work->err);
        /* Before any part, so that a sweep can tell that they belong to a live save. */
        if (!status)
            status = hc_publish_create_main(&work->job.publication, work->err);
    }
    status = hc_team_agree(work->team, status, work->err);
    void *roles = work->merge.roles;
    if (!status)
        status = hc_team_share(work->team, &roles, &work->merge.roles_size, work->err);
    work->merge.roles = roles;
    return status;
}

static uint8_t role_of(const struct collective *work, const h5ckpt_entry *entry)
{
    return ((const uint8_t *)work->merge.roles)[work->merge.roles->starts[work->team->rank] + entry->index];
}

/* From here on, ties are the merged catalog's business. */
static h5ckpt_status untie(const struct hc_catalog *catalog, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < catalog->entries.count; i++) {
        h5ckpt_entry *entry = catalog->entries.items[i];
        if (entry->same_as)
            status = hc_entry_make_pieces(entry, 1, err);
        entry->same_as = NULL;
    }
    return status;
}

static h5ckpt_status digest_of(const struct collective *work, const h5ckpt_entry *entry, uint64_t *digest)
{
    uint64_t n_blocks = hc_ceil_div(entry->size, HC_BLOCK_BYTES),
             *checksums = hc_array(n_blocks, sizeof *checksums);
    if (!checksums)
        return hc_nomem(work->err);
    struct hc_write write = hc_write_of(entry, entry->pieces, checksums);
    h5ckpt_status status =
        hc_transfer_write(&(struct hc_source){0}, &write, 1, (struct hc_sink){.fd = -1},
                          &(struct hc_meter){.threads = work->options->threads}, work->err);
    *digest = XXH3_64bits(checksums, n_blocks * sizeof *checksums);
    free(checksums);
    return status;
}

static h5ckpt_status compare_replicas(struct collective *work, h5ckpt_status status)
{
    const struct hc_catalog *catalog = &work->layout->catalog;
    uint64_t *digests = hc_array(catalog->entries.count, sizeof *digests);
    if (!status && !digests)
        status = hc_nomem(work->err);
    for (size_t i = 0; !status && i < catalog->entries.count; i++) {
        if (role_of(work, catalog->entries.items[i]) & HC_ROLE_COMPARE)
            status = digest_of(work, catalog->entries.items[i], &digests[i]);
    }
    status = gather(work, status, digests, catalog->entries.count * sizeof *digests);
    free(digests);
    if (status)
        return status;
    if (hc_team_leads(work->team))
        status = hc_merge_compare(&work->merge, (const void *)work->gathered, work->err);
    return hc_team_agree(work->team, status, work->err);
}

static h5ckpt_status write_own_parts(struct collective *work)
{
    struct hc_job *job = &work->job;
    struct hc_layout *layout = work->layout;
    for (size_t i = 0; i < layout->catalog.entries.count; i++) {
        if (!(role_of(work, layout->catalog.entries.items[i]) & HC_ROLE_WRITE))
            layout->catalog.entries.items[i]->n_pieces = 0;
    }
    struct hc_partition partition = {work->options->max_part_bytes, job->publication.name,
                                     job->publication.token, work->team->rank};
    h5ckpt_status status = hc_layout_place_in_parts(layout, &partition, work->err);
    if (!status)
        status = hc_contents_init(&job->contents, layout, hc_graph_source(work->options), work->err);
    job->meter.total = job->contents.total_bytes;
    if (!status)
        status = hc_write_parts(&job->contents, &job->publication, &job->meter, work->err);
    for (size_t i = 0; !status && i < layout->placed.count; i++)
        layout->placed.items[i].piece->checksums = job->contents.writes[i].checksums;
    /* On a network file system, only the machine that made a name can make it durable. */
    return status || !layout->parts.count
               ? status
               : hc_make_folder_durable(job->publication.folder, job->publication.flags, work->err);
}

/* Ranks that each wrote to a disk of their own would otherwise replace a good checkpoint with a useless one.
 */
static h5ckpt_status check_parts_are_here(const struct hc_layout *layout, int folder, h5ckpt_error **err)
{
    for (size_t i = 0; i < layout->part_rows.count; i++) {
        struct stat about;
        if (fstatat(folder, layout->part_rows.items[i].name, &about, 0) != 0)
            return hc_fail_errno(err, errno,
                                 "all ranks must save into one shared folder, but rank 0 cannot see part %s",
                                 layout->part_rows.items[i].name);
    }
    return H5CKPT_OK;
}

static h5ckpt_status commit(struct collective *work)
{
    struct hc_job *job = &work->job;
    struct hc_layout *merged = work->merge.layout;
    h5ckpt_status status = hc_merge_pieces(&work->merge, work->gathered, work->sizes, work->err);
    merged->token = merged->part_rows.count ? job->publication.token : 0;
    if (!status)
        status = check_parts_are_here(merged, job->publication.folder, work->err);
    if (!status)
        status = hc_layout_finish(merged, NULL, work->err);
    hc_contents_free(&job->contents);
    if (!status)
        status = hc_contents_init(&job->contents, merged, (struct hc_source){0}, work->err);
    return status ? status
                  : hc_write_main(&job->contents, &job->stamp, &job->publication, &job->meter, work->err);
}

/* A rank deletes its parts only if it has heard that they were not committed. */
static h5ckpt_status commit_and_tell(struct collective *work)
{
    bool *committed = &work->job.publication.committed;
    h5ckpt_status status = hc_team_leads(work->team) ? commit(work) : H5CKPT_OK;
    bool told = *committed;
    h5ckpt_status transport = hc_team_broadcast(work->team, &told, sizeof told, work->err);
    if (!hc_team_leads(work->team))
        *committed = transport || told;
    return transport ? transport : hc_team_agree(work->team, status, work->err);
}

static h5ckpt_status run(struct collective *work, h5ckpt_status status, h5ckpt_graph *graph)
{
    status = select_own(work, status, graph);
    if (!status)
        status = divide_the_work(work);
    if (status)
        return status;
    status = untie(&work->layout->catalog, work->err);
    if (work->merge.roles->has_replicas && (status = compare_replicas(work, status)))
        return status;
    status = gather_index(work, status ? status : write_own_parts(work), true);
    return status ? status : commit_and_tell(work);
}

h5ckpt_status hc_save_collectively(const h5ckpt_team *team, h5ckpt_graph *graph, const char *path,
                                   const h5ckpt_save_options *options, const struct hc_stamp *stamp,
                                   h5ckpt_error **err)
{
    h5ckpt_status status =
        hc_team_agree(team, hc_require_own_format(path, options, "a save across ranks", err), err);
    if (status)
        return status;
    struct collective work = {.team = team, .options = options, .merge.n_ranks = team->size, .err = err};
    status = run(&work, hc_job_begin(&work.job, path, options, stamp, err), graph);
    hc_job_end(&work.job);
    hc_layout_release(work.layout);
    hc_merge_free(&work.merge);
    free(work.gathered);
    free(work.sizes);

    return status;
}

h5ckpt_status h5ckpt_team_save(const h5ckpt_team *team, h5ckpt_graph *graph, const char *path,
                               const h5ckpt_save_options *options, h5ckpt_error **err)
{
    h5ckpt_team checked;
    h5ckpt_save_options checked_options;
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_team_copy(&checked, team, &error);
    if (!status)
        status = hc_team_agree(&checked, hc_save_options_copy(&checked_options, options, &error), &error);
    if (!status)
        status = hc_save(&checked, graph, path, &checked_options, NULL, &error);
    hc_error_move(err, error);
    return status;
}

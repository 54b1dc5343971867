/* Between two exchanges of a team a failure is carried forward as a status, so that no rank enters an
 * exchange that another has left. */
#include "save/pipeline.h"

#include "base/error.h"
#include "base/hash.h"
#include "catalog/lookup.h"
#include "registry/registry.h"
#include "registry/replace.h"
#include "save/source.h"
#include "save/target.h"
#include "storage/url.h"
#include "team/ragged.h"
#include "team/team.h"
#include "transfer/inflate.h"

#include <stdlib.h>
#include <string.h>

static void release_plan(struct hc_plan *plan)
{
    if (!plan || atomic_fetch_sub(&plan->references, 1) > 1)
        return;
    plan->writer->free_layout(plan->layout);
    free(plan->placed.items);
    free(plan->shared.items);
    hc_catalog_free(&plan->selection);
    free(plan);
}

static struct hc_plan *retain_plan(struct hc_plan *plan)
{
    atomic_fetch_add(&plan->references, 1);
    return plan;
}

static h5ckpt_status choose_format(const struct hc_save_request *request, const struct hc_format **out,
                                   h5ckpt_error **err)
{
    if (!request->to_memory && (!request->path || !*request->path))
        return hc_fail(err, H5CKPT_ERR_INVALID, "the path is NULL or empty");
    h5ckpt_format wanted = request->options->format;
    const struct hc_format *format =
        wanted ? hc_format_of(wanted) : hc_format_for_path(request->to_memory ? "" : request->path);
    if (!format)
        return hc_fail(err, H5CKPT_ERR_INVALID, "h5ckpt_save_options has an unknown format, %d", (int)wanted);
    if (format->about.is_writable && hc_require_format(format, err))
        return H5CKPT_ERR_UNSUPPORTED;
    if (!format->writer)
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "%s files can be read, but not written",
                       format->about.title);
    if ((request->team && !format->writer->takes_teams) ||
        (request->in_background && !format->writer->leave_calling_thread))
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "%s writes only h5ckpt's own format",
                       request->team ? "a save across ranks" : "a background save");
    uint32_t foreign = request->options->flags & (H5CKPT_SAVE_INCREMENTAL | H5CKPT_SAVE_COMPRESS) &
                       ~format->writer->own_flags;
    if (foreign)
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "%s save writes only h5ckpt's own format",
                       foreign & H5CKPT_SAVE_INCREMENTAL ? "an incremental" : "a compressed");
    *out = format;
    return H5CKPT_OK;
}

/* All ranks name their parts after one file and one token. */
static h5ckpt_status agree_on_target(struct hc_save *save, h5ckpt_status status, h5ckpt_error **err)
{
    struct hc_publication *publication = &save->publication;
    status = hc_team_agree(save->team, status, err);
    if (!status && save->team)
        status = hc_team_require_equal(save->team, XXH3_64bits(publication->name, strlen(publication->name)),
                                       "the name of the file", err);
    return status ? status
                  : hc_team_broadcast(save->team, &publication->token, sizeof publication->token, err);
}

/* Now, since the threads that write cannot ask libhdf5 where the chunks are. */
static h5ckpt_status prefer_chunks(const struct hc_save *save, h5ckpt_error **err)
{
    const struct hc_catalog *selection = &save->plan->selection;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < selection->entries.count; i++) {
        h5ckpt_entry *entry = selection->entries.items[i];
        if (!entry->same_as && !entry->source->same_as)
            status = hc_prefer_chunks(save->source.file, &entry->source, HC_WIDE_BATCH_BYTES, err);
    }
    return status;
}

static h5ckpt_status select_for_plan(struct hc_save *save, const struct hc_save_request *request,
                                     const struct hc_writer *writer, h5ckpt_error **err)
{
    struct hc_choice choice = request->choice;
    choice.root = request->graph ? h5ckpt_root(request->graph) : choice.root;
    choice.is_flat = writer->is_flat;
    save->plan = hc_array(1, sizeof *save->plan);
    if (save->plan)
        retain_plan(save->plan)->writer = writer;
    h5ckpt_status status = hc_team_agree(save->team, save->plan ? H5CKPT_OK : hc_nomem(err), err);
    if (!status)
        status = hc_select_for_save(save->team, choice, save->options, &save->plan->selection, err);
    if (status && !request->graph)
        hc_error_prefix(err, "%s", save->source.file->path);
    if (!status && !request->graph)
        status = prefer_chunks(save, err);
    return hc_team_agree(save->team, status, err);
}

static h5ckpt_status find_plan(struct hc_save *save, const struct hc_save_request *request,
                               const struct hc_writer *writer, h5ckpt_error **err)
{
    h5ckpt_graph *graph = request->graph;
    struct hc_plan *kept = graph && graph->plan && graph->plan->writer == writer ? graph->plan : NULL;
    uint64_t options_hash = hc_selection_hash(save->options);
    /* What a rank writes depends on the other ranks' graphs too, and what these saves write on the values. */
    bool is_reusable = !save->team && !(save->flags & (H5CKPT_SAVE_INCREMENTAL | H5CKPT_SAVE_COMPRESS));
    if (kept && is_reusable && kept->is_reusable && kept->revision == graph->revision &&
        kept->options_hash == options_hash && (!writer->suits_target || writer->suits_target(kept, save))) {
        save->plan = retain_plan(kept);
        return H5CKPT_OK;
    }
    h5ckpt_status status = select_for_plan(save, request, writer, err);
    if (!status)
        status = writer->plan(save, kept, err);
    /* A flat format's plan is quickly made, and would take the place of one that is not. A compressed save's
     * goes on changing. */
    if (status || !graph || writer->is_flat || save->flags & H5CKPT_SAVE_COMPRESS)
        return status;
    save->plan->revision = graph->revision;
    save->plan->options_hash = options_hash;
    save->plan->is_reusable = is_reusable;
    release_plan(graph->plan);
    graph->plan = retain_plan(save->plan);
    graph->release_plan = release_plan;
    return H5CKPT_OK;
}

static h5ckpt_status list_writes(struct hc_save *save, h5ckpt_error **err)
{
    const struct hc_plan *plan = save->plan;
    uint64_t n_blocks = 0;
    for (size_t i = 0; i < plan->placed.count; i++) {
        n_blocks += hc_ceil_div(plan->placed.items[i].piece->size, HC_BLOCK_BYTES);
        save->written_bytes += plan->placed.items[i].piece->size;
    }
    save->progress.total = save->written_bytes;
    for (size_t i = 0; i < plan->shared.count; i++)
        save->progress.total += plan->shared.items[i].piece->size;
    save->progress.ahead = save->progress.done - (save->progress.total - save->written_bytes);
    save->writes = hc_array(plan->placed.count, sizeof *save->writes);
    save->checksums = hc_array(plan->writer->has_checksums ? n_blocks : 0, sizeof *save->checksums);
    if (!save->writes || !save->checksums)
        return hc_nomem(err);
    for (size_t i = 0, block = 0; i < plan->placed.count; i++) {
        save->writes[i] =
            hc_write_of(plan->placed.items[i], plan->writer->has_checksums ? save->checksums + block : NULL);
        block += hc_ceil_div(plan->placed.items[i].piece->size, HC_BLOCK_BYTES);
    }
    return H5CKPT_OK;
}

static void tell_bytes(const struct hc_save *save)
{
    if (save->options->written_bytes)
        *save->options->written_bytes = save->written_bytes;
    if (save->options->shared_bytes)
        *save->options->shared_bytes = save->progress.total - save->written_bytes;
}

h5ckpt_status hc_save_plan(struct hc_save *save, const struct hc_save_request *request, h5ckpt_error **err)
{
    *save = (struct hc_save){.team = request->team && request->team->size > 1 ? request->team : NULL,
                             .path = request->to_memory ? NULL
                                     : request->path    ? request->path
                                                        : "(NULL)",
                             .options = request->options,
                             .format_options = request->format_options,
                             .source = request->source,
                             .filter = request->choice.filter,
                             .flags = request->options->flags,
                             .stamp = request->stamp,
                             .series = request->series,
                             .progress = hc_progress_of_save(request->options)};
    save->source.panel = &save->panel;
    save->source.require_finite = request->options->flags & H5CKPT_SAVE_REQUIRE_FINITE;
    save->source.allow_overflow = request->options->flags & H5CKPT_ALLOW_OVERFLOW;
    if (!request->choice.keeps_shards)
        save->stamp.n_ranks = save->team ? save->team->size : 0;
    const struct hc_format *format = NULL;
    h5ckpt_status status = request->source.file ? H5CKPT_OK : h5ckpt_graph_status(request->graph, err);
    if (!status)
        status = hc_refuse_web_url(save->path, err);
    if (!status)
        status = choose_format(request, &format, err);
    if (!status && request->to_memory)
        status = hc_publish_begin(&save->publication, NULL, 0, err);
    else if (!status)
        status = format->writer->begin(save, err);
    if (!status && hc_team_leads(save->team))
        status = hc_check_target(save, format, err);
    if (!status && request->graph)
        status = hc_graph_refresh(request->graph, err);
    status = agree_on_target(save, status, err);
    if (!status)
        status = hc_team_choose_threads(save->team, &save->progress.threads, err);
    if (!status && request->graph)
        status = hc_join_rows(save->team, request->graph, err);
    if (!status)
        status = find_plan(save, request, format->writer, err);
    if (!status)
        status = list_writes(save, err);
    if (!status)
        tell_bytes(save);
    return hc_team_agree(save->team, status, err);
}

/* A rank deletes its parts only if it has heard that they were not committed. */
static h5ckpt_status commit(struct hc_save *save, h5ckpt_error **err)
{
    bool *committed = &save->publication.committed;
    h5ckpt_status status = H5CKPT_OK;
    if (hc_team_leads(save->team) && save->series.before_nan && save->stamp.nans == HC_NANS_FOUND)
        status = save->series.before_nan(save->series.manager, err);
    if (!status && hc_team_leads(save->team))
        status = hc_replace_commit(&save->publication, err);
    bool told = *committed;
    h5ckpt_status transport = hc_team_broadcast(save->team, &told, sizeof told, err);
    if (!hc_team_leads(save->team))
        *committed = transport || told;
    return transport ? transport : hc_team_agree(save->team, status, err);
}

h5ckpt_status hc_save_write(struct hc_save *save, h5ckpt_error **err)
{
    if (save->source.file)
        save->source.pace = hc_file_pace(save->source.file, save->written_bytes);
    return save->plan->writer->write(save, err);
}

h5ckpt_status hc_save_publish(struct hc_save *save, h5ckpt_status written, h5ckpt_error **err)
{
    h5ckpt_status status = hc_team_agree(save->team, written, err);
    if (!status)
        status = hc_team_agree(save->team, save->plan->writer->describe(save, err), err);
    return status ? status : commit(save, err);
}

h5ckpt_status hc_save_end(struct hc_save *save, h5ckpt_status status, h5ckpt_error **err)
{
    hc_publish_end(&save->publication);
    if (save->plan && save->plan->writer->free_draft)
        save->plan->writer->free_draft(save->draft);
    release_plan(save->plan);
    free(save->writes);
    free(save->checksums);
    free(save->panel.bytes);
    if (status)
        hc_error_prefix(err, "saving %s", save->path ? hc_public_name(save->path).text : "to memory");
    /* Ranks may spell the path differently, and none should return while another is still deleting its parts.
     */
    return status ? hc_team_agree(save->team, status, err) : H5CKPT_OK;
}

h5ckpt_status hc_save(const struct hc_save_request *request, h5ckpt_error **err)
{
    struct hc_save save;
    h5ckpt_status status = hc_save_plan(&save, request, err);
    if (!status)
        status = hc_save_publish(&save, hc_save_write(&save, err), err);
    return hc_save_end(&save, status, err);
}

/* The phases of a save in h5ckpt's own format. */
#include "native/format.h"

#include "base/error.h"
#include "hdf5/build/mappings.h"
#include "native/write/base.h"
#include "native/write/chunking.h"
#include "native/write/draft.h"
#include "native/write/leftovers.h"
#include "native/write/seal.h"
#include "native/write/sharing.h"
#include "registry/replace.h"
#include "storage/trust.h"
#include "team/team.h"
#include "transfer/deflate.h"
#include "transfer/strings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static h5ckpt_status begin(struct hc_save *save, h5ckpt_error **err)
{
    return hc_replace_begin(&save->publication, save->path, save->options->flags, err);
}

/* Other formats do not say which of their strings are text, and an edit may have changed that in ours. */
static h5ckpt_status mark_text(const struct hc_source *source, h5ckpt_entry *entry, h5ckpt_error **err)
{
    entry->flags = entry->same_as ? entry->same_as->flags : entry->flags & HC_SHARDED;
    if (entry->dtype != H5CKPT_STRING || entry->rank || !entry->size || entry->size > HC_MAX_TEXT_BYTES ||
        entry->same_as)
        return H5CKPT_OK;
    struct hc_piece whole = {.box = {hc_origin, &entry->size}, .size = entry->size};
    char *bytes = hc_aligned(entry->size);
    h5ckpt_status status =
        bytes ? hc_fetch(source, &(struct hc_write){entry, &whole}, 0, bytes, entry->size, err)
              : hc_nomem(err);
    if (!status && hc_is_text(bytes, entry->size))
        entry->flags = HC_TEXT;
    free(bytes);
    return status;
}

static h5ckpt_status outline_alone(struct hc_save *save, struct hc_base *base, bool *sharded,
                                   h5ckpt_error **err)
{
    struct hc_catalog *selection = &save->plan->selection;
    h5ckpt_status status = hc_layout_outline(selection, sharded, err);
    if (!status)
        status = hc_leftovers_clear(base, selection, &base->clearance, err);
    /* A link is a part too, so the main file comes first: see write_files. */
    return status || !(save->flags & H5CKPT_SAVE_INCREMENTAL)
               ? status
               : hc_publish_create_main(&save->publication, err);
}

static h5ckpt_status plan(struct hc_save *save, const struct hc_plan *earlier, h5ckpt_error **err)
{
    struct hc_catalog *selection = &save->plan->selection;
    struct hc_draft *draft = hc_draft_of(save);
    struct hc_base base = {0};
    bool is_incremental = save->flags & H5CKPT_SAVE_INCREMENTAL;
    struct hc_layout *layout = save->plan->layout = hc_array(1, sizeof *layout);
    h5ckpt_status status = layout && draft ? H5CKPT_OK : hc_nomem(err);
    if (!status)
        *layout = (struct hc_layout){.may_compress = save->flags & H5CKPT_SAVE_COMPRESS,
                                     .is_incremental = is_incremental,
                                     .saved_by_ranks = save->stamp.n_ranks ? save->source.file : NULL};
    for (size_t i = 0; !status && save->source.file && i < selection->entries.count; i++)
        status = mark_text(&save->source, selection->entries.items[i], err);
    if (!status && is_incremental)
        status = hc_publish_allow_several(&save->publication, err);
    if (!status && is_incremental)
        status = hc_base_open(&base, save, err);
    bool in_parts = save->team != NULL;
    if (save->team)
        status = hc_ranks_divide(draft ? &draft->ranks : NULL, save, &base, status, err);
    else if (!status)
        status = outline_alone(save, &base, &in_parts, err);
    if (!status && is_incremental)
        status = hc_share_with_base(save, &base, err);
    hc_base_close(&base);
    uint64_t max_part_bytes = save->options->max_part_bytes;
    if (!status)
        status = in_parts || max_part_bytes || is_incremental
                     ? hc_layout_place_in_parts(save->plan, max_part_bytes, err)
                     : hc_layout_place(save->plan, err);
    return status ? status : hc_layout_finish(save, earlier, err);
}

static h5ckpt_status write_chunks(struct hc_save *save, struct hc_output *output, struct hc_sink *sink,
                                  h5ckpt_error **err)
{
    size_t end = output->first + output->count, first = end - output->n_chunks;
    h5ckpt_status status = hc_transfer_deflate(&save->source, save->writes + first, output->n_chunks, sink,
                                               output->data_end, &save->progress, err);
    for (size_t i = first; i < end; i++) {
        struct hc_piece *piece = save->plan->placed.items[i].piece;
        piece->address = output->data_end;
        output->data_end += piece->chunk->stored_size;
    }
    output->data_end = hc_round_up(output->data_end, HC_ALIGNMENT);
    return status;
}

static bool depends_on_values(const struct hc_save *save)
{
    return save->flags & (H5CKPT_SAVE_INCREMENTAL | H5CKPT_SAVE_COMPRESS);
}

/* `known` is the file's image, or NULL if that is yet to be made. Room that is reserved at once lies
 * together. */
static h5ckpt_status write_pieces(struct hc_save *save, struct hc_output *output,
                                  const struct hc_image *known, struct hc_sink *sink, h5ckpt_error **err)
{
    for (size_t i = output->first; i < output->first + output->count; i++)
        sink->expected_size += save->writes[i].piece->size;
    h5ckpt_status status = hc_sink_reserve(sink, known ? known->end : output->data_end, err);
    if (!status)
        status = hc_transfer_write(&save->source, save->writes + output->first,
                                   output->count - output->n_chunks, sink, &save->progress, err);
    if (!status && output->n_chunks)
        status = write_chunks(save, output, sink, err);
    /* A plan that depends on the values serves this save alone, so it may point at this save's checksums. */
    for (size_t i = output->first; depends_on_values(save) && i < output->first + output->count; i++)
        save->plan->placed.items[i].piece->checksums = save->writes[i].checksums;
    return status;
}

/* A part is described at once, so that only one is open at a time. */
static h5ckpt_status write_part(struct hc_save *save, size_t number, struct hc_part_row *row,
                                h5ckpt_error **err)
{
    const struct hc_layout *layout = save->plan->layout;
    struct hc_output *part = &layout->parts.items[number];
    struct hc_sink sink;
    h5ckpt_status status = hc_publish_create_part(&save->publication, row->name, &sink, err);
    if (status)
        return status;
    status = write_pieces(save, part, layout->part_images->made[number], &sink, err);
    if (!status)
        status = hc_draft_image((struct hc_image_order){save, number}, err);
    uint64_t content = !status && layout->is_incremental
                           ? hc_pieces_digest(save->plan->placed.items + part->first, part->count)
                           : 0;
    if (!status)
        status = hc_seal_part(&sink, layout->part_images->made[number], row->name, content, err);
    row->size = sink.size;
    sink.is_dated_back = layout->is_incremental;
    status = hc_sink_close(&sink, status, err);
    if (!status && layout->is_incremental)
        hc_trust_add_written(save->publication.folder, row->name, content);
    if (status)
        hc_error_prefix(err, "part %s", row->name);
    return status;
}

static h5ckpt_status prepare_to_write(struct hc_save *save, struct hc_draft *draft, h5ckpt_error **err)
{
    h5ckpt_status status = hc_hdf5_thread_finish(draft->describing, err);
    draft->describing = NULL;
    if (!status && save->flags & H5CKPT_SAVE_COMPRESS)
        status = hc_cut_into_chunks(save, err);
    /* Memory that had to grow would be copied. */
    else if (!status && !save->path && !((const struct hc_layout *)save->plan->layout)->parts.count)
        status = hc_draft_make_images(save, err);
    /* The main file is created before any part, so that a sweep can tell that the parts belong to a live
     * save. A team has created it already. */
    return status || save->team ? status : hc_publish_create_main(&save->publication, err);
}

static h5ckpt_status write_files(struct hc_save *save, h5ckpt_error **err)
{
    struct hc_layout *layout = save->plan->layout;
    struct hc_publication *publication = &save->publication;
    struct hc_draft *draft = hc_draft_with_parts(save);
    h5ckpt_status status = draft ? prepare_to_write(save, draft, err) : hc_nomem(err);
    for (size_t i = 0; !status && i < layout->parts.count; i++)
        status = write_part(save, i, &draft->parts[layout->linked.count + i], err);
    /* A shared part may have been saved without a sync. */
    for (size_t i = 0; !status && i < layout->linked.count; i++)
        status = hc_folder_sync(publication->folder, layout->linked.items[i].name, publication->flags, err);
    if (!status && layout->main.count)
        status = write_pieces(save, &layout->main, layout->main_image->made[0], &publication->main, err);
    if (!status && depends_on_values(save))
        status = hc_index_encode(&save->plan->selection, draft->parts, layout->index.counts[HC_TABLE_PARTS],
                                 &draft->index, err);
    /* On a network file system, only the machine that made a name can make it durable. */
    if (!status && save->team && publication->parts.count)
        status = hc_folder_sync(publication->folder, NULL, publication->flags, err);
    return status;
}

static h5ckpt_status finish_main(struct hc_save *save, const struct hc_catalog *catalog,
                                 const struct hc_index *index, h5ckpt_error **err)
{
    const struct hc_layout *layout = save->plan->layout;
    uint64_t token = index->counts[HC_TABLE_PARTS] ? save->publication.token : 0;
    h5ckpt_status status = hc_draft_image((struct hc_image_order){save, 0, catalog, index}, err);
    if (status)
        return status;
    struct hc_image image = *layout->main_image->made[0];
    size_t size = image.end - image.start;
    char *filled = NULL;
    if (image.blanks.count) {
        if (!(filled = hc_aligned(size)))
            return hc_nomem(err);
        image.metadata = memcpy(filled, image.metadata, size);
        status = hc_blanks_fill(&image, catalog, index->rows[HC_TABLE_PARTS], filled, err);
    }
    if (!status)
        status = hc_seal_main(&save->publication.main, &image, *index, &save->stamp, token, err);
    free(filled);
    return status;
}

/* Ranks that each wrote to a disk of their own would otherwise replace a good checkpoint with a useless one.
 */
static h5ckpt_status check_parts_are_here(const struct hc_merge *merge, const struct hc_storage *folder,
                                          h5ckpt_error **err)
{
    for (size_t i = 0; i < merge->parts.count; i++) {
        struct hc_facts facts;
        h5ckpt_status status = hc_stat(folder, merge->parts.items[i].name, &facts, err);
        if (status)
            return status;
        if (!facts.kind)
            return hc_fail_errno(err, ENOENT,
                                 "all ranks must save into one shared folder, but rank 0 cannot see part %s",
                                 merge->parts.items[i].name);
    }
    return H5CKPT_OK;
}

/* A conversion's stamp says whether its source had a NaN, which a filter or a cast may have changed. */
static h5ckpt_status stamp_nans(struct hc_save *save, const struct hc_draft *draft, h5ckpt_error **err)
{
    uint64_t found = draft->found_nan;
    h5ckpt_status status = save->stamp.has_step ? hc_team_maximum(save->team, &found, 1, err) : H5CKPT_OK;
    save->stamp.nans = !save->stamp.has_step ? HC_NANS_UNKNOWN : found ? HC_NANS_FOUND : HC_NANS_NONE;
    return status;
}

static h5ckpt_status describe_main(struct hc_save *save, h5ckpt_error **err)
{
    struct hc_draft *draft = save->draft;
    h5ckpt_status status = stamp_nans(save, draft, err);
    if (status)
        return status;
    struct hc_index index = hc_draft_index(save);
    if (!save->team)
        return finish_main(save, &save->plan->selection, &index, err);
    const struct hc_merge *merge = &draft->ranks.merge;
    status = hc_ranks_join(&draft->ranks, save, &index, err);
    if (status || !hc_team_leads(save->team))
        return status;
    status = check_parts_are_here(merge, save->publication.folder, err);
    index.rows[0] = NULL;
    if (!status)
        status = hc_index_encode(&merge->catalog, merge->parts.items, merge->parts.count, &index, err);
    if (!status)
        status = finish_main(save, &merge->catalog, &index, err);
    free(index.rows[0]);
    return status;
}

static h5ckpt_status describe(struct hc_save *save, h5ckpt_error **err)
{
    const struct hc_layout *layout = save->plan->layout;
    h5ckpt_status status = describe_main(save, err);
    /* A conversion is seldom repeated. */
    if (!status && !save->source.file) {
        hc_image_cache_add(layout->part_images);
        hc_image_cache_add(layout->main_image);
    }
    return status;
}

const struct hc_writer hc_h5ckpt_writer = {
    .has_checksums = true,
    .takes_teams = true,
    .own_flags = H5CKPT_SAVE_INCREMENTAL | H5CKPT_SAVE_COMPRESS,
    .begin = begin,
    .plan = plan,
    .suits_target = hc_layout_suits_target,
    .leave_calling_thread = hc_draft_leave_calling_thread,
    .write = write_files,
    .describe = describe,
    .free_layout = hc_layout_free,
    .free_draft = hc_draft_free,
};

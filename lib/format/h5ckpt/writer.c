/* The phases of a save in h5ckpt's own format. */
#include "format/h5ckpt/format.h"

#include "base/error.h"
#include "format/h5ckpt/base.h"
#include "format/h5ckpt/layout.h"
#include "format/h5ckpt/ranks.h"
#include "format/h5ckpt/seal.h"
#include "format/h5ckpt/sharing.h"
#include "format/hdf5/errand.h"
#include "format/replace.h"
#include "storage/links.h"
#include "storage/trust.h"
#include "team/team.h"
#include "transfer/strings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* What one save adds to a plan. */
struct draft {
    struct hc_part_row *parts;    /* this rank's, the linked ones first */
    struct hc_index index;        /* of an incremental save, once it is written */
    struct hc_images *main_image; /* where the plan cannot have it */
    struct hc_errand *describing; /* which makes the images that are missing */
    struct hc_ranks ranks;
};

static h5ckpt_status find_draft(struct hc_save *save, struct draft **draft, h5ckpt_error **err)
{
    if (!save->draft)
        save->draft = hc_array(1, sizeof **draft);
    *draft = save->draft;
    return *draft ? H5CKPT_OK : hc_nomem(err);
}

static void free_draft(void *own)
{
    struct draft *draft = own;
    if (!draft)
        return;
    hc_errand_finish(draft->describing, NULL);
    free(draft->parts);
    free(draft->index.rows[0]);
    hc_images_release(draft->main_image);
    hc_ranks_free(&draft->ranks);
    free(draft);
}

static h5ckpt_status begin(struct hc_save *save, h5ckpt_error **err)
{
    return hc_replace_begin(&save->publication, save->path, save->options->flags, err);
}

/* Other formats do not say which of their strings are text, and an edit may have changed that in ours. */
static h5ckpt_status mark_text(const struct hc_source *source, h5ckpt_entry *entry, h5ckpt_error **err)
{
    entry->flags = entry->same_as ? entry->same_as->flags : 0;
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

static bool is_incremental(const struct hc_save *save)
{
    return save->flags & H5CKPT_SAVE_INCREMENTAL;
}

/* A link is a part too, so the main file comes first: see write_files. */
static h5ckpt_status share(struct hc_save *save, h5ckpt_error **err)
{
    h5ckpt_status status = hc_publish_allow_several(&save->publication, err);
    if (!status && !save->team)
        status = hc_publish_create_main(&save->publication, err);
    return status ? status : hc_share_with_base(save, err);
}

static h5ckpt_status plan(struct hc_save *save, const struct hc_plan *earlier, h5ckpt_error **err)
{
    struct hc_catalog *selection = &save->plan->selection;
    struct draft *draft = NULL;
    save->plan->layout = hc_array(1, sizeof(struct hc_layout));
    h5ckpt_status status = save->plan->layout ? find_draft(save, &draft, err) : hc_nomem(err);
    for (size_t i = 0; !status && save->source.file && i < selection->entries.count; i++)
        status = mark_text(&save->source, selection->entries.items[i], err);
    bool in_parts = save->team != NULL;
    if (save->team)
        status = hc_ranks_divide(draft ? &draft->ranks : NULL, save, status, err);
    else if (!status)
        status = hc_layout_outline(selection, &in_parts, err);
    if (!status && is_incremental(save))
        status = share(save, err);
    uint64_t max_part_bytes = save->options->max_part_bytes;
    if (!status)
        status = in_parts || max_part_bytes || is_incremental(save)
                     ? hc_layout_place_in_parts(save->plan, max_part_bytes, err)
                     : hc_layout_place(save->plan, err);
    return status ? status : hc_layout_finish(save->plan, earlier, err);
}

/* Gives the draft its row for each part, whose size comes with its image. */
static h5ckpt_status name_parts(struct hc_save *save, struct draft **draft, h5ckpt_error **err)
{
    const struct hc_layout *layout = save->plan->layout;
    h5ckpt_status status = find_draft(save, draft, err);
    if (status || (*draft)->parts)
        return status;
    struct hc_part_row *rows = (*draft)->parts = hc_array(layout->index.counts[HC_TABLE_PARTS], sizeof *rows);
    if (!rows)
        return hc_nomem(err);
    for (size_t i = 0; i < layout->linked.count; i++)
        *rows++ = layout->linked.items[i];
    for (size_t i = 0; i < layout->parts.count; i++) {
        struct hc_file_name name = hc_part_name(save->publication.name, save->publication.token,
                                                save->team ? save->team->rank : 0, i);
        memcpy(rows[i].name, name.text, strlen(name.text));
    }
    return H5CKPT_OK;
}

static h5ckpt_status describe_part(const struct hc_plan *plan, size_t number, const struct hc_image **image,
                                   h5ckpt_error **err)
{
    const struct hc_layout *layout = plan->layout;
    struct hc_output part = layout->parts.items[number];
    return hc_image_of_part(layout->part_images, number, plan->placed.items + part.first, part.count,
                            part.data_end, image, err);
}

/* The plan's index, with this save's parts and checksums. */
static struct hc_index own_index(const struct hc_save *save, const struct draft *draft)
{
    if (draft->index.rows[0])
        return draft->index;
    struct hc_index index = ((const struct hc_layout *)save->plan->layout)->index;
    index.rows[HC_TABLE_PARTS] = draft->parts;
    index.rows[HC_TABLE_CHECKSUMS] = save->checksums;
    return index;
}

static h5ckpt_status describe_main(const struct hc_save *save, struct draft *draft,
                                   const struct hc_catalog *catalog, const struct hc_index *index,
                                   const struct hc_image **image, h5ckpt_error **err)
{
    const struct hc_layout *layout = save->plan->layout;
    bool is_plans = !save->team && !layout->index.counts[HC_TABLE_PARTS];
    if (!is_plans && !draft->main_image && !(draft->main_image = hc_images_new(1)))
        return hc_nomem(err);
    return hc_image_of_main(is_plans ? layout->main_image : draft->main_image, catalog, index,
                            layout->main.data_end, image, err);
}

/* Without a team, all addresses are known from the plan. The parts have been named. */
static h5ckpt_status make_images(void *context, h5ckpt_error **err)
{
    const struct hc_save *save = context;
    const struct hc_layout *layout = save->plan->layout;
    const struct hc_image *image;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < layout->parts.count; i++)
        status = describe_part(save->plan, i, &image, err);
    struct hc_index index = own_index(save, save->draft);
    return status ? status : describe_main(save, save->draft, &save->plan->selection, &index, &image, err);
}

/* The saver's thread must not call libhdf5: the program may hold its lock while it waits for that thread. */
static h5ckpt_status leave_calling_thread(struct hc_save *save, h5ckpt_error **err)
{
    const struct hc_layout *layout = save->plan->layout;
    struct draft *draft;
    h5ckpt_status status = name_parts(save, &draft, err);
    if (status || (!layout->index.counts[HC_TABLE_PARTS] && hc_images_at(layout->main_image, 0)))
        return status;
    draft->describing = hc_errand_start(make_images, save);
    return draft->describing ? H5CKPT_OK : make_images(save, err);
}

/* `known` is the file's image, or NULL if that is yet to be made. Room that is reserved at once lies
 * together. */
static h5ckpt_status write_pieces(struct hc_save *save, struct hc_output output, const struct hc_image *known,
                                  struct hc_sink *sink, h5ckpt_error **err)
{
    h5ckpt_status status = hc_sink_reserve(sink, known ? known->end : output.data_end, err);
    return status ? status
                  : hc_transfer_write(&save->source, save->writes + output.first, output.count, sink,
                                      &save->meter, err);
}

/* Gives a part's pieces the checksums that they were written with, and returns the sum of their digests. Only
 * a plan that serves one save may be changed so. */
static uint64_t keep_checksums(const struct hc_save *save, struct hc_output part)
{
    uint64_t content = 0;
    for (size_t i = part.first; i < part.first + part.count; i++) {
        save->plan->placed.items[i].piece->checksums = save->writes[i].checksums;
        content += hc_piece_digest(save->writes[i].piece);
    }
    return content;
}

/* A part is described at once, so that only one is open at a time. */
static h5ckpt_status write_part(struct hc_save *save, size_t number, struct hc_part_row *row,
                                h5ckpt_error **err)
{
    const struct hc_layout *layout = save->plan->layout;
    const struct hc_image *image = hc_images_at(layout->part_images, number);
    struct hc_sink sink;
    h5ckpt_status status = hc_publish_create_part(&save->publication, row->name, &sink, err);
    if (status)
        return status;
    status = write_pieces(save, layout->parts.items[number], image, &sink, err);
    if (!status)
        status = describe_part(save->plan, number, &image, err);
    if (!status)
        status = hc_seal_part(&sink, image, row->name, err);
    if (!status && is_incremental(save))
        hc_trust_add_written(sink.fd, keep_checksums(save, layout->parts.items[number]));
    row->size = sink.size;
    status = hc_publish_close_file(&sink, status, err);
    if (status)
        hc_error_prefix(err, "part %s", row->name);
    return status;
}

static h5ckpt_status write_files(struct hc_save *save, h5ckpt_error **err)
{
    const struct hc_layout *layout = save->plan->layout;
    struct hc_publication *publication = &save->publication;
    struct draft *draft;
    h5ckpt_status status = name_parts(save, &draft, err);
    if (!status) {
        status = hc_errand_finish(draft->describing, err);
        draft->describing = NULL;
    }
    /* Memory that had to grow would be copied. */
    if (!status && publication->place == HC_IN_MEMORY && !layout->parts.count)
        status = make_images(save, err);
    /* Before any part, so that a sweep can tell that they belong to a live save. A team has done it. */
    if (!status && !save->team)
        status = hc_publish_create_main(publication, err);
    for (size_t i = 0; !status && i < layout->parts.count; i++)
        status = write_part(save, i, &draft->parts[layout->linked.count + i], err);
    for (size_t i = 0; !status && i < layout->linked.count; i++)
        status = hc_link_sync(publication, layout->linked.items[i].name, err);
    /* Its checksums come from two places. */
    if (!status && is_incremental(save))
        status = hc_index_encode(&save->plan->selection, draft->parts, layout->index.counts[HC_TABLE_PARTS],
                                 &draft->index, err);
    if (!status && layout->main.count)
        status =
            write_pieces(save, layout->main, hc_images_at(layout->main_image, 0), &publication->main, err);
    /* On a network file system, only the machine that made a name can make it durable. */
    if (!status && save->team && publication->parts.count)
        status = hc_sync_open_folder(publication->folder, publication->flags, err);
    return status;
}

static h5ckpt_status finish_main(struct hc_save *save, const struct hc_catalog *catalog,
                                 const struct hc_index *index, h5ckpt_error **err)
{
    const struct hc_image *image;
    uint64_t token = index->counts[HC_TABLE_PARTS] ? save->publication.token : 0;
    h5ckpt_status status = describe_main(save, save->draft, catalog, index, &image, err);
    return status ? status : hc_seal_main(&save->publication.main, image, *index, &save->stamp, token, err);
}

/* Ranks that each wrote to a disk of their own would otherwise replace a good checkpoint with a useless one.
 */
static h5ckpt_status check_parts_are_here(const struct hc_merge *merge, int folder, h5ckpt_error **err)
{
    for (size_t i = 0; i < merge->parts.count; i++) {
        struct stat about;
        if (fstatat(folder, merge->parts.items[i].name, &about, 0) != 0)
            return hc_fail_errno(err, errno,
                                 "all ranks must save into one shared folder, but rank 0 cannot see part %s",
                                 merge->parts.items[i].name);
    }
    return H5CKPT_OK;
}

static h5ckpt_status describe(struct hc_save *save, h5ckpt_error **err)
{
    struct draft *draft = save->draft;
    struct hc_index index = own_index(save, draft);
    if (!save->team)
        return finish_main(save, &save->plan->selection, &index, err);
    const struct hc_merge *merge = &draft->ranks.merge;
    h5ckpt_status status = hc_ranks_join(&draft->ranks, save, &index, err);
    if (status || !hc_team_leads(save->team))
        return status;
    status = check_parts_are_here(merge, save->publication.folder, err);
    index.rows[0] = NULL;
    if (!status)
        status = hc_index_encode(merge->catalog, merge->parts.items, merge->parts.count, &index, err);
    if (!status)
        status = finish_main(save, merge->catalog, &index, err);
    free(index.rows[0]);
    return status;
}

const struct hc_writer hc_h5ckpt_writer = {
    .has_metadata = true,
    .has_checksums = true,
    .takes_teams = true,
    .takes_base = true,
    .begin = begin,
    .plan = plan,
    .leave_calling_thread = leave_calling_thread,
    .write = write_files,
    .describe = describe,
    .free_layout = hc_layout_free,
    .free_draft = free_draft,
};

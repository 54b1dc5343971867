#include "native/write/draft.h"

#include "base/error.h"

#include <stdlib.h>

h5ckpt_status hc_draft_find(struct hc_save *save, struct hc_draft **draft, h5ckpt_error **err)
{
    *draft = save->draft;
    if (*draft)
        return H5CKPT_OK;
    *draft = save->draft = hc_array(1, sizeof **draft);
    if (!*draft)
        return hc_nomem(err);
    /* A save that requires finite values fails at a NaN, and so need not record one. */
    if (save->stamp.has_step && !save->source.require_finite)
        save->source.found_nan = &(*draft)->found_nan;
    return H5CKPT_OK;
}

void hc_draft_free(void *own)
{
    struct hc_draft *draft = own;
    if (!draft)
        return;
    hc_hdf5_thread_finish(draft->describing, NULL);
    free(draft->parts);
    free(draft->index.rows[0]);
    hc_images_release(draft->main_image);
    hc_ranks_free(&draft->ranks);
    free(draft);
}

h5ckpt_status hc_draft_name_parts(struct hc_save *save, struct hc_draft **draft, h5ckpt_error **err)
{
    const struct hc_layout *layout = save->plan->layout;
    h5ckpt_status status = hc_draft_find(save, draft, err);
    if (status || (*draft)->parts)
        return status;
    struct hc_part_row *rows = (*draft)->parts = hc_array(layout->index.counts[HC_TABLE_PARTS], sizeof *rows);
    if (!rows || (save->team && !((*draft)->main_image = hc_images_new(1))))
        return hc_nomem(err);
    for (size_t i = 0; i < layout->index.counts[HC_TABLE_PARTS]; i++)
        rows[i] = hc_layout_part_row(save, layout, i);
    return H5CKPT_OK;
}

struct hc_index hc_draft_index(const struct hc_save *save, const struct hc_draft *draft)
{
    if (draft->index.rows[0])
        return draft->index;
    struct hc_index index = ((const struct hc_layout *)save->plan->layout)->index;
    index.rows[HC_TABLE_PARTS] = draft->parts;
    index.rows[HC_TABLE_CHECKSUMS] = save->checksums;
    return index;
}

static struct hc_images *images_for(const struct hc_image_order *order)
{
    const struct hc_layout *layout = order->save->plan->layout;
    const struct hc_draft *draft = order->save->draft;
    return !order->index ? layout->part_images : draft->main_image ? draft->main_image : layout->main_image;
}

static h5ckpt_status make_image(void *context, h5ckpt_error **err)
{
    struct hc_image_order *order = context;
    const struct hc_plan *plan = order->save->plan;
    const struct hc_layout *layout = plan->layout;
    if (order->index)
        return hc_image_of_main(images_for(order), order->catalog, order->index, layout->main.data_end,
                                &order->image, err);
    struct hc_output part = layout->parts.items[order->part];
    return hc_image_of_part(images_for(order), order->part, plan->placed.items + part.first, part.count,
                            part.data_end, &order->image, err);
}

/* The saver's thread must not call libhdf5: the program may hold its lock while it waits for that thread. */
h5ckpt_status hc_draft_image(struct hc_image_order *order, h5ckpt_error **err)
{
    const struct hc_save *save = order->save;
    if (!save->mailbox || hc_images_at(images_for(order), order->part))
        return make_image(order, err);
    bool may_start = ((const struct hc_draft *)save->draft)->may_start_threads;
    struct hc_hdf5_thread *thread = may_start ? hc_hdf5_thread_start(make_image, order) : NULL;
    return thread ? hc_hdf5_thread_finish(thread, err)
                  : hc_mailbox_post(save->mailbox, make_image, order, err);
}

h5ckpt_status hc_draft_make_images(void *context, h5ckpt_error **err)
{
    const struct hc_save *save = context;
    const struct hc_layout *layout = save->plan->layout;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < layout->parts.count; i++)
        status = make_image(&(struct hc_image_order){save, i}, err);
    struct hc_index index = hc_draft_index(save, save->draft);
    return status || save->team
               ? status
               : make_image(&(struct hc_image_order){save, 0, &save->plan->selection, &index}, err);
}

h5ckpt_status hc_draft_leave_calling_thread(struct hc_save *save, h5ckpt_error **err)
{
    const struct hc_layout *layout = save->plan->layout;
    struct hc_draft *draft;
    h5ckpt_status status = hc_draft_name_parts(save, &draft, err);
    if (status || (!save->team && hc_images_at(layout->main_image, 0)))
        return status;
    draft->may_start_threads = hc_hdf5_threads_are_possible();
    if (save->flags & H5CKPT_SAVE_COMPRESS)
        return H5CKPT_OK;
    draft->describing = draft->may_start_threads ? hc_hdf5_thread_start(hc_draft_make_images, save) : NULL;
    return draft->describing ? H5CKPT_OK : hc_draft_make_images(save, err);
}

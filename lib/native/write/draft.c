#include "native/write/draft.h"

#include "base/error.h"

#include <stdlib.h>

struct hc_draft *hc_draft_of(struct hc_save *save)
{
    if (save->draft)
        return save->draft;
    struct hc_draft *draft = save->draft = hc_array(1, sizeof *draft);
    /* A save that requires finite values fails at a NaN, and so need not record one. */
    if (draft && save->stamp.has_step && !save->source.require_finite)
        save->source.found_nan = &draft->found_nan;
    return draft;
}

void hc_draft_free(void *own)
{
    struct hc_draft *draft = own;
    if (!draft)
        return;
    hc_hdf5_thread_finish(draft->describing, NULL);
    free(draft->parts);
    free(draft->index.rows[0]);
    hc_ranks_free(&draft->ranks);
    free(draft);
}

struct hc_draft *hc_draft_with_parts(struct hc_save *save)
{
    const struct hc_layout *layout = save->plan->layout;
    struct hc_draft *draft = hc_draft_of(save);
    if (!draft || draft->parts)
        return draft;
    draft->parts = hc_array(layout->index.counts[HC_TABLE_PARTS], sizeof *draft->parts);
    for (size_t i = 0; draft->parts && i < layout->index.counts[HC_TABLE_PARTS]; i++)
        draft->parts[i] = hc_layout_part_row(save, layout, i);
    return draft->parts ? draft : NULL;
}

struct hc_index hc_draft_index(const struct hc_save *save)
{
    const struct hc_draft *draft = save->draft;
    if (draft->index.rows[0])
        return draft->index;
    struct hc_index index = ((const struct hc_layout *)save->plan->layout)->index;
    index.rows[HC_TABLE_PARTS] = draft->parts;
    index.rows[HC_TABLE_CHECKSUMS] = save->checksums;
    return index;
}

static h5ckpt_status make_image(void *context, h5ckpt_error **err)
{
    const struct hc_image_order *order = context;
    const struct hc_plan *plan = order->save->plan;
    const struct hc_layout *layout = plan->layout;
    if (order->index)
        return hc_image_make_main(layout->main_image, order->catalog, order->index, layout->main.data_end,
                                  err);
    struct hc_output part = layout->parts.items[order->part];
    return hc_image_make_part(layout->part_images, order->part, plan->placed.items + part.first, part.count,
                              part.data_end, err);
}

/* The saver's thread must not call libhdf5: the program may hold its lock while it waits for that thread. */
h5ckpt_status hc_draft_image(struct hc_image_order order, h5ckpt_error **err)
{
    const struct hc_save *save = order.save;
    const struct hc_layout *layout = save->plan->layout;
    if (!save->mailbox || (order.index ? layout->main_image : layout->part_images)->made[order.part])
        return make_image(&order, err);
    bool may_start = ((const struct hc_draft *)save->draft)->may_start_threads;
    struct hc_hdf5_thread *thread = may_start ? hc_hdf5_thread_start(make_image, &order) : NULL;
    return thread ? hc_hdf5_thread_finish(thread, err)
                  : hc_mailbox_post(save->mailbox, make_image, &order, err);
}

h5ckpt_status hc_draft_make_images(void *context, h5ckpt_error **err)
{
    const struct hc_save *save = context;
    const struct hc_layout *layout = save->plan->layout;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < layout->parts.count; i++)
        status = make_image(&(struct hc_image_order){save, i}, err);
    struct hc_index index = hc_draft_index(save);
    return status || save->team
               ? status
               : make_image(&(struct hc_image_order){save, 0, &save->plan->selection, &index}, err);
}

h5ckpt_status hc_draft_leave_calling_thread(struct hc_save *save, h5ckpt_error **err)
{
    const struct hc_layout *layout = save->plan->layout;
    struct hc_draft *draft = hc_draft_with_parts(save);
    if (!draft)
        return hc_nomem(err);
    if (layout->main_image->made[0])
        return H5CKPT_OK;
    draft->may_start_threads = hc_hdf5_threads_are_possible();
    if (save->flags & H5CKPT_SAVE_COMPRESS)
        return H5CKPT_OK;
    draft->describing = draft->may_start_threads ? hc_hdf5_thread_start(hc_draft_make_images, save) : NULL;
    return draft->describing ? H5CKPT_OK : hc_draft_make_images(save, err);
}

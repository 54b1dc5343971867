/* Moving bytes out of an open checkpoint: each needed block is read once, verified while it is in cache, and
 * spread over every destination that it touches. Errors name the key but not the checkpoint. */
#ifndef HC_TRANSFER_READ_H
#define HC_TRANSFER_READ_H

#include "transfer/delivery.h"

h5ckpt_status hc_transfer_read(const h5ckpt_file *file, const struct hc_delivery *deliveries, size_t count,
                               const struct hc_read_options *options, h5ckpt_error **err);

/* See hc_read_options. */
static inline size_t hc_run_room(struct hc_pace pace)
{
    return pace.is_direct ? hc_paced_room(pace, pace.batch_bytes) : 0;
}

/* Reads items [first, first + count) of `box`, in C order, into a plain array of `dtype`. */
h5ckpt_status hc_transfer_read_run(const h5ckpt_file *file, const h5ckpt_entry *entry, struct hc_box box,
                                   uint64_t first, uint64_t count, h5ckpt_dtype dtype, void *out,
                                   const struct hc_read_options *options, h5ckpt_error **err);

#endif

/* The passes of a read into the program's memory: a precheck that stores nothing, where one is needed, and
 * then the read itself. */
#ifndef HC_RESTORE_DELIVER_H
#define HC_RESTORE_DELIVER_H

#include "transfer/read.h"

static inline struct hc_read_options hc_read_options_of(uint32_t flags, struct hc_progress *progress)
{
    return (struct hc_read_options){.progress = progress,
                                    .verify = !(flags & H5CKPT_NO_VERIFY),
                                    .allow_overflow = flags & H5CKPT_ALLOW_OVERFLOW};
}

static inline struct hc_box hc_whole_of(const h5ckpt_entry *saved)
{
    return (struct hc_box){hc_origin, hc_entry_grid(saved).shape};
}

/* All of a tensor's logical bytes, to be checked or compared but not stored. */
static inline struct hc_delivery hc_check_of(const h5ckpt_entry *saved)
{
    return (struct hc_delivery){saved, hc_whole_of(saved), NULL, hc_entry_grid(saved).dtype};
}

/* The bytes that both passes will count as progress. */
uint64_t hc_bytes_to_read(const struct hc_delivery *deliveries, size_t count, uint32_t flags);

/* Finds, without storing anything, values that do not fit and, with H5CKPT_VERIFY_FIRST, damage. */
h5ckpt_status hc_precheck(const h5ckpt_file *file, const struct hc_delivery *deliveries, size_t count,
                          uint32_t flags, struct hc_progress *progress, h5ckpt_error **err);
/* Reads and checks each tensor that is readable and has not lost its checksums, and stores nothing. Sets the
 * total of the progress. */
h5ckpt_status hc_check_tensors(const h5ckpt_file *file, const struct hc_read_options *options,
                               h5ckpt_error **err);
/* Clears *are_equal unless two deliveries of one type and size would bring the same bytes. */
h5ckpt_status hc_compare_deliveries(const h5ckpt_file *file, struct hc_delivery a, struct hc_delivery b,
                                    const struct hc_read_options *options, bool *are_equal,
                                    h5ckpt_error **err);

#endif

/* The read that stores. Views that would take many small copies are left until the others are done, and are
 * then filled by panels (transfer/panel.h), on the calling thread. */
#ifndef HC_RESTORE_PANELS_H
#define HC_RESTORE_PANELS_H

#include "transfer/read.h"

/* As hc_transfer_read, into a graph's views. */
h5ckpt_status hc_read_into_views(const h5ckpt_file *file, const struct hc_delivery *deliveries, size_t count,
                                 const struct hc_read_options *options, h5ckpt_error **err);

#endif

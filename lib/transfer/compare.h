/* Finding which pieces still have the values that they were saved with. */
#ifndef HC_TRANSFER_COMPARE_H
#define HC_TRANSFER_COMPARE_H

#include "transfer/fetch.h"
#include "transfer/parallel.h"

/* Holds each write's bytes against its piece's checksums, up to the first block that differs, and sets its
 * flag in `differs`. The bytes that agree are checked as the source asks, and count as progress. */
h5ckpt_status hc_transfer_compare(const struct hc_source *source, const struct hc_write *writes, size_t count,
                                  _Atomic bool *differs, struct hc_progress *progress, h5ckpt_error **err);

#endif

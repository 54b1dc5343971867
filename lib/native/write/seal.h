/* Finishing a file whose pieces are written: its index, libhdf5's metadata, and the header that seals both.
 */
#ifndef HC_NATIVE_WRITE_SEAL_H
#define HC_NATIVE_WRITE_SEAL_H

#include "hdf5/build/image.h"
#include "storage/sink.h"

/* `content` is the hc_pieces_digest of its pieces, or 0. */
h5ckpt_status hc_seal_part(struct hc_sink *sink, const struct hc_image *image, const char *name,
                           uint64_t content, h5ckpt_error **err);
/* Fills in the summary, for an index whose tables need not lie together. `token` is 0 without parts. */
h5ckpt_status hc_seal_main(struct hc_sink *sink, const struct hc_image *image, struct hc_index index,
                           const struct hc_stamp *stamp, uint64_t token, h5ckpt_error **err);

#endif

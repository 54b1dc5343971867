/* Writing the files of a layout. Nothing here calls libhdf5, so any thread may. */
#ifndef HC_FORMAT_H5CKPT_WRITER_H
#define HC_FORMAT_H5CKPT_WRITER_H

#include "format/h5ckpt/layout.h"
#include "storage/publish.h"
#include "transfer/write.h"

/* What one save adds to a layout. */
struct hc_contents {
    struct hc_layout *layout; /* holds a reference */
    struct hc_write *writes;  /* one for each of layout->placed */
    uint64_t *checksums;      /* of their blocks, in the index's order */
    uint64_t total_bytes;
    struct hc_source source;
};

/* hc_contents_free is due whatever it returns, and also accepts a zeroed struct. */
h5ckpt_status hc_contents_init(struct hc_contents *contents, struct hc_layout *layout,
                               struct hc_source source, h5ckpt_error **err);
void hc_contents_free(struct hc_contents *contents);

/* Creates, writes and syncs each part. */
h5ckpt_status hc_write_parts(const struct hc_contents *contents, struct hc_publication *publication,
                             struct hc_meter *meter, h5ckpt_error **err);
/* Writes the main file, after the parts; commits it; and deletes the parts of the checkpoint that it
 * replaced. */
h5ckpt_status hc_write_main(const struct hc_contents *contents, const struct hc_stamp *stamp,
                            struct hc_publication *publication, struct hc_meter *meter, h5ckpt_error **err);

#endif

/* Which bytes a read needs, and in which batches. read.c carries it out. */
#ifndef HC_TRANSFER_READ_PLAN_H
#define HC_TRANSFER_READ_PLAN_H

#include "transfer/batch.h"
#include "transfer/delivery.h"
#include "transfer/view.h"

/* A saved piece and a delivery that needs some of it. The links of one piece lie together. */
struct hc_read_link {
    struct hc_piece *piece;
    const struct hc_delivery *delivery;
    uint64_t first, end; /* the piece's bytes from the first needed to the last */
    bool unbroken;       /* all between are needed */
    bool is_run;         /* they also follow each other in the delivery's box, from this item on: */
    uint64_t destination;
    bool is_summed;     /* on a piece's first link: it is among the `summed` */
    bool is_castagnoli; /* as its expected CRC */
};

/* A piece whose CRC-32 is taken span by span as it is read, and checked at the end. */
struct hc_summed_piece {
    size_t link, first_span, end_span;
    struct hc_expected_crc32 crc;
};

struct hc_reading {
    const h5ckpt_file *file;
    const struct hc_read_options *options;
    HC_VECTOR(struct hc_read_link) links;
    HC_VECTOR(size_t) unverified; /* the first link of each piece that awaits its format's own check */
    HC_VECTOR(struct hc_summed_piece) summed;
    uint32_t *span_crcs;
    struct hc_batches plan;
    uint64_t needed_bytes;
    uint64_t run_bytes; /* of a caller that reads a tensor in runs; else the most there is */
    size_t inflate_room;
};

enum { HC_FETCH, HC_CHECK, HC_DELIVER };

/* hc_reading_free is due whatever it returns. */
h5ckpt_status hc_reading_plan(struct hc_reading *reading, const struct hc_delivery *deliveries, size_t count,
                              h5ckpt_error **err);
void hc_reading_free(struct hc_reading *reading);
/* Opens the deferred files that these will be read from, so that none can fail to open halfway. */
h5ckpt_status hc_open_sources(const h5ckpt_file *file, const struct hc_delivery *deliveries, size_t count,
                              h5ckpt_error **err);

size_t hc_links_of_piece(const struct hc_reading *reading, size_t first);
struct hc_window hc_delivery_window(const struct hc_reading *reading, const struct hc_delivery *delivery);
/* Where a piece's bytes from `first` on can be read straight into its only destination; else NULL. */
char *hc_direct_destination(const struct hc_reading *reading, size_t number);
/* The bytes that the link needs of its piece's range [start, end). */
uint64_t hc_bytes_needed(const struct hc_read_link *link, uint64_t start, uint64_t end);

#endif

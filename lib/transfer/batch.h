/* Cutting large pieces, and joining small neighbours, into batches that each take one system call. */
#ifndef HC_TRANSFER_BATCH_H
#define HC_TRANSFER_BATCH_H

#include "catalog/catalog.h"
#include "storage/types.h"

/* A batch that passes through a buffer stays in the processor's cache. One that goes straight between the
 * file and the program is larger, for fewer system calls. A transposed or resharded one needs enough rows
 * that its other side is not touched a few bytes at a time. All are whole blocks. */
enum { HC_BATCH_BYTES = 256 << 10, HC_DIRECT_BATCH_BYTES = 1 << 20, HC_WIDE_BATCH_BYTES = 4 << 20 };

/* The kernel copies with `rep movsb`, which on AMD processors is three times slower when the destination lies
 * less than this distance ahead of the source, modulo this period. */
enum { HC_SLOW_COPY_DISTANCE = 32, HC_SLOW_COPY_PERIOD = 2048 };

/* Between two pieces of a file that we write. */
enum { HC_MOST_PADDING = 63 };

/* A range of a piece's logical bytes. `item` is the caller's number for the piece. */
struct hc_span {
    size_t item;
    uint64_t offset;
    uint32_t size;
    uint32_t position; /* from the start of its batch */
};

struct hc_batch {
    size_t first_span, n_spans;
    uint64_t address;
    uint32_t file;
    uint32_t size;
    bool joinable;
    uint8_t pinned_stages; /* see struct hc_work */
};

/* Starts zeroed but for the pace. */
struct hc_batches {
    struct hc_pace pace;
    HC_VECTOR(struct hc_span) spans;
    HC_VECTOR(struct hc_batch) batches;
    size_t largest;
    bool has_pinned_stages;
    h5ckpt_device *device; /* the first that its pieces lie on, or NULL */
};

/* How one piece is to be batched. */
struct hc_batching {
    size_t limit; /* bytes */
    unsigned pinned_stages;
    h5ckpt_device *device;
};

/* Adds a range that begins at a block. False if memory ran out. */
bool hc_batches_add(struct hc_batches *plan, size_t item, const struct hc_piece *piece, uint64_t offset,
                    uint64_t size, struct hc_batching batching);
void hc_batches_free(struct hc_batches *plan);

#endif

/* A chunk as HDF5's shuffle and deflate filters store it: a zlib stream of the items' planes. */
#ifndef HC_CODEC_CHUNK_H
#define HC_CODEC_CHUNK_H

#include "h5ckpt.h"

/* The most that a chunk of `size` bytes is stored in, by us or by zlib. */
static inline uint64_t hc_chunk_bound(uint64_t size)
{
    return size + size / 512 + 1024;
}

/* The memory, aligned to 64 bytes, that the calls below work in. It begins with the planes. */
size_t hc_chunk_workspace(size_t size);

/* `count` items of `width` bytes, which zeros fill up to `capacity` items. */
struct hc_chunk_items {
    const void *items;
    size_t count, capacity, width;
};

/* The share of their size that is likely to be left. */
double hc_chunk_prospect(struct hc_chunk_items chunk, void *workspace);
/* Returns the size of the stream. `out` has room for the bound. */
size_t hc_chunk_deflate(struct hc_chunk_items chunk, void *out, void *workspace);
/* Leaves exactly `size` bytes at the start of the workspace, or fails with H5CKPT_ERR_CHECKSUM. */
h5ckpt_status hc_chunk_inflate(h5ckpt_bytes stream, size_t size, bool checks_adler, void *workspace,
                               h5ckpt_error **err);
/* The same, with Adler-32, for a stream whose size is not known. The workspace is one for `most`. */
h5ckpt_status hc_chunk_inflate_up_to(h5ckpt_bytes stream, size_t most, void *workspace, size_t *size,
                                     h5ckpt_error **err);

#endif

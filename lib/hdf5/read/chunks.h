/* Finding a dataset's chunks, so that our threads can inflate them. libhdf5 would use only one thread. */
#ifndef HC_HDF5_READ_CHUNKS_H
#define HC_HDF5_READ_CHUNKS_H

#include "hdf5/read/dataset.h"

/* Finds the chunk that begins at element `corner`. If it is written, it lies within the file. */
h5ckpt_status hc_chunk_locate(struct hc_container *h5, const struct hc_dataset *dataset,
                              const uint64_t *corner, struct hc_stored_chunk *stored, h5ckpt_error **err);

/* The bytes of the shortest run of elements that shares no chunk with the rest. 0 unless the dataset's
 * filters are deflate, or shuffle and deflate, its elements are stored as they are, and its chunks are at
 * most HC_MAX_CHUNK_BYTES. */
uint64_t hc_chunks_band_bytes(const struct hc_dataset *dataset);

/* For such a dataset, gives the entry a piece for each chunk, in C order. The entry gets no pieces if a chunk
 * is missing or has skipped a filter. */
h5ckpt_status hc_chunks_list(struct hc_container *h5, const struct hc_dataset *dataset,
                             struct hc_arena *arena, h5ckpt_entry *entry, h5ckpt_error **err);

#endif

/* GGUF's tensors: plain, decoded to f32, or as their stored blocks. */
#ifndef HC_FOREIGN_GGUF_TENSORS_H
#define HC_FOREIGN_GGUF_TENSORS_H

#include "foreign/gguf/cursor.h"

#define HC_GGUF_MAGIC "GGUF"

/* Reads `count` descriptions, which the padded data follows, and adds them to the catalog. `alignments` are
 * the two that the file may have; both are the same if it is known. */
h5ckpt_status hc_gguf_read_tensors(struct hc_gguf_cursor *cursor, uint64_t count, const uint64_t *alignments);

#endif

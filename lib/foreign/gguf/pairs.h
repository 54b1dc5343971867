/* GGUF's metadata: typed values under dotted keys. */
#ifndef HC_FOREIGN_GGUF_PAIRS_H
#define HC_FOREIGN_GGUF_PAIRS_H

#include "foreign/gguf/cursor.h"

/* The values that the reader itself needs. A field whose key is absent stays as it was. */
struct hc_gguf_settings {
    uint64_t alignment, split_number, n_splits, n_tensors_in_all;
};

/* Reads the next pair and, if it `is_listed`, adds it to the catalog below the node "metadata". */
void hc_gguf_read_pair(struct hc_gguf_cursor *cursor, bool is_listed, struct hc_gguf_settings *settings);

#endif

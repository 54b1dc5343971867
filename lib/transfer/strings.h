/* Between a program's h5ckpt_bytes and a string tensor's logical bytes. */
#ifndef HC_TRANSFER_STRINGS_H
#define HC_TRANSFER_STRINGS_H

#include "graph/graph.h"
#include "transfer/read.h"

enum { HC_MAX_TEXT_BYTES = 16 << 20 };

/* Sets a bound string tensor's `packed`, `size` and HC_TEXT. */
h5ckpt_status hc_strings_pack(struct hc_binding *binding, h5ckpt_error **err);

/* A saved string tensor in memory: an h5ckpt_bytes for each element, and the NUL-terminated bytes. */
struct hc_strings {
    h5ckpt_bytes *elements;
    char *storage;
};

/* hc_strings_free is due whatever it returns. */
h5ckpt_status hc_strings_read(const h5ckpt_file *file, const h5ckpt_entry *saved,
                              const struct hc_read_options *options, struct hc_strings *strings,
                              h5ckpt_error **err);
/* Stores a whole tensor's elements in each shard of a binding. */
h5ckpt_status hc_strings_store(const h5ckpt_entry *bound, const h5ckpt_bytes *elements, h5ckpt_error **err);
void hc_strings_free(struct hc_strings *strings);

#endif

/* Reading the header of a GGUF file from front to back. */
#ifndef HC_FOREIGN_GGUF_CURSOR_H
#define HC_FOREIGN_GGUF_CURSOR_H

#include "foreign/container/member.h"

/* After a failure, numbers are 0 and names are empty. */
struct hc_gguf_cursor {
    h5ckpt_file *file;
    struct hc_member *whole; /* which lasts as long as the catalog */
    bool is_big_endian;
    uint64_t position, buffer_start, buffer_end;
    h5ckpt_status status;
    h5ckpt_error **err;
    char name[H5CKPT_MAX_NAME_BYTES + 1];
    char buffer[64 << 10];
};

/* Fails unless the file has `count` more things of that size. */
bool hc_gguf_expect(struct hc_gguf_cursor *cursor, uint64_t count, size_t size);
void hc_gguf_take(struct hc_gguf_cursor *cursor, void *out, uint64_t size);
uint64_t hc_gguf_number(struct hc_gguf_cursor *cursor, size_t width);
/* Reads a string into cursor->name. */
void hc_gguf_name(struct hc_gguf_cursor *cursor);

#endif

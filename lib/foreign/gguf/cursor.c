#include "foreign/gguf/cursor.h"

#include "base/error.h"
#include "codec/swap.h"

#include <string.h>

bool hc_gguf_expect(struct hc_gguf_cursor *cursor, uint64_t count, size_t size)
{
    if (!cursor->status && count > (cursor->whole->size - cursor->position) / size)
        cursor->status = hc_fail(cursor->err, H5CKPT_ERR_FORMAT,
                                 "the file is truncated or damaged: expected %" PRIu64
                                 " times %zu bytes at %" PRIu64 ", but it has %" PRIu64 " in all",
                                 count, size, cursor->position, cursor->whole->size);
    return !cursor->status;
}

void hc_gguf_take(struct hc_gguf_cursor *cursor, void *out, uint64_t size)
{
    for (uint64_t done = 0; done < size && hc_gguf_expect(cursor, size - done, 1);) {
        if (cursor->position < cursor->buffer_start || cursor->position >= cursor->buffer_end) {
            cursor->buffer_start = cursor->position;
            cursor->buffer_end = hc_min(cursor->position + sizeof cursor->buffer, cursor->whole->size);
            cursor->status = hc_member_read(cursor->file, cursor->whole, cursor->position, cursor->buffer,
                                            cursor->buffer_end - cursor->position, cursor->err);
        }
        size_t step = hc_min(size - done, cursor->buffer_end - cursor->position);
        memcpy((char *)out + done, cursor->buffer + (cursor->position - cursor->buffer_start), step);
        cursor->position += step;
        done += step;
    }
}

uint64_t hc_gguf_number(struct hc_gguf_cursor *cursor, size_t width)
{
    uint64_t number = 0;
    hc_gguf_take(cursor, &number, width);
    if (cursor->is_big_endian)
        hc_swap_bytes(&number, width, width);
    return cursor->status ? 0 : number;
}

void hc_gguf_name(struct hc_gguf_cursor *cursor)
{
    uint64_t length = hc_gguf_number(cursor, sizeof length);
    if (hc_gguf_expect(cursor, length, 1) && length > H5CKPT_MAX_NAME_BYTES)
        cursor->status =
            hc_fail(cursor->err, H5CKPT_ERR_LIMIT, "a name has %" PRIu64 " bytes; the limit is %d", length,
                    H5CKPT_MAX_NAME_BYTES);
    hc_gguf_take(cursor, cursor->name, length);
    cursor->name[cursor->status ? 0 : length] = '\0';
    if (!cursor->status && strlen(cursor->name) != length)
        cursor->status =
            hc_fail(cursor->err, H5CKPT_ERR_FORMAT, "the name that begins '%s' has a NUL", cursor->name);
}

/* Building strings, and keeping untrusted text harmless. */
#ifndef HC_BASE_TEXT_H
#define HC_BASE_TEXT_H

#include "base/memory.h"
#include "h5ckpt.h"

#include <stdarg.h>

/* A growing NUL-terminated string. Starts zeroed. Running out of memory is sticky: check `failed` once. */
struct hc_text {
    char *data;
    size_t length, capacity;
    bool failed;
};

/* Lengthens the text by `size` bytes and returns them, with room for a NUL after; NULL on failure. */
char *hc_text_extend(struct hc_text *text, size_t size);
void hc_text_add(struct hc_text *text, const void *bytes, size_t size);
void hc_text_printf(struct hc_text *text, const char *format, ...) H5CKPT_PRINTF(2);
void hc_text_vprintf(struct hc_text *text, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
/* As hc_text_vprintf, with the result passed through h5ckpt_printable(). */
void hc_text_vprintable(struct hc_text *text, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
void hc_text_printable(struct hc_text *text, const char *format, ...) H5CKPT_PRINTF(2);
/* Never NULL. */
const char *hc_text_string(const struct hc_text *text);
void hc_text_clear(struct hc_text *text);
void hc_text_free(struct hc_text *text);

/* A new string for free(), or NULL. */
char *hc_format(const char *format, ...) H5CKPT_PRINTF(1);

/* The same in an arena. */
char *hc_arena_format(struct hc_arena *arena, const char *format, ...) H5CKPT_PRINTF(2);
/* Likewise, with the result passed through h5ckpt_printable(). */
char *hc_arena_vprintable(struct hc_arena *arena, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* A short text for a message, returned by value so that it needs no cleanup: printf("%s", f().text). */
struct hc_label {
    char text[768];
};

/* Whether the bytes are UTF-8 without a NUL. */
bool hc_is_text(const void *bytes, size_t size);
bool hc_ends_with(const char *text, const char *suffix);
/* The patterns are the shell's, up to a NULL. */
bool hc_matches_any(const char *text, const char *const *patterns);

/* For calls that work as snprintf does: stores the part of `bytes`, due at `position`, that fits. */
void hc_clip_put(char *out, size_t capacity, size_t position, const char *bytes, size_t size);
/* Terminates such a result and returns `length`. */
size_t hc_clip_end(char *out, size_t capacity, size_t length);

#endif

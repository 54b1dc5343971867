#include "output.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *must_have(void *memory)
{
    if (memory)
        return memory;
    fputs("h5ckpt: out of memory\n", stderr);
    exit(TROUBLE);
}

void *allocate(size_t count, size_t size)
{
    return must_have(calloc(count ? count : 1, size ? size : 1));
}

__attribute__((format(printf, 1, 0))) static char *text_vformat(const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    char *text = must_have(length < 0 ? NULL : malloc((size_t)length + 1));
    vsnprintf(text, (size_t)length + 1, format, arguments);
    return text;
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    return text;
}

char *text_printable(const void *bytes, size_t size)
{
    size_t capacity = h5ckpt_printable(bytes, size, NULL, 0) + 1;
    char *text = allocate(capacity, 1);
    h5ckpt_printable(bytes, size, text, capacity);
    return text;
}

char *text_clipped(const char *text, size_t limit)
{
    size_t length = strnlen(text, limit);
    /* A UTF-8 character has at most three continuation bytes. */
    for (int i = 0; i < 3 && length && (text[length] & 0xc0) == 0x80; i++)
        length--;
    return text_format("%.*s%s", (int)length, text, text[length] ? "..." : "");
}

__attribute__((format(printf, 3, 0))) static void write_line(FILE *stream, const char *prefix,
                                                             const char *format, va_list arguments)
{
    char *raw = text_vformat(format, arguments), *safe = text_printable(raw, strlen(raw));
    fprintf(stream, "%s%s\n", prefix, safe);
    free(safe);
    free(raw);
}

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(stdout, "", format, arguments);
    va_end(arguments);
}

void complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(stderr, "h5ckpt: ", format, arguments);
    va_end(arguments);
}

enum outcome outcome_of(h5ckpt_status status, h5ckpt_error **error)
{
    if (!status)
        return FINE;
    /* The message is safe as it is, and may span lines. */
    fprintf(stderr, "h5ckpt: %s\n", *error ? h5ckpt_error_message(*error) : h5ckpt_status_name(status));
    h5ckpt_error_free(*error);
    *error = NULL;
    return status == H5CKPT_ERR_CHECKSUM ? DAMAGED_OR_DIFFERENT : TROUBLE;
}

enum outcome finish_output(void)
{
    int cause = fflush(stdout) == 0 ? 0 : errno;
    if (!ferror(stdout))
        return FINE;
    complain("cannot write to standard output%s%s", cause ? ": " : "", cause ? strerror(cause) : "");
    return TROUBLE;
}

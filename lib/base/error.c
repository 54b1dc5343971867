#include "base/error.h"

#include "base/memory.h"
#include "base/system.h"

#include <stdlib.h>
#include <string.h>

struct h5ckpt_error {
    int errno_value;
    const char *message;
};

/* Stands in when an error cannot be allocated. It is never changed or freed. */
static h5ckpt_error out_of_memory = {0, "out of memory"};

static h5ckpt_error *error_new(int errno_value, const char *message)
{
    size_t size = strlen(message) + 1;
    h5ckpt_error *error = malloc(sizeof *error + size);
    if (error)
        *error = (h5ckpt_error){errno_value, memcpy(error + 1, message, size)};
    return error;
}

void hc_error_set_nomem(h5ckpt_error **err)
{
    hc_error_move(err, &out_of_memory);
}

void hc_error_set_verbatim(h5ckpt_error **err, int errno_value, const char *message)
{
    h5ckpt_error *error = error_new(errno_value, message);
    hc_error_move(err, error ? error : &out_of_memory);
}

/* Replaces *err with "<before><formatted>: <after>", where `after` may be NULL. Without memory for the new
 * message, the old one stays. */
__attribute__((format(printf, 5, 0))) static void reword(h5ckpt_error **err, int errno_value,
                                                         const char *before, const char *after,
                                                         const char *format, va_list arguments)
{
    struct hc_text text = {0};
    hc_text_add(&text, before, strlen(before));
    hc_text_vprintable(&text, format, arguments);
    if (after)
        hc_text_printf(&text, ": %s", after);
    h5ckpt_error *error = text.failed ? NULL : error_new(errno_value, text.data);
    hc_text_free(&text);
    if (error) {
        h5ckpt_error_free(*err);
        *err = error;
    }
}

void hc_error_set(h5ckpt_error **err, int errno_value, const char *format, ...)
{
    if (!err || *err)
        return;
    *err = &out_of_memory;
    va_list arguments;
    va_start(arguments, format);
    reword(err, errno_value, "", errno_value ? hc_errno_label(errno_value).text : NULL, format, arguments);
    va_end(arguments);
}

void hc_error_prefix(h5ckpt_error **err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (err && *err)
        reword(err, (*err)->errno_value, "", (*err)->message, format, arguments);
    va_end(arguments);
}

void hc_error_append(h5ckpt_error **err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (err && *err)
        reword(err, (*err)->errno_value, (*err)->message, NULL, format, arguments);
    va_end(arguments);
}

void hc_error_move(h5ckpt_error **err, h5ckpt_error *error)
{
    if (err && !*err)
        *err = error;
    else
        h5ckpt_error_free(error);
}

const char *h5ckpt_error_message(const h5ckpt_error *err)
{
    return err ? err->message : "";
}

int h5ckpt_error_errno(const h5ckpt_error *err)
{
    return err ? err->errno_value : 0;
}

void h5ckpt_error_free(h5ckpt_error *err)
{
    if (err != &out_of_memory)
        free(err);
}

const char *h5ckpt_status_name(h5ckpt_status status)
{
#define NAME(suffix) [H5CKPT_ERR_##suffix] = "H5CKPT_ERR_" #suffix
    static const char *const names[] = {
        "H5CKPT_OK",      NAME(INVALID),    NAME(NOMEM),        NAME(IO),           NAME(NOT_FOUND),
        NAME(DUPLICATE),  NAME(FORMAT),     NAME(TOO_NEW),      NAME(UNSUPPORTED),  NAME(LIMIT),
        NAME(CHECKSUM),   NAME(CANCELLED),  NAME(RANGE),        NAME(NOT_FINITE),   NAME(NO_SUCH_NODE),
        NAME(WRONG_NODE), NAME(NO_TENSORS), NAME(TENSOR_COUNT), NAME(MISSING),      NAME(UNUSED),
        NAME(SHAPE),      NAME(DTYPE),      NAME(ALIAS),        NAME(STORAGE_KIND), NAME(SHARD_OVERLAP),
        NAME(SHARD_GAP),  NAME(REPLICA),    NAME(DEVICE),
    };
#undef NAME
    return (size_t)status < HC_COUNT(names) ? names[status] : "an unknown status";
}

const char *h5ckpt_version(void)
{
    return HC_VERSION;
}

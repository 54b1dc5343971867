#include "foreign/container/json_file.h"

#include "base/error.h"

#include <string.h>

size_t hc_byte_order_mark(const char *text, size_t size)
{
    return size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0;
}

h5ckpt_status hc_json_recognise(const h5ckpt_file *file, bool *recognised, h5ckpt_error **err)
{
    char head[1024] = {0};
    size_t size = hc_min(hc_stored_size(file, 0), sizeof head - 1);
    h5ckpt_status status = hc_file_read(file, 0, 0, head, size, err);
    if (status)
        return status;
    if (!memcmp(head, "\xff\xfe", 2) || !memcmp(head, "\xfe\xff", 2))
        return hc_fail(err, H5CKPT_ERR_FORMAT,
                       "it begins as UTF-16 text does; a JSON manifest must be UTF-8");
    const char *text = head + hc_byte_order_mark(head, size);
    text += strspn(text, " \t\r\n");
    *recognised = *text == '{' || *text == '[';
    return H5CKPT_OK;
}

h5ckpt_status hc_json_read_text(const h5ckpt_file *file, uint32_t number, uint64_t offset, uint64_t size,
                                char **text, h5ckpt_error **err)
{
    *text = NULL;
    if (size > HC_MAX_JSON_BYTES)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "%" PRIu64 " bytes of JSON; the limit is %d", size,
                       HC_MAX_JSON_BYTES);
    if (!(*text = hc_aligned(size + 1)))
        return hc_nomem(err);
    (*text)[size] = '\0';
    return hc_file_read(file, number, offset, *text, size, err);
}

#include "foreign/tensorflow/crc.h"

#include "base/error.h"

#include <stdlib.h>

/* Small enough to stay in cache between the read and the CRC. */
enum { CHUNK_BYTES = 128 << 10 };

static const uint32_t mask_offset = 0xa282ead8;

uint32_t hc_crc_mask(uint32_t crc)
{
    return (crc >> 15 | crc << 17) + mask_offset;
}

struct hc_expected_crc32 hc_tf_span_expected_crc(const struct hc_tf_span *span)
{
    uint32_t rotated = span->masked_crc - mask_offset;
    return (struct hc_expected_crc32){span->crc_before, rotated << 15 | rotated >> 17, true};
}

h5ckpt_status hc_tf_span_check_end(const h5ckpt_file *file, const struct hc_tf_span *span, h5ckpt_error **err)
{
    uint64_t size = hc_stored_size(file, span->file);
    if (span->address <= size && span->size <= size - span->address)
        return H5CKPT_OK;
    return hc_fail(err, H5CKPT_ERR_CHECKSUM,
                   "%s is truncated: expected %" PRIu64 " bytes at %" PRIu64 ", but it has %" PRIu64,
                   hc_stored_name(file, span->file), span->size, span->address, size);
}

h5ckpt_status hc_tf_span_verify(const h5ckpt_file *file, const struct hc_tf_span *span, h5ckpt_error **err)
{
    char *chunk = hc_aligned(hc_min(span->size, CHUNK_BYTES));
    if (!chunk)
        return hc_nomem(err);
    uint32_t crc = span->crc_before;
    h5ckpt_status status = hc_file_guard(file, span->file, span->address, span->size, err);
    for (uint64_t done = 0; !status && done < span->size; done += CHUNK_BYTES) {
        size_t size = hc_min(span->size - done, CHUNK_BYTES);
        status = hc_file_read(file, span->file, span->address + done, chunk, size, err);
        if (!status)
            crc = hc_crc32c(crc, chunk, size);
    }
    free(chunk);
    if (status || hc_crc_mask(crc) == span->masked_crc)
        return status;
    return hc_fail(err, H5CKPT_ERR_CHECKSUM,
                   "%" PRIu64 " bytes at %" PRIu64 " of %s are changed or damaged: expected CRC %08" PRIx32
                   ", found %08" PRIx32,
                   span->size, span->address, hc_stored_name(file, span->file), span->masked_crc,
                   hc_crc_mask(crc));
}

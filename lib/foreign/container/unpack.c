#include "foreign/container/unpack.h"

#include "base/error.h"

#include <isa-l/igzip_lib.h>
#include <stdlib.h>

enum { INPUT_BYTES = 64 << 10, MOST_OUTPUT_AT_ONCE = 1 << 30, DEFLATE_BEST_RATIO = 1032 };

/* The packed bytes, a buffer at a time. */
struct input {
    const h5ckpt_file *file;
    struct hc_range range;
    uint64_t done;
    size_t size; /* of what is in `bytes`; 0 at the end */
    uint8_t bytes[INPUT_BYTES];
};

static h5ckpt_status refill(struct input *input, uint64_t wanted, h5ckpt_error **err)
{
    input->size = hc_min(hc_min(wanted, INPUT_BYTES), input->range.stored_size - input->done);
    input->done += input->size;
    return hc_file_read(input->file, input->range.file, input->range.address + input->done - input->size,
                        input->bytes, input->size, err);
}

static h5ckpt_status refuse_stream(const struct input *input, const char *why, h5ckpt_error **err)
{
    return hc_fail(err, H5CKPT_ERR_CHECKSUM,
                   "changed or damaged: the compressed bytes at %" PRIu64 " of %s: %s", input->range.address,
                   hc_stored_name(input->file, input->range.file), why);
}

static h5ckpt_status refuse_size(const h5ckpt_file *file, h5ckpt_error **err)
{
    return hc_fail(err, H5CKPT_ERR_LIMIT,
                   "it unpacks to more than %" PRIu64 " bytes, the limit for this file (max_bytes raises it)",
                   hc_file_budget(file));
}

static h5ckpt_status run_inflate(struct input *input, struct inflate_state *state, uint8_t *out, size_t size,
                                 h5ckpt_error **err)
{
    enum { ROOM_FOR_TABLES = 1024 };
    isal_inflate_init(state);
    state->next_out = out;
    for (size_t left = size; left; left = size - (size_t)(state->next_out - out)) {
        if (!state->avail_in) {
            h5ckpt_status status = refill(input, left + ROOM_FOR_TABLES, err);
            if (status)
                return status;
            state->next_in = input->bytes;
            state->avail_in = (uint32_t)input->size;
        }
        const uint8_t *before = state->next_out;
        state->avail_out = (uint32_t)hc_min(left, MOST_OUTPUT_AT_ONCE);
        if (isal_inflate(state) != ISAL_DECOMP_OK)
            return refuse_stream(input, "they are no deflate stream", err);
        if (state->next_out == before && (!input->size || state->block_state == ISAL_BLOCK_FINISH))
            return refuse_stream(input, "they end too soon", err);
    }
    return H5CKPT_OK;
}

h5ckpt_status hc_inflate_start(const h5ckpt_file *file, struct hc_range range, void *buffer, size_t size,
                               h5ckpt_error **err)
{
    struct {
        struct input input;
        struct inflate_state state;
    } *both = hc_array(1, sizeof *both);
    if (!both)
        return hc_nomem(err);
    both->input.file = file;
    both->input.range = range;
    h5ckpt_status status = run_inflate(&both->input, &both->state, buffer, size, err);
    free(both);
    return status;
}

/* Only torch.distributed.checkpoint packs with Zstandard. */
#ifdef HC_WITH_TORCH
#include <zstd.h>
#include <zstd_errors.h>

static h5ckpt_status run_zstd(struct input *input, ZSTD_DCtx *stream, ZSTD_outBuffer *out, h5ckpt_error **err)
{
    ZSTD_inBuffer in = {input->bytes};
    for (size_t pending = 1; pending || in.pos < in.size || input->done < input->range.stored_size;) {
        if (in.pos == in.size) {
            h5ckpt_status status = refill(input, INPUT_BYTES, err);
            if (status)
                return status;
            in = (ZSTD_inBuffer){input->bytes, input->size};
        }
        if (out->pos > hc_file_budget(input->file))
            return refuse_size(input->file, err);
        if (out->pos == out->size && !hc_grow(&out->dst, &out->size, out->pos + INPUT_BYTES, 1))
            return hc_nomem(err);
        size_t before = out->pos;
        pending = ZSTD_decompressStream(stream, out, &in);
        if (ZSTD_isError(pending))
            return ZSTD_getErrorCode(pending) == ZSTD_error_memory_allocation
                       ? hc_nomem(err)
                       : refuse_stream(input, ZSTD_getErrorName(pending), err);
        if (pending && !in.size && out->pos == before)
            return refuse_stream(input, "they end too soon", err);
    }
    return H5CKPT_OK;
}

static h5ckpt_status unpack_zstd(const h5ckpt_file *file, struct hc_range range, char **bytes, uint64_t *size,
                                 h5ckpt_error **err)
{
    struct input *input = hc_array(1, sizeof *input);
    ZSTD_DCtx *stream = ZSTD_createDCtx();
    ZSTD_outBuffer out = {0};
    if (input) {
        input->file = file;
        input->range = range;
    }
    h5ckpt_status status = input && stream ? run_zstd(input, stream, &out, err) : hc_nomem(err);
    ZSTD_freeDCtx(stream);
    free(input);
    *bytes = out.dst;
    *size = out.pos;
    return status;
}
#else
#define unpack_zstd(file, range, bytes, size, err)                                                           \
    hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "Zstandard needs -Dtorch=enabled")
#endif

static h5ckpt_status unpack_sized(const h5ckpt_file *file, struct hc_range range, char **bytes,
                                  h5ckpt_error **err)
{
    if (range.size / DEFLATE_BEST_RATIO > range.stored_size)
        return hc_fail(err, H5CKPT_ERR_FORMAT,
                       "%" PRIu64 " deflated bytes cannot give the %" PRIu64 " that they claim",
                       range.stored_size, range.size);
    if (range.size > hc_file_budget(file) && range.packing != HC_STORED)
        return refuse_size(file, err);
    *bytes = hc_aligned(range.size);
    if (!*bytes)
        return hc_nomem(err);
    return range.packing == HC_STORED ? hc_file_read(file, range.file, range.address, *bytes, range.size, err)
                                      : hc_inflate_start(file, range, *bytes, range.size, err);
}

h5ckpt_status hc_unpack(const h5ckpt_file *file, struct hc_range range, char **bytes, uint64_t *size,
                        h5ckpt_error **err)
{
    *bytes = NULL;
    *size = range.size;
    h5ckpt_status status = range.packing == HC_ZSTD ? unpack_zstd(file, range, bytes, size, err)
                                                    : unpack_sized(file, range, bytes, err);
    if (status) {
        free(*bytes);
        *bytes = NULL;
    }
    return status;
}

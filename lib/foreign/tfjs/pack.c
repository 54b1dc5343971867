#include "foreign/tfjs/pack.h"

#include "base/error.h"
#include "catalog/lookup.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BUFFER_BYTES = 1 << 20, LENGTHS_AT_ONCE = HC_BLOCK_BYTES / sizeof(uint64_t) };

struct packer {
    struct hc_save *save;
    const struct hc_tfjs_shards *shards;
    struct hc_sink sink; /* the shard that is open, if any */
    uint64_t written;    /* of the group */

    struct hc_write write;       /* the tensor at hand */
    uint64_t fetched;            /* of its logical bytes */
    size_t n_taken, n_in, n_out; /* bytes of `in` used and held, and of `out` held */
    uint64_t lengths[LENGTHS_AT_ONCE];
    char in[BUFFER_BYTES], out[BUFFER_BYTES];
};

uint64_t hc_tfjs_packed_size(const h5ckpt_entry *entry)
{
    if (entry->dtype != H5CKPT_STRING)
        return entry->size;
    return entry->size - hc_entry_lengths_size(entry) + h5ckpt_entry_elements(entry) * sizeof(uint32_t);
}

uint64_t hc_tfjs_shard_count(const struct hc_tfjs_shards *shards)
{
    return hc_ceil_div(shards->size, shards->shard_bytes);
}

static struct hc_file_name shard_name(const struct hc_tfjs_shards *shards, uint64_t shard)
{
    struct hc_file_name name;
    snprintf(name.text, sizeof name.text, "group%zu-shard%" PRIu64 "of%" PRIu64 "%s", shards->group,
             shard + 1, hc_tfjs_shard_count(shards), shards->bin_suffix ? ".bin" : "");
    return name;
}

/* Writes bytes that do not pass the end of the current shard. */
static h5ckpt_status write_to_shard(struct packer *packer, const char *bytes, size_t size, h5ckpt_error **err)
{
    const struct hc_tfjs_shards *shards = packer->shards;
    struct hc_file_name name = shard_name(shards, packer->written / shards->shard_bytes);
    h5ckpt_status status = H5CKPT_OK;
    if (!packer->sink.folder)
        status = hc_publish_create_shard(&packer->save->publication, name.text, &packer->sink, err);
    if (!status)
        status = hc_sink_write(&packer->sink, packer->written % shards->shard_bytes, bytes, size, err);
    packer->written += size;
    if (!status && (packer->written % shards->shard_bytes == 0 || packer->written == shards->size))
        status = hc_sink_close(&packer->sink, status, err);
    if (status)
        hc_error_prefix(err, "%s", name.text);
    return status;
}

static h5ckpt_status flush(struct packer *packer, h5ckpt_error **err)
{
    uint64_t shard_bytes = packer->shards->shard_bytes;
    size_t size = packer->n_out;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t done = 0, part; !status && done < size; done += part) {
        part = hc_min(size - done, shard_bytes - packer->written % shard_bytes);
        status = write_to_shard(packer, packer->out + done, part, err);
    }
    packer->n_out = 0;
    return status || !size ? status : hc_progress_advance(&packer->save->progress, size, err);
}

static h5ckpt_status put(struct packer *packer, const void *bytes, size_t size, h5ckpt_error **err)
{
    h5ckpt_status status = size > BUFFER_BYTES - packer->n_out ? flush(packer, err) : H5CKPT_OK;
    memcpy(packer->out + packer->n_out, bytes, size);
    packer->n_out += size;
    return status;
}

/* Passes on the tensor's next `size` logical bytes, which it has. */
static h5ckpt_status put_next(struct packer *packer, uint64_t size, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    while (!status && size) {
        if (packer->n_taken == packer->n_in) {
            packer->n_taken = 0;
            packer->n_in = hc_min(packer->write.entry->size - packer->fetched, BUFFER_BYTES);
            status = hc_fetch(&packer->save->source, &packer->write, packer->fetched, packer->in,
                              packer->n_in, err);
            packer->fetched += packer->n_in;
        }
        size_t part = hc_min(size, packer->n_in - packer->n_taken);
        if (!status)
            status = put(packer, packer->in + packer->n_taken, part, err);
        packer->n_taken += part;
        size -= part;
    }
    return status;
}

static h5ckpt_status misfit(const struct packer *packer, h5ckpt_error **err)
{
    return hc_fail(err, H5CKPT_ERR_FORMAT, "%s: the lengths of its strings do not add up to its size",
                   hc_key_label(packer->write.entry).text);
}

static uint64_t bytes_left(const struct packer *packer)
{
    return packer->write.entry->size - packer->fetched + packer->n_in - packer->n_taken;
}

static h5ckpt_status put_string(struct packer *packer, uint64_t length, h5ckpt_error **err)
{
    if (length > bytes_left(packer))
        return misfit(packer, err);
    if (length > UINT32_MAX)
        return hc_fail(err, H5CKPT_ERR_LIMIT,
                       "%s has a string of %" PRIu64 " bytes; TF.js's limit is %" PRIu32,
                       hc_key_label(packer->write.entry).text, length, UINT32_MAX);
    h5ckpt_status status = put(packer, &(uint32_t){(uint32_t)length}, sizeof(uint32_t), err);
    return status ? status : put_next(packer, length, err);
}

static h5ckpt_status put_string_array(struct packer *packer, h5ckpt_error **err)
{
    uint64_t count = h5ckpt_entry_elements(packer->write.entry);
    h5ckpt_status status = H5CKPT_OK;
    for (uint64_t i = 0; !status && i < count; i++) {
        if (i % LENGTHS_AT_ONCE == 0)
            status = hc_fetch(&packer->save->source, &packer->write, i * sizeof(uint64_t), packer->lengths,
                              hc_min(count - i, LENGTHS_AT_ONCE) * sizeof(uint64_t), err);
        if (!status)
            status = put_string(packer, packer->lengths[i % LENGTHS_AT_ONCE], err);
    }
    return status || !bytes_left(packer) ? status : misfit(packer, err);
}

static h5ckpt_status put_tensor(struct packer *packer, struct hc_write write, h5ckpt_error **err)
{
    const h5ckpt_entry *entry = write.entry;
    packer->write = write;
    packer->fetched = hc_entry_lengths_size(entry);
    if (entry->dtype != H5CKPT_STRING)
        return put_next(packer, entry->size, err);
    return entry->rank ? put_string_array(packer, err) : put_string(packer, entry->size, err);
}

h5ckpt_status hc_tfjs_pack(struct hc_save *save, const struct hc_tfjs_shards *shards, h5ckpt_error **err)
{
    struct packer *packer = hc_array(1, sizeof *packer);
    if (!packer)
        return hc_nomem(err);
    packer->save = save;
    packer->shards = shards;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < shards->count; i++)
        status = put_tensor(packer, save->writes[shards->first + i], err);
    if (!status)
        status = flush(packer, err);
    if (packer->sink.folder)
        status = hc_sink_close(&packer->sink, status, err);
    free(packer);
    return status;
}

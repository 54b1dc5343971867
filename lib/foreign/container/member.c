#include "foreign/container/member.h"

#include "base/error.h"
#include "codec/crc32.h"

#include <stdlib.h>
#include <string.h>

enum { VERIFIED_AT_ONCE = 256 << 10, MOST_PADDING = 10 << 10 };

/* The caller holds the cache's lock. A range may be checked after one load and delivered after another. */
static h5ckpt_status load(const h5ckpt_file *file, struct hc_range range, struct hc_cache *cache,
                          struct hc_cached **run, h5ckpt_error **err)
{
    const uint64_t key[HC_CACHE_KEY_WORDS] = {range.file, range.packing, range.address, range.stored_size,
                                              range.packing == HC_ZSTD ? 0 : range.size};
    *run = hc_cache_find(cache, key, range.stored_size);
    if (!*run || (*run)->bytes)
        return *run ? H5CKPT_OK : hc_nomem(err);
    char *bytes;
    uint64_t size;
    h5ckpt_status status = hc_file_guard(file, range.file, range.address, range.stored_size, err);
    if (!status)
        status = hc_unpack(file, range, &bytes, &size, err);
    if (!status)
        hc_cache_fill(cache, *run, bytes, size);
    return status;
}

static bool lies_plain(const struct hc_member *member)
{
    return !member->memory && member->range.packing == HC_STORED;
}

h5ckpt_status hc_member_at(const h5ckpt_file *file, struct hc_range range, struct hc_member *member,
                           h5ckpt_error **err)
{
    uint64_t available = hc_stored_size(file, range.file);
    if (range.address > available || range.stored_size > available - range.address)
        return hc_fail(err, H5CKPT_ERR_CHECKSUM,
                       "%s is truncated: expected %" PRIu64 " bytes at %" PRIu64 ", but it has %" PRIu64
                       " in all",
                       hc_stored_name(file, range.file), range.stored_size, range.address, available);
    h5ckpt_status status = H5CKPT_OK;
    if (range.packing == HC_ZSTD) {
        struct hc_cached *run;
        status = load(file, range, hc_file_lock_cache(file), &run, err);
        range.size = status ? 0 : run->size;
        hc_file_unlock_cache(file);
    }
    range.size = range.packing == HC_STORED ? range.stored_size : range.size;
    *member = (struct hc_member){range, .size = range.size};
    return status;
}

struct hc_member hc_whole_file(const h5ckpt_file *file, uint32_t number)
{
    uint64_t size = hc_stored_size(file, number);
    return (struct hc_member){{number, HC_STORED, 0, size, size}, .size = size};
}

struct hc_member hc_member_within(const struct hc_member *outer, uint64_t offset, uint64_t size)
{
    if (!lies_plain(outer))
        return (struct hc_member){outer->range, outer->memory, outer->start + offset, size};
    return (struct hc_member){{outer->range.file, HC_STORED, outer->range.address + offset, size, size},
                              .size = size};
}

void hc_member_skip(struct hc_member *member, uint64_t size, uint32_t crc)
{
    struct hc_member rest = hc_member_within(member, size, member->size - size);
    rest.crc = member->crc;
    rest.crc.before = crc;
    rest.has_crc = member->has_crc;
    *member = rest;
}

h5ckpt_status hc_member_lock(const h5ckpt_file *file, const struct hc_member *member, uint64_t taken,
                             const char **bytes, h5ckpt_error **err)
{
    if (member->memory) {
        *bytes = member->memory + member->start;
        return H5CKPT_OK;
    }
    struct hc_cached *run;
    h5ckpt_status status = load(file, member->range, hc_file_lock_cache(file), &run, err);
    if (status)
        return status;
    if (run->size != member->range.size)
        return hc_fail(err, H5CKPT_ERR_CHECKSUM, "%s has changed since it was opened",
                       hc_stored_name(file, member->range.file));
    run->taken += taken;
    *bytes = run->bytes + member->start;
    return H5CKPT_OK;
}

void hc_member_unlock(const h5ckpt_file *file, const struct hc_member *member)
{
    if (!member->memory)
        hc_file_unlock_cache(file);
}

h5ckpt_status hc_member_read(const h5ckpt_file *file, const struct hc_member *member, uint64_t offset,
                             void *buffer, size_t size, h5ckpt_error **err)
{
    if (offset > member->size || size > member->size - offset)
        return hc_fail(err, H5CKPT_ERR_FORMAT,
                       "it is cut short: expected %zu bytes at %" PRIu64 ", but it has %" PRIu64 " in all",
                       size, offset, member->size);
    if (lies_plain(member))
        return hc_file_read(file, member->range.file, member->range.address + offset, buffer, size, err);
    const char *bytes;
    h5ckpt_status status = hc_member_lock(file, member, size, &bytes, err);
    if (!status)
        memcpy(buffer, bytes + offset, size);
    hc_member_unlock(file, member);
    return status;
}

h5ckpt_status hc_member_read_start(const h5ckpt_file *file, const struct hc_member *member, void *buffer,
                                   size_t size, h5ckpt_error **err)
{
    bool can_stop_early = member->range.packing == HC_DEFLATED && !member->start && size < member->size;
    return can_stop_early ? hc_inflate_start(file, member->range, buffer, size, err)
                          : hc_member_read(file, member, 0, buffer, size, err);
}

h5ckpt_status hc_member_check_end(const h5ckpt_file *file, const struct hc_member *member, uint64_t end,
                                  const char *thing, h5ckpt_error **err)
{
    char rest[MOST_PADDING];
    uint64_t size = member->size - hc_min(end, member->size), padding = 0;
    if (size && size <= sizeof rest) {
        h5ckpt_status status = hc_member_read(file, member, end, rest, size, err);
        if (status)
            return status;
        while (padding < size && (!rest[padding] || strchr(" \r\n", rest[padding])))
            padding++;
    }
    return padding == size ? H5CKPT_OK
                           : hc_fail(err, H5CKPT_ERR_FORMAT,
                                     "more was appended, as by saving twice to one handle: expected the end "
                                     "after the %s, at byte %" PRIu64 ", found %" PRIu64 " more bytes",
                                     thing, end, size);
}

h5ckpt_status hc_member_guard(const h5ckpt_file *file, const struct hc_member *member, uint64_t size,
                              h5ckpt_error **err)
{
    if (!member->has_crc || member->memory)
        return H5CKPT_OK;
    return hc_file_guard(file, member->range.file, member->range.address,
                         lies_plain(member) ? hc_min(size, member->size) : member->range.stored_size, err);
}

static h5ckpt_status take_crc(const h5ckpt_file *file, struct hc_member *member, h5ckpt_error **err)
{
    char *buffer = hc_aligned(hc_min(member->size, VERIFIED_AT_ONCE));
    h5ckpt_status status = buffer ? hc_member_guard(file, member, member->size, err) : hc_nomem(err);
    uint32_t crc = member->crc.before;
    for (uint64_t done = 0; !status && done < member->size; done += VERIFIED_AT_ONCE) {
        size_t size = hc_min(member->size - done, VERIFIED_AT_ONCE);
        status = hc_member_read(file, member, done, buffer, size, err);
        if (!status)
            crc = member->crc.is_castagnoli ? hc_crc32c(crc, buffer, size) : hc_crc32(crc, buffer, size);
    }
    free(buffer);
    if (!status) {
        member->found_crc = crc;
        member->has_found_crc = true;
    }
    return status;
}

h5ckpt_status hc_member_verify(const h5ckpt_file *file, struct hc_member *member, h5ckpt_error **err)
{
    if (!member->has_crc)
        return H5CKPT_OK;
    h5ckpt_status status = member->has_found_crc ? H5CKPT_OK : take_crc(file, member, err);
    if (status)
        return status;
    status = hc_crc32_compare(member->crc.after, member->found_crc, err);
    /* A zip archive's member has a name, whereas TensorFlow's has only its place. */
    if (status && member->crc.is_castagnoli)
        hc_error_prefix(err, "%" PRIu64 " bytes at %" PRIu64 " of %s", member->range.stored_size,
                        member->range.address, hc_stored_name(file, member->range.file));
    return status;
}

h5ckpt_status hc_member_hold(const h5ckpt_file *file, struct hc_member *member, char **bytes,
                             h5ckpt_error **err)
{
    *bytes = NULL;
    if (!lies_plain(member))
        return H5CKPT_OK;
    h5ckpt_status status = hc_unpack(file, member->range, bytes, &(uint64_t){0}, err);
    member->memory = *bytes;
    return status;
}

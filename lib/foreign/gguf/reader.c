/* Reads GGUF, whole or split. */
#include "base/error.h"
#include "foreign/gguf/pairs.h"
#include "foreign/gguf/tensors.h"
#include "foreign/readers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_ALIGNMENT = 32, MAX_SPLITS = 99999 };
#define UNSTATED UINT64_MAX

/* Only the version shows the order of bytes. */
static h5ckpt_status read_version(struct hc_gguf_cursor *cursor)
{
    char magic[sizeof HC_GGUF_MAGIC] = "";
    hc_gguf_take(cursor, magic, strlen(HC_GGUF_MAGIC));
    uint64_t version = hc_gguf_number(cursor, sizeof(uint32_t));
    cursor->is_big_endian = version == 3 << 24;
    if (!cursor->status && strcmp(magic, HC_GGUF_MAGIC) != 0)
        return hc_fail(cursor->err, H5CKPT_ERR_FORMAT, "it does not begin as a GGUF file does");
    if (!cursor->status && version != 2 && version != 3 && !cursor->is_big_endian)
        return hc_fail(cursor->err, H5CKPT_ERR_UNSUPPORTED, "expected GGUF version 2 or 3, found %" PRIu64,
                       version);
    return cursor->status;
}

/* `settings` comes with the first split's alignment. The gguf package pads later splits to that without
 * saying so, whereas gguf-split pads them to the default. */
static h5ckpt_status read_header(struct hc_gguf_cursor *cursor, struct hc_gguf_settings *settings,
                                 uint64_t *n_tensors)
{
    cursor->status = read_version(cursor);
    uint64_t count = hc_gguf_number(cursor, sizeof count), n_pairs = hc_gguf_number(cursor, sizeof n_pairs);
    uint64_t firsts = settings->alignment;
    *settings = (struct hc_gguf_settings){UNSTATED};
    for (uint64_t i = 0; !cursor->status && i < n_pairs; i++)
        hc_gguf_read_pair(cursor, cursor->whole->range.file == 0, settings);
    bool is_stated = settings->alignment != UNSTATED;
    uint64_t alignment = settings->alignment = is_stated ? settings->alignment : DEFAULT_ALIGNMENT;
    if (!cursor->status && (!alignment || alignment & (alignment - 1) || alignment > UINT32_MAX))
        return hc_fail(cursor->err, H5CKPT_ERR_FORMAT,
                       "expected an alignment that is a power of two, found %" PRIu64, alignment);
    *n_tensors += count;
    const uint64_t alignments[] = {alignment, is_stated ? alignment : firsts};
    return cursor->status ? cursor->status : hc_gguf_read_tensors(cursor, count, alignments);
}

static h5ckpt_status read_file(h5ckpt_file *file, uint32_t number, struct hc_gguf_settings *settings,
                               uint64_t *n_tensors, h5ckpt_error **err)
{
    struct hc_member whole = hc_whole_file(file, number);
    struct hc_gguf_cursor *cursor = hc_array(1, sizeof *cursor);
    if (!cursor)
        return hc_nomem(err);
    cursor->file = file;
    cursor->err = err;
    cursor->whole = hc_arena_copy(hc_catalog_arena(&file->catalog), &whole, 1, sizeof whole);
    h5ckpt_status status = cursor->whole ? read_header(cursor, settings, n_tensors) : hc_nomem(err);
    free(cursor);
    return status;
}

static struct hc_label ending_of(uint64_t split, uint64_t n_splits)
{
    struct hc_label ending;
    snprintf(ending.text, sizeof ending.text, "-%05" PRIu64 "-of-%05" PRIu64 ".gguf", split + 1, n_splits);
    return ending;
}

static h5ckpt_status read_split(h5ckpt_file *file, uint64_t split, const struct hc_gguf_settings *first,
                                uint64_t *n_tensors, h5ckpt_error **err)
{
    uint32_t number;
    uint64_t n_splits = first->n_splits;
    struct hc_gguf_settings own = {first->alignment};
    h5ckpt_status status = hc_file_add_namesake(file, ending_of(0, n_splits).text,
                                                ending_of(split, n_splits).text, &number, err);
    if (status)
        return status;
    status = read_file(file, number, &own, n_tensors, err);
    if (!status && (own.split_number != split || own.n_splits != n_splits))
        status = hc_fail(err, H5CKPT_ERR_FORMAT,
                         "expected split %" PRIu64 " of %" PRIu64 ", found %" PRIu64 " of %" PRIu64,
                         split + 1, n_splits, own.split_number + 1, own.n_splits);
    if (status)
        hc_error_prefix(err, "%s", hc_stored_name(file, number));
    return status;
}

h5ckpt_status hc_read_gguf(const struct hc_probe *probe, h5ckpt_error **err)
{
    struct hc_gguf_settings first = {DEFAULT_ALIGNMENT};
    uint64_t n_tensors = 0;
    h5ckpt_status status = read_file(probe->file, 0, &first, &n_tensors, err);
    if (status)
        return status;
    if (first.split_number || first.n_splits > MAX_SPLITS)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "it is split %" PRIu64 " of %" PRIu64 "; open the first",
                       first.split_number + 1, first.n_splits);
    for (uint64_t split = 1; !status && split < first.n_splits; split++)
        status = read_split(probe->file, split, &first, &n_tensors, err);
    if (!status && first.n_splits > 1 && n_tensors != first.n_tensors_in_all)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "expected %" PRIu64 " tensors in all splits, found %" PRIu64,
                       first.n_tensors_in_all, n_tensors);
    return status ? status : hc_catalog_finish(&probe->file->catalog, HC_BREADTH_FIRST_IDS, err);
}

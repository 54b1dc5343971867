#include "foreign/gguf/pairs.h"

#include "base/dtype.h"
#include "base/error.h"
#include "foreign/container/array.h"
#include "foreign/container/flat.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_NESTING = 32 };

/* Elements of one type, or with H5CKPT_DTYPE_NONE arrays. */
struct element_run {
    h5ckpt_dtype dtype;
    uint64_t count;
};

static h5ckpt_dtype read_type(struct hc_gguf_cursor *cursor)
{
    static const h5ckpt_dtype dtypes[] = {
        H5CKPT_U8,   H5CKPT_I8,     H5CKPT_U16,        H5CKPT_I16, H5CKPT_U32, H5CKPT_I32, H5CKPT_F32,
        H5CKPT_BOOL, H5CKPT_STRING, H5CKPT_DTYPE_NONE, H5CKPT_U64, H5CKPT_I64, H5CKPT_F64};
    uint64_t type = hc_gguf_number(cursor, sizeof(uint32_t));
    if (type < HC_COUNT(dtypes))
        return dtypes[type];
    cursor->status = hc_fail(cursor->err, H5CKPT_ERR_FORMAT,
                             "the metadata '%s' has the unknown type %" PRIu64, cursor->name, type);
    return H5CKPT_U8;
}

static struct element_run read_array_head(struct hc_gguf_cursor *cursor)
{
    h5ckpt_dtype dtype = read_type(cursor);
    return (struct element_run){dtype, hc_gguf_number(cursor, sizeof(uint64_t))};
}

static void skip_bytes(struct hc_gguf_cursor *cursor, uint64_t count, size_t size)
{
    if (hc_gguf_expect(cursor, count, size))
        cursor->position += count * size;
}

static void skip_values(struct hc_gguf_cursor *cursor, struct element_run outermost)
{
    struct element_run runs[MAX_NESTING] = {outermost};
    for (size_t depth = 1; depth && !cursor->status;) {
        struct element_run *run = &runs[depth - 1];
        if (!run->count || (run->dtype && run->dtype != H5CKPT_STRING)) {
            skip_bytes(cursor, run->count, hc_max(h5ckpt_dtype_size(run->dtype), 1));
            depth--;
            continue;
        }
        run->count--;
        if (run->dtype)
            skip_bytes(cursor, hc_gguf_number(cursor, sizeof(uint64_t)), 1);
        else if (depth < MAX_NESTING)
            runs[depth++] = read_array_head(cursor);
        else
            cursor->status =
                hc_fail(cursor->err, H5CKPT_ERR_LIMIT, "the metadata '%s' nests arrays more than %d deep",
                        cursor->name, MAX_NESTING);
    }
}

/* The strings lie from `start` to the cursor, each after its length. */
static h5ckpt_status place_strings(struct hc_gguf_cursor *cursor, h5ckpt_entry *entry, uint64_t start)
{
    uint64_t room = cursor->position - start, size = hc_entry_lengths_size(entry);
    char *bytes = hc_arena_array(hc_catalog_arena(&cursor->file->catalog), room, 1);
    if (!bytes)
        return hc_nomem(cursor->err);
    cursor->position = start;
    for (uint64_t i = 0; !cursor->status && i < h5ckpt_entry_elements(entry); i++) {
        uint64_t length = hc_gguf_number(cursor, sizeof length);
        if (length > room - size)
            return hc_fail(cursor->err, H5CKPT_ERR_CHECKSUM, "the file changed while it was being opened");
        memcpy(bytes + i * sizeof length, &length, entry->rank * sizeof length);
        hc_gguf_take(cursor, bytes + size, length);
        size += length;
    }
    return cursor->status ? cursor->status : hc_values_place(entry, (h5ckpt_bytes){bytes, size}, cursor->err);
}

static h5ckpt_status list_pair(struct hc_gguf_cursor *cursor, struct element_run run, size_t rank,
                               uint64_t start)
{
    char *key = hc_format("metadata.%s", cursor->name);
    h5ckpt_entry *entry;
    h5ckpt_status status =
        key ? hc_flat_add(&cursor->file->catalog, key, '.', run.dtype, rank, &run.count, &entry, cursor->err)
            : hc_nomem(cursor->err);
    free(key);
    if (status)
        return status;
    if (!run.dtype)
        return hc_entry_set_problem(entry, H5CKPT_ERR_UNSUPPORTED, cursor->err, "it is an array of arrays");
    if (run.dtype == H5CKPT_STRING)
        return place_strings(cursor, entry, start);
    struct hc_stored_array array = {cursor->whole,        start, run.dtype, rank, entry->shape, NULL,
                                    cursor->is_big_endian};
    return hc_array_place(entry, &array, cursor->err);
}

static uint64_t *setting_named(const char *name, struct hc_gguf_settings *settings)
{
    return !strcmp(name, "general.alignment")     ? &settings->alignment
           : !strcmp(name, "split.no")            ? &settings->split_number
           : !strcmp(name, "split.count")         ? &settings->n_splits
           : !strcmp(name, "split.tensors.count") ? &settings->n_tensors_in_all
                                                  : NULL;
}

void hc_gguf_read_pair(struct hc_gguf_cursor *cursor, bool is_listed, struct hc_gguf_settings *settings)
{
    hc_gguf_name(cursor);
    struct element_run run = {read_type(cursor), 1};
    size_t rank = !run.dtype;
    if (rank)
        run = read_array_head(cursor);
    uint64_t start = cursor->position, *setting = setting_named(cursor->name, settings);
    if (setting && !rank && hc_dtype_family(run.dtype) == HC_INTEGER)
        *setting = hc_gguf_number(cursor, h5ckpt_dtype_size(run.dtype));
    else if (setting && !cursor->status)
        cursor->status =
            hc_fail(cursor->err, H5CKPT_ERR_FORMAT, "the metadata '%s' is no integer", cursor->name);
    else
        skip_values(cursor, run);
    if (!cursor->status && is_listed)
        cursor->status = list_pair(cursor, run, rank, start);
}

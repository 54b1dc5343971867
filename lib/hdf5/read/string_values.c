#include "hdf5/read/string_values.h"

#include <string.h>

enum { BYTES_PER_RUN = 256 << 10, BYTES_PER_MARK = 4096, LENGTH_BYTES = sizeof(uint64_t) };

/* Goes through a dataset's elements. */
struct cursor {
    struct hc_reader *reader;
    const struct hc_values *values;
    uint64_t next;
    struct hc_run run;
    const char *item;
    uint64_t length;
};

static uint64_t strings_per_mark(const struct hc_values *values)
{
    return hc_ceil_div(BYTES_PER_MARK, values->element.size);
}

static h5ckpt_status advance(struct cursor *cursor, h5ckpt_error **err)
{
    const struct hc_values *values = cursor->values;
    if (cursor->next == values->count)
        return hc_fail(err, H5CKPT_ERR_CHECKSUM, "the strings have changed since the file was opened");
    if (!cursor->run.count) {
        uint64_t count =
            hc_min(values->count - cursor->next, hc_ceil_div(BYTES_PER_RUN, values->element.size));
        h5ckpt_status status =
            hc_slab_get(cursor->reader, values, NULL, cursor->next, count, &cursor->run, err);
        if (status)
            return status;
    }
    cursor->item = cursor->run.items;
    cursor->length = hc_string_length(&values->element, cursor->item);
    cursor->run.items += values->element.size;
    cursor->run.count--;
    cursor->next++;
    return H5CKPT_OK;
}

h5ckpt_status hc_strings_measure(struct hc_reader *reader, const struct hc_values *values,
                                 struct hc_arena *arena, struct hc_string_sizes *sizes, h5ckpt_error **err)
{
    struct hc_container *h5 = &reader->h5;
    h5ckpt_status status =
        hc_container_spend(h5, HC_BUDGET_STRINGS, values->count, values->element.size + LENGTH_BYTES, err);
    if (status)
        return status;
    uint64_t per_mark = strings_per_mark(values);
    uint64_t *marks = hc_arena_array(arena, hc_ceil_div(values->count, per_mark), sizeof *marks);
    if (!marks)
        return hc_nomem(err);
    *sizes = (struct hc_string_sizes){0, marks};
    for (struct cursor cursor = {reader, values}; !status && cursor.next < values->count;) {
        if (cursor.next % per_mark == 0)
            marks[cursor.next / per_mark] = sizes->total;
        status = advance(&cursor, err);
        if (!status && values->element.form == HC_HEAP_STRING) {
            status = cursor.length > hc_stored_size(h5->file, 0)
                         ? hc_fail(err, H5CKPT_ERR_FORMAT, "a string is longer than the file")
                         : hc_container_spend(h5, HC_BUDGET_STRINGS, cursor.length, 1, err);
        }
        sizes->total += cursor.length;
    }
    hc_slab_drop(reader, values, NULL);
    return status;
}

h5ckpt_status hc_strings_read_lengths(struct hc_reader *reader, const struct hc_values *values,
                                      uint64_t offset, char *out, size_t size, h5ckpt_error **err)
{
    struct cursor cursor = {reader, values, offset / LENGTH_BYTES};
    for (size_t done = 0, skipped = offset % LENGTH_BYTES; done < size; skipped = 0) {
        h5ckpt_status status = advance(&cursor, err);
        if (status)
            return status;
        size_t taken = hc_min(LENGTH_BYTES - skipped, size - done);
        memcpy(out + done, (const char *)&cursor.length + skipped, taken);
        done += taken;
    }
    return H5CKPT_OK;
}

h5ckpt_status hc_strings_read_bytes(struct hc_reader *reader, const struct hc_values *values,
                                    const struct hc_string_sizes *sizes, uint64_t offset, char *out,
                                    size_t size, h5ckpt_error **err)
{
    uint64_t per_mark = strings_per_mark(values);
    uint64_t mark =
        hc_last_at_most(sizes->marks, hc_ceil_div(values->count, per_mark), sizeof *sizes->marks, offset);
    struct cursor cursor = {reader, values, mark * per_mark};
    h5ckpt_status status = H5CKPT_OK;
    for (uint64_t start = sizes->marks[mark], done = 0; !status && done < size; start += cursor.length) {
        status = advance(&cursor, err);
        uint64_t skipped = offset + done - start;
        if (status || skipped >= cursor.length)
            continue;
        size_t taken = hc_min(cursor.length - skipped, size - done);
        status = hc_string_read(&reader->h5, &values->element, cursor.item, skipped, out + done, taken, err);
        done += taken;
    }
    return status;
}

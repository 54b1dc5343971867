#include "slice.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* What the library reads and checks at the least. */
enum { BLOCK_BYTES = 16 << 10 };

/* One item between commas: up to three numbers between colons. */
struct item {
    int64_t numbers[3];
    bool is_given[3], is_ellipsis;
    size_t colons;
};

static const char *after_spaces(const char *text)
{
    return text + strspn(text, " \t");
}

/* Returns where it ends. A number that overflows is clamped, as any bound of a slice is. */
static const char *parse_item(const char *text, struct item *item)
{
    *item = (struct item){.is_ellipsis = !strncmp(after_spaces(text), "...", 3)};
    if (item->is_ellipsis)
        return after_spaces(after_spaces(text) + 3);
    for (;; text++, item->colons++) {
        char *end;
        int64_t number = strtoimax(text, &end, 10);
        item->numbers[item->colons] = number < -INT64_MAX ? -INT64_MAX : number;
        item->is_given[item->colons] = end != text;
        text = after_spaces(end);
        if (*text != ':' || item->colons == 2)
            return text;
    }
}

static int64_t bound_of(const struct item *item, size_t which, int64_t length, int64_t step)
{
    int64_t lowest = step < 0 ? -1 : 0, highest = step < 0 ? length - 1 : length;
    if (!item->is_given[which])
        return (which == 0) == (step > 0) ? lowest : highest;
    int64_t bound = item->numbers[which] + (item->numbers[which] < 0 ? length : 0);
    return bound < lowest ? lowest : bound > highest ? highest : bound;
}

static bool apply(const struct item *item, size_t axis, int64_t length, struct slice *slice)
{
    int64_t index = item->numbers[0], step = item->is_given[2] ? item->numbers[2] : 1;
    if (!item->colons && (index < -length || index >= length)) {
        complain("index %" PRId64 " is out of bounds for axis %zu, of %" PRId64, index, axis, length);
        return false;
    }
    if (!item->colons) {
        slice->ranges[axis] = (struct range){(uint64_t)(index < 0 ? index + length : index), 1, 1};
        return true;
    }
    if (!step) {
        complain("a slice's step cannot be 0");
        return false;
    }
    int64_t start = bound_of(item, 0, length, step),
            span = (bound_of(item, 1, length, step) - start) * (step < 0 ? -1 : 1);
    uint64_t count = span > 0 ? (uint64_t)((span - 1) / llabs(step) + 1) : 0;
    slice->ranges[axis] = (struct range){(uint64_t)start, count, count > 1 ? step : 1};
    slice->shape[slice->rank++] = count;
    slice->elements *= count;
    return true;
}

/* Returns how many there are, or SIZE_MAX if the text is no index for that many axes. */
static size_t parse_items(const char *text, size_t rank, struct item *items)
{
    size_t count = 0, ellipses = 0;
    while (*after_spaces(text) && count <= rank) {
        struct item *item = &items[count++];
        text = parse_item(text, item);
        ellipses += item->is_ellipsis;
        if ((*text && *text++ != ',') || !(item->is_ellipsis || item->colons || item->is_given[0]))
            return SIZE_MAX;
    }
    if (*after_spaces(text) || !count || ellipses > 1 || count - ellipses > rank)
        return SIZE_MAX;
    if (!ellipses)
        items[count++] = (struct item){.is_ellipsis = true};
    return count;
}

bool slice_parse(const char *text, const h5ckpt_entry *entry, struct slice *slice)
{
    struct item items[H5CKPT_MAX_RANK + 2];
    size_t rank = h5ckpt_entry_rank(entry), count = parse_items(text, rank, items), axis = 0;
    if (count == SIZE_MAX) {
        complain("[%s] is no index of %s: expected, for at most each axis, a number or start:stop:step", text,
                 type_label(entry).text);
        return false;
    }
    *slice = (struct slice){.elements = 1};
    bool fits = true;
    for (const struct item *item = items; item < items + count; item++) {
        for (size_t left = item->is_ellipsis ? rank + 1 - count : 1; fits && left; left--, axis++)
            fits = apply(item->is_ellipsis ? &(struct item){.colons = 1} : item, axis,
                         (int64_t)h5ckpt_entry_shape(entry)[axis], slice);
    }
    return fits;
}

/* A run of the slice's elements, and the box of the tensor around them. */
struct tile {
    struct range ranges[H5CKPT_MAX_RANK];
    uint64_t offset[H5CKPT_MAX_RANK], extent[H5CKPT_MAX_RANK];
    uint64_t elements, box_elements;
};

/* From the last axis on, a tile takes all that is left of one while its box stays small, and while the steps
 * skip no whole block. */
static void choose_tile(const struct slice *slice, const h5ckpt_entry *entry, uint64_t first,
                        struct tile *tile)
{
    uint64_t row_bytes = h5ckpt_dtype_size(h5ckpt_entry_dtype(entry));
    bool may_grow = true;
    tile->elements = tile->box_elements = 1;
    for (size_t axis = h5ckpt_entry_rank(entry); axis--; row_bytes *= h5ckpt_entry_shape(entry)[axis]) {
        struct range range = slice->ranges[axis];
        uint64_t done = first % range.count, stride = (uint64_t)llabs(range.step), count = 1;
        first /= range.count;
        if (may_grow && (stride - 1) * row_bytes < BLOCK_BYTES) {
            uint64_t most = (CHUNK_ELEMENTS / tile->box_elements - 1) / stride + 1;
            count = range.count - done < most ? range.count - done : most;
        }
        may_grow &= count == range.count;
        tile->ranges[axis] = (struct range){range.start + done * (uint64_t)range.step, count, range.step};
        tile->extent[axis] = (count - 1) * stride + 1;
        tile->offset[axis] = tile->ranges[axis].start - (range.step < 0 ? tile->extent[axis] - 1 : 0);
        tile->elements *= count;
        tile->box_elements *= tile->extent[axis];
    }
}

static uint64_t position_in_box(const struct tile *tile, size_t rank, uint64_t element)
{
    uint64_t position = 0;
    for (uint64_t axis = rank, row = 1; axis--;
         element /= tile->ranges[axis].count, row *= tile->extent[axis]) {
        struct range range = tile->ranges[axis];
        position += row * (range.start + element % range.count * (uint64_t)range.step - tile->offset[axis]);
    }
    return position;
}

enum outcome slice_fill(const struct slice *slice, struct reader *reader, uint64_t first)
{
    reader->count = 0;
    if (!slice->elements)
        return FINE;
    struct tile tile;
    choose_tile(slice, reader->entry, first, &tile);
    size_t size = h5ckpt_dtype_size(reader->dtype), rank = h5ckpt_entry_rank(reader->entry);
    h5ckpt_tensor box = {.struct_size = sizeof box,
                         .dtype = reader->dtype,
                         .rank = (uint32_t)rank,
                         .shape = h5ckpt_entry_shape(reader->entry),
                         .offset = rank ? tile.offset : NULL,
                         .extent = rank ? tile.extent : NULL,
                         .data = allocate(tile.box_elements, size)};
    h5ckpt_restore_options options = {.struct_size = sizeof options, .flags = H5CKPT_ALLOW_CAST};
    h5ckpt_error *error = NULL;
    enum outcome outcome =
        outcome_of(h5ckpt_read_tensor(reader->file, reader->key, &box, &options, &error), &error);
    if (!reader->data)
        reader->data = allocate(CHUNK_ELEMENTS, size);
    for (; !outcome && reader->count < tile.elements; reader->count++)
        memcpy((char *)reader->data + reader->count * size,
               (char *)box.data + position_in_box(&tile, rank, reader->count) * size, size);
    free(box.data);
    return outcome;
}

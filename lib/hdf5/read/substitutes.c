#include "hdf5/read/substitutes.h"

#include <stdlib.h>
#include <string.h>

static size_t first_ending_after(const struct hc_substitutes *substitutes, uint64_t offset)
{
    const struct hc_substitute *ranges = substitutes->ranges.items;
    if (!substitutes->ranges.count)
        return 0;
    size_t last = hc_last_at_most(&ranges->offset, substitutes->ranges.count, sizeof *ranges, offset);
    return last + (ranges[last].offset + ranges[last].size <= offset);
}

bool hc_substitutes_add(struct hc_substitutes *substitutes, uint64_t offset, const char *bytes, size_t size)
{
    size_t position = first_ending_after(substitutes, offset), n_later = substitutes->ranges.count - position;
    if (n_later && substitutes->ranges.items[position].offset < offset + size)
        return true;
    struct hc_substitute range = {offset, size, hc_arena_copy(&substitutes->arena, bytes, size, 1)};
    if (!range.bytes || !HC_APPEND(&substitutes->ranges, range))
        return false;
    struct hc_substitute *place = substitutes->ranges.items + position;
    memmove(place + 1, place, n_later * sizeof range);
    *place = range;
    return true;
}

bool hc_substitutes_note(struct hc_substitutes *substitutes, uint64_t object, h5ckpt_bytes name,
                         h5ckpt_status cause)
{
    struct hc_hidden_attribute hidden = {object, hc_arena_text(&substitutes->arena, name.data, name.size),
                                         cause};
    return hidden.name && HC_APPEND(&substitutes->attributes, hidden) &&
           (hc_map_find(&substitutes->first_attributes, &object, sizeof object, NULL) ||
            hc_map_add(&substitutes->first_attributes, &object, sizeof object,
                       substitutes->attributes.count - 1));
}

void hc_substitutes_apply(const struct hc_substitutes *substitutes, uint64_t offset, char *bytes, size_t size)
{
    for (size_t i = first_ending_after(substitutes, offset);
         i < substitutes->ranges.count && substitutes->ranges.items[i].offset < offset + size; i++) {
        struct hc_substitute range = substitutes->ranges.items[i];
        uint64_t start = hc_max(offset, range.offset), end = hc_min(offset + size, range.offset + range.size);
        memcpy(bytes + (start - offset), range.bytes + (start - range.offset), end - start);
    }
}

size_t hc_substitutes_hidden(const struct hc_substitutes *substitutes, uint64_t object,
                             const struct hc_hidden_attribute **first)
{
    size_t position, count = 0;
    if (!hc_map_find(&substitutes->first_attributes, &object, sizeof object, &position))
        return 0;
    *first = substitutes->attributes.items + position;
    while (position + count < substitutes->attributes.count && (*first)[count].object == object)
        count++;
    return count;
}

void hc_substitutes_free(struct hc_substitutes *substitutes)
{
    free(substitutes->ranges.items);
    free(substitutes->attributes.items);
    hc_map_free(&substitutes->first_attributes);
    hc_arena_free(&substitutes->arena);
    *substitutes = (struct hc_substitutes){0};
}

#include "base/box.h"

#include "base/memory.h"

#include <inttypes.h>
#include <stdio.h>

const uint64_t hc_origin[H5CKPT_MAX_RANK] = {0};

bool hc_box_fits(size_t rank, struct hc_box box, const uint64_t *shape)
{
    for (size_t axis = 0; axis < rank; axis++) {
        if (box.offset[axis] > shape[axis] || box.extent[axis] > shape[axis] - box.offset[axis])
            return false;
    }
    return true;
}

bool hc_box_equal(size_t rank, struct hc_box a, struct hc_box b)
{
    for (size_t axis = 0; axis < rank; axis++) {
        if (a.offset[axis] != b.offset[axis] || a.extent[axis] != b.extent[axis])
            return false;
    }
    return true;
}

bool hc_box_intersect(size_t rank, struct hc_box a, struct hc_box b, struct hc_box_buffer *common)
{
    for (size_t axis = 0; axis < rank; axis++) {
        uint64_t start = hc_max(a.offset[axis], b.offset[axis]);
        uint64_t end = hc_min(a.offset[axis] + a.extent[axis], b.offset[axis] + b.extent[axis]);
        if (start >= end)
            return false;
        common->offset[axis] = start;
        common->extent[axis] = end - start;
    }
    return true;
}

uint64_t hc_box_next_run(size_t rank, struct hc_box whole, uint64_t first, uint64_t count,
                         struct hc_box_buffer *run)
{
    uint64_t elements = 1;
    bool inner_axes_whole = true;
    for (size_t axis = rank; axis-- > 0;) {
        uint64_t index = first % whole.extent[axis];
        first /= whole.extent[axis];
        run->offset[axis] = whole.offset[axis] + index;
        run->extent[axis] = inner_axes_whole ? hc_min(whole.extent[axis] - index, count / elements) : 1;
        inner_axes_whole &= run->extent[axis] == whole.extent[axis];
        elements *= run->extent[axis];
    }
    return elements;
}

uint64_t hc_box_position(size_t rank, struct hc_box whole, const uint64_t *index)
{
    uint64_t position = 0;
    for (size_t axis = 0; axis < rank; axis++)
        position = position * whole.extent[axis] + index[axis] - whole.offset[axis];
    return position;
}

bool hc_box_is_run(size_t rank, struct hc_box whole, struct hc_box inner, uint64_t *first)
{
    bool is_within_row = true; /* all axes so far have one index */
    for (size_t axis = 0; axis < rank; axis++) {
        if (inner.offset[axis] < whole.offset[axis] ||
            inner.offset[axis] + inner.extent[axis] > whole.offset[axis] + whole.extent[axis] ||
            (!is_within_row && inner.extent[axis] != whole.extent[axis]))
            return false;
        is_within_row &= inner.extent[axis] == 1;
    }
    *first = hc_box_position(rank, whole, inner.offset);
    return true;
}

uint64_t hc_box_count_before(size_t rank, struct hc_box whole, struct hc_box inner, uint64_t position)
{
    uint64_t before = 0, slab = 1;
    for (size_t axis = rank; axis-- > 0;) {
        uint64_t index = whole.offset[axis] + position % whole.extent[axis];
        position /= whole.extent[axis];
        if (index < inner.offset[axis])
            before = 0;
        else if (index - inner.offset[axis] >= inner.extent[axis])
            before = inner.extent[axis] * slab;
        else
            before += (index - inner.offset[axis]) * slab;
        slab *= inner.extent[axis];
    }
    return position ? slab : before;
}

struct hc_label hc_box_label(size_t rank, struct hc_box box)
{
    struct hc_label label = {"["};
    size_t length = 1;
    for (size_t axis = 0; axis < rank && length + 48 < sizeof label.text; axis++)
        length += (size_t)snprintf(label.text + length, sizeof label.text - length, "%s%" PRIu64 ":%" PRIu64,
                                   axis ? "," : "", box.offset[axis], box.offset[axis] + box.extent[axis]);
    label.text[length] = ']';
    return label;
}

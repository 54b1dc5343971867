/* N-dimensional boxes of a tensor. */
#ifndef HC_BASE_BOX_H
#define HC_BASE_BOX_H

#include "base/text.h"

struct hc_box {
    const uint64_t *offset, *extent;
};

/* Room for a box that is computed. */
struct hc_box_buffer {
    uint64_t offset[H5CKPT_MAX_RANK], extent[H5CKPT_MAX_RANK];
};

/* The offset of every whole tensor. */
extern const uint64_t hc_origin[H5CKPT_MAX_RANK];

static inline struct hc_box hc_box_of(const struct hc_box_buffer *buffer)
{
    return (struct hc_box){buffer->offset, buffer->extent};
}

bool hc_box_fits(size_t rank, struct hc_box box, const uint64_t *shape);
bool hc_box_equal(size_t rank, struct hc_box a, struct hc_box b);
/* False if they share no element. */
bool hc_box_intersect(size_t rank, struct hc_box a, struct hc_box b, struct hc_box_buffer *common);

/* A run of elements in C order is a few boxes. Gives the largest that starts at element `first` of `whole`
 * and has at most `count` (1 or more) elements, and returns how many it has. */
uint64_t hc_box_next_run(size_t rank, struct hc_box whole, uint64_t first, uint64_t count,
                         struct hc_box_buffer *run);
/* The number, in the C order of `whole`, of the element at `index`. */
uint64_t hc_box_position(size_t rank, struct hc_box whole, const uint64_t *index);
/* Whether `inner`, which is not empty, is one run of the elements of `whole`. If so, *first is where it
 * starts. */
bool hc_box_is_run(size_t rank, struct hc_box whole, struct hc_box inner, uint64_t *first);
/* How many elements of `inner` come before element `position` of `whole`, which contains it. */
uint64_t hc_box_count_before(size_t rank, struct hc_box whole, struct hc_box inner, uint64_t position);

/* "[0:4,8:16]" */
struct hc_label hc_box_label(size_t rank, struct hc_box box);

#endif

#include "restore/footprint.h"

#include <stdlib.h>

bool hc_footprint_of(struct hc_window window, struct hc_footprint *footprint)
{
    size_t axes[H5CKPT_MAX_RANK],
        n_moving = hc_axes_by_stride(window.rank, window.box.extent, window.view->strides, axes);
    uint64_t span = h5ckpt_dtype_size(window.dtype);
    footprint->low = (uintptr_t)window.view->data;
    footprint->run_size = span;
    footprint->n_runs = 1;
    footprint->n_axes = 0;
    bool nested = true;
    for (size_t i = 0; i < n_moving; i++) {
        uint64_t count = window.box.extent[axes[i]], stride = (uint64_t)llabs(window.view->strides[axes[i]]);
        nested &= stride >= span;
        if (window.view->strides[axes[i]] < 0)
            footprint->low -= (count - 1) * stride;
        if (!footprint->n_axes && stride == span) {
            footprint->run_size *= count;
        } else {
            footprint->counts[footprint->n_axes] = count;
            footprint->strides[footprint->n_axes++] = stride;
            footprint->n_runs *= count;
        }
        span += (count - 1) * stride;
    }
    footprint->high = footprint->low + span;
    return nested;
}

bool hc_footprint_holds(const struct hc_footprint *footprint, uintptr_t address)
{
    if (address < footprint->low)
        return false;
    uint64_t rest = address - footprint->low;
    for (size_t axis = footprint->n_axes; axis-- > 0; rest %= footprint->strides[axis]) {
        if (rest / footprint->strides[axis] >= footprint->counts[axis])
            return false;
    }
    return rest < footprint->run_size;
}

/* A footprint's place in the merge. */
struct cursor {
    uintptr_t address;
    uint64_t run;
    size_t owner;
};

static int by_address(const void *a, const void *b)
{
    return hc_order(((const struct cursor *)a)->address, ((const struct cursor *)b)->address);
}

/* The fields of an array of structs, or a matrix's columns, repeat with one period. If they keep apart within
 * it, their millions of runs need no look. */
static bool apart_in_each_period(const struct hc_footprint *footprints, size_t count, struct cursor *phases)
{
    uint64_t period = footprints->n_axes ? footprints->strides[footprints->n_axes - 1] : 0;
    for (size_t i = 0; i < count; i++) {
        const struct hc_footprint *one = &footprints[i];
        if (!period || !one->n_axes || one->strides[one->n_axes - 1] != period)
            return false;
        phases[i] = (struct cursor){one->low % period,
                                    one->high - one->low - (one->counts[one->n_axes - 1] - 1) * period, i};
    }
    qsort(phases, count, sizeof *phases, by_address);
    for (size_t i = 0; i < count; i++) {
        if (phases[i].address + phases[i].run >
            (i + 1 < count ? phases[i + 1].address : phases[0].address + period))
            return false;
    }
    return true;
}

static uintptr_t address_of_run(const struct hc_footprint *footprint, uint64_t run)
{
    uintptr_t address = footprint->low;
    for (size_t axis = 0; axis < footprint->n_axes; run /= footprint->counts[axis++])
        address += run % footprint->counts[axis] * footprint->strides[axis];
    return address;
}

static void sift_down(struct cursor *heap, size_t count)
{
    struct cursor moving = heap[0];
    size_t place = 0;
    for (size_t child = 1; child < count; place = child, child = 2 * child + 1) {
        child += child + 1 < count && heap[child + 1].address < heap[child].address;
        if (heap[child].address >= moving.address)
            break;
        heap[place] = heap[child];
    }
    heap[place] = moving;
}

/* Visits all runs by rising address. A sorted array is a heap already. */
static bool runs_overlap(const struct hc_footprint *footprints, size_t count, struct cursor *heap,
                         size_t pair[2])
{
    for (size_t i = 0; i < count; i++)
        heap[i] = (struct cursor){footprints[i].low, 0, i};
    for (uintptr_t covered = 0; count; sift_down(heap, count)) {
        const struct hc_footprint *footprint = &footprints[heap->owner];
        pair[1] = heap->owner;
        if (heap->address < covered)
            return true;
        pair[0] = heap->owner;
        covered = heap->address + footprint->run_size;
        if (++heap->run < footprint->n_runs)
            heap->address = address_of_run(footprint, heap->run);
        else
            heap[0] = heap[--count];
    }
    return false;
}

bool hc_footprints_overlap(const struct hc_footprint *footprints, size_t count, size_t pair[2],
                           bool *out_of_memory)
{
    struct cursor *cursors = hc_array(count, sizeof *cursors);
    *out_of_memory = !cursors;
    bool overlap = cursors && !apart_in_each_period(footprints, count, cursors) &&
                   runs_overlap(footprints, count, cursors, pair);
    free(cursors);
    return overlap;
}

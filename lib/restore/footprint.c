#include "restore/footprint.h"

#include <stdlib.h>

static void add_axis(struct hc_footprint *footprint, uint64_t count, uint64_t stride)
{
    footprint->counts[footprint->n_axes] = count;
    footprint->strides[footprint->n_axes++] = stride;
    footprint->n_runs *= count;
}

void hc_footprint_of(struct hc_window window, struct hc_footprint *footprint)
{
    size_t axes[H5CKPT_MAX_RANK],
        n_moving = hc_axes_by_stride(window.rank, window.box.extent, window.view->strides, axes);
    uint64_t span = h5ckpt_dtype_size(window.dtype);
    footprint->low = hc_view_origin(window.view);
    footprint->run_size = span;
    footprint->n_runs = 1;
    footprint->n_axes = 0;
    for (size_t i = 0; i < n_moving; i++) {
        uint64_t count = window.box.extent[axes[i]], stride = (uint64_t)llabs(window.view->strides[axes[i]]);
        if (window.view->strides[axes[i]] < 0)
            footprint->low -= (count - 1) * stride;
        if (!footprint->n_axes && stride == span)
            footprint->run_size *= count;
        else
            add_axis(footprint, count, stride);
        span += (count - 1) * stride;
    }
    footprint->high = footprint->low + span;
}

/* One of a footprint's runs. Zeroed, it is the first. */
struct run_cursor {
    uint64_t offset; /* from `low` */
    uint64_t index[H5CKPT_MAX_RANK];
};

/* False after the last. */
static bool next_run(const struct hc_footprint *footprint, struct run_cursor *run)
{
    for (size_t axis = 0; axis < footprint->n_axes; axis++) {
        run->offset += footprint->strides[axis];
        if (++run->index[axis] < footprint->counts[axis])
            return true;
        run->offset -= footprint->counts[axis] * footprint->strides[axis];
        run->index[axis] = 0;
    }
    return false;
}

bool hc_footprint_holds(const struct hc_footprint *footprint, uintptr_t address)
{
    struct run_cursor run = {0};
    do {
        uintptr_t start = footprint->low + run.offset;
        if (start <= address && address - start < footprint->run_size)
            return true;
    } while (next_run(footprint, &run));
    return false;
}

struct interval {
    uint64_t start, end;
};

static int by_start(const void *a, const void *b)
{
    return hc_order(((const struct interval *)a)->start, ((const struct interval *)b)->start);
}

/* Sorts them. *shared receives a point that two hold, if there is one. */
static enum hc_overlap intervals_overlap(struct interval *intervals, size_t count, uint64_t *shared)
{
    qsort(intervals, count, sizeof *intervals, by_start);
    for (size_t i = 1; i < count; i++) {
        if (intervals[i].start < intervals[i - 1].end) {
            *shared = intervals[i].start;
            return HC_OVERLAP;
        }
    }
    return HC_APART;
}

/* A line of `count` elements, `step` apart, begins at each run of `starts`; no offset is above `reach`. With
 * offsets ordered by remainder and then by quotient, a line is one interval, so elements are not compared
 * singly. */
static enum hc_overlap lines_overlap(const struct hc_footprint *starts, uint64_t count, uint64_t step,
                                     uint64_t reach)
{
    struct interval *lines = hc_array(starts->n_runs, sizeof *lines);
    if (!lines)
        return HC_OVERLAP_NO_MEMORY;
    struct run_cursor run = {0};
    for (uint64_t i = 0; i < starts->n_runs; i++, next_run(starts, &run)) {
        uint64_t start = run.offset % step * (reach / step + 1) + run.offset / step;
        lines[i] = (struct interval){start, start + count};
    }
    uint64_t shared;
    enum hc_overlap overlap = intervals_overlap(lines, starts->n_runs, &shared);
    free(lines);
    return overlap;
}

enum hc_overlap hc_elements_overlap(struct hc_window window)
{
    size_t axes[H5CKPT_MAX_RANK],
        n_moving = hc_axes_by_stride(window.rank, window.box.extent, window.view->strides, axes);
    /* Outer axes that each step past all that lies within them cannot bring two elements together. */
    size_t n_inner = 0, longest = 0;
    uint64_t counts[H5CKPT_MAX_RANK], strides[H5CKPT_MAX_RANK], reach = 0;
    for (size_t i = 0; i < n_moving; i++) {
        counts[i] = window.box.extent[axes[i]];
        strides[i] = (uint64_t)llabs(window.view->strides[axes[i]]);
        if (!strides[i])
            return HC_OVERLAP;
        if (strides[i] <= reach)
            n_inner = i + 1;
        reach += (counts[i] - 1) * strides[i];
    }
    if (!n_inner)
        return HC_APART;
    for (size_t i = 1; i < n_inner; i++)
        longest = counts[i] > counts[longest] ? i : longest;
    struct hc_footprint starts = {.n_runs = 1};
    for (size_t i = 0; i < n_inner; i++) {
        if (i != longest)
            add_axis(&starts, counts[i], strides[i]);
    }
    return lines_overlap(&starts, counts[longest], strides[longest], reach);
}

/* The fields of an array of structs, or a matrix's columns, repeat with one period. If they keep apart within
 * it, their millions of runs need not be compared. */
static bool apart_in_each_period(const struct hc_footprint *footprints, size_t count, struct interval *phases)
{
    uint64_t period = footprints->n_axes ? footprints->strides[footprints->n_axes - 1] : 0, shared;
    for (size_t i = 0; i < count; i++) {
        const struct hc_footprint *one = &footprints[i];
        if (!period || !one->n_axes || one->strides[one->n_axes - 1] != period)
            return false;
        uint64_t size = one->high - one->low - (one->counts[one->n_axes - 1] - 1) * period;
        phases[i] = (struct interval){one->low % period, one->low % period + size};
    }
    return intervals_overlap(phases, count, &shared) == HC_APART &&
           phases[count - 1].end <= phases[0].start + period;
}

/* Sets the bits of the interval. False if one was set already, whose number *shared receives. */
static bool claim_bits(uint64_t *words, struct interval bits, uint64_t *shared)
{
    for (uint64_t at = bits.start, n; at < bits.end; at += n) {
        n = hc_min(bits.end - at, 64 - at % 64);
        uint64_t mask = UINT64_MAX >> (64 - n) << at % 64, taken = words[at / 64] & mask;
        if (taken) {
            *shared = at / 64 * 64 + (uint64_t)__builtin_ctzll(taken);
            return false;
        }
        words[at / 64] |= mask;
    }
    return true;
}

/* Footprints taken together. Every run begins and ends at a multiple of 2^shift bytes from `low`. */
struct cluster {
    const struct hc_footprint *footprints;
    size_t count;
    uintptr_t low;
    uint64_t n_runs, n_units;
    int shift;
};

static struct cluster cluster_of(const struct hc_footprint *footprints, size_t count)
{
    struct cluster cluster = {footprints, count, footprints->low};
    uint64_t span = 0, multiples = 0;
    for (const struct hc_footprint *one = footprints; one < footprints + count; one++) {
        span = hc_max(span, one->high - cluster.low);
        cluster.n_runs += one->n_runs;
        multiples |= (one->low - cluster.low) | one->run_size;
        for (size_t axis = 0; axis < one->n_axes; axis++)
            multiples |= one->strides[axis];
    }
    cluster.shift = __builtin_ctzll(multiples);
    cluster.n_units = span >> cluster.shift;
    return cluster;
}

static struct interval units_of(const struct cluster *cluster, const struct hc_footprint *one,
                                const struct run_cursor *run)
{
    uint64_t start = one->low - cluster->low + run->offset;
    return (struct interval){start >> cluster->shift, (start + one->run_size) >> cluster->shift};
}

static enum hc_overlap overlap_by_bitmap(const struct cluster *cluster, uint64_t *shared)
{
    uint64_t *words = hc_array(hc_ceil_div(cluster->n_units, 64), sizeof *words);
    if (!words)
        return HC_OVERLAP_NO_MEMORY;
    bool apart = true;
    for (size_t i = 0; apart && i < cluster->count; i++) {
        struct run_cursor run = {0};
        do
            apart = claim_bits(words, units_of(cluster, &cluster->footprints[i], &run), shared);
        while (apart && next_run(&cluster->footprints[i], &run));
    }
    free(words);
    return apart ? HC_APART : HC_OVERLAP;
}

static enum hc_overlap overlap_by_sorting(const struct cluster *cluster, uint64_t *shared)
{
    struct interval *runs = hc_array(cluster->n_runs, sizeof *runs), *next = runs;
    if (!runs)
        return HC_OVERLAP_NO_MEMORY;
    for (size_t i = 0; i < cluster->count; i++) {
        struct run_cursor run = {0};
        do
            *next++ = units_of(cluster, &cluster->footprints[i], &run);
        while (next_run(&cluster->footprints[i], &run));
    }
    enum hc_overlap overlap = intervals_overlap(runs, cluster->n_runs, shared);
    free(runs);
    return overlap;
}

enum hc_overlap hc_footprints_overlap(const struct hc_footprint *footprints, size_t count, size_t pair[2])
{
    struct interval *phases = hc_array(count, sizeof *phases);
    if (!phases)
        return HC_OVERLAP_NO_MEMORY;
    bool apart = apart_in_each_period(footprints, count, phases);
    free(phases);
    if (apart)
        return HC_APART;
    /* Whichever takes less memory, which is then at most a bit for each byte that the views span. */
    struct cluster cluster = cluster_of(footprints, count);
    bool dense = cluster.n_units / CHAR_BIT / sizeof(struct interval) < cluster.n_runs;
    uint64_t shared = 0;
    enum hc_overlap overlap =
        dense ? overlap_by_bitmap(&cluster, &shared) : overlap_by_sorting(&cluster, &shared);
    for (size_t i = 0, found = 0; overlap == HC_OVERLAP && found < 2 && i < count; i++) {
        if (hc_footprint_holds(&footprints[i], cluster.low + (shared << cluster.shift)))
            pair[found++] = i;
    }
    return overlap;
}

#include "restore/alias.h"

#include "base/dtype.h"
#include "base/error.h"
#include "catalog/lookup.h"
#include "catalog/ties.h"
#include "restore/deliver.h"
#include "restore/footprint.h"

#include <stdlib.h>
#include <string.h>

/* Overlapping views are tried on a copy, which may be this many times as large as their elements and some
 * spare bytes. */
enum { MAX_SPAN_RATIO = 16, SPARE_BYTES = 1 << 20 };

struct destination {
    uintptr_t low, high;
    struct hc_pair pair;
    const struct hc_piece *piece;
    uintptr_t device, buffer; /* that the addresses count in; both 0 for the host */
};

struct analysis {
    const h5ckpt_file *file;
    struct hc_read_options reading;
    h5ckpt_report *report;
    struct hc_deliveries *deliveries;
    h5ckpt_error **err;
};

static bool is_string(const struct destination *destination)
{
    return destination->pair.bound->dtype == H5CKPT_STRING;
}

static struct hc_delivery delivery_of(const struct destination *destination, const struct hc_view *view)
{
    struct hc_pair pair = destination->pair;
    return is_string(destination)
               ? hc_check_of(pair.saved)
               : (struct hc_delivery){pair.saved, destination->piece->box, view, pair.bound->dtype};
}

static bool add_delivery(struct analysis *analysis, const struct destination *destination)
{
    return is_string(destination) ||
           HC_APPEND(&analysis->deliveries->list, delivery_of(destination, destination->piece->view));
}

static void report_conflict(struct analysis *analysis, const struct destination *a,
                            const struct destination *b)
{
    struct hc_label one = hc_key_label(a->pair.saved), other = hc_key_label(b->pair.saved);
    hc_report_tensor(
        analysis->report,
        (struct hc_finding){H5CKPT_ERR_ALIAS, false, b->pair.saved->node->id, NULL, one.text, other.text},
        b->pair.bound, "%s and %s share memory in the target, but %s and %s differ in the checkpoint",
        hc_key_label(a->pair.bound).text, hc_key_label(b->pair.bound).text, one.text, other.text);
}

static bool same_view(const struct destination *a, const struct destination *b)
{
    size_t rank = a->pair.bound->rank;
    return hc_view_origin(a->piece->view) == hc_view_origin(b->piece->view) &&
           a->pair.bound->dtype == b->pair.bound->dtype &&
           hc_shape_equal(rank, a->piece->box.extent, b->pair.bound->rank, b->piece->box.extent) &&
           !memcmp(a->piece->view->strides, b->piece->view->strides, rank * sizeof(int64_t));
}

/* For two destinations that are the same view. */
static h5ckpt_status compare_sources(struct analysis *analysis, const struct destination *a,
                                     const struct destination *b)
{
    bool same_box = hc_box_equal(a->pair.bound->rank, a->piece->box, b->piece->box);
    if (same_box && hc_entry_origin(a->pair.saved) == hc_entry_origin(b->pair.saved))
        return H5CKPT_OK;
    /* Strings are compared whole, which says nothing about two different boxes of them. */
    bool equal = !is_string(a) || (same_box && a->pair.saved->size == b->pair.saved->size);
    h5ckpt_status status = hc_compare_deliveries(analysis->file, delivery_of(a, NULL), delivery_of(b, NULL),
                                                 &analysis->reading, &equal, analysis->err);
    if (!equal)
        report_conflict(analysis, a, b);
    return status;
}

/* Writes the values that a destination would receive to a copy of the shared memory, or compares it with that
 * copy. */
struct shadow {
    char *origin;
    bool comparing;
    const char *difference; /* the first byte found to differ */
};

static h5ckpt_status into_shadow(void *user, uint64_t offset, const void *bytes, size_t size)
{
    struct shadow *shadow = user;
    char *place = shadow->origin + (int64_t)offset;
    if (!shadow->comparing) {
        memcpy(place, bytes, size);
    } else if (!shadow->difference && memcmp(place, bytes, size) != 0) {
        for (const char *byte = bytes; *place == *byte; byte++)
            place++;
        shadow->difference = place;
    }
    return H5CKPT_OK;
}

static const struct destination *last_to_write(const struct destination *members, size_t count,
                                               uintptr_t address)
{
    for (size_t i = count; i-- > 1;) {
        struct hc_footprint footprint;
        hc_footprint_of(hc_window_of(members[i].pair.bound, members[i].piece), &footprint);
        if (hc_footprint_holds(&footprint, address))
            return &members[i];
    }
    return members;
}

/* Restores all into a copy, then each once more to see that none was overwritten with other values. */
static h5ckpt_status try_on_copy(struct analysis *analysis, const struct destination *members, size_t count,
                                 uint64_t span)
{
    char *copy = hc_aligned(span);
    h5ckpt_status status = copy ? H5CKPT_OK : hc_nomem(analysis->err);
    struct shadow shadow = {0};
    for (size_t i = 0; !status && !shadow.difference && i < 2 * count; i++) {
        const struct destination *member = &members[i % count];
        shadow.origin = copy + (hc_view_origin(member->piece->view) - members->low);
        shadow.comparing = i >= count;
        struct hc_view view = {.strides = member->piece->view->strides, .set = into_shadow, .user = &shadow};
        struct hc_delivery delivery = delivery_of(member, &view);
        status = hc_transfer_read(analysis->file, &delivery, 1, &analysis->reading, analysis->err);
        if (shadow.difference)
            report_conflict(
                analysis, member,
                last_to_write(members, count, members->low + (uintptr_t)(shadow.difference - copy)));
    }
    free(copy);
    return status;
}

/* For members of which `one` and `other`, at least, share memory without being the same view. */
static h5ckpt_status check_overlapping(struct analysis *analysis, const struct destination *members,
                                       size_t count, const struct destination *one,
                                       const struct destination *other)
{
    uint64_t span = 0, total = 0;
    bool has_strings = false;
    for (size_t i = 0; i < count; i++) {
        span = hc_max(span, members[i].high - members->low);
        total += members[i].piece->size;
        has_strings |= is_string(&members[i]);
    }
    analysis->deliveries->overlapping = true;
    if (!has_strings && span / MAX_SPAN_RATIO <= total + SPARE_BYTES)
        return try_on_copy(analysis, members, count, span);
    hc_report_tensor(analysis->report,
                     (struct hc_finding){H5CKPT_ERR_ALIAS, false, other->pair.saved->node->id},
                     other->pair.bound, "%s and %s partly share memory in the target, which %s may not",
                     hc_key_label(one->pair.bound).text, hc_key_label(other->pair.bound).text,
                     has_strings ? "strings" : "views this sparse");
    return H5CKPT_OK;
}

static h5ckpt_status check_interleaved(struct analysis *analysis, const struct destination *members,
                                       size_t count)
{
    struct hc_footprint *footprints = hc_array(count, sizeof *footprints);
    for (size_t i = 0; footprints && i < count; i++)
        hc_footprint_of(hc_window_of(members[i].pair.bound, members[i].piece), &footprints[i]);
    size_t pair[2] = {0};
    enum hc_overlap overlap =
        footprints ? hc_footprints_overlap(footprints, count, pair) : HC_OVERLAP_NO_MEMORY;
    free(footprints);
    if (overlap == HC_OVERLAP)
        return check_overlapping(analysis, members, count, &members[pair[0]], &members[pair[1]]);
    return overlap == HC_APART ? H5CKPT_OK : hc_nomem(analysis->err);
}

/* A cluster is a group of destinations whose ranges of addresses overlap each other's, and no one else's. */
static h5ckpt_status check_cluster(struct analysis *analysis, struct destination *members, size_t count)
{
    size_t distinct = 1;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 1; !status && i < count; i++) {
        if (same_view(&members[distinct - 1], &members[i]))
            status = compare_sources(analysis, &members[distinct - 1], &members[i]);
        else
            members[distinct++] = members[i];
    }
    for (size_t i = 0; !status && i < distinct; i++)
        status = add_delivery(analysis, &members[i]) ? H5CKPT_OK : hc_nomem(analysis->err);
    return status || distinct == 1 ? status : check_interleaved(analysis, members, distinct);
}

static int by_space(const struct destination *a, const struct destination *b)
{
    return a->device != b->device ? hc_order(a->device, b->device) : hc_order(a->buffer, b->buffer);
}

static int by_start(const struct destination *a, const struct destination *b)
{
    return by_space(a, b) ? by_space(a, b) : hc_order(a->low, b->low);
}

static int by_span(const void *a, const void *b)
{
    const struct destination *left = a, *right = b;
    int order = by_start(left, right) ? by_start(left, right) : hc_order(left->high, right->high);
    return order ? order : hc_order(left->pair.saved->index, right->pair.saved->index);
}

static int by_low(const void *a, const void *b)
{
    return by_start(*(const struct destination *const *)a, *(const struct destination *const *)b);
}

/* Sorts pointers, so that destinations that share no memory keep their order, which is mostly the file's. */
static h5ckpt_status find_overlap(const struct destination *all, size_t count, bool *overlaps,
                                  h5ckpt_error **err)
{
    const struct destination **order = hc_array(count, sizeof(struct destination *));
    if (!order)
        return hc_nomem(err);
    for (size_t i = 0; i < count; i++)
        order[i] = &all[i];
    qsort(order, count, sizeof(struct destination *), by_low);
    for (size_t i = 1; i < count; i++)
        *overlaps |= !by_space(order[i], order[i - 1]) && order[i]->low < order[i - 1]->high;
    free(order);
    return H5CKPT_OK;
}

h5ckpt_status hc_plan_deliveries(const h5ckpt_file *file, const struct hc_pair *pairs, size_t count,
                                 uint32_t flags, h5ckpt_report *report, struct hc_deliveries *deliveries,
                                 h5ckpt_error **err)
{
    struct analysis analysis = {file, hc_read_options_of(flags, &(struct hc_progress){0}), report, deliveries,
                                err};
    HC_VECTOR(struct destination) memory = {0};
    bool listed = HC_RESERVE(&memory, count + 1) && HC_RESERVE(&deliveries->list, count), sorted = true;
    for (size_t i = 0; listed && i < count; i++) {
        const h5ckpt_entry *bound = pairs[i].bound;
        for (const struct hc_piece *piece = bound->pieces; listed && piece < bound->pieces + bound->n_pieces;
             piece++) {
            if (!piece->size)
                continue;
            struct hc_footprint footprint;
            hc_footprint_of(hc_window_of(bound, piece), &footprint);
            const struct hc_view *view = piece->view;
            struct destination destination = {
                footprint.low, footprint.high,          pairs[i],
                piece,         (uintptr_t)view->device, view->device ? (uintptr_t)view->user : 0};
            bool has_address = view->data || view->device;
            sorted &=
                !memory.count || !has_address || by_start(&memory.items[memory.count - 1], &destination) < 0;
            listed = has_address ? HC_APPEND(&memory, destination) : add_delivery(&analysis, &destination);
        }
    }
    h5ckpt_status status = listed ? H5CKPT_OK : hc_nomem(err);
    bool may_overlap = sorted;
    if (!status && !sorted)
        status = find_overlap(memory.items, memory.count, &may_overlap, err);
    if (!status && !sorted && may_overlap)
        HC_SORT(&memory, by_span);
    for (size_t first = 0, end; !status && first < memory.count; first = end) {
        uintptr_t high = memory.items[first].high;
        for (end = first + 1;
             may_overlap && end < memory.count && !by_space(&memory.items[first], &memory.items[end]) &&
             memory.items[end].low < high;
             end++)
            high = hc_max(high, memory.items[end].high);
        status = check_cluster(&analysis, memory.items + first, end - first);
    }
    free(memory.items);
    return status;
}

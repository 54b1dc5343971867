#include "catalog/ties.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/hash.h"

#include <stdlib.h>
#include <string.h>

/* A slot of a hash table: the first entry that has a fingerprint. */
struct candidate {
    uint64_t fingerprint;
    h5ckpt_entry *entry;
};

/* What stands for a view's values, or NULL if nothing does. */
static const void *identity_of(const h5ckpt_entry *entry, const struct hc_view *view)
{
    if (view->device)
        return view->device;
    return view->mapped && !view->data                              ? (const void *)view->mapped
           : view->get && entry->flags & H5CKPT_TENSOR_TIED_BY_USER ? view->user
                                                                    : view->data;
}

/* Where a view lies on its device. */
static bool same_place(const struct hc_view *a, const struct hc_view *b)
{
    return a->device == b->device && (!a->device || (a->user == b->user && a->address == b->address));
}

bool hc_same_memory(const h5ckpt_entry *a, const h5ckpt_entry *b)
{
    if (a->dtype != b->dtype || a->n_pieces != b->n_pieces || (a->flags ^ b->flags) & HC_SHARDED ||
        !hc_shape_equal(a->rank, a->shape, b->rank, b->shape))
        return false;
    for (size_t i = 0; i < a->n_pieces; i++) {
        const struct hc_view *view = a->pieces[i].view, *other = b->pieces[i].view;
        if (!identity_of(a, view) || identity_of(a, view) != identity_of(b, other) ||
            view->get != other->get || !same_place(view, other) ||
            !hc_box_equal(a->rank, a->pieces[i].box, b->pieces[i].box) ||
            memcmp(view->strides, other->strides, a->rank * sizeof *view->strides) != 0)
            return false;
    }
    return true;
}

static bool in_graph(const h5ckpt_entry *entry)
{
    return entry->node->catalog->kind == HC_OF_GRAPH;
}

static bool same_source(const h5ckpt_entry *a, const h5ckpt_entry *b)
{
    return hc_entry_origin(a) == hc_entry_origin(b) || (in_graph(a) && hc_same_memory(a, b));
}

static uint64_t fingerprint(const h5ckpt_entry *source)
{
    if (!in_graph(source) || !identity_of(source, source->pieces[0].view))
        return XXH3_64bits(&(uintptr_t){(uintptr_t)hc_entry_origin(source)}, sizeof(uintptr_t));
    const struct hc_view *view = source->pieces[0].view;
    size_t size = source->rank * sizeof(uint64_t);
    uint64_t hash = XXH3_64bits_withSeed(source->shape, size, (uintptr_t)identity_of(source, view));
    if (view->device)
        hash = XXH3_64bits_withSeed((uint64_t[]){(uintptr_t)view->user, view->address}, sizeof(uint64_t[2]),
                                    hash);
    return XXH3_64bits_withSeed(view->strides, size,
                                hash + source->dtype + (source->flags & HC_SHARDED) * 64);
}

h5ckpt_status hc_find_ties(struct hc_catalog *selection, h5ckpt_error **err)
{
    size_t n_slots = 2 * selection->entries.count + 1;
    struct candidate *slots = hc_array(n_slots, sizeof *slots);
    if (!slots)
        return hc_nomem(err);
    for (size_t i = 0; i < selection->entries.count; i++) {
        h5ckpt_entry *entry = selection->entries.items[i];
        /* Empty tensors may share an address by chance, which must not change the file. */
        if (!entry->size)
            continue;
        struct candidate candidate = {fingerprint(entry->source), entry};
        size_t at = candidate.fingerprint % n_slots;
        while (slots[at].entry && slots[at].fingerprint != candidate.fingerprint)
            at = (at + 1) % n_slots;
        if (!slots[at].entry)
            slots[at] = candidate;
        else if (same_source(entry->source, slots[at].entry->source))
            entry->same_as = slots[at].entry;
    }
    free(slots);
    return H5CKPT_OK;
}

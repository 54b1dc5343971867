/* A graph's entry, with what it owns. */
#ifndef HC_GRAPH_BINDING_H
#define HC_GRAPH_BINDING_H

#include "graph/graph.h"

/* A binding's pieces are boxes of its shape, even for strings, whose items are then h5ckpt_bytes. */
struct hc_binding {
    h5ckpt_entry entry; /* first, so that an entry leads to its binding */
    size_t piece_capacity;
    size_t string_number; /* its position in graph->strings */
    void *restored;       /* the memory that restored strings point into */
    void *packing;        /* behind entry.packed */
    uint64_t shape[];     /* followed by the name */
};

static inline struct hc_binding *hc_binding_of(h5ckpt_entry *entry)
{
    return (struct hc_binding *)entry;
}

void hc_binding_free(struct hc_binding *binding);

#endif

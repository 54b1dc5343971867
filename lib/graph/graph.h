/* A program's graph: a catalog whose pieces are views of the program's memory. */
#ifndef HC_GRAPH_GRAPH_H
#define HC_GRAPH_GRAPH_H

#include "catalog/catalog.h"

/* A graph's entry, with what it owns. Its pieces are boxes of its shape, even for strings, whose items are
 * then h5ckpt_bytes. */
struct hc_binding {
    h5ckpt_entry entry; /* first, so that an entry leads to its binding */
    /* Most bindings have one piece, and so take one allocation. */
    struct hc_piece first_piece;
    struct hc_view first_view;
    size_t piece_capacity;    /* 0 while entry.pieces is `first_piece` */
    size_t string_number;     /* its position in graph->strings */
    void *restored;           /* the memory that restored strings point into */
    const void *packed;       /* during a save: a string tensor's logical bytes */
    void *packing;            /* the memory behind those, if they are a copy */
    h5ckpt_file *mapped_file; /* a reference to the file that a mapped tensor points into, or NULL */
    void (*release_file)(h5ckpt_file *file);
    uint64_t shape[]; /* followed by the first view's numbers, and the name */
};

static inline struct hc_binding *hc_binding_of(const h5ckpt_entry *entry)
{
    return (struct hc_binding *)entry;
}

static inline h5ckpt_tensor hc_plain_tensor(h5ckpt_dtype dtype, void *data, size_t rank,
                                            const uint64_t *shape)
{
    return (h5ckpt_tensor){.struct_size = sizeof(h5ckpt_tensor),
                           .dtype = dtype,
                           .rank = (uint32_t)hc_min(rank, UINT32_MAX),
                           .shape = shape,
                           .data = data};
}

void hc_binding_free(struct hc_binding *binding);

struct h5ckpt_graph {
    struct hc_catalog catalog; /* first, so that a node leads to its graph */
    h5ckpt_status status;      /* the first building error */
    h5ckpt_error *error;
    uint64_t revision; /* changes whenever a file of this graph would be laid out differently */
    bool has_devices, has_mapped, has_ragged, has_shards; /* bindings, or has had */
    HC_VECTOR(h5ckpt_node *) hooked;
    HC_VECTOR(h5ckpt_entry *) strings; /* the bindings of type H5CKPT_STRING */
    HC_VECTOR(void *) owned;           /* freed with the graph */
    struct hc_plan *plan;              /* of the last save, which leaves the means to release it too */
    void (*release_plan)(struct hc_plan *plan);
};

/* The graph of a node, or NULL if the node is NULL or belongs to a file. */
h5ckpt_graph *hc_graph_of(const h5ckpt_node *node);
/* Keeps the first failure, whose error was raised into graph->error, and returns `status`. */
h5ckpt_status hc_graph_note(h5ckpt_graph *graph, h5ckpt_status status);

/* Turns what a hook returned, or a building error that it caused, into an error. */
h5ckpt_status hc_hook_result(const h5ckpt_node *node, const char *hook, h5ckpt_status status,
                             h5ckpt_error **err);

#endif

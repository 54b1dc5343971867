/* The tree that a breadth-first walk makes of a file's graph, and the part of it that a pattern takes. */
#ifndef CLI_TREE_H
#define CLI_TREE_H

#include "input.h"

struct place {
    const h5ckpt_node *parent; /* with `edge`, the first way found to the node */
    size_t edge;
    size_t depth, position, span; /* in `in_order`, where it and the nodes below it take `span` places */
    bool reached;
    bool taken; /* with all that it holds */
    bool shown; /* taken, or on the way to something that is */
};

struct tree {
    const h5ckpt_node **nodes;    /* in the order found */
    const h5ckpt_node **in_order; /* depth first */
    size_t count;
    struct place *places;            /* by node id */
    char *pattern;                   /* as it is read; NULL takes all */
    const h5ckpt_entry *named_entry; /* the tensor that the pattern spells, if it is a key */
};

struct tree tree_walk(const h5ckpt_file *file, const h5ckpt_node *root);
/* Narrows it to a pattern, which sees whole paths. Dots and edges are `alike` for a pattern that takes
 * nothing as it is spelled. Returns whether anything is taken. */
bool tree_narrow(struct tree *tree, const h5ckpt_file *file, const char *pattern, bool alike);
/* The tree of the node that --id names, narrowed to the second operand if there is one. A failure is
 * reported, and then there is nothing to free. */
enum outcome tree_select(const struct input *input, const struct arguments *arguments, struct tree *tree);
void tree_free(struct tree *tree);

static inline struct place *place_of(const struct tree *tree, const h5ckpt_node *node)
{
    return &tree->places[h5ckpt_node_id(node)];
}

/* False for a further edge to a shared node. */
bool tree_has_edge(const struct tree *tree, const h5ckpt_node *node, size_t edge);
bool tree_takes_edge(const struct tree *tree, const h5ckpt_node *node, size_t edge);
bool tree_takes_entry(const struct tree *tree, const h5ckpt_node *node, const h5ckpt_entry *entry);

/* Steps through the tensors that are taken in a run of nodes. */
struct cursor {
    const h5ckpt_node *const *nodes, *const *end;
    size_t next;
    const h5ckpt_node *node;
    const h5ckpt_entry *entry;
};

/* The node and all below it, depth first. */
struct cursor tree_cursor(const struct tree *tree, const h5ckpt_node *node);
bool tree_next_entry(const struct tree *tree, struct cursor *cursor);
/* A column's width for the types of those tensors, which a freak shape may overrun. */
int tree_type_width(const struct tree *tree);

/* Of the tensors that are taken. One that is tied counts under each name, but its elements and bytes only
 * once. */
struct amounts {
    uint64_t tensors, parameters, bytes;
};

struct amounts tree_amounts(const struct tree *tree, const h5ckpt_node *node);

#endif

/* The tree that a breadth-first walk makes of a file's graph, and the part of it that a pattern takes. */
#ifndef CLI_TREE_H
#define CLI_TREE_H

#include "input.h"

struct place {
    const h5ckpt_node *parent; /* with `edge`, the first way found to the node */
    size_t edge;
    bool reached;
    bool taken; /* with all that it holds */
    bool shown; /* taken, or on the way to something that is */
};

struct tree {
    const h5ckpt_node **nodes; /* in the order found */
    size_t count;
    struct place *places;            /* by node id */
    const char *pattern;             /* NULL takes all */
    const h5ckpt_entry *named_entry; /* the tensor that the pattern spells, if it is a key */
};

struct tree tree_walk(const h5ckpt_file *file, const h5ckpt_node *root);
/* The whole file's tree, narrowed to `pattern` unless that is NULL. One that takes nothing is reported, and
 * then there is nothing to free. */
enum outcome tree_select(const struct input *input, const char *pattern, struct tree *tree);
void tree_free(struct tree *tree);

static inline struct place *place_of(const struct tree *tree, const h5ckpt_node *node)
{
    return &tree->places[h5ckpt_node_id(node)];
}

/* False for a further edge to a shared node. */
bool tree_has_edge(const struct tree *tree, const h5ckpt_node *node, size_t edge);
bool tree_takes_edge(const struct tree *tree, const h5ckpt_node *node, size_t edge);
bool tree_takes_entry(const struct tree *tree, const h5ckpt_node *node, const h5ckpt_entry *entry);

/* Steps through the tensors that are taken, in the order of `nodes`. It starts as {0}. */
struct cursor {
    size_t position, next;
    const h5ckpt_node *node;
    const h5ckpt_entry *entry;
};

bool tree_next_entry(const struct tree *tree, struct cursor *cursor);
/* A column's width for the types of those tensors, which a freak shape may overrun. */
int tree_type_width(const struct tree *tree);

#endif

#include "tree.h"

#include "labels.h"

#include <stdlib.h>
#include <string.h>

enum { WIDEST_TYPE_COLUMN = 32 };

struct tree tree_walk(const h5ckpt_file *file, const h5ckpt_node *root)
{
    size_t capacity = h5ckpt_file_node_count(file);
    struct tree tree = {.nodes = allocate(capacity, sizeof(const h5ckpt_node *)),
                        .places = allocate(capacity, sizeof *tree.places)};
    tree.nodes[tree.count++] = root;
    *place_of(&tree, root) = (struct place){NULL, 0, true, true, true};
    for (size_t i = 0; i < tree.count; i++) {
        for (size_t edge = 0; edge < h5ckpt_child_count(tree.nodes[i]); edge++) {
            const h5ckpt_node *child = h5ckpt_child_at(tree.nodes[i], edge);
            if (place_of(&tree, child)->reached)
                continue;
            *place_of(&tree, child) = (struct place){tree.nodes[i], edge, true, true, true};
            tree.nodes[tree.count++] = child;
        }
    }
    return tree;
}

void tree_free(struct tree *tree)
{
    free(tree->nodes);
    free(tree->places);
}

/* `name`, unless NULL, is that of an edge or a tensor of the node. */
static bool matches(const struct tree *tree, const h5ckpt_node *node, const char *name)
{
    char *path = path_of(node), *below = name ? path_join(path, name) : NULL;
    bool matched = h5ckpt_pattern_matches(tree->pattern, below ? below : path);
    free(below);
    free(path);
    return matched;
}

bool tree_has_edge(const struct tree *tree, const h5ckpt_node *node, size_t edge)
{
    const struct place *place = place_of(tree, h5ckpt_child_at(node, edge));
    return place->parent == node && place->edge == edge;
}

bool tree_takes_edge(const struct tree *tree, const h5ckpt_node *node, size_t edge)
{
    return place_of(tree, node)->taken || matches(tree, node, h5ckpt_child_name(node, edge));
}

bool tree_takes_entry(const struct tree *tree, const h5ckpt_node *node, const h5ckpt_entry *entry)
{
    return place_of(tree, node)->taken || entry == tree->named_entry ||
           matches(tree, node, h5ckpt_entry_name(entry));
}

static bool holds_something_taken(const struct tree *tree, const h5ckpt_node *node)
{
    for (size_t i = 0; i < h5ckpt_entry_count(node); i++) {
        if (tree_takes_entry(tree, node, h5ckpt_entry_at(node, i)))
            return true;
    }
    for (size_t i = 0; i < h5ckpt_child_count(node); i++) {
        if (tree_has_edge(tree, node, i) ? place_of(tree, h5ckpt_child_at(node, i))->shown
                                         : tree_takes_edge(tree, node, i))
            return true;
    }
    return false;
}

/* A pattern is held against first paths. Looking it up too lets it be any other path, or a source key. */
static void narrow(struct tree *tree, const h5ckpt_file *file)
{
    const h5ckpt_node *named_node = h5ckpt_find_child(tree->nodes[0], tree->pattern);
    if (h5ckpt_find_tensor(file, tree->pattern, &tree->named_entry, NULL))
        tree->named_entry = NULL;
    for (size_t i = 0; i < tree->count; i++) {
        const h5ckpt_node *node = tree->nodes[i];
        struct place *place = place_of(tree, node);
        place->taken = node == named_node || (place->parent && place_of(tree, place->parent)->taken) ||
                       matches(tree, node, NULL);
    }
    for (size_t i = tree->count; i--;) {
        struct place *place = place_of(tree, tree->nodes[i]);
        place->shown = place->taken || holds_something_taken(tree, tree->nodes[i]);
    }
}

enum outcome tree_select(const struct input *input, const char *pattern, struct tree *tree)
{
    *tree = tree_walk(input->file, h5ckpt_file_node(input->file, 0));
    tree->pattern = pattern;
    if (pattern)
        narrow(tree, input->file);
    if (tree->places[0].shown)
        return FINE;
    complain("%s: nothing matches '%s'", input->path, pattern);
    tree_free(tree);
    return TROUBLE;
}

bool tree_next_entry(const struct tree *tree, struct cursor *cursor)
{
    for (; cursor->position < tree->count; cursor->position++, cursor->next = 0) {
        cursor->node = tree->nodes[cursor->position];
        while (place_of(tree, cursor->node)->shown &&
               (cursor->entry = h5ckpt_entry_at(cursor->node, cursor->next++))) {
            if (tree_takes_entry(tree, cursor->node, cursor->entry))
                return true;
        }
    }
    return false;
}

int tree_type_width(const struct tree *tree)
{
    size_t widest = strlen("TYPE");
    for (struct cursor cursor = {0}; tree_next_entry(tree, &cursor);) {
        size_t width = strlen(type_label(cursor.entry).text);
        if (width > widest && width <= WIDEST_TYPE_COLUMN)
            widest = width;
    }
    return (int)widest;
}

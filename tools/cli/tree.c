#include "tree.h"

#include "labels.h"

#include <stdlib.h>
#include <string.h>

enum { WIDEST_TYPE_COLUMN = 32 };

static void order_depth_first(struct tree *tree)
{
    for (size_t i = tree->count; i-- > 1;) {
        const struct place *place = place_of(tree, tree->nodes[i]);
        place_of(tree, place->parent)->span += place->span;
    }
    /* Siblings follow each other in `nodes`. */
    for (size_t i = 0; i < tree->count; i++) {
        struct place *place = place_of(tree, tree->nodes[i]);
        const struct place *before = i ? place_of(tree, tree->nodes[i - 1]) : NULL;
        if (before)
            place->position = before->parent == place->parent ? before->position + before->span
                                                              : place_of(tree, place->parent)->position + 1;
        tree->in_order[place->position] = tree->nodes[i];
    }
}

/* As in a conversion, an edge back to a node above the root leaves the subtree. */
static void pass_over_ancestors(struct tree *tree, const h5ckpt_file *file, const h5ckpt_node *root)
{
    char *path = path_of(root);
    for (char *end = path + strlen(path); end > path;) {
        while (end > path && *end != '/')
            end--;
        *end = '\0';
        place_of(tree, h5ckpt_find_child(h5ckpt_file_node(file, 0), path))->reached = true;
    }
    free(path);
}

struct tree tree_walk(const h5ckpt_file *file, const h5ckpt_node *root)
{
    size_t capacity = h5ckpt_file_node_count(file);
    struct tree tree = {.nodes = allocate(capacity, sizeof(const h5ckpt_node *)),
                        .in_order = allocate(capacity, sizeof(const h5ckpt_node *)),
                        .places = allocate(capacity, sizeof *tree.places)};
    tree.nodes[tree.count++] = root;
    pass_over_ancestors(&tree, file, root);
    *place_of(&tree, root) = (struct place){NULL, 0, 0, 0, 1, true, true, true};
    for (size_t i = 0; i < tree.count; i++) {
        for (size_t edge = 0; edge < h5ckpt_child_count(tree.nodes[i]); edge++) {
            const h5ckpt_node *child = h5ckpt_child_at(tree.nodes[i], edge);
            if (place_of(&tree, child)->reached)
                continue;
            *place_of(&tree, child) = (struct place){
                tree.nodes[i], edge, place_of(&tree, tree.nodes[i])->depth + 1, 0, 1, true, true, true};
            tree.nodes[tree.count++] = child;
        }
    }
    order_depth_first(&tree);
    return tree;
}

void tree_free(struct tree *tree)
{
    free(tree->nodes);
    free(tree->in_order);
    free(tree->places);
    free(tree->pattern);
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

/* The library takes dots and edges alike only for a pattern with a single dot, and ".." is a dot too. */
static char *spelled_exactly(const char *pattern)
{
    char *exact = allocate(2 * strlen(pattern) + 1, 1), *end = exact;
    for (const char *at = pattern; *at; at++) {
        *end++ = *at;
        bool begins_name = at == pattern || at[-1] == '/';
        if (*at != '.')
            continue;
        if (at[1] == '.' || at[1] == 'S' || (begins_name && (at[1] == '/' || at[1] == 'E' || at[1] == 'A')))
            *end++ = *++at;
        else
            *end++ = '.';
    }
    return exact;
}

/* A pattern is held against first paths. Looking it up too lets it be any other path, or a source key. */
bool tree_narrow(struct tree *tree, const h5ckpt_file *file, const char *pattern, bool alike)
{
    free(tree->pattern);
    tree->pattern = alike ? text_format("%s.**", pattern) : spelled_exactly(pattern);
    const h5ckpt_node *named_node = h5ckpt_find_child(h5ckpt_file_node(file, 0), pattern);
    if (h5ckpt_find_tensor(file, pattern, &tree->named_entry, NULL))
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
    return place_of(tree, tree->nodes[0])->shown;
}

enum outcome tree_select(const struct input *input, const struct arguments *arguments, struct tree *tree)
{
    const char *pattern = arguments->operands.items[1];
    const h5ckpt_node *root = input_node(input, arguments->options[OPTION_ID].items[0]);
    if (!root)
        return TROUBLE;
    *tree = tree_walk(input->file, root);
    if (!pattern || tree_narrow(tree, input->file, pattern, false) ||
        tree_narrow(tree, input->file, pattern, true))
        return FINE;
    complain("%s: nothing matches '%s'", input->path, pattern);
    tree_free(tree);
    return TROUBLE;
}

struct cursor tree_cursor(const struct tree *tree, const h5ckpt_node *node)
{
    const h5ckpt_node *const *first = tree->in_order + place_of(tree, node)->position;
    return (struct cursor){first, first + place_of(tree, node)->span};
}

bool tree_next_entry(const struct tree *tree, struct cursor *cursor)
{
    for (; cursor->nodes < cursor->end; cursor->nodes++, cursor->next = 0) {
        cursor->node = *cursor->nodes;
        while (place_of(tree, cursor->node)->shown &&
               (cursor->entry = h5ckpt_entry_at(cursor->node, cursor->next++))) {
            if (tree_takes_entry(tree, cursor->node, cursor->entry))
                return true;
        }
    }
    return false;
}

static int by_address(const void *a, const void *b)
{
    uintptr_t left = (uintptr_t) * (const h5ckpt_entry *const *)a,
              right = (uintptr_t) * (const h5ckpt_entry *const *)b;
    return (left > right) - (left < right);
}

struct amounts tree_amounts(const struct tree *tree, const h5ckpt_node *node)
{
    struct amounts amounts = {0};
    for (struct cursor cursor = tree_cursor(tree, node); tree_next_entry(tree, &cursor);)
        amounts.tensors++;
    const h5ckpt_entry **stored = allocate(amounts.tensors, sizeof(const h5ckpt_entry *)), **end = stored;
    for (struct cursor cursor = tree_cursor(tree, node); tree_next_entry(tree, &cursor);)
        *end++ = h5ckpt_entry_tied_to(cursor.entry) ? h5ckpt_entry_tied_to(cursor.entry) : cursor.entry;
    qsort(stored, amounts.tensors, sizeof(const h5ckpt_entry *), by_address);
    for (size_t i = 0; i < amounts.tensors; i++) {
        h5ckpt_dtype dtype = h5ckpt_entry_dtype(stored[i]);
        if (i && stored[i] == stored[i - 1])
            continue;
        amounts.bytes += h5ckpt_entry_size(stored[i]);
        if (dtype != H5CKPT_STRING)
            amounts.parameters += h5ckpt_entry_elements(stored[i]) << (dtype == H5CKPT_F4E2M1X2);
    }
    free(stored);
    return amounts;
}

int tree_type_width(const struct tree *tree)
{
    size_t widest = strlen("TYPE");
    for (struct cursor cursor = tree_cursor(tree, tree->nodes[0]); tree_next_entry(tree, &cursor);) {
        size_t width = strlen(type_label(cursor.entry).text);
        if (width > widest && width <= WIDEST_TYPE_COLUMN)
            widest = width;
    }
    return (int)widest;
}

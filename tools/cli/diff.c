/* h5ckpt diff: walks two graphs together, edge by edge.
 *
 * Graphs with sharing or cycles could meet in as many pairs as the product of their sizes. So nodes that
 * have been paired form one class, and a pair within a class is passed over, since equality is transitive:
 * this is Hopcroft and Karp's test for equivalent automata. There are then fewer pairs than nodes. */
#include "commands.h"
#include "compare.h"
#include "input.h"
#include "labels.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SHOWN_METADATA_BYTES = 80 };

struct pair {
    const h5ckpt_node *nodes[2];
    const struct pair *parent; /* with `name`, the edge that led here */
    const char *name;
};

struct walk {
    struct input inputs[2];
    struct pair *pairs;
    size_t n_pairs;
    size_t *classes; /* a union-find forest over the first file's ids, then the second's */
    enum outcome outcome;
};

static size_t class_of(const struct walk *walk, size_t member)
{
    while (walk->classes[member] != member)
        member = walk->classes[member] = walk->classes[walk->classes[member]];
    return member;
}

static void add_pair(struct walk *walk, struct pair pair)
{
    size_t a = class_of(walk, (size_t)h5ckpt_node_id(pair.nodes[0]));
    size_t b =
        class_of(walk, h5ckpt_file_node_count(walk->inputs[0].file) + (size_t)h5ckpt_node_id(pair.nodes[1]));
    if (a == b)
        return;
    walk->classes[b] = a;
    walk->pairs[walk->n_pairs++] = pair;
}

/* The way that the walk came, with a '/' after each name. */
static char *path_to(const struct pair *pair)
{
    size_t length = 0;
    for (const struct pair *step = pair; step->parent; step = step->parent)
        length += 2 * strlen(step->name) + strlen(".E/");
    char *path = allocate(length + 1, 1), *start = path + length;
    for (const struct pair *step = pair; step->parent; step = step->parent) {
        char *segment = path_join("", step->name);
        *--start = '/';
        for (size_t i = strlen(segment); i--;)
            *--start = segment[i];
        free(segment);
    }
    return memmove(path, start, strlen(start) + 1);
}

enum kind { METADATA, TENSOR, CHILD };

/* Frees `difference`. */
static void report(struct walk *walk, const struct pair *pair, enum kind kind, const char *name,
                   char *difference)
{
    char *path = path_to(pair), *last = kind == METADATA ? text_format("@%s", name) : path_join("", name);
    print_line("%s%s%s: %s", path, last, kind == CHILD ? "/" : "", difference);
    walk->outcome = worse(walk->outcome, DAMAGED_OR_DIFFERENT);
    free(last);
    free(path);
    free(difference);
}

static char *only_in(const struct walk *walk, size_t side)
{
    return text_format("only in %s", walk->inputs[side].path);
}

/* Long texts are shown from shortly before where they part. */
static char *describe_texts(const char *a, const char *b)
{
    size_t same = 0;
    while (a[same] == b[same])
        same++;
    size_t start = same < SHOWN_METADATA_BYTES ? 0 : same - SHOWN_METADATA_BYTES / 4;
    while (start < same && (a[start] & 0xc0) == 0x80)
        start++;
    char *clipped[] = {text_clipped(a + start, SHOWN_METADATA_BYTES),
                       text_clipped(b + start, SHOWN_METADATA_BYTES)};
    const char *dots = start ? "..." : "";
    char *text = text_format("\"%s%s\" vs \"%s%s\"", dots, clipped[0], dots, clipped[1]);
    free(clipped[0]);
    free(clipped[1]);
    return text;
}

static void compare_metadata(struct walk *walk, const struct pair *pair, size_t side)
{
    for (size_t i = 0; i < h5ckpt_metadata_count(pair->nodes[side]); i++) {
        const char *name = h5ckpt_metadata_name(pair->nodes[side], i);
        const char *own = h5ckpt_metadata(pair->nodes[side], name),
                   *other = h5ckpt_metadata(pair->nodes[!side], name);
        if (!other)
            report(walk, pair, METADATA, name, only_in(walk, side));
        else if (side == 0 && strcmp(own, other) != 0)
            report(walk, pair, METADATA, name, describe_texts(own, other));
    }
}

/* What a node has under one name. */
struct member {
    const h5ckpt_node *child;
    const h5ckpt_entry *entry;
    /* TensorFlow keeps a variable as a child with one tensor. As in a restore, `entry` is then that tensor.
     */
    bool is_variable;
};

static struct member find_member(const h5ckpt_node *node, const char *name)
{
    char *segment = path_join("", name);
    struct member member = {h5ckpt_find_child(node, segment), h5ckpt_find_entry(node, segment), false};
    member.is_variable =
        member.entry && member.child != node && member.entry == h5ckpt_entry_at(member.child, 0);
    free(segment);
    return member;
}

static void compare_entries(struct walk *walk, const struct pair *pair, size_t side)
{
    for (size_t i = 0; i < h5ckpt_entry_count(pair->nodes[side]) && !ferror(stdout); i++) {
        const h5ckpt_entry *entry = h5ckpt_entry_at(pair->nodes[side], i);
        struct member other = find_member(pair->nodes[!side], h5ckpt_entry_name(entry));
        char *difference = NULL;
        if (!other.entry) {
            difference = text_format("only in %s, %s", walk->inputs[side].path, type_label(entry).text);
        } else if (side == 0 || other.is_variable) {
            struct tensor a = {walk->inputs[0].file, side ? other.entry : entry};
            struct tensor b = {walk->inputs[1].file, side ? entry : other.entry};
            walk->outcome = worse(walk->outcome, compare_tensors(a, b, &difference));
        }
        if (difference)
            report(walk, pair, TENSOR, h5ckpt_entry_name(entry), difference);
    }
}

/* Whether compare_entries has dealt with all that this child holds. */
static bool stands_for_tensor(struct member own, struct member other)
{
    return own.is_variable && other.entry && !h5ckpt_child_count(own.child) &&
           !h5ckpt_metadata_count(own.child);
}

static void compare_children(struct walk *walk, const struct pair *pair, size_t side)
{
    for (size_t i = 0; i < h5ckpt_child_count(pair->nodes[side]); i++) {
        const char *name = h5ckpt_child_name(pair->nodes[side], i);
        struct member other = find_member(pair->nodes[!side], name);
        if (other.child && side == 0)
            add_pair(walk, (struct pair){{h5ckpt_child_at(pair->nodes[0], i), other.child}, pair, name});
        else if (!other.child && !stands_for_tensor(find_member(pair->nodes[side], name), other))
            report(walk, pair, CHILD, name, only_in(walk, side));
    }
}

static void compare_graphs(struct walk *walk)
{
    const h5ckpt_file *a = walk->inputs[0].file, *b = walk->inputs[1].file;
    size_t n_nodes = h5ckpt_file_node_count(a) + h5ckpt_file_node_count(b);
    walk->pairs = allocate(n_nodes, sizeof *walk->pairs);
    walk->classes = allocate(n_nodes, sizeof *walk->classes);
    for (size_t i = 0; i < n_nodes; i++)
        walk->classes[i] = i;
    add_pair(walk, (struct pair){.nodes = {h5ckpt_file_node(a, 0), h5ckpt_file_node(b, 0)}});
    for (size_t i = 0; i < walk->n_pairs && !ferror(stdout); i++) {
        for (size_t side = 0; side < 2; side++) {
            compare_metadata(walk, &walk->pairs[i], side);
            compare_entries(walk, &walk->pairs[i], side);
            compare_children(walk, &walk->pairs[i], side);
        }
    }
    free(walk->classes);
    free(walk->pairs);
}

enum outcome command_diff(const struct arguments *arguments)
{
    struct walk walk = {0};
    for (size_t side = 0; side < 2; side++)
        walk.outcome = worse(walk.outcome, input_open(arguments->operands.items[side], &walk.inputs[side]));
    if (!walk.outcome)
        compare_graphs(&walk);
    input_close(&walk.inputs[0]);
    input_close(&walk.inputs[1]);
    return walk.outcome;
}

/* h5ckpt diff: walks two graphs together, edge by edge.
 *
 * Graphs with sharing or cycles could meet in as many pairs as the product of their sizes. So nodes that
 * have been paired form one class, and a pair within a class is passed over, since equality is transitive:
 * this is Hopcroft and Karp's test for equivalent automata. There are then fewer pairs than nodes. */
#include "commands.h"
#include "compare.h"
#include "jobs.h"
#include "keys.h"
#include "labels.h"
#include "tree.h"
#include "values.h"

#include <inttypes.h>
#include <math.h>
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
    struct tree trees[2];
    struct tolerance tolerance;
    struct pair *pairs;
    size_t n_pairs;
    size_t *classes;  /* a union-find forest over the first file's ids, then the second's */
    struct jobs jobs; /* of findings */
    enum outcome outcome;
    uint64_t compared, differing, lone[2], texts; /* tensors, and then metadata */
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

/* A line of the output, or two tensors that may give one. */
struct finding {
    struct walk *walk;
    const struct pair *pair; /* or NULL, and then `name` is on `node` */
    enum kind kind;
    const char *name;
    char *difference;
    const h5ckpt_node *node;
    struct tensor a, b;
    h5ckpt_status status;
    h5ckpt_error *error;
};

static void compare_finding(void *job)
{
    struct finding *finding = job;
    if (finding->a.entry)
        finding->status = compare_tensors(finding->a, finding->b, finding->walk->tolerance,
                                          &finding->difference, &finding->error);
}

static void print_finding(void *job)
{
    struct finding *finding = job;
    struct walk *walk = finding->walk;
    walk->outcome = worse(walk->outcome, outcome_of(finding->status, &finding->error));
    if (!finding->difference)
        return;
    char *path = finding->pair ? path_to(finding->pair) : path_of(finding->node),
         *last = finding->kind == METADATA ? text_format("@%s", finding->name) : path_join("", finding->name);
    print_line("%s%s%s%s: %s", path, !finding->pair && *path ? "/" : "", last,
               finding->kind == CHILD ? "/" : "", finding->difference);
    walk->outcome = worse(walk->outcome, DAMAGED_OR_DIFFERENT);
    walk->differing += finding->a.entry != NULL;
    walk->texts += finding->kind == METADATA;
    free(last);
    free(path);
    free(finding->difference);
}

/* Takes over `difference`. */
static void report(struct walk *walk, const struct pair *pair, enum kind kind, const char *name,
                   char *difference)
{
    jobs_add(&walk->jobs, &(struct finding){walk, pair, kind, name, difference});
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

/* The mark that transformers wants, which the PyTorch reader and the safetensors writer add. */
static bool is_format_mark(const h5ckpt_node *node, const char *name)
{
    return !h5ckpt_node_id(node) && !strcmp(name, "format") && !strcmp(h5ckpt_metadata(node, name), "pt");
}

static void compare_metadata(struct walk *walk, const struct pair *pair, size_t side)
{
    bool is_taken = place_of(&walk->trees[side], pair->nodes[side])->taken;
    for (size_t i = 0; is_taken && i < h5ckpt_metadata_count(pair->nodes[side]); i++) {
        const char *name = h5ckpt_metadata_name(pair->nodes[side], i);
        const char *own = h5ckpt_metadata(pair->nodes[side], name),
                   *other = h5ckpt_metadata(pair->nodes[!side], name);
        if (is_python_hint(name) || (!other && is_format_mark(pair->nodes[side], name)))
            continue;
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

/* By its exact name, whereas the library would take a dot for an edge. */
static struct member find_member(const h5ckpt_node *node, const char *name)
{
    char *segment = path_join("", name);
    struct member member = {h5ckpt_find_child(node, segment), h5ckpt_find_entry(node, segment), false};
    member.is_variable =
        member.entry && member.child != node && member.entry == h5ckpt_entry_at(member.child, 0);
    if (member.entry && !member.is_variable && strcmp(h5ckpt_entry_name(member.entry), name) != 0)
        member.entry = NULL;
    free(segment);
    return member;
}

/* The key below the node that the walk began at. */
static char *key_below_root(const struct walk *walk, size_t side, const h5ckpt_entry *entry)
{
    char *key = key_of(entry), *root = path_of(walk->trees[side].nodes[0]);
    size_t length = strlen(root);
    if (!strncmp(key, root, length) && key[length] == '/')
        memmove(key, key + length + 1, strlen(key + length));
    free(root);
    return key;
}

static const h5ckpt_entry *find_across(const struct walk *walk, size_t side, const h5ckpt_entry *entry)
{
    char *key = key_below_root(walk, side, entry);
    const h5ckpt_entry *other = h5ckpt_find_entry(walk->trees[!side].nodes[0], key);
    free(key);
    return other;
}

/* The other file's tensor that has the same key but for dots and edges, unless that has a closer partner. */
static const h5ckpt_entry *find_alike(const struct walk *walk, size_t side, const h5ckpt_entry *entry)
{
    const h5ckpt_entry *other = find_across(walk, side, entry);
    return other && find_across(walk, !side, other) == entry ? other : NULL;
}

/* `finding` says where the tensor is. Nothing is told if it is the other side's turn. */
static void compare_with(struct finding finding, size_t side, const h5ckpt_entry *entry,
                         const h5ckpt_entry *other, bool is_its_turn)
{
    struct walk *walk = finding.walk;
    if (other && !is_its_turn)
        return;
    if (other) {
        walk->compared++;
        finding.a = (struct tensor){walk->inputs[0].file, side ? other : entry};
        finding.b = (struct tensor){walk->inputs[1].file, side ? entry : other};
    } else {
        walk->lone[side]++;
        finding.difference = text_format("only in %s, %s", walk->inputs[side].path, type_label(entry).text);
    }
    finding.kind = TENSOR;
    finding.name = h5ckpt_entry_name(entry);
    jobs_add(&walk->jobs, &finding);
}

static bool takes(const struct walk *walk, size_t side, const h5ckpt_node *node, const h5ckpt_entry *entry)
{
    return tree_takes_entry(&walk->trees[side], node, entry);
}

static void compare_entries(struct walk *walk, const struct pair *pair, size_t side)
{
    for (size_t i = 0; i < h5ckpt_entry_count(pair->nodes[side]) && !ferror(stdout); i++) {
        const h5ckpt_entry *entry = h5ckpt_entry_at(pair->nodes[side], i);
        if (!takes(walk, side, pair->nodes[side], entry))
            continue;
        struct member other = find_member(pair->nodes[!side], h5ckpt_entry_name(entry));
        compare_with((struct finding){walk, pair}, side, entry,
                     other.entry ? other.entry : find_alike(walk, side, entry),
                     side == 0 || other.is_variable);
    }
}

/* Whether compare_entries has dealt with all that this child holds. */
static bool stands_for_tensor(struct member own, struct member other)
{
    return own.is_variable && other.entry && !h5ckpt_child_count(own.child) &&
           !h5ckpt_metadata_count(own.child);
}

/* A child that the other side lacks is one difference, unless the other has its tensors under dotted names.
 */
static void report_child(struct walk *walk, const struct pair *pair, size_t side, size_t edge)
{
    const struct tree *tree = &walk->trees[side];
    const h5ckpt_node *node = pair->nodes[side], *child = h5ckpt_child_at(node, edge);
    bool is_own = tree_has_edge(tree, node, edge), has_alike = false;
    if (is_own ? !place_of(tree, child)->shown : !tree_takes_edge(tree, node, edge))
        return;
    struct cursor below = is_own ? tree_cursor(tree, child) : (struct cursor){0};
    uint64_t count = 0;
    for (struct cursor cursor = below; !has_alike && tree_next_entry(tree, &cursor); count++)
        has_alike = find_alike(walk, side, cursor.entry) != NULL;
    if (!has_alike) {
        walk->lone[side] += count;
        report(walk, pair, CHILD, h5ckpt_child_name(node, edge), only_in(walk, side));
    }
    while (has_alike && tree_next_entry(tree, &below))
        compare_with((struct finding){walk, .node = below.node}, side, below.entry,
                     find_alike(walk, side, below.entry), side == 0);
}

/* An edge that leaves the subtree of --id is not followed. */
static bool stays_within(const struct walk *walk, size_t side, const h5ckpt_node *child)
{
    return place_of(&walk->trees[side], child)->span > 0;
}

static void compare_children(struct walk *walk, const struct pair *pair, size_t side)
{
    for (size_t i = 0; i < h5ckpt_child_count(pair->nodes[side]); i++) {
        const char *name = h5ckpt_child_name(pair->nodes[side], i);
        const h5ckpt_node *child = h5ckpt_child_at(pair->nodes[side], i);
        struct member other = find_member(pair->nodes[!side], name);
        if (!stays_within(walk, side, child))
            continue;
        if (other.child && side == 0 && stays_within(walk, 1, other.child))
            add_pair(walk, (struct pair){{child, other.child}, pair, name});
        else if (!other.child && !stands_for_tensor(find_member(pair->nodes[side], name), other))
            report_child(walk, pair, side, i);
    }
}

static void compare_graphs(struct walk *walk)
{
    const h5ckpt_file *a = walk->inputs[0].file, *b = walk->inputs[1].file;
    size_t n_nodes = h5ckpt_file_node_count(a) + h5ckpt_file_node_count(b);
    walk->jobs = (struct jobs){compare_finding, print_finding, sizeof(struct finding),
                               suits_threads(a) && suits_threads(b)};
    walk->pairs = allocate(n_nodes, sizeof *walk->pairs);
    walk->classes = allocate(n_nodes, sizeof *walk->classes);
    for (size_t i = 0; i < n_nodes; i++)
        walk->classes[i] = i;
    add_pair(walk, (struct pair){.nodes = {walk->trees[0].nodes[0], walk->trees[1].nodes[0]}});
    for (size_t i = 0; i < walk->n_pairs && !ferror(stdout); i++) {
        for (size_t side = 0; side < 2; side++) {
            compare_metadata(walk, &walk->pairs[i], side);
            compare_entries(walk, &walk->pairs[i], side);
            compare_children(walk, &walk->pairs[i], side);
        }
    }
    jobs_run(&walk->jobs);
    free(walk->classes);
    free(walk->pairs);
}

static void print_summary(const struct walk *walk)
{
    printf("%" PRIu64 " of %" PRIu64 " tensor%s in common differ%s%s", walk->differing, walk->compared,
           plural(walk->compared), walk->differing == 1 ? "s" : "",
           walk->tolerance.is_given ? " beyond the tolerance" : "");
    for (size_t side = 0; side < 2; side++) {
        char *path = text_printable(walk->inputs[side].path, strlen(walk->inputs[side].path));
        if (walk->lone[side])
            printf("; %" PRIu64 " only in %s", walk->lone[side], path);
        free(path);
    }
    if (walk->texts)
        printf("; %" PRIu64 " metadata text%s", walk->texts, walk->texts == 1 ? " differs" : "s differ");
    putchar('\n');
}

static bool parse_tolerance(const struct words *option, const char *name, struct tolerance *tolerance,
                            double *value)
{
    if (!option->count)
        return true;
    char *end;
    *value = strtod(*option->items, &end);
    tolerance->is_given = true;
    if (end != *option->items && !*end && isfinite(*value) && *value >= 0)
        return true;
    complain("--%s takes a number from 0 up, such as 1e-5, not '%s'", name, *option->items);
    return false;
}

/* Ids shift when a model changes, so one id is A's, and B's node is the one at the same path. */
static const h5ckpt_node *root_of_b(const struct walk *walk, const struct words *ids, const h5ckpt_node *a)
{
    if (ids->count != 1)
        return input_node(&walk->inputs[1], ids->items[ids->count / 2]);
    char *path = path_of(a);
    h5ckpt_id id;
    h5ckpt_error *error = NULL;
    (void)outcome_of(h5ckpt_find_node(walk->inputs[1].file, path, &id, &error), &error);
    free(path);
    return h5ckpt_file_node(walk->inputs[1].file, id);
}

static bool narrow(struct walk *walk, const char *pattern)
{
    bool is_found = false;
    for (size_t side = 0; side < 2; side++) {
        struct tree *tree = &walk->trees[side];
        const h5ckpt_file *file = walk->inputs[side].file;
        is_found |= tree_narrow(tree, file, pattern, false) || tree_narrow(tree, file, pattern, true);
    }
    if (!is_found)
        complain("nothing in %s or %s matches '%s'", walk->inputs[0].path, walk->inputs[1].path, pattern);
    return is_found;
}

static enum outcome compare_inputs(struct walk *walk, const struct arguments *arguments)
{
    const struct words *ids = &arguments->options[OPTION_ID];
    const char *pattern = arguments->operands.items[2];
    const h5ckpt_node *a = input_node(&walk->inputs[0], ids->items[0]),
                      *b = a ? root_of_b(walk, ids, a) : NULL;
    if (!b)
        return TROUBLE;
    walk->trees[0] = tree_walk(walk->inputs[0].file, a);
    walk->trees[1] = tree_walk(walk->inputs[1].file, b);
    if (pattern && !narrow(walk, pattern)) {
        walk->outcome = TROUBLE;
    } else {
        compare_graphs(walk);
        if (walk->differing || walk->lone[0] || walk->lone[1] || walk->texts || walk->tolerance.is_given)
            print_summary(walk);
    }
    tree_free(&walk->trees[0]);
    tree_free(&walk->trees[1]);
    return walk->outcome;
}

enum outcome command_diff(const struct arguments *arguments)
{
    struct walk walk = {0};
    if (!parse_tolerance(&arguments->options[OPTION_ATOL], "atol", &walk.tolerance,
                         &walk.tolerance.absolute) ||
        !parse_tolerance(&arguments->options[OPTION_RTOL], "rtol", &walk.tolerance, &walk.tolerance.relative))
        return TROUBLE;
    enum outcome outcome = inputs_open(arguments, 2, walk.inputs);
    if (!outcome)
        outcome = compare_inputs(&walk, arguments);
    input_close(&walk.inputs[0]);
    input_close(&walk.inputs[1]);
    return outcome;
}

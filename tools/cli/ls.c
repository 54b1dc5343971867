/* h5ckpt ls: a checkpoint as an indented tree. */
#include "ls.h"

#include "commands.h"
#include "keys.h"
#include "labels.h"
#include "parts.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { SHOWN_METADATA_BYTES = 80 };

struct listing {
    const struct tree *tree;
    int id_width, type_width, depth;
    size_t fold_at; /* the depth of the nodes that are folded */
    bool is_flat;
};

/* The name comes last, so that the columns line up however wide its characters are. Frees `name`. */
static void print_row(const struct listing *listing, const char *id, const char *type, const char *size,
                      char *name)
{
    print_line("%*s  %-*s  %10s  %*s%s", listing->id_width, id, listing->type_width, type, size,
               listing->is_flat ? 0 : 2 * listing->depth, "", name);
    free(name);
}

/* A name in a node: by itself in a tree, and after the node's path in a flat list. */
static char *label_of(const struct listing *listing, const h5ckpt_node *node, const char *name)
{
    char *path = listing->is_flat ? path_of(node) : text_format("%s", ""), *label = path_join(path, name);
    free(path);
    return label;
}

static void print_further_edge(const struct listing *listing, const h5ckpt_node *node, size_t edge)
{
    const h5ckpt_node *child = h5ckpt_child_at(node, edge);
    char *id = text_format("%" PRId64, h5ckpt_node_id(child));
    char *label = label_of(listing, node, h5ckpt_child_name(node, edge)), *path = path_of(child);
    print_row(listing, id, "", "", text_format("%s -> %s/", label, path));
    free(path);
    free(label);
    free(id);
}

static char *describe(struct amounts amounts)
{
    return text_format("%" PRIu64 " tensor%s, %" PRIu64 " parameter%s", amounts.tensors,
                       plural(amounts.tensors), amounts.parameters, plural(amounts.parameters));
}

/* Returns whether what it holds is to be listed. */
static bool print_node(const struct listing *listing, const h5ckpt_node *node)
{
    const struct place *place = place_of(listing->tree, node);
    bool is_folded = place->depth == listing->fold_at;
    char *id = text_format("%" PRId64, h5ckpt_node_id(node));
    char *label = place->parent
                      ? label_of(listing, place->parent, h5ckpt_child_name(place->parent, place->edge))
                      : path_of(node);
    if (is_folded) {
        struct amounts amounts = tree_amounts(listing->tree, node);
        char *totals = describe(amounts);
        print_row(listing, id, "", size_label(amounts.bytes).text, text_format("%s/  (%s)", label, totals));
        free(totals);
    } else if (!listing->is_flat) {
        print_row(listing, id, "", "", text_format("%s/", label));
    }
    free(label);
    free(id);
    return !is_folded;
}

static void print_entry(const struct listing *listing, const h5ckpt_node *node, const h5ckpt_entry *entry)
{
    char *segment = label_of(listing, node, h5ckpt_entry_name(entry)), *name, stored[64] = "", id[24] = "";
    if (listing->is_flat)
        snprintf(id, sizeof id, "%" PRId64, h5ckpt_node_id(node));
    size_t shards = h5ckpt_entry_shard_count(entry);
    uint64_t size = h5ckpt_entry_size(entry), stored_size = h5ckpt_entry_stored_size(entry);
    if (stored_size != size)
        snprintf(stored, sizeof stored, "  (%.16s stored, ratio %.2g)", size_label(stored_size).text,
                 (double)stored_size / (double)size);
    if (h5ckpt_entry_problem(entry))
        name = text_format("%s  (%s)", segment, h5ckpt_entry_problem(entry));
    else if (shards)
        name = text_format("%s  (%zu shard%s)%s", segment, shards, plural(shards), stored);
    else
        name = text_format("%s%s", segment, stored);
    print_row(listing, id, type_label(entry).text, size_label(size).text, name);
    free(segment);
}

static void print_contents(const struct listing *listing, const h5ckpt_node *node)
{
    for (size_t i = 0;
         !listing->is_flat && place_of(listing->tree, node)->taken && i < h5ckpt_metadata_count(node); i++) {
        const char *name = h5ckpt_metadata_name(node, i);
        if (is_python_hint(name))
            continue;
        char *value = text_clipped(h5ckpt_metadata(node, name), SHOWN_METADATA_BYTES);
        print_row(listing, "", "", "", text_format("@%s = %s", name, value));
        free(value);
    }
    for (size_t i = 0; i < h5ckpt_entry_count(node); i++) {
        if (tree_takes_entry(listing->tree, node, h5ckpt_entry_at(node, i)))
            print_entry(listing, node, h5ckpt_entry_at(node, i));
    }
}

/* Depth first and without a stack: each node's place leads back to its parent and the edge after it. */
static void print_tree(struct listing *listing)
{
    const struct tree *tree = listing->tree;
    const h5ckpt_node *node = tree->nodes[0];
    if (!print_node(listing, node))
        return;
    listing->depth++;
    print_contents(listing, node);
    for (size_t edge = 0; node; edge++) {
        const h5ckpt_node *child = h5ckpt_child_at(node, edge);
        if (!child) {
            edge = place_of(tree, node)->edge;
            node = place_of(tree, node)->parent;
            listing->depth--;
        } else if (!tree_has_edge(tree, node, edge)) {
            if (tree_takes_edge(tree, node, edge))
                print_further_edge(listing, node, edge);
        } else if (place_of(tree, child)->shown && print_node(listing, child)) {
            listing->depth++;
            print_contents(listing, child);
            node = child;
            edge = SIZE_MAX; /* wraps to the child's first */
        }
    }
}

static void print_summary(const struct input *input)
{
    struct tree whole = tree_walk(input->file, h5ckpt_file_node(input->file, 0));
    uint64_t parameters = tree_amounts(&whole, whole.nodes[0]).parameters;
    tree_free(&whole);
    struct totals totals = input_totals(input);
    int64_t step;
    double metric;
    char step_text[32] = "", metric_text[48] = "";
    if (h5ckpt_file_step(input->file, &step))
        snprintf(step_text, sizeof step_text, ", step %" PRId64, step);
    if (h5ckpt_file_metric(input->file, &metric))
        snprintf(metric_text, sizeof metric_text, ", metric %.32s", real_label(metric, H5CKPT_F64).text);
    print_line("%s: %s, %" PRIu64 " node%s, %" PRIu64 " tensor%s, %s on disk%s%s, %" PRIu64 " parameter%s",
               input->path, h5ckpt_format_about(h5ckpt_file_format(input->file))->name, totals.nodes,
               plural(totals.nodes), totals.tensors, plural(totals.tensors),
               size_label(h5ckpt_file_size(input->file)).text, step_text, metric_text, parameters,
               plural(parameters));
}

static void list_as_text(const struct input *input, struct listing listing)
{
    const struct tree *tree = listing.tree;
    int digits = snprintf(NULL, 0, "%zu", h5ckpt_file_node_count(input->file) - 1);
    listing.id_width = digits > 4 ? digits : 4;
    listing.type_width = tree_type_width(tree);
    print_summary(input);
    print_row(&listing, "NODE", "TYPE", "SIZE", text_format("NAME"));
    print_tree(&listing);
    listing.depth = 0;
    struct part part;
    bool is_whole =
        !tree->pattern && !h5ckpt_node_id(tree->nodes[0]) && listing.fold_at == SIZE_MAX && !listing.is_flat;
    for (size_t i = 0; is_whole && part_at(input->file, i, &part); i++)
        print_row(&listing, "", "part", size_label(part.size).text,
                  text_format("%s%s", part.path, part.is_shared ? "  (shared)" : ""));
}

static bool parse_form(const struct words *options, struct listing *listing)
{
    const char *depth = options[OPTION_DEPTH].items[0];
    int64_t number = 0;
    listing->is_flat = options[OPTION_FLAT].count;
    if (depth && !parse_count(depth, &number)) {
        complain("--depth takes a number from 0 up, not '%s'", depth);
        return false;
    }
    listing->fold_at = depth ? (size_t)number : SIZE_MAX;
    if (!options[OPTION_JSON].count || (!depth && !listing->is_flat))
        return true;
    complain("--json gives everything, and takes neither --depth nor --flat");
    return false;
}

static bool asks_for_contents(const struct arguments *arguments)
{
    const struct words *options = arguments->options;
    return arguments->operands.count > 1 || options[OPTION_STEP].count || options[OPTION_ID].count ||
           options[OPTION_DEPTH].count || options[OPTION_FLAT].count;
}

enum outcome command_ls(const struct arguments *arguments)
{
    bool as_json = arguments->options[OPTION_JSON].count;
    struct steps steps;
    if (!asks_for_contents(arguments) && steps_find(arguments->operands.items[0], &steps)) {
        enum outcome outcome = list_steps(&steps, as_json);
        steps_free(&steps);
        return outcome;
    }
    struct input input = {0};
    struct tree tree;
    struct listing listing = {&tree};
    enum outcome outcome =
        parse_form(arguments->options, &listing) ? inputs_open(arguments, 1, &input) : TROUBLE;
    if (!outcome)
        outcome = tree_select(&input, arguments, &tree);
    if (!outcome) {
        if (as_json)
            list_as_json(&input, &tree);
        else
            list_as_text(&input, listing);
        tree_free(&tree);
    }
    input_close(&input);
    return outcome;
}

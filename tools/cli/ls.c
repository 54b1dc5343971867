/* h5ckpt ls: a checkpoint as an indented tree. */
#include "ls.h"

#include "commands.h"
#include "labels.h"
#include "parts.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { SHOWN_METADATA_BYTES = 80 };

struct listing {
    const struct tree *tree;
    int id_width, type_width, depth;
};

/* The name comes last, so that the columns line up however wide its characters are. Frees `name`. */
static void print_row(const struct listing *listing, const char *id, const char *type, const char *size,
                      char *name)
{
    print_line("%*s  %-*s  %10s  %*s%s", listing->id_width, id, listing->type_width, type, size,
               2 * listing->depth, "", name);
    free(name);
}

static void print_node(const struct listing *listing, const h5ckpt_node *node, const char *name, bool again)
{
    char *id = text_format("%" PRId64, h5ckpt_node_id(node));
    char *segment = name ? path_join("", name) : NULL, *path = again ? path_of(node) : NULL;
    print_row(listing, id, "", "",
              path ? text_format("%s -> %s/", segment, path) : text_format("%s/", segment ? segment : ""));
    free(path);
    free(segment);
    free(id);
}

static void print_entry(const struct listing *listing, const h5ckpt_entry *entry)
{
    char *segment = path_join("", h5ckpt_entry_name(entry)), *name, stored[64] = "";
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
    print_row(listing, "", type_label(entry).text, size_label(size).text, name);
    free(segment);
}

static void print_contents(const struct listing *listing, const h5ckpt_node *node)
{
    for (size_t i = 0; place_of(listing->tree, node)->taken && i < h5ckpt_metadata_count(node); i++) {
        const char *name = h5ckpt_metadata_name(node, i);
        char *value = text_clipped(h5ckpt_metadata(node, name), SHOWN_METADATA_BYTES);
        print_row(listing, "", "", "", text_format("@%s = %s", name, value));
        free(value);
    }
    for (size_t i = 0; i < h5ckpt_entry_count(node); i++) {
        if (tree_takes_entry(listing->tree, node, h5ckpt_entry_at(node, i)))
            print_entry(listing, h5ckpt_entry_at(node, i));
    }
}

/* Depth first and without a stack: each node's place leads back to its parent and the edge after it. */
static void print_tree(struct listing *listing)
{
    const struct tree *tree = listing->tree;
    const h5ckpt_node *node = tree->nodes[0];
    print_node(listing, node, NULL, false);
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
                print_node(listing, child, h5ckpt_child_name(node, edge), true);
        } else if (place_of(tree, child)->shown) {
            print_node(listing, child, h5ckpt_child_name(node, edge), false);
            listing->depth++;
            print_contents(listing, child);
            node = child;
            edge = SIZE_MAX; /* wraps to the child's first */
        }
    }
}

static void print_summary(const struct input *input)
{
    struct totals totals = input_totals(input);
    int64_t step;
    double metric;
    char step_text[32] = "", metric_text[48] = "";
    if (h5ckpt_file_step(input->file, &step))
        snprintf(step_text, sizeof step_text, ", step %" PRId64, step);
    if (h5ckpt_file_metric(input->file, &metric))
        snprintf(metric_text, sizeof metric_text, ", metric %.32s", real_label(metric, H5CKPT_F64).text);
    print_line("%s: %s, %" PRIu64 " node%s, %" PRIu64 " tensor%s, %s on disk%s%s", input->path,
               h5ckpt_format_about(h5ckpt_file_format(input->file))->name, totals.nodes, plural(totals.nodes),
               totals.tensors, plural(totals.tensors), size_label(h5ckpt_file_size(input->file)).text,
               step_text, metric_text);
}

static void list_as_text(const struct input *input, const struct tree *tree)
{
    int digits = snprintf(NULL, 0, "%zu", h5ckpt_file_node_count(input->file) - 1);
    struct listing listing = {tree, digits > 4 ? digits : 4, tree_type_width(tree), 0};
    print_summary(input);
    print_row(&listing, "NODE", "TYPE", "SIZE", text_format("NAME"));
    print_tree(&listing);
    listing.depth = 0;
    struct part part;
    for (size_t i = 0; !tree->pattern && part_at(input->file, i, &part); i++)
        print_row(&listing, "", "part", size_label(part.size).text,
                  text_format("%s%s", part.path, part.is_shared ? "  (shared)" : ""));
}

enum outcome command_ls(const struct arguments *arguments)
{
    const char *operand = arguments->operands.items[0], *pattern = arguments->operands.items[1];
    bool as_json = arguments->options[OPTION_JSON].count;
    struct steps steps;
    if (!pattern && steps_find(operand, &steps)) {
        enum outcome outcome = list_steps(&steps, as_json);
        steps_free(&steps);
        return outcome;
    }
    struct input input;
    struct tree tree;
    enum outcome outcome = input_open(operand, &input);
    if (!outcome)
        outcome = tree_select(&input, pattern, &tree);
    if (!outcome) {
        (as_json ? list_as_json : list_as_text)(&input, &tree);
        tree_free(&tree);
    }
    input_close(&input);
    return outcome;
}

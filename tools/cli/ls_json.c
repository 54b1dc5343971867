/* h5ckpt ls --json: one line for each node and each tensor. */
#include "json.h"
#include "labels.h"
#include "ls.h"
#include "parts.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Frees `text`. */
static void print_own_text(const char *prefix, char *text)
{
    print_json_text(prefix, text);
    free(text);
}

static void print_numbers(const char *prefix, size_t count, const uint64_t *numbers)
{
    printf("%s[", prefix);
    for (size_t i = 0; i < count; i++)
        printf("%s%" PRIu64, i ? ", " : "", numbers[i]);
    putchar(']');
}

static void print_row(const h5ckpt_node *node, const h5ckpt_entry *entry)
{
    size_t rank = h5ckpt_entry_rank(entry);
    print_own_text("{\"key\": ", key_of(entry));
    print_own_text(", \"source_key\": ", source_key_of(entry));
    printf(", \"node\": %" PRId64, h5ckpt_node_id(node));
    print_json_text(", \"name\": ", h5ckpt_entry_name(entry));
    if (h5ckpt_entry_dtype(entry) != H5CKPT_DTYPE_NONE) {
        print_json_text(", \"dtype\": ", h5ckpt_dtype_name(h5ckpt_entry_dtype(entry)));
        print_numbers(", \"shape\": ", rank, h5ckpt_entry_shape(entry));
    }
    if (h5ckpt_entry_stored_size(entry) != h5ckpt_entry_size(entry)) {
        printf(", \"stored_size\": %" PRIu64, h5ckpt_entry_stored_size(entry));
        print_json_real(", \"ratio\": ",
                        (double)h5ckpt_entry_stored_size(entry) / (double)h5ckpt_entry_size(entry));
    }
    const uint64_t *offset, *extent;
    for (size_t i = 0; h5ckpt_entry_shard(entry, i, &offset, &extent); i++) {
        print_numbers(i ? ", {\"offset\": " : ", \"shards\": [{\"offset\": ", rank, offset);
        print_numbers(", \"extent\": ", rank, extent);
        fputs(i + 1 < h5ckpt_entry_shard_count(entry) ? "}" : "}]", stdout);
    }
    if (h5ckpt_entry_problem(entry))
        print_json_text(", \"problem\": ", h5ckpt_entry_problem(entry));
    putchar('}');
}

static void print_node(const h5ckpt_node *node)
{
    printf("{\"id\": %" PRId64, h5ckpt_node_id(node));
    print_own_text(", \"path\": ", path_of(node));
    fputs(", \"children\": {", stdout);
    for (size_t i = 0; i < h5ckpt_child_count(node); i++) {
        print_json_text(i ? ", " : "", h5ckpt_child_name(node, i));
        printf(": %" PRId64, h5ckpt_node_id(h5ckpt_child_at(node, i)));
    }
    for (size_t i = 0; i < h5ckpt_metadata_count(node); i++) {
        const char *name = h5ckpt_metadata_name(node, i);
        print_json_text(i ? ", " : "}, \"metadata\": {", name);
        print_json_text(": ", h5ckpt_metadata(node, name));
    }
    fputs("}}", stdout);
}

static void print_nodes(const h5ckpt_file *file, const struct tree *tree)
{
    fputs(",\n \"nodes\": [", stdout);
    for (size_t id = 0, listed = 0; id < h5ckpt_file_node_count(file); id++) {
        if (!tree->places[id].shown)
            continue;
        fputs(listed++ ? ",\n  " : "\n  ", stdout);
        print_node(h5ckpt_file_node(file, (h5ckpt_id)id));
    }
    putchar(']');
}

static void print_tensors(const struct tree *tree, bool supported)
{
    printf(",\n \"%s\": [", supported ? "tensors" : "unsupported");
    const char *separator = "\n  ";
    for (struct cursor cursor = {tree->nodes, tree->nodes + tree->count}; tree_next_entry(tree, &cursor);) {
        if ((h5ckpt_entry_dtype(cursor.entry) != H5CKPT_DTYPE_NONE) != supported)
            continue;
        fputs(separator, stdout);
        print_row(cursor.node, cursor.entry);
        separator = ",\n  ";
    }
    putchar(']');
}

static void print_parts(const h5ckpt_file *file)
{
    struct part part;
    size_t count = 0;
    for (; part_at(file, count, &part); count++) {
        print_json_text(count ? ",\n  {\"path\": " : ",\n \"parts\": [\n  {\"path\": ", part.path);
        printf(", \"size\": %" PRIu64 ", \"shared\": %s}", part.size, part.is_shared ? "true" : "false");
    }
    if (count)
        putchar(']');
}

void list_as_json(const struct input *input, const struct tree *tree)
{
    int64_t step;
    double metric;
    print_json_text("{\"format\": ", h5ckpt_format_about(h5ckpt_file_format(input->file))->name);
    if (h5ckpt_file_step(input->file, &step))
        printf(", \"step\": %" PRId64, step);
    if (h5ckpt_file_metric(input->file, &metric))
        print_json_real(", \"metric\": ", metric);
    printf(", \"parameters\": %" PRIu64, tree_amounts(tree, tree->nodes[0]).parameters);
    print_nodes(input->file, tree);
    print_tensors(tree, true);
    print_tensors(tree, false);
    print_parts(input->file);
    puts("}");
}

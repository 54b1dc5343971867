/* h5ckpt ls --json: one line for each node and each tensor. */
#include "json.h"
#include "labels.h"
#include "ls.h"
#include "parts.h"

#include <stdio.h>
#include <stdlib.h>

/* Frees `text`. */
static json_t *from_own_text(char *text)
{
    json_t *value = json_from_text(text);
    free(text);
    return value;
}

static void append(json_t *array, json_t *value)
{
    must_have(json_array_append_new(array, value) == 0 ? array : NULL);
}

static json_t *from_numbers(size_t count, const uint64_t *numbers)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        append(array, json_integer((json_int_t)numbers[i]));
    return array;
}

static json_t *shards_of(const h5ckpt_entry *entry)
{
    json_t *shards = json_array();
    size_t rank = h5ckpt_entry_rank(entry);
    const uint64_t *offset, *extent;
    for (size_t i = 0; h5ckpt_entry_shard(entry, i, &offset, &extent); i++)
        append(shards, json_pack("{soso}", "offset", from_numbers(rank, offset), "extent",
                                 from_numbers(rank, extent)));
    return shards;
}

static json_t *row_of(const h5ckpt_node *node, const h5ckpt_entry *entry)
{
    json_t *row = json_object();
    json_add(row, "key", from_own_text(key_of(entry)));
    json_add(row, "source_key", from_own_text(source_key_of(entry)));
    json_add(row, "node", json_integer(h5ckpt_node_id(node)));
    json_add(row, "name", json_from_text(h5ckpt_entry_name(entry)));
    if (h5ckpt_entry_dtype(entry) != H5CKPT_DTYPE_NONE) {
        json_add(row, "dtype", json_string(h5ckpt_dtype_name(h5ckpt_entry_dtype(entry))));
        json_add(row, "shape", from_numbers(h5ckpt_entry_rank(entry), h5ckpt_entry_shape(entry)));
    }
    if (h5ckpt_entry_stored_size(entry) != h5ckpt_entry_size(entry)) {
        json_add(row, "stored_size", json_integer((json_int_t)h5ckpt_entry_stored_size(entry)));
        json_add(row, "ratio",
                 json_real((double)h5ckpt_entry_stored_size(entry) / (double)h5ckpt_entry_size(entry)));
    }
    if (h5ckpt_entry_shard_count(entry))
        json_add(row, "shards", shards_of(entry));
    if (h5ckpt_entry_problem(entry))
        json_add(row, "problem", json_from_text(h5ckpt_entry_problem(entry)));
    return row;
}

static void print_member(size_t position, const char *name, json_t *value)
{
    json_print(position ? ", " : "", json_from_text(name));
    json_print(": ", value);
}

/* Member by member, since a node may have millions of children. */
static void print_node(const h5ckpt_node *node)
{
    json_print("{\"id\": ", json_integer(h5ckpt_node_id(node)));
    json_print(", \"path\": ", from_own_text(path_of(node)));
    fputs(", \"children\": {", stdout);
    for (size_t i = 0; i < h5ckpt_child_count(node); i++)
        print_member(i, h5ckpt_child_name(node, i), json_integer(h5ckpt_node_id(h5ckpt_child_at(node, i))));
    if (h5ckpt_metadata_count(node))
        fputs("}, \"metadata\": {", stdout);
    for (size_t i = 0; i < h5ckpt_metadata_count(node); i++) {
        const char *name = h5ckpt_metadata_name(node, i);
        print_member(i, name, json_from_text(h5ckpt_metadata(node, name)));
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
        json_print(separator, row_of(cursor.node, cursor.entry));
        separator = ",\n  ";
    }
    putchar(']');
}

static void print_parts(const h5ckpt_file *file)
{
    struct part part;
    size_t count = 0;
    for (; part_at(file, count, &part); count++)
        json_print(count ? ",\n  " : ",\n \"parts\": [\n  ",
                   json_pack("{sosIsb}", "path", json_from_text(part.path), "size", (json_int_t)part.size,
                             "shared", part.is_shared));
    if (count)
        putchar(']');
}

void list_as_json(const struct input *input, const struct tree *tree)
{
    int64_t step;
    double metric;
    json_print("{\"format\": ", json_string(h5ckpt_format_about(h5ckpt_file_format(input->file))->name));
    if (h5ckpt_file_step(input->file, &step))
        json_print(", \"step\": ", json_integer(step));
    if (h5ckpt_file_metric(input->file, &metric))
        json_print(", \"metric\": ", json_from_real(metric));
    json_print(", \"parameters\": ", json_integer((json_int_t)tree_amounts(tree, tree->nodes[0]).parameters));
    print_nodes(input->file, tree);
    print_tensors(tree, true);
    print_tensors(tree, false);
    print_parts(input->file);
    puts("}");
}

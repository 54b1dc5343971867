/* h5ckpt graph: the object graph in Graphviz's dot language. */
#include "commands.h"
#include "input.h"
#include "labels.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* dot refuses a string of more than 16 KiB, and a box of more than 65,535 points. */
enum { SHOWN_NAME_BYTES = 100, SHOWN_TENSORS = 50 };

/* Within a label, dot gives meaning to backslashes and to HTML entities. */
static void print_escaped(const char *name)
{
    char *clipped = text_clipped(name, SHOWN_NAME_BYTES), *text = text_printable(clipped, strlen(clipped));
    for (const char *at = text; *at; at++) {
        if (*at == '"' || *at == '\\')
            putchar('\\');
        putchar(*at);
        if (*at == '&')
            fputs("amp;", stdout);
    }
    free(text);
    free(clipped);
}

static void print_node(const h5ckpt_node *node)
{
    size_t count = h5ckpt_entry_count(node);
    printf("  n%" PRId64 " [label=\"node %" PRId64 "\\n\"", h5ckpt_node_id(node), h5ckpt_node_id(node));
    for (size_t i = 0; i < count && i < SHOWN_TENSORS; i++) {
        fputs(" + \"", stdout);
        print_escaped(h5ckpt_entry_name(h5ckpt_entry_at(node, i)));
        printf(": %s\\l\"", type_label(h5ckpt_entry_at(node, i)).text);
    }
    if (count > SHOWN_TENSORS)
        printf(" + \"and %zu more\\l\"", count - SHOWN_TENSORS);
    puts("];");
}

static void print_edges(const h5ckpt_node *node)
{
    for (size_t i = 0; i < h5ckpt_child_count(node); i++) {
        printf("  n%" PRId64 " -> n%" PRId64 " [label=\"", h5ckpt_node_id(node),
               h5ckpt_node_id(h5ckpt_child_at(node, i)));
        print_escaped(h5ckpt_child_name(node, i));
        puts("\"];");
    }
}

enum outcome command_graph(const struct arguments *arguments)
{
    struct input input;
    enum outcome outcome = inputs_open(arguments, 1, &input);
    if (outcome)
        return outcome;
    puts("digraph checkpoint {\n  rankdir=LR;\n  node [shape=box];");
    for (size_t id = 0; id < h5ckpt_file_node_count(input.file); id++) {
        const h5ckpt_node *node = h5ckpt_file_node(input.file, (h5ckpt_id)id);
        if (node) {
            print_node(node);
            print_edges(node);
        }
    }
    puts("}");
    input_close(&input);
    return FINE;
}

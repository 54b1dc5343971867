/* h5ckpt cat: a tensor's values, as text or as bytes. */
#include "commands.h"
#include "input.h"
#include "keys.h"
#include "slice.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void write_raw(const struct reader *reader)
{
    if (reader->dtype != H5CKPT_STRING) {
        fwrite(reader->data, h5ckpt_dtype_size(reader->dtype), reader->count, stdout);
        return;
    }
    const h5ckpt_bytes *strings = reader->data;
    for (size_t i = 0; i < reader->count; i++) {
        uint64_t length = strings[i].size;
        fwrite(&length, sizeof length, 1, stdout);
        fwrite(strings[i].data, 1, strings[i].size, stdout);
    }
}

/* A backslash is doubled, so that it cannot be mistaken for the start of a \xNN. */
static void print_string(h5ckpt_bytes string)
{
    for (const char *at = string.data, *end = at + string.size; at < end;) {
        const char *backslash = memchr(at, '\\', (size_t)(end - at)), *next = backslash ? backslash + 1 : end;
        char *text = text_printable(at, (size_t)(next - at));
        printf("%s%s", text, backslash ? "\\" : "");
        free(text);
        at = next;
    }
    putchar('\n');
}

/* A line for each row of the last axis, and an empty one between matrices. */
static void print_numbers(const struct reader *reader, const struct slice *slice, uint64_t first)
{
    size_t rank = slice ? slice->rank : h5ckpt_entry_rank(reader->entry);
    const uint64_t *shape = slice ? slice->shape : h5ckpt_entry_shape(reader->entry);
    uint64_t row = rank ? shape[rank - 1] : 1;
    char text[1 << 16], *end = text;
    for (size_t i = 0; i < reader->count; i++) {
        uint64_t element = first + i;
        if (rank > 2 && element && element % (row * shape[rank - 2]) == 0)
            *end++ = '\n';
        end = spell_value(end, reader, i);
        *end++ = (element + 1) % row ? ' ' : '\n';
        if (i + 1 == reader->count || end >= text + sizeof text - sizeof(struct label)) {
            fwrite(text, 1, (size_t)(end - text), stdout);
            end = text;
        }
    }
}

static void print_chunk(const struct reader *reader, const struct slice *slice, uint64_t first)
{
    if (reader->dtype != H5CKPT_STRING) {
        print_numbers(reader, slice, first);
        return;
    }
    for (size_t i = 0; i < reader->count; i++)
        print_string(((const h5ckpt_bytes *)reader->data)[i]);
}

/* `slice` is NULL for all of it. */
static enum outcome print_tensor(h5ckpt_file *file, const h5ckpt_entry *entry, const struct slice *slice,
                                 bool raw)
{
    h5ckpt_dtype dtype = h5ckpt_entry_dtype(entry);
    struct reader reader = reader_open(file, entry, raw ? dtype : widened(dtype));
    enum outcome outcome;
    uint64_t first = 0;
    /* Even a tensor without elements is read once, since it may be one that cannot be read. */
    do {
        h5ckpt_error *error = NULL;
        outcome = slice ? slice_fill(slice, &reader, first)
                        : outcome_of(reader_fill(&reader, first, &error), &error);
        if (!outcome && raw && reader.count)
            write_raw(&reader);
        else if (!outcome && !raw)
            print_chunk(&reader, slice, first);
        first += reader.count;
    } while (!outcome && !ferror(stdout) && first < (slice ? slice->elements : h5ckpt_entry_elements(entry)));
    reader_close(&reader);
    return outcome;
}

/* A terminal gets the lines, and nothing else that could steer it. */
static void print_text(const char *text)
{
    if (!isatty(STDOUT_FILENO)) {
        fputs(text, stdout);
        return;
    }
    for (size_t length; *text; text += length + (text[length] != '\0')) {
        length = strcspn(text, "\n");
        print_line("%.*s", (int)(length - (length && text[length - 1] == '\r')), text);
    }
}

static enum outcome print_metadata(const struct input *input, const char *key)
{
    const h5ckpt_node *node;
    char *name;
    enum outcome outcome = find_metadata(input->file, key, &node, &name);
    const char *text = outcome ? NULL : h5ckpt_metadata(node, name);
    if (text)
        print_text(text);
    else if (!outcome)
        complain("%s: no metadata '%s'; `h5ckpt ls` shows what there is", input->path, key);
    free(name);
    return text ? FINE : TROUBLE;
}

/* `bracket` is the last [ of a key that ends in ]. */
static enum outcome print_slice(const struct input *input, const char *key, const char *bracket, bool raw)
{
    char *name = text_format("%.*s", (int)(bracket - key), key);
    char *index = text_format("%.*s", (int)strlen(bracket) - 2, bracket + 1);
    const h5ckpt_entry *entry;
    struct slice slice;
    h5ckpt_error *error = NULL;
    enum outcome outcome = outcome_of(find_tensor(input->file, name, &entry, &error), &error);
    if (!outcome && h5ckpt_entry_problem(entry))
        outcome = print_tensor(input->file, entry, NULL, raw);
    else if (!outcome)
        outcome = slice_parse(index, entry, &slice) ? print_tensor(input->file, entry, &slice, raw) : TROUBLE;
    free(name);
    free(index);
    return outcome;
}

/* A tensor of that very name comes first. */
static enum outcome print_key(const struct input *input, const char *key, bool raw)
{
    const h5ckpt_entry *entry;
    h5ckpt_error *error = NULL;
    h5ckpt_status status = find_tensor(input->file, key, &entry, &error);
    const char *at = metadata_mark(key), *bracket = strrchr(key, '[');
    bool is_slice = bracket && key[strlen(key) - 1] == ']';
    if (status != H5CKPT_ERR_NOT_FOUND || (!at && !is_slice))
        return status ? outcome_of(status, &error) : print_tensor(input->file, entry, NULL, raw);
    h5ckpt_error_free(error);
    return is_slice && (!at || !h5ckpt_metadata(h5ckpt_file_node(input->file, 0), key + 1))
               ? print_slice(input, key, bracket, raw)
               : print_metadata(input, key);
}

enum outcome command_cat(const struct arguments *arguments)
{
    bool raw = arguments->options[OPTION_RAW].count;
    if (raw && isatty(STDOUT_FILENO)) {
        complain("raw bytes are not written to a terminal; redirect the output");
        return TROUBLE;
    }
    struct input input;
    enum outcome outcome = inputs_open(arguments, 1, &input);
    if (!outcome)
        outcome = print_key(&input, arguments->operands.items[1], raw);
    input_close(&input);
    return outcome;
}

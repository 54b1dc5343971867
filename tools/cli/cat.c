/* h5ckpt cat: a tensor's values, as text or as bytes. */
#include "commands.h"
#include "input.h"
#include "slice.h"

#include <ctype.h>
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
    for (size_t i = 0; i < reader->count; i++) {
        uint64_t element = first + i;
        if (rank > 2 && element && element % (row * shape[rank - 2]) == 0)
            putchar('\n');
        fputs(value_label(reader, i).text, stdout);
        putchar((element + 1) % row ? ' ' : '\n');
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
        outcome = slice ? slice_fill(slice, &reader, first) : reader_fill(&reader, first);
        if (!outcome && raw && reader.count)
            write_raw(&reader);
        else if (!outcome && !raw)
            print_chunk(&reader, slice, first);
        first += reader.count;
    } while (!outcome && !ferror(stdout) && first < (slice ? slice->elements : h5ckpt_entry_elements(entry)));
    reader_close(&reader);
    return outcome;
}

/* Turns each \xNN, as listings spell a byte that they cannot print, back into that byte. */
static char *unprintable(const char *key)
{
    char *raw = allocate(strlen(key) + 1, 1);
    for (char *end = raw; *key;) {
        if (!strncmp(key, "\\x", 2) && isxdigit((unsigned char)key[2]) && isxdigit((unsigned char)key[3]) &&
            strncmp(key + 2, "00", 2) != 0) {
            *end++ = (char)strtol((char[]){key[2], key[3], '\0'}, NULL, 16);
            key += 4;
        } else {
            *end++ = *key++;
        }
    }
    return raw;
}

static h5ckpt_status find_tensor(const h5ckpt_file *file, const char *key, const h5ckpt_entry **entry,
                                 h5ckpt_error **error)
{
    if (!h5ckpt_find_tensor(file, key, entry, NULL))
        return H5CKPT_OK;
    char *raw = unprintable(key);
    h5ckpt_status status = h5ckpt_find_tensor(file, raw, entry, error);
    free(raw);
    return status;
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

/* `at` is the @ of "@NAME" or "PATH/@NAME". */
static enum outcome print_metadata(const struct input *input, const char *key, const char *at)
{
    char *path = text_format("%.*s", (int)(at - key), key), *raw = unprintable(at + 1);
    h5ckpt_id id;
    h5ckpt_error *error = NULL;
    enum outcome outcome = outcome_of(h5ckpt_find_node(input->file, path, &id, &error), &error);
    const h5ckpt_node *node = h5ckpt_file_node(input->file, id);
    const char *text = h5ckpt_metadata(node, h5ckpt_metadata(node, at + 1) ? at + 1 : raw);
    if (text)
        print_text(text);
    else if (!outcome)
        complain("%s: no metadata '%s'; `h5ckpt ls` shows what there is", input->path, key);
    free(path);
    free(raw);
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
    const char *below = strstr(key, "/@"), *at = *key == '@' ? key : below ? below + 1 : NULL;
    const char *bracket = strrchr(key, '[');
    bool is_slice = bracket && key[strlen(key) - 1] == ']';
    if (status != H5CKPT_ERR_NOT_FOUND || (!at && !is_slice))
        return status ? outcome_of(status, &error) : print_tensor(input->file, entry, NULL, raw);
    h5ckpt_error_free(error);
    return is_slice && (!at || !h5ckpt_metadata(h5ckpt_file_node(input->file, 0), key + 1))
               ? print_slice(input, key, bracket, raw)
               : print_metadata(input, key, at);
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

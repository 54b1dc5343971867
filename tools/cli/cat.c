/* h5ckpt cat: a tensor's values, as text or as bytes. */
#include "commands.h"
#include "input.h"
#include "values.h"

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
static void print_numbers(const struct reader *reader, uint64_t first)
{
    size_t rank = h5ckpt_entry_rank(reader->entry);
    const uint64_t *shape = h5ckpt_entry_shape(reader->entry);
    uint64_t row = rank ? shape[rank - 1] : 1;
    for (size_t i = 0; i < reader->count; i++) {
        uint64_t element = first + i;
        if (rank > 2 && element && element % (row * shape[rank - 2]) == 0)
            putchar('\n');
        fputs(value_label(reader, i).text, stdout);
        putchar((element + 1) % row ? ' ' : '\n');
    }
}

static void print_chunk(const struct reader *reader, uint64_t first)
{
    if (reader->dtype != H5CKPT_STRING) {
        print_numbers(reader, first);
        return;
    }
    for (size_t i = 0; i < reader->count; i++)
        print_string(((const h5ckpt_bytes *)reader->data)[i]);
}

static enum outcome print_tensor(h5ckpt_file *file, const h5ckpt_entry *entry, bool raw)
{
    h5ckpt_dtype dtype = h5ckpt_entry_dtype(entry);
    struct reader reader = reader_open(file, entry, raw ? dtype : widened(dtype));
    enum outcome outcome;
    uint64_t first = 0;
    /* Even a tensor without elements is read once, since it may be one that cannot be read. */
    do {
        outcome = reader_fill(&reader, first);
        if (!outcome && raw)
            write_raw(&reader);
        else if (!outcome)
            print_chunk(&reader, first);
        first += reader.count;
    } while (!outcome && !ferror(stdout) && first < h5ckpt_entry_elements(entry));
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

static enum outcome find_tensor(const h5ckpt_file *file, const char *key, const h5ckpt_entry **entry)
{
    if (!h5ckpt_find_tensor(file, key, entry, NULL))
        return FINE;
    h5ckpt_error *error = NULL;
    char *raw = unprintable(key);
    enum outcome outcome = outcome_of(h5ckpt_find_tensor(file, raw, entry, &error), &error);
    free(raw);
    return outcome;
}

enum outcome command_cat(const struct arguments *arguments)
{
    bool raw = arguments->options[OPTION_RAW].count;
    if (raw && isatty(STDOUT_FILENO)) {
        complain("raw bytes are not written to a terminal; redirect the output");
        return TROUBLE;
    }
    struct input input;
    const h5ckpt_entry *entry;
    enum outcome outcome = input_open(arguments->operands.items[0], &input);
    if (!outcome)
        outcome = find_tensor(input.file, arguments->operands.items[1], &entry);
    if (!outcome)
        outcome = print_tensor(input.file, entry, raw);
    input_close(&input);
    return outcome;
}

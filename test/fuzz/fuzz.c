#include "fuzz.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Tied and overlapping tensors let a small input declare much; past this, only its catalog is used. */
enum { MOST_BYTES = 1 << 20 };

static char folder[4096];

_Noreturn void fuzz_fail(const char *what, const h5ckpt_error *error)
{
    fprintf(stderr, "failed: %s\n%s\n", what, h5ckpt_error_message(error));
    abort();
}

size_t fuzz_split(const uint8_t *data, size_t size, h5ckpt_bytes *sections, size_t count)
{
    size_t found = 0, start = 0;
    for (size_t at = 0; at + 3 <= size && found + 1 < count; at++) {
        if (data[at] == '<' && data[at + 1] == '8' && data[at + 2] == '>') {
            sections[found++] = (h5ckpt_bytes){data + start, at - start};
            start = at + 3;
        }
    }
    sections[found++] = (h5ckpt_bytes){data + start, size - start};
    for (size_t i = found; i < count; i++)
        sections[i] = (h5ckpt_bytes){"", 0};
    return found;
}

static void empty_folder(void)
{
    DIR *listing = opendir(".");
    EXPECT(listing);
    for (struct dirent *item; (item = readdir(listing));)
        EXPECT(!strcmp(item->d_name, ".") || !strcmp(item->d_name, "..") || remove(item->d_name) == 0);
    closedir(listing);
}

static void remove_folder(void)
{
    empty_folder();
    EXPECT(rmdir(folder) == 0);
}

void fuzz_enter_empty_folder(void)
{
    if (!*folder) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/h5ckpt-fuzz-XXXXXX", parent ? parent : "/tmp");
        EXPECT(mkdtemp(folder) && chdir(folder) == 0 && atexit(remove_folder) == 0);
    }
    empty_folder();
}

void fuzz_write(const char *name, h5ckpt_bytes content)
{
    FILE *stream = fopen(name, "wb");
    EXPECT(stream && fwrite(content.data, 1, content.size, stream) == content.size && fclose(stream) == 0);
}

/* An error comes exactly with a failure, says something, and is safe to print. */
static bool succeeded(h5ckpt_status status, h5ckpt_error **error)
{
    const char *message = h5ckpt_error_message(*error);
    if (!status != !*message || strpbrk(message, "\x1b\r\b\a") || status == H5CKPT_ERR_NOMEM)
        fuzz_fail(h5ckpt_status_name(status), *error);
    h5ckpt_error_free(*error);
    *error = NULL;
    return !status;
}

static const char *key_of(const h5ckpt_entry *entry)
{
    static char key[H5CKPT_MAX_PATH_BYTES + 2 * H5CKPT_MAX_NAME_BYTES + 32];
    EXPECT(h5ckpt_entry_key(entry, key, sizeof key) < sizeof key);
    return key;
}

void fuzz_check_names(const h5ckpt_file *file)
{
    static char path[H5CKPT_MAX_PATH_BYTES + 1];
    const h5ckpt_node *root = h5ckpt_file_node(file, 0);
    for (size_t id = 0; id < h5ckpt_file_node_count(file); id++) {
        const h5ckpt_node *node = h5ckpt_file_node(file, (h5ckpt_id)id);
        EXPECT(h5ckpt_node_path(node, path, sizeof path) < sizeof path);
        EXPECT(h5ckpt_find_child(root, path) == node);
        for (size_t i = 0; i < h5ckpt_entry_count(node); i++)
            EXPECT(h5ckpt_find_entry(root, key_of(h5ckpt_entry_at(node, i))) == h5ckpt_entry_at(node, i));
    }
}

void fuzz_check_output(const char *path)
{
    h5ckpt_file *file;
    h5ckpt_error *error = NULL;
    if (h5ckpt_open(path, NULL, &file, &error) || h5ckpt_verify(file, NULL, &error))
        fuzz_fail("the output opens and verifies", error);
    fuzz_check_names(file);
    h5ckpt_close(file);
}

static void read_entry(h5ckpt_file *file, const h5ckpt_entry *entry)
{
    h5ckpt_error *error = NULL;
    h5ckpt_dtype dtype = h5ckpt_entry_dtype(entry);
    uint64_t elements = h5ckpt_entry_elements(entry), count = elements / 2 < 32 ? elements / 2 : 32;
    uint64_t range[64];
    const char *key = key_of(entry);
    succeeded(h5ckpt_read_range(file, key, dtype, range, elements / 3, count, NULL, &error), &error);
    const void *mapped;
    h5ckpt_status status =
        h5ckpt_map(file, key, dtype, &mapped, h5ckpt_entry_rank(entry), h5ckpt_entry_shape(entry), &error);
    if (succeeded(status, &error) && count && dtype != H5CKPT_STRING) {
        size_t size = h5ckpt_dtype_size(dtype);
        EXPECT(!memcmp(range, (const char *)mapped + elements / 3 * size, count * size));
    }
}

static void load_and_restore(h5ckpt_file *file)
{
    h5ckpt_error *error = NULL;
    h5ckpt_graph *graph;
    h5ckpt_restore_options options = {.struct_size = sizeof options, .flags = H5CKPT_NO_VERIFY, .threads = 1};
    if (succeeded(h5ckpt_load(file, NULL, &options, &graph, &error), &error))
        succeeded(h5ckpt_restore(file, graph, &options, &error), &error);
    h5ckpt_graph_free(graph);
}

static void convert(h5ckpt_file *file, const char *path)
{
    h5ckpt_error *error = NULL;
    h5ckpt_save_options save = {.struct_size = sizeof save, .flags = H5CKPT_SAVE_NO_SYNC, .threads = 1};
    h5ckpt_convert_options options = {.struct_size = sizeof options,
                                      .flags = H5CKPT_CONVERT_NO_VERIFY | H5CKPT_CONVERT_SKIP_UNSUPPORTED,
                                      .save = &save};
    if (succeeded(h5ckpt_convert(file, path, &options, &error), &error))
        fuzz_check_output(path);
}

/* Calls `visit`, if there is one, and returns whether the tensors are small in all. */
static bool each_entry(h5ckpt_file *file, void (*visit)(h5ckpt_file *file, const h5ckpt_entry *entry))
{
    uint64_t total = 0;
    for (size_t id = 0; id < h5ckpt_file_node_count(file); id++) {
        const h5ckpt_node *node = h5ckpt_file_node(file, (h5ckpt_id)id);
        for (size_t i = 0; total <= MOST_BYTES && i < h5ckpt_entry_count(node); i++) {
            const h5ckpt_entry *entry = h5ckpt_entry_at(node, i);
            total += h5ckpt_entry_problem(entry) ? 0 : h5ckpt_entry_size(entry);
            if (visit)
                visit(file, entry);
        }
    }
    return total <= MOST_BYTES;
}

void fuzz_use(const char *path)
{
    h5ckpt_error *error = NULL;
    h5ckpt_file *file;
    /* Bytes that reach libhdf5 would fuzz that, not us. */
    h5ckpt_open_options options = {.struct_size = sizeof options,
                                   .flags = strstr(path, ".h5") ? H5CKPT_OPEN_SEALED_ONLY : 0};
    if (!succeeded(h5ckpt_open(path, &options, &file, &error), &error))
        return;
    if (each_entry(file, NULL)) {
        succeeded(h5ckpt_verify(file, NULL, &error), &error);
        each_entry(file, read_entry);
        load_and_restore(file);
        convert(file, "output.h5");
        convert(file, "output.safetensors");
    }
    h5ckpt_close(file);
}

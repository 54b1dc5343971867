#include "support.h"

#include <dirent.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/wait.h>

/* Check logs every assertion that passes, so helpers that run in loops speak only on failure. */
#define REQUIRE(condition) ((condition) ? (void)0 : (ck_abort_msg("failed: %s", #condition), abort()))

struct resource {
    struct resource *next;
    void *memory;
    h5ckpt_graph *graph;
    h5ckpt_file *file;
};

static struct resource *resources;
h5ckpt_error *last_error;

static struct resource *new_resource(void)
{
    struct resource *resource = calloc(1, sizeof *resource);
    REQUIRE(resource);
    resource->next = resources;
    return resources = resource;
}

void release_test_resources(void)
{
    while (resources) {
        struct resource *resource = resources;
        resources = resource->next;
        free(resource->memory);
        h5ckpt_graph_free(resource->graph);
        h5ckpt_close(resource->file);
        free(resource);
    }
    fresh_error();
}

h5ckpt_error **fresh_error(void)
{
    h5ckpt_error_free(last_error);
    last_error = NULL;
    return &last_error;
}

void check_contains(const char *file, int line, const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        ck_abort_msg("%s:%d: '%s' is not in: %.1500s", file, line, part, text ? text : "(NULL)");
}

void check_status(const char *file, int line, h5ckpt_status wanted, h5ckpt_status found,
                  const char *const *texts)
{
    if (found != wanted)
        ck_abort_msg("%s:%d: wanted %s, got %s: %.1500s", file, line, h5ckpt_status_name(wanted),
                     h5ckpt_status_name(found), h5ckpt_error_message(last_error));
    for (; texts && *texts; texts++)
        check_contains(file, line, h5ckpt_error_message(last_error), *texts);
}

void *scratch(size_t size)
{
    void *memory = calloc(1, size + 1);
    REQUIRE(memory);
    return new_resource()->memory = memory;
}

char *format(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    size_t length = (size_t)vsnprintf(NULL, 0, pattern, arguments);
    va_end(arguments);
    char *text = scratch(length);
    va_start(arguments, pattern);
    vsnprintf(text, length + 1, pattern, arguments);
    va_end(arguments);
    return text;
}

h5ckpt_graph *new_graph(void)
{
    h5ckpt_graph *graph = h5ckpt_graph_new();
    REQUIRE(graph);
    return new_resource()->graph = graph;
}

h5ckpt_file *open_file(const char *path)
{
    h5ckpt_file *file;
    h5ckpt_error *error = NULL;
    if (h5ckpt_open(path, NULL, &file, &error))
        ck_abort_msg("%.1500s", h5ckpt_error_message(error));
    return new_resource()->file = file;
}

struct counting_storage {
    const char *bytes;
    size_t size;
    uint64_t *bytes_read;
};

static h5ckpt_status open_counted(void *user, const char *name, void **handle, uint64_t *size)
{
    (void)name, (void)handle;
    *size = ((struct counting_storage *)user)->size;
    return H5CKPT_OK;
}

static h5ckpt_status read_counted(void *user, void *handle, uint64_t offset, void *buffer, size_t size)
{
    (void)handle;
    struct counting_storage *counting = user;
    memcpy(buffer, counting->bytes + offset, size);
    *counting->bytes_read += size;
    return H5CKPT_OK;
}

h5ckpt_file *open_counting_reads(const char *path, uint64_t *bytes_read)
{
    struct counting_storage *counting = scratch(sizeof *counting);
    counting->bytes = read_file(path, &counting->size);
    counting->bytes_read = bytes_read;
    h5ckpt_storage storage = {sizeof storage, 0, open_counted, read_counted, .user = counting};
    h5ckpt_file *file;
    OK(h5ckpt_open_storage(&storage, path, NULL, &file, ERR));
    return new_resource()->file = file;
}

const char *data_path(const char *name)
{
    return format("%s/%s", TEST_DATA, name);
}

static char *read_stream(FILE *stream, size_t *size)
{
    char *bytes = NULL, chunk[1 << 16];
    size_t total = 0;
    FILE *copy = open_memstream(&bytes, &total);
    REQUIRE(stream && copy);
    for (size_t got; (got = fread(chunk, 1, sizeof chunk, stream));)
        REQUIRE(fwrite(chunk, 1, got, copy) == got);
    REQUIRE(fclose(copy) == 0);
    if (size)
        *size = total;
    return new_resource()->memory = bytes;
}

char *read_file(const char *path, size_t *size)
{
    FILE *stream = fopen(path, "rb");
    char *bytes = read_stream(stream, size);
    fclose(stream);
    return bytes;
}

char *list_folder(const char *path)
{
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, alphasort);
    REQUIRE(count >= 0);
    char *names = scratch((size_t)count * 257), *end = names;
    for (int i = 0; i < count; i++) {
        if (strcmp(entries[i]->d_name, ".") != 0 && strcmp(entries[i]->d_name, "..") != 0)
            end += snprintf(end, 258, "%s ", entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return names;
}

char *run(const char *command, int *exit_status)
{
    FILE *stream = popen(format("exec 2>&1; %s", command), "r");
    char *output = read_stream(stream, NULL);
    int ending = pclose(stream);
    int status = WIFEXITED(ending) ? WEXITSTATUS(ending) : 128 + WTERMSIG(ending);
    if (exit_status)
        *exit_status = status;
    else if (status)
        ck_abort_msg("%.500s exited with %d: %.1500s", command, status, output);
    return output;
}

void write_file(const char *path, const void *bytes, size_t size)
{
    FILE *stream = fopen(path, "wb");
    REQUIRE(stream && fwrite(bytes, 1, size, stream) == size && fclose(stream) == 0);
}

void flip_bit(const char *path, uint64_t offset)
{
    FILE *stream = fopen(path, "r+b");
    REQUIRE(stream && fseeko(stream, (off_t)offset, SEEK_SET) == 0);
    int byte = fgetc(stream);
    REQUIRE(byte != EOF && fseeko(stream, (off_t)offset, SEEK_SET) == 0);
    REQUIRE(fputc(byte ^ (1 << offset % 8), stream) != EOF && fclose(stream) == 0);
}

uint64_t find_bytes(const char *path, const void *bytes, size_t size)
{
    size_t file_size;
    const char *content = read_file(path, &file_size);
    uint64_t offset = 0;
    while (offset + size <= file_size && memcmp(content + offset, bytes, size) != 0)
        offset++;
    REQUIRE(offset + size <= file_size);
    return offset;
}

uint64_t random_next(uint64_t *state)
{
    uint64_t value = *state += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

uint64_t random_below(uint64_t *state, uint64_t bound)
{
    REQUIRE(bound);
    return random_next(state) % bound;
}

void random_fill(uint64_t *state, void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t value = random_next(state);
        memcpy((char *)bytes + at, &value, size - at < sizeof value ? size - at : sizeof value);
    }
}

/* fetch_node URL ID: restores one node of a checkpoint over HTTP, and lists its tensors. It downloads the
 * catalog and that node's values, and nothing of any other tensor. */
#include "http_storage.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A program that knows its model binds its own arrays instead. */
static h5ckpt_status bind_new_memory(h5ckpt_node *node, const h5ckpt_entry *saved)
{
    h5ckpt_dtype dtype = h5ckpt_entry_dtype(saved);
    void *data = calloc(h5ckpt_entry_elements(saved) + 1, h5ckpt_dtype_size(dtype));
    if (!data)
        return H5CKPT_ERR_NOMEM;
    h5ckpt_status status = h5ckpt_bind(node, h5ckpt_entry_name(saved), dtype, data, h5ckpt_entry_rank(saved),
                                       h5ckpt_entry_shape(saved));
    if (status)
        free(data);
    return status;
}

static void print_tensor(const h5ckpt_entry *entry)
{
    char printable[256];
    h5ckpt_printable(h5ckpt_entry_name(entry), strlen(h5ckpt_entry_name(entry)), printable, sizeof printable);
    uint64_t count = h5ckpt_entry_elements(entry);
    printf("%s: %" PRIu64 " of %s", printable, count, h5ckpt_dtype_name(h5ckpt_entry_dtype(entry)));
    if (h5ckpt_entry_dtype(entry) == H5CKPT_F32) {
        const float *values = h5ckpt_entry_data(entry);
        double sum = 0;
        for (uint64_t i = 0; i < count; i++)
            sum += values[i];
        printf(", sum %.17g", sum);
    }
    putchar('\n');
}

static h5ckpt_status fetch_node(h5ckpt_file *file, h5ckpt_id id, h5ckpt_error **err)
{
    const h5ckpt_node *saved =
        h5ckpt_file_node(file, id); /* NULL for a wrong id, which the restore reports */
    h5ckpt_graph *graph = h5ckpt_graph_new();
    h5ckpt_target target = {.id = id, .node = h5ckpt_root(graph)};
    h5ckpt_status status = graph ? H5CKPT_OK : H5CKPT_ERR_NOMEM;
    for (size_t i = 0; !status && i < h5ckpt_entry_count(saved); i++)
        status = bind_new_memory(target.node, h5ckpt_entry_at(saved, i));
    if (!status)
        status = h5ckpt_restore_nodes(file, &target, 1, NULL, err);
    for (size_t i = 0; i < h5ckpt_entry_count(target.node); i++) {
        if (!status)
            print_tensor(h5ckpt_entry_at(target.node, i));
        free(h5ckpt_entry_data(h5ckpt_entry_at(target.node, i)));
    }
    h5ckpt_graph_free(graph);
    return status;
}

static bool parse_id(const char *text, h5ckpt_id *id)
{
    char *end;
    errno = 0;
    *id = strtoll(text, &end, 10);
    return !errno && end != text && !*end;
}

int main(int argc, char **argv)
{
    h5ckpt_id id;
    if (argc != 3 || !parse_id(argv[2], &id)) {
        fputs("usage: fetch_node URL ID\n", stderr);
        return EXIT_FAILURE;
    }
    if (curl_global_init(CURL_GLOBAL_DEFAULT)) {
        fputs("fetch_node: libcurl cannot start\n", stderr);
        return EXIT_FAILURE;
    }
    struct http_storage http = {0};
    h5ckpt_file *file;
    h5ckpt_error *err = NULL;
    h5ckpt_status status = http_storage_open(&http, argv[1], &file, &err);
    if (!status)
        status = fetch_node(file, id, &err);
    if (status)
        fprintf(stderr, "fetch_node: %s: %s\n", h5ckpt_status_name(status),
                err ? h5ckpt_error_message(err) : http.problem);
    h5ckpt_error_free(err);
    h5ckpt_close(file);
    http_storage_free(&http);
    curl_global_cleanup();
    return status ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* The HTTP example, against nginx. */
#include "http_storage.h"
#include "server.h"
#include "support.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LAYERS = 3, WEIGHTS = 50000, BIASES = 100 };
/* From docs/format.md. */
enum { DATA_START = 1024, DATA_END_FIELD = 64 };

static struct layer {
    float weight[WEIGHTS], bias[BIASES];
} layers[LAYERS];

/* The layer that the tests fetch lies between the others. */
enum { WANTED = 1, WANTED_ID = 2 };

static void bind_layer(h5ckpt_node *node, struct layer *layer)
{
    H5CKPT_BIND(node, "weight", layer->weight, WEIGHTS);
    H5CKPT_BIND(node, "bias", layer->bias, BIASES);
}

static void fill(uint64_t *seed, float *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(1 + random_below(seed, 1 << 20));
}

/* nginx makes an ETag of the size and the time in whole seconds, so the time is set as well. */
static void save_model(const char *path, uint64_t seed, time_t time, uint64_t max_part_bytes)
{
    h5ckpt_graph *graph = new_graph();
    for (int i = 0; i < LAYERS; i++) {
        fill(&seed, layers[i].weight, WEIGHTS);
        fill(&seed, layers[i].bias, BIASES);
        bind_layer(h5ckpt_at(h5ckpt_root(graph), "layer%d", i), &layers[i]);
    }
    OK(h5ckpt_save(graph, path, SAVE_OPTIONS(.max_part_bytes = max_part_bytes), ERR));
    ck_assert_int_eq(utimensat(AT_FDCWD, path, (struct timespec[]){{time}, {time}}, 0), 0);
}

static double sum(const float *values, size_t count)
{
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += values[i];
    return total;
}

static char *fetch(const char *server, const char *path, int id, int wanted_exit_status)
{
    int exit_status;
    char *output = run(format("'" FETCH_NODE "' '%s/%s' %d", server, path, id), &exit_status);
    ck_assert_msg(exit_status == wanted_exit_status, "exited with %d: %.1500s", exit_status, output);
    return output;
}

static void check_fetches_layer(const char *server, const char *path)
{
    const char *output = fetch(server, path, WANTED_ID, 0);
    const char *wanted = format("weight: 50000 of f32, sum %.0f\nbias: 100 of f32, sum %.0f\n",
                                sum(layers[WANTED].weight, WEIGHTS), sum(layers[WANTED].bias, BIASES));
    ck_assert_str_eq(output, wanted);
}

/* How often the server sent each byte of a file, by its log. */
static uint8_t *times_sent(const char *log, const char *name, size_t size)
{
    uint8_t *times = scratch(size);
    for (const char *line = log; *line; line = strchr(line, '\n') + 1) {
        if (!strncmp(line, "HEAD 200 ", 9))
            continue;
        size_t first, last, sent;
        char path[256];
        ck_assert_msg(sscanf(line, "GET 206 bytes=%zu-%zu %zu /%255[^\n]", &first, &last, &sent, path) == 4,
                      "not a range: %.200s", line);
        ck_assert_uint_eq(sent, last - first + 1);
        if (strcmp(path, name) != 0)
            continue;
        ck_assert_uint_lt(last, size);
        for (size_t i = first; i <= last; i++)
            times[i]++;
    }
    return times;
}

/* Checks that whatever was sent of a file's data is the wanted layer's, sent once. Returns how much it is. */
static size_t layer_bytes_sent(const char *log, const char *name)
{
    size_t size, total = 0;
    const char *bytes = read_file(name, &size);
    const uint8_t *times = times_sent(log, name, size);
    uint64_t data_end;
    memcpy(&data_end, bytes + DATA_END_FIELD, sizeof data_end);
    char *sent = scratch(size);
    for (size_t i = DATA_START; i < data_end; i++) {
        if (times[i] > 1)
            ck_abort_msg("byte %zu of %s was sent %d times", i, name, times[i]);
        /* One request may span the zeros that align the layer's second tensor. No value is zero. */
        bool is_padding = !memcmp(bytes + i - i % sizeof(float), "\0\0\0", sizeof(float));
        if (times[i] && !is_padding)
            sent[total++] = bytes[i];
    }
    const char *layer = (const char *)&layers[WANTED];
    size_t at = 0;
    while (at + total <= sizeof *layers && memcmp(layer + at, sent, total) != 0)
        at++;
    ck_assert_msg(at + total <= sizeof *layers, "%s: the %zu bytes sent are not all the layer's", name,
                  total);
    return total;
}

TEST(it_fetches_the_catalog_and_one_node)
{
    const char *server = start_server("");
    save_model("a.h5", 1, 1000, 0);
    check_fetches_layer(server, "a.h5");
    const char *log = stop_server();
    ck_assert_uint_eq(layer_bytes_sent(log, "a.h5"), sizeof *layers);
}
END_TEST

TEST(it_fetches_from_parts_whose_names_need_escaping)
{
    const char *server = start_server("if ($args != 'key=a/b') { return 403; }");
    save_model("a b?#%41+\xc3\xa9.h5", 1, 1000, 128 << 10);
    check_fetches_layer(server, "a%20b%3F%23%2541+%C3%A9.h5?key=a/b");
    const char *log = stop_server();
    size_t total = 0, n_files = 0;
    for (char *name = strtok(run("printf '%s\\n' a\\ b*", NULL), "\n"); name; name = strtok(NULL, "\n")) {
        total += layer_bytes_sent(log, name);
        n_files++;
    }
    ck_assert_uint_gt(n_files, 4);
    ck_assert_uint_eq(total, sizeof *layers);
}
END_TEST

TEST(it_takes_strings_and_empty_tensors)
{
    const char *server = start_server("");
    h5ckpt_graph *graph = new_graph();
    h5ckpt_bytes text = {"hello", 5};
    h5ckpt_bind_bytes(h5ckpt_root(graph), "text\033", &text);
    H5CKPT_BIND(h5ckpt_root(graph), "empty", layers[0].bias, 0, 3);
    OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
    const char *output = fetch(server, "a.h5", 0, 0);
    ck_assert_str_eq(output, "text\\x1b: 1 of string\nempty: 0 of f32, sum 0\n");
    stop_server();
}
END_TEST

static const struct change {
    const char *directives;
    time_t time; /* of the new file; 0: there is none */
    h5ckpt_status status;
    const char *problem, *last_answer;
} changes[] = {
    {"", 2000, H5CKPT_ERR_IO, "the file has changed on the server since it was opened", "GET 412"},
    /* A server that ignores If-Match: it passes the request to itself without that header. */
    {"location /files/ { alias ./; } location / { proxy_set_header If-Match '';"
     " proxy_pass http://127.0.0.1:$server_port/files$uri; }",
     2000, H5CKPT_ERR_IO, "the file has changed on the server since it was opened", "GET 206"},
    /* The ETag stays the same, so only the checksums can tell. */
    {"", 1000, H5CKPT_ERR_CHECKSUM, "", "GET 206"},
    {"", 0, H5CKPT_ERR_NOT_FOUND, "the server answered with HTTP status 404", "GET 404"},
};

/* The example's storage is linked in, so that the file can change between two calls. */
TEST_EACH(a_file_that_changes_after_the_open_is_noticed, COUNT(changes))
{
    const struct change *change = &changes[_i];
    const char *url = format("%s/a.h5", start_server(change->directives));
    save_model("a.h5", 1, 1000, 0);
    struct layer *restored = scratch(sizeof *restored);
    h5ckpt_target target = {WANTED_ID, h5ckpt_root(new_graph())};
    bind_layer(target.node, restored);

    struct http_storage http = {0};
    h5ckpt_file *file;
    ck_assert_int_eq(curl_global_init(CURL_GLOBAL_DEFAULT), CURLE_OK);
    OK(http_storage_open(&http, url, &file, ERR));
    OK(h5ckpt_restore_nodes(file, &target, 1, NULL, ERR));
    ck_assert(!memcmp((char *)restored, (char *)&layers[WANTED], sizeof *restored));

    ck_assert_int_eq(unlink("a.h5"), 0);
    if (change->time)
        save_model("a.h5", 2, change->time, 0);
    FAILS(change->status, h5ckpt_restore_nodes(file, &target, 1, NULL, ERR), "a.h5", "layer1");
    ck_assert_str_eq(http.problem, change->problem);
    h5ckpt_close(file);
    http_storage_free(&http);
    curl_global_cleanup();
    char *log = stop_server();
    log[strlen(log) - 1] = 0;
    CONTAINS(strrchr(log, '\n'), change->last_answer);
}
END_TEST

static const struct refusal {
    const char *directives, *path;
    int id;
    const char *message;
} refusals[] = {
    {"", "missing.h5", WANTED_ID, "HTTP status 404"},
    {"deny all;", "a.h5", WANTED_ID, "HTTP status 403"},
    {"return 302 /b.h5;", "a.h5", WANTED_ID, "HTTP status 302"},
    {"return 444;", "a.h5", WANTED_ID, "returned nothing"},
    {"location ~ 0-1.part$ { return 404; }", "a.h5", WANTED_ID, "0-1.part"},
    {"max_ranges 0;", "a.h5", WANTED_ID, "ignores range requests"},
    {"etag off;", "a.h5", WANTED_ID, "no strong ETag"},
    {"etag off; add_header ETag 'W/\"1\"';", "a.h5", WANTED_ID, "no strong ETag"},
    {"location /files/ { alias ./; } location / { proxy_set_header Range $shifted; set $shifted '';"
     " if ($http_range) { set $shifted bytes=1-1; } proxy_pass http://127.0.0.1:$server_port/files$uri; }",
     "a.h5", WANTED_ID, "another range"},
    {"", "nginx.conf", WANTED_ID, "H5CKPT_ERR_FORMAT"},
    {"", "a.h5", 99, "H5CKPT_ERR_NO_SUCH_NODE"},
};

TEST_EACH(it_says_why_it_cannot_fetch, COUNT(refusals))
{
    const struct refusal *refusal = &refusals[_i];
    const char *server = start_server(refusal->directives);
    save_model("a.h5", 1, 1000, 128 << 10);
    const char *output = fetch(server, refusal->path, refusal->id, 1);
    CONTAINS(output, refusal->message);
    ck_assert_ptr_null(strstr(output, "Sanitizer"));
    stop_server();
}
END_TEST

/* Calls the library for the tests in this folder, so that hundreds of calls need only one process. Each line
 * of stdin is a command and its operands, with tabs between. The answer is a line with the status, a number
 * and any message. */
#include <h5ckpt.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* The values of `model` follow from the version, and those of `frozen` never change. */
static struct {
    h5ckpt_graph *graph;
    uint32_t *frozen, *model;
    uint64_t count;
    int64_t version;
} state;

static h5ckpt_file *file;
static h5ckpt_error *error;

static uint32_t value_at(uint64_t i, int64_t version)
{
    return (uint32_t)(i * 2654435761U >> 12 & 0xfffff) + (uint32_t)version;
}

static void fill(int64_t version)
{
    state.version = version;
    for (uint64_t i = 0; i < state.count; i++) {
        state.frozen[i] = value_at(i, version ? 1000 : 0);
        state.model[i] = value_at(i, version);
    }
}

/* -1 for a mixture. */
static int64_t whole_version(void)
{
    for (uint64_t i = 0; i < state.count; i++) {
        if (state.frozen[i] != value_at(i, 1000) || state.model[i] != value_at(i, state.version))
            return -1;
    }
    return state.version;
}

static void resize(uint64_t bytes)
{
    h5ckpt_graph_free(state.graph);
    free(state.frozen);
    state.count = bytes / 8;
    if (!(state.frozen = malloc(bytes)))
        abort();
    state.model = state.frozen + state.count;
    h5ckpt_node *root = h5ckpt_root(state.graph = h5ckpt_graph_new());
    H5CKPT_BIND(h5ckpt_at(root, "frozen"), "w", state.frozen, state.count);
    H5CKPT_BIND(h5ckpt_at(root, "model"), "w", state.model, state.count);
    H5CKPT_BIND_SCALAR(h5ckpt_at(root, "counter"), "version", &state.version);
}

static bool cancel_halfway(void *user, uint64_t done, uint64_t total)
{
    (void)user;
    return done < total / 2;
}

static h5ckpt_save_options options_of(const char *words)
{
    return (h5ckpt_save_options){.struct_size = sizeof(h5ckpt_save_options),
                                 .flags = (strstr(words, "incremental") ? H5CKPT_SAVE_INCREMENTAL : 0) |
                                          (strstr(words, "compress") ? H5CKPT_SAVE_COMPRESS : 0) |
                                          (strstr(words, "new") ? H5CKPT_SAVE_NO_REPLACE : 0),
                                 .max_part_bytes = strstr(words, "parts") ? state.count * 5 : 0,
                                 .progress = strstr(words, "cancel") ? cancel_halfway : NULL};
}

static h5ckpt_status open_url(const char *url)
{
    h5ckpt_close(file);
    return h5ckpt_open(url, NULL, &file, &error);
}

static h5ckpt_status restore(int64_t *version)
{
    fill(0);
    h5ckpt_status status = h5ckpt_restore(file, state.graph, NULL, &error);
    *version = whole_version();
    return status;
}

static h5ckpt_status restore_counter(int64_t *version)
{
    h5ckpt_target target = {0, h5ckpt_at(h5ckpt_root(state.graph), "counter")};
    fill(0);
    h5ckpt_status status = h5ckpt_find_node(file, "counter", &target.id, &error);
    if (!status)
        status = h5ckpt_restore_nodes(file, &target, 1, NULL, &error);
    *version = state.version;
    return status;
}

/* Resumes, and then saves the steps up to `last`. */
static h5ckpt_status manage(const char *url, int64_t last, const char *words, int64_t *resumed)
{
    h5ckpt_save_options save = options_of(words);
    h5ckpt_manager_options options = {sizeof options, strstr(words, "background") ? H5CKPT_MANAGER_ASYNC : 0,
                                      .keep_last = 2, .save = &save};
    h5ckpt_manager *manager;
    h5ckpt_status status = h5ckpt_manager_open(url, &options, &manager, &error);
    if (status)
        return status;
    fill(0);
    status = h5ckpt_manager_restore_latest(manager, state.graph, NULL, resumed, &error);
    if (!status && *resumed >= 0 && *resumed != whole_version())
        abort();
    for (int64_t step = *resumed < 0 ? 1 : *resumed + 1; !status && step <= last; step++) {
        fill(step);
        status = h5ckpt_manager_save(manager, state.graph, step, NULL, &error);
    }
    h5ckpt_status closed = h5ckpt_manager_close(manager, &error);
    return status ? status : closed;
}

/* Both processes restore at once. */
static h5ckpt_status restore_across_fork(int64_t *version)
{
    pid_t child = fork();
    h5ckpt_status status = restore(version);
    if (!child)
        _exit(status || *version < 0);
    int ending;
    if (child < 0 || waitpid(child, &ending, 0) != child || ending)
        abort();
    return status;
}

static int64_t peak_bytes(void)
{
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage) ? -1 : usage.ru_maxrss * 1024;
}

static h5ckpt_status obey(const char *command, const char *url, int64_t number, const char *words,
                          int64_t *result)
{
    h5ckpt_save_options options = options_of(words);
    if (!strcmp(command, "resize")) {
        resize((uint64_t)number);
        return H5CKPT_OK;
    }
    if (!strcmp(command, "save")) {
        fill(number);
        int64_t before = peak_bytes();
        static h5ckpt_saver *unawaited;
        h5ckpt_status status =
            strstr(words, "background")
                ? h5ckpt_saver_save(unawaited = h5ckpt_saver_new(), state.graph, url, &options, &error)
                : h5ckpt_save(state.graph, url, &options, &error);
        *result = unawaited ? 0 : peak_bytes() - before;
        return status;
    }
    if (!strcmp(command, "manage"))
        return manage(url, number, words, result);
    /* The rest takes the open file if there is no URL. */
    h5ckpt_status status = *url ? open_url(url) : H5CKPT_OK;
    if (status || !strcmp(command, "open"))
        return status;
    if (!strcmp(command, "fork"))
        return restore_across_fork(result);
    return strcmp(command, "counter") ? restore(result) : restore_counter(result);
}

static char *next_field(char **rest)
{
    char *field = *rest;
    *rest += strcspn(field, "\t\n");
    *(*rest)++ = '\0';
    return field;
}

int main(void)
{
    resize(200000);
    for (char line[8192]; fgets(line, sizeof line, stdin);) {
        char *rest = line, *command = next_field(&rest), *url = next_field(&rest),
             *number = next_field(&rest);
        int64_t result = 0;
        h5ckpt_status status = obey(command, url, strtoll(number, NULL, 10), next_field(&rest), &result);
        printf("%s\t%" PRId64 "\t%s\n", h5ckpt_status_name(status), result, h5ckpt_error_message(error));
        fflush(stdout);
        h5ckpt_error_free(error);
        error = NULL;
    }
    h5ckpt_close(file);
    return 0;
}

#include "command.h"

#include <fcntl.h>
#include <unistd.h>

static float weight[2][3] = {{0.1F, 2, 3}, {4, 5, -6.5F}};

struct output command(int wanted, const char *arguments)
{
    int status;
    run(format("{ %s %s; } >.out 2>.err", H5CKPT, arguments), &status);
    struct output output = {.err = read_file(".err", NULL)};
    output.out = read_file(".out", &output.size);
    ck_assert_msg(status == wanted && !strstr(output.err, "Sanitizer") &&
                      !strstr(output.err, "runtime error"),
                  "h5ckpt %.300s exited with %d: %.1500s %.500s", arguments, status, output.err, output.out);
    ck_assert(unlink(".out") == 0 && unlink(".err") == 0);
    return output;
}

const char *command_on_terminal(int wanted, int fd, const char *arguments)
{
    enum { CAPACITY = 1 << 16 };
    int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    ck_assert(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    command(wanted, format("%s %d>%s", arguments, fd, ptsname(terminal)));
    char *text = scratch(CAPACITY);
    size_t length = 0;
    for (ssize_t got; (got = read(terminal, text + length, CAPACITY - length)) > 0;)
        length += (size_t)got;
    close(terminal);
    return text;
}

void check_json(int wanted, const char *arguments, const char *statements)
{
    struct output output = command(wanted, format("ls --json %s", arguments));
    write_file("listing.json", output.out, output.size);
    const char *script =
        format("import json\nlisting = json.load(open('listing.json', encoding='ascii'))\n%s\n", statements);
    write_file("check.py", script, strlen(script));
    run(TEST_PYTHON " check.py", NULL);
}

h5ckpt_graph *model_graph(void)
{
    static float bias[2] = {1, -1}, other[1] = {7};
    static int64_t step = 42;
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *root = h5ckpt_root(graph), *model = h5ckpt_child(root, "model");
    h5ckpt_node *fc1 = h5ckpt_child(model, "fc1");
    h5ckpt_set_metadata(root, "note", "first try");
    H5CKPT_BIND_SCALAR(root, "step", &step);
    H5CKPT_BIND(fc1, "weight", weight, 2, 3);
    H5CKPT_BIND(fc1, "bias", bias, 2);
    H5CKPT_BIND(h5ckpt_child(model, "fc10"), "weight", other, 1);
    h5ckpt_link(model, "tied", fc1);
    h5ckpt_link(fc1, "owner", model);
    h5ckpt_child(root, "empty");
    return graph;
}

void save(h5ckpt_graph *graph, const char *path)
{
    OK(h5ckpt_save(graph, path, SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC), ERR));
}

void save_vector(const char *path, h5ckpt_dtype dtype, void *data, uint64_t count)
{
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_AS(h5ckpt_root(graph), "t", dtype, data, count);
    save(graph, path);
}

void damage_weight(const char *path)
{
    flip_bit(path, find_bytes(path, weight, sizeof weight));
}

void with_h5py(const char *path, const char *statements)
{
    run(format(TEST_PYTHON " -c \"import h5py, numpy\nwith h5py.File('%s', 'a') as f: %s\"", path,
               statements),
        NULL);
}

/* Runs the real h5ckpt command, and makes files for it. */
#ifndef TEST_TOOLS_COMMAND_H
#define TEST_TOOLS_COMMAND_H

#include "support.h"

#define H5CKPT "'" TEST_COMMAND "'"

struct output {
    const char *out, *err;
    size_t size; /* of `out` */
};

/* `arguments` is shell text. The exit status must be `wanted`. */
struct output command(int wanted, const char *arguments);
/* What the command writes to a pseudo-terminal that is its descriptor `fd`. */
const char *command_on_terminal(int wanted, int fd, const char *arguments);

#define PRINTS(wanted, arguments, text) ck_assert_str_eq(command(wanted, arguments).out, text)
#define COMPLAINS(wanted, arguments, part) CONTAINS(command(wanted, arguments).err, part)
#define LACKS(text, part) ck_assert_msg(!strstr(text, part), "found '%s'", part)

/* Runs Python statements on the output of `ls --json`, which is `listing`. */
void check_json(int wanted, const char *arguments, const char *statements);

/* The root has `step` and metadata; model/fc1 has `weight` and `bias`, is also model/tied, and has an edge
 * `owner` back to model; model/fc10 has `weight`; `empty` has nothing. */
h5ckpt_graph *model_graph(void);
void save(h5ckpt_graph *graph, const char *path);
/* A file with one tensor, `t`, on the root. */
void save_vector(const char *path, h5ckpt_dtype dtype, void *data, uint64_t count);
/* Runs Python statements on the file, which is `f`, and is made if need be. */
void with_h5py(const char *path, const char *statements);
/* Flips a bit of model/fc1/weight. */
void damage_weight(const char *path);

#endif

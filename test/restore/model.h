/* Small models written as one line, so that a test shows what differs between two of them. */
#ifndef TEST_RESTORE_MODEL_H
#define TEST_RESTORE_MODEL_H

#include "support.h"

enum { MOST_TENSORS = 64 };

struct model {
    h5ckpt_graph *graph;
    h5ckpt_node *root;
    size_t count;
    float *values[MOST_TENSORS];
    uint64_t elements[MOST_TENSORS];
};

/* Words of a description: "fc/w" is an f32[2], "fc/w:3,4" an f32[3,4], "fc/" a node, and "b/s>a/s" a second
 * edge to a/s. Its tensors are numbered from 1. */
struct model *blank(const char *description);
/* Element i of tensor n is 1000 n + i. */
struct model *filled(const char *description);
/* For each tensor, the number of the filled one whose values it has, 0 if it is blank, or "?": "1 0 3". */
const char *sources(const struct model *model);
h5ckpt_node *node_at(const struct model *model, const char *path);

/* Saves under a new name, which stays in saved_path, and opens the file. `options` may be NULL. */
extern const char *saved_path;
h5ckpt_file *save_and_open(h5ckpt_graph *graph, const h5ckpt_save_options *options);
h5ckpt_file *checkpoint(const char *description);
/* The short keys of a file's tensors: "fc/w fc/b". */
const char *keys_of(const h5ckpt_file *file);

/* Options that leave their report in last_report. */
extern h5ckpt_report *last_report;
h5ckpt_report **fresh_report(void);
#define WITH(...) RESTORE_OPTIONS(.report = fresh_report(), __VA_ARGS__)
#define STRICT WITH(.flags = 0)
/* The last report's statuses and short keys, with a tilde for what was tolerated: "SHAPE fc/w, ~UNUSED step".
 */
const char *findings(void);

#define RENAMES(...)                                                                                         \
    .renames = (const h5ckpt_rename[]){__VA_ARGS__},                                                         \
    .n_renames = COUNT(((const h5ckpt_rename[]){__VA_ARGS__}))
#define TARGETS(...) (const h5ckpt_target[]){__VA_ARGS__}, COUNT(((const h5ckpt_target[]){__VA_ARGS__}))
#define SAME(text, expected) ck_assert_str_eq(text, expected)

#endif

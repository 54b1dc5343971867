/* A random program's state, kept as plain data, and what filters and renames should make of it. */
#ifndef TEST_RANDOM_MODEL_H
#define TEST_RANDOM_MODEL_H

#include "array.h"

enum { MAX_NODES = 7, MAX_TENSORS = 12, MAX_METADATA = 3, MAX_RULES = 2 };

/* SMALL stays within a few blocks. LARGE has a tensor of over 1 MiB, and VERY_LARGE one of over 4 MiB. */
enum scale { SMALL, LARGE, VERY_LARGE };

struct tensor {
    size_t node;
    const char *name;
    struct array *array; /* tied tensors have the same one */
};

struct model {
    bool castable, has_shards, has_callbacks, only_safetensors_types;
    size_t n_nodes, n_tensors, n_names_used;
    size_t shared_node;                            /* has a second path; 0 if there is none */
    const char *metadata[MAX_NODES][MAX_METADATA]; /* by metadata_name(); NULL past the last */
    struct tensor tensors[MAX_TENSORS];            /* in the order of binding */
};

struct model draw_model(enum scale scale);
h5ckpt_graph *build_graph(const struct model *model); /* the caller frees it */
/* Makes one random change to the model, and the same to its graph. */
void change_model(struct model *model, h5ckpt_graph *graph);

const char *metadata_name(size_t i);
/* Path 0 is where the node was added, and path 1 is the shared node's other one, or NULL. */
const char *node_path(const struct model *model, size_t node, int which);
const char *tensor_path(const struct model *model, const struct tensor *tensor, int which);

struct rules {
    const char *include[MAX_RULES + 1], *exclude[MAX_RULES + 1];
    h5ckpt_rename renames[MAX_RULES];
    size_t n_renames;
};

struct rules draw_rules(const struct model *model);
/* Every rule matches something, and a tensor is left. */
bool rules_fit(const struct rules *rules, const struct model *model);
/* Where a path of the program lies in the file; NULL for NULL, or if the filters leave it out. */
const char *saved_path(const struct rules *rules, const char *path);
bool is_saved(const struct rules *rules, const struct model *model, const struct tensor *tensor);

#endif

/* Comparing what is on disk with what should be. */
#ifndef TEST_COMPARE_H
#define TEST_COMPARE_H

#include "support.h"

#define CONVERT_OPTIONS(...)                                                                                 \
    (&(h5ckpt_convert_options){.struct_size = sizeof(h5ckpt_convert_options), __VA_ARGS__})
#define OPEN_OPTIONS(...) (&(h5ckpt_open_options){.struct_size = sizeof(h5ckpt_open_options), __VA_ARGS__})

/* The file verifies, and has exactly the graph's nodes, edges, metadata, tensors and values, in order. The
 * graph's tensors must lie in C order, shards as views of one whole array. */
void check_holds(h5ckpt_file *file, h5ckpt_graph *graph);
void check_same_bytes(const char *path, const char *other_path);
/* The format's second reader accepts the file, h5py sees the same in it, and h5dump prints all of it. Returns
 * the second reader's list of tensors. */
char *check_with_tools(const char *path);

/* Each tensor's source key and type, as "a/.ATTRIBUTES/w=f32[2] ". */
char *list_tensors(const h5ckpt_file *file);
uint64_t size_of_file(const char *path);
/* The files that match a shell pattern, sorted and NULL-terminated. */
char **find_files(const char *pattern, size_t *count);
/* Opens and closes; for files that should be refused. */
h5ckpt_status try_open(const char *path, uint32_t flags, h5ckpt_error **err);

#endif

/* What the tests of the HDF5 scan share. */
#ifndef TEST_HDF5_SCAN_COMMON_H
#define TEST_HDF5_SCAN_COMMON_H

#include "support.h"

/* Runs a function of files.py, which writes "a.h5", and gives what it prints. */
char *make_file(const char *function);
/* Runs Python statements with `f` open on "a.h5" in h5py's `mode`, and with `h5py` and `np` at hand. */
void with_h5py(const char *mode, const char *statements);

/* A tensor's values in hex; for strings, each is followed by a comma. */
char *values_of(h5ckpt_file *file, const char *key);
/* Every node, edge, text and tensor, with ids, order and values. */
char *contents_of(h5ckpt_file *file);
const h5ckpt_node *node_at(const h5ckpt_file *file, const char *path);
const h5ckpt_entry *entry_at(const h5ckpt_file *file, const char *key);
h5ckpt_status try_open(const char *path, h5ckpt_error **err);

/* Saves "a.h5", with one of most things that the format has. The nodes are, by id: the root, `model`,
 * `a.b/c`, `model/fc2` and `model/fc1`. With `in_parts`, model/fc1/weight is cut into columns. */
void save_model(bool in_parts);
/* h5repack crashes when it changes the layout of a virtual scalar, so this has none. */
void save_model_to_repack(bool in_parts);

#endif

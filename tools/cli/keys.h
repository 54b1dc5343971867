/* What a KEY on the command line stands for. */
#ifndef CLI_KEYS_H
#define CLI_KEYS_H

#include "output.h"

/* The byte that the text begins with in the spelling \xNN, or -1. */
int escaped_byte(const char *text);

/* h5ckpt_find_tensor, which also takes the key as listings spell it. */
h5ckpt_status find_tensor(const h5ckpt_file *file, const char *key, const h5ckpt_entry **entry,
                          h5ckpt_error **error);

/* The @ of "@NAME" or "PATH/@NAME", or NULL if the key has neither form. */
const char *metadata_mark(const char *key);
/* Finds the node of such a key, and the name of its text, which need not exist. A failure is reported, and
 * leaves *name NULL. Release *name with free(). */
enum outcome find_metadata(const h5ckpt_file *file, const char *key, const h5ckpt_node **node, char **name);
/* Whether the metadata only tells Python how to rebuild its values: see docs/outlines.md. */
bool is_python_hint(const char *name);

#endif

/* The files that go with a model's weights, such as config.json: in its folder, or attached as metadata. */
#ifndef CLI_SIDE_FILES_H
#define CLI_SIDE_FILES_H

#include "input.h"

/* A list stops taking texts once it has more, and is then refused. */
enum { MOST_SIDE_FILES = 1000 };

struct side_file {
    char *name;       /* one segment, and not hidden */
    char *source;     /* the path of the file to copy, or NULL */
    const char *text; /* in place of that; borrowed */
};

/* Starts zeroed. Of two with one name, the one that was added later counts. */
struct side_files {
    struct side_file *items;
    size_t count;
};

/* The texts that were attached to the input's root and to the node at `node_path`, then the configuration and
 * tokenizer in the input's folder, if it is a model's. */
void side_files_gather(struct side_files *files, const struct input *input, const char *node_path);
/* Unless the name is unsafe, or that of weights. */
void side_files_add_text(struct side_files *files, const char *name, const char *text);
/* Whether metadata of this name is taken for an attached file. */
bool is_named_as_text_file(const char *name);
bool side_files_have(const struct side_files *files, const char *name);
void side_files_free(struct side_files *files);

/* Names the files of an input's folder that are not weights, and neither `taken` nor in `metadata`. */
void mention_left_behind(const char *folder, const struct side_files *taken, char *const *metadata);

#endif

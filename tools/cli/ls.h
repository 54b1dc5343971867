/* The forms of `h5ckpt ls` beside the plain tree. */
#ifndef CLI_LS_H
#define CLI_LS_H

#include "tree.h"

void list_as_json(const struct input *input, const struct tree *tree);
enum outcome list_steps(const struct steps *steps, bool as_json);

#endif

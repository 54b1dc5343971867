/* What the tests of the formats from Python share. */
#ifndef TEST_TORCH_CRAFT_H
#define TEST_TORCH_CRAFT_H

#include "compare.h"

/* Runs Python statements with the functions of craft.py: that of a format's folder, or of this one. */
void craft_with(const char *folder, const char *statements);
void craft(const char *statements);
/* All elements as text, with a space between. */
char *values_of(h5ckpt_file *file, const char *key);
/* The tensor is listed, and says this when it is read. */
void check_problem(h5ckpt_file *file, const char *key, h5ckpt_status status, const char *text);

#endif

/* The reverse of cat: from text to all the values of a tensor. Each of these complains of its own failures.
 */
#ifndef CLI_PARSE_H
#define CLI_PARSE_H

#include "input.h"

#include <stdio.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Text, and the tensor whose type and shape it must fit. */
struct value_text {
    FILE *stream;
    const struct input *input;
    const h5ckpt_entry *entry;
    const char *key; /* as the user gave it */
};

/* Both fill an array that has the tensor's type and shape. */
bool parse_numbers(const struct value_text *text, void *values);
/* The strings start zeroed. Release each one's data with free(), also after a failure. */
bool parse_strings(const struct value_text *text, h5ckpt_bytes *strings);

#endif

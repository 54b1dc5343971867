/* JSON on stdout, a value at a time, so that a long listing is never in memory whole. */
#ifndef CLI_JSON_H
#define CLI_JSON_H

#include <jansson.h>

/* Text that is not UTF-8, which JSON cannot hold, is spelled as h5ckpt_printable spells it. */
json_t *json_from_text(const char *text);
/* A number, or one of the strings "nan", "inf" and "-inf". */
json_t *json_from_real(double value);
/* These take over the reference to `value`. */
void json_add(json_t *object, const char *name, json_t *value);
void json_print(const char *prefix, json_t *value);

#endif

/* JSON on stdout, a value at a time, so that a long listing is never in memory whole. Each prints `prefix`
 * first. */
#ifndef CLI_JSON_H
#define CLI_JSON_H

/* NULL is null. Text that is not UTF-8, which JSON cannot hold, is spelled as h5ckpt_printable spells it. */
void print_json_text(const char *prefix, const char *text);
/* A number, or one of the strings "nan", "inf" and "-inf". */
void print_json_real(const char *prefix, double value);

#endif

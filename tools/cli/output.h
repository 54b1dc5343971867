/* Exit statuses, memory, and text for a terminal. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "h5ckpt.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* The exit status, in rising order of gravity. */
enum outcome { FINE, DAMAGED_OR_DIFFERENT, TROUBLE };

static inline enum outcome worse(enum outcome a, enum outcome b)
{
    return a > b ? a : b;
}

/* These end the program if memory runs out. Release the results with free(). */
void *must_have(void *memory);
void *allocate(size_t count, size_t size); /* zeroed */
char *text_format(const char *format, ...) H5CKPT_PRINTF(1);
char *text_printable(const void *bytes, size_t size);
/* At most about `limit` bytes of the text, with "..." if there was more. */
char *text_clipped(const char *text, size_t limit);

/* Each writes one line, in which the arguments cannot steer a terminal: to stdout, and to stderr. */
void print_line(const char *format, ...) H5CKPT_PRINTF(1);
void complain(const char *format, ...) H5CKPT_PRINTF(1);

/* What a library call's result means for the exit status. Prints the error, if any, and frees it. */
enum outcome outcome_of(h5ckpt_status status, h5ckpt_error **error);
/* Flushes stdout. TROUBLE if that or any earlier write to it failed. */
enum outcome finish_output(void);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

#endif

/* Numbers as decimal text, several times as fast as printf. */
#ifndef CLI_DECIMAL_H
#define CLI_DECIMAL_H

#include <stdbool.h>
#include <stdint.h>

enum { DECIMAL_BYTES = 32 };

/* Each writes at most DECIMAL_BYTES with a NUL, and returns the NUL's place. */
char *spell_integer(char *out, bool is_negative, uint64_t magnitude);
/* As "%.*g" does with the fewest digits, from FLT_DIG or DBL_DIG up, that read back as the value. Unless
 * `is_double`, the value is a float's. */
char *spell_real(char *out, double value, bool is_double);

#endif

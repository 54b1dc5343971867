/* Python's ints, which have any length. */
#ifndef HC_FORMAT_CONTAINER_INTEGER_H
#define HC_FORMAT_CONTAINER_INTEGER_H

#include "format/container/python.h"

/* Room for a sign, the digits and a NUL. */
enum { HC_PY_DECIMAL_BYTES = 3 * HC_PY_MAX_INT_BYTES };

/* Sets the kind, and the integer or the text, which then lies in `decimal`. The bytes are little-endian two's
 * complement, and at most HC_PY_MAX_INT_BYTES. */
void hc_py_int_from_bytes(const unsigned char *bytes, size_t size, char *decimal, struct hc_py *value);

#endif

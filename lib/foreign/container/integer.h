/* Python's ints, which have any length. */
#ifndef HC_FOREIGN_CONTAINER_INTEGER_H
#define HC_FOREIGN_CONTAINER_INTEGER_H

#include "foreign/container/python.h"

/* The bytes are little-endian two's complement. Sets the kind, and the integer unless it is HC_PY_BIG_INT. */
void hc_py_int_from_bytes(const unsigned char *bytes, size_t size, struct hc_py *value);
/* Sets a big int's text, which then lies in `room`, of 2 * size + sizeof "-0x" bytes. */
void hc_py_spell_int(const unsigned char *bytes, size_t size, char *room, struct hc_py *value);

#endif

/* The sorted table of keys and values in a checkpoint's .index file, in LevelDB's layout. */
#ifndef HC_FOREIGN_TENSORFLOW_TABLE_H
#define HC_FOREIGN_TENSORFLOW_TABLE_H

#include "registry/format.h"

enum { HC_MAX_VARINT_BYTES = 10 };

/* Takes a varint from the front of `bytes`; false if it is cut short or too long. */
bool hc_take_varint(h5ckpt_bytes *bytes, uint64_t *value);
/* The CRC-32C that a stored number stands for. */
uint32_t hc_crc_unmask(uint32_t masked);
/* The order of the table's keys. */
int hc_bytes_order(h5ckpt_bytes a, h5ckpt_bytes b);

/* The key and the value last only for the call. */
typedef h5ckpt_status (*hc_table_visit)(void *context, h5ckpt_bytes key, h5ckpt_bytes value,
                                        h5ckpt_error **err);

enum { HC_TABLE_FOOTER_BYTES = 48, HC_TABLE_MAGIC_BYTES = 8 };

/* *found is whether the main file ends in the magic number. */
h5ckpt_status hc_table_read_footer(const h5ckpt_file *file, char *footer, bool *found, h5ckpt_error **err);
/* Visits the rows of the main file, checking each block's CRC first. */
h5ckpt_status hc_table_read(const h5ckpt_file *file, hc_table_visit visit, void *context, h5ckpt_error **err);

#endif

/* What can be done with a JSON file in a build without Jansson. */
#ifndef HC_FOREIGN_CONTAINER_JSON_FILE_H
#define HC_FOREIGN_CONTAINER_JSON_FILE_H

#include "storage/file.h"

/* The limit that safetensors itself sets on a header. */
enum { HC_MAX_JSON_BYTES = 100 * 1000 * 1000 };

/* The length of UTF-8's mark if the text begins with one; else 0. */
size_t hc_byte_order_mark(const char *text, size_t size);
/* Whether the main file begins as a JSON object or array does. */
h5ckpt_status hc_json_recognise(const h5ckpt_file *file, bool *recognised, h5ckpt_error **err);
/* *text ends in a NUL, and is for free() whatever the status. */
h5ckpt_status hc_json_read_text(const h5ckpt_file *file, uint32_t number, uint64_t offset, uint64_t size,
                                char **text, h5ckpt_error **err);

#endif

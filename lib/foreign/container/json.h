/* What the JSON formats share. */
#ifndef HC_FOREIGN_CONTAINER_JSON_H
#define HC_FOREIGN_CONTAINER_JSON_H

#include "foreign/container/json_file.h"

#include <jansson.h>

/* json-c and json-glib define these two functions too, so in a static link we might get theirs. Use
 * hc_json_member and hc_json_list_members. The loop macros call the second. */
#undef json_object_foreach
#undef json_object_foreach_safe
#pragma GCC poison json_object_get json_object_iter_next json_object_foreach json_object_foreach_safe

/* Of an object, parses only these members, up to a NULL. A key that is repeated is an error. *document is for
 * json_decref whatever the status. */
h5ckpt_status hc_json_parse_members(const char *text, size_t size, const char *const *members,
                                    json_t **document, h5ckpt_error **err);
/* The name and the value last only for the call. */
typedef h5ckpt_status (*hc_json_visit)(void *context, const char *name, json_t *value);
/* Parses an object one member at a time, since as a whole it would cost a kilobyte for each. A repeated name
 * is left to the visitor, and so is a NUL in a value's strings. */
h5ckpt_status hc_json_read_members(const h5ckpt_file *file, uint32_t number, uint64_t offset, uint64_t size,
                                   hc_json_visit visit, void *context, h5ckpt_error **err);
/* *document is for json_decref whatever the status. */
h5ckpt_status hc_json_parse(const char *text, json_t **document, h5ckpt_error **err);
/* Appends the main file, an object, with `value` as its member `name`. All other bytes stay as they are. If
 * it lacks that member it must have the member `required`, or the status is H5CKPT_ERR_FORMAT. */
h5ckpt_status hc_json_set_member(const h5ckpt_file *file, const char *name, const char *value,
                                 const char *required, struct hc_text *text, h5ckpt_error **err);
/* Appends the document's text; `flags` are Jansson's. */
h5ckpt_status hc_json_write(const json_t *document, size_t flags, struct hc_text *text, h5ckpt_error **err);

/* NULL if there is none, or `object` is no object. */
json_t *hc_json_member(const json_t *object, const char *name);
/* The names and their json_t values, borrowed from the object, in its order; none if it is no object. Release
 * *members with free(). */
h5ckpt_status hc_json_list_members(json_t *object, struct hc_item **members, size_t *count,
                                   h5ckpt_error **err);

/* A whole number from 0 up, also if it is written as 2.0 or 2e0. */
bool hc_json_count(const json_t *value, uint64_t *count);
/* `shape` has room for H5CKPT_MAX_RANK numbers. `name` is the tensor's, for errors. */
h5ckpt_status hc_json_read_shape(const json_t *value, const char *name, size_t *rank, uint64_t *shape,
                                 h5ckpt_error **err);
/* NULL if memory runs out. */
json_t *hc_json_shape(size_t rank, const uint64_t *shape);

#endif

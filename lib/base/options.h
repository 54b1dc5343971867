/* Reading the public structs that begin with struct_size and flags. */
#ifndef HC_BASE_OPTIONS_H
#define HC_BASE_OPTIONS_H

#include "h5ckpt.h"

/* Copies the caller's struct, or zeros for NULL, into `copy`. Refuses a size below `least_size` or absurdly
 * large, a flag outside `known_flags`, and non-zero bytes past the fields that this release knows. */
h5ckpt_status hc_options_copy(void *copy, size_t size, size_t least_size, const void *given,
                              uint32_t known_flags, const char *type_name, h5ckpt_error **err);

/* `last_field` is the struct's last field in the first release, and stays when fields are appended. */
#define HC_OPTIONS_COPY(type, last_field, copy, given, known_flags, err)                                     \
    hc_options_copy(copy, sizeof(type), offsetof(type, last_field) + sizeof((copy)->last_field), given,      \
                    known_flags, #type, err)

h5ckpt_status hc_save_options_copy(h5ckpt_save_options *copy, const h5ckpt_save_options *given,
                                   h5ckpt_error **err);
/* Also clears *report. */
h5ckpt_status hc_restore_options_copy(h5ckpt_restore_options *copy, const h5ckpt_restore_options *given,
                                      h5ckpt_error **err);

#endif

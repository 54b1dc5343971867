/* Raising errors. The first error wins, so cleanup cannot mask the cause. Formatted text goes through
 * h5ckpt_printable(), so names from a file can be passed as they are. The raising forms are macros whose
 * value is the status, which lets static analysis see that they never give H5CKPT_OK. */
#ifndef HC_BASE_ERROR_H
#define HC_BASE_ERROR_H

#include "base/text.h"

#include <errno.h>
#include <inttypes.h>

/* A non-zero `errno_value` is kept, and its description appended. */
void hc_error_set(h5ckpt_error **err, int errno_value, const char *format, ...) H5CKPT_PRINTF(3);
/* For a message, perhaps of several lines, that is printable already. */
void hc_error_set_verbatim(h5ckpt_error **err, int errno_value, const char *message);
void hc_error_set_nomem(h5ckpt_error **err);

#define hc_fail(err, status, ...) (hc_error_set(err, 0, __VA_ARGS__), (status))
#define hc_fail_errno(err, errno_value, ...) (hc_error_set(err, errno_value, __VA_ARGS__), H5CKPT_ERR_IO)
#define hc_nomem(err) (hc_error_set_nomem(err), H5CKPT_ERR_NOMEM)

/* Puts "<context>: " before the message of an error that is set. */
void hc_error_prefix(h5ckpt_error **err, const char *format, ...) H5CKPT_PRINTF(2);
void hc_error_append(h5ckpt_error **err, const char *format, ...) H5CKPT_PRINTF(2);
/* Hands `error`, which may be NULL, to the caller, or frees it if they want none or have one. */
void hc_error_move(h5ckpt_error **err, h5ckpt_error *error);

/* Whether a failure is the file's fault, and not the machine's or a limit's. */
static inline bool hc_is_damage(h5ckpt_status status)
{
    return status == H5CKPT_ERR_FORMAT || status == H5CKPT_ERR_CHECKSUM;
}

/* To a salvage, a bad sector is damage too. A lack of memory or descriptors is not: another try may succeed.
 */
static inline bool hc_is_lost(h5ckpt_status status, const h5ckpt_error *error)
{
    return hc_is_damage(status) || h5ckpt_error_errno(error) == EIO;
}

/* Takes over `error`, and gives H5CKPT_OK if the failure is harmless. Else it hands both on. */
static inline h5ckpt_status hc_error_unless(bool is_harmless, h5ckpt_status status, h5ckpt_error *error,
                                            h5ckpt_error **err)
{
    hc_error_move(is_harmless ? NULL : err, error);
    return is_harmless ? H5CKPT_OK : status;
}

#endif

/* What the fuzz targets share. A target aborts when the library breaks a promise. */
#ifndef TEST_FUZZ_H
#define TEST_FUZZ_H

#include "h5ckpt.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define EXPECT(condition) ((condition) ? (void)0 : fuzz_fail(#condition, NULL))
_Noreturn void fuzz_fail(const char *what, const h5ckpt_error *error);

/* An input is sections with "<8>" between them, so that a mutation can resize one and leave the rest alone.
 * The last of `count` takes all that remains, and absent ones are empty. Returns how many are present. */
size_t fuzz_split(const uint8_t *data, size_t size, h5ckpt_bytes *sections, size_t count);

/* Makes the working folder an empty one below $TMPDIR. */
void fuzz_enter_empty_folder(void);
void fuzz_write(const char *name, h5ckpt_bytes content);

/* Every tensor's key leads back to it, and every node's path. */
void fuzz_check_names(const h5ckpt_file *file);
/* What the library has written must open and verify. */
void fuzz_check_output(const char *path);
/* Opens a checkpoint and, if that works, reads and converts it in every way. */
void fuzz_use(const char *path);

#endif

/* What all tests share. Each test runs in its own process, in a new empty working folder. */
#ifndef TEST_SUPPORT_H
#define TEST_SUPPORT_H

#include "h5ckpt.h"

#include <check.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

void register_test(const TTest *test, int repeats);
void release_test_resources(void);

/* Defines a test that runs with _i from 0 to repeats - 1. */
#define TEST_EACH(name, repeats)                                                                             \
    static const TTest *name;                                                                                \
    __attribute__((constructor)) static void register_##name(void)                                           \
    {                                                                                                        \
        register_test(name, (int)(repeats));                                                                 \
    }                                                                                                        \
    START_TEST(name)
#define TEST(name) TEST_EACH(name, 1)

/* Pass ERR as a call's `err`, inside OK or FAILS:
 *     OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
 *     FAILS(H5CKPT_ERR_SHAPE, h5ckpt_restore(file, graph, NULL, ERR), "fc1/weight", "f32[2,3]");
 * The message must contain each text. last_error stays until the next ERR. */
extern h5ckpt_error *last_error;
h5ckpt_error **fresh_error(void);
void check_status(const char *file, int line, h5ckpt_status wanted, h5ckpt_status found,
                  const char *const *texts);
#define ERR fresh_error()
#define OK(call) check_status(__FILE__, __LINE__, H5CKPT_OK, call, NULL)
#define FAILS(status, call, ...)                                                                             \
    check_status(__FILE__, __LINE__, status, call, (const char *const[]){__VA_ARGS__, NULL})

void check_contains(const char *file, int line, const char *text, const char *part);
#define CONTAINS(text, part) check_contains(__FILE__, __LINE__, text, part)

#define SAVE_OPTIONS(...) (&(h5ckpt_save_options){.struct_size = sizeof(h5ckpt_save_options), __VA_ARGS__})
#define RESTORE_OPTIONS(...)                                                                                 \
    (&(h5ckpt_restore_options){.struct_size = sizeof(h5ckpt_restore_options), __VA_ARGS__})
#define TENSOR(...) (&(h5ckpt_tensor){.struct_size = sizeof(h5ckpt_tensor), __VA_ARGS__})
#define SHAPE(...) ((const uint64_t[]){__VA_ARGS__})
#define STRIDES(...) ((const int64_t[]){__VA_ARGS__})
#define PATTERNS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* What these return is released when the test ends. */
void *scratch(size_t size); /* zeroed */
char *format(const char *pattern, ...) H5CKPT_PRINTF(1);
h5ckpt_graph *new_graph(void);
h5ckpt_file *open_file(const char *path);
const char *data_path(const char *name);          /* below test/data */
char *read_file(const char *path, size_t *size);  /* NUL-terminated; `size` may be NULL */
char *list_folder(const char *path);              /* sorted names, each followed by a space */
char *run(const char *command, int *exit_status); /* a shell command's output; with NULL it must succeed */

/* Opens a copy of the file in memory, through a storage that adds the size of each read to *bytes_read. */
h5ckpt_file *open_counting_reads(const char *path, uint64_t *bytes_read);

void write_file(const char *path, const void *bytes, size_t size);
void flip_bit(const char *path, uint64_t offset);
/* Where these bytes first occur in the file; they must. */
uint64_t find_bytes(const char *path, const void *bytes, size_t size);

/* splitmix64: the same numbers from the same seed, everywhere. */
uint64_t random_next(uint64_t *state);
uint64_t random_below(uint64_t *state, uint64_t bound);
void random_fill(uint64_t *state, void *bytes, size_t size);

#endif

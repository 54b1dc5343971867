/* Large reads go straight to the destination or through a buffer, by its size, type and address. */
#include "support.h"

enum { ROWS = 4100, COLUMNS = 1031, ELEMENTS = ROWS * COLUMNS, GUARD = 64 };

static h5ckpt_file *saved_counting(uint64_t max_part_bytes)
{
    int32_t *values = scratch(ELEMENTS * sizeof *values);
    for (int32_t i = 0; i < ELEMENTS; i++)
        values[i] = i + 1;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "w", values, ROWS, COLUMNS);
    OK(h5ckpt_save(graph, "a.h5",
                   SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC, .max_part_bytes = max_part_bytes), ERR));
    return open_file("a.h5");
}

/* Tensors start 1,024 bytes into their files, so `shift` is how far the destination lies ahead within a page.
 */
static void check_range(h5ckpt_file *file, h5ckpt_dtype dtype, size_t shift, uint64_t first, uint64_t count)
{
    static const char zeros[GUARD];
    size_t size = h5ckpt_dtype_size(dtype);
    char *memory = calloc(count * size + 8192, 1);
    ck_assert_ptr_nonnull(memory);
    char *out = memory + -(uintptr_t)memory % 4096 + 1024 + shift;
    OK(h5ckpt_read_range(file, "w", dtype, out, first, count, RESTORE_OPTIONS(.flags = H5CKPT_ALLOW_CAST),
                         ERR));
    uint64_t right = 0;
    while (right < count &&
           (size == 4 ? ((int32_t *)out)[right] : ((int64_t *)out)[right]) == (int64_t)(first + right + 1))
        right++;
    ck_assert_uint_eq(right, count);
    ck_assert_mem_eq(out - GUARD, zeros, GUARD);
    ck_assert_mem_eq(out + count * size, zeros, GUARD);
    free(memory);
}

TEST_EACH(a_large_read_fills_exactly_its_destination, 2)
{
    h5ckpt_file *file = saved_counting(_i ? 7000000 : 0);
    for (size_t shift = 0; shift <= 16; shift += 16) {
        check_range(file, H5CKPT_I32, shift, 0, ELEMENTS);
        check_range(file, H5CKPT_I32, shift, 5, ELEMENTS - 11);
        check_range(file, H5CKPT_I32, shift, 1000 * COLUMNS, 1500 * COLUMNS);
    }
    check_range(file, H5CKPT_I64, 8, 0, ELEMENTS);
}
END_TEST

TEST(a_read_checks_the_blocks_it_needs_and_no_others)
{
    h5ckpt_file *file = saved_counting(0);
    flip_bit("a.h5", 1024 + (10 << 20));
    check_range(file, H5CKPT_I32, 0, 0, (10 << 20) / 4);
    FAILS(H5CKPT_ERR_CHECKSUM,
          h5ckpt_read(file, "w", H5CKPT_I32, scratch(4 * ELEMENTS), 2, SHAPE(ROWS, COLUMNS), ERR),
          "bytes 10485760 to");
}
END_TEST

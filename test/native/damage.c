#include "compare.h"

#include <inttypes.h>
#include <unistd.h>

static uint8_t odd[3] = {1, 2, 3};
static double wide[9] = {1, 2, 3, 4, 5, 6, 7, 8, 9};

/* Small, with padding between its tensors. */
static void save_small(uint64_t max_part_bytes)
{
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "odd", odd, 3);
    H5CKPT_BIND(h5ckpt_root(graph), "wide", wide, 9);
    OK(h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.max_part_bytes = max_part_bytes), ERR));
}

static h5ckpt_status open_and_verify(uint32_t flags)
{
    h5ckpt_file *file;
    h5ckpt_status status = h5ckpt_open("a.h5", OPEN_OPTIONS(.flags = flags), &file, ERR);
    if (!status)
        status = h5ckpt_verify(file, NULL, ERR);
    h5ckpt_close(file);
    return status;
}

/* A broken seal sends a file through libhdf5, which is slow, so all but the smallest file take turns. */
static void check_noticed(const char *path, const char *change, uint64_t at, uint64_t scan_every)
{
    for (int sealed_only = at % scan_every != 0; sealed_only < 2; sealed_only++) {
        h5ckpt_status status = open_and_verify(sealed_only ? H5CKPT_OPEN_SEALED_ONLY : 0);
        if (status != H5CKPT_ERR_CHECKSUM && status != H5CKPT_ERR_FORMAT)
            ck_abort_msg("%s %s at %" PRIu64 " gave %s: %.1000s", path, change, at,
                         h5ckpt_status_name(status), h5ckpt_error_message(last_error));
    }
}

TEST_EACH(any_changed_byte_is_noticed, 2)
{
    save_small(_i ? 64 : 0);
    for (char **path = find_files("a.h5*", NULL); *path; path++) {
        for (uint64_t at = 0, size = size_of_file(*path); at < size; at++) {
            flip_bit(*path, at);
            check_noticed(*path, "changed", at, _i ? 7 : 1);
            flip_bit(*path, at);
        }
    }
    OK(open_and_verify(0));
}
END_TEST

TEST_EACH(any_truncation_or_growth_is_noticed, 2)
{
    save_small(_i ? 64 : 0);
    for (char **path = find_files("a.h5*", NULL); *path; path++) {
        size_t size;
        const char *whole = read_file(*path, &size);
        for (size_t length = size + 2; length-- > 0;) {
            if (length != size && truncate(*path, (off_t)length) == 0)
                check_noticed(*path, "cut", length, _i ? 7 : 1);
        }
        ck_assert_uint_eq(size_of_file(*path), 0);
        write_file(*path, whole, size);
    }
    OK(open_and_verify(0));
}
END_TEST

TEST_EACH(no_integrity_check_a_flip_names_its_tensor_and_spares_the_rest, 2)
{
    save_small(_i ? 1 << 20 : 0);
    const char *path = _i ? find_files("*.part", NULL)[0] : "a.h5";
    flip_bit(path, find_bytes(path, wide, sizeof wide) + 20);
    h5ckpt_file *file = open_file("a.h5");
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_verify(file, NULL, ERR), "a.h5", "wide: changed or damaged");
    ck_assert_ptr_null(strstr(h5ckpt_error_message(last_error), "odd"));
    uint8_t spared[3];
    double spoiled[9];
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "odd", spared, 3);
    OK(h5ckpt_restore(file, graph, RESTORE_OPTIONS(.flags = H5CKPT_ALLOW_UNUSED), ERR));
    ck_assert_mem_eq(spared, odd, sizeof odd);
    H5CKPT_BIND(h5ckpt_root(graph), "wide", spoiled, 9);
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_restore(file, graph, NULL, ERR), "wide: changed or damaged");
}
END_TEST

TEST(a_damaged_magic_is_damage_and_not_another_format)
{
    save_small(0);
    flip_bit("a.h5", 2);
    FAILS(H5CKPT_ERR_CHECKSUM, try_open("a.h5", H5CKPT_OPEN_SEALED_ONLY, ERR), "the header is damaged");
}
END_TEST

TEST(a_file_cut_short_after_opening_is_damage)
{
    save_small(0);
    h5ckpt_file *file = open_file("a.h5");
    ck_assert_int_eq(truncate("a.h5", 1100), 0);
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_read(file, "wide", H5CKPT_F64, scratch(sizeof wide), 1, SHAPE(9), ERR),
          "a.h5 is truncated", "wide");
}
END_TEST

/* Input past a limit is refused before memory is spent on it. */
#include "compare.h"
#include "index/header.h"

#include <sys/resource.h>
#include <unistd.h>

/* Leaves 64 MiB to spare, where the system says what is in use. Sanitizers reserve terabytes of address
 * space, so under them there is no cap. */
static void cap_memory(void)
{
    uint64_t pages =
        access("/proc/self/statm", R_OK) == 0 ? strtoull(read_file("/proc/self/statm", NULL), NULL, 10) : 0;
    rlim_t cap = pages * (uint64_t)sysconf(_SC_PAGESIZE) + (64 << 20);
    if (pages && cap < UINT64_C(1) << 32)
        ck_assert_int_eq(setrlimit(RLIMIT_AS, &(struct rlimit){cap, cap}), 0);
}

static char *repeated(const char *text, size_t count)
{
    size_t length = strlen(text);
    char *all = scratch(length * count);
    for (size_t i = 0; i < count; i++)
        memcpy(all + i * length, text, length + 1);
    return all;
}

static h5ckpt_status open_tensor(const char *name, const char *dtype, const char *shape)
{
    const char *header =
        format("{\"%s\":{\"dtype\":\"%s\",\"shape\":[%s],\"data_offsets\":[0,1]}}", name, dtype, shape);
    uint64_t length = strlen(header);
    char *bytes = format("12345678%s1", header);
    memcpy(bytes, &length, sizeof length);
    write_file("a", bytes, sizeof length + length + 1);
    return try_open("a", 0, ERR);
}

TEST(rank_names_and_depth_are_limited)
{
    cap_memory();
    OK(open_tensor("w", "U8", format("%s1", repeated("1,", H5CKPT_MAX_RANK - 1))));
    FAILS(H5CKPT_ERR_LIMIT, open_tensor("w", "U8", format("%s1", repeated("1,", H5CKPT_MAX_RANK))), "rank 33",
          "32");
    OK(open_tensor(repeated("n", H5CKPT_MAX_NAME_BYTES), "U8", ""));
    FAILS(H5CKPT_ERR_LIMIT, open_tensor(repeated("n", H5CKPT_MAX_NAME_BYTES + 1), "U8", ""), "16384");
    OK(open_tensor(repeated("d.", H5CKPT_MAX_DEPTH), "U8", ""));
    FAILS(H5CKPT_ERR_LIMIT, open_tensor(repeated("d.", 1000000), "U8", ""), "1024 deep");
    FAILS(H5CKPT_ERR_LIMIT, open_tensor(repeated(format("%0999d.", 0), 66), "U8", ""), "65536");
    FAILS(H5CKPT_ERR_FORMAT, open_tensor("w", "U8", repeated("[", 1000000)), "depth");
}
END_TEST

TEST(overflow_of_a_shape_is_a_format_error)
{
    cap_memory();
    FAILS(H5CKPT_ERR_FORMAT, open_tensor("w", "U8", "18446744073709551608"), "too big");
    FAILS(H5CKPT_ERR_FORMAT, open_tensor("w", "U8", "9223372036854775800"), "overflows");
    FAILS(H5CKPT_ERR_FORMAT, open_tensor("w", "F32", "4294967296,4294967296"), "overflows");
    FAILS(H5CKPT_ERR_FORMAT, open_tensor("w", "F32", "0,4294967296,4294967296"), "overflows");
    FAILS(H5CKPT_ERR_FORMAT, open_tensor("w", "F32", "1099511627776"),
          "expected 4398046511104 bytes, found 1");
}
END_TEST

/* The files are sparse. */
TEST(json_is_limited)
{
    cap_memory();
    write_file("a.json", "{", 1);
    write_file("a.safetensors", "\0\0\0\x40\0\0\0\0{", 9);
    for (const char *const *path = PATTERNS("a.json", "a.safetensors"); *path; path++) {
        ck_assert_int_eq(truncate(*path, (1 << 30) + 8), 0);
        FAILS(H5CKPT_ERR_LIMIT, try_open(*path, 0, ERR), *path, "100000000");
    }
}
END_TEST

TEST_EACH(the_count_of_nodes_and_tensors_is_limited, 2)
{
    struct hc_header header = {
        .summary.version = HC_FORMAT_VERSION, .kind = HC_MAIN_FILE, .data_end = HC_DATA_START};
    header.counts[HC_TABLE_SUMMARY] = 1;
    header.counts[_i ? HC_TABLE_TENSORS : HC_TABLE_NODES] = H5CKPT_MAX_COUNT + 1;
    header.file_size = header.data_end + hc_table_offset(header.counts, HC_TABLE_COUNT);
    hc_header_finish(&header);
    write_file("a.h5", &header, sizeof header);
    ck_assert_int_eq(truncate("a.h5", (off_t)header.file_size), 0);
    cap_memory();
    FAILS(H5CKPT_ERR_LIMIT, try_open("a.h5", 0, ERR), "50000000");
}
END_TEST

TEST(max_bytes_bounds_a_load_but_not_a_restore)
{
    static uint8_t values[2][600];
    h5ckpt_graph *graph = new_graph(), *loaded;
    H5CKPT_BIND(h5ckpt_root(graph), "a", values[0], 600);
    H5CKPT_BIND(h5ckpt_root(graph), "b", values[1], 600);
    OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
    h5ckpt_file *file;
    OK(h5ckpt_open("a.h5", OPEN_OPTIONS(.max_bytes = 1000), &file, ERR));
    FAILS(H5CKPT_ERR_LIMIT, h5ckpt_load(file, NULL, NULL, &loaded, ERR), "1200", "1000");
    OK(h5ckpt_load(file, "a", NULL, &loaded, ERR));
    OK(h5ckpt_restore(file, graph, NULL, ERR));
    h5ckpt_graph_free(loaded);
    h5ckpt_close(file);
}
END_TEST

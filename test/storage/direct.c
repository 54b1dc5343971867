/* Direct I/O on a mock of a disk, which holds each request to its alignment and can fail any. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for O_DIRECT */

#include "../../tools/bench/thread_team.h"
#include "compare.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/vfs.h>
#include <unistd.h>

enum mishap { NONE, REFUSED, CUT_SHORT, INVALID_FROM_THEN_ON, UNPINNABLE, FULL };

static struct {
    atomic_bool is_direct[1024]; /* by descriptor */
    _Atomic uint64_t requests, direct_bytes;
    enum mishap mishap;
    uint64_t at; /* the direct request that it hits */
    bool is_cached;
} disk;

static void reset_disk(enum mishap mishap, uint64_t at)
{
    disk.requests = disk.direct_bytes = 0;
    disk.mishap = mishap;
    disk.at = at;
}

/* False if it fails. */
static bool request(int fd, const void *buffer, size_t *size, off_t offset)
{
    if (!disk.is_direct[fd])
        return true;
    uint64_t number = disk.requests++;
    bool is_hit = disk.mishap >= INVALID_FROM_THEN_ON && number >= disk.at;
    /* EFAULT is the answer for memory that a device's driver has mapped, whose pages the kernel cannot pin.
     */
    errno = is_hit && disk.mishap == FULL ? ENOSPC : is_hit && disk.mishap == UNPINNABLE ? EFAULT : EINVAL;
    if (is_hit || ((uintptr_t)buffer | *size | (uint64_t)offset) % 4096)
        return false;
    if (disk.mishap == CUT_SHORT && number == disk.at)
        *size = *size / 2 + 7;
    disk.direct_bytes += *size;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker chooses these names */
#define WRAP(type, name, ...)                                                                                \
    type __real_##name(__VA_ARGS__);                                                                         \
    type __wrap_##name(__VA_ARGS__);                                                                         \
    type __wrap_##name(__VA_ARGS__)

WRAP(int, fstatfs64, int fd, struct statfs *about)
{
    int result = __real_fstatfs64(fd, about);
    about->f_type = EXT4_SUPER_MAGIC;
    return result;
}

WRAP(int, mincore, void *start, size_t size, unsigned char *states)
{
    (void)start, (void)size;
    *states = disk.is_cached;
    return 0;
}

WRAP(int, fcntl64, int fd, int command, ...)
{
    va_list more;
    va_start(more, command);
    void *argument = va_arg(more, void *);
    va_end(more);
    if (command != F_SETFL)
        return __real_fcntl64(fd, command, argument);
    errno = EINVAL;
    disk.is_direct[fd] = (uintptr_t)argument & O_DIRECT && disk.mishap != REFUSED;
    return disk.mishap == REFUSED ? -1 : 0;
}

WRAP(int, open64, const char *path, int flags, ...)
{
    errno = EINVAL;
    int fd = flags & O_DIRECT && disk.mishap == REFUSED ? -1 : __real_open64(path, flags & ~O_DIRECT, 0666);
    if (fd >= 0)
        disk.is_direct[fd] = flags & O_DIRECT;
    return fd;
}

WRAP(int, close, int fd)
{
    disk.is_direct[fd] = false;
    return __real_close(fd);
}

WRAP(ssize_t, pwrite64, int fd, const void *bytes, size_t size, off_t offset)
{
    return request(fd, bytes, &size, offset) ? __real_pwrite64(fd, bytes, size, offset) : -1;
}

WRAP(ssize_t, pread64, int fd, void *buffer, size_t size, off_t offset)
{
    return request(fd, buffer, &size, offset) ? __real_pread64(fd, buffer, size, offset) : -1;
}
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

enum { BYTES = 34 << 20 };

/* Tensors of all sizes, none of them aligned, which compress a little. A seed of 0 leaves them zero. */
static h5ckpt_graph *state_of(uint64_t seed, uint8_t **memory)
{
    static const size_t sizes[] = {1, 4097, 70001, 16385, 3000003, 63, 1 << 20, 5000001, 12345};
    uint8_t *bytes = *memory = scratch(BYTES);
    if (seed)
        random_fill(&seed, bytes, BYTES);
    for (uint64_t *word = (uint64_t *)bytes; word < (uint64_t *)(bytes + BYTES); word++)
        *word &= UINT64_C(0x3f3f3f3f3f3f3f3f);
    h5ckpt_graph *graph = new_graph();
    for (size_t i = 0, at = 0; at < BYTES; at += sizes[i++ % COUNT(sizes)]) {
        size_t size = sizes[i % COUNT(sizes)] < BYTES - at ? sizes[i % COUNT(sizes)] : BYTES - at;
        h5ckpt_bind(h5ckpt_root(graph), format("t%zu", i), H5CKPT_U8, bytes + at, 1, SHAPE(size));
    }
    return graph;
}

static void compare_files(const char *a, const char *b)
{
    run(format("cmp %s %s", a, b), NULL);
}

static void check_was_direct(uint64_t bytes)
{
    ck_assert_uint_gt(disk.direct_bytes, bytes * 95 / 100);
    reset_disk(NONE, 0);
}

static h5ckpt_status restore(const char *path, uint32_t open_flags, h5ckpt_graph *graph, uint32_t flags)
{
    h5ckpt_file *file;
    OK(h5ckpt_open(path, OPEN_OPTIONS(.flags = open_flags), &file, ERR));
    h5ckpt_status status = h5ckpt_restore(file, graph, RESTORE_OPTIONS(.flags = flags), ERR);
    h5ckpt_close(file);
    return status;
}

static const struct {
    uint32_t flags;
    uint32_t max_part_bytes;
    h5ckpt_format format;
} kinds[] = {{0}, {H5CKPT_SAVE_COMPRESS}, {0, 9 << 20}, {.format = H5CKPT_FORMAT_HDF5}};

TEST_EACH(large_transfers_go_past_the_cache_and_give_the_same_bytes, COUNT(kinds))
{
    uint8_t *saved, *restored;
    h5ckpt_graph *graph = state_of(1, &saved), *empty = state_of(0, &restored);
    h5ckpt_save_options options =
        *SAVE_OPTIONS(.flags = kinds[_i].flags, .max_part_bytes = kinds[_i].max_part_bytes,
                      .format = kinds[_i].format);
    h5ckpt_saver *saver = h5ckpt_saver_new();
    OK(options.format ? h5ckpt_save(graph, "a.h5", &options, ERR)
                      : h5ckpt_saver_save(saver, graph, "a.h5", &options, ERR));
    OK(h5ckpt_saver_close(saver, ERR));
    uint64_t stored = h5ckpt_file_size(open_file("a.h5"));
    check_was_direct(stored);
    OK(restore("a.h5", 0, empty, 0));
    check_was_direct(stored);
    ck_assert(!memcmp(saved, restored, BYTES));
    OK(h5ckpt_verify(open_file("a.h5"), NULL, ERR));
    check_was_direct(stored);

    options.flags |= H5CKPT_SAVE_NO_SYNC;
    OK(h5ckpt_save(graph, "cached.h5", &options, ERR));
    ck_assert_uint_eq(disk.requests, 0);
    if (!options.max_part_bytes)
        compare_files("a.h5", "cached.h5");
}
END_TEST

TEST(a_conversion_reads_and_writes_past_the_cache)
{
    uint8_t *saved;
    OK(h5ckpt_save(state_of(1, &saved), "a.h5", NULL, ERR));
    reset_disk(NONE, 0);
    OK(h5ckpt_convert(open_file("a.h5"), "b.h5", NULL, ERR));
    check_was_direct(2 * (uint64_t)BYTES);
    compare_files("a.h5", "b.h5");
}
END_TEST

TEST(bytes_that_are_cached_or_wanted_again_go_through_the_cache)
{
    uint8_t *saved;
    h5ckpt_graph *graph = state_of(1, &saved);
    const void *mapped;
    OK(h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC), ERR));
    OK(restore("a.h5", H5CKPT_OPEN_KEEP_CACHED, graph, 0));
    h5ckpt_graph *one = new_graph();
    H5CKPT_BIND(h5ckpt_root(one), "all", saved, BYTES);
    OK(h5ckpt_save(one, "one.h5", SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC), ERR));
    OK(h5ckpt_map(open_file("one.h5"), "all", H5CKPT_U8, &mapped, 1, SHAPE(BYTES), ERR));
    disk.is_cached = true;
    OK(restore("a.h5", 0, graph, 0));
    ck_assert_uint_eq(disk.requests, 0);
    /* The mock's cache stays empty, so the second pass is direct, but only that one. */
    disk.is_cached = false;
    OK(restore("a.h5", 0, graph, H5CKPT_VERIFY_FIRST));
    ck_assert_uint_lt(disk.direct_bytes, BYTES + BYTES / 20);
}
END_TEST

TEST(some_columns_go_through_the_cache_and_all_go_past_it)
{
    enum { ROWS = 1024, COLUMNS = 2 * BYTES / ROWS };
    uint8_t *bytes = scratch((size_t)2 * BYTES);
    h5ckpt_graph *whole = new_graph(), *halves = new_graph();
    H5CKPT_BIND(h5ckpt_root(whole), "w", bytes, ROWS, COLUMNS);
    OK(h5ckpt_save(whole, "a.h5", SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC), ERR));
    for (uint64_t half = 0; half < 2; half++) {
        h5ckpt_bind_tensor(h5ckpt_root(halves), "w",
                           TENSOR(.dtype = H5CKPT_U8, .rank = 2, .shape = SHAPE(ROWS, COLUMNS),
                                  .offset = SHAPE(0, half * COLUMNS / 2), .extent = SHAPE(ROWS, COLUMNS / 2),
                                  .data = bytes + half * BYTES));
        OK(restore("a.h5", 0, halves, 0));
        ck_assert_int_eq(disk.direct_bytes >= BYTES, half);
    }
}
END_TEST

TEST_EACH(a_mishap_at_any_request_changes_no_byte, FULL - NONE)
{
    enum mishap mishap = _i + 1;
    uint8_t *saved, *restored;
    h5ckpt_graph *graph = state_of(1, &saved), *empty = state_of(0, &restored);
    OK(h5ckpt_save(graph, "wanted.h5", NULL, ERR));
    OK(h5ckpt_save(empty, "a.h5", NULL, ERR));
    run("cp a.h5 old.h5", NULL);
    for (uint64_t at = 0, count = mishap == REFUSED ? 1 : disk.requests / 2; at < count; at += 1 + at / 4) {
        reset_disk(mishap, at);
        if (mishap == FULL)
            FAILS(H5CKPT_ERR_IO, h5ckpt_save(graph, "a.h5", NULL, ERR), "a.h5", "No space");
        else
            OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
        ck_assert(mishap == REFUSED ? !disk.requests : disk.requests > at);
        compare_files("a.h5", mishap == FULL ? "old.h5" : "wanted.h5");
        ck_assert_str_eq(list_folder("."), "a.h5 old.h5 wanted.h5 ");
        reset_disk(mishap, at);
        memset(restored, 0, BYTES);
        OK(restore("wanted.h5", 0, empty, 0));
        ck_assert(!memcmp(saved, restored, BYTES));
    }
}
END_TEST

TEST(damage_is_found_past_the_cache_too)
{
    uint8_t *saved;
    h5ckpt_graph *graph = state_of(1, &saved);
    OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
    h5ckpt_file *file = open_file("a.h5");
    flip_bit("a.h5", BYTES / 2);
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_restore(file, graph, NULL, ERR), "changed or damaged");
    ck_assert_int_eq(truncate("a.h5", BYTES / 4 + 1), 0);
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_restore(file, graph, NULL, ERR), "truncated");
}
END_TEST

static void save_and_restore_rows(const h5ckpt_team *team, void *bytes)
{
    h5ckpt_graph *graph = h5ckpt_graph_new();
    uint8_t *own = (uint8_t *)bytes + (size_t)team->rank * BYTES;
    h5ckpt_bind_tensor(h5ckpt_root(graph), "w",
                       TENSOR(.dtype = H5CKPT_U8, .rank = 2, .shape = SHAPE(2, BYTES),
                              .offset = SHAPE(team->rank, 0), .extent = SHAPE(1, BYTES), .data = own));
    memset(own, (int)team->rank + 1, BYTES);
    if (!h5ckpt_team_save(team, graph, "a.h5", NULL, NULL)) {
        memset(own, 0, BYTES);
        (void)h5ckpt_team_restore(team, "a.h5", graph, NULL, NULL);
    }
    h5ckpt_graph_free(graph);
}

TEST(ranks_move_their_shards_past_the_cache)
{
    uint8_t *bytes = scratch(2 * (size_t)BYTES);
    run_team(2, save_and_restore_rows, bytes);
    ck_assert(bytes[BYTES - 1] == 1 && bytes[BYTES] == 2);
    check_was_direct(4 * (uint64_t)BYTES);
}
END_TEST

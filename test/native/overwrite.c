/* Runs of bytes are overwritten, as a failing disk or a stray write would: by whatever way a value is read,
 * it is right or the call fails. */
#include "compare.h"
#include "index/header.h"
#include "sample.h"

#include <inttypes.h>
#include <stdio.h>

enum fill { ZEROS, ONES, NOISE, FILLS };

static const uint64_t lengths[] = {2, 24, 512, 8192};

struct sweep {
    h5ckpt_file *sound;
    h5ckpt_graph *truth;
    const char *path, *bytes; /* of the file that is being overwritten, as it was saved */
    size_t size;
    uint64_t seed;
    size_t n_right, n_refused;
    char trial[200];
};

#define REQUIRE(sweep, condition, way)                                                                       \
    ((condition) ? (void)0 : ck_abort_msg("%s, through %s: not %s", (sweep)->trial, way, #condition))

static bool succeeded(struct sweep *sweep, h5ckpt_status status, const char *way)
{
    if (status && status != H5CKPT_ERR_CHECKSUM)
        ck_abort_msg("%s, through %s: %s", sweep->trial, way, h5ckpt_status_name(status));
    *(status ? &sweep->n_refused : &sweep->n_right) += 1;
    return !status;
}

static bool has_values(const h5ckpt_entry *truth, const void *values)
{
    uint64_t count = h5ckpt_entry_elements(truth);
    if (h5ckpt_entry_dtype(truth) != H5CKPT_STRING)
        return !count || !memcmp(values, h5ckpt_entry_data(truth),
                                 count * h5ckpt_dtype_size(h5ckpt_entry_dtype(truth)));
    const h5ckpt_bytes *found = values, *wanted = h5ckpt_entry_data(truth);
    for (uint64_t i = 0; i < count; i++) {
        if (found[i].size != wanted[i].size || memcmp(found[i].data, wanted[i].data, found[i].size) != 0)
            return false;
    }
    return true;
}

/* The node of a loaded graph that stands for this id of the sound file. */
static const h5ckpt_node *node_in(const struct sweep *sweep, h5ckpt_graph *graph, size_t id)
{
    char path[200];
    h5ckpt_node_path(h5ckpt_file_node(sweep->sound, (h5ckpt_id)id), path, sizeof path);
    return h5ckpt_find_child(h5ckpt_root(graph), path);
}

static void check_graph(struct sweep *sweep, h5ckpt_graph *graph, const char *way)
{
    for (size_t id = 0; id < h5ckpt_file_node_count(sweep->sound); id++) {
        const h5ckpt_node *wanted = node_in(sweep, sweep->truth, id), *found = node_in(sweep, graph, id);
        REQUIRE(sweep, found && h5ckpt_entry_count(found) == h5ckpt_entry_count(wanted), way);
        for (size_t i = 0; i < h5ckpt_entry_count(wanted); i++) {
            const h5ckpt_entry *truth = h5ckpt_entry_at(wanted, i), *entry = h5ckpt_entry_at(found, i);
            REQUIRE(sweep, !strcmp(h5ckpt_entry_name(entry), h5ckpt_entry_name(truth)), way);
            REQUIRE(sweep, h5ckpt_entry_elements(entry) == h5ckpt_entry_elements(truth), way);
            REQUIRE(sweep, has_values(truth, h5ckpt_entry_data(entry)), way);
        }
    }
}

static void try_restore(struct sweep *sweep, h5ckpt_file *file)
{
    h5ckpt_graph *target;
    REQUIRE(sweep, !h5ckpt_load(sweep->sound, NULL, NULL, &target, NULL), "a sound load");
    for (size_t id = 0; id < h5ckpt_file_node_count(sweep->sound); id++) {
        const h5ckpt_node *node = node_in(sweep, target, id);
        for (size_t i = 0; i < h5ckpt_entry_count(node); i++) {
            const h5ckpt_entry *entry = h5ckpt_entry_at(node, i);
            size_t size = h5ckpt_entry_elements(entry) * h5ckpt_dtype_size(h5ckpt_entry_dtype(entry));
            if (size)
                memset((void *)h5ckpt_entry_data(entry), 0, size);
        }
    }
    if (succeeded(sweep, h5ckpt_restore(file, target, NULL, NULL), "restore"))
        check_graph(sweep, target, "restore");
    h5ckpt_graph_free(target);
}

static void try_read_and_map(struct sweep *sweep, h5ckpt_file *file, const h5ckpt_entry *truth)
{
    static _Alignas(16) char values[1 << 17];
    char key[400];
    h5ckpt_entry_key(truth, key, sizeof key);
    h5ckpt_dtype dtype = h5ckpt_entry_dtype(truth);
    size_t rank = h5ckpt_entry_rank(truth);
    const void *mapped;
    if (succeeded(sweep, h5ckpt_read(file, key, dtype, values, rank, h5ckpt_entry_shape(truth), NULL),
                  "read"))
        REQUIRE(sweep, has_values(truth, values), "read");
    if (succeeded(sweep, h5ckpt_map(file, key, dtype, &mapped, rank, h5ckpt_entry_shape(truth), NULL), "map"))
        REQUIRE(sweep, has_values(truth, mapped), "map");
}

static bool try_load(struct sweep *sweep, h5ckpt_file *file, const char *way)
{
    h5ckpt_graph *loaded;
    if (!succeeded(sweep, h5ckpt_load(file, NULL, NULL, &loaded, NULL), way))
        return false;
    check_graph(sweep, loaded, way);
    h5ckpt_graph_free(loaded);
    return true;
}

static void try_convert(struct sweep *sweep, h5ckpt_file *file)
{
    const h5ckpt_convert_options *options =
        CONVERT_OPTIONS(.save = SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC));
    if (!succeeded(sweep, h5ckpt_convert(file, "copy.h5", options, NULL), "convert"))
        return;
    h5ckpt_file *copy;
    REQUIRE(sweep, !h5ckpt_open("copy.h5", NULL, &copy, NULL) && try_load(sweep, copy, "convert"), "convert");
    h5ckpt_close(copy);
}

static void try_every_way(struct sweep *sweep)
{
    h5ckpt_file *file;
    h5ckpt_status status = h5ckpt_open("a.h5", NULL, &file, NULL);
    /* Without its header and its superblock, nothing says what the file was. */
    if (status == H5CKPT_ERR_FORMAT || !succeeded(sweep, status, "open"))
        return;
    try_restore(sweep, file);
    for (size_t id = 0; id < h5ckpt_file_node_count(sweep->sound); id++) {
        const h5ckpt_node *node = node_in(sweep, sweep->truth, id);
        for (size_t i = 0; i < h5ckpt_entry_count(node); i++)
            try_read_and_map(sweep, file, h5ckpt_entry_at(node, i));
    }
    try_load(sweep, file, "load");
    try_convert(sweep, file);
    h5ckpt_close(file);
}

/* The run is cut off at the end of the file. */
static void overwrite(struct sweep *sweep, uint64_t start, uint64_t length, enum fill fill)
{
    length = hc_min(length, sweep->size - start);
    snprintf(sweep->trial, sizeof sweep->trial, "%" PRIu64 " bytes of fill %d at %" PRIu64 " of %s", length,
             (int)fill, start, sweep->path);
    char *changed = memcpy(malloc(sweep->size), sweep->bytes, sweep->size);
    memset(changed + start, fill == ONES ? 0xff : 0, length);
    if (fill == NOISE)
        random_fill(&sweep->seed, changed + start, length);
    write_file(sweep->path, changed, sweep->size);
    free(changed);
    try_every_way(sweep);
}

static void overwrite_across(struct sweep *sweep, uint64_t border)
{
    for (size_t i = 0; i < FILLS * COUNT(lengths); i++) {
        uint64_t length = lengths[i / FILLS], before = 1 + random_below(&sweep->seed, length - 1);
        overwrite(sweep, border - hc_min(before, border), length, i % FILLS);
    }
}

static void sweep_file(struct sweep *sweep, const char *path, size_t n_random_runs)
{
    sweep->path = path;
    sweep->bytes = read_file(path, &sweep->size);
    const struct hc_header *header = (const struct hc_header *)sweep->bytes;
    const uint64_t borders[] = {0, HC_HEADER_BYTES, HC_DATA_START, header->data_end, sweep->size};
    for (size_t i = 0; i < COUNT(borders); i++)
        overwrite_across(sweep, borders[i]);
    for (enum hc_table table = 0; table < HC_TABLE_COUNT; table++) {
        if (header->counts[table])
            overwrite_across(sweep, header->data_end + hc_table_offset(header->counts, table + 1));
    }
    for (size_t i = 0; i < n_random_runs; i++) {
        uint64_t start = random_below(&sweep->seed, sweep->size);
        uint64_t longest = UINT64_C(2) << random_below(&sweep->seed, 13);
        overwrite(sweep, start, 2 + random_below(&sweep->seed, longest - 1), i % FILLS);
    }
    write_file(path, sweep->bytes, sweep->size);
}

/* In the first, most bytes are metadata; in the second, values. */
static const struct {
    enum sample_kind kind;
    uint64_t max_part_bytes;
} subjects[] = {{SAMPLE_SINGLE, 0}, {SAMPLE_PARTS, 0}, {SAMPLE_PARTS, 80 << 10}};

TEST_EACH(after_any_overwritten_run_a_value_is_right_or_the_call_fails, COUNT(subjects))
{
    h5ckpt_graph *graph = sample_graph(subjects[_i].kind);
    OK(h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.max_part_bytes = subjects[_i].max_part_bytes), ERR));
    OK(h5ckpt_save(graph, "sound.h5", NULL, ERR));
    struct sweep sweep = {open_file("sound.h5"), .seed = 11 + (uint64_t)_i};
    check_holds(sweep.sound, graph);
    h5ckpt_graph_free(graph);
    OK(h5ckpt_load(sweep.sound, NULL, NULL, &sweep.truth, ERR));
    sweep_file(&sweep, "a.h5", 120);
    for (char **part = find_files("a.h5*.part", NULL); *part; part++)
        sweep_file(&sweep, *part, 15);
    h5ckpt_graph_free(sweep.truth);
    ck_assert_uint_gt(sweep.n_right, 100);
    ck_assert_uint_gt(sweep.n_refused, 100);
}
END_TEST

#include "compare.h"

#include "base/dtype.h"

#include <glob.h>
#include <sys/stat.h>

/* Check logs every assertion that passes, which is slow in a loop. */
#define SAME(condition, name) ((condition) ? (void)0 : ck_abort_msg("at '%.200s': not %s", name, #condition))

static const char *whole_array(const h5ckpt_entry *bound)
{
    const uint64_t *offset, *extent;
    uint64_t before = 0;
    for (size_t axis = 0; h5ckpt_entry_shard(bound, 0, &offset, &extent) && axis < h5ckpt_entry_rank(bound);
         axis++)
        before = before * h5ckpt_entry_shape(bound)[axis] + offset[axis];
    return (const char *)h5ckpt_entry_data(bound) - before * h5ckpt_dtype_size(h5ckpt_entry_dtype(bound));
}

static void compare_entries(const h5ckpt_entry *loaded, const h5ckpt_entry *bound)
{
    const char *name = h5ckpt_entry_name(bound);
    h5ckpt_dtype dtype = h5ckpt_entry_dtype(bound);
    uint64_t count = h5ckpt_entry_elements(bound);
    SAME(!strcmp(h5ckpt_entry_name(loaded), name) && h5ckpt_entry_dtype(loaded) == dtype, name);
    SAME(hc_shape_equal(h5ckpt_entry_rank(loaded), h5ckpt_entry_shape(loaded), h5ckpt_entry_rank(bound),
                        h5ckpt_entry_shape(bound)),
         name);
    if (count && dtype != H5CKPT_STRING)
        SAME(!memcmp(h5ckpt_entry_data(loaded), whole_array(bound), count * h5ckpt_dtype_size(dtype)), name);
    const h5ckpt_bytes *found = h5ckpt_entry_data(loaded), *wanted = h5ckpt_entry_data(bound);
    for (uint64_t i = 0; dtype == H5CKPT_STRING && i < count; i++) {
        SAME(found[i].size == wanted[i].size, name);
        SAME(!wanted[i].size || !memcmp(found[i].data, wanted[i].data, wanted[i].size), name);
    }
}

/* One node in the file, in the graph loaded from it, and in the graph that it should hold. */
struct trio {
    const h5ckpt_node *saved, *loaded, *bound;
};

static void compare_nodes(struct trio node, struct trio *by_id)
{
    char path[200];
    h5ckpt_node_path(node.saved, path, sizeof path);
    SAME(node.bound && h5ckpt_child_count(node.saved) == h5ckpt_child_count(node.bound), path);
    SAME(h5ckpt_entry_count(node.loaded) == h5ckpt_entry_count(node.bound), path);
    SAME(h5ckpt_metadata_count(node.saved) == h5ckpt_metadata_count(node.bound), path);
    for (size_t i = 0; i < h5ckpt_metadata_count(node.bound); i++) {
        const char *name = h5ckpt_metadata_name(node.bound, i);
        SAME(!strcmp(h5ckpt_metadata_name(node.saved, i), name), path);
        SAME(!strcmp(h5ckpt_metadata(node.saved, name), h5ckpt_metadata(node.bound, name)), path);
    }
    for (size_t i = 0; i < h5ckpt_entry_count(node.bound); i++)
        compare_entries(h5ckpt_entry_at(node.loaded, i), h5ckpt_entry_at(node.bound, i));
    for (size_t i = 0; i < h5ckpt_child_count(node.bound); i++) {
        struct trio child = {h5ckpt_child_at(node.saved, i), h5ckpt_child_at(node.loaded, i),
                             h5ckpt_child_at(node.bound, i)};
        struct trio *known = &by_id[h5ckpt_node_id(child.saved)];
        SAME(!strcmp(h5ckpt_child_name(node.saved, i), h5ckpt_child_name(node.bound, i)), path);
        SAME(!known->bound || known->bound == child.bound, path);
        *known = child;
    }
}

void check_holds(h5ckpt_file *file, h5ckpt_graph *graph)
{
    h5ckpt_graph *loaded;
    OK(h5ckpt_verify(file, NULL, ERR));
    OK(h5ckpt_load(file, NULL, NULL, &loaded, ERR));
    struct trio *by_id = scratch(h5ckpt_file_node_count(file) * sizeof *by_id);
    by_id[0] = (struct trio){h5ckpt_file_node(file, 0), h5ckpt_root(loaded), h5ckpt_root(graph)};
    for (size_t id = 0; id < h5ckpt_file_node_count(file); id++)
        compare_nodes(by_id[id], by_id);
    h5ckpt_graph_free(loaded);
}

void check_same_bytes(const char *path, const char *other_path)
{
    size_t size, other_size;
    const char *bytes = read_file(path, &size), *other = read_file(other_path, &other_size);
    ck_assert_msg(size == other_size && !memcmp(bytes, other, size), "%s and %s differ", path, other_path);
}

char *check_with_tools(const char *path)
{
    ck_assert_str_eq(run(format("h5dump '%s' > /dev/null", path), NULL), "");
    return run(format("'%s' -B '%s/native/compare_with_h5py.py' '%s'", TEST_PYTHON, TEST_SOURCES, path),
               NULL);
}

char *list_tensors(const h5ckpt_file *file)
{
    char *list = scratch(0), key[256];
    for (size_t id = 0; id < h5ckpt_file_node_count(file); id++) {
        const h5ckpt_node *node = h5ckpt_file_node(file, (h5ckpt_id)id);
        for (size_t i = 0; i < h5ckpt_entry_count(node); i++) {
            const h5ckpt_entry *entry = h5ckpt_entry_at(node, i);
            h5ckpt_entry_source_key(entry, key, sizeof key);
            list = format(
                "%s%s=%s ", list, key,
                hc_type_label(h5ckpt_entry_dtype(entry), h5ckpt_entry_rank(entry), h5ckpt_entry_shape(entry))
                    .text);
        }
    }
    return list;
}

uint64_t size_of_file(const char *path)
{
    struct stat about = {0};
    SAME(stat(path, &about) == 0, path);
    return (uint64_t)about.st_size;
}

char **find_files(const char *pattern, size_t *count)
{
    glob_t found = {0};
    int result = glob(pattern, 0, NULL, &found);
    SAME(result == 0 || result == GLOB_NOMATCH, pattern);
    char **paths = scratch((found.gl_pathc + 1) * sizeof *paths);
    for (size_t i = 0; i < found.gl_pathc; i++)
        paths[i] = format("%s", found.gl_pathv[i]);
    if (count)
        *count = found.gl_pathc;
    globfree(&found);
    return paths;
}

h5ckpt_status try_open(const char *path, uint32_t flags, h5ckpt_error **err)
{
    h5ckpt_file *file;
    h5ckpt_status status = h5ckpt_open(path, OPEN_OPTIONS(.flags = flags), &file, err);
    SAME(!status == !!file, path);
    h5ckpt_close(file);
    return status;
}

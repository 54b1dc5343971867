/* Conversions and merges from every format into each that can be written, with random filters and casts.
 * After a success, each value and metadata text that was asked for is there, unless it was accepted as lost.
 */
#include "compare.h"

#include <math.h>
#include <unistd.h>

enum { TRIALS = 24, MOST_NODES = 6 };

static const h5ckpt_format targets[] = {H5CKPT_FORMAT_H5CKPT, H5CKPT_FORMAT_HDF5, H5CKPT_FORMAT_SAFETENSORS,
                                        H5CKPT_FORMAT_TFJS};

/* By format. One that can be written gets random checkpoints as well. */
static const char *const samples[][3] = {
    [H5CKPT_FORMAT_H5CKPT] = {NULL},
    [H5CKPT_FORMAT_HDF5] = {"hdf5/keras_legacy", "hdf5/keras3_bf16"},
    [H5CKPT_FORMAT_SAFETENSORS] = {"safetensors/sharded"},
    [H5CKPT_FORMAT_TENSORFLOW] = {"tf/modules", "tf/dtypes", "tf/optimizer_slots"},
    [H5CKPT_FORMAT_TFJS] = {"tfjs/quantised"},
    [H5CKPT_FORMAT_TORCH] = {"torch/training", "torch/unknown_class", "torch/views"},
    [H5CKPT_FORMAT_TORCH_DISTRIBUTED] = {"dcp/two_ranks"},
    [H5CKPT_FORMAT_NUMPY] = {"numpy/compressed", "numpy/orders_and_text"},
    [H5CKPT_FORMAT_GGUF] = {"gguf/plain", "gguf/quantised"},
    [H5CKPT_FORMAT_KERAS] = {"keras/mlp"},
};

struct trial {
    uint64_t state;
    h5ckpt_file *input, *output;
    const char *include, *exclude; /* each NULL, or the path of a node or tensor */
    h5ckpt_save_options save;
    h5ckpt_report *losses;
    size_t n_checked;
};

#define PICK(state, array) (array)[random_below(state, COUNT(array))]

static void add_random_tensor(uint64_t *state, h5ckpt_node *node, const char *name)
{
    static const h5ckpt_dtype dtypes[] = {H5CKPT_F32, H5CKPT_F32, H5CKPT_F16,  H5CKPT_I32,   H5CKPT_I64,
                                          H5CKPT_U8,  H5CKPT_C64, H5CKPT_C128, H5CKPT_STRING};
    h5ckpt_dtype dtype = PICK(state, dtypes);
    uint64_t count = random_below(state, 5);
    void *values = scratch(count * h5ckpt_dtype_size(dtype) + 1);
    for (size_t i = 0; i < count; i++) {
        if (dtype == H5CKPT_STRING)
            ((h5ckpt_bytes *)values)[i] = (h5ckpt_bytes){"text\0with a NUL", random_below(state, 7)};
        else if (dtype == H5CKPT_F32)
            ((float *)values)[i] = (float)random_below(state, 70000);
        else
            random_fill(state, (char *)values + i * h5ckpt_dtype_size(dtype), 1);
    }
    h5ckpt_bind(node, name, dtype, values, 1, &count);
    if (!random_below(state, 4))
        h5ckpt_set_metadata(node, format("%s/unit", name), format("unit %d", (int)random_below(state, 1000)));
}

static h5ckpt_graph *random_graph(uint64_t *state)
{
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *nodes[MOST_NODES] = {h5ckpt_root(graph)};
    H5CKPT_BIND_SCALAR(nodes[0], "first", (float *)scratch(sizeof(float)));
    for (size_t i = 0, count = 1 + random_below(state, MOST_NODES); i < count; i++) {
        if (i)
            nodes[i] = h5ckpt_child(nodes[random_below(state, i)], format("n%zu", i));
        for (size_t k = random_below(state, 3); k; k--)
            add_random_tensor(state, nodes[i], format("t%zu", k));
        if (!random_below(state, 3))
            h5ckpt_set_metadata(nodes[i], "note", random_below(state, 4) ? format("note %zu", i) : "caf\xe9");
        if (i && !random_below(state, 8))
            h5ckpt_link(nodes[0], format("link%zu", i), nodes[i]);
    }
    return graph;
}

static const char *sample_path(const char *sample)
{
    const char *folder = data_path(sample);
    size_t count;
    if (!try_open(folder, 0, NULL))
        return folder;
    char **files = find_files(format("%s/*[!n]", folder), &count);
    ck_assert_uint_gt(count, 0);
    return files[count - 1];
}

static h5ckpt_file *random_input(uint64_t *state, h5ckpt_format source, const char *path)
{
    const char *sample = PICK(state, samples[source]);
    if (!h5ckpt_format_about(source)->is_writable)
        return open_file(sample_path(sample ? sample : samples[source][0]));
    if (sample)
        return open_file(sample_path(sample));
    OK(h5ckpt_save(random_graph(state), "random.h5", NULL, ERR));
    OK(h5ckpt_convert(open_file("random.h5"), path,
                      CONVERT_OPTIONS(.flags = H5CKPT_CONVERT_LOSSY, .save = SAVE_OPTIONS(.format = source)),
                      ERR));
    return open_file(path);
}

static const char *path_of(const h5ckpt_node *node)
{
    size_t size = h5ckpt_node_path(node, NULL, 0) + 1;
    char *path = scratch(size);
    h5ckpt_node_path(node, path, size);
    return path;
}

static const char *key_of(const h5ckpt_entry *entry)
{
    size_t size = h5ckpt_entry_key(entry, NULL, 0) + 1;
    char *key = scratch(size);
    h5ckpt_entry_key(entry, key, size);
    return key;
}

static const char *join(const char *path, const char *rest)
{
    return format("%s%s%s", path, *path ? "/" : "", rest);
}

static const char *short_key_of(const h5ckpt_node *node, const h5ckpt_entry *entry)
{
    const char *name;
    OK(h5ckpt_key_split(key_of(entry), &(size_t){0}, &name));
    return join(path_of(node), name);
}

static const char *random_pattern(struct trial *trial)
{
    const h5ckpt_node *node = h5ckpt_file_node(
        trial->input, (h5ckpt_id)random_below(&trial->state, h5ckpt_file_node_count(trial->input)));
    const h5ckpt_entry *entry =
        h5ckpt_entry_at(node, random_below(&trial->state, h5ckpt_entry_count(node) + 1));
    const char *pattern = entry ? short_key_of(node, entry) : path_of(node);
    return *pattern && random_below(&trial->state, 2) ? pattern : NULL;
}

static bool lies_within(const char *path, const char *pattern)
{
    return !strncmp(path, pattern, strlen(pattern)) && strchr("/", path[strlen(pattern)]);
}

static bool is_asked_for(const struct trial *trial, const char *path)
{
    return (!trial->include || lies_within(path, trial->include)) &&
           !(trial->exclude && lies_within(path, trial->exclude));
}

static bool is_reported(const struct trial *trial, const char *key, const char *words, h5ckpt_status status)
{
    for (size_t i = 0; i < h5ckpt_report_count(trial->losses); i++) {
        if (h5ckpt_report_status(trial->losses, i) == status &&
            !strcmp(h5ckpt_report_key(trial->losses, i), key) &&
            strstr(h5ckpt_report_message(trial->losses, i), words))
            return true;
    }
    return false;
}

static void *values_of(h5ckpt_file *file, const h5ckpt_entry *entry, h5ckpt_dtype dtype)
{
    void *values = scratch(h5ckpt_entry_elements(entry) * h5ckpt_dtype_size(dtype) + 1);
    OK(h5ckpt_read_range(file, key_of(entry), dtype, values, 0, h5ckpt_entry_elements(entry),
                         RESTORE_OPTIONS(.flags = H5CKPT_ALLOW_CAST), ERR));
    return values;
}

/* A cast may round by as much as bf16 does, or f16 near 0. */
static void check_cast_floats(const struct trial *trial, const h5ckpt_entry *before,
                              const h5ckpt_entry *after)
{
    const double *old = values_of(trial->input, before, H5CKPT_F64),
                 *new = values_of(trial->output, after, H5CKPT_F64);
    for (size_t i = 0; i < h5ckpt_entry_elements(before); i++) {
        bool is_kept = old[i] == new[i] || (isnan(old[i]) && isnan(new[i])) ||
                       fabs(old[i] - new[i]) <= fabs(old[i]) / 256 + 0x1p-24;
        if (!is_kept && !(isinf(new[i]) && is_reported(trial, key_of(before), "", H5CKPT_ERR_NOT_FINITE)))
            ck_abort_msg("%s: %g became %g", key_of(before), old[i], new[i]);
    }
}

static void check_values(const struct trial *trial, const h5ckpt_entry *before, const h5ckpt_entry *after)
{
    h5ckpt_dtype dtype = h5ckpt_entry_dtype(before), stored = h5ckpt_entry_dtype(after);
    size_t rank = h5ckpt_entry_rank(before), count = h5ckpt_entry_elements(before);
    ck_assert(stored == dtype || stored == trial->save.cast_floats || stored == trial->save.cast_integers);
    ck_assert_uint_eq(h5ckpt_entry_rank(after), rank);
    ck_assert(!rank ||
              !memcmp(h5ckpt_entry_shape(before), h5ckpt_entry_shape(after), rank * sizeof(uint64_t)));
    if (stored != dtype && stored == trial->save.cast_floats) {
        check_cast_floats(trial, before, after);
        return;
    }
    const void *old = values_of(trial->input, before, dtype), *new = values_of(trial->output, after, dtype);
    bool are_equal = dtype == H5CKPT_STRING || !memcmp(old, new, count * h5ckpt_dtype_size(dtype));
    for (size_t i = 0; dtype == H5CKPT_STRING && i < count; i++) {
        h5ckpt_bytes a = ((const h5ckpt_bytes *)old)[i], b = ((const h5ckpt_bytes *)new)[i];
        are_equal &= a.size == b.size && !memcmp(a.data, b.data, a.size);
    }
    ck_assert_msg(are_equal, "%s changed", key_of(before));
}

static void check_tensor(struct trial *trial, const h5ckpt_node *node, const h5ckpt_entry *before,
                         bool is_tree)
{
    const h5ckpt_node *root = h5ckpt_file_node(trial->output, 0);
    const char *key = short_key_of(node, before);
    const h5ckpt_entry *after = h5ckpt_find_entry(root, key);
    if (!after && !strcmp(h5ckpt_entry_name(before), "VARIABLE_VALUE"))
        after = h5ckpt_find_entry(root, path_of(node));
    if (!is_asked_for(trial, key))
        ck_assert_msg(!after || !is_tree, "%s was not asked for", key);
    else if (!after)
        ck_assert_msg(is_reported(trial, key_of(before), "left out", H5CKPT_ERR_UNSUPPORTED), "%s is lost",
                      key);
    else
        check_values(trial, before, after);
    trial->n_checked += after != NULL;
}

static void check_text(const struct trial *trial, const h5ckpt_node *node, const char *name, bool is_tree)
{
    bool is_outline = !strcmp(name, "h5ckpt_python");
    const h5ckpt_node *root = h5ckpt_file_node(trial->output, 0);
    bool is_note_on_type = strstr(name, ".quantization");
    const char *path = path_of(node), *end = strrchr(name, is_note_on_type ? '.' : '/');
    const char *subject = end ? join(path, format("%.*s", (int)(end - name), name)) : path;
    const char *after = trial->save.format == H5CKPT_FORMAT_SAFETENSORS && !is_outline
                            ? h5ckpt_metadata(root, join(path, name))
                            : h5ckpt_metadata(h5ckpt_find_child(root, path), name);
    bool is_made_up = is_note_on_type || !strcmp(name, "format");
    if (*subject && !is_asked_for(trial, subject))
        ck_assert_msg(!after || !is_tree || !(trial->exclude && lies_within(subject, trial->exclude)),
                      "'%s' of /%s was excluded", name, path);
    else if (after)
        ck_assert_str_eq(after, h5ckpt_metadata(node, name));
    else if (!is_made_up || trial->save.format != H5CKPT_FORMAT_TFJS)
        ck_assert_msg(is_reported(trial, "", format("'%s' of %s", name, *path ? path : "the root"),
                                  H5CKPT_ERR_UNSUPPORTED),
                      "'%s' of /%s is lost", name, path);
}

static void check_output(struct trial *trial)
{
    size_t n_nodes = h5ckpt_file_node_count(trial->input), n_edges = 0;
    for (size_t id = 0; id < n_nodes; id++)
        n_edges += h5ckpt_child_count(h5ckpt_file_node(trial->input, (h5ckpt_id)id));
    for (size_t id = 0; id < n_nodes; id++) {
        const h5ckpt_node *node = h5ckpt_file_node(trial->input, (h5ckpt_id)id);
        for (size_t i = 0; i < h5ckpt_entry_count(node); i++)
            check_tensor(trial, node, h5ckpt_entry_at(node, i), n_edges < n_nodes);
        for (size_t i = 0; i < h5ckpt_metadata_count(node); i++)
            check_text(trial, node, h5ckpt_metadata_name(node, i), n_edges < n_nodes);
    }
}

static h5ckpt_status write_output(struct trial *trial, const char *path, bool merges, uint32_t flags)
{
    const h5ckpt_convert_options *options =
        CONVERT_OPTIONS(.flags = flags, .save = &trial->save, .report = &trial->losses);
    h5ckpt_status status =
        merges ? h5ckpt_merge((h5ckpt_file *[]){trial->input, trial->input}, 2, path, options, ERR)
               : h5ckpt_convert(trial->input, path, options, ERR);
    ck_assert_msg(!status || access(path, F_OK) != 0, "a failure left %s", path);
    return status;
}

/* Returns the number of tensors that were compared. */
static size_t run_trial(uint64_t seed, h5ckpt_format source, h5ckpt_format target)
{
    static const h5ckpt_dtype floats[] = {0, 0, H5CKPT_F16, H5CKPT_BF16, H5CKPT_F32, H5CKPT_F64},
                              integers[] = {0, 0, 0, H5CKPT_I32, H5CKPT_I64};
    struct trial trial = {seed};
    trial.input = random_input(&trial.state, source, format("in%d", (int)seed));
    ck_assert_int_eq(h5ckpt_file_format(trial.input), source);
    trial.include = random_pattern(&trial);
    trial.exclude = random_pattern(&trial);
    const char *include[] = {trial.include, NULL}, *exclude[] = {trial.exclude, NULL};
    trial.save =
        *SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC, .format = target, .include = include, .exclude = exclude);
    trial.save.cast_floats = PICK(&trial.state, floats);
    trial.save.cast_integers = PICK(&trial.state, integers);
    const char *path = format("out%d", (int)seed);
    bool merges = !random_below(&trial.state, 3);
    h5ckpt_status refusal = write_output(&trial, path, merges, 0),
                  status = refusal ? write_output(&trial, path, merges, H5CKPT_CONVERT_LOSSY) : H5CKPT_OK;
    /* No flag makes an integer fit. */
    if (status == H5CKPT_ERR_RANGE)
        return 0;
    OK(status);
    ck_assert_msg(!refusal == !h5ckpt_report_count(trial.losses), "seed %d: %s, with %zu losses", (int)seed,
                  h5ckpt_status_name(refusal), h5ckpt_report_count(trial.losses));
    trial.output = open_file(path);
    check_output(&trial);
    h5ckpt_report_free(trial.losses);
    return trial.n_checked;
}

TEST_EACH(what_was_asked_for_is_there, (COUNT(samples) - 1) * COUNT(targets))
{
    ck_assert_ptr_null(h5ckpt_format_about((h5ckpt_format)COUNT(samples)));
    size_t pair = (size_t)_i, n_checked = 0;
    for (uint64_t seed = pair * TRIALS; seed < (pair + 1) * TRIALS; seed++)
        n_checked +=
            run_trial(seed, (h5ckpt_format)(1 + pair / COUNT(targets)), targets[pair % COUNT(targets)]);
    ck_assert_uint_ge(n_checked, TRIALS / 2);
}
END_TEST

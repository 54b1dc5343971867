#include "common.h"

#include "base/text.h"

#include <inttypes.h>

char *make_file(const char *function)
{
    return run(format("'%s' '%s/hdf5/files.py' %s", TEST_PYTHON, TEST_SOURCES, function), NULL);
}

void with_h5py(const char *mode, const char *statements)
{
    const char *script =
        format("import h5py, numpy as np\nf = h5py.File('a.h5', '%s')\n%s\nf.close()\n", mode, statements);
    write_file("script.py", script, strlen(script));
    run(format("'%s' script.py", TEST_PYTHON), NULL);
}

const h5ckpt_node *node_at(const h5ckpt_file *file, const char *path)
{
    h5ckpt_id id;
    OK(h5ckpt_find_node(file, path, &id, ERR));
    return h5ckpt_file_node(file, id);
}

const h5ckpt_entry *entry_at(const h5ckpt_file *file, const char *key)
{
    const h5ckpt_entry *entry;
    OK(h5ckpt_find_tensor(file, key, &entry, ERR));
    return entry;
}

h5ckpt_status try_open(const char *path, h5ckpt_error **err)
{
    h5ckpt_file *file;
    h5ckpt_status status = h5ckpt_open(path, NULL, &file, err);
    h5ckpt_close(file);
    return status;
}

static char *finish(struct hc_text *text)
{
    char *result = format("%s", hc_text_string(text));
    hc_text_free(text);
    return result;
}

static void add_hex(struct hc_text *text, const unsigned char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hc_text_printf(text, "%02x", bytes[i]);
}

char *values_of(h5ckpt_file *file, const char *key)
{
    const h5ckpt_entry *entry = entry_at(file, key);
    h5ckpt_dtype dtype = h5ckpt_entry_dtype(entry);
    size_t count = h5ckpt_entry_elements(entry);
    void *values = scratch(count * h5ckpt_dtype_size(dtype) + 1);
    OK(h5ckpt_read(file, key, dtype, values, h5ckpt_entry_rank(entry), h5ckpt_entry_shape(entry), ERR));
    struct hc_text text = {0};
    if (dtype != H5CKPT_STRING)
        add_hex(&text, values, count * h5ckpt_dtype_size(dtype));
    for (const h5ckpt_bytes *string = values; dtype == H5CKPT_STRING && count--; string++) {
        add_hex(&text, string->data, string->size);
        hc_text_add(&text, ",", 1);
    }
    return finish(&text);
}

char *contents_of(h5ckpt_file *file)
{
    struct hc_text text = {0};
    for (h5ckpt_id id = 0; id < (h5ckpt_id)h5ckpt_file_node_count(file); id++) {
        const h5ckpt_node *node = h5ckpt_file_node(file, id);
        hc_text_printf(&text, "\n%" PRId64, h5ckpt_node_id(node));
        for (size_t i = 0; i < h5ckpt_child_count(node); i++)
            hc_text_printf(&text, " %s>%" PRId64, h5ckpt_child_name(node, i),
                           h5ckpt_node_id(h5ckpt_child_at(node, i)));
        for (size_t i = 0; i < h5ckpt_metadata_count(node); i++) {
            const char *name = h5ckpt_metadata_name(node, i);
            hc_text_printf(&text, " %s=%s", name, h5ckpt_metadata(node, name));
        }
        for (size_t i = 0; i < h5ckpt_entry_count(node); i++) {
            const h5ckpt_entry *entry = h5ckpt_entry_at(node, i);
            char key[256];
            h5ckpt_entry_key(entry, key, sizeof key);
            hc_text_printf(&text, " %s:%s:%zu:%zu:%s", key, h5ckpt_dtype_name(h5ckpt_entry_dtype(entry)),
                           h5ckpt_entry_rank(entry), h5ckpt_entry_shard_count(entry), values_of(file, key));
        }
    }
    return finish(&text);
}

static void bind_odd_tensors(h5ckpt_node *node, bool with_text)
{
    static h5ckpt_bytes title = {"a title", 7}, blob = {"\0\xff\0", 3}, nothing = {"", 0};
    static h5ckpt_bytes words[] = {{"one", 3}, {"", 0}, {"t\0o", 3}}, blanks[] = {{"", 0}, {"", 0}};
    static uint8_t bits[] = {0x7e, 0xff};
    if (with_text)
        h5ckpt_bind_bytes(node, "title", &title);
    h5ckpt_bind_bytes(node, "blob", &blob);
    h5ckpt_bind_bytes(node, "", &nothing);
    H5CKPT_BIND(node, "words", words, 3);
    H5CKPT_BIND(node, "blanks", blanks, 2);
    H5CKPT_BIND_AS(node, "fp8", H5CKPT_F8E4M3, bits, 2);
    H5CKPT_BIND_AS(node, "empty", H5CKPT_BF16, NULL, 0, 3);
}

static void save(bool in_parts, bool with_text)
{
    static float weight[2][3] = {{1, 2, 3}, {4, 5, 6}}, bias[2] = {7, 8}, other[2] = {9, 10};
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *root = h5ckpt_root(graph), *model = h5ckpt_child(root, "model");
    h5ckpt_node *fc2 = h5ckpt_child(model, "fc2"), *fc1 = h5ckpt_child(model, "fc1");
    bind_odd_tensors(h5ckpt_child(root, "a.b/c"), with_text);
    for (uint64_t column = 0; in_parts && column < 3; column++)
        h5ckpt_bind_tensor(fc1, "weight",
                           TENSOR(.dtype = H5CKPT_F32, .rank = 2, .shape = SHAPE(2, 3),
                                  .offset = SHAPE(0, column), .extent = SHAPE(2, 1), .strides = STRIDES(3, 1),
                                  .data = &weight[0][column]));
    if (!in_parts)
        H5CKPT_BIND(fc1, "weight", weight, 2, 3);
    H5CKPT_BIND(fc1, "bias", bias, 2);
    H5CKPT_BIND(fc2, "tied", bias, 2);
    H5CKPT_BIND(fc2, "bias", other, 2);
    h5ckpt_link(fc1, "owner", model);
    h5ckpt_set_metadata(model, "node_id", "mine");
    h5ckpt_set_metadata(model, "dtype", "string");
    h5ckpt_set_metadata(model, "", "\xff");
    OK(h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC), ERR));
}

void save_model(bool in_parts)
{
    save(in_parts, true);
}

void save_model_to_repack(bool in_parts)
{
    save(in_parts, !in_parts);
}

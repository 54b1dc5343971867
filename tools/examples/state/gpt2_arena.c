/* Restores Hugging Face's GPT-2 straight into one arena, each kind of weight stacked over the layers and each
 * layer's matrices transposed to [out, in], and writes the arena to standard output. */
#include <h5ckpt.h>

#include <stdio.h>
#include <stdlib.h>

/* In the arena's order. A module with "h/" has one copy in each layer. */
static const char *const modules[] = {
    "wte", "wpe", "h/ln_1", "h/attn/c_attn", "h/attn/c_proj", "h/ln_2", "h/mlp/c_fc", "h/mlp/c_proj", "ln_f"};

/* Binds each module's weight, then its bias, and returns the number of floats. A NULL root only counts. */
static size_t lay_out(const h5ckpt_node *saved, h5ckpt_node *root, float *arena)
{
    size_t count = 0, layers = h5ckpt_child_count(h5ckpt_find_child(saved, "h"));
    for (size_t i = 0; i < 2 * (sizeof modules / sizeof *modules); i++) {
        const char *module = modules[i / 2], *name = i % 2 ? "bias" : "weight";
        bool stacked = *module == 'h';
        for (size_t layer = 0; layer < (stacked ? layers : 1); layer++) {
            char in_layer[64];
            snprintf(in_layer, sizeof in_layer, "h/%zu%s", layer, module + 1);
            const char *path = stacked ? in_layer : module;
            const h5ckpt_entry *entry = h5ckpt_find_entry(h5ckpt_find_child(saved, path), name);
            h5ckpt_tensor tensor = {.struct_size = sizeof tensor, .dtype = H5CKPT_F32};
            tensor.rank = (uint32_t)h5ckpt_entry_rank(entry);
            tensor.shape = h5ckpt_entry_shape(entry);
            int64_t transposed[] = {1, tensor.rank ? (int64_t)tensor.shape[0] : 0};
            tensor.strides = stacked && tensor.rank == 2 ? transposed : NULL;
            tensor.data = root ? arena + count : NULL;
            if (entry)
                h5ckpt_bind_tensor(h5ckpt_at(root, "%s", path), name, &tensor);
            count += h5ckpt_entry_elements(entry);
        }
    }
    return count;
}

int main(int argc, char **argv)
{
    h5ckpt_file *file = NULL;
    h5ckpt_error *err = NULL;
    h5ckpt_graph *graph = h5ckpt_graph_new();
    bool fine = !h5ckpt_open(argc > 1 ? argv[1] : "model.safetensors", NULL, &file, &err);
    float *arena = calloc(lay_out(h5ckpt_file_node(file, 0), NULL, NULL) + 1, sizeof *arena);
    size_t count = arena ? lay_out(h5ckpt_file_node(file, 0), h5ckpt_root(graph), arena) : 0;
    const char *masks[] = {"h/*/attn/*bias", NULL}; /* the causal masks are no weights */
    h5ckpt_restore_options options = {sizeof options, H5CKPT_ALLOW_UNUSED, .allow_only = masks};
    fine = fine && arena && !h5ckpt_restore(file, graph, &options, &err);
    fine = fine && fwrite(arena, sizeof *arena, count, stdout) == count && !fflush(stdout);
    if (!fine)
        fprintf(stderr, "%s\n", err ? h5ckpt_error_message(err) : "cannot allocate or write the arena");
    free(arena);
    h5ckpt_graph_free(graph);
    h5ckpt_error_free(err);
    h5ckpt_close(file);
    return fine ? EXIT_SUCCESS : EXIT_FAILURE;
}

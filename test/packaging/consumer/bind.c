/* Both C11 and C++17: the BIND macros give each pointer its dtype and shape. */
#include <h5ckpt.h>

#include <stdio.h>

int main(void)
{
    static float matrix[2][3];
    static double vector[4];
    static uint16_t halves[5];
    static int64_t step;
    static bool flag;
    static h5ckpt_bytes text;
    size_t length = 4;

    h5ckpt_graph *graph = h5ckpt_graph_new();
    h5ckpt_node *root = h5ckpt_root(graph);
    H5CKPT_BIND(root, "matrix", matrix, 2, 3);
    H5CKPT_BIND(root, "vector", &vector[0], length);
    H5CKPT_BIND_AS(root, "halves", H5CKPT_BF16, halves, 5);
    H5CKPT_BIND_SCALAR(root, "step", &step);
    H5CKPT_BIND_SCALAR(root, "flag", &flag);
    H5CKPT_BIND_SCALAR(root, "text", &text);
#ifdef BIND_CONST
    H5CKPT_BIND_SCALAR(root, "const", (const float *)matrix[0]);
#endif

    for (size_t i = 0; i < h5ckpt_entry_count(root); i++) {
        const h5ckpt_entry *entry = h5ckpt_entry_at(root, i);
        printf("%s", h5ckpt_dtype_name(h5ckpt_entry_dtype(entry)));
        for (size_t axis = 0; axis < h5ckpt_entry_rank(entry); axis++)
            printf("[%d]", (int)h5ckpt_entry_shape(entry)[axis]);
        printf(" ");
    }
    printf("%d.%d.%d\n", H5CKPT_VERSION_MAJOR, H5CKPT_VERSION_MINOR, H5CKPT_VERSION_PATCH);
    h5ckpt_graph_free(graph);
    return 0;
}

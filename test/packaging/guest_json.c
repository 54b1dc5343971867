/* json-c and json-glib define some of Jansson's names, with other meanings. A program that links one of them
 * before the static libh5ckpt gives us theirs, as this program gives us its own. */
#include "support.h"

void json_object_get(void);
void json_object_iter_next(void);

void json_object_get(void)
{
    ck_abort_msg("the program's json_object_get was called");
}

void json_object_iter_next(void)
{
    ck_abort_msg("the program's json_object_iter_next was called");
}

static const struct {
    const char *path;
    h5ckpt_format format;
    uint64_t max_part_bytes;
} exports[] = {
    {"model.safetensors", H5CKPT_FORMAT_SAFETENSORS, 0},
    {"model.safetensors", H5CKPT_FORMAT_SAFETENSORS, 4096},
    {"web", H5CKPT_FORMAT_TFJS, 4096},
};

TEST_EACH(another_json_library_is_never_called, COUNT(exports))
{
    float a[1024] = {1}, b[1024] = {2};
    h5ckpt_graph *graph = new_graph();
    OK(H5CKPT_BIND(h5ckpt_root(graph), "a", a, 1024));
    OK(H5CKPT_BIND(h5ckpt_root(graph), "b", b, 1024));
    OK(h5ckpt_set_metadata(h5ckpt_root(graph), "note", "text"));
    OK(h5ckpt_save(graph, exports[_i].path,
                   SAVE_OPTIONS(.format = exports[_i].format, .max_part_bytes = exports[_i].max_part_bytes),
                   ERR));
    a[0] = b[0] = 0;
    OK(h5ckpt_restore(open_file(_i == 1 ? "." : exports[_i].path), graph, NULL, ERR));
    ck_assert(a[0] == 1 && b[0] == 2);
}

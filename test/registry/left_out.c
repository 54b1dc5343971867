/* Each format either works or names its option, whichever options the build has. */
#include "registry/registry.h"
#include "support.h"

static const struct {
    h5ckpt_format format;
    const char *option, *path;
} samples[] = {
    {H5CKPT_FORMAT_GGUF, "gguf", "gguf/plain/plain.gguf"},
    {H5CKPT_FORMAT_KERAS, "keras", "keras/mlp/mlp.keras"},
    {H5CKPT_FORMAT_NUMPY, "numpy", "numpy/savez/weights.npz"},
    {H5CKPT_FORMAT_NUMPY, "numpy", "numpy/lone_array/embedding.npy"},
    {H5CKPT_FORMAT_SAFETENSORS, "safetensors", "safetensors/convnet/model.safetensors"},
    {H5CKPT_FORMAT_SAFETENSORS, "safetensors", "safetensors/sharded"},
    {H5CKPT_FORMAT_TENSORFLOW, "tensorflow", "tf/saved_model"},
    {H5CKPT_FORMAT_TFJS, "tfjs", "tfjs/layers_model"},
    {H5CKPT_FORMAT_TORCH, "torch", "torch/convnet/convnet.pt"},
    {H5CKPT_FORMAT_TORCH, "torch", "torch/legacy/legacy.pth"},
    {H5CKPT_FORMAT_TORCH, "torch", "torch/sharded"},
    {H5CKPT_FORMAT_TORCH_DISTRIBUTED, "torch", "dcp/one_rank/step_100"},
};

static bool is_built(h5ckpt_format id)
{
    return hc_format_of(id)->read;
}

static void expect(h5ckpt_format id, h5ckpt_status if_built, h5ckpt_status status)
{
    if (is_built(id))
        ck_assert_msg(status == if_built, "%s", h5ckpt_error_message(last_error));
    else
        FAILS(H5CKPT_ERR_UNSUPPORTED, status, format("-D%s=enabled", hc_format_of(id)->option));
}

#ifndef HC_WITH_URLS
TEST(a_url_names_its_option)
{
    h5ckpt_file *file;
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_open("s3://bucket/run", NULL, &file, ERR), "-Dcurl=enabled");
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_open("http://127.0.0.1/a?b", NULL, &file, ERR), "/a: this build");
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_save(new_graph(), "s3://bucket/a.h5", NULL, ERR), "-Dcurl=enabled");
}
#endif

static h5ckpt_status save_as(const char *path, h5ckpt_format id)
{
    static float weight = 1;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "weight", &weight);
    return h5ckpt_save(graph, path, SAVE_OPTIONS(.format = id), ERR);
}

TEST_EACH(a_checkpoint_opens_or_names_the_option, COUNT(samples))
{
    h5ckpt_file *file;
    ck_assert_str_eq(hc_format_of(samples[_i].format)->option, samples[_i].option);
    expect(samples[_i].format, H5CKPT_OK, h5ckpt_open(data_path(samples[_i].path), NULL, &file, ERR));
    ck_assert(!file || h5ckpt_file_format(file) == samples[_i].format);
    h5ckpt_close(file);
}
END_TEST

TEST(a_save_works_or_names_the_option)
{
    expect(H5CKPT_FORMAT_SAFETENSORS, H5CKPT_OK, save_as("a.safetensors", H5CKPT_FORMAT_AUTO));
    expect(H5CKPT_FORMAT_TFJS, H5CKPT_OK, save_as("web", H5CKPT_FORMAT_TFJS));
    ck_assert_str_eq(list_folder("."),
                     format("%s%s", is_built(H5CKPT_FORMAT_SAFETENSORS) ? "a.safetensors " : "",
                            is_built(H5CKPT_FORMAT_TFJS) ? "web " : ""));
    FAILS(H5CKPT_ERR_INVALID, save_as("a.pt", H5CKPT_FORMAT_AUTO), "suggests PyTorch");
}
END_TEST

TEST(a_file_of_another_format_is_not_replaced_unasked)
{
    run("printf GGUF > a.h5 && echo '{\"weight_map\": {}}' > b.h5 && echo '{}' > c.h5.index.json", NULL);
    expect(H5CKPT_FORMAT_GGUF, H5CKPT_ERR_DUPLICATE, save_as("a.h5", H5CKPT_FORMAT_AUTO));
    expect(H5CKPT_FORMAT_SAFETENSORS, H5CKPT_ERR_DUPLICATE, save_as("b.h5", H5CKPT_FORMAT_AUTO));
    OK(save_as("c.h5", H5CKPT_FORMAT_AUTO));
    run("cp b.h5 d.h5.index.json", NULL);
    expect(H5CKPT_FORMAT_SAFETENSORS, H5CKPT_ERR_DUPLICATE, save_as("d.h5", H5CKPT_FORMAT_AUTO));
    ck_assert_str_eq(read_file("a.h5", NULL), "GGUF");
    ck_assert_str_eq(read_file("b.h5", NULL), read_file("d.h5.index.json", NULL));
}
END_TEST

/* Keras's shards are plain HDF5 files, which every build can write. */
TEST(a_shard_of_another_checkpoint_is_not_replaced)
{
    OK(save_as("m_00000.weights.h5", H5CKPT_FORMAT_HDF5));
    run("echo '{\"weight_map\": {\"/\": [\"m_00000.weights.h5\"]}}' > m.weights.json", NULL);
#ifdef HC_WITH_JSON
    FAILS(H5CKPT_ERR_DUPLICATE, save_as("m_00000.weights.h5", H5CKPT_FORMAT_HDF5),
          "a part of m.weights.json");
#else
    FAILS(H5CKPT_ERR_UNSUPPORTED, save_as("m_00000.weights.h5", H5CKPT_FORMAT_HDF5),
          "a part of m.weights.json", "-Dkeras=enabled");
#endif
    for (int i = 0; i < 2; i++)
        OK(save_as("own.h5", H5CKPT_FORMAT_AUTO));
}
END_TEST

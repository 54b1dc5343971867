/* Names, files and folders that a save must not write to. */
#include "compare.h"

static h5ckpt_status save_as(const char *path, h5ckpt_format format, uint64_t max_part_bytes)
{
    static float weights[2][4];
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "a", weights[0], 4);
    H5CKPT_BIND(h5ckpt_root(graph), "b", weights[1], 4);
    return h5ckpt_save(graph, path, SAVE_OPTIONS(.format = format, .max_part_bytes = max_part_bytes), ERR);
}

static h5ckpt_status save(const char *path)
{
    return save_as(path, H5CKPT_FORMAT_AUTO, 0);
}

static const char *snapshot(void)
{
    return run("find . -type f -exec cksum {} + -o -print | sort", NULL);
}

static void copy_sample(const char *sample)
{
    run(format("cp -R '%s' m && chmod -R u+w m", data_path(sample)), NULL);
}

static const char *const foreign_names[][2] = {{"a.pt", "PyTorch"},
                                               {"a.PTH", "PyTorch"},
                                               {"a.pth.tar", "PyTorch"},
                                               {"pytorch_model.bin", "PyTorch"},
                                               {"a.npz", "NumPy"},
                                               {"a.npy", "NumPy"},
                                               {"a.gguf", "GGUF"},
                                               {"a.keras", "Keras"},
                                               {"a.SafeTensors", "safetensors"},
                                               {"a.index", "TensorFlow"},
                                               {"model.json", "TF.js"},
                                               {"a.onnx", "ONNX"}};

TEST_EACH(a_name_of_another_format_gets_hdf5_only_if_asked, COUNT(foreign_names))
{
    const char *name = foreign_names[_i][0];
    run(format("ln -s %s link", name), NULL);
    FAILS(H5CKPT_ERR_INVALID, save(name), name, foreign_names[_i][1], "--to");
    FAILS(H5CKPT_ERR_INVALID, save("link"), name);
    h5ckpt_saver *saver = h5ckpt_saver_new();
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_saver_save(saver, new_graph(), name, NULL, ERR), name);
    OK(h5ckpt_saver_close(saver, ERR));
    ck_assert_str_eq(list_folder("."), "link ");
    OK(save_as(name, H5CKPT_FORMAT_H5CKPT, 0));
    ck_assert_int_eq(h5ckpt_file_format(open_file(name)), H5CKPT_FORMAT_H5CKPT);
}
END_TEST

TEST(names_that_suggest_no_other_format_are_taken)
{
    run("mkdir runs.pt", NULL);
    for (const char *const *name =
             PATTERNS("a", "a.ckpt", "a.bin", "a.H5", "a.pt.h5", "a.weights.h5", "script", "runs.pt/a");
         *name; name++)
        OK(save(*name));
}
END_TEST

static const char *const foreign_files[] = {"hdf5/keras3_weights/mlp.weights.h5",
                                            "torch/convnet/convnet.pt",
                                            "torch/legacy/legacy.pth",
                                            "keras/mlp/mlp.keras",
                                            "numpy/savez/weights.npz",
                                            "numpy/lone_array/embedding.npy",
                                            "gguf/plain/plain.gguf",
                                            "safetensors/convnet/model.safetensors",
                                            "tf/single_file/model.ckpt",
                                            "tfjs/layers_model/model.json"};

TEST_EACH(a_file_of_another_format_is_replaced_only_if_the_format_is_named, COUNT(foreign_files))
{
    run(format("cat '%s' > x.h5", data_path(foreign_files[_i])), NULL);
    const char *before = snapshot();
    FAILS(H5CKPT_ERR_DUPLICATE, save("x.h5"), "x.h5 is of another format", "--to");
    ck_assert_str_eq(snapshot(), before);
    OK(save_as("x.h5", H5CKPT_FORMAT_H5CKPT, 0));
    ck_assert_str_eq(list_tensors(open_file("x.h5")), ".ATTRIBUTES/a=f32[4] .ATTRIBUTES/b=f32[4] ");
}
END_TEST

TEST(so_are_ours_under_another_name_and_shards_that_stand_in_for_the_path)
{
    OK(save_as("a.safetensors", H5CKPT_FORMAT_H5CKPT, 0));
    FAILS(H5CKPT_ERR_DUPLICATE, save("a.safetensors"), "(h5ckpt)", "(safetensors)");
    FAILS(H5CKPT_ERR_DUPLICATE, save_as("a.safetensors", H5CKPT_FORMAT_AUTO, 16), "(h5ckpt)");
    OK(save_as("b", H5CKPT_FORMAT_SAFETENSORS, 16));
    FAILS(H5CKPT_ERR_DUPLICATE, save("b"), "b.index.json is of another format");
}
END_TEST

static const char *const harms[] = {"truncate -s 0 a.h5", "truncate -s 700 a.h5", "echo more >> a.h5",
                                    "echo text > a.h5",
                                    "dd if=/dev/zero of=a.h5 bs=512 count=1 conv=notrunc status=none"};

TEST_EACH(an_empty_or_damaged_file_is_of_no_other_format, COUNT(harms))
{
    OK(save("a.h5"));
    run(harms[_i], NULL);
    OK(save("a.h5"));
    OK(h5ckpt_verify(open_file("a.h5"), NULL, ERR));
}
END_TEST

/* A sample, and one of its shards. */
static const char *const shards[][2] = {{"safetensors/sharded", "m/model-00002-of-00003.safetensors"},
                                        {"torch/sharded", "m/pytorch_model-00001-of-00003.bin"},
                                        {"gguf/split", "m/tiny-00002-of-00003.gguf"},
                                        {"tf/modules", "m/ckpt-1.data-00000-of-00001"},
                                        {"dcp/two_ranks/step_2000", "m/__1_0.distcp"},
                                        {"tfjs/layers_model", "m/weights.bin"},
                                        {"tfjs/no_bin_suffix", "m/group1-shard2of3"}};

TEST_EACH(a_shard_of_another_checkpoint_is_never_replaced, COUNT(shards))
{
    const char *shard = shards[_i][1];
    copy_sample(shards[_i][0]);
    run(format("ln -s %s link", shard), NULL);
    const char *before = snapshot();
    for (h5ckpt_format format = H5CKPT_FORMAT_AUTO; format <= H5CKPT_FORMAT_SAFETENSORS; format++) {
        FAILS(H5CKPT_ERR_DUPLICATE, save_as(shard, format, 0), "holds a part of");
        FAILS(H5CKPT_ERR_DUPLICATE, save_as("link", format, 0), "holds a part of");
    }
    FAILS(H5CKPT_ERR_DUPLICATE, save_as(shard, H5CKPT_FORMAT_SAFETENSORS, 16), shard);
    ck_assert_str_eq(snapshot(), before);
}
END_TEST

TEST(nor_is_a_part_of_ours)
{
    OK(save_as("a.h5", H5CKPT_FORMAT_AUTO, 16));
    FAILS(H5CKPT_ERR_DUPLICATE, save(find_files("*.part", &(size_t){0})[0]), "holds a part of");
    OK(h5ckpt_verify(open_file("a.h5"), NULL, ERR));
}
END_TEST

TEST(a_shard_may_have_any_name_and_be_a_link_into_a_cache)
{
    const char *index = "{\"weight_map\": {\"a\": \"./first.safetensors\"}}",
               *keras = "{\"weight_map\": {\"/layers\": [\"k_00000.weights.h5\", \"k_00001.weights.h5\"]}}";
    run("mkdir blobs m && ln -s ../blobs/0f3a m/first.safetensors", NULL);
    OK(save("m/first.safetensors"));
    OK(save("m/first.safetensors"));
    OK(save_as("m/k_00001.weights.h5", H5CKPT_FORMAT_HDF5, 0));
    write_file("m/model.safetensors.index.json", index, strlen(index));
    write_file("m/k.weights.json", keras, strlen(keras));
    FAILS(H5CKPT_ERR_DUPLICATE, save("m/first.safetensors"), "a part of m/model.safetensors.index.json");
    FAILS(H5CKPT_ERR_DUPLICATE, save_as("m/k_00001.weights.h5", H5CKPT_FORMAT_HDF5, 0),
          "a part of m/k.weights.json");
}
END_TEST

TEST(a_file_is_no_shard_of_its_own_index)
{
    const char *index = "{\"weight_map\": {\"a\": \"model.safetensors\"}}";
    OK(save("model.safetensors"));
    write_file("model.safetensors.index.json", index, strlen(index));
    OK(save("model.safetensors"));
    OK(h5ckpt_verify(open_file("."), NULL, ERR));
}
END_TEST

static const char *const taken_folders[] = {"tf/modules", "tf/saved_model", NULL};

TEST_EACH(an_export_into_a_folder_that_stands_for_another_model_is_refused, COUNT(taken_folders))
{
    if (taken_folders[_i]) {
        copy_sample(taken_folders[_i]);
    } else {
        run("mkdir m", NULL);
        OK(save("m/ckpt-3.h5"));
    }
    const char *before = snapshot();
    FAILS(H5CKPT_ERR_DUPLICATE, save("m/model.safetensors"), "the folder stands for m/");
    FAILS(H5CKPT_ERR_DUPLICATE, save("m//model.safetensors.index.json"), "the folder stands for m/");
    FAILS(H5CKPT_ERR_DUPLICATE, save_as("m/model.safetensors", H5CKPT_FORMAT_AUTO, 16),
          "the folder stands for m/");
    FAILS(H5CKPT_ERR_DUPLICATE, save_as("m/", H5CKPT_FORMAT_TFJS, 0), "the folder stands for m/");
    ck_assert_str_eq(snapshot(), before);
    OK(save("m/best.safetensors"));
    OK(save_as("m/web", H5CKPT_FORMAT_TFJS, 0));
}
END_TEST

TEST(an_export_goes_into_a_folder_that_will_stand_for_it)
{
    copy_sample("torch/sharded");
    OK(save("m/model.safetensors"));
    ck_assert_str_eq(list_tensors(open_file("m")), "a=f32[4] b=f32[4] ");
}
END_TEST

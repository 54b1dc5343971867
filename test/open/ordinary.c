/* Files as people have them, which are not quite as their formats' papers draw them. */
#include "../foreign/torch/craft.h"

#include <unistd.h>

static void write_text(const char *path, const char *text)
{
    write_file(path, text, strlen(text));
}

static const char *const with_other_files[][3] = {
    /* A sample, what to open in a copy of it, and the file that is a pointer. */
    {"torch/convnet", "convnet.pt", "convnet.pt"},
    {"torch/sharded", ".", "pytorch_model-00001-of-00003.bin"},
    {"safetensors/sharded", ".", "model-00002-of-00003.safetensors"},
    {"dcp/two_ranks", "step_2000", "step_2000/__1_0.distcp"},
    {"gguf/split", "tiny-00001-of-00003.gguf", "tiny-00003-of-00003.gguf"},
    {"tf/modules", "ckpt-1", "ckpt-1.data-00000-of-00001"},
    {"tfjs/layers_model", "model.json", "weights.bin"},
};

TEST_EACH(a_git_lfs_pointer_is_called_that, COUNT(with_other_files))
{
    const char *const *row = with_other_files[_i];
    run(format("cp -r '%s'/. . && chmod -R u+w .", data_path(row[0])), NULL);
    ck_assert_int_eq(unlink(row[2]), 0);
    write_text(row[2],
               format("version https://git-lfs.github.com/spec/v1\r\noid sha256:%064d\r\nsize 12345\r\n", 0));
    FAILS(H5CKPT_ERR_FORMAT, try_open(row[1], 0, ERR), row[2], "is a Git LFS pointer");
}
END_TEST

TEST(a_tensorflow_data_file_stands_for_its_checkpoint)
{
    const char *data = find_files(data_path("tf/sharded_slices/*.data-00002-*"), NULL)[0];
    const char *index = find_files(data_path("tf/sharded_slices/*.index"), NULL)[0];
    ck_assert_str_eq(list_tensors(open_file(data)), list_tensors(open_file(index)));
}
END_TEST

TEST_EACH(complex_numbers_are_read_under_other_programs_names, 3)
{
    craft(format("import h5py\nwith h5py.File('z.h5', 'w') as f:\n    a, b = %s\n"
                 "    f['z'] = np.array([(1, 2)], [(a, '>f4'), (b, '>f4')])\n"
                 "    f['backwards'] = np.array([(2, 1)], [(b, 'f4'), (a, 'f4')])",
                 (const char *[]){"'real', 'imag'", "'re', 'im'", "'Re', 'Im'"}[_i]));
    ck_assert_str_eq(values_of(open_file("z.h5"), "z"), "1+2j");
    check_problem(open_file("z.h5"), "backwards", H5CKPT_ERR_UNSUPPORTED, "compound");
}
END_TEST

TEST(a_topology_may_hold_what_only_its_own_tool_reads)
{
    const char *topology =
        "{\"mask\": -100000000000000000000, \"far\": 1e999, \"x\": NaN, \"x\": \"\\ud800 }] \\\"\\u0000\"}";
    write_file("w.bin", &(float){7}, sizeof(float));
    write_text("model.json",
               format("{\"modelTopology\": %s, \"weightsManifest\": [{\"paths\": [\"w.bin\"], \"weights\": "
                      "[{\"name\": \"a\", \"shape\": [], \"dtype\": \"float32\"}]}], \"n\": 1}",
                      topology));
    ck_assert_str_eq(values_of(open_file("."), "a"), "7");
    OK(h5ckpt_convert(open_file("."), ".",
                      CONVERT_OPTIONS(.save = SAVE_OPTIONS(.format = H5CKPT_FORMAT_TFJS)), ERR));
    CONTAINS(read_file("model.json", NULL), topology);
    ck_assert_str_eq(values_of(open_file("."), "a"), "7");
    write_text("model.json", "{\"weightsManifest\": [], \"modelTopology\": {\"cut\": [");
    FAILS(H5CKPT_ERR_FORMAT, try_open(".", 0, ERR), "ends within a value");
}
END_TEST

TEST(a_metadata_value_with_a_nul_is_left_out_and_named)
{
    craft("import json\nh = json.dumps({'__metadata__': {'note': 'a\\0b', 'kept': 'c'},\n"
          "  'w': {'dtype': 'F32', 'shape': [], 'data_offsets': [0, 4]}}).encode()\n"
          "Path('m').write_bytes(len(h).to_bytes(8, 'little') + h + np.float32(7).tobytes())");
    h5ckpt_file *file = open_file("m");
    ck_assert_str_eq(values_of(file, "w"), "7");
    ck_assert_ptr_null(h5ckpt_metadata(h5ckpt_file_node(file, 0), "note"));
    ck_assert_str_eq(h5ckpt_metadata(h5ckpt_file_node(file, 0), "kept"), "c");
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_verify(file, NULL, ERR), "holds a NUL");
}
END_TEST

TEST_EACH(hdf5_may_be_followed_by_padding_but_not_by_another_file, 2)
{
    craft("import h5py\nwith h5py.File('plain', 'w') as f:\n    f['w'] = 7\n"
          "with h5py.File('blocked', 'w', userblock_size=4096) as f:\n    f['v'] = 8\n"
          "np.save('a', 1), np.savez('a', 1), Path('padding').write_bytes(bytes(99999) + b'stale')");
    OK(h5ckpt_convert(open_file("plain"), "ours", NULL, ERR));
    const char *first = _i ? "ours" : "plain";
    for (const char *const *rest = PATTERNS("plain", "ours", "blocked", "padding plain", "a.npy", "a.npz");
         *rest; rest++) {
        run(format("cat %s %s > joined", first, *rest), NULL);
        FAILS(_i ? H5CKPT_ERR_CHECKSUM : H5CKPT_ERR_FORMAT, try_open("joined", 0, ERR), "appended");
    }
    run(format("cat %s padding > padded", first), NULL);
    ck_assert_str_eq(values_of(open_file("padded"), "w"), "7");
}
END_TEST

static const char *const lone_models[] = {
    "torch/training", "torch/lightning_style", "gguf/split",         "keras/mlp",
    "numpy/savez",    "hdf5/keras3_weights",   "safetensors/convnet"};

TEST_EACH(a_folder_stands_for_its_only_model_whatever_that_is_called, COUNT(lone_models))
{
    run(format("mkdir m m/sub.pt && cp '%s'/* m && cd m && for f in *; do mv \"$f\" \"my $f\"; done && "
               "touch optimizer.pt rng_state_0.pth training_args.bin ._x.pt",
               data_path(lone_models[_i])),
        NULL);
    ck_assert_str_ne(list_tensors(open_file("m")), "");
    run("touch m/a.npy m/b.npy", NULL);
    FAILS(H5CKPT_ERR_NOT_FOUND, try_open("m/", 0, ERR), "several models, such as m/a.npy and m/b.npy");
}
END_TEST

static const char *const side_files[] = {"training_args.pt",
                                         "training_args.bin",
                                         "optimizer_0.pt",
                                         "Optimizer-1.PT",
                                         "optim.pth",
                                         "opt.pt",
                                         "lr_scheduler.pt",
                                         "gradScaler.pt",
                                         "random_states_0.pt",
                                         "rng_state_3.pth",
                                         "sampler.safetensors",
                                         "mmproj-f16.gguf",
                                         "bf16_zero_pp_rank_0_mp_rank_00_optim_states.pt",
                                         "optimizer-00001-of-00002.safetensors"};

TEST_EACH(a_side_file_never_stands_for_the_folder, COUNT(side_files))
{
    const char *model = data_path("torch/convnet/convnet.pt");
    run(format("mkdir m && cp '%s' m/%s", model, side_files[_i]), NULL);
    FAILS(H5CKPT_ERR_NOT_FOUND, try_open("m", 0, ERR), "holds no model", side_files[_i]);
    OK(try_open(format("m/%s", side_files[_i]), 0, ERR));
    run(format("truncate -s 0 m/* && cp '%s' m", model), NULL);
    OK(try_open("m", 0, ERR));
}
END_TEST

static const char *const model_names[] = {"opt-125m.pt",   "opt-1.3b.pt",   "tiny-random-gpt2.pt",
                                          "optimized.pt",  "lora_rank8.pt", "model_and_optimizer.pt",
                                          "resnet_50.pt",  "model-7b.pt",   "model_epoch_3.pt",
                                          "model.fp16.pt", "upscaler.pth",  "Net.PT",
                                          "best_of_3.pt"};

TEST_EACH(a_model_whose_name_is_merely_alike_does, COUNT(model_names))
{
    run(format("mkdir m && cp '%s' m/%s", data_path("torch/convnet/convnet.pt"), model_names[_i]), NULL);
    OK(try_open("m", 0, ERR));
}
END_TEST

TEST_EACH(beside_a_configuration_a_file_must_be_named_as_its_model, 3)
{
    const char *extra = (const char *[]){"ema.pt", "model_ema.pt", "value_head.pt"}[_i];
    run(format("cp '%s' %s && echo {} > config.json", data_path("torch/convnet/convnet.pt"), extra), NULL);
    FAILS(H5CKPT_ERR_NOT_FOUND, try_open(".", 0, ERR), "holds no model", extra);
    run(format("mv %s best_model.pt", extra), NULL);
    OK(try_open(".", 0, ERR));
}
END_TEST

static const char *const pieces[] = {"model-00001-of-00003.safetensors",
                                     "model-00001-of-000163.safetensors",
                                     "model-1-of-2.safetensors",
                                     "model_01_of_02.pt",
                                     "pytorch_model-00002-of-00002.bin",
                                     "m-00002-of-00002.gguf",
                                     "m_00001.weights.h5",
                                     "shard_0.safetensors",
                                     "consolidated.01.pth",
                                     "consolidated.00.pth",
                                     "model_1.safetensors",
                                     "weights.00.safetensors",
                                     "pytorch_model2.bin",
                                     "0.pt",
                                     "llama-00001.safetensors",
                                     "mp_rank_01_model_states.pt",
                                     "model-rank0.pt",
                                     "layer_01-model_00-model_states.pt",
                                     "rank0.pt"};

TEST_EACH(a_shard_without_its_index_is_no_model_and_nor_is_its_neighbour, COUNT(pieces))
{
    const char *shard = data_path("safetensors/sharded/model-00001-of-00003.safetensors");
    run(format("cp '%s' %s", shard, pieces[_i]), NULL);
    FAILS(H5CKPT_ERR_NOT_FOUND, try_open(".", 0, ERR), "holds no model", pieces[_i]);
    run(format("cp '%s' latents.safetensors", shard), NULL);
    FAILS(H5CKPT_ERR_NOT_FOUND, try_open(".", 0, ERR), "holds no model", pieces[_i]);
}
END_TEST

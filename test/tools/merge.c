#include "command.h"

#include <math.h>

TEST_EACH(later_inputs_lie_over_earlier_ones, 2)
{
    h5ckpt_graph *adapter = new_graph();
    H5CKPT_BIND(h5ckpt_root(adapter), "model.fc10.weight", &(float){8}, 1);
    H5CKPT_BIND(h5ckpt_at(h5ckpt_root(adapter), "model/fc1"), "lora_A.weight", ((float[]){1, 2}), 2);
    h5ckpt_set_metadata(h5ckpt_root(adapter), "rank", "2");
    save(model_graph(), "base.h5");
    save(adapter, _i ? "adapter.safetensors" : "adapter.h5");
    command(0, "merge base.h5 adapter.* out.h5 --meta by=test");
    PRINTS(0, "cat out.h5 model/fc10/weight", "8\n");
    PRINTS(0, "cat out.h5 model/tied/weight", "0.1 2 3\n4 5 -6.5\n");
    PRINTS(0, "cat out.h5 model.tied.lora_A.weight", "1 2\n");
    PRINTS(0, "cat out.h5 @note", "first try");
    PRINTS(0, "cat out.h5 @rank", "2");
    PRINTS(0, "cat out.h5 @by", "test");
}
END_TEST

TEST_EACH(a_checkpoint_merged_with_itself_keeps_its_ties_and_strings, 2)
{
    float values[1000] = {1};
    h5ckpt_graph *graph = model_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "embedding", values, 1000);
    H5CKPT_BIND(h5ckpt_root(graph), "head", values, 1000);
    H5CKPT_BIND_AS(h5ckpt_root(graph), "words", H5CKPT_STRING, ((h5ckpt_bytes[]){{"a", 1}, {"", 0}}), 2);
    save(graph, "a.h5");
    command(0, _i ? "merge a.h5 a.h5 out.h5 --average" : "merge a.h5 a.h5 out.h5");
    PRINTS(0, "diff a.h5 out.h5", "");
    const h5ckpt_node *root = h5ckpt_file_node(open_file("out.h5"), 0);
    ck_assert(h5ckpt_entry_tied_to(h5ckpt_find_entry(root, "head")) == h5ckpt_find_entry(root, "embedding"));
}
END_TEST

TEST(the_last_steps_are_averaged)
{
    h5ckpt_manager *manager;
    int64_t step;
    float weight[2];
    uint16_t half;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "step", &step);
    H5CKPT_BIND(h5ckpt_root(graph), "weight", weight, 2);
    H5CKPT_BIND_AS(h5ckpt_root(graph), "half", H5CKPT_BF16, &half, 1);
    OK(h5ckpt_manager_open("run", NULL, &manager, ERR));
    for (step = 1; step <= 4; step++) {
        weight[0] = (float)(step * step);
        weight[1] = 3e38F;
        half = (uint16_t)(0x3f00 + 0x80 * step);
        OK(h5ckpt_manager_save(manager, graph, step, NULL, ERR));
    }
    OK(h5ckpt_manager_close(manager, ERR));
    command(0, "merge --average --last 2 run out.h5");
    PRINTS(0, "cat out.h5 weight", "12.5 3e+38\n");
    PRINTS(0, "cat out.h5 half", "6\n");
    PRINTS(0, "cat out.h5 step", "4\n");
    command(0, "merge --average run run out.safetensors --step 1 --step 3");
    PRINTS(0, "cat out.safetensors 'weight[0]'", "5\n");
    COMPLAINS(2, "merge --average --last 5 run out.h5", "asks for 5 steps, but there are 4");
    COMPLAINS(2, "merge run out.h5", "two or more inputs");
}
END_TEST

TEST(every_mismatch_is_reported_before_anything_is_written)
{
    float values[6] = {0};
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_at(h5ckpt_root(graph), "model/fc1"), "weight", values, 3, 2);
    H5CKPT_BIND(h5ckpt_at(h5ckpt_root(graph), "model/fc10"), "weight", &(double){1}, 1);
    save(model_graph(), "a.h5");
    save(graph, "b.h5");
    const char *errors = command(2, "merge a.h5 b.h5 out.h5").err;
    CONTAINS(errors, "model/fc1/weight: f32[2,3] in a.h5, but f32[3,2] in b.h5");
    CONTAINS(errors, "model/fc10/weight: f32[1] in a.h5, but f64[1] in b.h5");
    CONTAINS(errors, "2 mismatches (nothing was written)");
    errors = command(2, "merge --average a.h5 b.h5 out.h5").err;
    CONTAINS(errors, "model/fc1/bias: in a.h5, but not in b.h5");
    CONTAINS(errors, "4 mismatches");
    ck_assert_str_eq(list_folder("."), "a.h5 b.h5 ");
}
END_TEST

TEST(a_damaged_input_is_named_and_nothing_is_written)
{
    save(model_graph(), "a.h5");
    save(model_graph(), "b.h5");
    damage_weight("b.h5");
    COMPLAINS(1, "merge --average b.h5 a.h5 out.h5", "b.h5");
    ck_assert_str_eq(list_folder("."), "a.h5 b.h5 ");
}
END_TEST

TEST(long_tensors_are_averaged_whole)
{
    enum { LONG = 2500000 };
    float *values = scratch(LONG * sizeof *values);
    const char *paths[] = {"a.h5", "mean.h5", "b.safetensors"};
    for (size_t file = 0; file < COUNT(paths); file++) {
        for (size_t i = 0; i < LONG; i++)
            values[i] = (float)(i * file);
        save_vector(paths[file], H5CKPT_F32, values, LONG);
    }
    command(0, "merge --average a.h5 b.safetensors out.h5");
    PRINTS(0, "diff out.h5 mean.h5", "");
    command(0, "convert --compress b.safetensors b.h5");
    command(0, "merge --average a.h5 b.h5 mean.h5 out.h5");
    PRINTS(0, "diff out.h5 mean.h5", "");
}
END_TEST

TEST_EACH(a_mean_keeps_small_values_signs_and_infinities, 2)
{
    double inputs[][6] = {{0x1p57, -0.0, INFINITY, INFINITY, NAN, 0x1p127},
                          {3, -0.0, 1, -INFINITY, 1, 0x1p127},
                          {-0x1p57, -0.0, 1, 1, 1, 0x1p127}};
    for (size_t i = 0; i < COUNT(inputs); i++) {
        save_vector("wide.h5", H5CKPT_F64, inputs[i], 6);
        command(0, format("convert --cast %s wide.h5 %zu.h5", _i ? "f64" : "bf16", i));
    }
    command(0, "merge --average 0.h5 1.h5 2.h5 out.h5");
    CONTAINS(command(0, "cat out.h5 t").out, "1 -0 inf nan nan 1.701411");
}
END_TEST

TEST_EACH(a_variable_and_a_tensor_of_its_name_are_one_key, 4)
{
    h5ckpt_graph *plain = new_graph(), *variables = new_graph();
    h5ckpt_node *root = h5ckpt_root(variables), *bias = h5ckpt_at(root, "net/bias");
    for (const char *const *key = PATTERNS("net.bias", "other.twin"); *key; key++)
        H5CKPT_BIND(h5ckpt_root(plain), *key, (float *)scratch(sizeof(float)), 1);
    H5CKPT_BIND(bias, "VARIABLE_VALUE", &(float){8}, 1);
    h5ckpt_link(h5ckpt_child(root, "other"), "twin", bias);
    if (_i & 1)
        h5ckpt_set_metadata(bias, "note", "kept");
    const char *path = _i & 2 ? "plain.h5" : "plain.safetensors";
    save(plain, path);
    save(variables, "variables.h5");
    for (const char *const *key = PATTERNS("net.bias", "other.twin"); *key; key++) {
        command(0, format("merge %s variables.h5 out.safetensors", path));
        PRINTS(0, format("cat out.safetensors %s", *key), "8\n");
        command(0, format("merge variables.h5 %s out.h5", path));
        PRINTS(0, format("cat out.h5 %s", *key), "0\n");
        command(0, format("merge --average %s variables.h5 %s variables.h5 out.h5", path, path));
        PRINTS(0, format("cat out.h5 %s", *key), "4\n");
    }
    if (_i & 1)
        PRINTS(0, "cat out.h5 net/bias/@note", "kept");
    else
        command(0, format("merge %s variables.h5 out.h5 --to hdf5", path));
}
END_TEST

TEST(names_that_are_alike_in_one_input_stay_apart)
{
    with_h5py("a.h5", "f['p/q'] = [1]");
    with_h5py("b.h5", "f['p.q'] = [2]; f['p/q'] = [3]");
    command(0, "merge a.h5 b.h5 out.h5");
    PRINTS(0, "diff b.h5 out.h5", "");
}
END_TEST

TEST(copies_of_a_shared_node_must_agree)
{
    with_h5py("shared.h5", "f['a/w'] = [1]; f['b'] = f['a']");
    with_h5py("same.h5", "f['a.w'] = [2]; f['b.w'] = [2]");
    with_h5py("values.h5", "f['a/w'] = [2]; f['b/w'] = [3]");
    with_h5py("texts.h5",
              "f.create_group('a').attrs['note'] = 'one'; f.create_group('b').attrs['note'] = 'two'");
    command(0, "merge shared.h5 same.h5 out.safetensors");
    PRINTS(0, "cat out.safetensors b.w", "2\n");
    COMPLAINS(2, "merge shared.h5 values.h5 out.h5 --lossy", "its copies in values.h5 differ");
    COMPLAINS(2, "merge shared.h5 texts.h5 out.h5", "texts.h5: the metadata item 'note' of b");
}
END_TEST

TEST(what_has_no_mean_is_not_averaged)
{
    const h5ckpt_dtype dtypes[] = {H5CKPT_F8E8M0, H5CKPT_F4E2M1X2};
    for (size_t i = 0; i < COUNT(dtypes); i++) {
        save_vector("a.h5", dtypes[i], "a", 1);
        save_vector("b.h5", dtypes[i], "b", 1);
        COMPLAINS(2, "merge --average a.h5 b.h5 out.h5 --lossy", "cannot be averaged");
        command(0, "merge a.h5 b.h5 out.h5");
        PRINTS(0, "diff b.h5 out.h5", "");
    }
    const char *gguf = data_path("gguf/quantised");
    COMPLAINS(2, format("merge --average --blocks '%s' '%s' out.h5", gguf, gguf), "cannot be averaged");
    command(0, format("merge --average '%s' '%s' out.h5", gguf, gguf));
}
END_TEST

TEST(only_the_keys_that_are_taken_must_agree)
{
    with_h5py("a.h5", "f['w'] = [1.0]; f['x/shape'] = [1]; f['x/type'] = [1]; f['x/only'] = [1]; "
                      "f['x/table'] = numpy.zeros(1, 'i4,f8,u1')");
    with_h5py("b.h5", "f['w'] = [3.0]; f['x/shape'] = [1, 2]; f['x/type'] = [1.0]; f['x/table'] = [5.0]");
    COMPLAINS(2, "merge --average a.h5 b.h5 out.h5 --lossy", "3 mismatches");
    for (const char *const *filter = PATTERNS("--exclude x", "--include w"); *filter; filter++) {
        command(0, format("merge --average a.h5 b.h5 out.h5 %s", *filter));
        PRINTS(0, "cat out.h5 w", "2\n");
    }
    COMPLAINS(2, "merge --average a.h5 b.h5 out.h5 --include x/table", "cannot be read in a.h5");
    command(0, "merge a.h5 b.h5 out.h5 --include x/table");
    PRINTS(0, "cat out.h5 x/table", "5\n");
}
END_TEST

TEST(chunked_inputs_are_merged)
{
    with_h5py("a.h5", "f.create_dataset('t', data=numpy.arange(1e6), chunks=(50000,), compression='gzip')");
    with_h5py("b.h5", "f.create_dataset('t', data=3 * numpy.arange(1e6), chunks=(100,), dtype='>f8')");
    with_h5py("mean.h5", "f['t'] = 2 * numpy.arange(1e6)");
    command(0, "merge --average a.h5 b.h5 out.h5");
    PRINTS(0, "diff mean.h5 out.h5", "");
    command(0, "merge b.h5 a.h5 out.h5");
    PRINTS(0, "diff a.h5 out.h5", "");
}
END_TEST

#include "command.h"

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
}
END_TEST

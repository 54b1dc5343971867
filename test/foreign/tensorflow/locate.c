/* The ways to name a checkpoint. */
#include "craft.h"

static void write_at(const char *prefix, float value)
{
    add_header();
    add_row(RAW("w"), scalar(value));
    write_checkpoint();
    run(format("p='%s'; mkdir -p \"$(dirname \"$p\")\"; for f in ckpt.*; do mv $f \"$p${f#ckpt}\"; done",
               prefix),
        NULL);
}

static void write_state(const char *text)
{
    write_file("run/checkpoint", text, strlen(text));
}

static float value_at(const char *path)
{
    return read_scalar(open_file(path), "w");
}

TEST(a_prefix_an_index_a_state_file_and_folders_all_open)
{
    write_at("run/a", 1);
    write_at("model/variables/variables", 2);
    write_state("model_checkpoint_path: \"a\"\n");
    run("mkdir run/a; ln -s run/a.index latest.index", NULL);
    const char *paths[] = {"run/a", "run/a.index", "run", "run/", "run/checkpoint", "latest", "latest.index"};
    for (size_t i = 0; i < COUNT(paths); i++)
        ck_assert_float_eq(value_at(paths[i]), 1);
    ck_assert_float_eq(value_at("model"), 2);
    FAILS(H5CKPT_ERR_NOT_FOUND, try_open("run/b"), "run/b");
}
END_TEST

static const struct {
    const char *prefix, *state;
} states[] = {
    {"run/a", "\xef\xbb\xbfmodel_checkpoint_path: \"a\"\r\nall_model_checkpoint_paths: \"b\"\r\n"},
    {"run/a",
     "all_model_checkpoint_paths: \"b\"\n# model_checkpoint_path: \"b\"\n\t model_checkpoint_path :'a'"},
    {"run/a", "model_checkpoint_path: \"b\"\rmodel_checkpoint_path: \"./a\" # the later line wins"},
    {"run/gr\xc3\xb6\xc3\2371", "model_checkpoint_path: \"gr\\303\\266\\xc3\\2371\""},
    {"run/a \"b\"\t\\c", "model_checkpoint_path: \"a \\\"b\\\"\\t\\\\c\""},
    {"run/sub/a", "model_checkpoint_path: \"sub/a\""},
    {"beside/a", "model_checkpoint_path: \"../beside/a\""},
    {"run/a", "model_checkpoint_path: \"run/a\""},
    {"run/a", "model_checkpoint_path: \"/no/longer/here/a\""},
    {"run/a", "model_checkpoint_path: \"C:\\\\runs\\\\a\""},
};

TEST_EACH(the_state_file_is_read_as_it_is_written_or_typed, COUNT(states))
{
    write_at("run/b", 2);
    write_at(states[_i].prefix, 1);
    write_state(states[_i].state);
    ck_assert_float_eq(value_at("run"), 1);
}
END_TEST

TEST(an_absolute_path_counts_only_if_the_folder_lacks_the_checkpoint)
{
    write_at("original/a", 1);
    run("mkdir run; echo \"model_checkpoint_path: '$PWD/original/a'\" > run/checkpoint", NULL);
    ck_assert_float_eq(value_at("run"), 1);
    write_at("run/a", 2);
    ck_assert_float_eq(value_at("run"), 2);
}
END_TEST

TEST(a_bad_state_file_is_explained)
{
    write_at("run/a", 1);
    const char *values[] = {"a", "\"a", "\"a\n\"", "\"a\\", "\"a\\q\"", "\"a\\0\"", ""};
    for (size_t i = 0; i < COUNT(values); i++) {
        write_state(format("model_checkpoint_path: %s", values[i]));
        FAILS(H5CKPT_ERR_FORMAT, try_open("run"), "run/checkpoint", "quoted string");
    }
    write_state("");
    FAILS(H5CKPT_ERR_FORMAT, try_open("run"), "run/checkpoint", "model_checkpoint_path line");
    write_state("model_checkpoint_path: \"gone\"");
    FAILS(H5CKPT_ERR_NOT_FOUND, try_open("run"), "run/checkpoint", "'gone'");
}
END_TEST

TEST(another_format_may_be_named_checkpoint)
{
    float value = 5;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "w", &value);
    OK(h5ckpt_save(graph, "checkpoint", NULL, ERR));
    ck_assert_float_eq(value_at("checkpoint"), 5);
}
END_TEST

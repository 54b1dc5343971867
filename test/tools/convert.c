#include "command.h"

#include <signal.h>

/* Each tensor's key and type, as `stats` lists them. */
static const char *contents(const char *path)
{
    return run(format(H5CKPT " stats %s | awk 'NR > 1 { printf \"%%s:%%s \", $NF, $1 }'", path), NULL);
}

static const char *const conversions[][2] = {
    {"", "step:i64[] model/fc1/weight:f32[2,3] model/fc1/bias:f32[2] model/fc10/weight:f32[1] "},
    {"--node model/fc10", "weight:f32[1] "},
    {"--include step --include=model/fc10/weight", "step:i64[] model/fc10/weight:f32[1] "},
    {"--exclude '**/weight' --exclude step", "model/fc1/bias:f32[2] "},
    {"--node model/fc10 --rename =net/lr\\\\=1", "net/lr=1/weight:f32[1] "},
    {"--include step --include model/fc10 --rename model/fc10=head --rename step=n",
     "n:i64[] head/weight:f32[1] "},
    {"--exclude '**/weight' --cast=u8 --cast bf16", "step:u8[] model/fc1/bias:bf16[2] "},
};

TEST_EACH(options_shape_the_output, COUNT(conversions))
{
    save(model_graph(), "m.h5");
    PRINTS(0, format("convert m.h5 %s out.h5", conversions[_i][0]), "");
    ck_assert_str_eq(contents("out.h5"), conversions[_i][1]);
}
END_TEST

TEST(format_follows_the_option_or_the_name)
{
    save_vector("m.h5", H5CKPT_F32, (float[]){1, 2}, 2);
    command(0, "convert m.h5 a.safetensors");
    command(0, "convert --to safetensors m.h5 b");
    command(0, "convert m.h5 c.safetensors --to=h5");
    ck_assert_int_eq(h5ckpt_file_format(open_file("a.safetensors")), H5CKPT_FORMAT_SAFETENSORS);
    ck_assert_int_eq(h5ckpt_file_format(open_file("b")), H5CKPT_FORMAT_SAFETENSORS);
    ck_assert_int_eq(h5ckpt_file_format(open_file("c.safetensors")), H5CKPT_FORMAT_H5CKPT);
    PRINTS(0, "diff m.h5 b", "");
}
END_TEST

/* What follows IN, and the warning or NULL. */
static const char *const suffixes[][2] = {
    {"model.PT --to h5", "model.PT: the name suggests PyTorch, but the format written is h5ckpt"},
    {"a.gguf --to h5", "suggests GGUF"},
    {"a.npz --to h5", "suggests NumPy"},
    {"a.keras --to hdf5", "suggests Keras, but the format written is HDF5"},
    {"a.SafeTensors --to h5", "suggests safetensors, but the format written is h5ckpt"},
    {"a.h5 --to safetensors", "suggests h5ckpt, but the format written is safetensors"},
    {"a.safetensors"},
    {"a.SafeTensors --to safetensors"},
    {"a.h5"},
    {"a.H5 --to hdf5"},
    {"a.ckpt"},
    {"a.bin --to safetensors"},
};

TEST_EACH(a_suffix_of_another_format_is_warned_of, COUNT(suffixes))
{
    save_vector("m.h5", H5CKPT_F32, (float[]){1, 2}, 2);
    const char *complaint = command(0, format("convert m.h5 %s", suffixes[_i][0])).err;
    if (suffixes[_i][1])
        CONTAINS(complaint, suffixes[_i][1]);
    else
        ck_assert_str_eq(complaint, "");
}
END_TEST

TEST(a_checkpoint_of_onnx_runtime_goes_to_ours_and_back)
{
    const char *original = data_path("hdf5/ort_nested/checkpoint.ortcp");
    command(0, format("convert '%s' ours.h5", original));
    command(0, "convert ours.h5 back.ortcp --to hdf5");
    ck_assert_int_eq(h5ckpt_file_format(open_file("back.ortcp")), H5CKPT_FORMAT_HDF5);
    PRINTS(0, format("diff '%s' back.ortcp", original), "");
}
END_TEST

TEST(failures_write_nothing)
{
    save_vector("m.h5", H5CKPT_I32, (int32_t[]){1, 300}, 2);
    COMPLAINS(2, "convert m.h5 out.h5 --cast i8", "300");
    COMPLAINS(2, "convert m.h5 out.h5 --include nothing", "nothing");
    COMPLAINS(2, "convert m.h5 out.h5 --node nowhere", "nowhere");
    COMPLAINS(2, "convert m.h5 absent/out.h5", "absent");
    CONTAINS(run("(ulimit -f 1; " H5CKPT " convert m.h5 out.h5; echo status $?)", NULL), "status 2");
    ck_assert_str_eq(list_folder("."), "m.h5 ");
}
END_TEST

static const struct {
    const char *size, *files;
} limits[] = {{"1024", "2"}, {"1k", "2"}, {"1KiB", "2"}, {"1KB", "4"}, {"'1 kB'", "4"}, {"1000B", "4"}};

/* Two tensors of 512 bytes share a file of 1,024, but not one of 1,000. */
TEST_EACH(sizes_take_suffixes, COUNT(limits))
{
    h5ckpt_graph *graph = new_graph();
    for (int i = 0; i < 4; i++)
        H5CKPT_BIND_AS(h5ckpt_root(graph), format("t%d", i), H5CKPT_U8, scratch(512), 512);
    save(graph, "m.h5");
    command(0, format("convert m.h5 model.safetensors --max-part-bytes %s", limits[_i].size));
    ck_assert_str_eq(run("ls model-*.safetensors | wc -l", NULL), format("%s\n", limits[_i].files));
}
END_TEST

TEST(parts_are_split_and_joined_in_place)
{
    uint64_t seed = 2;
    void *bytes = scratch(3 << 20);
    random_fill(&seed, bytes, 3 << 20);
    save_vector("m.h5", H5CKPT_U8, bytes, 3 << 20);
    command(0, "convert m.h5 out.h5 --max-part-bytes 2M");
    ck_assert_str_eq(run("ls *.part | wc -l", NULL), "2\n");
    PRINTS(0, "diff m.h5 out.h5", "");
    command(0, "convert out.h5 out.h5");
    ck_assert_str_eq(list_folder("."), "m.h5 out.h5 ");
    run("cmp m.h5 out.h5", NULL);
}
END_TEST

TEST(no_verify_seals_changed_values)
{
    save(model_graph(), "m.h5");
    damage_weight("m.h5");
    COMPLAINS(1, "verify m.h5", "convert --no-verify");
    command(0, "convert --no-verify m.h5 m.h5");
    command(0, "verify m.h5");
}
END_TEST

/* The signal is sent while the command waits to draw its first progress bar on a stopped terminal. */
TEST(interruption_leaves_no_temporary_file)
{
    static const char script[] =
        "import os, subprocess, sys, termios, time\n"
        "master, terminal = os.openpty()\n"
        "termios.tcflow(terminal, termios.TCOOFF)\n"
        "child = subprocess.Popen(sys.argv[1:], stderr=terminal)\n"
        "while child.poll() is None and not any('.tmp' in n for n in os.listdir()):\n"
        "    time.sleep(0.01)\n"
        "child.terminate()\n"
        "termios.tcflow(terminal, termios.TCOON)\n"
        "print(child.wait())\n";
    write_file("stop.py", script, sizeof script - 1);
    save_vector("m.h5", H5CKPT_U8, scratch(32 << 20), 32 << 20);
    ck_assert_str_eq(run(TEST_PYTHON " stop.py " H5CKPT " convert m.h5 out.h5", NULL),
                     format("-%d\n", SIGTERM));
    ck_assert_str_eq(list_folder("."), "m.h5 stop.py ");
}
END_TEST

TEST(a_cast_that_overflows_needs_lossy)
{
    save_vector("a.h5", H5CKPT_F32, (float[]){1e5f, 1, -1e9f}, 3);
    COMPLAINS(2, "convert a.h5 b.h5 --cast f16", "t: the f32 value 100000 does not fit f16 (--lossy");
    COMPLAINS(2, "merge a.h5 a.h5 b.h5 --cast f16", "100000 does not fit f16");
    COMPLAINS(2, "merge --average a.h5 a.h5 b.h5 --cast f16", "100000 does not fit f16");
    run("test ! -e b.h5", NULL);
    command(0, "merge --average a.h5 a.h5 b.h5 --cast f16 --lossy");
    PRINTS(0, "cat b.h5 t", "inf 1 -inf\n");
    COMPLAINS(0, "convert a.h5 b.h5 --cast f16 --lossy",
              "warning: a.h5: t: the cast to f16 made 2 finite values infinite");
    ck_assert_str_eq(command(0, "convert a.h5 b.h5 --cast bf16").err, "");
}
END_TEST

TEST(a_dash_stands_for_one_file_on_stdin_or_stdout)
{
    save(model_graph(), "a.h5");
    run("cat a.h5 | " H5CKPT " convert - - | cat > b.h5 && cmp a.h5 b.h5", NULL);
    run(H5CKPT " convert a.h5 - --to safetensors --node model/fc10 > b.safetensors", NULL);
    CONTAINS(command(0, "ls - < b.safetensors").out, "safetensors");
    ck_assert_str_eq(run("(printf junk; cat a.h5) > c && (dd bs=4 count=1 >/dev/null 2>&1; " H5CKPT
                         " diff - a.h5) < c",
                         NULL),
                     "");
    COMPLAINS(2, "diff - - < a.h5", "only one operand");
    COMPLAINS(2, "ls - < /dev/null", "an empty file");
    COMPLAINS(2, "convert a.h5 - --max-part-bytes 64", "several files");
    command(0, "convert a.h5 parts.h5 --max-part-bytes 64");
    COMPLAINS(2, "verify - < parts.h5", "several files");
    COMPLAINS(2, "convert - - < a.h5 >&-", "closed");
    COMPLAINS(2, "convert a.h5 - --to tfjs", "several files");
    COMPLAINS(2, "convert a.h5 - > /dev/full", "No space");
    ck_assert_str_eq(command_on_terminal(2, 1, "convert a.h5 -"), "");
    damage_weight("a.h5");
    ck_assert_uint_eq(command(1, "convert a.h5 -").size, 0);
}
END_TEST

TEST(an_id_picks_the_subtree)
{
    save(model_graph(), "m.h5");
    command(0, "convert m.h5 out.h5 --id 4");
    PRINTS(0, "cat out.h5 weight", "7\n");
    COMPLAINS(2, "convert m.h5 out.h5 --id 4 --node model", "--id");
    COMPLAINS(2, "convert m.h5 out.h5 --id 9", "no node has the id '9'");
}
END_TEST

TEST(texts_are_attached_and_those_left_behind_are_named)
{
    const char *config = "\xef\xbb\xbf{\"layers\": 2}\r\n";
    run("mkdir hf", NULL);
    save_vector("hf/model.safetensors", H5CKPT_F32, &(float){1}, 1);
    write_file("hf/config.json", config, strlen(config));
    write_file("hf/tokenizer.model", "a\0b", 3);
    COMPLAINS(0, "convert hf out.h5", "left behind in hf: config.json, tokenizer.model");
    COMPLAINS(0, "convert hf out.h5 --attach hf/config.json --meta 'note=a=b'", "in hf: tokenizer.model (");
    PRINTS(0, "cat out.h5 @config.json", config);
    PRINTS(0, "cat out.h5 @note", "a=b");
    COMPLAINS(2, "convert hf bad.h5 --attach hf/tokenizer.model", "NUL at byte 1");
    COMPLAINS(2, "convert hf bad.h5 --attach absent", "cannot read absent");
    COMPLAINS(2, "convert hf bad.h5 --meta note", "NAME=VALUE");
    COMPLAINS(2, "convert hf bad.h5 --meta a=1 --meta a=2", "given twice");
    LACKS(list_folder("."), "bad.h5");
}
END_TEST

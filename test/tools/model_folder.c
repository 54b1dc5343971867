/* convert and merge into a folder for transformers. */
#include "command.h"

/* hf/ has PyTorch shards, and as in a model cache its configuration is a link. */
static void make_model_folder(void)
{
    run(format("mkdir hf && cp '%s'/pytorch_model* hf && printf '{\"n\": 1}\\r\\n' > blob && ln -s ../blob "
               "hf/config.json && "
               "printf 'a\\0b' > hf/tokenizer.model && echo secret > hf/keys.json && chmod 600 "
               "hf/tokenizer.model",
               data_path("torch/sharded")),
        NULL);
}

static void save_with_texts(const char *path, const char *const *names)
{
    static float weight = 1;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_child(h5ckpt_root(graph), "model"), "w", &weight, 1);
    for (; *names; names++)
        h5ckpt_set_metadata(h5ckpt_root(graph), *names, format("text of %s", *names));
    save(graph, path);
}

static const char *const from_a_folder[] = {
    "convert hf out/m/", "convert hf/pytorch_model.bin.index.json out/m/", "merge --average hf hf out/m/"};

TEST_EACH(the_configuration_and_tokenizer_come_along, COUNT(from_a_folder))
{
    make_model_folder();
    const char *said = command(0, format("%s --to safetensors", from_a_folder[_i])).err;
    LACKS(said, "config.json");
    ck_assert_str_eq(list_folder("out/m"), "config.json model.safetensors tokenizer.model ");
    run("cmp blob out/m/config.json && test ! -L out/m/config.json && cmp hf/tokenizer.model "
        "out/m/tokenizer.model",
        NULL);
    CONTAINS(run("ls -l out/m/tokenizer.model", NULL), "-rw-------");
    PRINTS(0, "cat out/m @format", "pt");
    command(0, "diff hf out/m");
}
END_TEST

TEST(a_folder_is_converted_in_place_and_into_shards)
{
    make_model_folder();
    COMPLAINS(0, "convert hf hf --to safetensors --max-part-bytes 1K", "left behind in hf: keys.json (");
    run("test -L hf/config.json && test -f hf/model.safetensors.index.json", NULL);
    CONTAINS(command(0, "ls hf").out, "safetensors");
    command(0, "diff hf hf/pytorch_model.bin.index.json");
}
END_TEST

TEST(attached_texts_become_files_even_beside_a_subtree)
{
    save_with_texts("m.h5", PATTERNS("config.json", "merges.txt", "note", "general.name"));
    run("echo more > extra", NULL);
    command(0, "convert m.h5 out/ --to safetensors --node model --attach extra --meta author=me");
    ck_assert_str_eq(list_folder("out"), "config.json extra merges.txt model.safetensors ");
    ck_assert_str_eq(read_file("out/config.json", NULL), "text of config.json");
    PRINTS(0, "cat out @format", "pt");
    command(0, "convert m.h5 out --to safetensors --meta config.json=new --meta format=flax");
    ck_assert_str_eq(read_file("out/config.json", NULL), "new");
    PRINTS(0, "cat out @format", "flax");
}
END_TEST

TEST(no_text_is_written_outside_the_folder_or_in_place_of_the_model)
{
    const char *absolute = format("%s/absolute.json", strtok(run("pwd", NULL), "\n"));
    save_with_texts("m.h5", PATTERNS("../up.json", absolute, "sub/down.json", ".hidden.json", "a\nb.txt",
                                     "model.json", "model.safetensors.index.json",
                                     "Model.SafeTensors.Index.JSON", "config.json", "vocab.txt"));
    run("mkdir out out/sub && echo mine > victim && ln -s ../victim out/config.json && ln victim "
        "out/vocab.txt",
        NULL);
    COMPLAINS(0, "convert m.h5 out --to safetensors", "'../up.json' stays metadata");
    ck_assert_str_eq(run("find . -type f | grep -iE 'json|txt|safetensors' | sort", NULL),
                     "./out/config.json\n./out/model.safetensors\n./out/vocab.txt\n");
    ck_assert_str_eq(read_file("victim", NULL), "mine\n");
    ck_assert_str_eq(h5ckpt_metadata(h5ckpt_file_node(open_file("out"), 0), "../up.json"),
                     "text of ../up.json");
}
END_TEST

TEST(a_refusal_leaves_no_file_and_no_folder)
{
    save_with_texts("m.h5", PATTERNS("config.json", "README.md"));
    COMPLAINS(2, "convert m.h5 new/deeper/ --to safetensors --include nothing", "nothing");
    run("test ! -e new && mkdir work run && echo mine > work/README.md && cp m.h5 run/ckpt-1.h5", NULL);
    COMPLAINS(2, "convert m.h5 work --to safetensors", "work/README.md is in the way");
    ck_assert_str_eq(list_folder("work"), "README.md ");
    COMPLAINS(2, "convert m.h5 run --to safetensors", "the folder stands for run/ckpt-1.h5");
    ck_assert_str_eq(list_folder("run"), "ckpt-1.h5 ");
}
END_TEST

TEST(an_adapter_gets_its_own_name_and_a_missing_configuration_is_mentioned)
{
    save_with_texts("adapter.h5", PATTERNS("adapter_config.json"));
    ck_assert_str_eq(command(0, "convert adapter.h5 a/ --to safetensors").err, "");
    ck_assert_str_eq(list_folder("a"), "adapter_config.json adapter_model.safetensors ");
    save_with_texts("bare.h5", PATTERNS("note"));
    COMPLAINS(0, "convert bare.h5 b/ --to safetensors", "has no config.json");
}
END_TEST

TEST(a_kill_never_leaves_new_weights_with_an_old_configuration)
{
    static const char script[] = "import os, subprocess, sys\n"
                                 "weights = lambda: os.stat('out/model.safetensors').st_ino\n"
                                 "old, child = weights(), subprocess.Popen(sys.argv[1:])\n"
                                 "while weights() == old and child.poll() is None:\n"
                                 "    pass\n"
                                 "child.kill(), child.wait()\n";
    write_file("kill.py", script, sizeof script - 1);
    save_with_texts("m.h5", PATTERNS("config.json", "vocab.txt"));
    command(0, "convert m.h5 out/ --to safetensors");
    const char *again = "convert m.h5 out/ --to safetensors --meta config.json=new --meta vocab.txt=new";
    run(format(TEST_PYTHON " kill.py " H5CKPT " %s", again), NULL);
    PRINTS(0, "cat out @config.json", "new");
    run("test ! -e out/config.json || test $(cat out/config.json out/vocab.txt) = newnew", NULL);
    command(0, again);
    run("test $(cat out/config.json out/vocab.txt) = newnew", NULL);
}
END_TEST

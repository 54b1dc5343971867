/* What a save leaves in a folder that held other checkpoints and files. */
#include "compare.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TENSORS = 4, TENSOR_BYTES = 16 };

static h5ckpt_status save(const char *path, float value, h5ckpt_format kind, uint64_t max_part_bytes,
                          h5ckpt_error **err)
{
    h5ckpt_graph *graph = new_graph();
    for (int i = 0; i < TENSORS; i++) {
        float *values = scratch(TENSOR_BYTES);
        values[0] = values[3] = value;
        H5CKPT_BIND(h5ckpt_at(h5ckpt_root(graph), "l%d", i), "w", values, 4);
    }
    return h5ckpt_save(
        graph, path,
        SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC, .format = kind, .max_part_bytes = max_part_bytes), err);
}

static void check_gives(const char *path, float value)
{
    h5ckpt_file *file = open_file(path);
    for (int i = 0; i < TENSORS; i++) {
        float values[4];
        OK(h5ckpt_read(file, format("l%d/w", i), H5CKPT_F32, values, 1, SHAPE(4), ERR));
        ck_assert_msg(values[0] == value && values[3] == value, "%s gives %g, not %g", path, values[0],
                      value);
    }
}

static void write_text(const char *path, const char *text)
{
    write_file(path, text, strlen(text));
}

static char *state_of(const char *folder)
{
    return run(format("cd %s && ls -Ai", folder), NULL);
}

/* What a checkpoint alone takes on disk, so that any stray file shows. */
static uint64_t size_of_folder(const char *folder)
{
    uint64_t size = 0;
    for (char *name = strtok(list_folder(folder), " "); name; name = strtok(NULL, " "))
        size += size_of_file(format("%s/%s", folder, name));
    return size;
}

static const char *const file_spellings[] = {"m/model.safetensors",
                                             "./m//model.safetensors",
                                             "alias/model.safetensors",
                                             "m/../m/model.safetensors",
                                             "file-link",
                                             "m/model.safetensors.index.json",
                                             "index-link.index.json"};
static const char *const folder_spellings[] = {"m", "m/", "./m/.", "alias"};

TEST_EACH(after_any_sequence_of_saves_the_folder_gives_the_last_and_holds_nothing_else, 12)
{
    uint64_t seed = 0x11 + (uint64_t)_i, web_size = 0;
    run("mkdir m && ln -s m alias && ln -s m/model.safetensors file-link && "
        "ln -s m/model.safetensors.index.json index-link.index.json",
        NULL);
    /* Once there is a model.safetensors, it would hide TF.js weights, so their export is refused. */
    bool has_file = false;
    for (int step = 1, last = 0; step <= 40; step++) {
        uint64_t bound = (uint64_t[]){0, 16, 24, 32, 1000}[random_below(&seed, 5)];
        if (random_below(&seed, 8) < (has_file ? 1 : 7)) {
            h5ckpt_status status = save(folder_spellings[random_below(&seed, COUNT(folder_spellings))],
                                        (float)step, H5CKPT_FORMAT_TFJS, bound, NULL);
            ck_assert_int_eq(status, has_file ? H5CKPT_ERR_DUPLICATE : H5CKPT_OK);
            last = has_file ? last : step;
            web_size = has_file ? web_size : h5ckpt_file_size(open_file("m"));
        } else {
            size_t spelling = random_below(&seed, COUNT(file_spellings));
            bool is_own = spelling < 5 && random_below(&seed, 3) == 0;
            OK(save(file_spellings[spelling], (float)step,
                    is_own ? H5CKPT_FORMAT_H5CKPT : H5CKPT_FORMAT_SAFETENSORS, bound, ERR));
            check_gives(file_spellings[spelling], (float)step);
            last = step;
            has_file = true;
        }
        check_gives("m", (float)last);
        ck_assert_msg(size_of_folder("m") == h5ckpt_file_size(open_file("m")) + (has_file ? web_size : 0),
                      "step %d left %s", step, list_folder("m"));
        ck_assert_str_eq(list_folder("."), "alias file-link index-link.index.json m ");
    }
}
END_TEST

TEST(a_single_file_supersedes_the_shards_and_their_index)
{
    OK(save("model.safetensors", 1, 0, 32, ERR));
    ck_assert_str_eq(
        list_folder("."),
        "model-00001-of-00002.safetensors model-00002-of-00002.safetensors model.safetensors.index.json ");
    OK(save("model.safetensors", 2, 0, 0, ERR));
    ck_assert_str_eq(list_folder("."), "model.safetensors ");
}
END_TEST

TEST(an_export_updates_a_model_json_and_keeps_all_its_other_bytes)
{
    const char *before = "\xef\xbb\xbf{ \"modelTopology\": {\"rate\": 0.10, \"name\": \"\\u00e9\"},\r\n "
                         "\"weightsManifest\":",
               *after = " ,\"z\": 1}\r\n";
    run("mkdir web && echo old > web/old.bin && echo notes > web/notes.txt", NULL);
    write_text("web/model.json",
               format("%s [{\"paths\": [\"./old.bin\"], \"weights\": []}]%s", before, after));
    for (int value = 1; value <= 2; value++) {
        OK(save("web", (float)value, H5CKPT_FORMAT_TFJS, 0, ERR));
        check_gives("web", (float)value);
        check_gives("web/weights_manifest.json", (float)value);
        ck_assert_str_eq(read_file("web/model.json", NULL),
                         format("%s%s%s", before, read_file("web/weights_manifest.json", NULL), after));
        ck_assert_str_eq(list_folder("web"), "group1-shard1of1 model.json notes.txt weights_manifest.json ");
    }
    write_text("web/model.json", "{\"modelTopology\": {}}");
    OK(save("web", 3, H5CKPT_FORMAT_TFJS, 0, ERR));
    check_gives("web", 3);
}
END_TEST

TEST_EACH(a_model_json_that_cannot_be_updated_refuses_the_export, 3)
{
    OK(save("web", 1, H5CKPT_FORMAT_TFJS, 0, ERR));
    write_text("web/model.json", (const char *[]){"{\"layers\": 3}", "{\"weightsManifest\": [", "[]"}[_i]);
    char *before = state_of("web");
    FAILS(H5CKPT_ERR_FORMAT, save("web", 2, H5CKPT_FORMAT_TFJS, 0, ERR), "cannot update model.json");
    ck_assert_str_eq(state_of("web"), before);
}
END_TEST

TEST(an_export_without_a_manifest_leaves_no_stale_one)
{
    h5ckpt_tfjs_weight weights[TENSORS];
    const h5ckpt_tensor *tensor =
        TENSOR(.dtype = H5CKPT_F32, .rank = 1, .shape = SHAPE(4), .data = (float[]){2, 0, 0, 2});
    for (int i = 0; i < TENSORS; i++)
        weights[i] = (h5ckpt_tfjs_weight){format("l%d/w", TENSORS - 1 - i), tensor};
    OK(save("web", 1, H5CKPT_FORMAT_TFJS, 16, ERR));
    h5ckpt_tfjs_options options = {sizeof options, H5CKPT_TFJS_NO_MANIFEST};
    for (int i = 0; i < 3; i++)
        OK(h5ckpt_export_tfjs(&(h5ckpt_tfjs_group){weights, TENSORS}, 1, i ? "bare" : "web", &options, NULL,
                              ERR));
    check_gives("web", 2);
    ck_assert_str_eq(list_folder("web"), "group1-shard1of1 weights_manifest.json ");
    ck_assert_str_eq(list_folder("bare"), "group1-shard1of1 ");
}
END_TEST

TEST(a_failed_export_takes_back_the_folders_that_it_made)
{
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "w", &(float){__builtin_inff()});
    FAILS(H5CKPT_ERR_NOT_FINITE,
          h5ckpt_save(graph, "a/b",
                      SAVE_OPTIONS(.flags = H5CKPT_SAVE_REQUIRE_FINITE, .format = H5CKPT_FORMAT_TFJS), ERR),
          "w");
    ck_assert_str_eq(list_folder("."), "");
}
END_TEST

TEST_EACH(no_special_file_is_replaced_or_deleted, 4)
{
    const char *pipe = (const char *[]){"m/out", "m/out.index.json", "m/out-00002-of-00002.safetensors",
                                        "m/group1-shard2of2"}[_i];
    ck_assert(mkdir("m", 0777) == 0 && mkfifo(pipe, 0666) == 0);
    char *before = state_of("m");
    FAILS(H5CKPT_ERR_INVALID,
          _i < 3 ? save("m/out", 1, H5CKPT_FORMAT_SAFETENSORS, 32, ERR)
                 : save("m", 1, H5CKPT_FORMAT_TFJS, 32, ERR),
          pipe, "not a regular file");
    ck_assert_str_eq(state_of("m"), before);
}
END_TEST

TEST(an_index_cannot_have_other_files_deleted)
{
    run("mkdir m m/sub && touch outside.safetensors m/notes.txt m/sub/a.safetensors m/old.safetensors && "
        "mkfifo m/pipe.safetensors",
        NULL);
    write_text("m/a.safetensors.index.json",
               "{\"weight_map\": {\"a\": \"../outside.safetensors\", \"b\": \"notes.txt\", \"c\": "
               "\"sub/a.safetensors\", "
               "\"d\": \"pipe.safetensors\", \"e\": \"a.safetensors\", \"f\": \"old.safetensors\"}}");
    OK(save("m/a.safetensors", 1, 0, 0, ERR));
    ck_assert_str_eq(
        run("find . ! -type d | LC_ALL=C sort | xargs", NULL),
        "./m/a.safetensors ./m/notes.txt ./m/pipe.safetensors ./m/sub/a.safetensors ./outside.safetensors\n");
}
END_TEST

TEST(files_that_only_have_a_telling_name_stay)
{
    write_text("a.h5.index.json", "{\"epochs\": [1, 2]}");
    OK(save("a.h5", 1, 0, 0, ERR));
    write_text("b", "notes");
    OK(save("b.index.json", 1, H5CKPT_FORMAT_SAFETENSORS, 0, ERR));
    ck_assert_str_eq(list_folder("."), "a.h5 a.h5.index.json b b-00001-of-00001.safetensors b.index.json ");
}
END_TEST

TEST_EACH(a_copy_of_the_head_keeps_its_parts, 3)
{
    const char *path = (const char *[]){"a.h5", "a.safetensors", "."}[_i];
    const char *head = (const char *[]){"a.h5", "a.safetensors.index.json", "weights_manifest.json"}[_i];
    const char *copy = _i ? "copy.json" : "copy.h5";
    h5ckpt_format kind = _i == 2 ? H5CKPT_FORMAT_TFJS : H5CKPT_FORMAT_AUTO;
    OK(save(path, 1, kind, 32, ERR));
    run(format("cp %s %s", head, copy), NULL);
    if (_i)
        FAILS(H5CKPT_ERR_DUPLICATE, save(path, 2, kind, 32, ERR), "belongs to another checkpoint");
    OK(save(path, 3, kind, 16, ERR));
    check_gives(copy, 1);
    check_gives(path, 3);
    OK(save(copy, 4, H5CKPT_FORMAT_H5CKPT, 0, ERR));
    check_gives(path, 3);
}
END_TEST

TEST(a_link_to_the_head_keeps_nothing)
{
    ck_assert_int_eq(symlink("a.h5", "latest.h5"), 0);
    OK(save("a.h5", 1, 0, 32, ERR));
    OK(save("a.h5", 2, 0, 0, ERR));
    ck_assert_str_eq(list_folder("."), "a.h5 latest.h5 ");
}
END_TEST

TEST(an_export_over_links_into_a_cache_leaves_the_cache_alone)
{
    run("mkdir blobs m", NULL);
    OK(save("m/model.safetensors", 1, 0, 32, ERR));
    run("cd m && n=0 && for f in *; do n=$((n + 1)); mv $f ../blobs/$n; ln -s ../blobs/$n $f; done", NULL);
    char *before = state_of("blobs");
    OK(save("m/model.safetensors", 2, 0, 32, ERR));
    check_gives("m", 2);
    ck_assert_str_eq(state_of("blobs"), before);
}
END_TEST

TEST(shards_beside_a_link_may_not_hide_the_new_ones)
{
    run("mkdir m store", NULL);
    OK(save("m/model.safetensors", 1, 0, 32, ERR));
    run("mv m/*.json store && ln -s ../store/model.safetensors.index.json m", NULL);
    FAILS(H5CKPT_ERR_DUPLICATE, save("m/model.safetensors", 2, 0, 32, ERR), "would hide the new shard");
    check_gives("m", 1);
}
END_TEST

TEST_EACH(a_path_that_names_a_descriptor_is_written_there_or_not_at_all, 2)
{
    int fd = open("a.h5", O_RDWR | O_CREAT, 0666);
    const char *path = format(_i ? "/dev/fd/%d" : "/proc/self/fd/%d", fd);
    ck_assert(fd >= 0 && (_i || unlink("a.h5") == 0) && symlink(path, "link") == 0);
    FAILS(H5CKPT_ERR_UNSUPPORTED, save(path, 1, 0, 32, ERR), "several files");
    FAILS(H5CKPT_ERR_UNSUPPORTED, save("link", 1, H5CKPT_FORMAT_SAFETENSORS, 32, ERR), "several files");
    OK(save("link", 1, 0, 0, ERR));
    FAILS(H5CKPT_ERR_INVALID, save(path, 2, 0, 0, ERR), "descriptor", "has content");
    check_gives(path, 1);
    ck_assert_str_eq(list_folder("."), _i ? "a.h5 link " : "link ");
    close(fd);
}
END_TEST

TEST(the_index_alone_says_which_tensors_there_are)
{
    OK(save("one.safetensors", 1, 0, 0, ERR));
    OK(save("two.safetensors", 2, 0, 0, ERR));
    write_text("m.index.json",
               "{\"weight_map\": {\"l0.w\": \"one.safetensors\", \"l2.w\": \"two.safetensors\"}}");
    ck_assert_str_eq(list_tensors(open_file("m")), "l0.w=f32[4] l2.w=f32[4] ");
}
END_TEST

TEST(shards_do_not_go_into_a_cache_that_a_link_leads_to)
{
    run("mkdir blobs one two && ln -s ../blobs/abc one/model.safetensors && ln -s ../blobs/abc "
        "two/model.safetensors",
        NULL);
    OK(save("one/model.safetensors", 1, 0, 0, ERR));
    OK(save("one/model.safetensors", 2, 0, 32, ERR));
    check_gives("one", 2);
    check_gives("two", 1);
    ck_assert_str_eq(list_folder("blobs"), "abc ");
}
END_TEST

TEST_EACH(a_link_to_an_index_stands_for_it_whatever_its_name, 2)
{
    run("mkdir m && ln -s m/model.safetensors.index.json latest.safetensors", NULL);
    OK(save("m/model.safetensors", 1, 0, 32, ERR));
    OK(save("latest.safetensors", 2, 0, _i ? 64 : 0, ERR));
    check_gives("m", 2);
    ck_assert_str_eq(list_folder("m"), "model-00001-of-00001.safetensors model.safetensors.index.json ");
}
END_TEST

TEST(shards_are_refused_where_the_path_would_give_another_checkpoint)
{
    write_text("ckpt.index", "");
    FAILS(H5CKPT_ERR_DUPLICATE, save("ckpt", 1, H5CKPT_FORMAT_SAFETENSORS, 32, ERR), "ckpt.index",
          "would hide");
    ck_assert_str_eq(list_folder("."), "ckpt.index ");
}
END_TEST

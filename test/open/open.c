#include "compare.h"
#include "sample.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

TEST(what_is_no_checkpoint_is_refused_by_name)
{
    write_file("empty", "", 0);
    write_file("text", "hello, this is some text", 24);
    write_file("utf16", "\xff\xfe{\0}\0", 6);
    write_file("cut.json", "{\"weight_map\":\n {", 17);
    ck_assert(mkdir("folder", 0777) == 0 && mkfifo("pipe", 0666) == 0);
    FAILS(H5CKPT_ERR_FORMAT, try_open("empty", 0, ERR), "empty: not a checkpoint", "an empty file");
    FAILS(H5CKPT_ERR_FORMAT, try_open("text", 0, ERR), "text: not a checkpoint", "begins 'hello, this");
    FAILS(H5CKPT_ERR_FORMAT, try_open("utf16", 0, ERR), "UTF-16");
    FAILS(H5CKPT_ERR_FORMAT, try_open("cut.json", 0, ERR), "cut.json", "line 2");
    FAILS(H5CKPT_ERR_FORMAT, try_open("pipe", 0, ERR), "pipe is not a regular file");
    FAILS(H5CKPT_ERR_NOT_FOUND, try_open("folder", 0, ERR), "folder holds no");
    FAILS(H5CKPT_ERR_IO, try_open("text/below", 0, ERR), "text/below");
    FAILS(H5CKPT_ERR_NOT_FOUND, try_open("absent\x1b", 0, ERR), "absent\\x1b");
    ck_assert_int_eq(h5ckpt_error_errno(last_error), ENOENT);
}
END_TEST

TEST(bad_arguments_are_refused)
{
    FAILS(H5CKPT_ERR_INVALID, try_open(NULL, 0, ERR), "NULL");
    FAILS(H5CKPT_ERR_INVALID, try_open("a.h5", H5CKPT_ALLOW_CAST, ERR), "flag");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_open("a.h5", NULL, NULL, ERR), "NULL");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_find_tensor(NULL, "w", &(const h5ckpt_entry *){0}, ERR), "NULL");
    ck_assert(!h5ckpt_file_format(NULL) && !h5ckpt_file_changes(NULL) && !h5ckpt_file_size(NULL));
    ck_assert(!h5ckpt_file_node(NULL, 0) && !h5ckpt_file_step(NULL, NULL) && !h5ckpt_file_metric(NULL, NULL));
}
END_TEST

TEST(sealed_only_refuses_every_other_format)
{
    for (const char *const *name = PATTERNS("hdf5/dtypes/data.h5", "safetensors/dtypes/model.safetensors");
         *name; name++) {
        OK(try_open(data_path(*name), 0, ERR));
        FAILS(H5CKPT_ERR_FORMAT, try_open(data_path(*name), H5CKPT_OPEN_SEALED_ONLY, ERR),
              "no h5ckpt header");
    }
}
END_TEST

TEST(a_file_describes_itself)
{
    OK(sample_save(SAMPLE_PARTS, "a.h5", ERR));
    h5ckpt_file *file = open_file("a.h5");
    uint64_t size = 0;
    for (char **path = find_files("*", NULL); *path; path++)
        size += size_of_file(*path);
    ck_assert_uint_eq(h5ckpt_file_size(file), size);
    ck_assert(!h5ckpt_file_changes(file) && !h5ckpt_file_step(file, NULL) && !h5ckpt_file_metric(file, NULL));
    ck_assert_uint_eq(h5ckpt_file_node_count(file), 10);
    ck_assert(h5ckpt_file_node(file, 9) && !h5ckpt_file_node(file, 10) && !h5ckpt_file_node(file, -1));
}
END_TEST

TEST(a_look_up_takes_any_path_and_names_the_nearest)
{
    OK(sample_save(SAMPLE_SINGLE, "a.h5", ERR));
    h5ckpt_file *file = open_file("a.h5");
    const h5ckpt_entry *entry, *same;
    OK(h5ckpt_find_tensor(file, "shared/.ATTRIBUTES/weight", &entry, ERR));
    OK(h5ckpt_find_tensor(file, "/model/head/owner//model/embedding/weight", &same, ERR));
    ck_assert_ptr_eq(entry, same);
    FAILS(H5CKPT_ERR_NOT_FOUND, h5ckpt_find_tensor(file, "model/head/wieght", &entry, ERR), "a.h5", "nearest",
          "weight");
    FAILS(H5CKPT_ERR_NOT_FOUND, h5ckpt_find_tensor(file, "model", &entry, ERR), "is a node");
    FAILS(H5CKPT_ERR_NOT_FOUND, h5ckpt_find_node(file, "model/haed", &(h5ckpt_id){0}, ERR), "'model/head'");
}
END_TEST

TEST(an_open_file_outlives_its_name)
{
    h5ckpt_graph *graph = sample_graph(SAMPLE_SINGLE);
    OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
    h5ckpt_file *file = open_file("a.h5");
    ck_assert_int_eq(unlink("a.h5"), 0);
    check_holds(file, graph);
    h5ckpt_graph_free(graph);
}
END_TEST

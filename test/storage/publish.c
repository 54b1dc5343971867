/* Where and how a save puts its file. */
#include "storage/publish.h"
#include "compare.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static h5ckpt_graph *graph_of(int32_t value)
{
    int32_t *memory = scratch(sizeof value);
    h5ckpt_graph *graph = new_graph();
    *memory = value;
    H5CKPT_BIND(h5ckpt_root(graph), "w", memory, 1);
    return graph;
}

static mode_t mode_of(const char *path)
{
    struct stat about;
    ck_assert_int_eq(lstat(path, &about), 0);
    return about.st_mode;
}

TEST_EACH(a_save_follows_links_and_leaves_them, 2)
{
    const h5ckpt_save_options *options = SAVE_OPTIONS(.max_part_bytes = _i ? 100 : 0);
    ck_assert(mkdir("links", 0777) == 0 && mkdir("store", 0777) == 0);
    ck_assert(symlink("../store/a.h5", "links/second") == 0 && symlink("links/second", "first") == 0);
    for (int32_t value = 1; value <= 2; value++) {
        OK(h5ckpt_save(graph_of(value), "first", options, ERR));
        check_holds(open_file("store/a.h5"), graph_of(value));
        check_holds(open_file("first"), graph_of(value));
    }
    ck_assert(S_ISLNK(mode_of("first")) && S_ISLNK(mode_of("links/second")));
    ck_assert_str_eq(list_folder("links"), "second ");
    size_t count;
    find_files("store/*", &count);
    ck_assert_uint_eq(count, 1 + _i);
}
END_TEST

TEST(the_umask_applies_and_a_private_file_stays_private)
{
    umask(027);
    OK(h5ckpt_save(graph_of(1), "a.h5", NULL, ERR));
    ck_assert_uint_eq(mode_of("a.h5") & 0777, 0640);
    ck_assert_int_eq(chmod("a.h5", 0600), 0);
    OK(h5ckpt_save(graph_of(2), "a.h5", SAVE_OPTIONS(.max_part_bytes = 100), ERR));
    ck_assert_uint_eq(mode_of("a.h5") & 0777, 0600);
    ck_assert_uint_eq(mode_of(find_files("*.part", NULL)[0]) & 0777, 0400);
}
END_TEST

TEST_EACH(no_replace_keeps_the_old_file, 2)
{
    const char *path = _i ? "a.safetensors" : "a.h5";
    OK(h5ckpt_save(graph_of(1), path, SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_REPLACE), ERR));
    for (uint64_t bound = 0; bound <= 100; bound += 100)
        FAILS(H5CKPT_ERR_DUPLICATE,
              h5ckpt_save(graph_of(2), path,
                          SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_REPLACE, .max_part_bytes = bound), ERR),
              path, "NO_REPLACE");
    check_holds(open_file(path), graph_of(1));
    ck_assert_str_eq(list_folder("."), format("%s ", path));
}
END_TEST

static bool take_the_name(void *user, uint64_t done, uint64_t total)
{
    (void)user, (void)done, (void)total;
    write_file("a.h5", "rival", 5);
    return true;
}

TEST(no_replace_yields_to_a_file_that_appears_during_the_save)
{
    FAILS(H5CKPT_ERR_DUPLICATE,
          h5ckpt_save(graph_of(1), "a.h5",
                      SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_REPLACE, .progress = take_the_name), ERR),
          "a.h5");
    ck_assert_str_eq(read_file("a.h5", NULL), "rival");
    ck_assert_str_eq(list_folder("."), "a.h5 ");
}
END_TEST

TEST(a_target_that_cannot_be_a_file_is_refused)
{
    ck_assert(mkdir("folder", 0777) == 0 && mkfifo("pipe", 0666) == 0 && symlink("loop", "loop") == 0);
    const struct {
        const char *path;
        int errno_value;
    } cases[] = {{"folder", EISDIR},     {"folder/", EISDIR}, {"absent/a.h5", ENOENT},
                 {"pipe/a.h5", ENOTDIR}, {"loop", ELOOP},     {format("%0300d", 0), ENAMETOOLONG}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        FAILS(H5CKPT_ERR_IO, h5ckpt_save(graph_of(1), cases[i].path, NULL, ERR), cases[i].path);
        ck_assert_int_eq(h5ckpt_error_errno(last_error), cases[i].errno_value);
    }
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_save(graph_of(1), "pipe", NULL, ERR), "not a regular file");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_save(graph_of(1), "", NULL, ERR), "empty");
    ck_assert_str_eq(list_folder("."), "folder loop pipe ");
}
END_TEST

TEST(the_longest_file_name_works_and_is_cut_between_characters)
{
    char *name = format("%0255d", 0);
    memcpy(name + 199, (const char[]){'\xe6', '\x97', '\xa5'}, 3);
    for (int32_t value = 1; value <= 2; value++)
        OK(h5ckpt_save(graph_of(value), name, SAVE_OPTIONS(.max_part_bytes = 100), ERR));
    check_holds(open_file(name), graph_of(2));
    size_t count;
    ck_assert_int_eq(find_files("*.part", &count)[0][199], '.');
    ck_assert_uint_eq(count, 1);
}
END_TEST

TEST(only_our_own_names_carry_a_token)
{
    struct hc_save_file file;
    ck_assert(hc_parse_save_file(hc_part_name("a.h5", 0xabc, 3, 12).text, &file));
    ck_assert(file.is_part && file.token == 0xabc && hc_is_named_for(&file, "a.h5"));
    ck_assert(hc_parse_save_file(hc_temporary_name("a.h5", 7).text, &file));
    ck_assert(!file.is_part && file.token == 7 && hc_is_named_for(&file, "a.h5") &&
              !hc_is_named_for(&file, "a"));
    for (const char *const *name =
             PATTERNS("a.h5", "a.h5.abc.0-0.part", "a.h5.0000000000000abc.notes.part",
                      "a.h5.0000000000000abc.0-0.part.bak", "a.h5.0000000000000abc.tmp");
         *name; name++)
        ck_assert_msg(!hc_parse_save_file(*name, &file), "%s", *name);
}
END_TEST

static h5ckpt_status make_folder(const char *path)
{
    struct hc_storage *folder;
    h5ckpt_status status = hc_folder_open(path, HC_MAKE_FOLDER, &folder, ERR);
    hc_folder_close(folder, false);
    return status;
}

TEST(folders_are_made_with_their_parents)
{
    OK(make_folder("a//b/c/"));
    OK(make_folder("a/b/"));
    ck_assert(S_ISDIR(mode_of("a/b/c")));
    write_file("file", "", 0);
    FAILS(H5CKPT_ERR_IO, make_folder("file/b/"), "file/b");
}
END_TEST

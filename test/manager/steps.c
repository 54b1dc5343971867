#include "index/header.h"
#include "state.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static double metric_of(int64_t step)
{
    double metric;
    ck_assert(h5ckpt_file_metric(open_file(step_path(step)), &metric));
    return metric;
}

TEST_EACH(saving_the_latest_step_again_replaces_it_and_keeps_its_metric, 2)
{
    h5ckpt_manager *manager = open_manager(MANAGER_OPTIONS(.flags = _i ? H5CKPT_MANAGER_ASYNC : 0));
    OK(h5ckpt_manager_save(manager, new_state()->graph, 7, METRIC(0.25), ERR));
    OK(save_step(manager, 7, NULL));
    ck_assert_int_eq(resumed_step(manager), 7);
    ck_assert(metric_of(7) == 0.25);
    OK(save_step(manager, 7, METRIC(0.5)));
    OK(h5ckpt_manager_close(manager, ERR));
    ck_assert(metric_of(7) == 0.5);
    FOLDER_IS("ckpt-7.h5 ");
}
END_TEST

TEST(an_earlier_step_is_refused_until_a_rewind)
{
    h5ckpt_manager *manager = open_manager(NULL);
    OK(h5ckpt_manager_rewind(manager, -1, ERR));
    OK(save_step(manager, 9, NULL));
    OK(save_step(manager, 10, NULL));
    OK(save_step(manager, INT64_MAX, NULL));
    STEPS_ARE(manager, "9 10 9223372036854775807 ");
    FAILS(H5CKPT_ERR_INVALID, save_step(manager, 10, NULL), "step 10 after step 9223372036854775807",
          "rewind");
    OK(h5ckpt_manager_rewind(manager, 9, ERR));
    STEPS_ARE(manager, "9 ");
    OK(save_step(manager, 10, NULL));
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST(no_replace_holds_for_the_latest_step)
{
    h5ckpt_manager *manager =
        open_manager(MANAGER_OPTIONS(.keep_last = 1, .save = SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_REPLACE)));
    OK(save_step(manager, 1, NULL));
    OK(save_step(manager, 2, NULL));
    FAILS(H5CKPT_ERR_DUPLICATE, h5ckpt_manager_save(manager, new_state()->graph, 2, NULL, ERR), "ckpt-2.h5");
    write_file(step_path(3), "notes", 5);
    FAILS(H5CKPT_ERR_DUPLICATE, save_step(manager, 3, NULL), "ckpt-3.h5");
    ck_assert_int_eq(resumed_step(manager), 2);
    FOLDER_IS("ckpt-2.h5 ckpt-3.h5 ");
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

static void make_too_new(int64_t step)
{
    size_t size;
    char *bytes = read_file(step_path(step), &size);
    struct hc_header header;
    memcpy(&header, bytes, sizeof header);
    header.summary.version++;
    hc_header_finish(&header);
    memcpy(bytes, &header, sizeof header);
    write_file(step_path(step), bytes, size);
}

TEST(a_checkpoint_of_a_later_release_is_never_skipped_or_destroyed)
{
    h5ckpt_manager *manager =
        open_manager(MANAGER_OPTIONS(.keep_last = 2, .save = SAVE_OPTIONS(.max_part_bytes = PART_BYTES)));
    OK(save_step(manager, 1, NULL));
    OK(save_step(manager, 2, NULL));
    make_too_new(2);
    FAILS(H5CKPT_ERR_TOO_NEW, h5ckpt_manager_restore_latest(manager, new_state()->graph, NULL, NULL, ERR),
          "ckpt-2.h5");
    FAILS(H5CKPT_ERR_TOO_NEW, save_step(manager, 1, NULL), "ckpt-2.h5");
    FAILS(H5CKPT_ERR_TOO_NEW, save_step(manager, 2, NULL), "ckpt-2.h5");
    FAILS(H5CKPT_ERR_TOO_NEW, h5ckpt_manager_rewind(manager, -1, ERR), "ckpt-2.h5");
    OK(save_step(manager, 3, NULL));
    STEPS_ARE(manager, "1 2 3 ");
    OK(save_step(manager, 4, NULL));
    STEPS_ARE(manager, "2 3 4 ");
    ck_assert_uint_eq(count_files("run", ".part"), 3 * parts_per_step());
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST(the_folder_is_made_with_its_parents_and_survives_a_chdir)
{
    h5ckpt_manager *manager;
    OK(h5ckpt_manager_open("a b/%s\n/run//", NULL, &manager, ERR));
    ck_assert(mkdir("elsewhere", 0777) == 0 && chdir("elsewhere") == 0);
    OK(save_step(manager, 4, NULL));
    ck_assert_str_eq(list_folder("../a b/%s\n/run"), "ckpt-4.h5 ");
    size_t length = h5ckpt_manager_path(manager, 4, NULL, 0);
    char *path = scratch(length);
    ck_assert_uint_eq(h5ckpt_manager_path(manager, 4, path, length + 1), length);
    CONTAINS(path, "/run/ckpt-4.h5");
    ck_assert_int_eq(saved_version(path), 4);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST(the_save_options_are_copied_with_their_lists)
{
    char model[] = "model", bias[] = "**/bias", net[] = "net";
    const char *include[] = {model, NULL}, *exclude[] = {bias, NULL};
    h5ckpt_rename rename = {model, net};
    h5ckpt_manager *manager =
        open_manager(MANAGER_OPTIONS(.save = SAVE_OPTIONS(.include = include, .exclude = exclude,
                                                          .renames = &rename, .n_renames = 1)));
    model[0] = bias[3] = net[0] = 'X';
    include[0] = exclude[0] = rename.file = "other";
    OK(save_step(manager, 1, NULL));
    const h5ckpt_node *root = h5ckpt_file_node(open_file(step_path(1)), 0);
    ck_assert(h5ckpt_find_entry(root, "net/fc1/weight"));
    ck_assert(!h5ckpt_find_entry(root, "net/fc1/bias") && !h5ckpt_find_entry(root, "version"));
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST(bad_options_are_refused)
{
    h5ckpt_manager *manager;
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_manager_open(NULL, NULL, &manager, ERR), "folder");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_manager_open("", NULL, &manager, ERR), "folder");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_manager_open("run", NULL, NULL, ERR), "result");
    FAILS(H5CKPT_ERR_IO, h5ckpt_manager_open(format("%5000s", "run"), NULL, &manager, ERR), "too long");
    const h5ckpt_manager_options *bad[] = {
        MANAGER_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC),
        MANAGER_OPTIONS(.save = SAVE_OPTIONS(.format = H5CKPT_FORMAT_SAFETENSORS)),
        MANAGER_OPTIONS(.flags = H5CKPT_MANAGER_ASYNC, .save = SAVE_OPTIONS(.n_renames = 1)),
    };
    const char *causes[] = {"flags", "h5ckpt format", "renames"};
    for (size_t i = 0; i < COUNT(bad); i++) {
        FAILS(H5CKPT_ERR_INVALID, h5ckpt_manager_open("run", bad[i], &manager, ERR), causes[i]);
        ck_assert_ptr_null(manager);
    }
}
END_TEST

TEST(bad_arguments_change_nothing)
{
    h5ckpt_manager *manager = open_manager(NULL);
    h5ckpt_graph *broken = new_graph();
    h5ckpt_bind(h5ckpt_root(broken), "w", H5CKPT_F32, NULL, 0, NULL);
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_manager_save(manager, broken, 1, NULL, ERR), "w");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_manager_restore_latest(manager, broken, NULL, NULL, ERR), "w");
    FAILS(H5CKPT_ERR_INVALID, save_step(manager, -1, NULL), "0 or more");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_manager_rewind(manager, -2, ERR), "-1 or more");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_manager_resume(manager, NULL, NULL, NULL, ERR), "callback");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_manager_steps(manager, NULL, NULL, ERR), "NULL");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_manager_best(manager, NULL, ERR), "NULL");
    FAILS(H5CKPT_ERR_INVALID, save_step(NULL, 1, NULL), "manager");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_manager_wait(NULL, ERR), "manager");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_manager_rewind(NULL, 0, ERR), "manager");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_manager_restore_latest(NULL, new_graph(), NULL, NULL, ERR), "manager");
    ck_assert_str_eq(list_folder("."), "");

    write_file("run", "", 0);
    FAILS(H5CKPT_ERR_IO, save_step(manager, 1, NULL), "run");
    ck_assert_int_eq(h5ckpt_error_errno(last_error), ENOTDIR);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

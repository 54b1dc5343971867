/* h5ckpt inside a program that uses HDF5 itself. */
#include "support.h"
#include "workout.h"

#include <fcntl.h>
#include <hdf5.h>
#include <stdio.h>
#include <unistd.h>

static herr_t count_error(hid_t stack, void *count)
{
    (void)stack;
    ++*(int *)count;
    return 0;
}

TEST(the_hosts_error_handler_stays_and_hears_only_its_own_errors)
{
    int count = 0;
    ck_assert_int_ge(H5Eset_auto2(H5E_DEFAULT, count_error, &count), 0);
    work_out();
    ck_assert_int_eq(count, 0);
    ck_assert_int_lt(H5Fopen("absent.h5", H5F_ACC_RDONLY, H5P_DEFAULT), 0);
    ck_assert_int_eq(count, 1);
}

static int redirect(int fd, const char *path)
{
    int before = dup(fd), file = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    ck_assert_int_eq(dup2(file, fd), fd);
    close(file);
    return before;
}

TEST(nothing_is_printed_but_the_hosts_own_errors)
{
    fflush(NULL);
    int out = redirect(STDOUT_FILENO, "printed"), errors = redirect(STDERR_FILENO, "printed");
    work_out();
    fflush(NULL);
    const char *ours = read_file("printed", NULL);
    H5Fopen("absent.h5", H5F_ACC_RDONLY, H5P_DEFAULT);
    /* libhdf5 complains here if something that it cannot close is left. */
    H5close();
    fflush(NULL);
    dup2(out, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    ck_assert_str_eq(ours, "");
    CONTAINS(read_file("printed", NULL), "absent.h5");
    ck_assert_ptr_null(strstr(read_file("printed", NULL), "infinite loop"));
}

TEST(the_hosts_open_file_stays_usable)
{
    int value = 7, found = 0;
    hid_t file = H5Fcreate("host.h5", H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT), space = H5Screate(H5S_SCALAR);
    hid_t dataset = H5Dcreate2(file, "x", H5T_NATIVE_INT, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    ck_assert_int_ge(H5Fflush(file, H5F_SCOPE_LOCAL), 0);
    work_out();
    ck_assert_int_eq(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL), 2);
    ck_assert_int_ge(H5Dwrite(dataset, H5T_NATIVE_INT, space, space, H5P_DEFAULT, &value), 0);
    ck_assert_int_ge(H5Fflush(file, H5F_SCOPE_LOCAL), 0);

    h5ckpt_file *ours;
    OK(h5ckpt_open("host.h5", NULL, &ours, ERR));
    OK(h5ckpt_read(ours, "x", H5CKPT_I32, &found, 0, NULL, ERR));
    h5ckpt_close(ours);
    ck_assert_int_eq(found, value);
    ck_assert(H5Dclose(dataset) >= 0 && H5Sclose(space) >= 0 && H5Fclose(file) >= 0);
}

TEST(the_hosts_settings_stay)
{
    unsigned plugins;
    ck_assert_int_ge(H5PLset_loading_state(H5PL_FILTER_PLUGIN), 0);
    work_out();
    ck_assert_int_ge(H5PLget_loading_state(&plugins), 0);
    ck_assert_uint_eq(plugins, H5PL_FILTER_PLUGIN);
    ck_assert(H5Pget_driver(H5P_FILE_ACCESS_DEFAULT) == H5FD_SEC2);
}

/* libhdf5 will not count the ids of its own types, but hands them out in rising order. */
static int live_ids(hid_t after, hid_t before)
{
    int count = 0;
    for (hid_t id = after + 1; id < before; id++)
        count += H5Iis_valid(id) > 0;
    return count;
}

TEST(no_id_is_leaked)
{
    hid_t first[] = {H5Screate(H5S_SCALAR), H5Tcopy(H5T_NATIVE_INT), H5Pcreate(H5P_FILE_ACCESS)};
    hid_t planted[] = {H5Screate(H5S_SCALAR), H5Tcopy(H5T_NATIVE_INT), H5Pcreate(H5P_FILE_ACCESS)};
    work_out();
    hid_t last[] = {H5Screate(H5S_SCALAR), H5Tcopy(H5T_NATIVE_INT), H5Pcreate(H5P_FILE_ACCESS)};
    for (size_t kind = 0; kind < COUNT(first); kind++) {
        ck_assert_int_eq(live_ids(first[kind], last[kind]), 1);
        ck_assert(H5Idec_ref(first[kind]) == 0 && H5Idec_ref(planted[kind]) == 0 &&
                  H5Idec_ref(last[kind]) == 0);
    }
    ck_assert_int_eq(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL), 0);
}

TEST(the_host_may_close_libhdf5_between_our_calls)
{
    for (int round = 0; round < 2; round++) {
        work_out();
        ck_assert_int_ge(H5close(), 0);
    }
}

TEST(open_files_and_cached_layouts_outlive_the_hosts_h5close)
{
    h5ckpt_file *foreign = open_file(data_path("hdf5/filters/data.h5"));
    h5ckpt_graph *graph;
    ck_assert_int_ge(H5close(), 0);
    /* These take the numbers that the ids of before had. */
    hid_t file = H5Fcreate("host.h5", H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT);
    OK(h5ckpt_load(foreign, NULL, NULL, &graph, ERR));
    OK(h5ckpt_save(graph, "first.h5", NULL, ERR));
    ck_assert_int_ge(H5Fclose(file), 0);
    ck_assert_int_ge(H5close(), 0);
    OK(h5ckpt_save(graph, "second.h5", NULL, ERR));
    OK(h5ckpt_verify(open_file("second.h5"), NULL, ERR));
    OK(h5ckpt_restore(foreign, graph, NULL, ERR));
    h5ckpt_graph_free(graph);
}

/* Tensors that are bound as a pointer into the file. */
#include "support.h"

enum { LENGTH = 50000 };

static float *save_model(const char *path, uint32_t flags)
{
    float *values = scratch(LENGTH * sizeof *values);
    for (size_t i = 0; i < LENGTH; i++)
        values[i] = (float)i;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "a", values, LENGTH);
    H5CKPT_BIND(h5ckpt_root(graph), "b", ((float[]){1, 2}), 2);
    OK(h5ckpt_save(graph, path, SAVE_OPTIONS(.flags = flags), ERR));
    return values;
}

static h5ckpt_graph *mapping(const void **pointers, h5ckpt_dtype dtype, uint64_t b_length)
{
    h5ckpt_graph *graph = new_graph();
    h5ckpt_bind_mapped(h5ckpt_root(graph), "a", dtype, &pointers[0], 1, SHAPE(LENGTH));
    h5ckpt_bind_mapped(h5ckpt_root(graph), "b", H5CKPT_F32, &pointers[1], 1, &b_length);
    return graph;
}

TEST_EACH(pointers_outlive_the_file_and_serve_a_save, 3)
{
    const char *path = _i == 1 ? "a.safetensors" : "a.h5";
    const float *values = save_model(path, _i == 2 ? H5CKPT_SAVE_COMPRESS : 0);
    const void *pointers[2] = {0}, *mapped;
    h5ckpt_graph *graph = mapping(pointers, H5CKPT_F32, 2);
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_save(graph, "b.h5", NULL, ERR), "a");
    h5ckpt_file *file;
    OK(h5ckpt_open(path, NULL, &file, ERR));
    OK(h5ckpt_restore(file, graph, NULL, ERR));
    OK(h5ckpt_map(file, "a", H5CKPT_F32, &mapped, 1, SHAPE(LENGTH), ERR));
    ck_assert_ptr_eq(pointers[0], mapped);
    h5ckpt_close(file);
    OK(h5ckpt_save(graph, path, NULL, ERR));
    ck_assert_mem_eq(pointers[0], values, LENGTH * sizeof *values);
    OK(h5ckpt_restore(open_file(path), graph, NULL, ERR));
    ck_assert_mem_eq(pointers[0], values, LENGTH * sizeof *values);
    ck_assert(((const float *)pointers[1])[1] == 2);
}
END_TEST

TEST_EACH(a_write_to_a_copy_on_write_mapping_reaches_no_file_and_no_read, 4)
{
    const char *path = _i == 1 ? "a.safetensors" : "a.h5";
    const float *values = save_model(path, _i == 2 ? H5CKPT_SAVE_COMPRESS : 0);
    h5ckpt_open_options options = {.struct_size = sizeof options, .flags = H5CKPT_OPEN_COPY_ON_WRITE};
    const void *pointers[2] = {0}, *mapped;
    h5ckpt_graph *graph = mapping(pointers, H5CKPT_F32, 2);
    h5ckpt_file *file;
    void *bytes = NULL;
    size_t size;
    if (_i == 3) {
        OK(h5ckpt_restore(open_file(path), graph, NULL, ERR));
        OK(h5ckpt_save_memory(graph, NULL, &bytes, &size, ERR));
    }
    OK(bytes ? h5ckpt_open_memory(bytes, size, &options, &file, ERR)
             : h5ckpt_open(path, &options, &file, ERR));
    OK(h5ckpt_restore(file, graph, NULL, ERR));
    memset((void *)pointers[0], 0, LENGTH * sizeof *values);
    OK(h5ckpt_map(file, "a", H5CKPT_F32, &mapped, 1, SHAPE(LENGTH), ERR));
    ck_assert(((const float *)mapped)[7] == 0 && ((const float *)pointers[1])[1] == 2);

    float *read = scratch(LENGTH * sizeof *read);
    OK(h5ckpt_read(file, "a", H5CKPT_F32, read, 1, SHAPE(LENGTH), ERR));
    ck_assert_mem_eq(read, values, LENGTH * sizeof *values);
    OK(h5ckpt_verify(file, NULL, ERR));
    h5ckpt_close(file);
    free(bytes);
    OK(h5ckpt_verify(open_file(path), NULL, ERR));
}
END_TEST

TEST(every_mismatch_is_reported_and_no_pointer_is_set)
{
    const void *pointers[2] = {0};
    save_model("a.h5", 0);
    h5ckpt_file *file = open_file("a.h5");
    FAILS(H5CKPT_ERR_DTYPE, h5ckpt_restore(file, mapping(pointers, H5CKPT_F64, 3), NULL, ERR), "2 mismatches",
          "f64[50000]", "f32[3]");
    OK(h5ckpt_restore(file, mapping(pointers, H5CKPT_F32, 2), RESTORE_OPTIONS(.flags = H5CKPT_DRY_RUN), ERR));
    ck_assert(!pointers[0] && !pointers[1]);
    OK(h5ckpt_restore(file, mapping(pointers, H5CKPT_F64, 2), RESTORE_OPTIONS(.flags = H5CKPT_ALLOW_CAST),
                      ERR));
    ck_assert(((const double *)pointers[0])[LENGTH - 1] == LENGTH - 1);
}
END_TEST

/* The kilobytes of the file that this process has in its page tables. */
static long resident_kilobytes(void)
{
    return strtol(
        run("grep -A12 '/a.h5$' /proc/$PPID/smaps | awk '/^Rss/ { n += $2 } END { print n }'", NULL), NULL,
        10);
}

TEST(damage_is_found_unless_no_page_may_be_touched)
{
    const void *pointers[2] = {0};
    const float *values = save_model("a.h5", 0);
    flip_bit("a.h5", find_bytes("a.h5", &values[30000], 8));
    h5ckpt_graph *graph = mapping(pointers, H5CKPT_F32, 2);
    OK(h5ckpt_restore(open_file("a.h5"), graph, RESTORE_OPTIONS(.flags = H5CKPT_NO_VERIFY), ERR));
    ck_assert_int_eq(resident_kilobytes(), 0);
    ck_assert(((const float *)pointers[0])[7] == 7);
    ck_assert_int_gt(resident_kilobytes(), 0);

    const void *before = pointers[1];
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_restore(open_file("a.h5"), graph, NULL, ERR), "a.h5");
    ck_assert_ptr_eq(pointers[1], before);
}
END_TEST

TEST(a_manager_leaves_its_step_mapped_and_its_folder_opens)
{
    const void *pointers[2] = {0};
    save_model("a.h5", 0);
    h5ckpt_graph *source = mapping(pointers, H5CKPT_F32, 2), *graph = mapping(pointers, H5CKPT_F32, 2);
    OK(h5ckpt_restore(open_file("a.h5"), source, NULL, ERR));
    h5ckpt_manager *manager;
    int64_t step;
    OK(h5ckpt_manager_open("run", NULL, &manager, ERR));
    OK(h5ckpt_manager_save(manager, source, 9, NULL, ERR));
    OK(h5ckpt_manager_save(manager, source, 10, NULL, ERR));
    pointers[0] = NULL;
    OK(h5ckpt_manager_restore_latest(manager, graph, NULL, &step, ERR));
    OK(h5ckpt_manager_close(manager, ERR));
    ck_assert(step == 10 && pointers[0] && ((const float *)pointers[0])[7] == 7);
    ck_assert(h5ckpt_file_step(open_file("run"), &step) && step == 10);
}
END_TEST

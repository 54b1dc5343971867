/* The mappings of virtual datasets, which we encode in libhdf5's place. */
#include "hdf5/build/mappings.h"

#include "compare.h"
#include "sample.h"

#include <hdf5.h>

TEST_EACH(a_box_is_encoded_as_libhdf5_does_also_past_32_bits, 3)
{
    const uint64_t shape[] = {3, UINT64_C(1) << 33}, offset[] = {1, UINT32_MAX - 5 + (uint64_t)_i},
                   extent[] = {2, 5};
    struct hc_piece piece = {{offset, extent}, 10, 1024, 1};
    h5ckpt_entry entry = {"t",           .shape = shape,     .pieces = &piece,
                          .n_pieces = 1, .dtype = H5CKPT_U8, .rank = 2};
    struct hc_catalog catalog = {.entries = {(h5ckpt_entry *[]){&entry}, 1}};
    struct hc_part_row part = {.name = "a.h5.0123456789abcdef.0-0.part"};
    struct hc_dataset_role role = hc_role_of(&entry, false);
    struct hc_image image = {0};
    struct hc_text name = {0};
    char ours[512], theirs[512];
    OK(hc_blank_add(&image, &role, &part, &name, ERR));
    OK(hc_blanks_fill(&image, &catalog, &part, ours, ERR));
    size_t start = 9 + strlen(part.name) + 1 + sizeof "/1024" + 16,
           size = image.blanks.items->size - 4 - start;
    free(image.blanks.items);
    hc_text_free(&name);

    hid_t space = H5Screate_simple(2, (hsize_t[]){shape[0], shape[1]}, NULL);
    ck_assert(H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){offset[0], offset[1]}, NULL,
                                  (hsize_t[]){1, 1}, (hsize_t[]){extent[0], extent[1]}) >= 0);
    size_t total = 0;
    for (int is_sized = 0; is_sized <= 1; is_sized++) {
#if H5_VERSION_GE(1, 12, 0)
        ck_assert(H5Sencode2(space, is_sized ? theirs : NULL, &total, H5P_DEFAULT) >= 0);
#else
        ck_assert(H5Sencode(space, is_sized ? theirs : NULL, &total) >= 0);
#endif
    }
    H5Sclose(space);
    ck_assert_mem_eq(ours + start, theirs + total - size, size);
}
END_TEST

TEST(a_kept_layout_serves_paths_of_any_length)
{
    static const char *const paths[] = {"a.h5", "b.h5", "%.h5", "longer.h5", "c.h5"};
    h5ckpt_graph *graph = sample_graph(SAMPLE_PARTS);
    for (size_t i = 0; i < COUNT(paths); i++) {
        OK(h5ckpt_save(graph, paths[i], SAVE_OPTIONS(.max_part_bytes = 80 << 10), ERR));
        check_holds(open_file(paths[i]), graph);
    }
    h5ckpt_graph_free(graph);
}
END_TEST

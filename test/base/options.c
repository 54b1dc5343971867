/* Structs that begin with their size, as older and newer programs pass them, and how errors are handed over.
 */
#include "support.h"

#include <errno.h>

TEST(a_longer_struct_is_taken_while_its_new_fields_are_zero)
{
    struct {
        h5ckpt_save_options known;
        uint64_t later;
    } options = {{.struct_size = sizeof options}, 0};
    OK(h5ckpt_save(new_graph(), "a.h5", &options.known, ERR));
    options.later = 1;
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_save(new_graph(), "b.h5", &options.known, ERR), "does not know");
    ck_assert_str_eq(list_folder("."), "a.h5 ");
}

TEST(a_wrong_size_is_refused)
{
    const uint32_t sizes[] = {0, offsetof(h5ckpt_save_options, base) - 1, UINT32_MAX};
    for (size_t i = 0; i < COUNT(sizes); i++)
        FAILS(H5CKPT_ERR_INVALID,
              h5ckpt_save(new_graph(), "a.h5", &(h5ckpt_save_options){.struct_size = sizes[i]}, ERR),
              "sizeof(h5ckpt_save_options)");
}

TEST(foreign_and_contradictory_settings_are_refused)
{
    h5ckpt_graph *graph = new_graph();
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.flags = H5CKPT_ALLOW_UNUSED), ERR),
          "0x2 do not belong");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.cast_floats = H5CKPT_I8), ERR),
          "cast_floats");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.cast_integers = H5CKPT_F16), ERR),
          "cast_integers");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.format = (h5ckpt_format)77), ERR),
          "format");
    OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
    h5ckpt_report *report = scratch(1);
    FAILS(H5CKPT_ERR_INVALID,
          h5ckpt_restore(open_file("a.h5"), graph,
                         RESTORE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC, .report = &report), ERR),
          "h5ckpt_restore_options");
    ck_assert_ptr_null(report);
    FAILS(H5CKPT_ERR_INVALID,
          h5ckpt_restore(open_file("a.h5"), graph,
                         RESTORE_OPTIONS(.flags = H5CKPT_VERIFY_FIRST | H5CKPT_NO_VERIFY), ERR),
          "exclude each other");
}

TEST(the_first_error_is_kept_with_its_errno)
{
    FAILS(H5CKPT_ERR_IO, h5ckpt_save(new_graph(), "no\x1b/a.h5", NULL, ERR), "no\\x1b/a.h5");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_graph_status(NULL, &last_error), "a.h5");
    ck_assert_int_eq(h5ckpt_error_errno(last_error), ENOENT);
    ck_assert(!*h5ckpt_error_message(NULL) && !h5ckpt_error_errno(NULL));
}

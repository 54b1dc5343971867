/* A kill cannot show what a power loss would take, so the order of writes, syncs and renames is asserted. */
#include "faults.h"
#include "state.h"

#include <errno.h>

#define JOURNAL_OF(call)                                                                                     \
    (fault_arm((struct fault){0}), OK(call), fault_disarm(), format("%s", fault_journal()))

static const char *last_place(const char *journal, const char *text)
{
    const char *last = NULL;
    for (const char *found = journal; (found = strstr(found, text)); found++)
        last = found;
    return last;
}

/* Every line with `earlier` comes before every line with `later`, with `between` in between. */
static void check_order(const char *journal, const char *earlier, const char *between, const char *later)
{
    const char *from = last_place(journal, earlier), *to = strstr(journal, later);
    const char *middle = from ? strstr(from, between) : NULL;
    ck_assert_msg(middle && to && middle < to, "wanted '%s', '%s', '%s' in:\n%s", earlier, between, later,
                  journal);
}

TEST(a_file_is_synced_then_renamed_then_its_folder_synced)
{
    h5ckpt_graph *graph = new_state()->graph;
    const char *names[] = {"a.h5", "a.h5", "a.safetensors"};
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *journal = JOURNAL_OF(h5ckpt_save(graph, names[i], NULL, ERR));
        ck_assert_str_eq(journal, format("write .%s.T.tmp\nsync .%s.T.tmp\nrename to %s\nsync folder\n",
                                         names[i], names[i], names[i]));
    }
    const char *journal =
        JOURNAL_OF(h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC), ERR));
    ck_assert_str_eq(journal, "write .a.h5.T.tmp\nrename to a.h5\n");
}
END_TEST

TEST(parts_are_durable_before_the_main_file_and_old_ones_go_last)
{
    h5ckpt_graph *graph = new_state()->graph;
    const h5ckpt_save_options *options = SAVE_OPTIONS(.max_part_bytes = PART_BYTES);
    OK(h5ckpt_save(graph, "a.h5", options, ERR));
    const char *journal = JOURNAL_OF(h5ckpt_save(graph, "a.h5", options, ERR));
    for (size_t part = 0, parts = parts_per_step(); part < parts; part++) {
        const char *sync = format("sync a.h5.T.0-%zu.part", part);
        check_order(journal, format("write a.h5.T.0-%zu.part", part), sync, "rename to a.h5");
        check_order(journal, sync, "sync folder", "rename to a.h5");
        check_order(journal, "rename to a.h5", "sync folder", format("unlink a.h5.T.0-%zu.part", part));
    }
    check_order(journal, "write .a.h5.T.tmp", "sync .a.h5.T.tmp", "rename to a.h5");
}
END_TEST

/* Even when asked not to sync. */
TEST_EACH(a_manager_deletes_only_once_the_new_step_is_durable, 2)
{
    const h5ckpt_save_options *options =
        SAVE_OPTIONS(.flags = _i ? H5CKPT_SAVE_NO_SYNC : 0, .max_part_bytes = PART_BYTES);
    h5ckpt_manager *manager = open_manager(MANAGER_OPTIONS(.keep_last = 1, .save = options));
    check_order(JOURNAL_OF(save_step(manager, 1, NULL)), "mkdir run", "sync folder", "write");
    const char *journal = JOURNAL_OF(save_step(manager, 2, NULL));
    check_order(journal, "write .ckpt-2.h5.T.tmp", "sync .ckpt-2.h5.T.tmp", "rename to ckpt-2.h5");
    check_order(journal, "rename to ckpt-2.h5", "sync folder", "unlink");
    check_order(journal, "unlink ckpt-1.h5\n", "sync folder", "unlink ckpt-1.h5.T.");
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST(a_manager_that_keeps_everything_may_skip_syncs_but_a_rewind_is_durable)
{
    h5ckpt_manager *manager =
        open_manager(MANAGER_OPTIONS(.save = SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC)));
    for (int64_t step = 1; step <= 3; step++)
        ck_assert_ptr_null(strstr(JOURNAL_OF(save_step(manager, step, NULL)), "sync"));
    const char *journal = JOURNAL_OF(h5ckpt_manager_rewind(manager, 1, ERR));
    ck_assert_str_eq(journal, "unlink ckpt-3.h5\nunlink ckpt-2.h5\nsync folder\n");
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST(a_failed_sync_of_the_folder_prunes_nothing)
{
    h5ckpt_manager *manager = open_manager(MANAGER_OPTIONS(.keep_last = 1));
    OK(save_step(manager, 1, NULL));
    fault_arm((struct fault){1U << FAULT_SYNC, 1, FAULT_ONCE, EIO});
    FAILS(H5CKPT_ERR_IO, save_step(manager, 2, NULL), "may not survive a power loss");
    ck_assert(fault_disarm());
    FOLDER_IS("ckpt-1.h5 ckpt-2.h5 ");
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

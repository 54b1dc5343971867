/* A reader that lists what it cannot read must not mistake our own failure for the file's. */
#include "faults.h"
#include "support.h"

#include <errno.h>

static const char *const samples[] = {
    "torch/views/views.pt",
    "torch/legacy/legacy.pth",
    "torch/sharded",
    "dcp/two_ranks/step_2000",
    "numpy/orders_and_text/mixed.npz",
    "numpy/compressed",
    "keras/mlp/mlp.keras",
    "gguf/split/tiny-00001-of-00003.gguf",
    "gguf/quantised/quantised.gguf",
};

struct result {
    h5ckpt_status status;
    size_t n_readable;
};

static struct result open_and_verify(const char *path)
{
    h5ckpt_file *file;
    h5ckpt_error *error = NULL;
    h5ckpt_restore_options options = {.struct_size = sizeof options, .threads = 1};
    struct result result = {h5ckpt_open(path, NULL, &file, &error)};
    for (size_t id = 0; id < h5ckpt_file_node_count(file); id++) {
        const h5ckpt_node *node = h5ckpt_file_node(file, (h5ckpt_id)id);
        for (size_t i = 0; i < h5ckpt_entry_count(node); i++)
            result.n_readable += !h5ckpt_entry_problem(h5ckpt_entry_at(node, i));
    }
    if (!result.status)
        result.status = h5ckpt_verify(file, &options, &error);
    h5ckpt_error_free(error);
    h5ckpt_close(file);
    return result;
}

TEST_EACH(a_failed_call_fails_the_reader_or_changes_nothing, 2 * COUNT(samples))
{
    const char *path = data_path(samples[_i / 2]);
    struct result wanted = open_and_verify(path);
    ck_assert_uint_gt(wanted.n_readable, 0);
    struct fault fault = {_i % 2 ? 1U << FAULT_ALLOC : 1U << FAULT_READ | 1U << FAULT_OPEN,
                          .errno_value = _i % 2 ? ENOMEM : EIO};
    for (bool fired = true; fired; fault.call++) {
        fault_arm(fault);
        struct result found = open_and_verify(path);
        size_t leaked = fault_live_allocations();
        fired = fault_disarm();
        bool is_reported = fired && found.status == (_i % 2 ? H5CKPT_ERR_NOMEM : H5CKPT_ERR_IO);
        ck_assert_msg(!leaked && (is_reported || found.status == wanted.status) &&
                          (found.n_readable == wanted.n_readable || (is_reported && !found.n_readable)),
                      "%s, call %u: %s, %zu readable, %zu leaked", path, fault.call,
                      h5ckpt_status_name(found.status), found.n_readable, leaked);
    }
    ck_assert_uint_gt(fault.call, 1);
}
END_TEST

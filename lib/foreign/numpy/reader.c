/* NumPy's .npy files, and the zip archives of them that are called .npz. */
#include "base/error.h"
#include "foreign/container/flat.h"
#include "foreign/container/zip.h"
#include "foreign/numpy/header.h"
#include "foreign/readers.h"

#include <stdlib.h>
#include <string.h>

static h5ckpt_status add_array(h5ckpt_file *file, const char *key, const struct hc_member *member,
                               h5ckpt_entry **entry, h5ckpt_error **err)
{
    struct hc_numpy_array array = {
        .member = hc_arena_copy(hc_catalog_arena(&file->catalog), member, 1, sizeof *member)};
    h5ckpt_status status = array.member ? hc_npy_read_header(file, &array, err) : hc_nomem(err);
    uint64_t size;
    if (!status && hc_numpy_size(&array, &size))
        status = hc_member_check_end(file, member, member->size - array.member->size + size, "array", err);
    if (!status)
        status = hc_flat_add(&file->catalog, key, '.', hc_numpy_dtype(array.type), array.rank, array.shape,
                             entry, err);
    return status ? status : hc_numpy_place(file, *entry, &array, err);
}

/* A member that cannot be read spoils no other. */
static h5ckpt_status add_member(const struct hc_probe *probe, size_t number, const char *key,
                                h5ckpt_error **err)
{
    struct hc_member member;
    h5ckpt_entry *entry = NULL;
    h5ckpt_error *cause = NULL;
    h5ckpt_status fault = hc_zip_member(probe->zip, number, &member, &cause);
    if (!fault)
        fault = add_array(probe->file, key, &member, &entry, &cause);
    if (!fault || fault == H5CKPT_ERR_NOMEM || fault == H5CKPT_ERR_IO) {
        hc_error_move(err, cause);
        return fault;
    }
    h5ckpt_status status =
        entry ? H5CKPT_OK
              : hc_flat_add(&probe->file->catalog, key, '.', H5CKPT_DTYPE_NONE, 0, NULL, &entry, err);
    if (!status)
        status = hc_entry_set_problem(entry, fault, err, "%s", h5ckpt_error_message(cause));
    h5ckpt_error_free(cause);
    return status;
}

static h5ckpt_status add_members(const struct hc_probe *probe, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < hc_zip_count(probe->zip); i++) {
        const char *name = hc_zip_name(probe->zip, i);
        if (hc_zip_is_clutter(name)) {
            status = hc_zip_check_name(probe->zip, i, err);
            continue;
        }
        char *key = hc_format(
            "%.*s", (int)(strlen(name) - (hc_ends_with(name, HC_NPY_SUFFIX) ? strlen(HC_NPY_SUFFIX) : 0)),
            name);
        status = key ? add_member(probe, i, key, err) : hc_nomem(err);
        free(key);
    }
    return status;
}

h5ckpt_status hc_read_numpy(const struct hc_probe *probe, h5ckpt_error **err)
{
    struct hc_member whole = hc_whole_file(probe->file, 0);
    h5ckpt_entry *entry;
    h5ckpt_status status =
        probe->zip ? add_members(probe, err) : add_array(probe->file, HC_LONE_KEY, &whole, &entry, err);
    return status ? status : hc_catalog_finish(&probe->file->catalog, HC_BREADTH_FIRST_IDS, err);
}

#include "hdf5/read/saved.h"

#include "hdf5/read/boxes.h"
#include "hdf5/read/links.h"
#include "hdf5/types.h"
#include "index/parts.h"

#include <string.h>

enum { HIGHEST_VERSION_EVER = 255 };

static h5ckpt_status read_rows(struct hc_container *h5, const struct hc_dataset *dataset, enum hc_table table,
                               struct hc_arena *arena, struct hc_index *index, h5ckpt_error **err)
{
    hid_t row_type = hc_hdf5_row_type(table, hc_index_features(index));
    /* A later version may have more in its summary, which libhdf5 then passes over. */
    bool readable = table == HC_TABLE_SUMMARY
                        ? dataset->element.class == H5T_COMPOUND && dataset->shape[0] == 1
                        : H5Tequal(dataset->type, row_type) > 0;
    h5ckpt_status status = readable && dataset->rank == 1 ? H5CKPT_OK : H5CKPT_ERR_FORMAT;
    if (!status)
        status = hc_container_spend(h5, HC_BUDGET_MEMORY, dataset->shape[0], hc_row_size(table), err);
    void *rows = status ? NULL : hc_arena_array(arena, dataset->shape[0], hc_row_size(table));
    if (!status && !rows)
        status = hc_nomem(err);
    if (!status && dataset->shape[0])
        status = hc_dataset_read_as(h5, dataset, row_type, rows, err);
    hc_hdf5_release(row_type);
    index->rows[table] = rows;
    index->counts[table] = dataset->shape[0];
    return status;
}

static h5ckpt_status read_table(struct hc_saved *saved, struct hc_container *h5, hid_t group,
                                enum hc_table table, struct hc_arena *arena, h5ckpt_error **err)
{
    uint64_t address;
    h5ckpt_status status = hc_link_find(h5, group, hc_table_name(table), &address, err);
    if (status || address == HC_NO_ADDRESS)
        return status ? status : H5CKPT_ERR_FORMAT;
    struct hc_dataset dataset;
    status = hc_dataset_open(h5, address, false, &dataset, err);
    if (!status)
        status = hc_dataset_check_readable(h5, &dataset, err);
    if (!status)
        status = read_rows(h5, &dataset, table, arena, &saved->index, err);
    hc_dataset_close(&dataset);
    return status;
}

/* A summary that is not the header's is damaged, or is another checkpoint's: after a copy over an older file
 * stopped half-way, the older file's index still agrees with what is left of its values. */
static h5ckpt_status check_summary(const struct hc_summary_row *summary,
                                   const struct hc_summary_row *expected, h5ckpt_error **err)
{
    if (expected)
        return memcmp((const char *)summary, (const char *)expected, sizeof *summary) ? H5CKPT_ERR_CHECKSUM
                                                                                      : H5CKPT_OK;
    if (!summary->version || summary->version > HIGHEST_VERSION_EVER)
        return H5CKPT_ERR_CHECKSUM;
    return hc_summary_check_version(summary, err);
}

static h5ckpt_status read_index(struct hc_saved *saved, struct hc_container *h5, hid_t group,
                                const struct hc_summary_row *expected, struct hc_arena *arena,
                                h5ckpt_error **err)
{
    h5ckpt_status status = read_table(saved, h5, group, HC_TABLE_SUMMARY, arena, err);
    const struct hc_summary_row *summary = saved->index.rows[HC_TABLE_SUMMARY];
    if (!status)
        status = check_summary(summary, expected, err);
    for (enum hc_table table = 0; !status && table < HC_TABLE_SUMMARY; table++)
        status = read_table(saved, h5, group, table, arena, err);
    if (!status && hc_index_checksum(&saved->index) != summary->checksum)
        status = H5CKPT_ERR_CHECKSUM;
    if (!status)
        status = hc_catalog_init(&saved->catalog, HC_OF_FILE, err);
    if (!status)
        status = hc_index_decode(&saved->index, &saved->catalog, err);
    saved->intact = !status;
    return status;
}

/* Another program's file may have a group of our index's name, but hardly with our tables in it or a node_id
 * on the root. A group that cannot be searched counts as ours. */
static bool shows_our_index(struct hc_container *h5, struct hc_object group)
{
    for (enum hc_table table = 0; group.kind == H5I_GROUP && table < HC_TABLE_COUNT; table++) {
        uint64_t address;
        if (hc_link_find(h5, group.id, hc_table_name(table), &address, NULL) || address != HC_NO_ADDRESS)
            return true;
    }
    return H5Aexists(h5->id, HC_NODE_ID_ATTRIBUTE) != 0;
}

h5ckpt_status hc_saved_read(struct hc_saved *saved, struct hc_container *h5, h5ckpt_file *file,
                            const struct hc_summary_row *expected, h5ckpt_error **err)
{
    uint64_t address;
    saved->fault = "its index is gone";
    h5ckpt_status status = hc_link_find(h5, h5->id, HC_INDEX_GROUP, &address, err);
    if (status || address == HC_NO_ADDRESS)
        return status;
    struct hc_arena *arena = hc_catalog_arena(&file->catalog);
    struct hc_object group;
    h5ckpt_error *error = NULL;
    status = hc_object_open(h5, address, false, &group, &error);
    saved->present = status || shows_our_index(h5, group);
    if (!status)
        status = group.kind == H5I_GROUP ? read_index(saved, h5, group.id, expected, arena, &error)
                                         : H5CKPT_ERR_FORMAT;
    hc_hdf5_release(group.id);
    if (status == H5CKPT_ERR_TOO_NEW || status == H5CKPT_ERR_NOMEM || status == H5CKPT_ERR_IO) {
        hc_error_move(err, error);
        return status;
    }
    if (status)
        saved->fault = hc_is_damage(status) ? "its index is damaged or incomplete"
                                            : hc_arena_format(arena, "its index cannot be read: %s",
                                                              h5ckpt_error_message(error));
    h5ckpt_error_free(error);
    return saved->fault ? H5CKPT_OK : hc_nomem(err);
}

void hc_saved_free(struct hc_saved *saved)
{
    hc_part_datasets_free(&saved->part_datasets);
    hc_catalog_free(&saved->catalog);
}

h5ckpt_status hc_saved_identify(struct hc_saved *saved, h5ckpt_file *file,
                                const struct hc_tree_tensor *tensor, const h5ckpt_entry **entry,
                                h5ckpt_error **err)
{
    if (!saved->intact)
        return hc_fail(err, H5CKPT_ERR_CHECKSUM, "a virtual dataset can be read only by the index, and %s",
                       saved->fault);
    if (!saved->parts_open) {
        h5ckpt_status status = hc_parts_open(NULL, file, &saved->index, err);
        if (!status)
            status = hc_part_datasets_list(&saved->part_datasets, file, &saved->catalog, err);
        if (status)
            return status;
        saved->parts_open = true;
    }
    return hc_virtual_identify(&saved->part_datasets, tensor, entry, err);
}

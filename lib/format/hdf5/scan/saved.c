#include "format/hdf5/scan/saved.h"

#include "format/hdf5/parts.h"
#include "format/hdf5/scan/links.h"
#include "format/hdf5/types.h"

static h5ckpt_status read_rows(struct hc_container *h5, const struct hc_dataset *dataset, enum hc_table table,
                               struct hc_arena *arena, struct hc_index *index, h5ckpt_error **err)
{
    hid_t row_type = hc_hdf5_row_type(table);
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
    if (!status && dataset->shape[0] &&
        H5Dread(dataset->object.id, row_type, H5S_ALL, H5S_ALL, H5P_DEFAULT, rows) < 0)
        status = hc_container_fail(h5, "the index", err);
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
    saved->present = true;
    struct hc_dataset dataset;
    status = hc_dataset_open(h5, address, false, &dataset, err);
    if (!status)
        status = hc_dataset_check_readable(h5, &dataset, err);
    if (!status)
        status = read_rows(h5, &dataset, table, arena, &saved->index, err);
    hc_dataset_close(&dataset);
    return status;
}

static h5ckpt_status read_index(struct hc_saved *saved, struct hc_container *h5, hid_t group,
                                struct hc_arena *arena, h5ckpt_error **err)
{
    h5ckpt_status status = read_table(saved, h5, group, HC_TABLE_SUMMARY, arena, err);
    const struct hc_summary_row *summary = saved->index.rows[HC_TABLE_SUMMARY];
    if (!status)
        status = hc_summary_check_version(summary, err);
    for (enum hc_table table = 0; !status && table < HC_TABLE_SUMMARY; table++)
        status = read_table(saved, h5, group, table, arena, err);
    if (!status && hc_index_checksum(&saved->index) != summary->checksum)
        status = H5CKPT_ERR_CHECKSUM;
    if (!status)
        status = hc_catalog_init(&saved->catalog, HC_OF_FILE, err);
    if (status)
        return status;
    status = hc_index_decode(&saved->index, &saved->catalog, err);
    if (status)
        hc_catalog_free(&saved->catalog);
    saved->intact = !status;
    return status;
}

h5ckpt_status hc_saved_read(struct hc_saved *saved, struct hc_container *h5, h5ckpt_file *file,
                            h5ckpt_error **err)
{
    uint64_t address;
    h5ckpt_status status = hc_link_find(h5, h5->id, HC_INDEX_GROUP, &address, err);
    if (status || address == HC_NO_ADDRESS)
        return status;
    struct hc_object group;
    h5ckpt_error *error = NULL;
    status = hc_object_open(h5, address, false, &group, &error);
    if (!status && group.kind == H5I_GROUP)
        status = read_index(saved, h5, group.id, hc_catalog_arena(&file->catalog), &error);
    hc_hdf5_release(group.id);
    bool fatal = status == H5CKPT_ERR_TOO_NEW || status == H5CKPT_ERR_NOMEM || status == H5CKPT_ERR_IO;
    hc_error_move(fatal ? err : NULL, error);
    return fatal ? status : H5CKPT_OK;
}

void hc_saved_free(struct hc_saved *saved)
{
    hc_part_datasets_free(&saved->part_datasets);
    if (saved->intact)
        hc_catalog_free(&saved->catalog);
}

h5ckpt_status hc_saved_identify(struct hc_saved *saved, h5ckpt_file *file,
                                const struct hc_tree_tensor *tensor, const h5ckpt_entry **entry,
                                h5ckpt_error **err)
{
    if (!saved->intact)
        return hc_fail(err, H5CKPT_ERR_CHECKSUM,
                       "a virtual dataset can be read only by the index, which is missing or damaged");
    if (!saved->parts_open) {
        h5ckpt_status status = hc_parts_open(file, &saved->index, err);
        if (!status)
            status = hc_part_datasets_list(&saved->part_datasets, file, &saved->catalog, err);
        if (status)
            return status;
        saved->parts_open = true;
    }
    return hc_virtual_identify(&saved->part_datasets, tensor, entry, err);
}

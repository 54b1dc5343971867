#include "foreign/keras/shards.h"

#include "base/error.h"
#include "catalog/lookup.h"
#include "foreign/container/flat.h"
#include "foreign/container/weight_map.h"
#include "hdf5/read/scan.h"

#include <stdlib.h>
#include <string.h>

/* Keras writes plain datasets, which are read without libhdf5 once their place is known. */
static h5ckpt_status adopt(h5ckpt_file *file, uint32_t number, const h5ckpt_entry *saved, h5ckpt_error **err)
{
    bool is_plain = !saved->problem && saved->n_pieces <= 1 && saved->dtype != H5CKPT_STRING &&
                    (!saved->size || (saved->n_pieces && !saved->pieces->decoder));
    h5ckpt_entry *entry;
    h5ckpt_status status =
        hc_flat_add(&file->catalog, saved->source_key ? saved->source_key : hc_key_label(saved).text, '/',
                    saved->dtype, saved->rank, saved->shape, &entry, err);
    if (status)
        return status;
    if (!is_plain)
        return hc_entry_set_problem(entry, H5CKPT_ERR_UNSUPPORTED, err,
                                    "it is not stored plain; open %s by itself",
                                    hc_stored_name(file, number));
    struct hc_piece piece = {.file = saved->size ? number : 0,
                             .address = saved->size ? saved->pieces->address : 0};
    return hc_entry_set_piece(entry, piece, err);
}

/* A group without datasets becomes no node, so its attributes go on the root, as in a flat format. */
static h5ckpt_status adopt_text(h5ckpt_file *file, const char *path, struct hc_item item, h5ckpt_error **err)
{
    h5ckpt_node *root = hc_catalog_root(&file->catalog), *node = hc_follow_path(root, path);
    char *name = hc_format("%s%s%s", node ? "" : path, node ? "" : "/", item.name);
    if (!name)
        return hc_nomem(err);
    node = node ? node : root;
    const char *taken = h5ckpt_metadata(node, name);
    h5ckpt_status status = taken ? H5CKPT_OK : hc_node_add_metadata(node, name, item.value, err);
    free(name);
    if (!taken || !strcmp(taken, item.value))
        return status;
    return hc_file_leave_out(file, (struct hc_problem){H5CKPT_ERR_UNSUPPORTED, .node = node}, err,
                             "attribute '%.200s' of /%.400s differs between the shards", item.name, path);
}

static h5ckpt_status adopt_attributes(h5ckpt_file *file, const h5ckpt_file *shard, h5ckpt_error **err)
{
    struct hc_text path = {0};
    h5ckpt_status status = H5CKPT_OK;
    for (size_t id = 0; !status && id < shard->catalog.nodes.count; id++) {
        const h5ckpt_node *node = shard->catalog.nodes.items[id];
        hc_text_clear(&path);
        if (node->metadata.count)
            hc_text_add_path(&path, node);
        for (size_t i = 0; !status && i < node->metadata.count; i++)
            status = path.failed ? hc_nomem(err)
                                 : adopt_text(file, hc_text_string(&path), node->metadata.items[i], err);
    }
    hc_text_free(&path);
    for (size_t i = 0; !status && i < shard->left_out.count; i++) {
        const struct hc_problem *problem = &shard->left_out.items[i];
        status = hc_file_leave_out(file, (struct hc_problem){problem->status}, err, "%s", problem->message);
    }
    return status;
}

static h5ckpt_status read_shard(void *file, struct hc_shard *listed, h5ckpt_error **err)
{
    h5ckpt_file *shard = NULL;
    h5ckpt_status status = hc_file_open_apart(file, listed->number, &shard, err);
    if (!status)
        status = hc_hdf5_scan(shard, NULL, NULL, err);
    if (!status && shard->format != H5CKPT_FORMAT_HDF5)
        status = hc_fail(err, H5CKPT_ERR_FORMAT, "it is a checkpoint of h5ckpt's, not a shard");
    for (size_t i = 0; !status && i < shard->catalog.entries.count; i++)
        status = adopt(file, listed->number, shard->catalog.entries.items[i], err);
    if (!status)
        status = adopt_attributes(file, shard, err);
    h5ckpt_close(shard);
    return status;
}

h5ckpt_status hc_keras_read_shards(const struct hc_probe *probe, h5ckpt_error **err)
{
    h5ckpt_status status = hc_weight_map_read(probe, true, read_shard, probe->file, err);
    return status ? status : hc_catalog_finish(&probe->file->catalog, HC_BREADTH_FIRST_IDS, err);
}

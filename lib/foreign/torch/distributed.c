/* Reads torch.distributed.checkpoint's folders. */
#include "base/error.h"
#include "base/path.h"
#include "foreign/container/flat.h"
#include "foreign/readers.h"
#include "foreign/torch/chunks.h"
#include "foreign/torch/metadata.h"
#include "foreign/torch/tree.h"
#include "storage/storage.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static h5ckpt_status try_sibling(h5ckpt_file *file, uint32_t rank, const char *ending, uint32_t *number,
                                 h5ckpt_error **err)
{
    char name[32];
    snprintf(name, sizeof name, "__%" PRIu32 "%s", rank, ending);
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_file_add_sibling(file, name, number, &error);
    bool is_missing = status == H5CKPT_ERR_CHECKSUM;
    *number = status ? 0 : *number;
    return hc_error_unless(is_missing, status, error, err);
}

/* Saved without collectives, each rank has metadata of its own, and none says how many ranks there were. */
static h5ckpt_status list_other_ranks(struct hc_dcp_listing *listing, h5ckpt_error **err)
{
    for (uint32_t rank = 1, number;; rank++) {
        h5ckpt_status status = try_sibling(listing->file, rank, ".metadata", &number, err);
        if (status)
            return status;
        if (!number) {
            status = try_sibling(listing->file, rank, "_0.distcp", &number, err);
            return status || !number
                       ? status
                       : hc_fail(err, H5CKPT_ERR_CHECKSUM,
                                 "rank %" PRIu32 " wrote data, but its __%" PRIu32 ".metadata is missing",
                                 rank, rank);
        }
        status = hc_dcp_list(listing, number, err);
        if (status) {
            hc_error_prefix(err, "%s", hc_stored_name(listing->file, number));
            return status;
        }
    }
}

static h5ckpt_status add_tensor(h5ckpt_file *file, const struct hc_dcp_item *item, h5ckpt_error **err)
{
    h5ckpt_entry *entry;
    h5ckpt_status status = hc_flat_add(&file->catalog, item->key, '.', hc_torch_dtype(item->type_name),
                                       item->rank, item->shape, &entry, err);
    if (!status)
        status = hc_torch_mark_arrays(entry->node, err);
    if (status)
        return status;
    if (!entry->dtype)
        return hc_entry_set_problem(entry, H5CKPT_ERR_UNSUPPORTED, err, "h5ckpt has no type for %s",
                                    item->type_name);
    size_t count = entry->size ? item->chunks.count : 0;
    status = hc_entry_make_pieces(entry, entry->size ? count : 1, err);
    for (size_t i = 0; !status && i < count; i++) {
        status = hc_piece_set_box(entry, &entry->pieces[i], item->chunks.items[i].box, err);
        if (!status)
            status = hc_chunk_place(entry, &entry->pieces[i], item->chunks.items[i].range, err);
    }
    entry->flags = count > 1 ? HC_SHARDED : 0;
    return status;
}

static h5ckpt_status add_object(struct hc_torch_tree *tree, struct hc_dcp_listing *listing,
                                const struct hc_dcp_item *item, h5ckpt_error **err)
{
    struct hc_torch_archive archive = {tree->file, hc_catalog_arena(&tree->file->catalog)};
    struct hc_member bytes = {0};
    h5ckpt_error *cause = NULL;
    h5ckpt_status fault = item->chunks.count
                              ? hc_member_at(tree->file, item->chunks.items->range, &bytes, &cause)
                              : hc_fail(&cause, H5CKPT_ERR_SHARD_GAP, "the metadata gives it no place");
    /* Items could all name the same large range. */
    h5ckpt_status status = hc_dcp_spend(listing, bytes.size, err);
    if (!status && !fault)
        fault = hc_torch_open(&archive, &bytes, &cause);
    if (status)
        h5ckpt_error_free(cause);
    else
        status = fault ? hc_torch_add_problem(tree, item->key, fault, cause, NULL, err)
                       : hc_torch_add(tree, &archive, item->key, archive.root, err);
    hc_torch_close(&archive);
    return status;
}

h5ckpt_status hc_read_dcp(const struct hc_probe *probe, h5ckpt_error **err)
{
    h5ckpt_file *file = probe->file;
    struct hc_dcp_listing listing = {file};
    struct hc_torch_tree tree = {file};
    const char *path = hc_stored_name(file, 0);
    if (hc_ends_with(path, HC_DCP_DATA_SUFFIX))
        return hc_fail(err, H5CKPT_ERR_FORMAT,
                       "it is one data file of a distributed checkpoint; open its folder");
    h5ckpt_status status = hc_chunks_begin(file, err);
    if (!status)
        status = hc_dcp_list(&listing, 0, err);
    if (!status && !strcmp(path + hc_folder_length(path), HC_DCP_FIRST_RANKS))
        status = list_other_ranks(&listing, err);
    for (size_t i = 0; !status && i < listing.items.count; i++) {
        const struct hc_dcp_item *item = &listing.items.items[i];
        status = item->type_name ? add_tensor(file, item, err) : add_object(&tree, &listing, item, err);
        if (!status && item->has_other_copy)
            status =
                hc_file_leave_out(file, (struct hc_problem){H5CKPT_ERR_UNSUPPORTED}, err,
                                  "several ranks saved '%.200s', perhaps with different values; only the "
                                  "lowest rank's was read, and __N.metadata opens rank N's",
                                  item->key);
    }
    hc_dcp_listing_free(&listing);
    return status ? status : hc_torch_finish(&tree, err);
}

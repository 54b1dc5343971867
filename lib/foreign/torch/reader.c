/* Reads torch.save's files, and Hugging Face's index over several of them. */
#include "base/error.h"
#include "foreign/container/weight_map.h"
#include "foreign/readers.h"
#include "foreign/torch/tree.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static h5ckpt_status read_shard(void *context, struct hc_shard *shard, h5ckpt_error **err)
{
    struct hc_torch_tree *tree = context;
    struct hc_torch_archive archive = {tree->file, hc_catalog_arena(&tree->file->catalog)};
    struct hc_member whole = hc_whole_file(tree->file, shard->number);
    h5ckpt_status status = hc_torch_open(&archive, &whole, err);
    for (size_t i = 0; !status && archive.root->has_pairs && i < archive.root->count; i += 2) {
        const char *key = hc_py_string(archive.root->items[i]);
        bool is_assigned = false;
        if (key && archive.root->items[i]->length <= H5CKPT_MAX_PATH_BYTES)
            status = hc_shard_claim(shard, key, &is_assigned, err);
        if (!status && is_assigned)
            status = hc_torch_add(tree, &archive, key, archive.root->items[i + 1], err);
    }
    hc_torch_close(&archive);
    return status;
}

/* Freezing or tracing turns a module's tensors into constants. They get the names that its code has for them.
 */
static h5ckpt_status add_constants(struct hc_torch_tree *tree, struct hc_torch_archive *archive,
                                   h5ckpt_error **err)
{
    h5ckpt_status status = hc_torch_open_constants(archive, err);
    if (!status && archive->root && !hc_py_is_sequence(archive->root))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "TorchScript's constants are no tuple");
    for (size_t i = 0; !status && hc_py_at(archive->root, i); i++) {
        char key[32];
        snprintf(key, sizeof key, "CONSTANTS.c%zu", i);
        status = hc_torch_add(tree, archive, key, hc_py_at(archive->root, i), err);
    }
    return status;
}

static h5ckpt_status read_single(struct hc_torch_tree *tree, struct hc_zip *zip, h5ckpt_error **err)
{
    struct hc_torch_archive archive = {tree->file, hc_catalog_arena(&tree->file->catalog), .zip = zip};
    struct hc_member whole = hc_whole_file(tree->file, 0);
    h5ckpt_status status = hc_torch_open(&archive, &whole, err);
    if (!status)
        status = hc_torch_add(tree, &archive, NULL, archive.root, err);
    if (!status && hc_torch_is_scripted(archive.root))
        status = add_constants(tree, &archive, err);
    hc_torch_close(&archive);
    return status;
}

h5ckpt_status hc_read_torch(const struct hc_probe *probe, h5ckpt_error **err)
{
    struct hc_torch_tree tree = {probe->file, .is_state_dict = probe->json != NULL};
    h5ckpt_status status = probe->json ? hc_weight_map_read(probe, false, read_shard, &tree, err)
                                       : read_single(&tree, probe->zip, err);
    return status ? status : hc_torch_finish(&tree, err);
}

/* The rows of torch.save's files and of torch.distributed.checkpoint's folders. */
#include "base/error.h"
#include "foreign/container/weight_map.h"
#include "foreign/readers.h"
#include "foreign/torch/archive.h"

#include <string.h>

/* The pickle of a magic number, which protocols from 4 on put into a frame. */
bool hc_torch_is_legacy(const unsigned char *start)
{
    enum { PROTO = 0x80, FRAME = 0x95, FRAME_BYTES = 9 };
    static const char magic[] = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    return start[0] == PROTO &&
           !memcmp(start + 2 + (start[2] == FRAME ? FRAME_BYTES : 0), magic, sizeof magic - 1);
}

static h5ckpt_status recognise(const struct hc_probe *probe, enum hc_likeness *likeness, h5ckpt_error **err)
{
    (void)err;
    *likeness = hc_torch_is_legacy(probe->start) ? HC_CERTAIN : HC_UNLIKE;
    return H5CKPT_OK;
}

#ifdef HC_WITH_JSON
/* An index does not say what its shards are, and their names need not. If the first is out of reach, the
 * reader of safetensors will say so. */
static h5ckpt_status recognise_index(const struct hc_probe *probe, enum hc_likeness *likeness,
                                     h5ckpt_error **err)
{
    const char *name = hc_weight_map_first(probe->json);
    if (!name || hc_ends_with(name, ".safetensors"))
        return H5CKPT_OK;
    unsigned char start[HC_TORCH_START_BYTES];
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_file_peek_at_sibling(probe->file, name, start, sizeof start, &error);
    if (!status && (hc_torch_is_legacy(start) || !memcmp(start, HC_ZIP_MAGIC, strlen(HC_ZIP_MAGIC))))
        *likeness = HC_CERTAIN;
    bool is_ours = status == H5CKPT_ERR_NOMEM || status == H5CKPT_ERR_IO;
    return hc_error_unless(!is_ours, status, error, err);
}
#endif

#ifdef HC_WITH_ZIP
bool hc_torch_find_pickle(const struct hc_zip *zip, size_t *number)
{
    for (*number = 0; *number < hc_zip_count(zip); ++*number) {
        const char *slash = strchr(hc_zip_name(zip, *number), '/');
        if (slash && !strcmp(slash + 1, HC_TORCH_PICKLE))
            return true;
    }
    return false;
}

static bool recognise_zip(const struct hc_zip *zip)
{
    size_t number;
    return hc_torch_find_pickle(zip, &number);
}
#endif

const struct hc_format hc_torch_format = {
    .id = H5CKPT_FORMAT_TORCH,
    .about = {"torch", "PyTorch", "legacy files, and those saved without CRC-32, have no checksums",
              .suffixes = (const char *const[]){".pt", ".pth", ".pth.tar", ".bin.index.json", NULL}},
    .option = "torch",
    .folder_files = (const char *const[]){"pytorch_model.bin", NULL},
    .recognise = recognise,
#ifdef HC_WITH_JSON
    .recognise_json = recognise_index,
    .list_shards = hc_weight_map_list,
#endif
#ifdef HC_WITH_ZIP
    .recognise_zip = recognise_zip,
#endif
#ifdef HC_WITH_TORCH
    .read = hc_read_torch,
#endif
};

/* A pickle whose first class is this module's Metadata; or a data file, so that no chunk in it passes for a
 * whole tensor. */
static h5ckpt_status recognise_distributed(const struct hc_probe *probe, enum hc_likeness *likeness,
                                           h5ckpt_error **err)
{
    enum { LATEST_POSITION = 16 };
    static const char module[] = "torch.distributed.checkpoint.metadata";
    _Static_assert(LATEST_POSITION + sizeof module <= sizeof probe->start, "the name lies within the start");
    (void)err;
    if (hc_ends_with(hc_stored_name(probe->file, 0), HC_DCP_DATA_SUFFIX))
        *likeness = HC_CERTAIN;
    for (size_t at = 1; probe->start[0] == 0x80 && at <= LATEST_POSITION; at++)
        *likeness = memcmp(probe->start + at, module, strlen(module)) != 0 ? *likeness : HC_CERTAIN;
    return H5CKPT_OK;
}

const struct hc_format hc_torch_distributed_format = {
    .id = H5CKPT_FORMAT_TORCH_DISTRIBUTED,
    .about = {"dcp", "torch.distributed.checkpoint", "the metadata and safetensors mode have no checksums",
              .suffixes = (const char *const[]){HC_DCP_DATA_SUFFIX, NULL}},
    .option = "torch",
    .folder_files = (const char *const[]){".metadata", HC_DCP_FIRST_RANKS, NULL},
    .recognise = recognise_distributed,
#ifdef HC_WITH_TORCH
    .read = hc_read_dcp,
#endif
};

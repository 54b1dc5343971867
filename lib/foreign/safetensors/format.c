/* The row of safetensors. */
#include "foreign/container/json_file.h"
#include "foreign/container/weight_map.h"
#include "foreign/readers.h"
#include "foreign/safetensors/types.h"

#include <stdlib.h>
#include <string.h>

/* The format has no magic number, and a tensor may hold a file that has one. So it is certain of a file only
 * where a header fits, and begins as a JSON object does. */
static h5ckpt_status recognise(const struct hc_probe *probe, enum hc_likeness *likeness, h5ckpt_error **err)
{
    (void)err;
    const unsigned char *head = probe->start;
    uint64_t size = hc_stored_size(probe->file, 0), header_size = hc_number_at(head, sizeof header_size);
    /* The data file of a distributed checkpoint is that format's. */
    if (hc_ends_with(hc_stored_name(probe->file, 0), ".distcp"))
        return H5CKPT_OK;
    /* No text has a NUL where the top bytes of the header's length are. */
    if ((!head[7] && !head[6] && head[8] && strchr("{ \t\r\n\xef", head[8])) ||
        (head[8] == '{' && head[7] == 0xff))
        *likeness =
            header_size >= strlen("{}") && header_size <= hc_min(size - sizeof header_size, HC_MAX_JSON_BYTES)
                ? HC_CERTAIN
                : HC_GUESSED;
    return H5CKPT_OK;
}

#ifdef HC_WITH_JSON
#include "foreign/container/json.h"

static h5ckpt_status recognise_index(const struct hc_probe *probe, enum hc_likeness *likeness,
                                     h5ckpt_error **err)
{
    (void)err;
    *likeness = hc_json_member(probe->json, HC_WEIGHT_MAP) ? HC_MARKED : HC_UNLIKE;
    return H5CKPT_OK;
}

static h5ckpt_status list_references(const struct hc_probe *probe, struct hc_references *references,
                                     h5ckpt_error **err)
{
    struct hc_item *members;
    size_t count;
    h5ckpt_status status =
        hc_json_list_members(hc_json_member(probe->json, HC_WEIGHT_MAP), &members, &count, err);
    for (size_t i = 0; !status && i < count; i++) {
        const char *shard = json_string_value(members[i].value);
        /* An index cannot have just any file deleted by calling it a shard. */
        if (shard && hc_ends_with(shard, HC_SAFETENSORS_SUFFIX))
            status = references->add_shard(references->context, shard, err);
    }
    free(members);
    return status;
}
#endif

static const char *const suffixes[] = {HC_SAFETENSORS_SUFFIX, HC_SAFETENSORS_SUFFIX HC_INDEX_SUFFIX, NULL};

const struct hc_format hc_safetensors_format = {
    .id = H5CKPT_FORMAT_SAFETENSORS,
    .about = {"safetensors", "safetensors", "the format has no checksums", true, .suffixes = suffixes,
              .auto_suffixes = suffixes},
    .option = "safetensors",
    .folder_files = (const char *const[]){"model" HC_SAFETENSORS_SUFFIX, NULL},
    .recognise = recognise,
    .json_member = HC_WEIGHT_MAP,
    .json_mark = "\"weight_map\"",
    .json_sign = "a \"weight_map\"",
#ifdef HC_WITH_JSON
    .recognise_json = recognise_index,
    .list_references = list_references,
    .list_shards = hc_weight_map_list,
#endif
#ifdef HC_WITH_SAFETENSORS
    .read = hc_read_safetensors,
    .writer = &hc_safetensors_writer,
#endif
};

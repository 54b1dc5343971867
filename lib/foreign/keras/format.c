/* The row of Keras's own containers. */
#include "foreign/container/weight_map.h"
#include "foreign/container/zip.h"
#include "foreign/keras/shards.h"
#include "foreign/readers.h"

#include <stdlib.h>

#ifdef HC_WITH_JSON
#include "foreign/container/json.h"

static h5ckpt_status recognise_index(const struct hc_probe *probe, enum hc_likeness *likeness,
                                     h5ckpt_error **err)
{
    struct hc_item *groups;
    size_t count;
    h5ckpt_status status =
        hc_json_list_members(hc_json_member(probe->json, HC_WEIGHT_MAP), &groups, &count, err);
    const char *first = !status && count ? hc_weight_map_shard(groups->value, 0) : NULL;
    *likeness = first && hc_ends_with(first, ".weights.h5") ? HC_CERTAIN : HC_UNLIKE;
    free(groups);
    return status;
}
#endif

#ifdef HC_WITH_ZIP
static bool recognise_zip(const struct hc_zip *zip)
{
    size_t number;
    return hc_zip_find(zip, HC_KERAS_WEIGHTS, &number);
}
#endif

const struct hc_format hc_keras_format = {
    .id = H5CKPT_FORMAT_KERAS,
    .about = {"keras", "Keras", "only a .keras archive has a checksum",
              .suffixes = (const char *const[]){".keras", ".weights.json", NULL}},
    .option = "keras",
#ifdef HC_WITH_JSON
    .recognise_json = recognise_index,
    .list_shards = hc_weight_map_list,
#endif
#ifdef HC_WITH_ZIP
    .recognise_zip = recognise_zip,
#endif
#ifdef HC_WITH_KERAS
    .read = hc_read_keras,
#endif
};

/* The row of Keras's own containers. */
#include "foreign/container/weight_map.h"
#include "foreign/container/zip.h"
#include "foreign/keras/shards.h"
#include "foreign/readers.h"

#ifdef HC_WITH_JSON
static h5ckpt_status recognise_index(const struct hc_probe *probe, enum hc_likeness *likeness,
                                     h5ckpt_error **err)
{
    (void)err;
    const char *first = hc_weight_map_first(probe->json);
    *likeness = first && hc_ends_with(first, ".weights.h5") ? HC_CERTAIN : HC_UNLIKE;
    return H5CKPT_OK;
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

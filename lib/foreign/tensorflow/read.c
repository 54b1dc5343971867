/* The two ways to read a bundle: by its object graph, or by its keys alone. */
#include "base/error.h"
#include "foreign/readers.h"
#include "foreign/tensorflow/objects.h"
#include "foreign/tensorflow/string_tensor.h"
#include "foreign/tensorflow/values.h"

#include <stdlib.h>

static const char graph_key[] = "_CHECKPOINTABLE_OBJECT_GRAPH";

static h5ckpt_status read_graph(struct hc_tf_bundle *bundle, const struct hc_tf_record *record, void **graph,
                                h5ckpt_error **err)
{
    const Hc__Tf__Tensor *tensor = record->tensor;
    if (tensor->dtype != HC_TF_STRING || (tensor->n_shape && tensor->shape[0]->n_dimensions))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "it is not one string");
    if (tensor->size > INT32_MAX)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "it has %" PRIu64 " bytes; a protocol buffer's limit is %d",
                       tensor->size, INT32_MAX);
    struct hc_member member;
    char *bytes = NULL;
    h5ckpt_status status = hc_tf_find_string(bundle, record, &member, err);
    if (!status)
        status = hc_member_hold(bundle->file, &member, &bytes, err);
    if (!status)
        status = hc_member_verify(bundle->file, &member, err);
    if (!status)
        status = hc_tf_unpack(bundle, &hc__tf__graph__descriptor, (h5ckpt_bytes){bytes, member.size}, "it",
                              graph, err);
    free(bytes);
    return status;
}

static h5ckpt_status read_by_objects(struct hc_tf_bundle *bundle, struct hc_tf_record *record,
                                     h5ckpt_error **err)
{
    void *graph = NULL;
    record->used = true;
    h5ckpt_status status = read_graph(bundle, record, &graph, err);
    if (status) {
        hc_error_prefix(err, "the object graph");
        return status;
    }
    status = hc_tf_add_objects(bundle, graph, err);
    if (!status)
        status = hc_tf_link_slots(bundle, graph, record->tensor->size, err);
    return status ? status : hc_catalog_finish(&bundle->file->catalog, HC_KEEP_IDS, err);
}

static h5ckpt_status read_by_names(struct hc_tf_bundle *bundle, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < bundle->records.count; i++) {
        if (hc_tf_is_tensor(&bundle->records.items[i]))
            status = hc_tf_add_by_key(bundle, &bundle->records.items[i], err);
    }
    return status ? status : hc_catalog_finish(&bundle->file->catalog, HC_BREADTH_FIRST_IDS, err);
}

h5ckpt_status hc_read_tensorflow(const struct hc_probe *probe, h5ckpt_error **err)
{
    struct hc_tf_bundle bundle;
    h5ckpt_status status = hc_tf_bundle_read(&bundle, probe->file, err);
    if (!status) {
        struct hc_tf_record *graph = hc_tf_find(&bundle, (h5ckpt_bytes){graph_key, sizeof graph_key - 1});
        status = graph ? read_by_objects(&bundle, graph, err) : read_by_names(&bundle, err);
    }
    hc_tf_bundle_free(&bundle);
    return status;
}

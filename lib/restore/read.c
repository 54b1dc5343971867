/* Reading and mapping single tensors, without a graph of the caller's. */
#include "base/dtype.h"
#include "base/error.h"
#include "base/options.h"
#include "catalog/lookup.h"
#include "codec/cast.h"
#include "restore/findings.h"
#include "restore/panels.h"
#include "restore/tensor_cache.h"
#include "transfer/strings.h"

#include <stdlib.h>
#include <string.h>

static h5ckpt_status finish(const struct hc_request *request, h5ckpt_status status, h5ckpt_error **err)
{
    if (status)
        hc_error_prefix(err, "%s", request->file->path);
    return status;
}

static h5ckpt_status begin(struct hc_request *request, h5ckpt_file *file, const char *key,
                           const h5ckpt_restore_options *given, h5ckpt_error **err)
{
    h5ckpt_restore_options options;
    h5ckpt_status status = hc_restore_options_copy(&options, given, err);
    uint32_t flags =
        options.flags & (H5CKPT_ALLOW_CAST | H5CKPT_ALLOW_OVERFLOW | H5CKPT_VERIFY_FIRST | H5CKPT_NO_VERIFY);
    *request =
        (struct hc_request){.file = file, .flags = flags, .progress = hc_progress_of_restore(&options)};
    bool verify = file && !(flags & H5CKPT_NO_VERIFY);
    /* First, since in such a file a missing key or a wrong shape may be damage too. */
    if (!status && verify)
        status = finish(request, hc_catalog_check_verifiable(&file->catalog, err), err);
    if (!status)
        status = h5ckpt_find_tensor(file, key, &request->saved, err);
    return status || !verify ? status : finish(request, hc_entry_check_verifiable(request->saved, err), err);
}

/* Describes the caller's side as a binding in `graph`, and holds it against the saved tensor. */
static h5ckpt_status bind_and_compare(const struct hc_request *request, h5ckpt_graph *graph,
                                      const h5ckpt_tensor *tensor, h5ckpt_entry **bound, h5ckpt_error **err)
{
    if (!graph)
        return hc_nomem(err);
    h5ckpt_node *node =
        h5ckpt_at(h5ckpt_root(graph), "%s",
                  request->saved->node->depth ? hc_node_label(request->saved->node).text : "");
    h5ckpt_bind_tensor(node, request->saved->name, tensor);
    h5ckpt_status status = h5ckpt_graph_status(graph, err);
    h5ckpt_report *report = status ? NULL : hc_array(1, sizeof *report);
    if (!report)
        return status ? status : hc_nomem(err);
    *bound = node->entries.items[0].value;
    if (!hc_compare(report, (struct hc_pair){*bound, request->saved}, request->flags | HC_READS_ONE))
        status = report->out_of_memory
                     ? hc_nomem(err)
                     : hc_fail(err, h5ckpt_report_status(report, 0), "%s", h5ckpt_report_message(report, 0));
    h5ckpt_report_free(report);
    return status;
}

static h5ckpt_status read_bound(struct hc_request *request, const h5ckpt_entry *bound, h5ckpt_error **err)
{
    if (bound->flags & H5CKPT_TENSOR_READ_ONLY)
        return hc_fail(err, H5CKPT_ERR_INVALID, "%s: cannot read into a read-only tensor",
                       hc_key_label(request->saved).text);
    if (bound->dtype == H5CKPT_STRING) {
        const void *elements;
        h5ckpt_status status = hc_tensor_cache_get(request, H5CKPT_STRING, &elements, err);
        return status ? status : hc_strings_store(bound, elements, err);
    }
    struct hc_delivery delivery = {request->saved, bound->pieces->box, bound->pieces->view, bound->dtype};
    struct hc_read_options reading = hc_read_options_of(request->flags, &request->progress);
    request->progress.total = hc_bytes_to_read(&delivery, 1, request->flags);
    h5ckpt_status status = hc_precheck(request->file, &delivery, 1, request->flags, &request->progress, err);
    return status ? status : hc_read_into_views(request->file, &delivery, 1, &reading, err);
}

h5ckpt_status h5ckpt_read_tensor(h5ckpt_file *file, const char *key, const h5ckpt_tensor *into,
                                 const h5ckpt_restore_options *options, h5ckpt_error **err)
{
    struct hc_request request;
    h5ckpt_status status = begin(&request, file, key, options, err);
    if (status)
        return status;
    h5ckpt_graph *graph = h5ckpt_graph_new();
    h5ckpt_entry *bound;
    status = bind_and_compare(&request, graph, into, &bound, err);
    if (!status)
        status = read_bound(&request, bound, err);
    h5ckpt_graph_free(graph);
    return finish(&request, status, err);
}

h5ckpt_status h5ckpt_read(h5ckpt_file *file, const char *key, h5ckpt_dtype dtype, void *data, size_t rank,
                          const uint64_t *shape, h5ckpt_error **err)
{
    h5ckpt_tensor into = hc_plain_tensor(dtype, data, rank, shape);
    return h5ckpt_read_tensor(file, key, &into, NULL, err);
}

h5ckpt_status h5ckpt_map(h5ckpt_file *file, const char *key, h5ckpt_dtype dtype, const void **out,
                         size_t rank, const uint64_t *shape, h5ckpt_error **err)
{
    struct hc_request request;
    if (!out)
        return hc_fail(err, H5CKPT_ERR_INVALID, "h5ckpt_map: `out` is NULL");
    *out = NULL;
    h5ckpt_status status = begin(&request, file, key, NULL, err);
    if (status)
        return status;
    /* The binding is only compared, so any address will do. */
    h5ckpt_tensor expected = hc_plain_tensor(dtype, &request, rank, shape);
    h5ckpt_graph *graph = h5ckpt_graph_new();
    h5ckpt_entry *bound;
    status = bind_and_compare(&request, graph, &expected, &bound, err);
    h5ckpt_graph_free(graph);
    return finish(&request, status ? status : hc_tensor_cache_get(&request, dtype, out, err), err);
}

static h5ckpt_status check_range(const struct hc_request *request, h5ckpt_dtype dtype, const void *data,
                                 uint64_t first, uint64_t count, h5ckpt_error **err)
{
    const h5ckpt_entry *saved = request->saved;
    uint64_t total = h5ckpt_entry_elements(saved);
    h5ckpt_status status = hc_entry_check_readable(saved, err);
    if (status)
        return status;
    if (dtype != saved->dtype && !(request->flags & H5CKPT_ALLOW_CAST && hc_can_cast(saved->dtype, dtype)))
        return hc_fail(err, H5CKPT_ERR_DTYPE, "%s: expected %s, found %s", hc_key_label(saved).text,
                       hc_type_label(dtype, saved->rank, saved->shape).text, hc_entry_type_label(saved).text);
    if (first > total || count > total - first || (count && !data))
        return hc_fail(err, H5CKPT_ERR_INVALID,
                       "%s: cannot read %" PRIu64 " elements from number %" PRIu64 " of %" PRIu64 "%s",
                       hc_key_label(saved).text, count, first, total, data ? "" : " into NULL");
    return H5CKPT_OK;
}

static h5ckpt_status read_range(struct hc_request *request, h5ckpt_dtype dtype, void *data, uint64_t first,
                                uint64_t count, h5ckpt_error **err)
{
    const h5ckpt_entry *saved = request->saved;
    h5ckpt_status status = H5CKPT_OK;
    if (dtype == H5CKPT_STRING) {
        const void *elements;
        status = hc_tensor_cache_get(request, H5CKPT_STRING, &elements, err);
        if (!status && count)
            memcpy(data, (const h5ckpt_bytes *)elements + first, count * sizeof(h5ckpt_bytes));
        return status;
    }
    struct hc_read_options reading = hc_read_options_of(request->flags, &request->progress);
    reading.check_only =
        request->flags & H5CKPT_VERIFY_FIRST || hc_cast_can_fail(saved->dtype, dtype, reading.allow_overflow);
    request->progress.total = count * h5ckpt_dtype_size(saved->dtype) << reading.check_only;
    if (reading.check_only)
        status = hc_transfer_read_run(request->file, saved, hc_whole_of(saved), first, count, dtype, data,
                                      &reading, err);
    reading.check_only = false;
    return status ? status
                  : hc_transfer_read_run(request->file, saved, hc_whole_of(saved), first, count, dtype, data,
                                         &reading, err);
}

h5ckpt_status h5ckpt_read_range(h5ckpt_file *file, const char *key, h5ckpt_dtype dtype, void *data,
                                uint64_t first, uint64_t count, const h5ckpt_restore_options *options,
                                h5ckpt_error **err)
{
    struct hc_request request;
    h5ckpt_status status = begin(&request, file, key, options, err);
    if (status)
        return status;
    status = check_range(&request, dtype, data, first, count, err);
    return finish(&request, status ? status : read_range(&request, dtype, data, first, count, err), err);
}

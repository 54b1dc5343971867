/* Binding the program's memory to a graph's nodes. */
#include "base/dtype.h"
#include "base/error.h"
#include "base/options.h"
#include "catalog/lookup.h"
#include "graph/graph.h"

#include <stdlib.h>
#include <string.h>

enum {
    KEPT_FLAGS =
        H5CKPT_TENSOR_RAGGED | H5CKPT_TENSOR_TIED_BY_USER | H5CKPT_TENSOR_OPTIONAL | H5CKPT_TENSOR_READ_ONLY
};

/* The view of a further shard. */
struct owned_view {
    struct hc_view view;
    uint64_t numbers[];
};

static struct hc_box box_of(const h5ckpt_tensor *tensor)
{
    return tensor->extent ? (struct hc_box){tensor->offset, tensor->extent}
                          : (struct hc_box){hc_origin, tensor->shape};
}

static bool is_shard(const h5ckpt_tensor *tensor)
{
    return tensor->extent && !(tensor->flags & H5CKPT_TENSOR_RAGGED);
}

/* A ragged tensor has a box of its own, so that a team can move it within a longer shape. */
static h5ckpt_status box_rows(h5ckpt_graph *graph, h5ckpt_tensor *tensor, h5ckpt_error **err)
{
    if (!tensor->rank || tensor->dtype == H5CKPT_STRING || tensor->offset || tensor->extent)
        return hc_fail(err, H5CKPT_ERR_INVALID, "a scalar, a string or a shard cannot be ragged");
    tensor->offset = hc_origin;
    tensor->extent = tensor->shape;
    graph->has_ragged = true;
    return H5CKPT_OK;
}

static h5ckpt_status check_shape(const h5ckpt_tensor *tensor, h5ckpt_error **err)
{
    uint64_t bytes;
    if (!h5ckpt_dtype_size(tensor->dtype))
        return hc_fail(err, H5CKPT_ERR_INVALID, "unknown dtype %d", (int)tensor->dtype);
    if (tensor->rank > H5CKPT_MAX_RANK)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "the rank is %" PRIu32 "; the limit is %d", tensor->rank,
                       H5CKPT_MAX_RANK);
    if (tensor->rank && !tensor->shape)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the rank is %" PRIu32 ", but the shape is NULL",
                       tensor->rank);
    if (!hc_shape_bytes(tensor->rank, tensor->shape, h5ckpt_dtype_size(tensor->dtype), &bytes))
        return hc_fail(err, H5CKPT_ERR_INVALID, "the size of %s overflows",
                       hc_type_label(tensor->dtype, tensor->rank, tensor->shape).text);
    if (!tensor->offset != !tensor->extent)
        return hc_fail(err, H5CKPT_ERR_INVALID, "a shard needs both offset and extent");
    if (!hc_box_fits(tensor->rank, box_of(tensor), tensor->shape))
        return hc_fail(err, H5CKPT_ERR_INVALID, "shard %s is out of bounds for shape %s",
                       hc_box_label(tensor->rank, box_of(tensor)).text,
                       hc_shape_label(tensor->rank, tensor->shape).text);
    return H5CKPT_OK;
}

static h5ckpt_status check_device(const h5ckpt_tensor *tensor, h5ckpt_error **err)
{
    if (!tensor->device)
        return tensor->buffer || tensor->address
                   ? hc_fail(err, H5CKPT_ERR_INVALID,
                             "a buffer or an address is given, but the device is NULL")
                   : H5CKPT_OK;
    if (tensor->data || tensor->get || tensor->set)
        return hc_fail(err, H5CKPT_ERR_INVALID, "give either a device or data, get and set, not both");
    if (tensor->dtype == H5CKPT_STRING)
        return hc_fail(err, H5CKPT_ERR_INVALID, "strings cannot lie on a device");
    if (tensor->address > UINT64_MAX - 2 * HC_MAX_TENSOR_BYTES)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the address 0x%" PRIx64 " overflows", tensor->address);
    return H5CKPT_OK;
}

static h5ckpt_status check_memory(const h5ckpt_tensor *tensor, h5ckpt_error **err)
{
    const uint64_t *extent = box_of(tensor).extent;
    bool streamed = tensor->get || tensor->set || tensor->buffer || tensor->address;
    if (tensor->data && streamed)
        return hc_fail(err, H5CKPT_ERR_INVALID, "give either data or get and set, not both");
    if (!hc_shape_elements(tensor->rank, extent))
        return H5CKPT_OK;
    if (!tensor->data && !streamed)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the data of %s is NULL",
                       hc_type_label(tensor->dtype, tensor->rank, tensor->shape).text);
    uint64_t room = HC_MAX_TENSOR_BYTES / h5ckpt_dtype_size(tensor->dtype);
    for (size_t axis = 0; tensor->strides && axis < tensor->rank; axis++) {
        int64_t stride = tensor->strides[axis];
        uint64_t distance = stride < 0 ? 0 - (uint64_t)stride : (uint64_t)stride, span;
        if (streamed && stride < 0)
            return hc_fail(err, H5CKPT_ERR_INVALID, "stride %zu is negative, which %s cannot address", axis,
                           tensor->device ? "a device" : "get and set");
        if (__builtin_mul_overflow(distance, extent[axis] - 1, &span) || span > room)
            return hc_fail(err, H5CKPT_ERR_INVALID, "stride %zu, %" PRId64 ", overflows", axis, stride);
        room -= span;
    }
    return H5CKPT_OK;
}

static h5ckpt_status check_array(const h5ckpt_tensor *tensor, size_t array_size, h5ckpt_error **err)
{
    uint64_t size = hc_shape_elements(tensor->rank, tensor->shape) * h5ckpt_dtype_size(tensor->dtype);
    if (array_size == SIZE_MAX || size == array_size || (tensor->rank && size < array_size))
        return H5CKPT_OK;
    return hc_fail(err, H5CKPT_ERR_INVALID, "%s takes %" PRIu64 " bytes, but the array has %zu; %s",
                   hc_type_label(tensor->dtype, tensor->rank, tensor->shape).text, size, array_size,
                   size < array_size ? "give a shape to bind all of it, or &array[0] to bind one element"
                                     : "give a shape that fits");
}

/* The stride of an axis that is never stepped along is set to the dense one, so that equal views look equal.
 */
static void set_strides(struct hc_view *view, int64_t *strides, const h5ckpt_tensor *tensor)
{
    const uint64_t *extent = box_of(tensor).extent;
    int64_t item_size = (int64_t)h5ckpt_dtype_size(tensor->dtype), dense = item_size;
    bool given = tensor->strides && hc_shape_elements(tensor->rank, extent);
    view->strides = strides;
    view->contiguous = tensor->data != NULL;
    for (size_t axis = tensor->rank; axis-- > 0; dense *= (int64_t)extent[axis]) {
        strides[axis] = given && extent[axis] > 1 ? tensor->strides[axis] * item_size : dense;
        view->contiguous &= strides[axis] == dense;
    }
}

/* A view's numbers are its strides and, for a shard, its offset and extent. */
static size_t count_numbers(const h5ckpt_tensor *tensor)
{
    return (size_t)(tensor->extent ? 3 : 1) * tensor->rank;
}

static void append_piece(struct hc_binding *binding, const h5ckpt_tensor *tensor, struct hc_view *view,
                         uint64_t *numbers)
{
    h5ckpt_entry *entry = &binding->entry;
    size_t rank = tensor->rank;
    *view = (struct hc_view){.data = tensor->data,
                             .allows_gaps = tensor->device || tensor->flags & H5CKPT_TENSOR_SPAN_GAPS,
                             .get = tensor->get,
                             .set = tensor->set,
                             .user = tensor->device ? tensor->buffer : tensor->user,
                             .device = tensor->device,
                             .address = tensor->address};
    set_strides(view, (int64_t *)numbers, tensor);
    struct hc_box box = {hc_origin, binding->shape};
    if (tensor->extent) {
        box.offset = memcpy(numbers + rank, tensor->offset, rank * sizeof(uint64_t));
        box.extent = memcpy(numbers + 2 * rank, tensor->extent, rank * sizeof(uint64_t));
    }
    uint64_t size = hc_shape_elements(rank, box.extent) * h5ckpt_dtype_size(tensor->dtype);
    entry->pieces[entry->n_pieces++] = (struct hc_piece){.box = box, .size = size, .view = view};
}

static bool add_piece(struct hc_binding *binding, const h5ckpt_tensor *tensor)
{
    h5ckpt_entry *entry = &binding->entry;
    struct hc_piece *pieces = binding->piece_capacity ? entry->pieces : NULL;
    if (entry->n_pieces >= binding->piece_capacity &&
        !hc_grow(&pieces, &binding->piece_capacity, entry->n_pieces + 1ULL, sizeof *pieces))
        return false;
    if (entry->pieces == &binding->first_piece)
        pieces[0] = binding->first_piece;
    entry->pieces = pieces;
    struct owned_view *owned = hc_array(1, sizeof *owned + count_numbers(tensor) * sizeof(uint64_t));
    if (owned)
        append_piece(binding, tensor, &owned->view, owned->numbers);
    return owned != NULL;
}

static struct hc_binding *binding_new(h5ckpt_node *node, const char *name, const h5ckpt_tensor *tensor)
{
    size_t shape_size = tensor->rank * sizeof(uint64_t), name_size = strlen(name) + 1;
    size_t n_numbers = tensor->rank + count_numbers(tensor);
    struct hc_binding *binding = hc_array(1, sizeof *binding + n_numbers * sizeof(uint64_t) + name_size);
    if (!binding)
        return NULL;
    if (shape_size)
        memcpy(binding->shape, tensor->shape, shape_size);
    size_t item_size = tensor->dtype == H5CKPT_STRING ? 0 : h5ckpt_dtype_size(tensor->dtype);
    binding->entry =
        (h5ckpt_entry){.name = memcpy(binding->shape + n_numbers, name, name_size),
                       .node = node,
                       .shape = binding->shape,
                       .size = hc_shape_elements(tensor->rank, binding->shape) * item_size,
                       .pieces = &binding->first_piece,
                       .dtype = tensor->dtype,
                       .rank = (uint16_t)tensor->rank,
                       .flags = (tensor->flags & KEPT_FLAGS) | (is_shard(tensor) ? HC_SHARDED : 0)};
    append_piece(binding, tensor, &binding->first_view, binding->shape + tensor->rank);
    return binding;
}

static void retire(h5ckpt_graph *graph, struct hc_binding *binding)
{
    if (binding->entry.dtype == H5CKPT_STRING) {
        h5ckpt_entry *last = graph->strings.items[--graph->strings.count];
        graph->strings.items[binding->string_number] = last;
        hc_binding_of(last)->string_number = binding->string_number;
    }
    hc_binding_free(binding);
}

/* `item` is the earlier binding's, or NULL. */
static bool install(h5ckpt_node *node, struct hc_item *item, const char *name, const h5ckpt_tensor *tensor)
{
    h5ckpt_graph *graph = hc_graph_of(node);
    bool is_string = tensor->dtype == H5CKPT_STRING;
    if (is_string && !HC_RESERVE(&graph->strings, graph->strings.count + 1))
        return false;
    struct hc_binding *binding = binding_new(node, name, tensor);
    if (!binding)
        return false;
    if (item) {
        /* The program may still point into what the earlier binding restored. */
        struct hc_binding *earlier = item->value;
        binding->restored = earlier->restored;
        earlier->restored = NULL;
        binding->mapped_file = earlier->mapped_file;
        binding->release_file = earlier->release_file;
        earlier->mapped_file = NULL;
        retire(graph, earlier);
        *item = (struct hc_item){binding->entry.name, binding};
    } else if (!hc_names_append(&graph->catalog.store, &node->entries, binding->entry.name, binding)) {
        hc_binding_free(binding);
        return false;
    }
    graph->has_shards |= is_shard(tensor);
    if (is_string) {
        binding->string_number = graph->strings.count;
        graph->strings.items[graph->strings.count++] = &binding->entry;
    }
    return true;
}

static h5ckpt_status add_shard(struct hc_binding *binding, const h5ckpt_tensor *tensor, h5ckpt_error **err)
{
    const h5ckpt_entry *entry = &binding->entry;
    if (!is_shard(tensor) || (entry->flags & (HC_SHARDED | H5CKPT_TENSOR_RAGGED)) != HC_SHARDED)
        return hc_fail(err, H5CKPT_ERR_DUPLICATE, "the name is bound already");
    bool same_shape = hc_shape_equal(entry->rank, entry->shape, tensor->rank, tensor->shape);
    if (!same_shape || entry->dtype != tensor->dtype)
        return hc_fail(err, same_shape ? H5CKPT_ERR_DTYPE : H5CKPT_ERR_SHAPE,
                       "this shard is of %s, an earlier one of %s",
                       hc_type_label(tensor->dtype, tensor->rank, tensor->shape).text,
                       hc_entry_type_label(entry).text);
    if ((entry->flags ^ tensor->flags) & KEPT_FLAGS)
        return hc_fail(err, H5CKPT_ERR_INVALID, "this shard's flags differ from an earlier one's");
    if (entry->n_pieces == H5CKPT_MAX_COUNT)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "more than %d shards", H5CKPT_MAX_COUNT);
    return add_piece(binding, tensor) ? H5CKPT_OK : hc_nomem(err);
}

static h5ckpt_status bind(h5ckpt_node *node, const char *name, const h5ckpt_tensor *given, size_t array_size,
                          h5ckpt_error **err)
{
    if (!name || !given)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the %s is NULL", name ? "tensor" : "name");
    h5ckpt_tensor tensor;
    h5ckpt_status status = HC_OPTIONS_COPY(h5ckpt_tensor, user, &tensor, given,
                                           KEPT_FLAGS | H5CKPT_TENSOR_REPLACE | H5CKPT_TENSOR_SPAN_GAPS, err);
    if (!status)
        status = hc_check_name(name, err);
    if (!status && tensor.flags & H5CKPT_TENSOR_RAGGED)
        status = box_rows(hc_graph_of(node), &tensor, err);
    if (!status)
        status = check_shape(&tensor, err);
    if (!status)
        status = check_device(&tensor, err);
    if (!status)
        status = check_memory(&tensor, err);
    if (!status)
        status = check_array(&tensor, array_size, err);
    if (status)
        return status;
    hc_graph_of(node)->has_devices |= tensor.device != NULL;
    struct hc_item *item = hc_names_find(&node->catalog->store, &node->entries, name, SIZE_MAX);
    if (item && !(tensor.flags & H5CKPT_TENSOR_REPLACE))
        return add_shard(item->value, &tensor, err);
    return install(node, item, name, &tensor) ? H5CKPT_OK : hc_nomem(err);
}

static h5ckpt_status bind_and_note(h5ckpt_node *node, const char *name, const h5ckpt_tensor *tensor,
                                   size_t array_size)
{
    h5ckpt_graph *graph = hc_graph_of(node);
    if (!graph)
        return H5CKPT_ERR_INVALID;
    h5ckpt_status status = bind(node, name, tensor, array_size, &graph->error);
    if (status && !graph->status)
        hc_error_prefix(&graph->error, "binding %s",
                        hc_key_label(&(h5ckpt_entry){.name = name ? name : "?", .node = node}).text);
    graph->revision++;
    return hc_graph_note(graph, status);
}

h5ckpt_status h5ckpt_bind_tensor(h5ckpt_node *node, const char *name, const h5ckpt_tensor *tensor)
{
    return bind_and_note(node, name, tensor, SIZE_MAX);
}

h5ckpt_status h5ckpt_bind_sized(h5ckpt_node *node, const char *name, h5ckpt_dtype dtype, void *data,
                                size_t size, size_t rank, const uint64_t *shape)
{
    h5ckpt_tensor tensor = hc_plain_tensor(dtype, data, rank, shape);
    return bind_and_note(node, name, &tensor, size);
}

h5ckpt_status h5ckpt_bind(h5ckpt_node *node, const char *name, h5ckpt_dtype dtype, void *data, size_t rank,
                          const uint64_t *shape)
{
    return h5ckpt_bind_sized(node, name, dtype, data, SIZE_MAX, rank, shape);
}

/* The pointer's own address stands in for the data, so that the view is that of a plain array. */
h5ckpt_status h5ckpt_bind_mapped(h5ckpt_node *node, const char *name, h5ckpt_dtype dtype,
                                 const void **pointer, size_t rank, const uint64_t *shape)
{
    h5ckpt_status status = h5ckpt_bind(node, name, dtype, (void *)pointer, rank, shape);
    if (status || !pointer)
        return status;
    struct hc_view *view = (struct hc_view *)hc_find_entry(node, name, node->entries.count - 1)->pieces->view;
    view->mapped = pointer;
    view->data = NULL;
    hc_graph_of(node)->has_mapped = true;
    return H5CKPT_OK;
}

h5ckpt_status h5ckpt_bind_bytes(h5ckpt_node *node, const char *name, h5ckpt_bytes *value)
{
    return h5ckpt_bind(node, name, H5CKPT_STRING, value, 0, NULL);
}

h5ckpt_status h5ckpt_unbind(h5ckpt_node *node, const char *name)
{
    h5ckpt_graph *graph = hc_graph_of(node);
    if (!graph)
        return H5CKPT_ERR_INVALID;
    struct hc_item *item = name ? hc_names_find(&graph->catalog.store, &node->entries, name, SIZE_MAX) : NULL;
    if (!item)
        return H5CKPT_ERR_NOT_FOUND;
    struct hc_binding *binding = item->value;
    if (binding->restored && !HC_APPEND(&graph->owned, binding->restored))
        return hc_graph_note(graph, hc_nomem(&graph->error));
    binding->restored = NULL;
    hc_names_remove(&node->entries, item);
    retire(graph, binding);
    graph->revision++;
    return H5CKPT_OK;
}

#include "foreign/tensorflow/bundle.h"

#include "base/error.h"
#include "foreign/tensorflow/table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUNDLE_VERSION = 1,
    V1_HEADER_TAG = 0x0a /* the single-file format has the same table, and a message as its first field */
};

struct allocation {
    struct hc_arena *arena;
    bool failed;
};

static void *allocate(void *context, size_t size)
{
    struct allocation *allocation = context;
    void *memory = hc_arena_array(allocation->arena, size, 1);
    allocation->failed |= !memory;
    return memory;
}

static void leave_to_arena(void *context, void *memory)
{
    (void)context;
    (void)memory;
}

h5ckpt_status hc_tf_unpack(struct hc_tf_bundle *bundle, const ProtobufCMessageDescriptor *type,
                           h5ckpt_bytes bytes, const char *what, void **message, h5ckpt_error **err)
{
    struct allocation allocation = {&bundle->arena, false};
    ProtobufCAllocator allocator = {allocate, leave_to_arena, &allocation};
    *message = protobuf_c_message_unpack(type, &allocator, bytes.size, bytes.data);
    if (allocation.failed)
        return hc_nomem(err);
    return *message ? H5CKPT_OK
                    : hc_fail(err, H5CKPT_ERR_FORMAT, "%s is not a well-formed protocol buffer", what);
}

static h5ckpt_status read_header(struct hc_tf_bundle *bundle, h5ckpt_bytes value, h5ckpt_error **err)
{
    if (value.size && *(const char *)value.data == V1_HEADER_TAG)
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                       "this is TensorFlow's V1 single-file format; load and save it with a current "
                       "TensorFlow");
    void *message;
    h5ckpt_status status =
        hc_tf_unpack(bundle, &hc__tf__header__descriptor, value, "the index's header", &message, err);
    if (status)
        return status;
    const Hc__Tf__Header *header = bundle->header = message;
    if (header->n_version && header->version[0]->min_consumer > BUNDLE_VERSION)
        return hc_fail(err, H5CKPT_ERR_TOO_NEW,
                       "it needs a reader of TensorFlow's bundle version %" PRId32 "; this one reads %d",
                       header->version[0]->min_consumer, BUNDLE_VERSION);
    if (header->endianness > 1)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the index has the unknown byte order %" PRIu32,
                       header->endianness);
    bundle->big_endian = header->endianness == 1;
    return H5CKPT_OK;
}

static h5ckpt_status add_row(void *context, h5ckpt_bytes key, h5ckpt_bytes value, h5ckpt_error **err)
{
    struct hc_tf_bundle *bundle = context;
    if (!bundle->header)
        return key.size ? hc_fail(err, H5CKPT_ERR_FORMAT, "the index does not begin with a header")
                        : read_header(bundle, value, err);
    size_t count = bundle->records.count;
    if (!key.size || (count && hc_bytes_order(bundle->records.items[count - 1].key, key) >= 0))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the index's key '%.200s' is repeated or out of order",
                       (const char *)key.data);
    void *tensor;
    h5ckpt_status status =
        hc_tf_unpack(bundle, &hc__tf__tensor__descriptor, value, "its record", &tensor, err);
    if (status) {
        hc_error_prefix(err, "%.200s", (const char *)key.data);
        return status;
    }
    struct hc_tf_record record = {{hc_arena_text(&bundle->arena, key.data, key.size), key.size}, tensor};
    return record.key.data && HC_APPEND(&bundle->records, record) ? H5CKPT_OK : hc_nomem(err);
}

static h5ckpt_status open_data_file(struct hc_tf_bundle *bundle, uint32_t shard, h5ckpt_error **err)
{
    char ending[40];
    snprintf(ending, sizeof ending, ".data-%05" PRIu32 "-of-%05" PRIu32, shard, bundle->header->num_shards);
    uint32_t number;
    h5ckpt_status status = hc_file_add_namesake(bundle->file, ".index", ending, &number, err);
    if (!status)
        bundle->unscanned_bytes += hc_stored_size(bundle->file, number);
    return status;
}

static h5ckpt_status place_record(struct hc_tf_bundle *bundle, struct hc_map *opened,
                                  struct hc_tf_record *record, h5ckpt_error **err)
{
    uint32_t shard = record->tensor->shard;
    if (shard >= bundle->header->num_shards)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "'%.200s' lies in data file %" PRIu32 " of %" PRIu32,
                       (const char *)record->key.data, shard, bundle->header->num_shards);
    size_t number = hc_stored_count(bundle->file);
    h5ckpt_status status = H5CKPT_OK;
    if (!hc_map_find(opened, &shard, sizeof shard, &number))
        status = hc_map_add(opened, &shard, sizeof shard, number) ? open_data_file(bundle, shard, err)
                                                                  : hc_nomem(err);
    record->file = (uint32_t)number;
    return status;
}

h5ckpt_status hc_tf_bundle_read(struct hc_tf_bundle *bundle, h5ckpt_file *file, h5ckpt_error **err)
{
    *bundle = (struct hc_tf_bundle){.file = file};
    h5ckpt_status status = hc_table_read(file, add_row, bundle, err);
    if (!status && !bundle->header)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the index is empty: it has no header");
    /* As in TensorFlow, a data file that holds nothing need not exist. */
    struct hc_map opened = {0};
    for (size_t i = 0; !status && i < bundle->records.count; i++) {
        if (bundle->records.items[i].tensor->size)
            status = place_record(bundle, &opened, &bundle->records.items[i], err);
    }
    hc_map_free(&opened);
    return status;
}

void hc_tf_bundle_free(struct hc_tf_bundle *bundle)
{
    hc_arena_free(&bundle->arena);
    free(bundle->records.items);
}

static int compare_with_record(const void *key, const void *record)
{
    return hc_bytes_order(*(const h5ckpt_bytes *)key, ((const struct hc_tf_record *)record)->key);
}

struct hc_tf_record *hc_tf_find(const struct hc_tf_bundle *bundle, h5ckpt_bytes key)
{
    if (!bundle->records.count)
        return NULL;
    return bsearch(&key, bundle->records.items, bundle->records.count, sizeof *bundle->records.items,
                   compare_with_record);
}

bool hc_tf_is_tensor(const struct hc_tf_record *record)
{
    return *(const char *)record->key.data != '\0';
}

h5ckpt_status hc_tf_shape_of(const struct hc_tf_record *record, struct hc_tf_shape *shape, h5ckpt_error **err)
{
    const Hc__Tf__Tensor *tensor = record->tensor;
    shape->rank = tensor->n_shape ? tensor->shape[0]->n_dimensions : 0;
    if (tensor->n_shape > 1)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "it has %zu shapes", tensor->n_shape);
    if (shape->rank > H5CKPT_MAX_RANK)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "it has rank %zu; the limit is %d", shape->rank,
                       H5CKPT_MAX_RANK);
    for (size_t axis = 0; axis < shape->rank; axis++)
        shape->sizes[axis] = tensor->shape[0]->dimensions[axis]->size;
    return H5CKPT_OK;
}

h5ckpt_status hc_tf_member_of(const struct hc_tf_bundle *bundle, const struct hc_tf_record *record,
                              struct hc_member *member, h5ckpt_error **err)
{
    const Hc__Tf__Tensor *tensor = record->tensor;
    struct hc_range range = {record->file, HC_STORED, tensor->size ? tensor->offset : 0, tensor->size};
    h5ckpt_status status = hc_member_at(bundle->file, range, member, err);
    member->crc = (struct hc_expected_crc32){0, hc_crc_unmask(tensor->masked_crc), true};
    member->has_crc = true;
    return status;
}

char *hc_tf_text(struct hc_tf_bundle *bundle, h5ckpt_bytes bytes)
{
    const char *from = bytes.data;
    size_t length = bytes.size;
    for (size_t i = 0; i < bytes.size; i++)
        length += !from[i];
    char *text = hc_arena_array(&bundle->arena, length + 1, 1), *to = text;
    for (size_t i = 0; text && i < bytes.size; i++) {
        if (from[i]) {
            *to++ = from[i];
        } else {
            *to++ = '\\';
            *to++ = '0';
        }
    }
    return text;
}

const char *hc_tf_free_name(struct hc_tf_bundle *bundle, const struct hc_names *list, const char *name)
{
    struct hc_name_store *store = &bundle->file->catalog.store;
    const char *numbered = name;
    /* One count for the whole file, so that many equal names do not each try the numbers before theirs. */
    while (numbered && hc_names_find(store, list, numbered, SIZE_MAX))
        numbered = hc_arena_format(&bundle->arena, "%s~%zu", name, ++bundle->n_renamed);
    return numbered;
}

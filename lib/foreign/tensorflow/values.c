#include "foreign/tensorflow/values.h"

#include "base/dtype.h"
#include "base/error.h"
#include "foreign/container/array.h"
#include "foreign/container/flat.h"
#include "foreign/tensorflow/string_tensor.h"

/* By TensorFlow's numbers. */
static const struct type {
    h5ckpt_dtype dtype;
    const char *name; /* of a type that we lack */
} types[] = {
    [1] = {H5CKPT_F32},
    [2] = {H5CKPT_F64},
    [3] = {H5CKPT_I32},
    [4] = {H5CKPT_U8},
    [5] = {H5CKPT_I16},
    [6] = {H5CKPT_I8},
    [HC_TF_STRING] = {H5CKPT_STRING},
    [8] = {H5CKPT_C64},
    [9] = {H5CKPT_I64},
    [10] = {H5CKPT_BOOL},
    [11] = {.name = "qint8"},
    [12] = {.name = "quint8"},
    [13] = {.name = "qint32"},
    [14] = {H5CKPT_BF16},
    [15] = {.name = "qint16"},
    [16] = {.name = "quint16"},
    [17] = {H5CKPT_U16},
    [18] = {H5CKPT_C128},
    [19] = {H5CKPT_F16},
    [20] = {.name = "resource"},
    [21] = {.name = "variant"},
    [22] = {H5CKPT_U32},
    [23] = {H5CKPT_U64},
    [24] = {H5CKPT_F8E5M2},
    [25] = {H5CKPT_F8E4M3},
    [26] = {H5CKPT_F8E4M3FNUZ},
    [27] = {.name = "float8_e4m3b11fnuz"},
    [28] = {H5CKPT_F8E5M2FNUZ},
    [29] = {.name = "int4"},
    [30] = {.name = "uint4"},
};

static struct type type_of(const struct hc_tf_record *record)
{
    return types[record->tensor->dtype < HC_COUNT(types) ? record->tensor->dtype : 0];
}

static h5ckpt_status place_piece(const struct hc_tf_bundle *bundle, const h5ckpt_entry *entry,
                                 const struct hc_tf_record *record, struct hc_piece *piece,
                                 h5ckpt_error **err)
{
    if (record->tensor->size != piece->size)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "%s takes %" PRIu64 " bytes, but %" PRIu64 " are stored",
                       hc_type_label(entry->dtype, entry->rank, piece->box.extent).text, piece->size,
                       record->tensor->size);
    struct hc_member *member = hc_arena_array(hc_catalog_arena(entry->node->catalog), 1, sizeof *member);
    h5ckpt_status status = member ? hc_tf_member_of(bundle, record, member, err) : hc_nomem(err);
    struct hc_stored_array array = {
        member, 0, entry->dtype, entry->rank, piece->box.extent, NULL, bundle->big_endian};
    return status ? status : hc_array_place_piece(entry, piece, &array, err);
}

static h5ckpt_status place(struct hc_tf_bundle *bundle, const struct hc_tf_record *record,
                           h5ckpt_entry *entry, h5ckpt_error **err)
{
    const char *name = type_of(record).name;
    if (!entry->dtype)
        return hc_entry_set_problem(entry, H5CKPT_ERR_UNSUPPORTED, err,
                                    "h5ckpt lacks TensorFlow's type %" PRIu32 " (%s)", record->tensor->dtype,
                                    name ? name : "unknown");
    struct hc_tf_slices slices;
    h5ckpt_status status = hc_tf_slices_of(bundle, record, entry, &slices, err);
    if (status)
        return status;
    if (entry->dtype == H5CKPT_STRING)
        return hc_tf_place_strings(bundle, entry, slices, err);
    bool is_sliced = record->tensor->n_slices;
    entry->flags |= is_sliced ? HC_SHARDED : 0;
    status = hc_entry_make_pieces(entry, slices.count, err);
    for (size_t i = 0; !status && i < slices.count; i++) {
        if (is_sliced)
            status = hc_piece_set_box(entry, &entry->pieces[i], slices.items[i].box, err);
        if (!status)
            status = place_piece(bundle, entry, slices.items[i].record, &entry->pieces[i], err);
    }
    return status;
}

/* Damage in a data file spoils one tensor only. So do slices that do not tile it: a task may save just its
 * own. */
static h5ckpt_status fill(struct hc_tf_bundle *bundle, struct hc_tf_record *record, h5ckpt_entry *entry,
                          h5ckpt_error **err)
{
    record->used = true;
    record->entry = entry;
    h5ckpt_error *cause = NULL;
    h5ckpt_status status = place(bundle, record, entry, &cause);
    if (status != H5CKPT_ERR_CHECKSUM && status != H5CKPT_ERR_SHARD_GAP &&
        status != H5CKPT_ERR_SHARD_OVERLAP) {
        hc_error_move(err, cause);
        return status;
    }
    entry->n_pieces = 0;
    entry->flags = 0;
    status = hc_entry_set_problem(entry, status, err, "%s", h5ckpt_error_message(cause));
    h5ckpt_error_free(cause);
    return status;
}

static void tie(h5ckpt_entry *entry, const h5ckpt_entry *first)
{
    entry->same_as = first->problem ? NULL : first;
    entry->source_key = first->source_key;
    entry->size = first->size;
    entry->flags = first->flags;
    entry->problem = first->problem;
}

static h5ckpt_status add_to_node(struct hc_tf_bundle *bundle, struct hc_tf_record *record, h5ckpt_node *node,
                                 const char *name, h5ckpt_error **err)
{
    struct hc_tf_shape shape;
    h5ckpt_entry *entry = NULL;
    name = hc_tf_free_name(bundle, &node->entries, name);
    h5ckpt_status status = name ? hc_tf_shape_of(record, &shape, err) : hc_nomem(err);
    if (!status)
        status = hc_entry_add(node, name, type_of(record).dtype, shape.rank, shape.sizes, &entry, err);
    if (status)
        return status;
    if (record->entry) {
        tie(entry, record->entry);
        return H5CKPT_OK;
    }
    const char *key = hc_tf_text(bundle, record->key);
    entry->source_key = key ? hc_arena_string(hc_catalog_arena(node->catalog), key) : NULL;
    return entry->source_key ? fill(bundle, record, entry, err) : hc_nomem(err);
}

static h5ckpt_status name_in_error(h5ckpt_status status, const struct hc_tf_record *record,
                                   h5ckpt_error **err)
{
    if (status)
        hc_error_prefix(err, "%.200s", (const char *)record->key.data);
    return status;
}

h5ckpt_status hc_tf_add_tensor(struct hc_tf_bundle *bundle, struct hc_tf_record *record, h5ckpt_node *node,
                               const char *name, h5ckpt_error **err)
{
    return name_in_error(add_to_node(bundle, record, node, name, err), record, err);
}

h5ckpt_status hc_tf_add_by_key(struct hc_tf_bundle *bundle, struct hc_tf_record *record, h5ckpt_error **err)
{
    struct hc_tf_shape shape;
    h5ckpt_entry *entry = NULL;
    const char *key = hc_tf_text(bundle, record->key);
    h5ckpt_status status = key ? hc_tf_shape_of(record, &shape, err) : hc_nomem(err);
    if (!status)
        status = hc_flat_add(&bundle->file->catalog, key, '/', type_of(record).dtype, shape.rank, shape.sizes,
                             &entry, err);
    return name_in_error(status ? status : fill(bundle, record, entry, err), record, err);
}

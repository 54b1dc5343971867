#include "hdf5/build/datasets.h"

#include "base/dtype.h"
#include "hdf5/build/mappings.h"
#include "hdf5/types.h"

/* Owned by the builder, until the next call. */
static hid_t type_of(struct hc_builder *builder, const struct hc_dataset_role *role)
{
    const h5ckpt_entry *entry = role->entry;
    if (!(entry->flags & HC_TEXT))
        return hc_build_type(builder, role->is_lengths ? H5CKPT_U64 : entry->dtype);
    hc_build_close(builder, builder->text_type);
    return builder->text_type = hc_built(builder, hc_hdf5_text_type(entry->size), entry->name);
}

/* Creates a dataset over `count` pieces: one piece, or several chunks. */
static hid_t build_stored(struct hc_builder *builder, struct hc_new_dataset new, const struct hc_share *share,
                          const struct hc_piece *pieces, size_t count)
{
    return count && pieces->chunk ? hc_build_chunked(builder, new, pieces, count)
                                  : hc_build_dataset(builder, new, share->address, share->size);
}

void hc_build_piece(struct hc_builder *builder, struct hc_placed placed)
{
    for (int is_lengths = hc_entry_lengths_size(placed.entry) > 0; is_lengths >= 0; is_lengths--) {
        struct hc_dataset_role role = hc_role_of(placed.entry, is_lengths);
        struct hc_share share;
        hc_share_of(&role, placed.piece, &share);
        if (!share.size)
            continue;
        struct hc_piece_name name = hc_name_in_part(placed.piece, is_lengths);
        struct hc_new_dataset new = {builder->file.id, name.text, type_of(builder, &role), role.rank,
                                     share.box.extent};
        hc_build_close(builder, build_stored(builder, new, &share, placed.piece, 1));
    }
}

/* What tools show where a part is missing: a NaN, or else the least signed or the greatest unsigned integer.
 * Gives false for a type in which no value would stand out. */
static bool missing_value_of(const struct hc_dataset_role *role, uint64_t value[2])
{
    static const uint64_t nans[HC_LAST_DTYPE + 1] = {[H5CKPT_F8E4M3FNUZ] = 0x80,
                                                     [H5CKPT_F8E5M2FNUZ] = 0x80,
                                                     [H5CKPT_F8E5M2] = 0x7e,
                                                     [H5CKPT_F16] = 0x7e00,
                                                     [H5CKPT_BF16] = 0x7fc0,
                                                     [H5CKPT_F32] = 0x7fc00000,
                                                     [H5CKPT_C64] = 0x7fc000007fc00000,
                                                     [H5CKPT_F64] = 0x7ff8000000000000,
                                                     [H5CKPT_C128] = 0x7ff8000000000000};
    h5ckpt_dtype dtype = role->entry->dtype;
    /* The other 8-bit floats appear as u8, and its greatest value is their NaN. */
    value[0] = value[1] = nans[dtype]                 ? nans[dtype]
                          : hc_dtype_is_signed(dtype) ? UINT64_C(1) << (8 * h5ckpt_dtype_size(dtype) - 1)
                                                      : UINT64_MAX;
    return dtype != H5CKPT_BOOL && !(role->entry->flags & HC_TEXT);
}

static hid_t build_virtual(struct hc_builder *builder, struct hc_new_dataset new,
                           const struct hc_dataset_role *role, const struct hc_part_row *parts)
{
    struct hc_text blank = {0};
    uint64_t missing[2];
    if (!builder->status)
        builder->status = hc_blank_add(builder->file.image, role, parts, &blank, builder->err);
    hid_t dataset =
        hc_build_virtual(builder, new, blank.data, missing_value_of(role, missing) ? missing : NULL);
    hc_text_free(&blank);
    return dataset;
}

static hid_t build_role(struct hc_builder *builder, hid_t parent, const char *name, const h5ckpt_entry *entry,
                        bool is_lengths, const struct hc_part_row *parts)
{
    struct hc_dataset_role role = hc_role_of(entry, is_lengths);
    struct hc_new_dataset new = {parent, name, type_of(builder, &role), role.rank, role.shape};
    size_t count = hc_shape_elements(role.rank, role.shape) ? entry->n_pieces : 0;
    if (count && entry->pieces->file)
        return build_virtual(builder, new, &role, parts);
    struct hc_share share = {0};
    if (count)
        hc_share_of(&role, entry->pieces, &share);
    return build_stored(builder, new, &share, entry->pieces, count);
}

void hc_build_tensor(struct hc_builder *builder, hid_t parent, const char *name, const h5ckpt_entry *entry,
                     const struct hc_part_row *parts)
{
    hid_t object;
    if (entry->dtype == H5CKPT_STRING && entry->rank) {
        object = hc_build_group(builder, parent, name);
        hc_build_close(builder, build_role(builder, object, HC_LENGTHS_DATASET, entry, true, parts));
        hc_build_close(builder, build_role(builder, object, HC_BYTES_DATASET, entry, false, parts));
    } else {
        object = build_role(builder, parent, name, entry, false, parts);
    }
    if (hc_hdf5_lacks_float(entry->dtype) || (entry->dtype == H5CKPT_STRING && !(entry->flags & HC_TEXT)))
        hc_build_text_attribute(builder, object, HC_DTYPE_ATTRIBUTE, h5ckpt_dtype_name(entry->dtype));
    hc_build_close(builder, object);
}

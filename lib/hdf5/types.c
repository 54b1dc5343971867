#include "hdf5/types.h"

#include "base/dtype.h"

#include <string.h>

static hid_t checked(hid_t type, bool succeeded)
{
    if (succeeded)
        return type;
    hc_hdf5_release(type);
    return H5I_INVALID_HID;
}

static hid_t small_float(size_t exponent_bits, size_t mantissa_bits)
{
    size_t sign = exponent_bits + mantissa_bits;
    hid_t type = H5Tcopy(H5T_IEEE_F32LE);
    return checked(type, H5Tset_fields(type, sign, mantissa_bits, exponent_bits, 0, mantissa_bits) >= 0 &&
                             H5Tset_precision(type, sign + 1) >= 0 &&
                             H5Tset_size(type, (sign + 1) / 8) >= 0 &&
                             H5Tset_ebias(type, ((size_t)1 << (exponent_bits - 1)) - 1) >= 0);
}

static hid_t boolean(void)
{
    hid_t type = H5Tenum_create(H5T_STD_I8LE);
    return checked(type, H5Tenum_insert(type, "FALSE", &(int8_t){0}) >= 0 &&
                             H5Tenum_insert(type, "TRUE", &(int8_t){1}) >= 0);
}

static hid_t complex_of(hid_t component, size_t size)
{
    hid_t type = H5Tcreate(H5T_COMPOUND, 2 * size);
    return checked(type,
                   H5Tinsert(type, "r", 0, component) >= 0 && H5Tinsert(type, "i", size, component) >= 0);
}

hid_t hc_hdf5_type(h5ckpt_dtype dtype)
{
    switch (dtype) {
    case H5CKPT_BOOL:
        return boolean();
    case H5CKPT_F8E5M2:
        return small_float(5, 2);
    case H5CKPT_F16:
        return small_float(5, 10);
    case H5CKPT_BF16:
        return small_float(8, 7);
    case H5CKPT_C64:
        return complex_of(H5T_IEEE_F32LE, sizeof(float));
    case H5CKPT_C128:
        return complex_of(H5T_IEEE_F64LE, sizeof(double));
    default:
        break;
    }
    const hid_t predefined[HC_LAST_DTYPE + 1] = {
        [H5CKPT_I8] = H5T_STD_I8LE,   [H5CKPT_I16] = H5T_STD_I16LE,  [H5CKPT_I32] = H5T_STD_I32LE,
        [H5CKPT_I64] = H5T_STD_I64LE, [H5CKPT_U16] = H5T_STD_U16LE,  [H5CKPT_U32] = H5T_STD_U32LE,
        [H5CKPT_U64] = H5T_STD_U64LE, [H5CKPT_F32] = H5T_IEEE_F32LE, [H5CKPT_F64] = H5T_IEEE_F64LE};
    return H5Tcopy(predefined[dtype] ? predefined[dtype] : H5T_STD_U8LE);
}

bool hc_hdf5_lacks_float(h5ckpt_dtype dtype)
{
    return dtype == H5CKPT_F8E4M3 || (dtype >= H5CKPT_F8E4M3FNUZ && dtype <= H5CKPT_F4E2M1X2);
}

hid_t hc_hdf5_text_type(size_t size)
{
    hid_t type = H5Tcopy(H5T_C_S1);
    return checked(type, H5Tset_size(type, size) >= 0 && H5Tset_cset(type, H5T_CSET_UTF8) >= 0 &&
                             H5Tset_strpad(type, H5T_STR_NULLPAD) >= 0);
}

/* A reader compares this type with its own, so it names only the dtypes that the features allow. */
static hid_t dtype_enum(uint64_t features)
{
    uint8_t last = features & HC_FEATURE_SMALL_FLOATS ? H5CKPT_F4E2M1X2 : H5CKPT_STRING;
    hid_t type = H5Tenum_create(H5T_STD_U8LE);
    bool succeeded = true;
    for (uint8_t dtype = H5CKPT_BOOL; succeeded && dtype <= last; dtype++)
        succeeded = H5Tenum_insert(type, h5ckpt_dtype_name(dtype), &dtype) >= 0;
    return checked(type, succeeded);
}

/* H5CKPT_STRING stands for fixed text, and H5CKPT_DTYPE_NONE for the enum of dtypes. */
static const struct column {
    enum hc_table table;
    h5ckpt_dtype dtype;
    const char *name;
    size_t offset, size;
} columns[] = {
#define COLUMN(table, row, field, dtype)                                                                     \
    {                                                                                                        \
        HC_TABLE_##table, H5CKPT_##dtype, #field, offsetof(struct hc_##row##_row, field),                    \
            sizeof(((struct hc_##row##_row *)0)->field)                                                      \
    }
    COLUMN(NODES, node, id, U32),
    COLUMN(NODES, node, children, U32),
    COLUMN(NODES, node, tensors, U32),
    COLUMN(NODES, node, metadata, U32),
    COLUMN(EDGES, edge, parent, U32),
    COLUMN(EDGES, edge, child, U32),
    COLUMN(EDGES, edge, name, STRING),
    COLUMN(TENSORS, tensor, node, U32),
    COLUMN(TENSORS, tensor, same_as, U32),
    COLUMN(TENSORS, tensor, pieces, U32),
    COLUMN(TENSORS, tensor, dtype, DTYPE_NONE),
    COLUMN(TENSORS, tensor, rank, U8),
    COLUMN(TENSORS, tensor, flags, U16),
    COLUMN(TENSORS, tensor, size, U64),
    COLUMN(TENSORS, tensor, name, STRING),
    COLUMN(PIECES, piece, tensor, U32),
    COLUMN(PIECES, piece, file, U32),
    COLUMN(PIECES, piece, address, U64),
    COLUMN(PIECES, piece, size, U64),
    COLUMN(PARTS, part, size, U64),
    COLUMN(PARTS, part, name, STRING),
    COLUMN(SUMMARY, summary, version, U32),
    COLUMN(SUMMARY, summary, flags, U32),
    COLUMN(SUMMARY, summary, features, U64),
    COLUMN(SUMMARY, summary, step, I64),
    COLUMN(SUMMARY, summary, metric, F64),
    COLUMN(SUMMARY, summary, checksum, U64),
#undef COLUMN
};

static hid_t column_type(const struct column *column, uint64_t features)
{
    if (column->dtype == H5CKPT_STRING)
        return hc_hdf5_text_type(column->size);
    return column->dtype ? hc_hdf5_type(column->dtype) : dtype_enum(features);
}

hid_t hc_hdf5_row_type(enum hc_table table, uint64_t features)
{
    if (table == HC_TABLE_DIMS || table == HC_TABLE_CHECKSUMS || table == HC_TABLE_TEXT)
        return hc_hdf5_type(table == HC_TABLE_TEXT ? H5CKPT_U8 : H5CKPT_U64);
    hid_t type = H5Tcreate(H5T_COMPOUND, hc_row_size(table));
    bool succeeded = true;
    for (const struct column *column = columns; succeeded && column < columns + HC_COUNT(columns); column++) {
        if (column->table != table)
            continue;
        hid_t member = column_type(column, features);
        succeeded = H5Tinsert(type, column->name, column->offset, member) >= 0;
        hc_hdf5_release(member);
    }
    return checked(type, succeeded);
}

void hc_attribute_name(const char *metadata_name, struct hc_text *attribute_name)
{
    bool reserved = metadata_name[0] == '.' || !strcmp(metadata_name, HC_NODE_ID_ATTRIBUTE);
    hc_text_clear(attribute_name);
    hc_text_printf(attribute_name, "%s%s", reserved ? "." : "", *metadata_name ? metadata_name : ".E");
}

const char *hc_metadata_name(const char *attribute_name)
{
    if (!strcmp(attribute_name, ".E"))
        return "";
    bool escaped = !strncmp(attribute_name, "..", 2) || !strcmp(attribute_name, "." HC_NODE_ID_ATTRIBUTE);
    return attribute_name + escaped;
}

#include "hdf5/read/type_message.h"

#include "hdf5/read/heap.h"

#include <stdlib.h>

/* The classes have H5T_class_t's numbers, which lacks the last before 2.0. */
enum { COMPLEX_CLASS = 11, MOST_NESTING = 64, VLEN_STRING = 1, NEW_REFERENCES_VERSION = 4 };
enum { LATEST_VERSION = H5_VERSION_GE(2, 0, 0) ? 5 : H5_VERSION_GE(1, 12, 0) ? 4 : 3 };

struct member {
    uint64_t offset, end;
};

/* A type whose inner types are being read. */
struct type_level {
    unsigned class, version, flags;
    uint64_t size;
    uint64_t n_inner;         /* that are still to come */
    uint64_t offset, repeats; /* of the one that comes next */
    size_t first_member;
};

struct parser {
    struct hc_fields fields;
    struct type_level levels[MOST_NESTING];
    size_t depth;
    HC_VECTOR(struct member) members; /* of the compounds in `levels` */
};

/* Any size has 32 bits, so a larger product is capped at 2^32. */
static uint64_t times(uint64_t size, uint64_t count)
{
    return hc_min(size * count, UINT64_C(1) << 32);
}

static void take_bit_range(struct hc_fields *fields, size_t width, uint64_t size)
{
    uint64_t offset = hc_take_number(fields, width), count = hc_take_number(fields, width);
    hc_fields_require(fields, count && offset + count <= 8 * size);
}

static void take_float(struct hc_fields *fields, const struct type_level *type)
{
    enum { BIG_ENDIAN_BIT = 0x01, VAX_BIT = 0x40, NO_NORMALISATION = 0x30 };
    take_bit_range(fields, 2, type->size);
    take_bit_range(fields, 1, type->size);
    take_bit_range(fields, 1, type->size);
    hc_take(fields, 4);
    hc_fields_require(fields, (type->flags >> 8 & 0xff) < 8 * type->size &&
                                  (type->flags & NO_NORMALISATION) != NO_NORMALISATION &&
                                  (type->flags & (BIG_ENDIAN_BIT | VAX_BIT)) != VAX_BIT);
}

static void take_array_shape(struct hc_fields *fields, struct type_level *type)
{
    uint64_t rank = hc_take_number(fields, 1);
    hc_fields_require(fields, rank && rank <= H5S_MAX_RANK);
    hc_take(fields, type->version < 3 ? 3 : 0);
    for (size_t axis = 0; axis < rank; axis++)
        type->repeats = times(type->repeats, hc_take_number(fields, 4));
    hc_take(fields, type->version < 3 ? 4 * rank : 0);
}

/* Reads the fields that come before the first inner type, or all fields if there is none. */
static void take_properties(const struct hc_container *h5, struct hc_fields *fields, struct type_level *type)
{
    switch (type->class) {
    case H5T_INTEGER:
    case H5T_BITFIELD:
        take_bit_range(fields, 2, type->size);
        break;
    case H5T_FLOAT:
        take_float(fields, type);
        break;
    case H5T_TIME:
        hc_take(fields, 2);
        break;
    case H5T_OPAQUE:
        hc_take(fields, type->flags & 0xff);
        break;
    case H5T_COMPOUND:
        type->n_inner = type->flags & 0xffff;
        hc_fields_require(fields, type->n_inner);
        break;
    case H5T_VLEN:
        type->n_inner = 1;
        hc_fields_require(fields,
                          (type->flags & 0xf) <= VLEN_STRING && type->size == hc_heap_reference_size(h5));
        break;
    case H5T_ARRAY:
        type->n_inner = 1;
        take_array_shape(fields, type);
        break;
    case H5T_ENUM:
        type->n_inner = 1;
        break;
    case COMPLEX_CLASS:
        type->n_inner = 1;
        type->repeats = 2;
        hc_fields_require(fields, type->version >= 5);
        break;
    default:
        hc_fields_require(fields, type->class == H5T_STRING || type->class == H5T_REFERENCE);
    }
}

static void begin_member(struct hc_fields *fields, struct type_level *compound)
{
    enum { OLD_MOST_RANK = 4 };
    size_t width = compound->version < 3 ? 4 : 1;
    while (compound->size >> 8 * width)
        width++;
    hc_take_name(fields, compound->version < 3 ? 8 : 1);
    compound->offset = hc_take_number(fields, width);
    compound->repeats = 1;
    if (compound->version > 1)
        return;
    uint64_t rank = hc_take_number(fields, 1);
    hc_fields_require(fields, rank <= OLD_MOST_RANK);
    hc_take(fields, 11);
    for (size_t axis = 0; axis < OLD_MOST_RANK; axis++) {
        uint64_t extent = hc_take_number(fields, 4);
        compound->repeats = times(compound->repeats, axis < rank ? extent : 1);
    }
}

/* False if memory ran out. */
static bool end_inner(struct parser *parser, struct type_level *outer, const struct type_level *inner)
{
    struct hc_fields *fields = &parser->fields;
    struct member member = {outer->offset, outer->offset + times(outer->repeats, inner->size)};
    outer->n_inner--;
    if (outer->class == H5T_COMPOUND) {
        hc_fields_require(fields, member.offset < member.end && member.end <= outer->size);
        for (size_t i = outer->first_member; i < parser->members.count; i++)
            hc_fields_require(fields, member.end <= parser->members.items[i].offset ||
                                          member.offset >= parser->members.items[i].end);
        return HC_APPEND(&parser->members, member);
    }
    if (outer->class == H5T_VLEN)
        hc_fields_require(fields, (outer->flags & 0xf) != VLEN_STRING || inner->size == 1);
    else
        hc_fields_require(fields, member.end == outer->size);
    for (size_t i = 0; outer->class == H5T_ENUM && !fields->is_wrong && i < (outer->flags & 0xffff); i++)
        hc_take_name(fields, outer->version < 3 ? 8 : 1);
    if (outer->class == H5T_ENUM)
        hc_take(fields, (outer->flags & 0xffff) * inner->size);
    return true;
}

static h5ckpt_status begin_type(const struct hc_container *h5, struct parser *parser,
                                struct hc_stored_type *whole, h5ckpt_error **err)
{
    if (parser->depth == MOST_NESTING)
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "its datatype is nested more than %d deep", MOST_NESTING);
    unsigned first = (unsigned)hc_take_number(&parser->fields, 4);
    struct type_level *type = &parser->levels[parser->depth++];
    *type = (struct type_level){first & 0xf,  first >> 4 & 0xf,
                                first >> 8,   hc_take_number(&parser->fields, 4),
                                .repeats = 1, .first_member = parser->members.count};
    if (type->version > LATEST_VERSION)
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                       "its datatype has version %u, which needs a newer libhdf5 than %d.%d", type->version,
                       H5_VERS_MAJOR, H5_VERS_MINOR);
    hc_fields_require(&parser->fields, type->version && type->size);
    take_properties(h5, &parser->fields, type);
    if (parser->depth == 1)
        *whole = (struct hc_stored_type){type->size, .is_heap_string = type->class == H5T_VLEN &&
                                                                       (type->flags & 0xf) == VLEN_STRING};
    whole->uses_heap |=
        type->class == H5T_VLEN || (type->class == H5T_REFERENCE && type->version >= NEW_REFERENCES_VERSION);
    return H5CKPT_OK;
}

h5ckpt_status hc_type_message_check(const struct hc_container *h5, struct hc_fields fields,
                                    struct hc_stored_type *type, h5ckpt_error **err)
{
    struct parser parser = {fields};
    h5ckpt_status status = begin_type(h5, &parser, type, err);
    while (!status && !parser.fields.is_wrong && parser.depth) {
        struct type_level *level = &parser.levels[parser.depth - 1];
        if (level->n_inner) {
            if (level->class == H5T_COMPOUND)
                begin_member(&parser.fields, level);
            status = begin_type(h5, &parser, type, err);
            continue;
        }
        parser.members.count = level->first_member;
        if (--parser.depth && !end_inner(&parser, level - 1, level))
            status = hc_nomem(err);
    }
    free(parser.members.items);
    return !status && parser.fields.is_wrong ? hc_fail(err, H5CKPT_ERR_FORMAT, "its datatype is damaged")
                                             : status;
}

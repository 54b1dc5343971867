#include "format/h5ckpt/datasets.h"

#include "base/dtype.h"
#include "format/hdf5/types.h"

#include <stdio.h>
#include <string.h>

/* One dataset of a tensor. Only a string array has two: its lengths, and its bytes. */
struct member {
    const h5ckpt_entry *entry;
    bool is_lengths;
    hid_t type; /* holds a reference */
    size_t rank;
    uint64_t shape[H5CKPT_MAX_RANK];
};

/* What one piece holds of a member. */
struct share {
    struct hc_box_buffer box;
    uint64_t address, size;
    const struct hc_piece *chunks; /* if it is compressed */
    size_t n_chunks;
};

static struct member member_of(struct hc_builder *builder, const h5ckpt_entry *entry, bool is_lengths)
{
    struct member member = {.entry = entry, .is_lengths = is_lengths, .rank = entry->rank};
    memcpy(member.shape, entry->shape, entry->rank * sizeof *entry->shape);
    if (entry->flags & HC_TEXT) {
        member.type = hc_built(builder, hc_hdf5_text_type(entry->size), entry->name);
        return member;
    }
    member.type = hc_build_type(builder, is_lengths ? H5CKPT_U64 : entry->dtype);
    hc_built(builder, H5Iinc_ref(member.type), entry->name);
    if (entry->dtype == H5CKPT_STRING && !is_lengths) {
        member.rank = 1;
        member.shape[0] = entry->size - hc_entry_lengths_size(entry);
    }
    return member;
}

static struct share share_of(const struct member *member, const struct hc_piece *piece)
{
    struct share share = {
        .address = piece->address, .size = piece->size, .chunks = piece, .n_chunks = piece->chunk != NULL};
    uint64_t lengths_size = hc_entry_lengths_size(member->entry);
    if (member->entry->dtype != H5CKPT_STRING) {
        memcpy(share.box.offset, piece->box.offset, member->rank * sizeof(uint64_t));
        memcpy(share.box.extent, piece->box.extent, member->rank * sizeof(uint64_t));
    } else if (member->is_lengths) {
        memcpy(share.box.extent, member->shape, member->rank * sizeof(uint64_t));
        share.size = piece->box.offset[0] ? 0 : lengths_size;
    } else if (piece->box.offset[0]) {
        share.box.offset[0] = piece->box.offset[0] - lengths_size;
        share.box.extent[0] = share.size;
    } else {
        share.address += lengths_size;
        share.box.extent[0] = share.size -= lengths_size;
    }
    return share;
}

struct piece_name {
    char text[40];
};

static struct piece_name name_in_part(const struct member *member, const struct hc_piece *piece)
{
    struct piece_name name;
    snprintf(name.text, sizeof name.text, "/%" PRIu64 "%s", piece->address,
             member->is_lengths ? ".lengths" : "");
    return name;
}

static hid_t build_share(struct hc_builder *builder, hid_t parent, const char *name,
                         const struct member *member, const struct share *share)
{
    hid_t space = hc_build_space(builder, member->rank, share->box.extent);
    hid_t dataset =
        share->n_chunks
            ? hc_build_chunked(builder, parent, name, member->type, space, share->chunks, share->n_chunks)
            : hc_build_dataset(builder, parent, name, member->type, space, share->address, share->size);
    hc_build_close(builder, space);
    return dataset;
}

void hc_build_piece(struct hc_builder *builder, struct hc_placed placed)
{
    for (int is_lengths = hc_entry_lengths_size(placed.entry) > 0; is_lengths >= 0; is_lengths--) {
        struct member member = member_of(builder, placed.entry, is_lengths);
        struct share share = share_of(&member, placed.piece);
        if (share.size)
            hc_build_close(builder, build_share(builder, builder->file.id,
                                                name_in_part(&member, placed.piece).text, &member, &share));
        hc_build_close(builder, member.type);
    }
}

static void map_share(struct hc_builder *builder, hid_t creation, hid_t space, const struct member *member,
                      const struct hc_piece *piece, const char *part_name)
{
    struct share share = share_of(member, piece);
    if (!share.size)
        return;
    /* libhdf5 reads a source's file name as a printf pattern. */
    char pattern[2 * sizeof(struct hc_part_row)], *end = pattern;
    for (const char *at = part_name; (*end++ = *at); at++) {
        if (*at == '%')
            *end++ = '%';
    }
    hsize_t start[H5CKPT_MAX_RANK], ones[H5CKPT_MAX_RANK], block[H5CKPT_MAX_RANK];
    for (size_t axis = 0; axis < member->rank; axis++) {
        start[axis] = share.box.offset[axis];
        ones[axis] = 1;
        block[axis] = share.box.extent[axis];
    }
    if (member->rank)
        hc_built(builder, H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, ones, block),
                 member->entry->name);
    hid_t source = hc_build_space(builder, member->rank, share.box.extent);
    hc_built(builder, H5Pset_virtual(creation, space, pattern, name_in_part(member, piece).text, source),
             member->entry->name);
    hc_build_close(builder, source);
}

static hid_t build_virtual(struct hc_builder *builder, hid_t parent, const char *name,
                           const struct member *member, const struct hc_part_row *parts)
{
    hid_t space = hc_build_space(builder, member->rank, member->shape), dataset = H5I_INVALID_HID;
    hid_t creation = hc_built(builder, H5Pcreate(H5P_DATASET_CREATE), name);
    hc_built(builder, H5Pset_obj_track_times(creation, false), name);
    hc_built(builder, H5Pset_dset_no_attrs_hint(creation, true), name);
    for (size_t i = 0; !builder->status && i < member->entry->n_pieces; i++) {
        const struct hc_piece *piece = &member->entry->pieces[i];
        map_share(builder, creation, space, member, piece, parts[piece->file - 1].name);
    }
    hc_built(builder, H5Sselect_all(space), name);
    if (!builder->status)
        dataset = hc_built(
            builder, H5Dcreate2(parent, name, member->type, space, H5P_DEFAULT, creation, H5P_DEFAULT), name);
    hc_build_close(builder, creation);
    hc_build_close(builder, space);
    return dataset;
}

static hid_t build_member(struct hc_builder *builder, hid_t parent, const char *name,
                          const h5ckpt_entry *entry, bool is_lengths, const struct hc_part_row *parts)
{
    struct member member = member_of(builder, entry, is_lengths);
    hid_t dataset;
    if (!hc_shape_elements(member.rank, member.shape)) {
        struct share nothing = {0};
        memcpy(nothing.box.extent, member.shape, sizeof member.shape);
        dataset = build_share(builder, parent, name, &member, &nothing);
    } else if (entry->pieces->file) {
        dataset = build_virtual(builder, parent, name, &member, parts);
    } else {
        struct share share = share_of(&member, entry->pieces);
        if (share.n_chunks) {
            memcpy(share.box.extent, member.shape, sizeof member.shape);
            share.n_chunks = entry->n_pieces;
        }
        dataset = build_share(builder, parent, name, &member, &share);
    }
    hc_build_close(builder, member.type);
    return dataset;
}

void hc_build_tensor(struct hc_builder *builder, hid_t parent, const char *name, const h5ckpt_entry *entry,
                     const struct hc_part_row *parts)
{
    hid_t object;
    if (entry->dtype == H5CKPT_STRING && entry->rank) {
        object = hc_build_group(builder, parent, name);
        hc_build_close(builder, build_member(builder, object, HC_LENGTHS_DATASET, entry, true, parts));
        hc_build_close(builder, build_member(builder, object, HC_BYTES_DATASET, entry, false, parts));
    } else {
        object = build_member(builder, parent, name, entry, false, parts);
    }
    if (hc_hdf5_lacks_float(entry->dtype) || (entry->dtype == H5CKPT_STRING && !(entry->flags & HC_TEXT)))
        hc_build_text_attribute(builder, object, HC_DTYPE_ATTRIBUTE, h5ckpt_dtype_name(entry->dtype));
    hc_build_close(builder, object);
}

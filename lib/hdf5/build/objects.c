#include "hdf5/build/objects.h"

#include "codec/chunk.h"
#include "hdf5/types.h"

#include <stdlib.h>
#include <string.h>

struct build {
    struct hc_image *image;
    hc_populate populate;
    const void *context;
};

hid_t hc_built(struct hc_builder *builder, hid_t result, const char *what)
{
    if (builder->status)
        return result;
    if (builder->file.out_of_memory)
        builder->status = hc_nomem(builder->err);
    else if (result < 0)
        builder->status = hc_fail(builder->err, H5CKPT_ERR_IO, "libhdf5 could not lay out '%.200s': %s", what,
                                  hc_hdf5_cause().text);
    return result;
}

void hc_build_close(struct hc_builder *builder, hid_t id)
{
    hc_built(builder, hc_hdf5_release(id) ? 0 : -1, "an object");
}

const char *hc_built_text(struct hc_builder *builder, const struct hc_text *text)
{
    if (text->failed && !builder->status)
        builder->status = hc_nomem(builder->err);
    return hc_text_string(text);
}

hid_t hc_build_type(struct hc_builder *builder, h5ckpt_dtype dtype)
{
    if (!builder->types[dtype])
        builder->types[dtype] = hc_built(builder, hc_hdf5_type(dtype), h5ckpt_dtype_name(dtype));
    return builder->types[dtype];
}

hid_t hc_build_group(struct hc_builder *builder, hid_t parent, const char *name)
{
    if (builder->status)
        return H5I_INVALID_HID;
    return hc_built(builder, H5Gcreate2(parent, name, H5P_DEFAULT, builder->group_creation, H5P_DEFAULT),
                    name);
}

void hc_build_attribute(struct hc_builder *builder, hid_t object, const char *name, hid_t type,
                        const void *value)
{
    if (builder->status)
        return;
    hid_t attribute =
        hc_built(builder, H5Acreate2(object, name, type, builder->scalar, H5P_DEFAULT, H5P_DEFAULT), name);
    hc_built(builder, H5Awrite(attribute, type, value), name);
    hc_build_close(builder, attribute);
}

void hc_build_text_attribute(struct hc_builder *builder, hid_t object, const char *name, const char *text)
{
    hid_t type = hc_built(builder, hc_hdf5_text_type(strlen(text) + 1), name);
    hc_built(builder, H5Tset_strpad(type, H5T_STR_NULLTERM), name);
    hc_build_attribute(builder, object, name, type, text);
    hc_build_close(builder, type);
}

void hc_build_link(struct hc_builder *builder, const char *path, const char *target)
{
    hid_t file = builder->file.id;
    if (!builder->status)
        hc_built(builder, H5Lcreate_hard(file, *target ? target : "/", file, path, H5P_DEFAULT, H5P_DEFAULT),
                 path);
}

/* Each axis may grow to `least`. */
static hid_t make_space(struct hc_builder *builder, struct hc_new_dataset new, uint64_t least)
{
    hsize_t shape[H5S_MAX_RANK], most[H5S_MAX_RANK];
    for (size_t axis = 0; axis < new.rank; axis++) {
        shape[axis] = new.shape[axis];
        most[axis] = hc_max(new.shape[axis], least);
    }
    return hc_built(builder, H5Screate_simple((int)new.rank, shape, most), new.name);
}

/* Closes the space and the property list. */
static hid_t create(struct hc_builder *builder, struct hc_new_dataset new, hid_t space, hid_t creation)
{
    hid_t dataset = builder->status ? H5I_INVALID_HID
                                    : H5Dcreate2(new.parent, new.name, new.type, space, H5P_DEFAULT, creation,
                                                 H5P_DEFAULT);
    hc_built(builder, dataset, new.name);
    hc_build_close(builder, space);
    hc_build_close(builder, creation);
    return dataset;
}

/* A new property list. With a NULL shape, a chunk is one element. */
static hid_t chunked_creation(struct hc_builder *builder, struct hc_new_dataset new, const uint64_t *shape)
{
    hsize_t chunk[H5S_MAX_RANK];
    for (size_t axis = 0; axis < new.rank; axis++)
        chunk[axis] = shape ? shape[axis] : 1;
    hid_t creation = hc_built(builder, H5Pcopy(builder->placed_creation), new.name);
    hc_built(builder, H5Pset_chunk(creation, (int)new.rank, chunk), new.name);
    hc_built(builder, H5Pset_alloc_time(creation, H5D_ALLOC_TIME_INCR), new.name);
    return creation;
}

hid_t hc_build_dataset(struct hc_builder *builder, struct hc_new_dataset new, uint64_t address, uint64_t size)
{
    builder->file.raw_address = address;
    builder->file.raw_size = size;
    /* `h5repack -f` gives a contiguous dataset chunks of its own shape, and fails if that is empty. It
     * accepts an empty dataset that is chunked already. A chunk may not exceed the maximum shape, so the
     * empty axes can grow to 1. */
    if (!size)
        return create(builder, new, make_space(builder, new, 1), chunked_creation(builder, new, NULL));
    hc_built(builder, H5Iinc_ref(builder->placed_creation), new.name);
    hid_t dataset = create(builder, new, make_space(builder, new, 0), builder->placed_creation);
    if (!builder->status && H5Dget_offset(dataset) != address)
        builder->status = hc_fail(builder->err, H5CKPT_ERR_UNSUPPORTED,
                                  "this libhdf5 did not put '%.200s' at byte %" PRIu64, new.name, address);
    return dataset;
}

static void build_chunk(struct hc_builder *builder, hid_t dataset, const char *name, size_t rank,
                        const struct hc_piece *piece, const uint64_t *origin)
{
    hsize_t offset[H5S_MAX_RANK];
    for (size_t axis = 0; axis < rank; axis++)
        offset[axis] = piece->box.offset[axis] - origin[axis];
    builder->file.raw_address = piece->address;
    builder->file.raw_size = piece->chunk->stored_size;
    hc_built(builder,
             H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, offset, piece->chunk->stored_size, builder->unread),
             name);
    if (!builder->status && builder->file.raw_address)
        builder->status =
            hc_fail(builder->err, H5CKPT_ERR_UNSUPPORTED,
                    "this libhdf5 did not put a chunk of '%.200s' at byte %" PRIu64, name, piece->address);
}

/* The 1.10 formats index a few chunks in a few bytes, where 1.8's B-tree takes kilobytes. */
hid_t hc_build_chunked(struct hc_builder *builder, struct hc_new_dataset new, const struct hc_piece *chunks,
                       size_t count)
{
    if (!builder->unread && !(builder->unread = hc_aligned(hc_chunk_bound(HC_MAX_CHUNK_BYTES))))
        builder->file.out_of_memory = true;
    hid_t creation = chunked_creation(builder, new, hc_chunk_shape(chunks)), file = builder->file.id;
    hc_built(builder, H5Pset_shuffle(creation), new.name);
    hc_built(builder, H5Pset_deflate(creation, 1), new.name);
    hc_built(builder, H5Fset_libver_bounds(file, H5F_LIBVER_V110, H5F_LIBVER_V110), new.name);
    hid_t dataset = create(builder, new, make_space(builder, new, 0), creation);
    hc_built(builder, H5Fset_libver_bounds(file, H5F_LIBVER_V18, H5F_LIBVER_V110), new.name);
    for (size_t i = 0; !builder->status && i < count; i++)
        build_chunk(builder, dataset, new.name, new.rank, &chunks[i], chunks->box.offset);
    return dataset;
}

hid_t hc_build_virtual(struct hc_builder *builder, struct hc_new_dataset new, const char *source,
                       const void *fill)
{
    hid_t space = make_space(builder, new, 0);
    hid_t creation = hc_built(builder, H5Pcopy(builder->dataset_creation), new.name);
    hc_built(builder, H5Pset_dset_no_attrs_hint(creation, true), new.name);
    if (!builder->status && fill)
        hc_built(builder, H5Pset_fill_value(creation, new.type, fill), new.name);
    if (!builder->status)
        hc_built(builder, H5Pset_virtual(creation, space, source, "/", space), new.name);
    return create(builder, new, space, creation);
}

void hc_build_written(struct hc_builder *builder, struct hc_new_dataset new, const void *elements)
{
    hid_t creation = hc_built(builder, H5Pcopy(builder->dataset_creation), new.name);
    hid_t dataset = create(builder, new, make_space(builder, new, 0), creation);
    if (!builder->status && hc_shape_elements(new.rank, new.shape))
        hc_built(builder, H5Dwrite(dataset, new.type, H5S_ALL, H5S_ALL, H5P_DEFAULT, elements), new.name);
    hc_build_close(builder, dataset);
}

/* Timestamps are off, so that the same structure gives the same bytes. */
static void make_property_lists(struct hc_builder *builder)
{
    hid_t group = builder->group_creation = H5Pcreate(H5P_GROUP_CREATE);
    hid_t dataset = builder->dataset_creation = H5Pcreate(H5P_DATASET_CREATE);
    bool made = H5Pset_obj_track_times(group, false) >= 0 && H5Pset_obj_track_times(dataset, false) >= 0;
    hid_t placed = builder->placed_creation = made ? H5Pcopy(dataset) : H5I_INVALID_HID;
    made = made && H5Pset_alloc_time(placed, H5D_ALLOC_TIME_EARLY) >= 0 &&
           H5Pset_fill_time(placed, H5D_FILL_TIME_NEVER) >= 0 && H5Pset_dset_no_attrs_hint(placed, true) >= 0;
    hc_built(builder, made ? 0 : -1, "the property lists");
}

static h5ckpt_status build(void *context, h5ckpt_error **err)
{
    const struct build *job = context;
    struct hc_builder builder = {.err = err};
    hc_built(&builder, hc_memory_file_create(&builder.file, job->image) ? 0 : -1, "the file");
    make_property_lists(&builder);
    builder.scalar = hc_built(&builder, H5Screate(H5S_SCALAR), "a shape");
    if (!builder.status)
        job->populate(&builder, job->context);
    for (size_t dtype = 0; dtype < HC_COUNT(builder.types); dtype++)
        hc_build_close(&builder, builder.types[dtype]);
    hc_build_close(&builder, builder.text_type);
    hc_build_close(&builder, builder.scalar);
    hc_build_close(&builder, builder.group_creation);
    hc_build_close(&builder, builder.dataset_creation);
    hc_build_close(&builder, builder.placed_creation);
    hc_built(&builder, hc_memory_file_close(&builder.file) ? 0 : -1, "the file");
    hc_text_free(&builder.name);
    hc_text_free(&builder.target);
    free(builder.unread);
    return builder.status;
}

h5ckpt_status hc_build_image(struct hc_image *image, hc_populate populate, const void *context,
                             h5ckpt_error **err)
{
    return hc_hdf5_call(build, &(struct build){image, populate, context}, err);
}

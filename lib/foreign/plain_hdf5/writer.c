/* The phases of a save as plain HDF5. As in our own format, libhdf5 only lays out the metadata, in memory. */
#include "registry/writer.h"
#include "base/dtype.h"
#include "base/error.h"
#include "catalog/lookup.h"
#include "foreign/readers.h"
#include "hdf5/build/plain_tree.h"
#include "native/write/layout.h"
#include "registry/replace.h"

#include <stdlib.h>
#include <string.h>

/* HDF5 keeps a string's length in 32 bits. */
enum { MAX_STRING_BYTES = INT32_MAX };

struct plain_layout {
    struct hc_layout places; /* first, for hc_layout_place and hc_layout_free */
    const h5ckpt_node *const *order;
};

static h5ckpt_status begin(struct hc_save *save, h5ckpt_error **err)
{
    return hc_replace_begin(&save->publication, save->path, save->options->flags, err);
}

/* Strings get no piece: libhdf5 stores them itself. */
static h5ckpt_status plan(struct hc_save *save, const struct hc_plan *earlier, h5ckpt_error **err)
{
    (void)earlier;
    if (save->options->max_part_bytes)
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "plain HDF5 is one file, so it takes no max_part_bytes");
    struct hc_catalog *selection = &save->plan->selection;
    struct plain_layout *layout = save->plan->layout = hc_array(1, sizeof *layout);
    h5ckpt_status status = layout ? hc_plain_tree_check(selection, &layout->order, err) : hc_nomem(err);
    for (size_t i = 0; !status && i < selection->entries.count; i++) {
        h5ckpt_entry *entry = selection->entries.items[i];
        if (!entry->same_as && entry->dtype != H5CKPT_STRING)
            status = hc_entry_make_pieces(entry, 1, err);
    }
    return status ? status : hc_layout_place(save->plan, err);
}

static h5ckpt_status check_string(const h5ckpt_entry *entry, const char *bytes, uint64_t length,
                                  h5ckpt_error **err)
{
    if (length > MAX_STRING_BYTES)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "%s has a string of %" PRIu64 " bytes; the limit is %d",
                       hc_key_label(entry).text, length, MAX_STRING_BYTES);
    if (memchr(bytes, '\0', length))
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "%s contains a NUL, which an HDF5 string cannot",
                       hc_key_label(entry).text);
    return H5CKPT_OK;
}

static h5ckpt_status split_strings(const h5ckpt_entry *entry, const char *bytes, struct hc_arena *arena,
                                   struct hc_plain_strings *strings, h5ckpt_error **err)
{
    uint64_t count = hc_shape_elements(entry->rank, entry->shape), at = hc_entry_lengths_size(entry), i = 0;
    *strings = (struct hc_plain_strings){hc_arena_array(arena, count, sizeof *strings->elements), true};
    if (!strings->elements)
        return hc_nomem(err);
    for (; i < count; i++) {
        uint64_t length = entry->size;
        if (entry->rank)
            memcpy(&length, bytes + i * sizeof length, sizeof length);
        if (length > entry->size - at)
            break;
        h5ckpt_status status = check_string(entry, bytes + at, length, err);
        if (status)
            return status;
        if (!(strings->elements[i] = hc_arena_text(arena, bytes + at, length)))
            return hc_nomem(err);
        strings->is_utf8 &= hc_is_text(bytes + at, length);
        at += length;
    }
    if (i < count || at != entry->size)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the lengths of the strings of %s do not add up to their size",
                       hc_key_label(entry).text);
    return H5CKPT_OK;
}

static h5ckpt_status fetch_strings(const struct hc_source *source, const h5ckpt_entry *entry,
                                   struct hc_arena *arena, struct hc_plain_strings *strings,
                                   h5ckpt_error **err)
{
    struct hc_piece whole = {.box = {hc_origin, &entry->size}, .size = entry->size};
    char *bytes = hc_aligned(entry->size + 1);
    h5ckpt_status status = bytes ? H5CKPT_OK : hc_nomem(err);
    if (!status && entry->size) {
        struct hc_write write = hc_write_of((struct hc_placed){entry, &whole}, NULL);
        status = hc_fetch(source, &write, 0, bytes, entry->size, err);
    }
    if (!status)
        status = split_strings(entry, bytes, arena, strings, err);
    free(bytes);
    return status;
}

static h5ckpt_status check_tensor(const struct hc_source *source, const h5ckpt_entry *entry,
                                  h5ckpt_error **err)
{
    if (entry->dtype != H5CKPT_STRING)
        return H5CKPT_OK;
    struct hc_arena arena = {0};
    h5ckpt_status status = fetch_strings(source, entry, &arena, &(struct hc_plain_strings){0}, err);
    hc_arena_free(&arena);
    return status;
}

/* The strings are fetched first, since their source may need libhdf5 too. */
static h5ckpt_status make_image(const struct hc_save *save, struct hc_image *image, h5ckpt_error **err)
{
    const struct hc_catalog *selection = &save->plan->selection;
    const struct plain_layout *layout = save->plan->layout;
    struct hc_arena arena = {0};
    struct hc_plain_strings *strings = hc_array(selection->entries.count, sizeof *strings);
    h5ckpt_status status = strings ? H5CKPT_OK : hc_nomem(err);
    for (size_t i = 0; !status && i < selection->entries.count; i++) {
        const h5ckpt_entry *entry = selection->entries.items[i];
        if (entry->dtype == H5CKPT_STRING && !entry->same_as)
            status = fetch_strings(&save->source, entry, &arena, &strings[i], err);
    }
    image->start = layout->places.main.data_end;
    if (!status)
        status = hc_plain_tree_build(&(struct hc_plain_tree){selection, layout->order, strings}, image, err);
    hc_arena_free(&arena);
    free(strings);
    return status;
}

static void free_draft(void *own)
{
    struct hc_image *image = own;
    if (image)
        free(image->metadata);
    free(image);
}

static h5ckpt_status write_file(struct hc_save *save, h5ckpt_error **err)
{
    struct hc_sink *sink = &save->publication.main;
    struct hc_image *image = save->draft = hc_array(1, sizeof *image);
    h5ckpt_status status = image ? make_image(save, image, err) : hc_nomem(err);
    if (!status)
        status = hc_publish_create_main(&save->publication, err);
    if (!status)
        status = hc_sink_reserve(sink, image->end, err);
    return status ? status
                  : hc_transfer_write(&save->source, save->writes, save->plan->placed.count, sink,
                                      &save->progress, err);
}

static h5ckpt_status describe(struct hc_save *save, h5ckpt_error **err)
{
    const struct hc_sink *sink = &save->publication.main;
    const struct hc_image *image = save->draft;
    h5ckpt_status status = hc_sink_write(sink, image->start, image->metadata, image->end - image->start, err);
    return status ? status : hc_sink_write(sink, 0, image->superblock, sizeof image->superblock, err);
}

const struct hc_writer hc_hdf5_writer = {
    .check_tensor = check_tensor,
    .check_name = hc_plain_check_name,
    .metadata_fault = hc_plain_metadata_fault,
    .begin = begin,
    .plan = plan,
    .write = write_file,
    .describe = describe,
    .free_layout = hc_layout_free,
    .free_draft = free_draft,
};

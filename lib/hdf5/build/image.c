/* The HDF5 tree of a main file, and the flat list of a part. */
#include "hdf5/build/image.h"

#include "base/path.h"
#include "catalog/lookup.h"
#include "hdf5/build/datasets.h"
#include "hdf5/build/mappings.h"
#include "hdf5/types.h"

#include <stdlib.h>

struct hc_images *hc_images_new(size_t count)
{
    struct hc_images *images = hc_array(1, sizeof *images + count * sizeof *images->made);
    if (images)
        images->count = count;
    return images ? hc_images_retain(images) : NULL;
}

struct hc_images *hc_images_retain(struct hc_images *images)
{
    atomic_fetch_add(&images->references, 1);
    return images;
}

static void image_free(struct hc_image *image)
{
    if (!image)
        return;
    free(image->metadata);
    free(image->blanks.items);
    free(image);
}

void hc_images_release(struct hc_images *images)
{
    if (!images || atomic_fetch_sub(&images->references, 1) > 1)
        return;
    for (size_t i = 0; i < images->count; i++)
        image_free(images->made[i]);
    free(images);
}

/* Two threads may both make the image, rather than one wait for a lock that a fork could leave held. */
static h5ckpt_status make_once(struct hc_images *images, size_t number, uint64_t start, hc_populate populate,
                               const void *context, h5ckpt_error **err)
{
    if (images->made[number])
        return H5CKPT_OK;
    struct hc_image *image = hc_array(1, sizeof *image), *none = NULL;
    if (!image)
        return hc_nomem(err);
    image->start = start;
    h5ckpt_status status = hc_build_image(image, populate, context, err);
    if (!status)
        status = hc_blanks_find(image, err);
    if (status || !atomic_compare_exchange_strong(&images->made[number], &none, image))
        image_free(image);
    else
        images->bytes +=
            sizeof *image + image->capacity + image->blanks.capacity * sizeof *image->blanks.items;
    return status;
}

struct main_file {
    const struct hc_catalog *catalog;
    const struct hc_index *index;
    uint64_t index_address;
};

static const char *escaped(struct hc_builder *builder, const char *name)
{
    hc_text_clear(&builder->name);
    hc_path_add(&builder->name, name);
    return hc_built_text(builder, &builder->name);
}

static void fill_group(struct hc_builder *builder, const struct main_file *file, hid_t group,
                       const h5ckpt_node *node)
{
    hc_build_attribute(builder, group, HC_NODE_ID_ATTRIBUTE, hc_build_type(builder, H5CKPT_I64),
                       &(int64_t){hc_saved_id(node)});
    for (size_t i = 0; i < node->metadata.count; i++) {
        hc_attribute_name(node->metadata.items[i].name, &builder->name);
        hc_build_text_attribute(builder, group, hc_built_text(builder, &builder->name),
                                node->metadata.items[i].value);
    }
    hid_t attributes = node->entries.count ? hc_build_group(builder, group, HC_ATTRIBUTES) : H5I_INVALID_HID;
    for (size_t i = 0; !builder->status && i < node->entries.count; i++) {
        const h5ckpt_entry *entry = node->entries.items[i].value;
        if (!entry->same_as)
            hc_build_tensor(builder, attributes, escaped(builder, entry->name), entry,
                            file->index->rows[HC_TABLE_PARTS]);
    }
    hc_build_close(builder, attributes);
}

/* Depth first, so that only the groups along one path are open at a time. */
static void build_groups(struct hc_builder *builder, const struct main_file *file)
{
    struct image_frame {
        const h5ckpt_node *node;
        hid_t group;
        size_t next;
    } stack[H5CKPT_MAX_DEPTH + 1] = {{hc_catalog_root(file->catalog), builder->file.id, 0}};
    fill_group(builder, file, stack->group, stack->node);
    for (struct image_frame *top = stack;;) {
        if (builder->status || top->next == top->node->children.count) {
            if (top == stack)
                return;
            hc_build_close(builder, (top--)->group);
            continue;
        }
        struct hc_item edge = top->node->children.items[top->next++];
        if (hc_is_path_edge(top->node, edge)) {
            top[1] = (struct image_frame){
                edge.value, hc_build_group(builder, top->group, escaped(builder, edge.name)), 0};
            top++;
            fill_group(builder, file, top->group, top->node);
        }
    }
}

/* Links builder->name to builder->target, and empties both. */
static void build_link(struct hc_builder *builder)
{
    hc_build_link(builder, hc_built_text(builder, &builder->name), hc_built_text(builder, &builder->target));
    hc_text_clear(&builder->name);
    hc_text_clear(&builder->target);
}

static void build_further_names(struct hc_builder *builder, const h5ckpt_node *node)
{
    for (size_t i = 0; i < node->children.count; i++) {
        if (hc_is_path_edge(node, node->children.items[i]))
            continue;
        hc_text_add_path(&builder->name, node);
        hc_path_add(&builder->name, node->children.items[i].name);
        hc_text_add_path(&builder->target, node->children.items[i].value);
        build_link(builder);
    }
    for (size_t i = 0; i < node->entries.count; i++) {
        const h5ckpt_entry *entry = node->entries.items[i].value;
        if (!entry->same_as)
            continue;
        hc_text_add_key(&builder->name, entry);
        hc_text_add_key(&builder->target, entry->same_as);
        build_link(builder);
    }
}

static void build_index(struct hc_builder *builder, const struct main_file *file)
{
    const uint64_t *counts = file->index->counts;
    hid_t group = hc_build_group(builder, builder->file.id, HC_INDEX_GROUP);
    for (enum hc_table table = 0; table < HC_TABLE_COUNT; table++) {
        const char *name = hc_table_name(table);
        hid_t type = hc_built(builder, hc_hdf5_row_type(table, hc_index_features(file->index)), name);
        struct hc_new_dataset new = {group, name, type, 1, &counts[table]};
        uint64_t address = file->index_address + hc_table_offset(counts, table);
        hc_build_close(builder, hc_build_dataset(builder, new, address, counts[table] * hc_row_size(table)));
        hc_build_close(builder, type);
    }
    hc_build_close(builder, group);
}

static void populate_main(struct hc_builder *builder, const void *context)
{
    const struct main_file *file = context;
    build_index(builder, file);
    build_groups(builder, file);
    hc_text_clear(&builder->name);
    for (size_t id = 0; !builder->status && id < file->catalog->nodes.count; id++)
        build_further_names(builder, file->catalog->nodes.items[id]);
}

h5ckpt_status hc_image_make_main(struct hc_images *images, const struct hc_catalog *catalog,
                                 const struct hc_index *index, uint64_t data_end, h5ckpt_error **err)
{
    struct main_file file = {.catalog = catalog, .index = index, .index_address = data_end};
    uint64_t start = data_end + hc_table_offset(index->counts, HC_TABLE_COUNT);
    return make_once(images, 0, start, populate_main, &file, err);
}

struct part_file {
    const struct hc_placed *pieces;
    size_t count;
};

static void populate_part(struct hc_builder *builder, const void *context)
{
    const struct part_file *file = context;
    for (size_t i = 0; !builder->status && i < file->count; i++)
        hc_build_piece(builder, file->pieces[i]);
}

h5ckpt_status hc_image_make_part(struct hc_images *images, size_t number, const struct hc_placed *pieces,
                                 size_t count, uint64_t data_end, h5ckpt_error **err)
{
    return make_once(images, number, data_end, populate_part, &(struct part_file){pieces, count}, err);
}

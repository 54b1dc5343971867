#include "hdf5/read/virtual.h"

#include "base/dtype.h"
#include "base/path.h"
#include "index/index.h"
#include "index/roles.h"

#include <stdlib.h>
#include <string.h>

/* One of a tensor's datasets, while its mappings are compared. */
struct mapping_comparison {
    const struct hc_part_datasets *datasets;
    const struct hc_dataset *dataset;
    bool of_lengths;
};

h5ckpt_status hc_part_datasets_list(struct hc_part_datasets *datasets, const h5ckpt_file *file,
                                    const struct hc_catalog *catalog, h5ckpt_error **err)
{
    for (size_t i = 0; i < catalog->entries.count; i++) {
        const h5ckpt_entry *entry = catalog->entries.items[i];
        for (size_t j = 0; !entry->same_as && j < entry->n_pieces; j++) {
            struct hc_piece *piece = &entry->pieces[j];
            if (piece->file && piece->size && !HC_APPEND(&datasets->list, (struct hc_placed){entry, piece}))
                return hc_nomem(err);
        }
    }
    HC_SORT(&datasets->list, hc_by_place);
    for (size_t i = 0; i < datasets->list.count; i++) {
        uint32_t number = datasets->list.items[i].piece->file;
        const char *path = hc_stored_name(file, number), *name = path + hc_folder_length(path);
        if (!hc_map_find(&datasets->numbers, name, strlen(name), NULL) &&
            !hc_map_add(&datasets->numbers, name, strlen(name), number))
            return hc_nomem(err);
    }
    return H5CKPT_OK;
}

void hc_part_datasets_free(struct hc_part_datasets *datasets)
{
    free(datasets->list.items);
    hc_map_free(&datasets->numbers);
}

/* In a mapping, a file's name has each '%' doubled. False if one is not. */
static bool halve_percents(char *name)
{
    char *out = name;
    for (; *name; name++) {
        if (*name == '%' && *++name != '%')
            return false;
        *out++ = *name;
    }
    *out = '\0';
    return true;
}

static const struct hc_placed *find_source(const struct mapping_comparison *comparison, size_t mapping)
{
    const struct hc_part_datasets *datasets = comparison->datasets;
    hid_t creation = comparison->dataset->creation;
    char part[2 * sizeof(struct hc_part_row)] = "", name[48] = "";
    size_t file;
    if ((size_t)H5Pget_virtual_filename(creation, mapping, part, sizeof part) >= sizeof part ||
        (size_t)H5Pget_virtual_dsetname(creation, mapping, name, sizeof name) >= sizeof name ||
        !halve_percents(part) || !hc_map_find(&datasets->numbers, part, strlen(part), &file))
        return NULL;
    struct hc_piece place = {.file = (uint32_t)file, .address = strtoull(name + 1, NULL, 10)};
    if (strcmp(name, hc_name_in_part(&place, comparison->of_lengths).text) != 0)
        return NULL;
    struct hc_placed key = {NULL, &place};
    return bsearch(&key, datasets->list.items, datasets->list.count, sizeof key, hc_by_place);
}

static bool selects(hid_t space, size_t rank, const struct hc_box_buffer *box)
{
    hsize_t low[H5S_MAX_RANK], high[H5S_MAX_RANK];
    if (H5Sget_simple_extent_ndims(space) != (int)rank ||
        (rank && H5Sget_select_bounds(space, low, high) < 0))
        return false;
    for (size_t axis = 0; axis < rank; axis++) {
        if (low[axis] != box->offset[axis] || high[axis] - low[axis] + 1 != box->extent[axis])
            return false;
    }
    return (uint64_t)H5Sget_select_npoints(space) == hc_shape_elements(rank, box->extent);
}

static bool maps_piece(const struct mapping_comparison *comparison, size_t mapping,
                       const struct hc_piece *piece, const struct hc_box_buffer *box)
{
    const struct hc_placed *source = find_source(comparison, mapping);
    if (!source || source->piece != piece)
        return false;
    hid_t to = H5Pget_virtual_vspace(comparison->dataset->creation, mapping);
    hid_t from = H5Pget_virtual_srcspace(comparison->dataset->creation, mapping);
    bool same = to >= 0 && from >= 0 && selects(to, comparison->dataset->rank, box) &&
                H5Sget_select_type(from) == H5S_SEL_ALL;
    hc_hdf5_release(to);
    hc_hdf5_release(from);
    return same;
}

static bool maps_entry(const struct mapping_comparison *comparison, const h5ckpt_entry *entry)
{
    size_t count = 0, mapping = 0;
    if (comparison->dataset->layout == H5D_VIRTUAL &&
        H5Pget_virtual_count(comparison->dataset->creation, &count) < 0)
        return false;
    struct hc_dataset_role role = hc_role_of(entry, comparison->of_lengths);
    for (size_t i = 0; i < entry->n_pieces; i++) {
        struct hc_share share;
        hc_share_of(&role, &entry->pieces[i], &share);
        if (share.size && (mapping == count || role.rank != comparison->dataset->rank ||
                           !maps_piece(comparison, mapping++, &entry->pieces[i], &share.box)))
            return false;
    }
    return mapping == count;
}

h5ckpt_status hc_virtual_identify(const struct hc_part_datasets *datasets,
                                  const struct hc_tree_tensor *tensor, const h5ckpt_entry **entry,
                                  h5ckpt_error **err)
{
    struct mapping_comparison data = {datasets, &tensor->data, false},
                              lengths = {datasets, &tensor->lengths, true};
    const struct hc_placed *first = find_source(tensor->has_lengths ? &lengths : &data, 0);
    if (!first || !hc_tree_tensor_matches(tensor, first->entry) || !maps_entry(&data, first->entry) ||
        (tensor->has_lengths && !maps_entry(&lengths, first->entry)))
        return hc_refuse_virtual(err);
    *entry = first->entry;
    return H5CKPT_OK;
}

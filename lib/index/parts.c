#include "index/parts.h"

#include "base/error.h"
#include "base/hash.h"
#include "storage/file_names.h"

#include <string.h>

uint64_t hc_part_identity(const char *name)
{
    return XXH3_64bits(name, strlen(name));
}

/* A part that was listed again would count again towards the size on disk, and so raise the memory budget. */
static h5ckpt_status check_name(struct hc_map *seen, const struct hc_part_row *row, h5ckpt_error **err)
{
    if (!memchr(row->name, '\0', sizeof row->name) || strchr(row->name, '/'))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the index names a part '%.255s', which is no plain file name",
                       row->name);
    if (hc_map_find(seen, row->name, strlen(row->name), NULL))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the index names the part '%s' twice", row->name);
    return hc_map_add(seen, row->name, strlen(row->name), 0) ? H5CKPT_OK : hc_nomem(err);
}

h5ckpt_status hc_parts_list(h5ckpt_file *file, const struct hc_index *index, h5ckpt_error **err)
{
    const struct hc_part_row *rows = index->rows[HC_TABLE_PARTS];
    h5ckpt_status status = H5CKPT_OK;
    struct hc_map seen = {0};
    for (size_t i = 0; !status && i < index->counts[HC_TABLE_PARTS]; i++) {
        status = check_name(&seen, &rows[i], err);
        if (!status)
            status = hc_file_list_sibling(file, rows[i].name, err);
    }
    hc_map_free(&seen);
    return status;
}

static const struct hc_part_row *row_of(const struct hc_index *index, uint32_t number)
{
    return (const struct hc_part_row *)index->rows[HC_TABLE_PARTS] + number - 1;
}

bool hc_part_is_linked(const struct hc_index *index, uint32_t number)
{
    return number && hc_index_features(index) & HC_FEATURE_LINKED_PARTS &&
           hc_is_linked_part_name(row_of(index, number)->name, NULL);
}

static bool has_identity(const struct hc_index *index, uint32_t number, uint64_t identity)
{
    const char *name = row_of(index, number)->name;
    uint32_t ending;
    if (hc_part_is_linked(index, number) && hc_is_linked_part_name(name, &ending))
        return ending == (uint32_t)identity;
    return identity == hc_part_identity(name);
}

h5ckpt_status hc_part_open(h5ckpt_file *file, const struct hc_index *index, uint32_t number,
                           struct hc_header *header, h5ckpt_error **err)
{
    const struct hc_part_row *row = row_of(index, number);
    h5ckpt_status status = hc_file_open_listed(file, number, err);
    if (status)
        return status;
    if (hc_stored_size(file, number) < row->size)
        return hc_fail(err, H5CKPT_ERR_CHECKSUM, "part %s: expected %" PRIu64 " bytes, found %" PRIu64,
                       row->name, row->size, hc_stored_size(file, number));
    enum hc_header_state state;
    status = hc_header_read(file, number, header, &state, err);
    if (!status && (state != HC_HEADER_INTACT || header->kind != HC_PART_FILE ||
                    header->file_size != row->size || !has_identity(index, number, header->identity)))
        return hc_fail(err, H5CKPT_ERR_CHECKSUM,
                       "part %s is damaged, or is not the file that was saved under that name", row->name);
    return status;
}

enum { MOST_NAMED_PARTS = 3 };

/* Takes over the error of part `first`. If that part is missing, the main file may have been copied alone, so
 * the message lists the missing parts. */
static h5ckpt_status explain_failure(const h5ckpt_file *file, const struct hc_index *index, uint32_t first,
                                     h5ckpt_error *failure, h5ckpt_error **err)
{
    uint64_t n_parts = index->counts[HC_TABLE_PARTS], n_missing = 0;
    struct hc_text names = {0};
    bool is_missing;
    h5ckpt_status status = hc_file_lacks_listed(file, first, &is_missing, err);
    bool lists_them = !status && is_missing;
    for (uint32_t number = 1; lists_them && !status && number <= n_parts; number++) {
        status = hc_file_lacks_listed(file, number, &is_missing, err);
        if (is_missing && n_missing++ < MOST_NAMED_PARTS)
            hc_text_printf(&names, "%s%s", n_missing > 1 ? ", " : "", row_of(index, number)->name);
    }
    if (n_missing > MOST_NAMED_PARTS)
        hc_text_printf(&names, " and %" PRIu64 " more", n_missing - MOST_NAMED_PARTS);
    if (!status && names.failed)
        status = hc_nomem(err);
    if (!status && n_missing)
        hc_error_set(err, h5ckpt_error_errno(failure),
                     "%s missing (%" PRIu64 " of %" PRIu64
                     "): %s; the parts must lie beside the main file, and "
                     "`h5ckpt convert IN OUT` copies a whole checkpoint",
                     n_missing == 1 ? "a part is" : "parts are", n_missing, n_parts, hc_text_string(&names));
    hc_error_move(err, failure);
    hc_text_free(&names);
    return status ? status : H5CKPT_ERR_CHECKSUM;
}

h5ckpt_status hc_parts_open(const h5ckpt_team *team, h5ckpt_file *file, const struct hc_index *index,
                            h5ckpt_error **err)
{
    h5ckpt_status status = hc_parts_list(file, index, err);
    for (uint32_t number = 1; !status && number <= index->counts[HC_TABLE_PARTS]; number++) {
        const struct hc_part_row *row = row_of(index, number);
        h5ckpt_error *failure = NULL;
        if (team && hc_rank_in_part_name(row->name) % team->size != team->rank)
            hc_file_defer_listed(file, number, row->size);
        else
            status = hc_part_open(file, index, number, &(struct hc_header){0}, &failure);
        if (status == H5CKPT_ERR_CHECKSUM)
            return explain_failure(file, index, number, failure, err);
        hc_error_move(err, failure);
    }
    return status;
}

#include "index/roles.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct hc_dataset_role hc_role_of(const h5ckpt_entry *entry, bool is_lengths)
{
    struct hc_dataset_role role = {entry, is_lengths, entry->rank};
    memcpy(role.shape, entry->shape, entry->rank * sizeof *entry->shape);
    if (entry->dtype == H5CKPT_STRING && !is_lengths && !(entry->flags & HC_TEXT)) {
        role.rank = 1;
        role.shape[0] = entry->size - hc_entry_lengths_size(entry);
    }
    return role;
}

void hc_share_of(const struct hc_dataset_role *role, const struct hc_piece *piece, struct hc_share *share)
{
    uint64_t lengths_size = hc_entry_lengths_size(role->entry);
    bool is_string = role->entry->dtype == H5CKPT_STRING;
    share->address = piece->address;
    share->size = piece->size;
    memcpy(share->box.offset, is_string ? hc_origin : piece->box.offset, role->rank * sizeof(uint64_t));
    memcpy(share->box.extent, is_string ? role->shape : piece->box.extent, role->rank * sizeof(uint64_t));
    if (!is_string)
        return;
    if (role->is_lengths) {
        share->size = piece->box.offset[0] ? 0 : lengths_size;
    } else if (piece->box.offset[0]) {
        share->box.offset[0] = piece->box.offset[0] - lengths_size;
        share->box.extent[0] = share->size;
    } else {
        share->address += lengths_size;
        share->box.extent[0] = share->size -= lengths_size;
    }
}

struct hc_piece_name hc_name_in_part(const struct hc_piece *piece, bool is_lengths)
{
    struct hc_piece_name name;
    snprintf(name.text, sizeof name.text, "/%" PRIu64 "%s", piece->address, is_lengths ? ".lengths" : "");
    return name;
}

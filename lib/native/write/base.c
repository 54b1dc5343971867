#include "native/write/base.h"

#include "base/error.h"
#include "base/hash.h"
#include "catalog/shards.h"
#include "index/parts.h"
#include "native/reader.h"
#include "storage/trust.h"
#include "transfer/read.h"

#include <stdlib.h>

static h5ckpt_status only_lack_of_memory(h5ckpt_status status, h5ckpt_error **err)
{
    return status == H5CKPT_ERR_NOMEM ? hc_nomem(err) : H5CKPT_OK;
}

uint64_t hc_pieces_digest(const struct hc_placed *pieces, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        const struct hc_piece *piece = pieces[i].piece;
        size_t size = hc_ceil_div(piece->size, HC_BLOCK_BYTES) * sizeof *piece->checksums;
        sum += XXH3_64bits_withSeed(piece->checksums, size, piece->address);
    }
    return sum;
}

static h5ckpt_status survey(struct hc_base *base, h5ckpt_error **err)
{
    struct hc_catalog *catalog = &base->file->catalog;
    base->n_files = hc_stored_count(base->file);
    base->parts = hc_array(base->n_files, sizeof *base->parts);
    if (!base->parts)
        return hc_nomem(err);
    for (size_t i = 0; i < catalog->entries.count; i++) {
        h5ckpt_entry *entry = catalog->entries.items[i];
        if (entry->same_as)
            continue;
        for (struct hc_piece *piece = entry->pieces; piece < entry->pieces + entry->n_pieces; piece++) {
            base->parts[piece->file].content += hc_pieces_digest(&(struct hc_placed){entry, piece}, 1);
            base->parts[piece->file].used_bytes += hc_piece_stored_size(piece);
        }
        if (entry->n_pieces > 1 &&
            !(entry->tree = hc_box_tree_new(hc_catalog_arena(catalog), hc_entry_grid(entry).rank,
                                            entry->pieces, entry->n_pieces)))
            return hc_nomem(err);
    }
    return H5CKPT_OK;
}

static h5ckpt_status try_path(struct hc_base *base, const struct hc_save *save, const char *path,
                              h5ckpt_error **err)
{
    if (!path || hc_storage_of(path)->backend != hc_storage_of(save->publication.path)->backend)
        return H5CKPT_OK;
    h5ckpt_file *file;
    h5ckpt_status status = hc_file_open(NULL, path, &file, NULL);
    if (!status)
        status = hc_read_sealed_index(file, NULL);
    if (status || hc_stored_count(file) == 1) {
        h5ckpt_close(file);
        return only_lack_of_memory(status, err);
    }
    base->file = file;
    return survey(base, err);
}

h5ckpt_status hc_base_open(struct hc_base *base, const struct hc_save *save, h5ckpt_error **err)
{
    if (save->series.is_chosen)
        return try_path(base, save, save->series.base, err);
    h5ckpt_status status = try_path(base, save, save->options->base, err);
    return status || base->file ? status : try_path(base, save, save->publication.path, err);
}

h5ckpt_status hc_base_open_part(struct hc_base *base, uint32_t number, bool *is_open, h5ckpt_error **err)
{
    struct hc_header header = {0};
    const struct hc_index *index = hc_sealed_index(base->file);
    h5ckpt_status status = hc_part_open(base->file, index, number, &header, NULL);
    struct hc_base_part *part = &base->parts[number];
    part->is_listed_in_full = !hc_part_is_linked(index, number) || header.summary.checksum == part->content;
    part->data_end = header.data_end;
    part->identity = (uint32_t)header.identity;
    *is_open = !status && hc_stored_size(base->file, number) == header.file_size;
    return only_lack_of_memory(status, err);
}

static bool lie_apart(const struct hc_placed *pieces, size_t count, uint64_t data_end)
{
    uint64_t end = HC_DATA_START;
    for (size_t i = 0; i < count; i++) {
        const struct hc_piece *piece = pieces[i].piece;
        if (piece->address < end || piece->address > data_end ||
            hc_piece_stored_size(piece) > data_end - piece->address)
            return false;
        end = piece->address + hc_piece_stored_size(piece);
    }
    return true;
}

static h5ckpt_status check_blocks(const h5ckpt_file *file, const struct hc_placed *pieces, size_t count,
                                  uint64_t threads)
{
    struct hc_delivery *deliveries = hc_array(count, sizeof *deliveries);
    if (!deliveries)
        return H5CKPT_ERR_NOMEM;
    for (size_t i = 0; i < count; i++)
        deliveries[i] = (struct hc_delivery){pieces[i].entry, pieces[i].piece->box, NULL,
                                             hc_entry_grid(pieces[i].entry).dtype};
    struct hc_read_options options = {.progress = &(struct hc_progress){.threads = threads}, .verify = true};
    h5ckpt_status status = hc_transfer_read(file, deliveries, count, &options, NULL);
    free(deliveries);
    return status;
}

h5ckpt_status hc_base_verify(const struct hc_base *base, const struct hc_placed *pieces, size_t count,
                             uint64_t threads, bool *is_sound, h5ckpt_error **err)
{
    uint32_t number = pieces->piece->file;
    const struct hc_base_part *part = &base->parts[number];
    struct hc_claim all = {hc_stored_identity(base->file, number), hc_stored_size(base->file, number),
                           part->content},
                    wanted = {all.identity, all.size, hc_pieces_digest(pieces, count)};
    h5ckpt_status status = H5CKPT_OK;
    bool holds = lie_apart(pieces, count, part->data_end);
    if (holds && !hc_trust_holds(all) && !hc_trust_holds(wanted)) {
        status = hc_stored_is_sealed(base->file, number, &(struct hc_header){0}, &holds, NULL);
        if (!status && holds)
            status = check_blocks(base->file, pieces, count, threads);
    }
    *is_sound = !status && holds;
    if (*is_sound)
        hc_trust_add(wanted);
    return only_lack_of_memory(status, err);
}

void hc_base_close(struct hc_base *base)
{
    h5ckpt_close(base->file);
    free(base->parts);
}

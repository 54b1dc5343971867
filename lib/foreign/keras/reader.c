/* Reads Keras's own containers: a .keras archive, whose weights are an HDF5 file in it, and sharded
 * weights. */
#include "base/error.h"
#include "foreign/container/zip.h"
#include "foreign/keras/shards.h"
#include "foreign/readers.h"
#include "hdf5/read/scan.h"

static h5ckpt_status verify_weights(const h5ckpt_file *file, const struct hc_piece *piece, h5ckpt_error **err)
{
    h5ckpt_status status = hc_member_verify(file, piece->context, err);
    if (status)
        hc_error_prefix(err, "member " HC_KERAS_WEIGHTS);
    return status;
}

/* One CRC covers all weights, so the first read of any checks them all. Keras writes only plain datasets. */
static h5ckpt_status cover_pieces(h5ckpt_file *file, const struct hc_member *packed, h5ckpt_error **err)
{
    static const struct hc_decoder covered = {NULL, verify_weights};
    struct hc_member whole = hc_whole_file(file, 0);
    whole.crc = packed->crc;
    whole.has_crc = packed->has_crc;
    struct hc_member *kept = hc_arena_copy(hc_catalog_arena(&file->catalog), &whole, 1, sizeof whole);
    for (size_t i = 0; kept && i < file->catalog.entries.count; i++) {
        const h5ckpt_entry *entry = file->catalog.entries.items[i];
        for (size_t k = 0; !entry->same_as && k < entry->n_pieces; k++) {
            struct hc_piece *piece = &entry->pieces[k];
            if (piece->decoder)
                return hc_member_verify(file, kept, err);
            piece->decoder = &covered;
            piece->context = kept;
        }
    }
    return kept ? H5CKPT_OK : hc_nomem(err);
}

static h5ckpt_status read_archive(const struct hc_probe *probe, h5ckpt_error **err)
{
    h5ckpt_file *file = probe->file;
    size_t number;
    struct hc_member weights;
    char *unpacked = NULL;
    hc_zip_find(probe->zip, HC_KERAS_WEIGHTS, &number);
    h5ckpt_status status = hc_zip_member(probe->zip, number, &weights, err);
    if (!status && weights.range.packing != HC_STORED)
        status = hc_unpack(file, weights.range, &unpacked, &weights.size, err);
    else if (!status)
        status = hc_member_guard(file, &weights, weights.size, err);
    if (status)
        return status;
    hc_file_narrow(file, weights.range.address, weights.size, unpacked);
    status = hc_hdf5_scan(file, NULL, NULL, err);
    file->format = H5CKPT_FORMAT_KERAS;
    if (status)
        hc_error_prefix(err, "member " HC_KERAS_WEIGHTS);
    return status ? status : cover_pieces(file, &weights, err);
}

h5ckpt_status hc_read_keras(const struct hc_probe *probe, h5ckpt_error **err)
{
    return probe->zip ? read_archive(probe, err) : hc_keras_read_shards(probe, err);
}

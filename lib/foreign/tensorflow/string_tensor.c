#include "foreign/tensorflow/string_tensor.h"

#include "base/dtype.h"
#include "base/error.h"
#include "codec/crc32.h"
#include "codec/swap.h"
#include "foreign/tensorflow/table.h"

#include <stdlib.h>
#include <string.h>

enum { WINDOW_BYTES = 16 << 10 };

/* Elements that follow each other both in the tensor and in a data file. */
struct string_run {
    uint64_t first, count;
    uint64_t start; /* in the tensor's logical bytes */
    uint64_t address, size;
    uint32_t file;
};

struct string_tensor {
    uint64_t *lengths;
    uint64_t lengths_size;     /* the part of the logical bytes that they take */
    struct hc_member *members; /* the bytes of each slice's strings */
    struct string_run *runs;
    size_t n_members, n_runs;
};

static h5ckpt_status damaged(const char *how, h5ckpt_error **err)
{
    return hc_fail(err, H5CKPT_ERR_CHECKSUM, "the lengths of its strings are changed or damaged: %s", how);
}

/* Bounds what is allocated and read for a record by the size of the files. */
static h5ckpt_status admit(struct hc_tf_bundle *bundle, const struct hc_tf_record *record, uint64_t count,
                           struct hc_member *member, h5ckpt_error **err)
{
    uint64_t size = record->tensor->size;
    if (size < count + sizeof(uint32_t))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "%" PRIu64 " strings cannot fit in %" PRIu64 " bytes", count,
                       size);
    h5ckpt_status status = hc_tf_member_of(bundle, record, member, err);
    if (status)
        return status;
    if (size > bundle->unscanned_bytes)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "its bytes overlap those of other strings");
    bundle->unscanned_bytes -= size;
    return H5CKPT_OK;
}

/* Moves *offset past the lengths. */
static h5ckpt_status take_lengths(const h5ckpt_file *file, const struct hc_member *member, uint64_t *offset,
                                  uint64_t *lengths, uint64_t count, h5ckpt_error **err)
{
    char buffer[WINDOW_BYTES];
    h5ckpt_bytes window = {buffer, 0};
    for (uint64_t i = 0; i < count; i++) {
        if (window.size < HC_MAX_VARINT_BYTES && window.size < member->size - *offset) {
            window = (h5ckpt_bytes){buffer, hc_min(member->size - *offset, sizeof buffer)};
            h5ckpt_status status = hc_member_read(file, member, *offset, buffer, window.size, err);
            if (status)
                return status;
        }
        size_t before = window.size;
        if (!hc_take_varint(&window, &lengths[i]))
            return damaged("one has no end", err);
        *offset += before - window.size;
    }
    return H5CKPT_OK;
}

/* Reads and checks the lengths of an admitted record, and leaves `member` as the bytes after them. */
static h5ckpt_status read_lengths(const struct hc_tf_bundle *bundle, struct hc_member *member,
                                  uint64_t *lengths, uint64_t count, h5ckpt_error **err)
{
    uint64_t offset = 0;
    h5ckpt_status status = take_lengths(bundle->file, member, &offset, lengths, count, err);
    if (status)
        return status;
    uint32_t crc = 0, stored;
    uint64_t total = offset + sizeof stored;
    for (uint64_t i = 0; i < count && total <= member->size; i++) {
        total += hc_min(lengths[i], member->size);
        /* The CRCs take a number as it lay in the writer's memory, in 4 bytes if it fits. */
        uint64_t number = lengths[i];
        size_t width = number > UINT32_MAX ? sizeof(uint64_t) : sizeof(uint32_t);
        if (bundle->big_endian)
            hc_swap_bytes(&number, width, width);
        crc = hc_crc32c(crc, &number, width);
    }
    if (total != member->size)
        return damaged("they do not add up to its size", err);
    status = hc_member_read(bundle->file, member, offset, &stored, sizeof stored, err);
    if (status)
        return status;
    if (hc_crc_unmask(bundle->big_endian ? __builtin_bswap32(stored) : stored) != crc)
        return damaged("they fail their CRC", err);
    hc_member_skip(member, offset + sizeof stored, hc_crc32c(crc, &stored, sizeof stored));
    return H5CKPT_OK;
}

h5ckpt_status hc_tf_find_string(struct hc_tf_bundle *bundle, const struct hc_tf_record *record,
                                struct hc_member *member, h5ckpt_error **err)
{
    uint64_t length;
    h5ckpt_status status = admit(bundle, record, 1, member, err);
    return status ? status : read_lengths(bundle, member, &length, 1, err);
}

static h5ckpt_status read_strings(const h5ckpt_file *file, const struct hc_piece *piece, uint64_t offset,
                                  void *buffer, size_t size, h5ckpt_error **err)
{
    const struct string_tensor *tensor = piece->context;
    size_t done = 0;
    if (offset < tensor->lengths_size) {
        done = hc_min(size, tensor->lengths_size - offset);
        memcpy(buffer, (const char *)tensor->lengths + offset, done);
    }
    h5ckpt_status status = H5CKPT_OK;
    size_t first = hc_last_at_most(&tensor->runs->start, tensor->n_runs, sizeof *tensor->runs, offset + done);
    for (const struct string_run *run = &tensor->runs[first]; !status && done < size; run++) {
        uint64_t skipped = offset + done - run->start;
        size_t part = hc_min(size - done, run->size - skipped);
        status = hc_file_read(file, run->file, run->address + skipped, (char *)buffer + done, part, err);
        done += part;
    }
    return status;
}

static h5ckpt_status verify_strings(const h5ckpt_file *file, const struct hc_piece *piece, h5ckpt_error **err)
{
    const struct string_tensor *tensor = piece->context;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < tensor->n_members; i++)
        status = hc_member_verify(file, &tensor->members[i], err);
    return status;
}

static const struct hc_decoder string_decoder = {read_strings, verify_strings};

/* How many of the slice's elements at a time follow each other in the tensor. */
static uint64_t run_length(const h5ckpt_entry *entry, struct hc_box box)
{
    uint64_t length = 1;
    for (size_t axis = entry->rank; axis-- > 0;) {
        length *= box.extent[axis];
        if (box.extent[axis] != entry->shape[axis])
            break;
    }
    return length;
}

/* Spreads a slice's lengths over the tensor's, and notes where its bytes are. */
static void add_runs(struct string_tensor *tensor, const h5ckpt_entry *entry, struct hc_box box,
                     const uint64_t *lengths, struct hc_range bytes)
{
    uint64_t count = hc_shape_elements(entry->rank, box.extent), step = run_length(entry, box);
    for (uint64_t done = 0; done < count; done += step) {
        struct hc_box_buffer place;
        hc_box_next_run(entry->rank, box, done, 1, &place);
        struct string_run *run = &tensor->runs[tensor->n_runs++];
        *run = (struct string_run){.count = step, .address = bytes.address, .file = bytes.file};
        run->first = hc_box_position(entry->rank, (struct hc_box){hc_origin, entry->shape}, place.offset);
        for (uint64_t i = 0; i < step; i++)
            run->size += tensor->lengths[run->first + i] = lengths[done + i];
        bytes.address += run->size;
    }
}

static h5ckpt_status add_slice(const struct hc_tf_bundle *bundle, struct string_tensor *tensor,
                               const h5ckpt_entry *entry, struct hc_box box, h5ckpt_error **err)
{
    uint64_t count = hc_shape_elements(entry->rank, box.extent);
    bool whole = hc_shape_equal(entry->rank, box.extent, entry->rank, entry->shape);
    uint64_t *lengths = whole ? tensor->lengths : hc_array(count, sizeof *lengths);
    if (!lengths)
        return hc_nomem(err);
    struct hc_member *member = &tensor->members[tensor->n_members++];
    h5ckpt_status status = read_lengths(bundle, member, lengths, count, err);
    if (!status)
        add_runs(tensor, entry, box, lengths, member->range);
    if (!whole)
        free(lengths);
    return status;
}

static h5ckpt_status allocate(struct hc_tf_bundle *bundle, const h5ckpt_entry *entry,
                              struct hc_tf_slices slices, struct string_tensor *tensor, h5ckpt_error **err)
{
    struct hc_arena *arena = hc_catalog_arena(&bundle->file->catalog);
    tensor->members = hc_arena_array(arena, slices.count, sizeof *tensor->members);
    if (!tensor->members)
        return hc_nomem(err);
    uint64_t wanted = hc_shape_elements(entry->rank, entry->shape), held = 0, n_runs = 0;
    for (size_t i = 0; i < slices.count; i++) {
        uint64_t count = hc_shape_elements(entry->rank, slices.items[i].box.extent);
        h5ckpt_status status = admit(bundle, slices.items[i].record, count, &tensor->members[i], err);
        if (status)
            return status;
        held += count;
        n_runs += count ? count / run_length(entry, slices.items[i].box) : 0;
    }
    if (held != wanted)
        return hc_fail(err, held < wanted ? H5CKPT_ERR_SHARD_GAP : H5CKPT_ERR_SHARD_OVERLAP,
                       "its slices hold %" PRIu64 " strings, and its shape %" PRIu64, held, wanted);
    tensor->lengths = hc_arena_array(arena, held, sizeof *tensor->lengths);
    tensor->lengths_size = hc_entry_lengths_size(entry);
    tensor->runs = hc_arena_array(arena, n_runs, sizeof *tensor->runs);
    return tensor->lengths && tensor->runs ? H5CKPT_OK : hc_nomem(err);
}

static int compare_runs(const void *a, const void *b)
{
    return hc_order(((const struct string_run *)a)->first, ((const struct string_run *)b)->first);
}

static h5ckpt_status join_runs(struct string_tensor *tensor, uint64_t *size, h5ckpt_error **err)
{
    qsort(tensor->runs, tensor->n_runs, sizeof *tensor->runs, compare_runs);
    uint64_t next = 0, end = tensor->lengths_size;
    for (size_t i = 0; i < tensor->n_runs; i++) {
        /* The counts agree, so a gap too means that slices overlap. */
        if (tensor->runs[i].first != next)
            return hc_fail(err, H5CKPT_ERR_SHARD_OVERLAP, "its slices overlap");
        next += tensor->runs[i].count;
        tensor->runs[i].start = end;
        end += tensor->runs[i].size;
    }
    *size = end;
    return H5CKPT_OK;
}

h5ckpt_status hc_tf_place_strings(struct hc_tf_bundle *bundle, h5ckpt_entry *entry,
                                  struct hc_tf_slices slices, h5ckpt_error **err)
{
    struct string_tensor *tensor =
        hc_arena_array(hc_catalog_arena(&bundle->file->catalog), 1, sizeof *tensor);
    h5ckpt_status status = tensor ? allocate(bundle, entry, slices, tensor, err) : hc_nomem(err);
    for (size_t i = 0; !status && i < slices.count; i++)
        status = add_slice(bundle, tensor, entry, slices.items[i].box, err);
    if (!status)
        status = join_runs(tensor, &entry->size, err);
    struct hc_piece piece = {.decoder = &string_decoder, .context = tensor};
    return status ? status : hc_entry_set_piece(entry, piece, err);
}

#include "native/write/linking.h"

#include "base/error.h"
#include "native/write/layout.h"
#include "native/write/leftovers.h"
#include "storage/trust.h"

#include <stdlib.h>
#include <string.h>

/* Past the limit, LINKS_TO_SPARE more parts are dropped than need be, so that the next saves do not each
 * rewrite one. */
enum { MOST_LINKS = 32, LINKS_TO_SPARE = 16 };

/* A part of the base, and what it holds that is unchanged. */
struct offer {
    uint32_t number;
    const struct hc_placed *pieces;
    size_t count;
    uint64_t live, dead; /* bytes, with their padding */
};

struct linking {
    struct hc_save *save;
    struct hc_base *base;
    HC_VECTOR(struct offer) offers;
    h5ckpt_error **err;
};

static bool is_within_limit(const struct linking *linking, uint32_t number)
{
    uint64_t limit = linking->save->options->max_part_bytes;
    return !limit ||
           limit >= (limit >= HC_LEAST_WHOLE_FILE_LIMIT ? hc_stored_size(linking->base->file, number)
                                                        : linking->base->parts[number].used_bytes);
}

static h5ckpt_status add_offer(struct linking *linking, struct offer offer)
{
    bool is_usable;
    h5ckpt_status status = hc_base_open_part(linking->base, offer.number, &is_usable, linking->err);
    if (status || !is_usable || !is_within_limit(linking, offer.number) ||
        !hc_leftovers_are_allowed(linking->base, offer.number))
        return status;
    for (size_t i = 0; i < offer.count; i++)
        offer.live += hc_round_up(hc_piece_stored_size(offer.pieces[i].piece), HC_ALIGNMENT);
    uint64_t data = linking->base->parts[offer.number].data_end - HC_DATA_START;
    offer.dead = data - hc_min(data, offer.live);
    return HC_APPEND(&linking->offers, offer) ? H5CKPT_OK : hc_nomem(linking->err);
}

static h5ckpt_status list_offers(struct linking *linking, const struct hc_placed *pieces, size_t count)
{
    h5ckpt_status status = H5CKPT_OK;
    for (size_t first = 0, end = 0; !status && first < count; first = end) {
        while (end < count && pieces[end].piece->file == pieces[first].piece->file)
            end++;
        status = add_offer(linking, (struct offer){pieces[first].piece->file, pieces + first, end - first});
    }
    return status;
}

static int by_number(const void *a, const void *b)
{
    return hc_order(((const struct offer *)a)->number, ((const struct offer *)b)->number);
}

static int least_waste_first(const void *a, const void *b)
{
    const struct offer *left = a, *right = b;
    double order = (double)left->dead / (double)left->live - (double)right->dead / (double)right->live;
    return order < 0 ? -1 : order > 0 ? 1 : by_number(a, b);
}

static int largest_first(const void *a, const void *b)
{
    int order = hc_order(((const struct offer *)b)->live, ((const struct offer *)a)->live);
    return order ? order : by_number(a, b);
}

/* The linked parts may hold as many unused bytes as the checkpoint has data. */
static void bound_waste(struct linking *linking, uint64_t data)
{
    HC_SORT(&linking->offers, least_waste_first);
    size_t kept = 0;
    for (size_t i = 0; i < linking->offers.count; i++) {
        struct offer offer = linking->offers.items[i];
        if (offer.dead <= data) {
            data -= offer.dead;
            linking->offers.items[kept++] = offer;
        }
    }
    linking->offers.count = kept;
}

static void bound_count(struct linking *linking, uint64_t data)
{
    uint64_t limit = linking->save->options->max_part_bytes,
             most = MOST_LINKS + (limit ? 2 * (data / limit) : 0);
    if (linking->offers.count <= most)
        return;
    HC_SORT(&linking->offers, largest_first);
    linking->offers.count = most - LINKS_TO_SPARE;
}

static h5ckpt_status accept(const struct linking *linking, struct offer offer, uint32_t *number)
{
    struct hc_save *save = linking->save;
    struct hc_layout *layout = save->plan->layout;
    bool is_sound, is_linked;
    h5ckpt_status status = hc_base_verify(linking->base, offer.pieces, offer.count, save->progress.threads,
                                          &is_sound, linking->err);
    if (status || !is_sound)
        return status;
    struct hc_part_row row = {hc_stored_size(linking->base->file, offer.number)};
    uint32_t rank =
        save->team ? save->team->rank : hc_layout_saved_rank(layout, linking->base->file, offer.number);
    struct hc_file_name name =
        hc_linked_part_name(save->publication.name, save->publication.token, rank, layout->linked.count,
                            linking->base->parts[offer.number].identity);
    memcpy(row.name, name.text, strlen(name.text));
    status = hc_publish_share_part(&save->publication, linking->base->file, offer.number, row.name,
                                   &is_linked, linking->err);
    if (status || !is_linked)
        return status;
    /* A server's copy is another file, which the next save would download to verify it. */
    if (!hc_has_rename(save->publication.folder))
        hc_trust_add_written(save->publication.folder, row.name, hc_pieces_digest(offer.pieces, offer.count));
    *number = (uint32_t)layout->linked.count + 1;
    return HC_APPEND(&layout->linked, row) ? H5CKPT_OK : hc_nomem(linking->err);
}

h5ckpt_status hc_link_parts(struct hc_save *save, struct hc_base *base, const hc_reusable_pieces *unchanged,
                            uint32_t *numbers, h5ckpt_error **err)
{
    struct linking linking = {save, base, .err = err};
    struct hc_placed *pieces = hc_array(unchanged->count, sizeof *pieces);
    if (!pieces)
        return hc_nomem(err);
    for (size_t i = 0; i < unchanged->count; i++)
        pieces[i] = unchanged->items[i].saved;
    qsort(pieces, unchanged->count, sizeof *pieces, hc_by_place);
    h5ckpt_status status = list_offers(&linking, pieces, unchanged->count);
    if (!status) {
        bound_waste(&linking, save->progress.total);
        bound_count(&linking, save->progress.total);
        HC_SORT(&linking.offers, by_number);
    }
    for (size_t i = 0; !status && i < linking.offers.count; i++)
        status = accept(&linking, linking.offers.items[i], &numbers[linking.offers.items[i].number]);
    free(linking.offers.items);
    free(pieces);
    return status;
}

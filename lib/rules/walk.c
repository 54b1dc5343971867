#include "rules/walk.h"

#include "base/error.h"
#include "catalog/lookup.h"

#include <stdlib.h>

/* An hc_map would allocate and hash for every node, and an array by id would make a walk of one node pay for
 * all. Ids need no hashing: a bucket holds at most one in n_buckets of them, whatever the file. */
static uint32_t *bucket_of(const struct hc_walk *walk, const h5ckpt_node *node)
{
    return &walk->buckets[node->id & (walk->n_buckets - 1)];
}

static void add_to_bucket(struct hc_walk *walk, uint32_t number)
{
    uint32_t *bucket = bucket_of(walk, walk->visits.items[number].node);
    walk->visits.items[number].next_in_bucket = *bucket;
    *bucket = number;
}

static bool grow_buckets(struct hc_walk *walk)
{
    size_t size = hc_max(walk->n_buckets * 8, 16);
    uint32_t *buckets = hc_array(size, sizeof *buckets);
    if (!buckets)
        return false;
    free(walk->buckets);
    walk->buckets = buckets;
    walk->n_buckets = size;
    for (uint32_t number = walk->start; number < walk->visits.count; number++) {
        if (walk->visits.items[number].is_first)
            add_to_bucket(walk, number);
    }
    return true;
}

h5ckpt_status hc_walk_begin(struct hc_walk *walk, const struct hc_visit *visit, h5ckpt_error **err)
{
    if (!walk->visits.count && !HC_APPEND(&walk->visits, (struct hc_visit){0}))
        return hc_nomem(err);
    walk->start = (uint32_t)walk->visits.count;
    return hc_walk_add(walk, visit, err);
}

h5ckpt_status hc_walk_add(struct hc_walk *walk, const struct hc_visit *visit, h5ckpt_error **err)
{
    if (!HC_RESERVE(&walk->visits, walk->visits.count + 1) ||
        (walk->visits.count - walk->start == walk->n_buckets && !grow_buckets(walk)))
        return hc_nomem(err);
    struct hc_visit *visits = walk->visits.items;
    uint32_t last = 0, count = 0;
    for (uint32_t next = hc_walk_first_visit(walk, visit->node); next; next = visits[last].next) {
        last = next;
        if (visits[last].partner == visit->partner && visits[last].state == visit->state &&
            visits[last].reverse_state == visit->reverse_state)
            return H5CKPT_OK;
        if (++count == HC_MAX_VISITS)
            return hc_fail(err, H5CKPT_ERR_LIMIT,
                           "the paths to %s match rules or saved nodes in more than %d ways",
                           hc_node_label(visit->node).text, HC_MAX_VISITS);
    }
    uint32_t number = (uint32_t)walk->visits.count++;
    visits[number] = *visit;
    visits[number].next = 0;
    visits[number].is_first = !last;
    if (last)
        visits[last].next = number;
    else
        add_to_bucket(walk, number);
    return H5CKPT_OK;
}

void hc_walk_free(struct hc_walk *walk)
{
    free(walk->visits.items);
    free(walk->buckets);
}

uint32_t hc_walk_first_visit(const struct hc_walk *walk, const h5ckpt_node *node)
{
    if (!walk->n_buckets)
        return 0;
    /* A bucket lists the newest first, so those of earlier walks are at its end. */
    for (uint32_t number = *bucket_of(walk, node); number >= walk->start;
         number = walk->visits.items[number].next_in_bucket) {
        if (walk->visits.items[number].node == node)
            return number;
    }
    return 0;
}

bool hc_walk_closes_cycle(const struct hc_walk *walk, const struct hc_visit *visit)
{
    uint32_t number = hc_walk_first_visit(walk, visit->node) ? visit->parent : 0;
    while (number && walk->visits.items[number].node != visit->node)
        number = walk->visits.items[number].parent;
    return number != 0;
}

bool hc_walk_is_above_start(const struct hc_walk *walk, const h5ckpt_node *node)
{
    return hc_is_above(node, walk->visits.items[walk->start].node);
}

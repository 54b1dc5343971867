#include "storage/cache.h"

#include <stdlib.h>

/* Looking at a run costs about as much as loading this many bytes. */
enum { COST_OF_LOOK = 64, MOST_WASTED_LOADS = 40 };

/* A run outlasts loads of 0, 1, 3, 7... times its size. */
static void sweep(struct hc_cache *cache, uint64_t now)
{
    if (now - hc_min(now, cache->last_sweep) < COST_OF_LOOK * cache->resident.count)
        return;
    cache->last_sweep = now;
    size_t kept = 0;
    for (size_t i = 0; i < cache->resident.count; i++) {
        struct hc_cached *run = &cache->runs.items[cache->resident.items[i]];
        if ((now - run->last_use) / hc_max(run->size, 1) + 1 < UINT64_C(1) << run->wasted_loads) {
            cache->resident.items[kept++] = cache->resident.items[i];
            continue;
        }
        free(run->bytes);
        run->bytes = NULL;
        run->wasted_loads =
            run->taken < run->size / 2 ? (unsigned)hc_min(run->wasted_loads + 1, MOST_WASTED_LOADS) : 0;
    }
    cache->resident.count = kept;
}

struct hc_cached *hc_cache_find(struct hc_cache *cache, const uint64_t key[HC_CACHE_KEY_WORDS], uint64_t size)
{
    size_t number = cache->runs.count, key_size = HC_CACHE_KEY_WORDS * sizeof *key;
    if (!hc_map_find(&cache->numbers, key, key_size, &number)) {
        if (!HC_RESERVE(&cache->runs, number + 1) || !hc_map_add(&cache->numbers, key, key_size, number))
            return NULL;
        cache->runs.items[cache->runs.count++] = (struct hc_cached){0};
    }
    struct hc_cached *run = &cache->runs.items[number];
    run->last_use = cache->loaded;
    if (run->bytes)
        return run;
    sweep(cache, cache->loaded + hc_min(size, UINT32_MAX));
    return HC_RESERVE(&cache->resident, cache->resident.count + 1) ? run : NULL;
}

void hc_cache_fill(struct hc_cache *cache, struct hc_cached *run, char *bytes, uint64_t size)
{
    cache->loaded += size;
    run->bytes = bytes;
    run->size = size;
    run->taken = 0;
    run->last_use = cache->loaded;
    cache->resident.items[cache->resident.count++] = (size_t)(run - cache->runs.items);
}

void hc_cache_free(struct hc_cache *cache)
{
    for (size_t i = 0; i < cache->runs.count; i++)
        free(cache->runs.items[i].bytes);
    free(cache->runs.items);
    free(cache->resident.items);
    hc_map_free(&cache->numbers);
}

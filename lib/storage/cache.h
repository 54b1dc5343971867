/* The runs of bytes that an open file keeps in memory for its format, which makes up their keys.
 *
 * A run usually goes when the next is loaded. One that went before half as many bytes had been taken from it
 * stays twice as long the next time. So reads that take turns among runs load each only a few times, and
 * reads in order keep one. */
#ifndef HC_STORAGE_CACHE_H
#define HC_STORAGE_CACHE_H

#include "base/map.h"

enum { HC_CACHE_KEY_WORDS = 5 };

struct hc_cached {
    char *bytes; /* NULL while it is not loaded */
    uint64_t size;
    uint64_t taken;    /* from it since it was loaded; the caller counts */
    uint64_t last_use; /* by the cache's `loaded` */
    unsigned wasted_loads;
};

/* Starts zeroed. */
struct hc_cache {
    struct hc_map numbers; /* key -> position in `runs` */
    HC_VECTOR(struct hc_cached) runs;
    HC_VECTOR(size_t) resident;
    uint64_t loaded, last_sweep; /* the bytes of all loads, now and then */
};

/* The run, good until the next call; NULL if memory ran out. If it is not loaded, others have made room for
 * about `size` bytes. */
struct hc_cached *hc_cache_find(struct hc_cache *cache, const uint64_t key[HC_CACHE_KEY_WORDS],
                                uint64_t size);
/* Takes over the bytes of the run that was just found. */
void hc_cache_fill(struct hc_cache *cache, struct hc_cached *run, char *bytes, uint64_t size);
void hc_cache_free(struct hc_cache *cache);

#endif

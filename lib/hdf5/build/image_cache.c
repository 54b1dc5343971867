#include "hdf5/build/image_cache.h"

#include <stdatomic.h>

struct cache {
    size_t count;
    struct hc_keyed_images entries[HC_IMAGE_CACHE_ENTRIES]; /* the latest first */
};

/* A thread that finds the cache in use skips it and does not wait. The flag may never be cleared: its owner
 * may be a thread that a fork left behind, or a thread whose signal handler is calling exit(). */
static atomic_flag is_in_use = ATOMIC_FLAG_INIT;
static struct cache cache;

struct hc_images *hc_image_cache_find(XXH128_hash_t key)
{
    if (atomic_flag_test_and_set(&is_in_use))
        return NULL;
    struct hc_images *found = NULL;
    for (size_t i = 0; !found && i < cache.count; i++) {
        if (XXH128_isEqual(cache.entries[i].key, key))
            found = hc_images_retain(cache.entries[i].images);
    }
    atomic_flag_clear(&is_in_use);
    return found;
}

static void release_all(const struct cache *dropped)
{
    for (size_t i = 0; i < dropped->count; i++)
        hc_images_release(dropped->entries[i].images);
}

void hc_image_cache_add(struct hc_keyed_images keyed)
{
    uint64_t bytes = hc_images_bytes(keyed.images);
    if (!bytes || bytes > HC_IMAGE_CACHE_BYTES || atomic_flag_test_and_set(&is_in_use))
        return;
    struct cache kept = {1, {{keyed.key, hc_images_retain(keyed.images)}}}, dropped = {0};
    for (size_t i = 0; i < cache.count; i++) {
        struct hc_keyed_images entry = cache.entries[i];
        bool is_other = !XXH128_isEqual(entry.key, keyed.key);
        bytes += is_other ? hc_images_bytes(entry.images) : 0;
        bool stays = is_other && kept.count < HC_IMAGE_CACHE_ENTRIES && bytes <= HC_IMAGE_CACHE_BYTES;
        struct cache *to = stays ? &kept : &dropped;
        to->entries[to->count++] = entry;
    }
    cache = kept;
    atomic_flag_clear(&is_in_use);
    release_all(&dropped);
}

/* This also runs at exit and at a dlclose(). A save that is still under way has references of its own. */
__attribute__((destructor)) void hc_image_cache_clear(void)
{
    if (atomic_flag_test_and_set(&is_in_use))
        return;
    struct cache dropped = cache;
    cache = (struct cache){0};
    atomic_flag_clear(&is_in_use);
    release_all(&dropped);
}

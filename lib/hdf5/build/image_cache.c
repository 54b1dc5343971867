#include "hdf5/build/image_cache.h"

struct cache {
    size_t count;
    struct hc_images *entries[HC_IMAGE_CACHE_ENTRIES]; /* the latest first */
};

/* A thread that finds the cache in use skips it and does not wait. The flag may never be cleared: its owner
 * may be a thread that a fork left behind, or a thread whose signal handler is calling exit(). */
static atomic_flag is_in_use = ATOMIC_FLAG_INIT;
static struct cache cache;

struct hc_images *hc_image_cache_find(XXH128_hash_t key, struct hc_images *earlier, size_t count)
{
    if (earlier && earlier->has_key && XXH128_isEqual(earlier->key, key))
        return hc_images_retain(earlier);
    struct hc_images *found = NULL;
    if (!atomic_flag_test_and_set(&is_in_use)) {
        for (size_t i = 0; !found && i < cache.count; i++) {
            if (XXH128_isEqual(cache.entries[i]->key, key))
                found = hc_images_retain(cache.entries[i]);
        }
        atomic_flag_clear(&is_in_use);
    }
    if (!found && (found = hc_images_new(count))) {
        found->has_key = true;
        found->key = key;
    }
    return found;
}

void hc_image_cache_add(struct hc_images *images)
{
    uint64_t bytes = images->bytes;
    if (!images->has_key || !bytes || bytes > HC_IMAGE_CACHE_BYTES || atomic_flag_test_and_set(&is_in_use))
        return;
    struct cache kept = {1, {hc_images_retain(images)}};
    for (size_t i = 0; i < cache.count; i++) {
        struct hc_images *entry = cache.entries[i];
        bool is_other = !XXH128_isEqual(entry->key, images->key);
        bytes += is_other ? entry->bytes : 0;
        if (is_other && kept.count < HC_IMAGE_CACHE_ENTRIES && bytes <= HC_IMAGE_CACHE_BYTES)
            kept.entries[kept.count++] = entry;
        else
            hc_images_release(entry);
    }
    cache = kept;
    atomic_flag_clear(&is_in_use);
}

/* This also runs at exit and at a dlclose(). A save that is still under way has references of its own. */
__attribute__((destructor)) void hc_image_cache_clear(void)
{
    if (atomic_flag_test_and_set(&is_in_use))
        return;
    while (cache.count)
        hc_images_release(cache.entries[--cache.count]);
    atomic_flag_clear(&is_in_use);
}

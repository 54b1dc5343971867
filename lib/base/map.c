#include "base/map.h"

#include "base/hash.h"

#include <string.h>

/* Its address differs from run to run, so a file cannot bring names chosen to collide. */
static const char seed_source;

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, size, hash)                                                                       \
    ((hash) = (unsigned)XXH3_64bits_withSeed(key, size, (uintptr_t)&seed_source))
#include <uthash.h>

struct hc_map_item {
    UT_hash_handle hh;
    size_t value;
    char key[];
};

/* NOLINTBEGIN(readability-function-*): uthash's macros expand to hundreds of statements */
bool hc_map_find(const struct hc_map *map, const void *key, size_t key_size, size_t *value)
{
    struct hc_map_item *item;
    HASH_FIND(hh, map->items, key, (unsigned)key_size, item);
    if (item && value)
        *value = item->value;
    return item != NULL;
}

bool hc_map_add(struct hc_map *map, const void *key, size_t key_size, size_t value)
{
    struct hc_map_item *item = hc_arena_array(&map->arena, 1, sizeof *item + key_size);
    if (!item)
        return false;
    item->value = value;
    memcpy(item->key, key, key_size);
    HASH_ADD_KEYPTR(hh, map->items, item->key, (unsigned)key_size, item);
    return item->hh.tbl != NULL;
}

void hc_map_remove(struct hc_map *map, const void *key, size_t key_size)
{
    struct hc_map_item *item;
    HASH_FIND(hh, map->items, key, (unsigned)key_size, item);
    if (item)
        HASH_DEL(map->items, item);
}
/* NOLINTEND(readability-function-*) */

void hc_map_free(struct hc_map *map)
{
    HASH_CLEAR(hh, map->items);
    hc_arena_free(&map->arena);
}

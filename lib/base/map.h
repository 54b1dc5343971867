/* A hash map from byte strings to numbers. Starts zeroed; keys are copied. */
#ifndef HC_BASE_MAP_H
#define HC_BASE_MAP_H

#include "base/memory.h"

struct hc_map {
    struct hc_map_item *items;
    struct hc_arena arena;
};

/* `value` may be NULL. */
bool hc_map_find(const struct hc_map *map, const void *key, size_t key_size, size_t *value);
/* The key must be new. False if memory ran out. */
bool hc_map_add(struct hc_map *map, const void *key, size_t key_size, size_t value);
/* The key's memory comes back only with hc_map_free. */
void hc_map_remove(struct hc_map *map, const void *key, size_t key_size);
void hc_map_free(struct hc_map *map);

#endif

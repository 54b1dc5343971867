#include "catalog/names.h"

#include "base/map.h"

#include <string.h>

/* Hashing a long list costs as much as many scans, so one look-up in a fresh file should not pay for it. */
enum { SHORT_LIST = 16, SCANS_BEFORE_HASHING = 16, COMPARED_BYTES = 64 };

struct hc_name_index {
    struct hc_name_index *next;
    struct hc_map positions;
    uint32_t hashed; /* items before this are in the map */
    uint32_t scans;
};

bool hc_name_store_init(struct hc_name_store *store)
{
    *store = (struct hc_name_store){0};
    return pthread_mutex_init(&store->lock, NULL) == 0;
}

void hc_name_store_free(struct hc_name_store *store)
{
    for (struct hc_name_index *index = store->indexes; index; index = index->next)
        hc_map_free(&index->positions);
    hc_arena_free(&store->arena);
    pthread_mutex_destroy(&store->lock);
}

bool hc_names_reserve(struct hc_name_store *store, struct hc_names *names, size_t capacity)
{
    if (capacity <= names->capacity)
        return true;
    if (capacity > UINT32_MAX)
        return false;
    if (capacity > SHORT_LIST && !names->index) {
        names->index = hc_arena_array(&store->arena, 1, sizeof *names->index);
        if (!names->index)
            return false;
        names->index->next = store->indexes;
        store->indexes = names->index;
    }
    struct hc_item *items = hc_arena_array(&store->arena, capacity, sizeof *items);
    if (!items)
        return false;
    if (names->count)
        memcpy(items, names->items, names->count * sizeof *items);
    names->items = items;
    names->capacity = (uint32_t)capacity;
    return true;
}

bool hc_names_append(struct hc_name_store *store, struct hc_names *names, const char *name, void *value)
{
    if (names->count == names->capacity && !hc_names_reserve(store, names, hc_max(2, names->count * 2ULL)))
        return false;
    names->items[names->count++] = (struct hc_item){name, value};
    return true;
}

void hc_names_shorten(struct hc_names *names, size_t count)
{
    if (names->index && count < names->count) {
        hc_map_free(&names->index->positions);
        names->index->hashed = names->index->scans = 0;
    }
    names->count = (uint32_t)count;
}

void hc_names_remove(struct hc_names *names, struct hc_item *item)
{
    memmove(item, item + 1, (size_t)(names->items + names->count - item - 1) * sizeof *item);
    hc_names_shorten(names, names->count - 1);
}

static struct hc_item *scan(const struct hc_names *names, size_t from, const char *name)
{
    for (size_t i = from; i < names->count; i++) {
        if (!strcmp(names->items[i].name, name))
            return &names->items[i];
    }
    return NULL;
}

static struct hc_item *find_indexed(const struct hc_names *names, const char *name)
{
    struct hc_name_index *index = names->index;
    if (index->scans < SCANS_BEFORE_HASHING) {
        index->scans++;
        return scan(names, 0, name);
    }
    /* Running out of memory here is harmless: what is not hashed is scanned. */
    for (; index->hashed < names->count; index->hashed++) {
        const char *next = names->items[index->hashed].name;
        if (!hc_map_add(&index->positions, next, strlen(next), index->hashed))
            break;
    }
    size_t position;
    if (hc_map_find(&index->positions, name, strlen(name), &position))
        return &names->items[position];
    return scan(names, index->hashed, name);
}

struct hc_item *hc_names_find(struct hc_name_store *store, const struct hc_names *names, const char *name,
                              size_t hint)
{
    if (hint < names->count && !strcmp(names->items[hint].name, name))
        return &names->items[hint];
    if (!names->index)
        return scan(names, 0, name);
    pthread_mutex_lock(&store->lock);
    struct hc_item *item = find_indexed(names, name);
    pthread_mutex_unlock(&store->lock);
    return item;
}

static size_t edit_distance(const char *a, const char *b)
{
    size_t length_a = strnlen(a, COMPARED_BYTES), length_b = strnlen(b, COMPARED_BYTES);
    size_t row[COMPARED_BYTES + 1];
    for (size_t j = 0; j <= length_b; j++)
        row[j] = j;
    for (size_t i = 0; i < length_a; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < length_b; j++) {
            size_t best = hc_min(diagonal + (a[i] != b[j]), hc_min(row[j], row[j + 1]) + 1);
            diagonal = row[j + 1];
            row[j + 1] = best;
        }
    }
    return row[length_b];
}

const struct hc_item *hc_names_nearest(const struct hc_names *names, const char *name, size_t *distance)
{
    const struct hc_item *nearest = NULL;
    for (size_t i = 0; i < names->count; i++) {
        size_t this_distance = edit_distance(name, names->items[i].name);
        if (this_distance < *distance) {
            *distance = this_distance;
            nearest = &names->items[i];
        }
    }
    return nearest;
}

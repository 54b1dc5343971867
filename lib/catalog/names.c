#include "catalog/names.h"

#include "base/map.h"

#include <string.h>

/* Hashing a long list costs as much as many scans, so one look-up in a fresh file should not pay for it. */
enum { SHORT_LIST = 16, SCANS_BEFORE_HASHING = 16, COMPARED_BYTES = 64 };

/* The map gives a name's serial number and not its position, so that a removal has nothing to renumber.
 * Serial numbers rise along the list, and exceed the position by at most `removed`. */
struct hc_name_index {
    struct hc_name_index *next;
    struct hc_map serials;
    uint32_t hashed;  /* items before this are in the map */
    uint32_t removed; /* from the map, since it was last empty */
    uint32_t scans;
    uint32_t slack; /* free places before the first item */
};

bool hc_name_store_init(struct hc_name_store *store)
{
    *store = (struct hc_name_store){0};
    return pthread_mutex_init(&store->lock, NULL) == 0;
}

void hc_name_store_free(struct hc_name_store *store)
{
    for (struct hc_name_index *index = store->indexes; index; index = index->next)
        hc_map_free(&index->serials);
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
    if (names->index)
        names->index->slack = 0;
    return true;
}

/* A list that is used as a queue takes its slack back, rather than grow without end. */
static bool make_room(struct hc_name_store *store, struct hc_names *names)
{
    struct hc_name_index *index = names->index;
    if (!index || index->slack <= names->count)
        return hc_names_reserve(store, names, hc_max(2, names->count * 2ULL));
    names->items = memmove(names->items - index->slack, names->items, names->count * sizeof *names->items);
    names->capacity += index->slack;
    index->slack = 0;
    return true;
}

void hc_name_store_note(struct hc_name_store *store, const char *name)
{
    size_t dots = 0;
    while ((name = strchr(name, '.'))) {
        name++;
        dots++;
    }
    store->most_dots = hc_max(store->most_dots, dots);
}

bool hc_names_append(struct hc_name_store *store, struct hc_names *names, const char *name, void *value)
{
    if (names->count == names->capacity && !make_room(store, names))
        return false;
    hc_name_store_note(store, name);
    names->items[names->count++] = (struct hc_item){name, value};
    return true;
}

static void clear_map(struct hc_name_index *index)
{
    hc_map_free(&index->serials);
    index->hashed = index->removed = index->scans = 0;
}

void hc_names_shorten(struct hc_names *names, size_t count)
{
    if (names->index && count < names->count)
        clear_map(names->index);
    names->count = (uint32_t)count;
}

void hc_names_remove(struct hc_names *names, struct hc_item *item)
{
    struct hc_name_index *index = names->index;
    size_t before = (size_t)(item - names->items), after = --names->count - before;
    if (index && before < index->hashed) {
        hc_map_remove(&index->serials, item->name, strlen(item->name));
        index->hashed--;
        /* The map keeps the memory of removed names until it is cleared. */
        if (++index->removed > names->count)
            clear_map(index);
    }
    /* Moving the shorter side makes a removal at either end cheap. */
    if (!index || after <= before) {
        memmove(item, item + 1, after * sizeof *item);
        return;
    }
    names->items = memmove(names->items + 1, names->items, before * sizeof *item);
    names->capacity--;
    index->slack++;
}

static struct hc_item *scan(const struct hc_names *names, size_t from, const char *name)
{
    for (size_t i = from; i < names->count; i++) {
        if (!strcmp(names->items[i].name, name))
            return &names->items[i];
    }
    return NULL;
}

/* A binary search, which has no step to take if nothing was removed. */
static struct hc_item *find_serial(const struct hc_names *names, size_t serial)
{
    const struct hc_name_index *index = names->index;
    size_t low = serial - hc_min(serial, index->removed), high = hc_min(serial, index->hashed - 1);
    while (low < high) {
        size_t middle = low + (high - low) / 2, found = 0;
        hc_map_find(&index->serials, names->items[middle].name, strlen(names->items[middle].name), &found);
        if (found < serial)
            low = middle + 1;
        else
            high = middle;
    }
    return &names->items[low];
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
        if (!hc_map_add(&index->serials, next, strlen(next), (size_t)index->hashed + index->removed))
            break;
    }
    size_t serial;
    if (hc_map_find(&index->serials, name, strlen(name), &serial))
        return find_serial(names, serial);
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

/* Any result from `limit` up stands for "no nearer". */
static size_t edit_distance(const char *a, const char *b, size_t limit)
{
    /* Long names mostly differ near their ends, so the bytes compared start at the first difference. */
    for (; *a && *a == *b; a++)
        b++;
    size_t length_a = strnlen(a, COMPARED_BYTES), length_b = strnlen(b, COMPARED_BYTES);
    if (hc_max(hc_max(length_a, length_b) - hc_min(length_a, length_b), *a != *b) >= limit)
        return limit;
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
        size_t this_distance = edit_distance(name, names->items[i].name, *distance);
        if (this_distance < *distance) {
            *distance = this_distance;
            nearest = &names->items[i];
        }
    }
    return nearest;
}

/* An ordered list of named things: a node's children, tensors or metadata. */
#ifndef HC_CATALOG_NAMES_H
#define HC_CATALOG_NAMES_H

#include "base/memory.h"

#include <pthread.h>

struct hc_item {
    const char *name;
    void *value;
};

struct hc_names {
    struct hc_item *items;
    uint32_t count, capacity;
    struct hc_name_index *index; /* only for long lists */
};

/* What the lists of one catalog share. */
struct hc_name_store {
    struct hc_arena arena;
    struct hc_name_index *indexes;
    size_t most_dots;     /* in any one name */
    pthread_mutex_t lock; /* guards the indexes, which look-ups build while threads share a file */
};

bool hc_name_store_init(struct hc_name_store *store);
void hc_name_store_free(struct hc_name_store *store);

/* For a name that is put in a list without hc_names_append. */
void hc_name_store_note(struct hc_name_store *store, const char *name);

bool hc_names_reserve(struct hc_name_store *store, struct hc_names *names, size_t capacity);
/* Borrows `name`, and does not look for a duplicate. */
bool hc_names_append(struct hc_name_store *store, struct hc_names *names, const char *name, void *value);
/* After items were moved down over removed ones. */
void hc_names_shorten(struct hc_names *names, size_t count);
void hc_names_remove(struct hc_names *names, struct hc_item *item);
/* Tries position `hint` first: two lists that are walked together are mostly in the same order. */
struct hc_item *hc_names_find(struct hc_name_store *store, const struct hc_names *names, const char *name,
                              size_t hint);
/* The item whose name is spelled most like `name`, if it beats *distance, which it then lowers. */
const struct hc_item *hc_names_nearest(const struct hc_names *names, const char *name, size_t *distance);

#endif

#include "catalog/names.h"
#include "support.h"

#include <stdio.h>

enum { NAMES = 300, STEPS = 30000 };

/* Removals come from the front, the back or anywhere, against a plain array of the names in order. */
TEST_EACH(a_list_keeps_its_order_and_finds_its_names_through_removals, 3)
{
    static char spellings[NAMES][12];
    const char *expected[NAMES];
    size_t count = 0;
    uint64_t seed = 1;
    struct hc_name_store store;
    struct hc_names names = {0};
    bool right = hc_name_store_init(&store);
    for (int i = 0; i < NAMES; i++)
        snprintf(spellings[i], sizeof spellings[i], "%d", i);
    for (int step = 0; right && step < STEPS; step++) {
        const char *name = spellings[random_below(&seed, NAMES)];
        size_t place = 0;
        while (place < count && expected[place] != name)
            place++;
        right = hc_names_find(&store, &names, name, SIZE_MAX) == (place < count ? &names.items[place] : NULL);
        if (place == count) {
            right &= hc_names_append(&store, &names, name, NULL);
            expected[count++] = name;
        } else {
            place = (size_t[]){0, count - 1, place}[_i];
            hc_names_remove(&names, &names.items[place]);
            memmove(expected + place, expected + place + 1, (--count - place) * sizeof *expected);
        }
        for (size_t i = 0; i < count; i++)
            right &= names.count == count && names.items[i].name == expected[i];
    }
    ck_assert(right);
    ck_assert_uint_lt(store.arena.total, 16 * NAMES * sizeof(struct hc_item));
    hc_name_store_free(&store);
}

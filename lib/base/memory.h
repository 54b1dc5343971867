/* Checked allocation: growing vectors and arenas. A failure leaves the container as it was. */
#ifndef HC_BASE_MEMORY_H
#define HC_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define HC_COUNT(array) (sizeof(array) / sizeof((array)[0]))

static inline uint64_t hc_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t hc_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t hc_ceil_div(uint64_t value, uint64_t unit)
{
    return value / unit + (value % unit != 0);
}

static inline uint64_t hc_round_up(uint64_t value, uint64_t unit)
{
    return hc_ceil_div(value, unit) * unit;
}

/* For qsort callbacks. */
static inline int hc_order(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* A zeroed array for free(). NULL always means failure, even for a count of zero. */
void *hc_array(uint64_t count, size_t item_size);
/* Uninitialised memory for free(), aligned to a cache line. */
void *hc_aligned(uint64_t size);

/* qsort, which also takes NULL as an array without items. */
void hc_sort(void *items, size_t count, size_t item_size, int (*compare)(const void *, const void *));
/* Of `count` (1 or more) rising numbers that lie `stride` bytes apart, the position of the last that is at
 * most `value`; 0 if none is. */
size_t hc_last_at_most(const uint64_t *numbers, size_t count, size_t stride, uint64_t value);

/* A little-endian number of `size` bytes, at most 8. */
static inline uint64_t hc_number_at(const void *bytes, size_t size)
{
    uint64_t number = 0;
    memcpy(&number, bytes, size);
    return number;
}

/* Makes room for `needed` items. `items_address` points at the vector's pointer. */
bool hc_grow(void *items_address, size_t *capacity, size_t needed, size_t item_size);

/* A vector starts zeroed and ends with free(vector.items). */
#define HC_VECTOR(type)                                                                                      \
    struct {                                                                                                 \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type */                                        \
        size_t count, capacity;                                                                              \
    }

#define HC_RESERVE(vector, needed)                                                                           \
    ((needed) <= (vector)->capacity ||                                                                       \
     hc_grow(&(vector)->items, &(vector)->capacity, needed, sizeof *(vector)->items))

#define HC_SORT(vector, compare) hc_sort((vector)->items, (vector)->count, sizeof *(vector)->items, compare)
/* False if memory ran out. */
#define HC_APPEND(vector, ...)                                                                               \
    (HC_RESERVE(vector, (vector)->count + 1) && ((vector)->items[(vector)->count++] = (__VA_ARGS__), true))

/* Many small objects that die together. Starts zeroed. */
struct hc_arena {
    struct hc_arena_block *blocks;
    char *next;
    size_t left, total;
};

/* Zeroed and aligned to 8 bytes. */
void *hc_arena_array(struct hc_arena *arena, uint64_t count, size_t item_size);
void *hc_arena_copy(struct hc_arena *arena, const void *items, uint64_t count, size_t item_size);
/* A NUL-terminated copy of `length` bytes. */
char *hc_arena_text(struct hc_arena *arena, const char *text, size_t length);
char *hc_arena_string(struct hc_arena *arena, const char *text);
void hc_arena_free(struct hc_arena *arena);

#endif

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64, FIRST_BLOCK = 1024, LARGEST_BLOCK = 64 << 10 };

struct hc_arena_block {
    struct hc_arena_block *previous;
    uint64_t bytes[];
};

/* Half the address space is left free so that callers can add headers and round up. */
static bool array_size(uint64_t count, size_t item_size, size_t *size)
{
    return !__builtin_mul_overflow(count, item_size, size) && *size < PTRDIFF_MAX / 2;
}

void *hc_array(uint64_t count, size_t item_size)
{
    size_t size;
    return array_size(count, item_size, &size) ? calloc(1, size ? size : 1) : NULL;
}

void *hc_aligned(uint64_t size)
{
    size_t bytes;
    if (!array_size(size, 1, &bytes))
        return NULL;
    return aligned_alloc(CACHE_LINE, hc_round_up(hc_max(bytes, 1), CACHE_LINE));
}

void hc_sort(void *items, size_t count, size_t item_size, int (*compare)(const void *, const void *))
{
    if (count)
        qsort(items, count, item_size, compare);
}

size_t hc_last_at_most(const uint64_t *numbers, size_t count, size_t stride, uint64_t value)
{
    size_t low = 0;
    for (size_t high = count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(*(const uint64_t *)((const char *)numbers + middle * stride) <= value ? &low : &high) = middle;
    }
    return low;
}

bool hc_grow(void *items_address, size_t *capacity, size_t needed, size_t item_size)
{
    size_t wanted = hc_max(needed, *capacity * 2);
    size_t size;
    if (!array_size(wanted, item_size, &size))
        return false;
    void *items;
    memcpy(&items, items_address, sizeof items);
    items = realloc(items, size);
    if (!items)
        return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = wanted;
    return true;
}

static char *add_block(struct hc_arena *arena, size_t size)
{
    struct hc_arena_block *block = calloc(1, sizeof *block + size);
    if (!block)
        return NULL;
    block->previous = arena->blocks;
    arena->blocks = block;
    arena->total += size;
    return (char *)block->bytes;
}

void *hc_arena_array(struct hc_arena *arena, uint64_t count, size_t item_size)
{
    size_t size;
    if (!array_size(count, item_size, &size))
        return NULL;
    size = hc_round_up(hc_max(size, 1), sizeof(uint64_t));
    if (size > arena->left) {
        size_t block_size = hc_min(hc_max(arena->total, FIRST_BLOCK), LARGEST_BLOCK);
        if (size > block_size / 4)
            return add_block(arena, size);
        char *block = add_block(arena, block_size);
        if (!block)
            return NULL;
        arena->next = block;
        arena->left = block_size;
    }
    void *result = arena->next;
    arena->next += size;
    arena->left -= size;
    return result;
}

void *hc_arena_copy(struct hc_arena *arena, const void *items, uint64_t count, size_t item_size)
{
    void *copy = hc_arena_array(arena, count, item_size);
    if (copy && count)
        memcpy(copy, items, count * item_size);
    return copy;
}

char *hc_arena_text(struct hc_arena *arena, const char *text, size_t length)
{
    char *copy = hc_arena_array(arena, (uint64_t)length + 1, 1);
    if (copy && length)
        memcpy(copy, text, length);
    return copy;
}

char *hc_arena_string(struct hc_arena *arena, const char *text)
{
    return hc_arena_text(arena, text, strlen(text));
}

void hc_arena_free(struct hc_arena *arena)
{
    while (arena->blocks) {
        struct hc_arena_block *block = arena->blocks;
        arena->blocks = block->previous;
        free(block);
    }
    *arena = (struct hc_arena){0};
}

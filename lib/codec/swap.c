#include "codec/swap.h"

static inline void reverse_each(char *words, size_t size, size_t width)
{
    for (char *word = words; word < words + size; word += width) {
        for (size_t low = 0, high = width - 1; low < high; low++, high--) {
            char byte = word[low];
            word[low] = word[high];
            word[high] = byte;
        }
    }
}

/* A constant width lets the compiler use the processor's own instruction. */
void hc_swap_bytes(void *words, size_t size, size_t width)
{
    if (width == 2)
        reverse_each(words, size, 2);
    else if (width == 4)
        reverse_each(words, size, 4);
    else if (width == 8)
        reverse_each(words, size, 8);
    else
        reverse_each(words, size, width);
}

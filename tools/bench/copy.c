/* The one-thread memcpy that bench.py takes as the machine's limit; a Python loop would flatter us. */
#include <string.h>

void copy_all(void *const *to, const void *const *from, const size_t *sizes, size_t count);

void copy_all(void *const *to, const void *const *from, const size_t *sizes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to[i], from[i], sizes[i]);
}

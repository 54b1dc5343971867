/* An input is three bytes of choices, then items. They are deflated and held against zlib; and, taken for a
 * stream, they must inflate as in zlib or be refused. */
#include "codec/chunk.h"

#include "base/memory.h"
#include "codec/shuffle.h"
#include "fuzz.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

static void check_deflating(struct hc_chunk_items chunk)
{
    size_t size = chunk.capacity * chunk.width;
    uint8_t *stream = malloc(hc_chunk_bound(size)), *planes = malloc(size), *items = malloc(size);
    void *workspace = hc_aligned(hc_chunk_workspace(size));
    EXPECT(stream && planes && items && workspace);
    size_t stored = hc_chunk_deflate(chunk, stream, workspace);
    uLong inflated = size;
    EXPECT(uncompress(planes, &inflated, stream, stored) == Z_OK && inflated == size);
    EXPECT(!hc_chunk_inflate((h5ckpt_bytes){stream, stored}, size, true, workspace, NULL));
    EXPECT(!memcmp(workspace, planes, size));
    hc_unshuffle(items, planes, chunk.capacity, chunk.count, chunk.width);
    EXPECT(!memcmp(items, chunk.items, chunk.count * chunk.width));
    free(stream);
    free(planes);
    free(items);
    free(workspace);
}

/* ISA-L is assembly, which no sanitizer watches, so a guard follows the bytes that it may write. */
static void check_inflating(h5ckpt_bytes stream, size_t size)
{
    static const uint8_t untouched[32];
    uint8_t *workspace = hc_aligned(hc_chunk_workspace(size)), *expected = malloc(size);
    EXPECT(workspace && expected);
    memset(workspace + size, 0, sizeof untouched);
    uLong inflated = size;
    bool is_sound = uncompress(expected, &inflated, stream.data, stream.size) == Z_OK && inflated == size;
    bool is_accepted = !hc_chunk_inflate(stream, size, true, workspace, NULL);
    EXPECT(!is_sound || (is_accepted && !memcmp(workspace, expected, size)));
    EXPECT(!memcmp(workspace + size, untouched, sizeof untouched));
    free(workspace);
    free(expected);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { CHOICES = 3 };
    if (size < CHOICES + 16)
        return 0;
    size_t width = (size_t)1 << data[0] % 5, count = (size - CHOICES) / width, repeats = 1 + data[1] % 32U;
    uint8_t *items = malloc(repeats * count * width);
    EXPECT(items);
    for (size_t i = 0; i < repeats * count * width; i++)
        items[i] = (uint8_t)(data[CHOICES + i % (count * width)] + i / (count * width) * (data[1] / 32U));
    check_deflating(
        (struct hc_chunk_items){items, repeats * count, repeats * count + 4 * (size_t)data[2], width});
    check_inflating((h5ckpt_bytes){data + CHOICES, size - CHOICES}, 64 * (size_t)data[2] + 1);
    free(items);
    return 0;
}

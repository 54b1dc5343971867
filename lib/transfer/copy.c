#include "transfer/copy.h"

#include "base/memory.h"
#include "codec/cast.h"

#include <stdlib.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* A short stream leaves part-filled cache lines at its ends, which cost more than it saves. */
enum { STAGE_ITEMS = 256, LARGEST_ITEM = 16, TILE_ROWS = 512, TILE_ROW_BYTES = 64, SHORTEST_STREAM = 4096 };

struct axis {
    uint64_t count;
    int64_t to, from;
};

struct copy {
    h5ckpt_dtype to_dtype, from_dtype;
    int64_t to_size, from_size;
    bool checks_only, distant, allow_overflow;
    h5ckpt_error **err;
};

void hc_dense_strides(size_t rank, const uint64_t *extent, size_t item_size, int64_t *strides)
{
    int64_t stride = (int64_t)item_size;
    for (size_t axis = rank; axis-- > 0; stride *= (int64_t)extent[axis])
        strides[axis] = stride;
}

int64_t hc_distance(size_t rank, const int64_t *strides, struct hc_box whole, struct hc_box inner)
{
    int64_t distance = 0;
    for (size_t axis = 0; axis < rank; axis++)
        distance += (int64_t)(inner.offset[axis] - whole.offset[axis]) * strides[axis];
    return distance;
}

size_t hc_axes_by_stride(size_t rank, const uint64_t *extent, const int64_t *strides, size_t *axes)
{
    size_t count = 0;
    for (size_t axis = rank; axis-- > 0;) {
        if (extent[axis] == 1)
            continue;
        size_t place = count++;
        for (; place && llabs(strides[axes[place - 1]]) > llabs(strides[axis]); place--)
            axes[place] = axes[place - 1];
        axes[place] = axis;
    }
    return count;
}

#ifdef __SSE2__

enum { LINE = 64, AHEAD = 4 * LINE, PAGE = 4096 };

/* An ordinary store first reads its cache line from memory, only to overwrite it. These do not. */
static inline void stream_line(char *to, const char *from)
{
    __m128i a = _mm_loadu_si128((const __m128i_u *)from), b = _mm_loadu_si128((const __m128i_u *)from + 1),
            c = _mm_loadu_si128((const __m128i_u *)from + 2),
            d = _mm_loadu_si128((const __m128i_u *)from + 3);
    _mm_stream_si128((__m128i *)to, a);
    _mm_stream_si128((__m128i *)to + 1, b);
    _mm_stream_si128((__m128i *)to + 2, c);
    _mm_stream_si128((__m128i *)to + 3, d);
}

/* For less than a line. An ordinary store would hold up all later ones until its line had been read. */
static inline void stream_part(char *to, const char *from, size_t size)
{
    size_t done = hc_min(size, -(uintptr_t)to % sizeof(__m128i));
    memcpy(to, from, done);
    for (; done + sizeof(__m128i) <= size; done += sizeof(__m128i))
        _mm_stream_si128((__m128i *)(to + done), _mm_loadu_si128((const __m128i_u *)(from + done)));
    memcpy(to + done, from + done, size - done);
}

/* Intel's processors fetch ahead only within a page, so several are read side by side. That slows AMD's. */
static void stream(char *to, const char *from, size_t size)
{
    const size_t block = (__builtin_cpu_is("intel") ? 4 : 1) * (size_t)PAGE;
    size_t done = hc_min(size, -(uintptr_t)to % LINE);
    stream_part(to, from, done);
    for (; done + block + PAGE <= size; done += block) {
        for (size_t first = done; first < done + PAGE; first += 2 * (size_t)LINE) {
            for (size_t at = first; at < first + block; at += PAGE) {
                __builtin_prefetch(from + at + AHEAD);
                __builtin_prefetch(from + at + AHEAD + LINE);
                stream_line(to + at, from + at);
                stream_line(to + at + LINE, from + at + LINE);
            }
        }
    }
    for (; done + LINE <= size; done += LINE)
        stream_line(to + done, from + done);
    stream_part(to + done, from + done, size - done);
}

void hc_copy_flush(void)
{
    _mm_sfence();
}

#else

static void stream(char *to, const char *from, size_t size)
{
    memcpy(to, from, size);
}

void hc_copy_flush(void)
{
}

#endif

static inline void move_sized(char *to, const char *from, struct axis line, size_t size)
{
    for (int64_t i = 0; i < (int64_t)line.count; i++)
        memcpy(to + i * line.to, from + i * line.from, size);
}

/* Each case gives the compiler a constant size, and so a plain load and store. */
static void move(char *to, const char *from, struct axis line, int64_t size)
{
    if (line.to == size && line.from == size) {
        memcpy(to, from, line.count * (size_t)size);
        return;
    }
    switch (size) {
    case 1:
        move_sized(to, from, line, 1);
        break;
    case 2:
        move_sized(to, from, line, 2);
        break;
    case 4:
        move_sized(to, from, line, 4);
        break;
    case 8:
        move_sized(to, from, line, 8);
        break;
    default:
        move_sized(to, from, line, LARGEST_ITEM);
    }
}

/* Gathers, casts and stores a few elements, each step through a buffer only if it needs one. */
static h5ckpt_status copy_staged(const struct copy *copy, char *to, const char *from, struct axis line,
                                 bool streams)
{
    _Alignas(64) char gathered[STAGE_ITEMS * LARGEST_ITEM], converted[STAGE_ITEMS * LARGEST_ITEM];
    if (line.from != copy->from_size) {
        move(gathered, from, (struct axis){line.count, copy->from_size, line.from}, copy->from_size);
        from = gathered;
    }
    if (copy->to_dtype != copy->from_dtype) {
        h5ckpt_status status = hc_cast(copy->checks_only ? NULL : converted, copy->to_dtype, from,
                                       copy->from_dtype, line.count, copy->allow_overflow, copy->err);
        if (status || copy->checks_only)
            return status;
        from = converted;
    }
    if (streams)
        stream(to, from, line.count * (size_t)copy->to_size);
    else
        move(to, from, (struct axis){line.count, line.to, copy->to_size}, copy->to_size);
    return H5CKPT_OK;
}

static h5ckpt_status copy_line(const struct copy *copy, char *to, const char *from, struct axis line)
{
    size_t size = line.count * (size_t)copy->to_size;
    bool streams = copy->distant && line.to == copy->to_size && size >= SHORTEST_STREAM;
    h5ckpt_status status = H5CKPT_OK;
    if (copy->to_dtype == copy->from_dtype && !streams) {
        move(to, from, line, copy->to_size);
    } else if (copy->to_dtype == copy->from_dtype && line.from == copy->from_size) {
        stream(to, from, size);
    } else if (line.from == copy->from_size &&
               (copy->checks_only || (line.to == copy->to_size && !streams))) {
        status = hc_cast(copy->checks_only ? NULL : to, copy->to_dtype, from, copy->from_dtype, line.count,
                         copy->allow_overflow, copy->err);
    } else {
        for (int64_t done = 0; !status && done < (int64_t)line.count; done += STAGE_ITEMS) {
            struct axis part = {hc_min(line.count - (uint64_t)done, STAGE_ITEMS), line.to, line.from};
            status = copy_staged(copy, to + done * line.to, from + done * line.from, part, streams);
        }
    }
    return status;
}

/* Transposes whole groups of four rows of 4-byte items into the tile, and returns how many rows that is. */
static int64_t transpose_by_fours(char *tile, const char *from, struct axis along)
{
    int64_t row = 0;
#ifdef __SSE2__
    for (; row + 4 <= (int64_t)along.count; row += 4, from += 4 * along.from) {
        for (int64_t column = 0; column < TILE_ROW_BYTES / 4; column += 4) {
            __m128 lines[4];
            for (int64_t i = 0; i < 4; i++)
                lines[i] = _mm_loadu_ps((const void *)(from + i * along.from + column * 4));
            _MM_TRANSPOSE4_PS(lines[0], lines[1], lines[2], lines[3]);
            for (int64_t i = 0; i < 4; i++)
                _mm_store_ps((void *)(tile + ((column + i) * TILE_ROWS + row) * 4), lines[i]);
        }
    }
#else
    (void)tile, (void)from, (void)along;
#endif
    return row;
}

/* A transposition goes through a small tile, so that both sides use whole cache lines whatever their strides.
 * The destination runs along `along`, and so does the tile; the source runs along `across`. */
static h5ckpt_status copy_tile(const struct copy *copy, char *to, const char *from, struct axis along,
                               struct axis across)
{
    _Alignas(64) char tile[TILE_ROWS * TILE_ROW_BYTES];
    int64_t size = copy->from_size;
    bool by_fours = size == 4 && across.from == 4 && across.count == TILE_ROW_BYTES / 4;
    for (int64_t row = by_fours ? transpose_by_fours(tile, from, along) : 0; row < (int64_t)along.count;
         row++)
        move(tile + row * size, from + row * along.from,
             (struct axis){across.count, TILE_ROWS * size, across.from}, size);
    h5ckpt_status status = H5CKPT_OK;
    for (int64_t j = 0; !status && j < (int64_t)across.count; j++)
        status = copy_line(copy, to + j * across.to, tile + j * TILE_ROWS * size,
                           (struct axis){along.count, along.to, size});
    return status;
}

static h5ckpt_status copy_plane(const struct copy *copy, char *to, const char *from, struct axis along,
                                struct axis across)
{
    h5ckpt_status status = H5CKPT_OK;
    if (across.count == 1 || llabs(across.from) >= llabs(along.from)) {
        for (int64_t j = 0; !status && j < (int64_t)across.count; j++)
            status = copy_line(copy, to + j * across.to, from + j * across.from, along);
        return status;
    }
    int64_t tile_columns = TILE_ROW_BYTES / copy->from_size;
    for (int64_t i = 0; i < (int64_t)along.count; i += TILE_ROWS) {
        struct axis rows = {hc_min(along.count - (uint64_t)i, TILE_ROWS), along.to, along.from};
        for (int64_t j = 0; !status && j < (int64_t)across.count; j += tile_columns) {
            struct axis columns = {hc_min(across.count - (uint64_t)j, (uint64_t)tile_columns), across.to,
                                   across.from};
            status = copy_tile(copy, to + i * along.to + j * across.to,
                               from + i * along.from + j * across.from, rows, columns);
        }
    }
    return status;
}

/* Orders the axes by the destination's strides, joins those that continue each other on both sides, and puts
 * second the one along which the source runs best. There are always at least two. */
static size_t plan_axes(size_t rank, const uint64_t *extent, const int64_t *to, const int64_t *from,
                        struct axis *axes)
{
    size_t order[H5CKPT_MAX_RANK], count = 0, n_moving = hc_axes_by_stride(rank, extent, to, order);
    axes[0] = axes[1] = (struct axis){.count = 1};
    for (size_t i = 0; i < n_moving; i++) {
        struct axis next = {extent[order[i]], to[order[i]], from[order[i]]},
                    *last = &axes[count ? count - 1 : 0];
        if (count && next.to == last->to * (int64_t)last->count &&
            next.from == last->from * (int64_t)last->count)
            last->count *= next.count;
        else
            axes[count++] = next;
    }
    for (size_t i = 2; i < count; i++) {
        if (llabs(axes[i].from) < llabs(axes[1].from)) {
            struct axis second = axes[1];
            axes[1] = axes[i];
            axes[i] = second;
        }
    }
    return hc_max(count, 2);
}

static struct copy copy_of(struct hc_strided to, struct hc_strided from, h5ckpt_error **err)
{
    return (struct copy){to.dtype,
                         from.dtype,
                         (int64_t)h5ckpt_dtype_size(to.dtype),
                         (int64_t)h5ckpt_dtype_size(from.dtype),
                         !to.data,
                         to.distant,
                         to.allow_overflow,
                         err};
}

h5ckpt_status hc_copy(size_t rank, const uint64_t *extent, struct hc_strided to, struct hc_strided from,
                      h5ckpt_error **err)
{
    struct copy copy = copy_of(to, from, err);
    if (copy.checks_only && !hc_cast_can_fail(from.dtype, to.dtype, to.allow_overflow))
        return H5CKPT_OK;
    /* The walk then follows the source on both sides, and stores nothing. */
    if (copy.checks_only)
        to = from;
    struct axis axes[H5CKPT_MAX_RANK];
    size_t count = plan_axes(rank, extent, to.strides, from.strides, axes);
    uint64_t planes = 1;
    for (size_t i = 2; i < count; i++)
        planes *= axes[i].count;
    h5ckpt_status status = H5CKPT_OK;
    for (uint64_t plane = 0; !status && plane < planes; plane++) {
        int64_t to_offset = 0, from_offset = 0;
        for (uint64_t i = 2, rest = plane; i < count; rest /= axes[i++].count) {
            to_offset += (int64_t)(rest % axes[i].count) * axes[i].to;
            from_offset += (int64_t)(rest % axes[i].count) * axes[i].from;
        }
        status = copy_plane(&copy, to.data + to_offset, from.data + from_offset, axes[0], axes[1]);
    }
    return status;
}

h5ckpt_status hc_copy_run(size_t count, struct hc_strided to, struct hc_strided from, h5ckpt_error **err)
{
    struct copy copy = copy_of(to, from, err);
    return copy_line(&copy, to.data, from.data, (struct axis){count, copy.to_size, copy.from_size});
}

/* A processor does not foresee the jump to the next row, and reads each line that it is about to overwrite. This
 * prefetches across rows, and writes past the caches; limited by bandwidth. */
#include "base/stream.h"

#include "base/box.h"

#include <string.h>
#if defined(__SSE2__)
#include <emmintrin.h>
#endif

enum { LINE = 64, AHEAD = 4096 };

static void write_line(char *to, const char *from)
{
#if defined(__SSE2__)
    for (size_t i = 0; i < LINE; i += sizeof(__m128i))
        _mm_stream_si128((__m128i *)(to + i), _mm_loadu_si128((const __m128i *)(from + i)));
#else
    memcpy(to, from, LINE);
#endif
}

static void stream_row(char *to, const char *from, int64_t bytes, const char *later)
{
    int64_t at = VXM_MIN((int64_t)(-(uintptr_t)to % LINE), bytes);
    memcpy(to, from, (size_t)at);
    for (; at + LINE <= bytes; at += LINE) {
        __builtin_prefetch(later + at, 0, 2);
        write_line(to + at, from + at);
    }
    __builtin_prefetch(later, 0, 2);
    __builtin_prefetch(later + bytes - 1, 0, 2);
    memcpy(to + at, from + at, (size_t)(bytes - at));
}

void vxm_stream_rows(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t bytes, int64_t rows)
{
    const int64_t ahead = vxm_divide_up(AHEAD, bytes);
    for (int64_t row = 0; row < rows; row++)
        stream_row(to + row * to_stride, from + row * from_stride, bytes,
                   from + VXM_MIN(row + ahead, rows - 1) * from_stride);
#if defined(__SSE2__)
    _mm_sfence();
#endif
}

/* Multiplying by 1 and 0 picks a half and extends its sign, so packing with saturation gives back its bits. */
static void stream_halves_of_row(char *to, const char *from, int64_t count, int64_t half)
{
    int64_t i = 0;
#if defined(__SSE2__)
    const __m128i factors = _mm_set1_epi32(half ? 1 << 16 : 1);
    for (; i < count && (uintptr_t)(to + 2 * i) % sizeof(__m128i); i++)
        memcpy(to + 2 * i, from + 4 * i + 2 * half, 2);
    for (; i + 8 <= count; i += 8) {
        const __m128i *pairs = (const __m128i *)(from + 4 * i);
        const __m128i low = _mm_madd_epi16(_mm_loadu_si128(pairs), factors);
        const __m128i high = _mm_madd_epi16(_mm_loadu_si128(pairs + 1), factors);
        _mm_stream_si128((__m128i *)(to + 2 * i), _mm_packs_epi32(low, high));
    }
#endif
    for (; i < count; i++)
        memcpy(to + 2 * i, from + 4 * i + 2 * half, 2);
}

void vxm_stream_halves(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t count, int64_t rows,
                       int half)
{
    for (int64_t row = 0; row < rows; row++)
        stream_halves_of_row(to + row * to_stride, from + row * from_stride, count, half);
#if defined(__SSE2__)
    _mm_sfence();
#endif
}

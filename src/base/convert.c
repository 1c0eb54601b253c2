/* Host conversion, in blocks that pass through doubles; 64-bit integers among themselves bypass them. */
#include "base/convert.h"

#include "base/box.h"
#include "base/info.h"
#include "base/pool.h"

#include <float.h>
#include <math.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "voxmill needs a little-endian processor"
#endif

enum { BLOCK = 1024, TASK = 128 * BLOCK };
#define LARGEST_HALF 65504.0

static double from_half(uint16_t bits)
{
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    double size = exponent ? (double)(1024 + fraction) * (double)(1U << exponent) * 0x1p-25 : fraction * 0x1p-24;
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

/* For values within the range of float16, infinities and NaN. */
static uint16_t to_half(double value)
{
    if (isnan(value))
        return 0x7e00;
    const int sign = signbit(value) ? 0x8000 : 0;
    if (isinf(value))
        return (uint16_t)(sign | 0x7c00);
    const int exponent = value == 0 ? -14 : VXM_MAX(ilogb(value), -14);
    return (uint16_t)(sign | (((exponent + 14) << 10) + (int)rint(ldexp(fabs(value), 10 - exponent))));
}

#define WIDEN(type, expression)                                                                                        \
    for (int64_t i = 0; i < count; i++) {                                                                              \
        const type value = ((const type *)from)[i];                                                                    \
        to[i] = expression;                                                                                            \
    }                                                                                                                  \
    return

void vxm_to_doubles(int64_t count, vxm_type type, const void *from, double *to)
{
    switch (type) {
    case VXM_UINT8:
        WIDEN(uint8_t, value);
    case VXM_INT8:
        WIDEN(int8_t, value);
    case VXM_UINT16:
        WIDEN(uint16_t, value);
    case VXM_INT16:
        WIDEN(int16_t, value);
    case VXM_UINT32:
        WIDEN(uint32_t, value);
    case VXM_INT32:
        WIDEN(int32_t, value);
    case VXM_UINT64:
        WIDEN(uint64_t, (double)value);
    case VXM_INT64:
        WIDEN(int64_t, (double)value);
    case VXM_FLOAT16:
        WIDEN(uint16_t, from_half(value));
    case VXM_FLOAT32:
        WIDEN(float, value);
    case VXM_FLOAT64:
        WIDEN(double, value);
    }
}

/* `beyond` is the largest value plus one, which unlike the largest is always a double. */
#define ROUND(type, least, most, beyond)                                                                               \
    for (int i = 0; i < count; i++) {                                                                                  \
        const double value = isnan(from[i]) ? 0 : rint(from[i]);                                                       \
        losses->not_a_number += isnan(from[i]) != 0;                                                                   \
        losses->clipped += value < (double)(least) || value >= (beyond);                                               \
        losses->has_values |= value >= 1 || ((least) != 0 && value != 0);                                              \
        ((type *)to)[i] = value < (double)(least) ? (least) : value >= (beyond) ? (most) : (type)value;                \
    }                                                                                                                  \
    return

#define NARROW(type, largest, smallest, convert)                                                                       \
    for (int i = 0; i < count; i++) {                                                                                  \
        const bool outside = isfinite(from[i]) && fabs(from[i]) > (largest);                                           \
        losses->clipped += outside;                                                                                    \
        losses->has_values |= !(fabs(from[i]) <= (smallest) / 2);                                                      \
        ((type *)to)[i] = convert(outside ? copysign(largest, from[i]) : from[i]);                                     \
    }                                                                                                                  \
    return

static void from_doubles(int count, const double *from, vxm_type type, void *to, vxm_losses *restrict losses)
{
    switch (type) {
    case VXM_UINT8:
        ROUND(uint8_t, 0, UINT8_MAX, 0x1p8);
    case VXM_INT8:
        ROUND(int8_t, INT8_MIN, INT8_MAX, 0x1p7);
    case VXM_UINT16:
        ROUND(uint16_t, 0, UINT16_MAX, 0x1p16);
    case VXM_INT16:
        ROUND(int16_t, INT16_MIN, INT16_MAX, 0x1p15);
    case VXM_UINT32:
        ROUND(uint32_t, 0, UINT32_MAX, 0x1p32);
    case VXM_INT32:
        ROUND(int32_t, INT32_MIN, INT32_MAX, 0x1p31);
    case VXM_UINT64:
        ROUND(uint64_t, 0, UINT64_MAX, 0x1p64);
    case VXM_INT64:
        ROUND(int64_t, INT64_MIN, INT64_MAX, 0x1p63);
    case VXM_FLOAT16:
        NARROW(uint16_t, LARGEST_HALF, 0x1p-24, to_half);
    case VXM_FLOAT32:
        NARROW(float, FLT_MAX, 0x1p-149, (float));
    case VXM_FLOAT64:
        NARROW(double, DBL_MAX, 0.0, (double));
    }
}

/* Between int64 and uint64 the top bit marks exactly the values that do not fit. */
static void change_sign(int count, const uint64_t *from, vxm_type type, uint64_t *to, vxm_losses *losses)
{
    for (int i = 0; i < count; i++) {
        const bool outside = from[i] >> 63;
        to[i] = !outside ? from[i] : type == VXM_INT64 ? INT64_MAX : 0;
        losses->clipped += outside;
        losses->has_values |= to[i] != 0;
    }
}

void vxm_add_losses(vxm_losses *total, const vxm_losses *more)
{
    total->clipped += more->clipped;
    total->not_a_number += more->not_a_number;
    total->largest = fmax(total->largest, more->largest);
    total->has_values |= more->has_values;
}

typedef struct conversion {
    vxm_runtime *runtime;
    int64_t count;
    vxm_type from_type, to_type;
    const char *from;
    char *to;
    vxm_losses *losses;
} conversion;

static bool is_wide_integer(vxm_type type)
{
    return type == VXM_INT64 || type == VXM_UINT64;
}

static vxm_status convert_part(void *state, int64_t index, int worker)
{
    (void)worker;
    const conversion *job = state;
    const int64_t end = VXM_MIN((index + 1) * TASK, job->count);
    vxm_losses losses = {0};
    for (int64_t first = index * TASK; first < end; first += BLOCK) {
        const int count = (int)VXM_MIN(end - first, BLOCK);
        const void *from = job->from + first * vxm_type_size(job->from_type);
        void *to = job->to + first * vxm_type_size(job->to_type);
        double values[BLOCK];
        vxm_to_doubles(count, job->from_type, from, values);
        for (int i = 0; i < count; i++)
            losses.largest = VXM_MAX(fabs(values[i]), losses.largest);
        if (is_wide_integer(job->from_type) && is_wide_integer(job->to_type) && job->from_type != job->to_type)
            change_sign(count, from, job->to_type, to, &losses);
        else
            from_doubles(count, values, job->to_type, to, &losses);
    }
    vxm_lock(&job->runtime->lock);
    vxm_add_losses(job->losses, &losses);
    vxm_unlock(&job->runtime->lock);
    return VXM_OK;
}

vxm_status vxm_convert(vxm_runtime *runtime, int64_t count, vxm_type from_type, const void *from, vxm_type to_type,
                       void *to, vxm_losses *losses)
{
    conversion job = {runtime, count, from_type, to_type, from, to, losses};
    return vxm_parallel(runtime, vxm_divide_up(count, TASK), convert_part, &job);
}

#define SWAP(type, reverse)                                                                                            \
    for (int64_t i = 0; i < count; i++)                                                                                \
        ((type *)values)[i] = reverse(((type *)values)[i]);                                                            \
    return

void vxm_swap_bytes(int64_t count, int value_bytes, void *values)
{
    switch (value_bytes) {
    case 2:
        SWAP(uint16_t, __builtin_bswap16);
    case 4:
        SWAP(uint32_t, __builtin_bswap32);
    case 8:
        SWAP(uint64_t, __builtin_bswap64);
    default:
        return;
    }
}

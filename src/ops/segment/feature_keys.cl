/* A feature is stored as a key that orders as its values do: a sign, and a float of 5 + 10 bits that goes from 2^-24 to
 * 2^8. So it keeps three digits whatever its size, and does not depend on any model. */
#ifndef VXM_OPS_SEGMENT_FEATURE_KEYS_CL
#define VXM_OPS_SEGMENT_FEATURE_KEYS_CL

#include "device/kernel.cl"

#define FEATURE_NAN (-32768)
#define FEATURE_BIAS ((127 - 24) << 10)

/* Rounds towards zero. */
INLINE int16_t feature_key(float value)
{
    const uint32_t bits = vxm_float_bits(value);
    const int size = vxm_least(vxm_most((int)((bits & ~VXM_SIGN_BIT) >> 13) - FEATURE_BIAS, 0), 32767);
    return (int16_t)(value != value ? FEATURE_NAN : bits >> 31 ? -size : size);
}

INLINE float feature_value(int key)
{
    const uint32_t size = key ? (uint32_t)((key < 0 ? -key : key) + FEATURE_BIAS) << 13 : 0;
    return vxm_bits_float(key == FEATURE_NAN ? VXM_NAN_BITS : size | ((uint32_t)key & VXM_SIGN_BIT));
}

#endif

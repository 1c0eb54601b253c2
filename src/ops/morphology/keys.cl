/* Minima and maxima are taken of keys, which keeps them exact for every type and free of any order. A maximum is the
 * minimum of flipped keys. A NaN is the largest key, so it wins only where there is nothing else. */
#include "device/kernel.cl"
#include "kernels/sweep/params.h"

typedef uint32_t value;
#define FOLD_START 0xffffffffU

INLINE value fold(value least, float weight, value next)
{
    (void)weight;
    return next < least ? next : least;
}

INLINE value to_value(uint32_t word, int type, const vxm_sweep_params *params)
{
    return vxm_word_is_nan(word, type) ? FOLD_START : vxm_word_key(word, type) ^ params->flip;
}

INLINE uint32_t to_word(value least, int type, const vxm_sweep_params *params)
{
    return type == VXM_FLOAT32 && least == FOLD_START ? VXM_NAN_BITS : vxm_key_word(least ^ params->flip, type);
}

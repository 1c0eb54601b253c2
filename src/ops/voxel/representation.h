/* Making terms, and converting them between the representations that a register may hold. */
#ifndef VXM_OPS_VOXEL_REPRESENTATION_H
#define VXM_OPS_VOXEL_REPRESENTATION_H

#include "ops/voxel/terms.h"

#include <math.h>

/* The largest integer that a term may reach. */
#define VXM_LARGEST_LONG 0x1p62

static inline bool vxm_is_constant(const vxm_term *term)
{
    return term->code == CALC_CONSTANT;
}

/* Whole; or a constant that would be, if it fitted 32 bits. */
static inline bool vxm_is_integer(const vxm_term *term)
{
    return term->whole || (vxm_is_constant(term) && term->most == floor(term->most) && fabs(term->most) <= 0x1p53);
}

static inline bool vxm_fits_a_float(double least, double most)
{
    return least >= -0x1p24 && most <= 0x1p24;
}

static inline bool vxm_fits_a_word(double least, double most)
{
    return least >= INT32_MIN && most <= (least < 0 ? INT32_MAX : (double)UINT32_MAX);
}

/* A float32 that is not whole. Operands that it lacks are NULL. */
vxm_term *vxm_new_term(vxm_terms *terms, int code, const vxm_term *a, const vxm_term *b, const vxm_term *c);

/* These two pass NULL on. The first is for tests, in which rounding the exact value does no harm. The second is for
 * arithmetic, and makes the run fail if it changes a label. */
const vxm_term *vxm_rounded_term(vxm_terms *terms, const vxm_term *term);
const vxm_term *vxm_float_term(vxm_terms *terms, const vxm_term *term);
/* An integer as a float; if that rounds it, the run reports the `finding`, which may be 0. */
vxm_term *vxm_watched_float_term(vxm_terms *terms, const vxm_term *term, uint32_t finding);
/* The term must be whole, and fit a word. */
const vxm_term *vxm_word_term(vxm_terms *terms, const vxm_term *term);
/* The term must be an integer, or NULL. */
const vxm_term *vxm_long_term(vxm_terms *terms, const vxm_term *term);

/* Applies an arithmetic operator or a function, exactly if the operands are integers and it has such a form. */
const vxm_term *vxm_calculate_term(vxm_terms *terms, int code, const vxm_term *a, const vxm_term *b);

#endif

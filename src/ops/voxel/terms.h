/* An expression as a tree of terms, each of which is one step of the calc kernel. */
#ifndef VXM_OPS_VOXEL_TERMS_H
#define VXM_OPS_VOXEL_TERMS_H

#include "ops/voxel/syntax.h"

/* No tree of that many steps needs more than CALC_REGISTERS: it takes three times as many to need two more. */
enum { VXM_MOST_STEPS = 4096 };

typedef struct vxm_term {
    int code;
    uint32_t word;
    int count; /* of operands */
    const struct vxm_term *of[3];
    int steps, registers; /* that it takes with its operands; the steps stop counting past the limit */

    vxm_type representation; /* in its register: float32, uint32, int32 or int64 */
    bool whole;              /* an integer, from `least` to `most` */
    double least, most;      /* both are the value of a constant */
    vxm_kind kind;
    bool keeps_type; /* as a result, it is stored as an integer if it is one */
    bool computed;   /* an integer that has been through arithmetic */
    bool exact;      /* as a result, it is stored as an integer if it is one, or the run fails */
    bool is_cast;    /* as a result, it is stored as `cast` */
    vxm_type cast;
    bool wide; /* an integer that comes from an input of 32 bits */
    /* Of an int64 that comes from small intensities: the same in float32 arithmetic, which is quicker. Or NULL. */
    const struct vxm_term *in_floats;
} vxm_term;

typedef struct vxm_terms {
    vxm_term *next; /* no symbol of an expression makes more than VXM_TERMS_PER_SYMBOL */
} vxm_terms;
enum { VXM_TERMS_PER_SYMBOL = 48 };

const vxm_term *vxm_constant_term(vxm_terms *terms, double value);
const vxm_term *vxm_input_term(vxm_terms *terms, int input, const vxm_info *info);
/* Applies a function or an operator, converting the operands as it needs. `b` is NULL if it takes one. */
const vxm_term *vxm_combine_terms(vxm_terms *terms, int code, const vxm_term *a, const vxm_term *b);
const vxm_term *vxm_where_term(vxm_terms *terms, const vxm_term *condition, const vxm_term *a, const vxm_term *b);
const vxm_term *vxm_exact_term(vxm_terms *terms, const vxm_term *term);
/* hypot. `c` may be NULL. */
const vxm_term *vxm_length_term(vxm_terms *terms, const vxm_term *a, const vxm_term *b, const vxm_term *c);
/* The term as it is stored. Sets the type and the kind in `info`. */
const vxm_term *vxm_result_term(vxm_terms *terms, const vxm_term *term, vxm_info *info);

/* The words of CALC_OF_FRAME. The later ones are keys for noise. */
enum { VXM_FRAME_CHANNEL, VXM_FRAME_TIME, VXM_FRAME_KEYS };

/* What a formula of voxels may name. */
extern const char *const vxm_voxel_variables[];
/* `inputs` has the terms of a to f, NULL where there is none; and `size` is the result's. */
vxm_status vxm_term_of_syntax(vxm_owner *owner, vxm_terms *terms, const vxm_syntax *syntax,
                              const vxm_term *const inputs[VXM_MAX_INPUTS], const int64_t size[VXM_AXES],
                              const vxm_term **result);

#endif

/* An expression as a tree of terms, each of which is one step of the calc kernel. */
#ifndef VXM_OPS_VOXEL_TERMS_H
#define VXM_OPS_VOXEL_TERMS_H

#include "ops/operation.h"
#include "ops/voxel/steps.cl"

/* No tree of that many steps needs more than CALC_REGISTERS: it takes three times as many to need two more. */
enum { VXM_LONGEST_EXPRESSION = 2048, VXM_DEEPEST_NESTING = 32, VXM_MOST_STEPS = 4096 };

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
    bool wide;       /* an integer that comes from an input of 32 bits */
    /* Of an int64 that comes from small intensities: the same in float32 arithmetic, which is quicker. Or NULL. */
    const struct vxm_term *in_floats;
} vxm_term;

typedef struct vxm_terms {
    vxm_term *next; /* no character of an expression makes more than VXM_TERMS_PER_CHARACTER */
} vxm_terms;
enum { VXM_TERMS_PER_CHARACTER = 16 };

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

/* The text must be within the limit of length. `inputs` has the terms of a to f, NULL where there is none. */
vxm_status vxm_parse_expression(vxm_runtime *runtime, vxm_terms *terms, const char *text,
                                const vxm_term *const inputs[VXM_MAX_INPUTS], const vxm_term **result);

#endif

/* A generalised Pareto distribution for the upper tail of the null maxima (Knijnenburg and others, 2009). */
#ifndef VXM_OPS_STATS_INFERENCE_TAIL_H
#define VXM_OPS_STATS_INFERENCE_TAIL_H

#include <stdbool.h>
#include <stdint.h>

typedef struct vxm_tail {
    double share; /* of the maxima that are above `from`; 0 if nothing was fitted */
    double from, scale, shape;
} vxm_tail;

/* `sorted` ascends. Returns whether some threshold gives a fit that Anderson and Darling's test accepts. */
bool vxm_fit_tail(const float *sorted, int64_t count, vxm_tail *tail);
/* For a score above `from`. */
double vxm_tail_probability(const vxm_tail *tail, double score);

#endif

/* Kernels that are made for one step of a large pass on a GPU, with the formulas that are fused into that step. */
#ifndef VXM_ENGINE_EXEC_SPECIALISE_H
#define VXM_ENGINE_EXEC_SPECIALISE_H

#include "engine/plan/pass.h"

typedef struct vxm_specialised {
    vxm_kernel kernel;
    int base; /* the step whose kernel, parameters and table these are; or -1 if there are only formulas */
    double cost;
    int input_count;
    struct {
        int step, input;
    } inputs[VXM_MAX_INPUTS]; /* whose input each is */
} vxm_specialised;

/* NULL if the step runs the kernel of its work as it is, or is fused into another. */
vxm_status vxm_specialise(vxm_owner *owner, const vxm_pass *pass, int index, vxm_specialised **made);
/* The constants of the formulas that run in a step's kernel. */
void vxm_fill_constants(const vxm_pass *pass, int index, int64_t frame, uint32_t constants[VXM_MAX_CONSTANTS]);

#endif

/* For steps that have taps. */
#ifndef VXM_ENGINE_EXEC_SPECTRUM_H
#define VXM_ENGINE_EXEC_SPECTRUM_H

#include "engine/graph/tile_context.h"
#include "engine/plan/pass.h"

static inline bool vxm_has_taps(const vxm_step *step)
{
    return step->work && step->work->taps;
}

static inline int vxm_fft_steps(const vxm_pass *pass)
{
    int count = 0;
    for (const vxm_step *step = pass->steps; step < pass->steps + pass->step_count; step++)
        count += vxm_has_taps(step);
    return count;
}

vxm_box vxm_taps_part(const vxm_step *step, int64_t index);
/* The one grid that serves all the step's tiles and parts. */
vxm_fft_shape vxm_step_shape(const vxm_step *step);
/* Of the tile context's part. It overwrites the workspace. */
vxm_status vxm_fill_spectrum(const vxm_tile_context *context);

#endif

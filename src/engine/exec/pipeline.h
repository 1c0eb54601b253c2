/* Running the tiles of a box through a pass's stages, all at once. */
#ifndef VXM_ENGINE_EXEC_PIPELINE_H
#define VXM_ENGINE_EXEC_PIPELINE_H

#include "engine/exec/stages.h"

/* Progress is shown as going from `from` to `to`. `finished` is how many tiles, from the first, are confirmed and
 * stored, whatever the status. */
vxm_status vxm_run_pipeline(const vxm_flow *flow, const vxm_box *box, double from, double to, int64_t *finished);

#endif

/* The linear model on the CPU: a vector of voxels at a time, whose series stay in the cache. Limited by arithmetic. */
#include "ops/fmri/regress.cl"

static void regress_plain(const vxm_call *shared, const void *untyped, void *workspace)
{
    const regress_params params = *(const regress_params *)untyped;
    const vxm_call call = *shared;
    const vxm_window *box = &call.tile.out;
    for (int z = box->first[2]; z < box->end[2]; z++)
        for (int y = box->first[1]; y < box->end[1]; y++)
            for (int x = box->first[0]; x < box->end[0]; x += VXM_LANES)
                regress_lanes(&call, &params,
                              &(regress_work){workspace, 1, x, y, z, vxm_least(VXM_LANES, box->end[0] - x)});
}

#define regress_tuned regress_plain
VXM_CPU_VARIANTS(regress);

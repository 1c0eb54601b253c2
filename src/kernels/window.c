/* Definitions and grids for the kernels that are compiled for the shape of their window. */
#include "kernels/window.h"

#include "base/box.h"

void vxm_define_window(vxm_text *definitions, const int low[3], const int side[3], int run, int border)
{
    for (int axis = 0; axis < 3; axis++)
        vxm_add_text(definitions, "#define LOW_%c (%d)\n#define SIDE_%c %d\n", "XYZ"[axis], low[axis], "XYZ"[axis],
                     side[axis]);
    vxm_add_text(definitions, "#define WINDOW_RUN %d\n#define WINDOW_MARCH %d\n#define WINDOW_BORDER %d\n", run,
                 VXM_WINDOW_MARCH, border);
}

void vxm_define_centred_window(vxm_text *definitions, const int radius[3], int run, int border)
{
    vxm_define_window(definitions, (int[]){-radius[0], -radius[1], -radius[2]},
                      (int[]){2 * radius[0] + 1, 2 * radius[1] + 1, 2 * radius[2] + 1}, run, border);
}

static bool planes_fit(const vxm_tile *tile)
{
    bool fit = true;
    for (int input = 0; input < VXM_MAX_INPUTS; input++)
        fit &= tile->in[input].plane <= INT32_MAX;
    return fit;
}

/* A group spans a few planes, so that they meet in its cache. It is small, since its work items take many registers. */
bool vxm_window_grid(const vxm_tile *tile, int run, int group_limit, vxm_grid *grid)
{
    const int planes = tile->out.end[VXM_Z] - tile->out.first[VXM_Z] >= 4 && group_limit >= 128 ? 4 : 1;
    *grid = vxm_grid_of_rows(&tile->out, 32, run, planes, VXM_MIN(group_limit, 128) / planes);
    grid->group[VXM_Z] = planes;
    return planes_fit(tile);
}

bool vxm_marching_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid)
{
    (void)params;
    *grid = vxm_grid_of_rows(&tile->out, 32, VXM_WINDOW_RUN, VXM_WINDOW_MARCH, VXM_MIN(group_limit, 128));
    return planes_fit(tile);
}

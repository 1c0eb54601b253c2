/* Which steps of a pass share a kernel. A step that works voxel by voxel takes in those that only it needs: any number
 * with a formula, and one whose own kernel can run all those formulas as its epilogue. */
#include "engine/plan/pass.h"

bool vxm_takes_formula(const vxm_pass *pass, const vxm_step *step)
{
    const vxm_work *work = step->work;
    return pass->specialises && vxm_pass_transfers(pass) && work && !work->compute &&
           (work->formula.text || work->formula.write) && work->formula.constant_count <= VXM_MAX_CONSTANTS;
}

static bool takes_epilogue(const vxm_work *work)
{
    return work && work->kernel->takes_epilogue && !work->compute && !work->reduce.partial_bytes;
}

static int count_uses(const vxm_pass *pass, int index)
{
    int uses = pass->steps[index].to != NULL;
    for (const vxm_step *step = pass->steps + index; step < pass->steps + pass->step_count; step++) {
        for (int input = 0; input < step->input_count; input++)
            uses += step->inputs[input] == index;
    }
    return uses;
}

static void try_to_fuse(vxm_pass *pass, int index, int into)
{
    vxm_step *step = &pass->steps[index], *user = &pass->steps[into];
    const int64_t *size = step->node->info.size, *wanted = user->node->info.size;
    if (!vxm_takes_formula(pass, step)) {
        if (!takes_epilogue(step->work))
            return;
        step->fusion.kernels = 1;
    }
    if (count_uses(pass, index) > 1 || size[VXM_C] != wanted[VXM_C] || size[VXM_T] != wanted[VXM_T] ||
        user->fusion.kernels + step->fusion.kernels > 1 ||
        user->fusion.inputs - 1 + step->fusion.inputs > VXM_MAX_INPUTS ||
        user->fusion.constants + step->fusion.constants > VXM_MAX_CONSTANTS)
        return;
    user->fusion.kernels += step->fusion.kernels;
    user->fusion.inputs += step->fusion.inputs - 1;
    user->fusion.constants += step->fusion.constants;
    step->fused_into = into;
}

/* The last input goes first: its kernel would run last anyway, so its own inputs wait for no other step. */
void vxm_pass_fuse(vxm_pass *pass)
{
    for (int i = 0; i < pass->step_count; i++) {
        vxm_step *step = &pass->steps[i];
        const bool has_formula = vxm_takes_formula(pass, step);
        step->fused_into = -1;
        step->fusion.kernels = 0;
        step->fusion.inputs = step->input_count;
        step->fusion.constants = has_formula ? step->work->formula.constant_count : 0;
        for (int input = step->input_count - 1; input >= 0 && has_formula; input--)
            try_to_fuse(pass, step->inputs[input], i);
    }
    for (int i = pass->step_count - 1; i >= 0; i--) {
        int *into = &pass->steps[i].fused_into;
        if (*into >= 0 && pass->steps[*into].fused_into >= 0)
            *into = pass->steps[*into].fused_into;
    }
}

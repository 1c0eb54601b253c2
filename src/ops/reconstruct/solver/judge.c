/* What the user must know of a finished reconstruction. */
#include "math/algebra.h"
#include "ops/reconstruct/solver/scene.h"

#include <inttypes.h>
#include <math.h>

/* Mean correlations of slices with volumes made of the other stacks. */
#define COLLAPSED 0.3
#define DOUBTFUL 0.6

vxm_standing vxm_standing_of(const vxm_scene *scene, int first_stack, int end_stack)
{
    vxm_standing standing = {0};
    double pixels = 0;
    for (const vxm_slice *slice = scene->slices; slice < scene->slices + scene->slice_count; slice++) {
        if (slice->stack < first_stack || slice->stack >= end_stack || !(slice->pixels > 0))
            continue;
        standing.used++;
        standing.rejected += slice->weight < 0.5;
        pixels += slice->pixels;
        standing.weight += (slice->weight - standing.weight) * slice->pixels / pixels;
        standing.correlation += (slice->correlation - standing.correlation) * slice->pixels / pixels;
        standing.check += (slice->check - standing.check) * slice->pixels / pixels;
    }
    return standing;
}

static bool has_one_orientation(const vxm_scene *scene)
{
    for (int i = 0; i < scene->stack_count; i++) {
        double normal[3];
        vxm_plane_normal(&scene->stacks[i].place, normal);
        if (fabs(normal[2]) < 0.94 && vxm_standing_of(scene, i, i + 1).weight > 0.25)
            return false;
    }
    return true;
}

vxm_status vxm_judge_scene(const vxm_scene *scene)
{
    vxm_runtime *runtime = scene->owner->runtime;
    const vxm_standing all = vxm_standing_of(scene, 0, scene->stack_count);
    double best = 0;
    for (int i = 0; i < scene->stack_count; i++) /* two good stacks are enough */
        best = fmax(best, vxm_standing_of(scene, i, i + 1).check);
    if (!all.used || scene->gaps == scene->wanted)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT, "the reconstruction collapsed: no slice is left in the region");
    if (scene->checked && best < COLLAPSED)
        return VXM_FAIL(
            runtime, VXM_ERROR_INPUT,
            "the reconstruction collapsed: no stack agrees with the others (the best correlation is %.2f), so "
            "nothing was written. Check that they show one subject and that the masks fit, or try another "
            "--template. --motion none takes the headers as they are",
            best);
    if (scene->checked && all.check < DOUBTFUL)
        VXM_WARN(runtime,
                 "the slices agree poorly with the other stacks (correlation %.2f): DO NOT TRUST THIS VOLUME "
                 "before you have looked at all three planes",
                 all.check);
    for (int i = 0; i < scene->stack_count; i++) {
        const vxm_standing own = vxm_standing_of(scene, i, i + 1);
        if (!own.used)
            VXM_WARN(runtime, "A WHOLE STACK IS LOST: %s shows nothing in the region", scene->stacks[i].name);
        else if (own.weight < 0.25)
            VXM_WARN(runtime, "A WHOLE STACK IS LOST: %s does not agree with the others, and has a weight of %.2f",
                     scene->stacks[i].name, own.weight);
        else if (2 * own.rejected > own.used)
            VXM_WARN(runtime, "most slices of %s are rejected: %d of %d", scene->stacks[i].name, own.rejected,
                     own.used);
    }
    if (2 * all.rejected > all.used)
        VXM_WARN(runtime, "MOST SLICES ARE REJECTED: %d of %d", all.rejected, all.used);
    if (has_one_orientation(scene))
        VXM_WARN(runtime,
                 "all slices have one orientation, so detail and motion across them are not recovered. Add a stack "
                 "at right angles");
    if (scene->gaps > scene->wanted / 1000)
        VXM_WARN(runtime,
                 "no slice covers %" PRId64 " of the region's %" PRId64 " voxels, and they are 0. --coverage shows "
                 "the gaps",
                 scene->gaps, scene->wanted);
    return VXM_OK;
}

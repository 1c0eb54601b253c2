/* From the user's volumes to the masks of a scene: one for all stacks, or one for each. */
#include "engine/graph/evaluate.h"
#include "ops/reconstruct/reconstruct.h"

#include <string.h>

static bool is_placed(const vxm_volume *volume)
{
    return vxm_info_placement(&volume->info) && !volume->info.origin_only;
}

static bool has_size_of(const vxm_volume *a, const vxm_volume *b)
{
    return memcmp(a->info.size, b->info.size, 3 * sizeof *a->info.size) == 0;
}

/* The input that holds this frame, of all the stacks' frames. */
static const vxm_volume *stack_with(const vxm_reconstruction *r, int64_t frame)
{
    int index = 0;
    while (frame >= vxm_info_frames(&r->stacks[index]->info))
        frame -= vxm_info_frames(&r->stacks[index++]->info);
    return r->stacks[index];
}

/* The stack that a lone mask was drawn on: the template if it is named, or else the only one of the mask's size. */
static const vxm_volume *stack_under(const vxm_reconstruction *r, const vxm_volume *mask)
{
    const vxm_volume *found = NULL;
    if (!is_placed(r->stacks[0])) /* then mask and stacks all start at the origin */
        return r->stacks[0];
    if (r->scene.template_stack >= 0 && has_size_of(stack_with(r, r->scene.template_stack), mask))
        return stack_with(r, r->scene.template_stack);
    for (int i = 0; i < r->count; i++) {
        if (!has_size_of(r->stacks[i], mask))
            continue;
        if (found)
            return NULL;
        found = r->stacks[i];
    }
    return found;
}

/* A mask that states no place is matched voxel by voxel to `stack`, which is NULL if it is not known. */
static vxm_status place_mask(const vxm_reconstruction *r, const vxm_volume *mask, const vxm_volume *source,
                             vxm_affine *world)
{
    if (is_placed(mask) || (source && !is_placed(source)))
        return vxm_place_in_world(r->runtime, mask, world);
    if (!source || !has_size_of(source, mask))
        return VXM_FAIL(r->runtime, VXM_ERROR_INPUT, "%s states no place in the world, and its size, %s, %s",
                        vxm_node_origin(mask), vxm_size_text(mask->info.size).text,
                        source ? "is not that of its stack. Save it as NIfTI, with its matrix"
                               : "does not tell which stack it was drawn on. Name that stack with --template, or save "
                                 "the mask as NIfTI, with its matrix");
    vxm_notify(r->runtime, VXM_NOTE, "%s states no place in the world; taking it to lie on %s", vxm_node_origin(mask),
               vxm_node_origin(source));
    return vxm_place_in_world(r->runtime, source, world);
}

/* Fills one mask for each frame. */
static vxm_status read_mask(vxm_reconstruction *r, vxm_owner *scratch, vxm_volume *volume, const vxm_volume *source,
                            vxm_mask *masks)
{
    const int64_t *size = volume->info.size, count = vxm_info_voxels(&volume->info);
    vxm_affine world;
    uint8_t *voxels;
    float *values;
    VXM_TRY(place_mask(r, volume, source, &world));
    vxm_invert(&world, &world);
    VXM_NEW(&r->pixels, voxels, count);
    VXM_NEW(scratch, values, count);
    VXM_TRY(vxm_job_read(volume, NULL, values, VXM_FLOAT32));
    for (int64_t i = 0; i < count; i++)
        voxels[i] = values[i] > 0;
    for (int64_t frame = 0; frame < vxm_info_frames(&volume->info); frame++)
        masks[frame] = (vxm_mask){{size[0], size[1], size[2]}, world, voxels + frame * size[0] * size[1] * size[2]};
    return VXM_OK;
}

vxm_status vxm_read_masks(vxm_reconstruction *r)
{
    vxm_scene *scene = &r->scene;
    const int64_t count = vxm_count_frames(r->masks, r->mask_count);
    vxm_mask *masks;
    VXM_NEW(&r->owner, masks, count);
    for (int i = 0; i < r->mask_count; i++) {
        vxm_owner scratch = {.runtime = r->runtime};
        const int64_t first = vxm_count_frames(r->masks, i);
        const vxm_volume *source = count == 1                    ? stack_under(r, r->masks[i])
                                   : count == scene->stack_count ? stack_with(r, first)
                                                                 : r->stacks[i];
        const vxm_status status = read_mask(r, &scratch, r->masks[i], source, masks + first);
        vxm_empty(&scratch);
        VXM_TRY(status);
    }
    scene->mask = count == 1 ? masks : NULL;
    for (int i = 0, stack = 0; i < r->count && count > 1; i++)
        for (int64_t frame = 0; frame < vxm_info_frames(&r->stacks[i]->info); frame++, stack++)
            scene->stacks[stack].mask = &masks[count == scene->stack_count ? stack : i];
    return VXM_OK;
}

/* Cutting slices into pieces: whole, square patches, or superpixels. */
#include "ops/reconstruct/solver/scene.h"

#include <limits.h>
#include <math.h>

enum { MOST_PIECES = 1 << 26 };

/* Patches start before the slice does, so that every pixel is in as many as any other. */
static int first_patch(const vxm_scene *scene, int axis)
{
    return scene->patch_stride[axis] - scene->patch_size[axis];
}

static int64_t patches_along(const vxm_scene *scene, const vxm_stack *stack, int axis)
{
    return vxm_divide_up(stack->size[axis] - first_patch(scene, axis), scene->patch_stride[axis]);
}

static int64_t count_patches(const vxm_scene *scene, const vxm_slice *slice)
{
    const vxm_stack *stack = &scene->stacks[slice->stack];
    uint32_t most = 0;
    if (!stack->cells)
        return patches_along(scene, stack, 0) * patches_along(scene, stack, 1);
    const uint32_t *cells = stack->cells + slice->index * vxm_slice_pixels(stack);
    for (int64_t i = 0; i < vxm_slice_pixels(stack); i++)
        most = VXM_MAX(most, cells[i]);
    return most;
}

static void cut_squares(const vxm_scene *scene, int slice, vxm_piece *pieces, int count)
{
    const int across = (int)patches_along(scene, &scene->stacks[scene->slices[slice].stack], 0);
    for (int i = 0; i < count; i++) {
        pieces[i] = (vxm_piece){slice, .share = 1};
        for (int axis = 0; axis < 2; axis++) {
            const int size = scene->patch_size[axis], stride = scene->patch_stride[axis];
            pieces[i].first[axis] = first_patch(scene, axis) + (axis ? i / across : i % across) * stride;
            pieces[i].end[axis] = pieces[i].first[axis] + size;
            pieces[i].share *= fmin(2.0 * stride / size, 1); /* its window is a tent */
        }
    }
}

static void cut_cells(const vxm_scene *scene, int slice, vxm_piece *pieces, int count)
{
    const vxm_stack *stack = &scene->stacks[scene->slices[slice].stack];
    const uint32_t *cells = stack->cells + scene->slices[slice].index * vxm_slice_pixels(stack);
    for (int i = 0; i < count; i++)
        pieces[i] = (vxm_piece){slice, {INT_MAX, INT_MAX}, .cell = (uint32_t)i + 1};
    for (int y = 0; y < stack->size[1]; y++)
        for (int x = 0; x < stack->size[0]; x++, cells++)
            for (int axis = 0; axis < 2 && *cells; axis++) {
                vxm_piece *piece = &pieces[*cells - 1];
                piece->first[axis] = VXM_MIN(piece->first[axis], axis ? y : x);
                piece->end[axis] = VXM_MAX(piece->end[axis], (axis ? y : x) + 1);
            }
    for (vxm_piece *piece = pieces; piece < pieces + count; piece++) {
        if (!piece->end[0])
            piece->first[0] = piece->first[1] = 0;
        const int longer = VXM_MAX(piece->end[0] - piece->first[0], piece->end[1] - piece->first[1]);
        const double growth = scene->cell_growth;
        piece->growth = (int)lrint(growth * longer);
        piece->share = 1 / (1 + 4 * growth + 2 * growth * growth); /* as for a square, grown by four neighbours */
        for (int axis = 0; axis < 2; axis++) {
            piece->first[axis] -= piece->growth;
            piece->end[axis] += piece->growth;
        }
    }
}

static vxm_status cut_patches(vxm_scene *scene)
{
    vxm_piece_list *patches = &scene->patches;
    int64_t count = 0;
    VXM_NEW(scene->owner, patches->first, scene->slice_count + 1);
    for (int i = 0; i < scene->slice_count; i++) {
        count += count_patches(scene, &scene->slices[i]);
        if (count > MOST_PIECES)
            return VXM_FAIL(scene->owner->runtime, VXM_ERROR_USAGE,
                            "there would be more than the limit of %d patches. Choose a longer stride", MOST_PIECES);
        patches->first[i + 1] = (int)count;
    }
    return VXM_OK;
}

vxm_status vxm_cut_pieces(vxm_scene *scene)
{
    VXM_NEW(scene->owner, scene->whole.of, scene->slice_count);
    VXM_NEW(scene->owner, scene->whole.first, scene->slice_count + 1);
    for (int i = 0; i < scene->slice_count; i++) {
        const int64_t *size = scene->stacks[scene->slices[i].stack].size;
        scene->whole.of[i] = (vxm_piece){i, .end = {(int)size[0], (int)size[1]}, .share = 1};
        scene->whole.first[i + 1] = i + 1;
    }
    if (!scene->by_patches)
        return VXM_OK;
    VXM_TRY(cut_patches(scene));
    const int *first = scene->patches.first;
    VXM_TRY(vxm_check_room(scene->graph, "the list of patches", first[scene->slice_count] * (double)sizeof(vxm_piece)));
    VXM_NEW(scene->owner, scene->patches.of, first[scene->slice_count]);
    for (int i = 0; i < scene->slice_count; i++)
        (scene->stacks->cells ? cut_cells : cut_squares)(scene, i, scene->patches.of + first[i],
                                                         first[i + 1] - first[i]);
    return VXM_OK;
}

int vxm_patch_at(const vxm_scene *scene, int slice, double x, double y)
{
    const vxm_stack *stack = &scene->stacks[scene->slices[slice].stack];
    int64_t at[2], along[2];
    for (int axis = 0; axis < 2; axis++) {
        const double place = axis ? y : x, middle = first_patch(scene, axis) + (scene->patch_size[axis] - 1) / 2.0;
        at[axis] = llrint(stack->cells ? place : (place - middle) / scene->patch_stride[axis]);
        along[axis] = stack->cells ? stack->size[axis] : patches_along(scene, stack, axis);
        if (at[axis] < 0 || at[axis] >= along[axis])
            return -1;
    }
    const int64_t index = at[1] * along[0] + at[0];
    const int64_t number =
        stack->cells ? stack->cells[scene->slices[slice].index * vxm_slice_pixels(stack) + index] : index + 1;
    return number ? scene->patches.first[slice] + (int)number - 1 : -1;
}

void vxm_bend_terms(const vxm_stack *stack, double x, double y, double terms[3])
{
    terms[0] = 1;
    terms[1] = (x - (double)stack->size[0] / 2) * stack->spacing[0];
    terms[2] = (y - (double)stack->size[1] / 2) * stack->spacing[1];
}

/* From the user's volumes to the stacks of a scene. Each frame of an input is a stack. */
#include "base/metadata.h"
#include "engine/graph/evaluate.h"
#include "io/sidecar.h"
#include "ops/reconstruct/reconstruct.h"
#include "ops/segment/supervoxels.h"

#include <inttypes.h>
#include <math.h>

#define THICKEST 100.0 /* mm */
#define THINNEST 1e-4
enum { LONGEST_SIDE = 1 << 15 };

vxm_status vxm_place_in_world(vxm_runtime *runtime, const vxm_volume *volume, vxm_affine *world)
{
    vxm_info info = volume->info;
    vxm_affine inverse;
    vxm_info_set_unit(&info, VXM_MILLIMETRE);
    *world = vxm_world_of(&info);
    if (!vxm_info_placement(&info) && !(info.voxel_size[0] > 0 && info.voxel_size[1] > 0 && info.voxel_size[2] > 0))
        return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                        "%s states neither its place in the world nor its voxel size. Use the scanner's NIfTI files",
                        vxm_node_origin(volume));
    if (!vxm_invert(world, &inverse))
        return VXM_FAIL(
            runtime, VXM_ERROR_INPUT,
            "the voxel-to-world matrix of %s is singular, so it has no place in the world. Repair its header",
            vxm_node_origin(volume));
    if (!vxm_info_placement(&info))
        VXM_WARN(runtime,
                 "%s states no place in the world; taking its first voxel to be at the origin, with no rotation",
                 vxm_node_origin(volume));
    return VXM_OK;
}

/* The most that reading and the initialisation hold, so that a budget which is far too small is refused before either.
 */
static vxm_status check_sizes(const vxm_reconstruction *r)
{
    const double each = vxm_arg_choice(r->args, "superpixels") ? 9 : 5;
    double held = 0, passing = 0;
    for (int i = 0; i < r->count + r->mask_count; i++) {
        const vxm_volume *volume = i < r->count ? r->stacks[i] : r->masks[i - r->count];
        const int64_t *size = volume->info.size;
        if (i < r->count && VXM_MAX(VXM_MAX(size[0], size[1]), size[2]) > LONGEST_SIDE)
            return VXM_FAIL(r->runtime, VXM_ERROR_INPUT, "%s is %s, but the limit for a stack's sides is %d",
                            vxm_node_origin(volume), vxm_size_text(size).text, LONGEST_SIDE);
        held += (i < r->count ? each : 1) * (double)vxm_info_voxels(&volume->info);
        passing = fmax(passing, 4 * (double)vxm_info_voxels(&volume->info));
    }
    return vxm_check_room(r->graph, "the set of stacks and masks", held + passing);
}

/* `given` is negative for a multiple of the spacing, and 0 if the user gave none. */
static vxm_status settle_thickness(vxm_runtime *runtime, vxm_stack *stack, double in_header, double given)
{
    vxm_owner owner = {.runtime = runtime};
    const double spacing = vxm_plane_spacing(&stack->world);
    double stated = 0;
    const char *cure = "Repair it, or give --thickness";
    vxm_sidecar sidecar;
    vxm_status status = vxm_find_sidecar(&owner, given == 0 ? stack->name : NULL, cure, &sidecar);
    if (status == VXM_OK)
        status = vxm_sidecar_number(runtime, &sidecar, "SliceThickness", "mm", (double[]){THINNEST, THICKEST}, cure,
                                    &stated);
    vxm_empty(&owner);
    VXM_TRY(status);
    const bool from_header = stated == 0 && in_header >= THINNEST && in_header <= THICKEST;
    stated = from_header ? in_header : stated;
    stack->thickness = given > 0 ? given : given < 0 ? -given * spacing : stated > 0 ? stated : spacing;
    if (given <= 0)
        vxm_notify(runtime, VXM_NOTE, "taking the slices of %s to be %.4g mm thick, %s; --thickness sets another value",
                   stack->name, stack->thickness,
                   given < 0    ? vxm_phrase_of("%g times their spacing", -given).text
                   : stated > 0 ? (from_header ? "as its header says" : "as its sidecar says")
                                : "which is their spacing");
    return VXM_OK;
}

/* Slices are along z, unless another axis has clearly the widest spacing or is the only one of a single voxel. */
static int slice_axis(const vxm_affine *world, const int64_t size[3])
{
    for (int axis = 0; axis < 2 && size[2] > 1; axis++) {
        const double others = fmax(vxm_step_length(world, 1 - axis), vxm_step_length(world, 2));
        if (vxm_step_length(world, axis) > 1.2 * others || (size[axis] == 1 && size[1 - axis] > 1))
            return axis;
    }
    return 2;
}

/* Reads all frames, with the axes turned round so that `across` comes last. */
static vxm_status read_frames(vxm_reconstruction *r, vxm_owner *scratch, vxm_volume *source, int across, float **pixels)
{
    const int64_t *size = source->info.size, count = vxm_info_voxels(&source->info);
    const int64_t strides[] = {1, size[0], size[0] * size[1]};
    const int a = (across + 1) % 3, b = (across + 2) % 3;
    float *stored;
    VXM_NEW(&r->pixels, *pixels, count);
    if (across == 2)
        return vxm_job_read(source, NULL, *pixels, VXM_FLOAT32);
    VXM_NEW(scratch, stored, count);
    VXM_TRY(vxm_job_read(source, NULL, stored, VXM_FLOAT32));
    for (float *to = *pixels; to < *pixels + count; stored += strides[2] * size[2])
        for (int64_t z = 0; z < size[across]; z++)
            for (int64_t y = 0; y < size[b]; y++)
                for (int64_t x = 0; x < size[a]; x++)
                    *to++ = stored[x * strides[a] + y * strides[b] + z * strides[across]];
    vxm_notify(r->runtime, VXM_NOTE, "taking the slices of %s to lie across its %c axis, by its voxel size",
               vxm_node_origin(source), "xy"[across]);
    return VXM_OK;
}

static vxm_status read_stack(vxm_reconstruction *r, vxm_volume *source, double thickness, int packages)
{
    vxm_owner scratch = {.runtime = r->runtime};
    vxm_stack stack = {vxm_node_origin(source), .packages = packages};
    vxm_affine world;
    float *pixels;
    VXM_TRY(vxm_place_in_world(r->runtime, source, &world));
    const int across = slice_axis(&world, source->info.size);
    stack.world = world;
    for (int axis = 0; axis < 3; axis++) {
        stack.size[axis] = source->info.size[(across + 1 + axis) % 3];
        for (int row = 0; row < 3; row++)
            stack.world.m[row][axis] = world.m[row][(across + 1 + axis) % 3];
    }
    if (packages > stack.size[2])
        return VXM_FAIL(r->runtime, VXM_ERROR_USAGE, "%s has %" PRId64 " slices, which cannot be %d packages",
                        stack.name, stack.size[2], packages);
    VXM_TRY(settle_thickness(r->runtime, &stack, vxm_metadata_of(&source->info)->slice_thickness, thickness));
    const vxm_status status = read_frames(r, &scratch, source, across, &pixels);
    vxm_empty(&scratch);
    VXM_TRY(status);
    for (int64_t frame = 0, frames = vxm_info_frames(&source->info); frame < frames; frame++) {
        vxm_stack *own = &r->scene.stacks[r->scene.stack_count++];
        *own = stack;
        own->pixels = pixels + frame * vxm_slice_pixels(&stack) * stack.size[2];
        if (frames > 1)
            VXM_TRY(vxm_own_text(&r->owner, (char **)&own->name, "%s (volume %d)", stack.name, (int)frame));
    }
    return VXM_OK;
}

/* As time points, the slices are divided each by itself. */
static vxm_status find_cells(vxm_reconstruction *r, vxm_owner *scratch, vxm_stack *stack)
{
    const int *side = r->scene.patch_size;
    const vxm_supervoxel_settings settings = {VXM_SLIC, .cell = {side[0], side[1], 1}, .compactness = 0.3,
                                              .iterations = 5};
    const vxm_info info = {{stack->size[0], stack->size[1], 1, 1, stack->size[2]}, .type = VXM_FLOAT32};
    const vxm_box whole = vxm_box_of(info.size);
    vxm_buffer buffer = {.data = (void *)stack->pixels};
    const vxm_store store = vxm_store_of_memory(&buffer, VXM_FLOAT32, &whole);
    vxm_node *slices, *labels;
    vxm_graph *graph;
    uint32_t *cells;
    VXM_NEW(&r->pixels, cells, vxm_info_voxels(&info));
    VXM_TRY(vxm_graph_create(r->graph->engine, &graph));
    VXM_TRY(vxm_defer(scratch, vxm_graph_release, graph));
    graph->operation = "supervoxels";
    VXM_TRY(vxm_add_source(graph, &info, &store, &slices));
    VXM_TRY(vxm_supervoxels(graph, slices, NULL, &settings, &labels));
    VXM_TRY(vxm_job_read(labels, NULL, cells, VXM_UINT32));
    stack->cells = cells;
    return VXM_OK;
}

vxm_status vxm_find_cells(vxm_reconstruction *r)
{
    for (int i = 0; i < r->scene.stack_count; i++) {
        vxm_owner scratch = {.runtime = r->runtime};
        const vxm_status status = r->scene.stacks[i].cells ? VXM_OK : find_cells(r, &scratch, &r->scene.stacks[i]);
        vxm_empty(&scratch);
        VXM_TRY(status);
    }
    return VXM_OK;
}

int64_t vxm_count_frames(vxm_volume *const *volumes, int count)
{
    int64_t frames = 0;
    for (int i = 0; i < count; i++)
        frames += vxm_info_frames(&volumes[i]->info);
    return frames;
}

static vxm_status check_counts(const vxm_reconstruction *r)
{
    const int64_t stacks = vxm_count_frames(r->stacks, r->count), masks = vxm_count_frames(r->masks, r->mask_count);
    if (stacks > VXM_MOST_STACKS)
        return VXM_FAIL(r->runtime, VXM_ERROR_INPUT, "there are %" PRId64 " stacks, but the limit is %d", stacks,
                        VXM_MOST_STACKS);
    if (masks > 1 && masks != stacks && (masks != r->count || masks != r->mask_count))
        return VXM_FAIL(r->runtime, VXM_ERROR_USAGE,
                        "there are %" PRId64 " masks for %" PRId64 " stack%s. Give one for all, or one for each", masks,
                        stacks, stacks == 1 ? "" : "s");
    if (r->scene.template_stack >= stacks)
        return VXM_FAIL(r->runtime, VXM_ERROR_USAGE, "the template is stack %d, but the last is %" PRId64,
                        r->scene.template_stack + 1, stacks);
    return VXM_OK;
}

vxm_status vxm_read_stacks(vxm_reconstruction *r)
{
    double thicknesses[VXM_MOST_STACKS] = {0}, packages[VXM_MOST_STACKS] = {0};
    VXM_TRY(check_counts(r));
    VXM_TRY(vxm_read_list(r, "thickness", true, THINNEST, THICKEST, thicknesses));
    VXM_TRY(vxm_read_list(r, "packages", false, 1, LONGEST_SIDE, packages));
    VXM_TRY(check_sizes(r));
    VXM_NEW(&r->owner, r->scene.stacks, vxm_count_frames(r->stacks, r->count));
    for (int i = 0; i < r->count; i++)
        VXM_TRY(read_stack(r, r->stacks[i], thicknesses[i], (int)packages[i]));
    return vxm_read_masks(r);
}

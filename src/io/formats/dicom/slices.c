/* The positions of single slices. dcm2niix divides a series into volumes by counting its files, and takes the spacing
 * from the first two. It misplaces the slices of a tilted gantry, and those that it resamples. */
#include "io/formats/dicom/checks.h"

#include "base/affine.h"
#include "base/distance.h"
#include "base/elementary.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SAME_PLACE 0.01  /* mm; the log has six digits */
#define RIGHT_ANGLE 1e-3 /* the largest cosine that counts as one */
#define LEAST_LEAN 0.01  /* a sine, above what an orientation of few digits makes */
enum { ROW, COLUMN, NORMAL };

typedef struct place {
    const double *position;
    double height; /* above the lowest */
    int64_t files;
} place;

/* The distinct positions of a volume's slices. */
typedef struct stack {
    const vxm_dicom_file *first;
    int axis[3];     /* of the array, along the files' rows, columns and normal */
    bool is_upright; /* each of those is near its axis */
    place *places;
    int64_t count;
    double length, direction[3]; /* from the lowest to the highest */
} stack;

static double distance(const double a[3], const double b[3])
{
    return sqrt(vxm_squared_distance(3, a, b));
}

static double dot(const double a[3], const double b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

/* The length of a vector's projection on one of the array's axes. */
static double along(const vxm_array *array, int axis, const double vector[3])
{
    const vxm_affine world = vxm_world_of(&array->info);
    const double step[3] = {world.m[0][axis], world.m[1][axis], world.m[2][axis]};
    return dot(step, vector) / sqrt(dot(step, step));
}

static bool is_sheared(const vxm_array *array)
{
    const vxm_affine world = vxm_world_of(&array->info);
    const double up[3] = {world.m[0][VXM_Z], world.m[1][VXM_Z], world.m[2][VXM_Z]};
    return fmax(fabs(along(array, VXM_X, up)), fabs(along(array, VXM_Y, up))) > RIGHT_ANGLE * sqrt(dot(up, up));
}

/* dcm2niix turns a 3D acquisition to the nearest of the world's axes, so its planes need not be the slices. */
static void find_axes(const vxm_array *array, stack *all)
{
    int found[2] = {-1, -1};
    for (int side = ROW; side <= COLUMN; side++) {
        for (int axis = VXM_Z; axis >= VXM_X; axis--) {
            if (fabs(along(array, axis, all->first->direction[side])) > 0.75 &&
                vxm_array_side(array, axis) == all->first->size[side] && all->first->spacing[side] > 0)
                found[side] = axis;
        }
    }
    all->is_upright = found[ROW] >= 0 && found[COLUMN] >= 0 && found[ROW] != found[COLUMN] &&
                      isfinite(dot(all->first->direction[ROW], all->first->direction[COLUMN]) +
                               all->first->spacing[ROW] + all->first->spacing[COLUMN]);
    all->axis[ROW] = all->is_upright ? found[ROW] : VXM_X;
    all->axis[COLUMN] = all->is_upright ? found[COLUMN] : VXM_Y;
    all->axis[NORMAL] = VXM_X + VXM_Y + VXM_Z - all->axis[ROW] - all->axis[COLUMN];
}

static int64_t depth_of(const vxm_array *array, const stack *all)
{
    return vxm_array_side(array, all->axis[NORMAL]);
}

typedef struct located {
    double height;
    vxm_dicom_file *file;
} located;

static int by_height(const void *first, const void *second)
{
    const located *a = first, *b = second;
    return (a->height > b->height) - (a->height < b->height);
}

/* Gives each file its plane. There are no places unless all files state a position. */
static vxm_status find_places(vxm_owner *owner, const vxm_array *array, const vxm_dicom_files *files, stack *all)
{
    located *order;
    VXM_NEW(owner, order, files->count);
    VXM_NEW(owner, all->places, files->count);
    for (int64_t i = 0; i < files->count; i++) {
        order[i] = (located){along(array, all->axis[NORMAL], files->list[i].position), &files->list[i]};
        if (!isfinite(order[i].height))
            return VXM_OK;
    }
    qsort(order, (size_t)files->count, sizeof *order, by_height);
    const double *lowest = order->file->position;
    for (const located *one = order; one < order + files->count; one++) {
        const double *position = one->file->position;
        if (!all->count || distance(position, all->places[all->count - 1].position) > SAME_PLACE)
            all->places[all->count++] = (place){position, .height = distance(position, lowest)};
        all->places[all->count - 1].files++;
        one->file->plane = all->count - 1;
    }
    all->length = all->places[all->count - 1].height;
    for (int axis = 0; axis < 3; axis++)
        all->direction[axis] = (all->places[all->count - 1].position[axis] - lowest[axis]) / all->length;
    return VXM_OK;
}

static double step_of(const stack *all)
{
    return all->length / (double)(all->count - 1);
}

/* A missing slice moves some by half a step. */
static double tolerance_of(const stack *all)
{
    return fmin(VXM_DICOM_TOLERANCE, step_of(all) / 4);
}

static bool is_even(const stack *all)
{
    for (int64_t i = 0; i < all->count; i++) {
        if (fabs(all->places[i].height - (double)i * step_of(all)) > tolerance_of(all))
            return false;
    }
    return true;
}

static bool is_straight(const stack *all)
{
    for (const place *own = all->places + 1; own < all->places + all->count; own++) {
        double on_line[3];
        for (int axis = 0; axis < 3; axis++)
            on_line[axis] = all->places->position[axis] + own->height * all->direction[axis];
        if (!(distance(on_line, own->position) <= VXM_DICOM_TOLERANCE) || own->height <= own[-1].height)
            return false;
    }
    return true;
}

static bool leans(const stack *all)
{
    const double sine =
        vxm_hypot(dot(all->direction, all->first->direction[ROW]), dot(all->direction, all->first->direction[COLUMN]));
    return sine > LEAST_LEAN && sine * all->length > VXM_DICOM_TOLERANCE;
}

static vxm_status refuse_uneven(const vxm_array *array, const stack *all, const char *name)
{
    double least = INFINITY, most = 0;
    for (const place *own = all->places + 1; own < all->places + all->count; own++) {
        least = fmin(least, own->height - own[-1].height);
        most = fmax(most, own->height - own[-1].height);
    }
    const bool may_interpolate = vxm_array_side(array, VXM_T) == 1 && all->axis[NORMAL] == VXM_Z;
    return VXM_BAD_FILE(
        array, "has slices that are unevenly spaced, by %.3g to %.3g mm, or lacks some. Copy or export it again%s%s%s",
        least, most, may_interpolate ? "; or, to interpolate between them, give " : "", may_interpolate ? name : "",
        may_interpolate ? VXM_DICOM_EVEN : "");
}

/* Keeps only the senses of dcm2niix's axes, which are those of the voxels that it wrote. */
static void place_along(vxm_array *array, const stack *all)
{
    const vxm_dicom_file *file = all->first;
    const double step = all->length / (double)(depth_of(array, all) - 1);
    vxm_placement placed = {.space = 1};
    for (int row = 0; row < 3; row++) {
        placed.matrix[row][all->axis[NORMAL]] = all->direction[row] * step;
        placed.matrix[row][3] = all->places->position[row];
        for (int side = ROW; side <= COLUMN; side++) {
            const double pixel = file->direction[side][row] * file->spacing[side];
            const bool flipped = along(array, all->axis[side], file->direction[side]) < 0;
            placed.matrix[row][all->axis[side]] = flipped ? -pixel : pixel;
            placed.matrix[row][3] += flipped ? pixel * (double)(file->size[side] - 1) : 0;
        }
    }
    for (int side = ROW; side <= NORMAL; side++)
        array->info.voxel_size[all->axis[side]] = side == NORMAL ? step : file->spacing[side];
    array->info.placement[0] = array->info.placement[1] = placed;
}

static vxm_status interpolate(vxm_array *array, const stack *all)
{
    double *heights;
    VXM_NEW(array->owner, heights, all->count);
    for (int64_t i = 0; i < all->count; i++)
        heights[i] = all->places[i].height;
    VXM_TRY(vxm_dicom_interpolate(array, heights));
    VXM_FILE_NOTICE(array, VXM_WARNING,
                    "%s has slices that are unevenly spaced or missing; this volume is interpolated between them",
                    array->path);
    return VXM_OK;
}

/* dcm2niix's matrix stays wherever it puts the slices in their places. */
static vxm_status settle_stack(vxm_array *array, const vxm_dicom_source *source, const stack *all,
                               vxm_dicom_slices *slices)
{
    const double length = array->info.voxel_size[all->axis[NORMAL]] * (double)(all->count - 1);
    if (!is_straight(all))
        return VXM_BAD_FILE(array, "has slices that do not lie along one line, so they make no volume. Put those of "
                                   "each slab in a folder of its own");
    slices->interpolated = !is_even(all);
    if (slices->interpolated && (!slices->may_interpolate || all->axis[NORMAL] != VXM_Z))
        return refuse_uneven(array, all, slices->name);
    if (!source->uneven && !slices->interpolated && !is_sheared(array) && !leans(all) &&
        fabs(length - all->length) <= tolerance_of(all))
        return VXM_OK;
    if (!all->is_upright)
        return VXM_BAD_FILE(array, "has slices whose orientation does not fit their positions. Export it again");
    VXM_TRY(slices->interpolated ? interpolate(array, all) : VXM_OK);
    place_along(array, all);
    if (leans(all))
        VXM_FILE_NOTICE(array, VXM_NOTE,
                        "%s has slices that lean on their stack, as from a tilted gantry. They lie where their headers "
                        "say, on a sheared grid",
                        array->path);
    return VXM_OK;
}

static vxm_status check_volumes(const vxm_array *array, const stack *all, bool has_duplicates)
{
    if (all->count != depth_of(array, all))
        return VXM_BAD_FILE(array,
                            "has files that do not make whole volumes of %" PRId64 " slices, so some may be missing. "
                            "Copy or export it again",
                            depth_of(array, all));
    for (const place *own = all->places; own < all->places + all->count; own++) {
        if (own->files < vxm_array_side(array, VXM_T) || (own->files != all->places->files && !has_duplicates))
            return VXM_BAD_FILE(array, VXM_DICOM_LACKS_SLICES);
    }
    return VXM_OK;
}

/* Without the slices' positions, only what dcm2niix has no doubt of may pass. */
static vxm_status trust_converter(const vxm_array *array, const vxm_dicom_source *source)
{
    if (!source->uneven && !is_sheared(array))
        return VXM_OK;
    return VXM_BAD_FILE(array,
                        "has %s, whose positions can be checked only with one slice in each file and no other series "
                        "of its number. Export it so",
                        source->uneven ? "unevenly spaced slices" : "the slices of a tilted gantry");
}

vxm_status vxm_dicom_settle_slices(vxm_array *array, const vxm_converter *converter, const vxm_dicom_source *source,
                                   const json_t *facts, vxm_dicom_slices *slices)
{
    stack all = {.first = &source->first};
    vxm_dicom_files files;
    const bool is_series = vxm_array_side(array, VXM_T) > 1;
    find_axes(array, &all);
    const int64_t depth = depth_of(array, &all);
    slices->verified = !is_series || depth == 1;
    if (depth == 1)
        return VXM_OK;
    if (source->file_count < 2)
        return trust_converter(array, source);
    VXM_TRY(vxm_list_dicom_files(converter, source, &files));
    if (source->first.size[2] > 1 || source->file_count <= vxm_array_side(array, VXM_T)) { /* each file is a volume */
        VXM_TRY(vxm_check_volume_order(array, source, &files));
        return trust_converter(array, source);
    }
    if (files.count < source->file_count)
        return VXM_BAD_FILE(array, "has slices of different pixel sizes or orientations, so they make no volume. Put "
                                   "those of each kind in a folder of its own");
    VXM_TRY(find_places(converter->owner, array, &files, &all));
    if (all.count != depth && (!is_series || all.count == 0 || slices->shares_number))
        return trust_converter(array, source);
    slices->verified = true;
    if (is_series) {
        VXM_TRY(check_volumes(array, &all, strstr(converter->log, "identical time, series, acquisition and instance")));
        VXM_TRY(vxm_check_slice_order(array, converter, source, &files, facts));
    }
    return settle_stack(array, source, &all, slices);
}

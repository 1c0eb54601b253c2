/* The positions of single slices. dcm2niix divides a series into volumes by counting its files, and checks the spacing
 * only if there is one volume. It misplaces the slices of a tilted gantry, and those that it resamples. */
#include "io/formats/dicom/checks.h"

#include "base/affine.h"
#include "base/distance.h"
#include "base/elementary.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SAME_PLACE 0.01       /* mm; the log has six digits */
#define SAME_DIRECTION 1e-3   /* also the cosine that counts as a right angle */
#define LEAST_LEAN 0.01       /* a sine, above what an orientation of few digits makes */
#define ORDERS_TIMES 20241211 /* the oldest dcm2niix that is known to flip the times of Siemens's slices with them */

typedef struct place {
    double position[3];
    double height; /* along the stack */
    int64_t files;
} place;

static double distance(const double a[3], const double b[3])
{
    return sqrt(vxm_squared_distance(3, a, b));
}

static double dot(const double a[3], const double b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

/* The cosine of the angle between one of the array's axes and a unit vector. */
static double cosine_with(const vxm_array *array, int axis, const double direction[3])
{
    const vxm_affine world = vxm_world_of(&array->info);
    const double step[3] = {world.m[0][axis], world.m[1][axis], world.m[2][axis]};
    return dot(step, direction) / sqrt(dot(step, step));
}

static int by_height(const void *first, const void *second)
{
    const place *a = first, *b = second;
    return (a->height > b->height) - (a->height < b->height);
}

/* Siemens's XA software numbers the volumes of one run as the series 5001, 5002 and so on, which dcm2niix joins. */
static bool joins_series(const char *log, const vxm_dicom_source *source)
{
    int64_t count = 0;
    for (vxm_dicom_file file; vxm_next_dicom_file(&log, &file);)
        count += file.series == source->first.series;
    return count < source->file_count;
}

static bool is_slice_of(const vxm_array *array, const vxm_dicom_file *first, bool joined, const vxm_dicom_file *file)
{
    return (joined ? file->series / 1000 == first->series / 1000 : file->series == first->series) &&
           file->size[0] == vxm_array_side(array, 'x') && file->size[1] == vxm_array_side(array, 'y') &&
           file->size[2] == 1 && isfinite(dot(file->position, file->position)) &&
           !(distance(file->direction[0], first->direction[0]) > SAME_DIRECTION) &&
           !(distance(file->direction[1], first->direction[1]) > SAME_DIRECTION);
}

/* The distinct positions of the series' single slices, in order. It stops at one more than the array has. */
static int64_t list_places(const vxm_array *array, const char *log, const vxm_dicom_source *source, place *places)
{
    const vxm_affine world = vxm_world_of(&array->info);
    const double up[3] = {world.m[0][VXM_Z], world.m[1][VXM_Z], world.m[2][VXM_Z]};
    const bool joined = joins_series(log, source);
    int64_t count = 0;
    for (vxm_dicom_file file; count <= vxm_array_side(array, 'z') && vxm_next_dicom_file(&log, &file);) {
        const double *at = file.position;
        if (!is_slice_of(array, &source->first, joined, &file))
            continue;
        place *own = places;
        while (own < places + count && distance(own->position, at) > SAME_PLACE)
            own++;
        if (own == places + count)
            places[count++] = (place){{at[0], at[1], at[2]}, .height = dot(at, up)};
        own->files++;
    }
    qsort(places, (size_t)count, sizeof *places, by_height);
    return count;
}

static vxm_status check_volumes(const vxm_array *array, const place *places, int64_t count, bool has_duplicates)
{
    if (count != vxm_array_side(array, 'z'))
        return VXM_BAD_FILE(array,
                            "has files that do not make whole volumes of %" PRId64 " slices, so some may be missing. "
                            "Copy or export it again",
                            vxm_array_side(array, 'z'));
    for (int64_t i = 0; i < count; i++) {
        if (places[i].files < vxm_array_side(array, 't') || (places[i].files != places->files && !has_duplicates))
            return VXM_BAD_FILE(array, VXM_DICOM_LACKS_SLICES);
    }
    const double first = distance(places[0].position, places[1].position);
    for (int64_t i = 2; i < count; i++) {
        const double step = distance(places[i - 1].position, places[i].position);
        if (fabs(step - first) > VXM_DICOM_TOLERANCE)
            return VXM_BAD_FILE(array,
                                "has slices that are unevenly spaced, by %.3g and %.3g mm, or lacks some. Copy or "
                                "export it again",
                                first, step);
    }
    return VXM_OK;
}

static bool is_sheared(const vxm_array *array)
{
    const vxm_affine world = vxm_world_of(&array->info);
    const double up[3] = {world.m[0][VXM_Z], world.m[1][VXM_Z], world.m[2][VXM_Z]};
    return fmax(fabs(cosine_with(array, VXM_X, up)), fabs(cosine_with(array, VXM_Y, up))) >
           SAME_DIRECTION * sqrt(dot(up, up));
}

/* The line from the lowest slice to the highest. */
typedef struct stack {
    const place *places;
    int64_t count;
    double length, direction[3];
} stack;

static stack stack_of(const place *places, int64_t count)
{
    stack made = {places, count, .length = distance(places[0].position, places[count - 1].position)};
    for (int axis = 0; axis < 3; axis++)
        made.direction[axis] = (places[count - 1].position[axis] - places[0].position[axis]) / made.length;
    return made;
}

static vxm_status find_heights(const vxm_array *array, const stack *line, double **heights)
{
    VXM_NEW(array->owner, *heights, line->count);
    for (int64_t i = 0; i < line->count; i++) {
        double on_line[3];
        (*heights)[i] = distance(line->places[i].position, line->places[0].position);
        for (int axis = 0; axis < 3; axis++)
            on_line[axis] = line->places[0].position[axis] + (*heights)[i] * line->direction[axis];
        if (!(distance(on_line, line->places[i].position) <= VXM_DICOM_TOLERANCE) ||
            (i && (*heights)[i] <= (*heights)[i - 1]))
            return VXM_BAD_FILE(array, "has slices that do not lie along one line, so they make no volume. Put those "
                                       "of each slab in a folder of its own");
    }
    return VXM_OK;
}

/* Keeps only the senses of dcm2niix's axes, which are those of the voxels that it wrote. */
static void place_along(vxm_array *array, const vxm_dicom_file *file, const stack *line)
{
    vxm_placement placed = {.space = 1};
    array->info.voxel_size[VXM_Z] = line->length / (double)(vxm_array_side(array, 'z') - 1);
    for (int row = 0; row < 3; row++) {
        placed.matrix[row][VXM_Z] = line->direction[row] * array->info.voxel_size[VXM_Z];
        placed.matrix[row][3] = line->places[0].position[row];
        for (int axis = VXM_X; axis <= VXM_Y; axis++) {
            const double step = file->direction[axis][row] * file->spacing[axis];
            const bool flipped = cosine_with(array, axis, file->direction[axis]) < 0;
            array->info.voxel_size[axis] = file->spacing[axis];
            placed.matrix[row][axis] = flipped ? -step : step;
            placed.matrix[row][3] += flipped ? step * (double)(file->size[axis] - 1) : 0;
        }
    }
    array->info.placement[0] = array->info.placement[1] = placed;
}

/* dcm2niix turns a 3D acquisition to the nearest of the world's axes, so its planes need not be the slices. */
static bool has_slices_as_planes(const vxm_array *array, const vxm_dicom_file *file)
{
    return fabs(cosine_with(array, VXM_X, file->direction[0])) > 0.7 &&
           fabs(cosine_with(array, VXM_Y, file->direction[1])) > 0.7 && file->spacing[0] > 0 && file->spacing[1] > 0 &&
           isfinite(dot(file->direction[0], file->direction[1]) + file->spacing[0] + file->spacing[1]);
}

static vxm_status settle_stack(vxm_array *array, const vxm_dicom_source *source, const place *places, int64_t count)
{
    const vxm_dicom_file *first = &source->first;
    const bool is_wrong = source->uneven || is_sheared(array);
    if (count != vxm_array_side(array, 'z') || !has_slices_as_planes(array, first))
        return is_wrong ? VXM_BAD_FILE(array,
                                       "has %s, whose positions can be checked only with one slice in each file and "
                                       "no other series of its number. Export it so",
                                       source->uneven ? "unevenly spaced slices" : "the slices of a tilted gantry")
                        : VXM_OK;
    const stack line = stack_of(places, count);
    const double lean = vxm_hypot(dot(line.direction, first->direction[0]), dot(line.direction, first->direction[1]));
    const bool leans = lean > LEAST_LEAN && lean * line.length > VXM_DICOM_TOLERANCE;
    double *heights;
    if (!is_wrong && !leans)
        return VXM_OK;
    VXM_TRY(find_heights(array, &line, &heights));
    VXM_TRY(source->uneven ? vxm_dicom_interpolate(array, heights) : VXM_OK);
    place_along(array, first, &line);
    if (leans)
        VXM_FILE_NOTICE(array, VXM_NOTE,
                        "%s has slices that lean on their stack, as from a tilted gantry. They lie where their headers "
                        "say, on a sheared grid",
                        array->path);
    return VXM_OK;
}

vxm_status vxm_dicom_settle_slices(vxm_array *array, const vxm_converter *converter, const vxm_dicom_source *source,
                                   bool several, bool *verified)
{
    const int64_t depth = vxm_array_side(array, 'z');
    place *places;
    *verified = depth == 1 || vxm_array_side(array, 't') == 1;
    if (depth == 1)
        return VXM_OK;
    VXM_NEW(converter->owner, places, depth + 1);
    const int64_t count = list_places(array, converter->log, source, places);
    if (!*verified && count > 0 && (count == depth || !several)) {
        *verified = true;
        VXM_TRY(check_volumes(array, places, count,
                              strstr(converter->log, "identical time, series, acquisition and instance")));
    }
    return settle_stack(array, source, places, count);
}

/* The times are in the order of the files, and dcm2niix may have flipped the planes so that the first file is last. */
bool vxm_dicom_order_times(const vxm_array *array, const vxm_dicom_source *source, const json_t *facts, double *times,
                           int64_t count)
{
    const vxm_affine world = vxm_world_of(&array->info);
    vxm_affine to_voxels;
    if (source->version < ORDERS_TIMES && strstr(source->said, "Siemens XA exported as classic"))
        return false; /* it takes slices that were excited together as one after another */
    if (source->version >= ORDERS_TIMES || !vxm_is_made_by(facts, "Siemens") || vxm_has_image_type(facts, "MOSAIC") ||
        strstr(source->said, "so slice times are flipped"))
        return true;
    if (strstr(source->said, "order is not spatial") || !vxm_invert(&world, &to_voxels))
        return false;
    const double z = dot(to_voxels.m[VXM_Z], source->first.position) + to_voxels.m[VXM_Z][3];
    const bool flipped = fabs(z - (double)(count - 1)) < 0.5;
    for (int64_t i = 0; flipped && i < count / 2; i++) {
        const double time = times[i];
        times[i] = times[count - 1 - i];
        times[count - 1 - i] = time;
    }
    return flipped || fabs(z) < 0.5;
}

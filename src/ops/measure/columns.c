/* The physical shape of a voxel, and the names of columns. */
#include "ops/measure/columns.h"

#include "base/elementary.h"

#include <math.h>
#include <string.h>

/* A matrix that is only rotated has the rounding of float32 in it. */
#define LEAST_SHEAR 1e-5

static double cosine_between(const vxm_placement *placement, int a, int b)
{
    const double lengths = vxm_step_along(placement, a) * vxm_step_along(placement, b);
    double product = 0;
    for (int row = 0; row < 3; row++)
        product += placement->matrix[row][a] * placement->matrix[row][b];
    return lengths > 0 ? product / lengths : 0;
}

double vxm_shear_of(const vxm_info *info)
{
    const vxm_placement *placement = vxm_info_placement(info);
    double shear = 0;
    for (int axis = 0; placement && axis < 3; axis++) {
        const int next = (axis + 1) % 3;
        if (info->size[VXM_Z] > 1 || axis == VXM_X)
            shear = fmax(shear, fabs(cosine_between(placement, axis, next)));
    }
    return shear > LEAST_SHEAR ? shear : 0;
}

/* The placement's columns, rotated so that x lies along the first coordinate and y in the plane of the first two. */
static void shear_edges(const vxm_placement *placement, vxm_scale *scale)
{
    const bool deep = scale->dimensions > 2;
    const double xy = cosine_between(placement, VXM_X, VXM_Y);
    const double xz = deep ? cosine_between(placement, VXM_X, VXM_Z) : 0;
    const double yz = deep ? cosine_between(placement, VXM_Y, VXM_Z) : 0;
    const double sine = sqrt(fmax(1 - xy * xy, 0));
    const double along_y = sine > 0 ? (yz - xy * xz) / sine : 0;
    const double directions[3][3] = {
        {1, 0, 0}, {xy, sine, 0}, {xz, along_y, sqrt(fmax(1 - xz * xz - along_y * along_y, 0))}};
    for (int i = 0; i < 9; i++)
        scale->edge[i / 3][i % 3] = scale->side[i / 3] * directions[i / 3][i % 3];
}

static double area_between(const double a[3], const double b[3])
{
    return vxm_hypot(vxm_hypot(a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2]), a[0] * b[1] - a[1] * b[0]);
}

vxm_scale vxm_scale_of(const vxm_info *info)
{
    const double *side = info->voxel_size;
    vxm_scale scale = {.dimensions = info->size[VXM_Z] > 1 ? 3 : 2};
    if (info->unit && side[VXM_X] > 0 && side[VXM_Y] > 0 && side[scale.dimensions - 1] > 0)
        scale.unit = vxm_unit_names[info->unit];
    for (int axis = 0; axis < 3; axis++)
        scale.edge[axis][axis] = scale.side[axis] = scale.unit && axis < scale.dimensions ? side[axis] : 1;
    if (scale.unit && vxm_shear_of(info) > 0)
        shear_edges(vxm_info_placement(info), &scale);
    for (int axis = 0; axis < 3; axis++)
        scale.face[axis] = area_between(scale.edge[(axis + 1) % 3], scale.edge[(axis + 2) % 3]);
    scale.volume = scale.edge[0][0] * scale.edge[1][1] * scale.edge[2][2];
    return scale;
}

double vxm_length_of(const vxm_scale *scale, double x, double y, double z)
{
    double square = 0;
    for (int i = 0; i < 3; i++)
        square += vxm_square(x * scale->edge[VXM_X][i] + y * scale->edge[VXM_Y][i] + z * scale->edge[VXM_Z][i]);
    return sqrt(square);
}

const char *const vxm_units_names[] = {"voxels", "physical", NULL};

vxm_status vxm_refuse_physical(const vxm_node *image)
{
    return VXM_FAIL(
        image->graph->runtime, VXM_ERROR_USAGE,
        "units is physical, but the voxel size of %s, or its unit, is unknown. State it, as in --voxel-size "
        "0.2,0.2,1um",
        vxm_node_origin(image));
}

void vxm_header_start(vxm_header *header, const vxm_info *info,
                      void (*values)(const vxm_node *, const void *, double *))
{
    *header = (vxm_header){.columns = {header->names, .values = values}, .scale = vxm_scale_of(info)};
    vxm_header_add(header, info->size[VXM_T] > 1 ? "t" : "", 0);
    vxm_header_add(header, info->size[VXM_C] > 1 ? "c" : "", 0);
}

void vxm_header_add(vxm_header *header, const char *names, int power)
{
    for (; *names; names += strspn(names, " ")) {
        const int length = (int)strcspn(names, " ");
        char *name = header->text[header->count];
        vxm_append(name, sizeof *header->text, "%.*s", length, names);
        if (power && header->scale.unit)
            vxm_append(name, sizeof *header->text, power > 1 ? "_%s%d" : "_%s", header->scale.unit, power);
        header->names[header->count++] = name;
        names += length;
    }
}

double *vxm_frame_values(const vxm_info *info, int64_t frame, double *values)
{
    const int64_t time = frame / info->size[VXM_C];
    if (info->size[VXM_T] > 1)
        *values++ = (double)time;
    if (info->size[VXM_C] > 1)
        *values++ = (double)(frame % info->size[VXM_C]);
    return values;
}

/* MRC's cell and origin. A skewed cell has its first edge along x and its second in the plane of x and y. Microscopy
 * programs state an origin, and crystallographic ones the index of the first voxel. */
#include "base/elementary.h"
#include "io/field.h"
#include "io/formats/mrc/header.h"

#include <math.h>
#include <string.h>

#define DEGREE (3.14159265358979323846 / 180)
#define BY_INDEX "placed by index"
#define UNIT_CELL "unit cell"

/* A crystal's symmetry holds only with its own cell, which need not be the extent of the map. */
typedef struct unit_cell {
    int32_t space_group, sampling[3];
} unit_cell;

/* False if the cell has right angles, or none. */
static bool skew_of(const vxm_mrc *header, double directions[3][3])
{
    double cosine[3];
    bool skewed = false;
    for (int i = 0; i < 3; i++) {
        if (!(header->angles[i] > 1 && header->angles[i] < 179))
            return false;
        skewed |= fabsf(header->angles[i] - 90) > 1e-3;
        cosine[i] = header->angles[i] == 90 ? 0 : vxm_cos(header->angles[i] * DEGREE);
    }
    const double sine = sqrt(1 - cosine[2] * cosine[2]);
    const double lean = (cosine[0] - cosine[1] * cosine[2]) / sine;
    const double height = 1 - cosine[1] * cosine[1] - lean * lean;
    const double found[3][3] = {{1, cosine[2], cosine[1]}, {0, sine, lean}, {0, 0, sqrt(fmax(height, 0))}};
    if (skewed && height > 0)
        memcpy(directions, found, sizeof found);
    return skewed && height > 0;
}

static vxm_status keep_cell(vxm_array *array, const vxm_mrc *header, bool by_index)
{
    const int32_t *sampling = header->sampling;
    const unit_cell cell = {header->space_group, {sampling[0], sampling[1], sampling[2]}};
    const char *format = vxm_format_mrc.name;
    vxm_metadata *metadata;
    VXM_TRY(vxm_edit_metadata(array->owner, &array->info, &metadata));
    metadata->image_stack = header->space_group == VXM_MRC_IMAGES && header->count[2] > 1 && header->axis[2] == 3;
    if (by_index)
        VXM_TRY(vxm_attach(array->owner, metadata, &(vxm_attachment){format, .name = BY_INDEX}));
    if (array->info.unit && (vxm_mrc_is_crystal(header) || (by_index && cell.space_group == VXM_MRC_VOLUME)))
        VXM_TRY(vxm_attach(array->owner, metadata,
                           &(vxm_attachment){format, UNIT_CELL, &cell, sizeof cell, .voided_by = VXM_NEW_GRID}));
    return VXM_OK;
}

void vxm_mrc_read_voxel_size(vxm_info *info, const vxm_mrc *header)
{
    for (int axis = 0; axis < 3; axis++) {
        const double size = header->sampling[axis] > 0 ? (double)header->cell[axis] / header->sampling[axis] : 0;
        info->voxel_size[axis] = isfinite(size) && size > 0 && (axis == 0 || info->voxel_size[0] > 0) ? size : 0;
    }
    info->unit = info->voxel_size[VXM_X] > 0 ? VXM_ANGSTROM : VXM_UNIT_UNKNOWN;
}

vxm_status vxm_mrc_read_placement(vxm_array *array, const vxm_mrc *header)
{
    vxm_info *info = &array->info;
    double directions[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
    double origin[3];
    const bool skewed = info->unit && skew_of(header, directions);
    const bool has_origin = isnormal(fabsf(header->origin[0]) + fabsf(header->origin[1]) + fabsf(header->origin[2]));
    const bool by_index = !has_origin && (header->start[0] || header->start[1] || header->start[2]);
    vxm_placement placement = {.space = 1};
    for (int row = 0; row < 3; row++) {
        double *m = placement.matrix[row];
        for (int i = 0; i < 3; i++) {
            const int axis = header->axis[i] - 1;
            m[axis] = directions[row][axis] * (info->voxel_size[axis] > 0 ? info->voxel_size[axis] : 1);
            m[3] += m[axis] * header->start[i];
        }
        origin[row] = m[3] = has_origin ? header->origin[row] : m[3];
    }
    /* An origin of 0 says nothing, unless it corrects a placement of ours. */
    const bool has_own = array->extras.text[VXM_EXTRA_SFORM] || array->extras.text[VXM_EXTRA_QFORM];
    if (skewed)
        info->placement[0] = placement;
    else if (has_origin || by_index || (has_own && info->unit))
        vxm_place_at(info, origin);
    return keep_cell(array, header, by_index);
}

static bool fits_a_cell(const vxm_placement *placement)
{
    const double(*m)[4] = placement->matrix;
    return m[1][0] == 0 && m[2][0] == 0 && m[2][1] == 0 && m[0][0] > 0 && m[1][1] > 0 && m[2][2] > 0;
}

static double degrees_of_cosine(double cosine)
{
    return vxm_atan2(sqrt((1 - cosine) * (1 + cosine)), cosine) / DEGREE;
}

static void set_angles(vxm_mrc *header, const vxm_placement *placement)
{
    const double(*m)[4] = placement->matrix;
    for (int axis = 0; axis < 3; axis++) {
        const int a = (axis + 1) % 3;
        const int b = (axis + 2) % 3;
        const double product = m[0][a] * m[0][b] + m[1][a] * m[1][b] + m[2][a] * m[2][b];
        header->angles[axis] =
            (float)(degrees_of_cosine(product / (vxm_step_along(placement, a) * vxm_step_along(placement, b))));
    }
}

/* As the index of the first voxel, if that is wanted and whole. */
static void set_origin(vxm_mrc *header, const vxm_placement *placement, bool by_index)
{
    const double(*m)[4] = placement->matrix;
    double start[3];
    for (int row = 2; row >= 0; row--) {
        start[row] = m[row][3];
        for (int column = row + 1; column < 3; column++)
            start[row] -= m[row][column] * start[column];
        start[row] /= m[row][row];
        by_index = by_index && fabs(start[row] - round(start[row])) < 1e-3 && fabs(start[row]) < INT32_MAX;
    }
    for (int row = 0; row < 3; row++) {
        header->start[row] = by_index ? (int32_t)round(start[row]) : 0;
        header->origin[row] = by_index ? 0 : (float)m[row][3];
    }
}

static void set_cell(vxm_mrc *header, const vxm_info *info, bool image_stack)
{
    const int64_t *size = info->size;
    unit_cell cell = {size[VXM_Z] > 1, {(int32_t)size[VXM_X], (int32_t)size[VXM_Y], (int32_t)size[VXM_Z]}};
    if (size[VXM_T] > 1) {
        cell.space_group = VXM_MRC_VOLUMES;
    } else if (image_stack) {
        cell.space_group = VXM_MRC_IMAGES;
        cell.sampling[VXM_Z] = 1;
    } else {
        vxm_copy_attachment(info, vxm_format_mrc.name, UNIT_CELL, &cell, sizeof cell);
    }
    header->space_group = cell.space_group;
    for (int axis = 0; axis < 3; axis++) {
        header->count[axis] = (int32_t)(size[axis] * (axis == VXM_Z ? size[VXM_T] : 1));
        header->sampling[axis] = cell.sampling[axis];
        header->cell[axis] = info->unit ? (float)(info->voxel_size[axis] * cell.sampling[axis]) : 0;
        header->angles[axis] = 90;
        header->axis[axis] = axis + 1;
    }
}

unsigned vxm_mrc_set_geometry(vxm_mrc *header, const vxm_info *info, bool image_stack)
{
    const vxm_placement *placement = vxm_info_placement(info);
    const unsigned says = VXM_SAYS_UNKNOWN_SIZE | (info->size[VXM_T] == 1 ? VXM_SAYS_IMAGE_STACK : 0);
    set_cell(header, info, image_stack);
    if (!placement || (!info->unit && info->voxel_size[VXM_X] > 0))
        return says;
    if (vxm_origin_of(info, (double[3]){0})) {
        set_origin(header, placement, vxm_find_attachment(info, vxm_format_mrc.name, BY_INDEX) != NULL);
        return says | VXM_SAYS_ORIGIN;
    }
    if (!info->unit || !fits_a_cell(placement))
        return says;
    set_angles(header, placement);
    set_origin(header, placement, true);
    return says | VXM_SAYS_MATRIX;
}

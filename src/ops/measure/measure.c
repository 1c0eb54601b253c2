/* The table of measure: from each label's exact integer sums to its size, position, shape and intensity. */
#include "ops/measure/measure.h"

#include "base/elementary.h"
#include "base/grids.h"
#include "ops/measure/crofton.h"
#include "ops/measure/regions.cl"
#include "ops/measure/regions.h"
#include "ops/measure/statistics.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct measuring {
    vxm_per_label per_label;
    vxm_header header;
    int phase;
    vxm_node *image;                  /* or NULL */
    vxm_node *range;                  /* of a float image; or NULL */
    vxm_placement world;              /* without a space if there are no columns for it */
    double crofton[27], crofton_unit; /* the weights, and one step of them in fixed point */
    bool found_any;
    int64_t drowned; /* rows whose values are too small beside their frame's largest to be summed precisely */
} measuring;

/* A value is (a + b / 2^26) times 2 to this. */
static int exponent_of(const vxm_node *node, int64_t frame)
{
    const measuring *own = node->work.state;
    if (!own->range)
        return own->phase == REGIONS_WIDE ? 32 - REGION_LIMB : 0;
    const int64_t *size = own->image->info.size;
    const int64_t channels = node->info.size[VXM_C];
    const vxm_summary *range =
        &vxm_summaries_of(own->range)[frame / channels % size[VXM_T] * size[VXM_C] + frame % channels % size[VXM_C]];
    const double largest = fmax(fabs(range->least), fabs(range->greatest));
    return largest > 0 ? ilogb(largest) + 1 - REGION_LIMB : 0;
}

static vxm_status compute(vxm_tile_context *context)
{
    const measuring *own = context->node->work.state;
    const int shift = -exponent_of(context->node, context->frame);
    regions_params params = {.phase = own->phase, .scale = {ldexpf(1, shift / 2), ldexpf(1, shift - shift / 2)}};
    const int along = vxm_strip_axis(context) == VXM_X ? 1 : 3, aside = 4 - along;
    const int rows[] = {aside, 9 - aside, 9, 9 + aside};
    for (int i = 0; i < VXM_COUNT(params.weights); i++)
        params.weights[i] =
            llround(own->crofton[13 + (i ? rows[(i - 1) / 3] + ((i - 1) % 3 - 1) * along : along)] / own->crofton_unit);
    return vxm_per_label_tile(context, &params.layout, context->node->work.cost);
}

static vxm_status end(vxm_node *node)
{
    enum { FLOAT_BITS = 24 };
    measuring *own = node->work.state;
    own->found_any |= vxm_table_rows(vxm_node_rows(node)) > 0;
    VXM_TRY(vxm_per_label_merge(node));
    for (int64_t i = 0; own->range && i < vxm_table_rows(vxm_node_rows(node)); i++) {
        uint32_t row[VXM_LONGEST_ROW / sizeof(uint32_t)];
        VXM_TRY(vxm_table_get(vxm_node_rows(node), i, 1, row));
        const double largest = fmax(-vxm_key_value(~row[PER_LABEL_MAXIMA + REGION_LEAST], VXM_FLOAT32),
                                    vxm_key_value(row[PER_LABEL_MAXIMA + REGION_GREATEST], VXM_FLOAT32));
        own->drowned +=
            largest > 0 && largest < ldexp(1, exponent_of(node, row[PER_LABEL_FRAME]) - REGION_LIMB + FLOAT_BITS);
    }
    return VXM_OK;
}

/* One row, as it is read. */
typedef struct reading {
    const measuring *own;
    const uint32_t *row;
    double *next;
} reading;

static vxm_wide sum_of(const reading *r, int sum)
{
    return sum < r->own->per_label.sums ? vxm_per_label_sum(&r->own->per_label, r->row, sum) : 0;
}

/* From the sums of u, v and uv. Centring on whole numbers near the means is exact, and leaves nothing to cancel. */
static double covariance(const reading *r, int count, int u, int v, int uv)
{
    const vxm_wide n = vxm_per_label_sum(&r->own->per_label, r->row, count);
    const vxm_wide near_u = sum_of(r, u) / n, rest_u = sum_of(r, u) - near_u * n;
    const vxm_wide near_v = sum_of(r, v) / n, rest_v = sum_of(r, v) - near_v * n;
    const vxm_wide centred = sum_of(r, uv) - near_u * sum_of(r, v) - near_v * rest_u;
    return ((double)centred - (double)rest_u * (double)rest_v / (double)n) / (double)n;
}

/* Jacobi's rotations, until the matrix is diagonal. `off[i]` couples axis i with the next. */
static void diagonalise(double diagonal[3], double off[3])
{
    for (int rotation = 0; rotation < 24; rotation++) {
        const int p = rotation % 3, q = (p + 1) % 3, r = (p + 2) % 3;
        if (fabs(off[p]) <= 0x1p-60 * (diagonal[0] + diagonal[1] + diagonal[2]))
            continue;
        const double half = (diagonal[q] - diagonal[p]) / (2 * off[p]);
        const double tangent = copysign(1, half) / (fabs(half) + sqrt(half * half + 1));
        const double cosine = 1 / sqrt(tangent * tangent + 1);
        const double with_p = off[r], with_q = off[q];
        diagonal[p] -= tangent * off[p];
        diagonal[q] += tangent * off[p];
        off[p] = 0;
        off[r] = cosine * (with_p - tangent * with_q);
        off[q] = cosine * (with_q + tangent * with_p);
    }
}

static void find_spread(const reading *r, double spread[3][3])
{
    const vxm_scale *scale = &r->own->header.scale;
    double in_voxels[3][3];
    for (int axis = 0; axis < 3; axis++) {
        const int next = (axis + 1) % 3;
        in_voxels[axis][axis] = covariance(r, REGION_VOXELS, REGION_X + axis, REGION_X + axis, REGION_XX + axis);
        in_voxels[axis][next] = covariance(r, REGION_VOXELS, REGION_X + axis, REGION_X + next, REGION_XY + axis);
        in_voxels[next][axis] = in_voxels[axis][next];
    }
    for (int entry = 0; entry < 6; entry++) {
        const int row = entry % 3, column = (row + entry / 3) % 3;
        double sum = 0;
        for (int pair = 0; pair < 9; pair++)
            sum += scale->edge[pair / 3][row] * scale->edge[pair % 3][column] * in_voxels[pair / 3][pair % 3];
        spread[row][column] = spread[column][row] = sum;
    }
}

vxm_status vxm_spread_of_label(const vxm_node *measured, uint32_t frame, uint32_t label, double spread[3][3])
{
    uint32_t row[VXM_LONGEST_ROW / sizeof(uint32_t)];
    int64_t index;
    VXM_TRY(vxm_table_find(vxm_node_rows(measured), (uint32_t[]){frame, label}, 2, &index));
    VXM_TRY(vxm_table_get(vxm_node_rows(measured), index, 1, row));
    find_spread(&(reading){measured->work.state, .row = row}, spread);
    return VXM_OK;
}

/* Of the ellipse or ellipsoid with the same second moments, the longest first. */
static void put_axes(reading *r)
{
    const vxm_scale *scale = &r->own->header.scale;
    double all[3][3];
    find_spread(r, all);
    double spread[] = {all[0][0], all[1][1], all[2][2]}, off[] = {all[0][1], all[1][2], all[2][0]};
    diagonalise(spread, off);
    const double low = fmin(spread[0], spread[1]), high = fmax(spread[0], spread[1]);
    const double sorted[] = {fmax(high, spread[2]), fmax(low, fmin(high, spread[2])), fmin(low, spread[2])};
    for (int i = 0; i < VXM_MIN(scale->dimensions, 3); i++)
        *r->next++ = sorted[i] > 0x1p-48 * sorted[0] ? sqrt(4 * (scale->dimensions + 2) * sorted[i]) : 0;
}

static void put_shape(reading *r)
{
    const vxm_scale *scale = &r->own->header.scale;
    const double voxels = (double)sum_of(r, REGION_VOXELS);
    double surface = 0;
    *r->next++ = r->row[PER_LABEL_A];
    *r->next++ = voxels;
    *r->next++ = voxels * scale->volume;
    for (int axis = 0; axis < 3; axis++)
        *r->next++ = (double)sum_of(r, REGION_X + axis) / voxels;
    for (int axis = 0; axis < 3 && scale->unit; axis++)
        *r->next++ = (double)sum_of(r, REGION_X + axis) / voxels * scale->side[axis];
    for (int i = 0; i < 6; i++)
        *r->next++ = i < REGION_HIGH ? (uint32_t)~r->row[PER_LABEL_MAXIMA + i] : r->row[PER_LABEL_MAXIMA + i];
    put_axes(r);
    for (int axis = 0; axis < VXM_MIN(scale->dimensions, 3); axis++)
        surface += (double)sum_of(r, REGION_FACES + axis) * scale->face[axis];
    *r->next++ = surface;
}

static double both_limbs(const reading *r, int a, int b)
{
    return (double)sum_of(r, a) + ldexp((double)sum_of(r, b), -REGION_LIMB);
}

static void put_intensity(reading *r, int exponent)
{
    const vxm_type type = r->own->image->info.type;
    const double count = (double)sum_of(r, REGION_VALUES);
    const double sum = both_limbs(r, REGION_A, REGION_B);
    double variance = NAN;
    if (count > 0)
        variance = covariance(r, REGION_VALUES, REGION_A, REGION_A, REGION_AA) +
                   ldexp(covariance(r, REGION_VALUES, REGION_A, REGION_B, REGION_AB), 1 - REGION_LIMB) +
                   ldexp(covariance(r, REGION_VALUES, REGION_B, REGION_B, REGION_BB), -2 * REGION_LIMB);
    *r->next++ = count > 0 ? ldexp(sum / count, exponent) : NAN;
    *r->next++ = variance < 0 ? 0 : ldexp(sqrt(variance), exponent);
    *r->next++ = count > 0 ? vxm_key_value(~r->row[PER_LABEL_MAXIMA + REGION_LEAST], type) : NAN;
    *r->next++ = count > 0 ? vxm_key_value(r->row[PER_LABEL_MAXIMA + REGION_GREATEST], type) : NAN;
    *r->next++ = ldexp(sum, exponent);
    for (int axis = 0; axis < 3; axis++)
        *r->next++ = sum != 0 ? both_limbs(r, REGION_AX + axis, REGION_BX + axis) / sum : NAN;
}

static void put_world_centroid(reading *r)
{
    const double voxels = (double)sum_of(r, REGION_VOXELS);
    for (int row = 0; row < 3; row++) {
        const double *matrix = r->own->world.matrix[row];
        double position = matrix[3];
        for (int axis = 0; axis < 3; axis++)
            position += matrix[axis] * ((double)sum_of(r, REGION_X + axis) / voxels);
        *r->next++ = position;
    }
}

/* Roundness is the boundary of the round shape with the same size, over the label's; for a plane, squared. */
static void put_boundary(reading *r)
{
    const vxm_scale *scale = &r->own->header.scale;
    const double size = (double)sum_of(r, REGION_VOXELS) * scale->volume,
                 boundary = (double)sum_of(r, REGION_CROSSINGS) * r->own->crofton_unit;
    *r->next++ = boundary;
    *r->next++ = scale->dimensions == 2 ? 4 * M_PI * size / vxm_square(boundary)
                                        : vxm_pow(36 * M_PI * size * size, 1.0 / 3) / boundary;
}

static void row_values(const vxm_node *node, const void *row, double *values)
{
    const int64_t frame = ((const uint32_t *)row)[PER_LABEL_FRAME];
    reading r = {node->work.state, row, vxm_frame_values(&node->info, frame, values)};
    put_shape(&r);
    if (r.own->image)
        put_intensity(&r, exponent_of(node, frame));
    if (r.own->world.space)
        put_world_centroid(&r);
    put_boundary(&r);
}

static void name_columns(measuring *own, const vxm_info *info)
{
    vxm_header *header = &own->header;
    vxm_header_start(header, info, row_values);
    const int dimensions = header->scale.dimensions;
    vxm_header_add(header, "label voxels", 0);
    vxm_header_add(header, "volume", dimensions);
    vxm_header_add(header, "centroid_x centroid_y centroid_z", 0);
    vxm_header_add(header, header->scale.unit ? "centroid_x centroid_y centroid_z" : "", 1);
    vxm_header_add(header, "bbox_min_x bbox_min_y bbox_min_z bbox_max_x bbox_max_y bbox_max_z", 0);
    vxm_header_add(header, dimensions > 2 ? "axis_major axis_middle axis_minor" : "axis_major axis_minor", 1);
    vxm_header_add(header, "surface_area", dimensions - 1);
    if (own->image)
        vxm_header_add(header, VXM_INTENSITY_COLUMNS, 0);
    const double *side = info->voxel_size;
    if (vxm_info_placement(info) && side[VXM_X] > 0 && side[VXM_Y] > 0 && side[dimensions - 1] > 0) {
        own->world = *vxm_info_placement(info);
        vxm_header_add(header, "centroid_world_x centroid_world_y centroid_world_z", 1);
    }
    vxm_header_add(header, dimensions > 2 ? "surface" : "perimeter", dimensions - 1);
    vxm_header_add(header, dimensions > 2 ? "sphericity" : "circularity", 0);
}

/* Labels that state less of their grid than the image does take the image's. */
static void borrow_grid(const vxm_info *image, vxm_info *labels)
{
    vxm_info lent = *image;
    if (!vxm_scale_of(labels).unit) {
        if (!vxm_scale_of(image).unit && vxm_info_placement(labels))
            return;
        labels->unit = lent.unit;
        memcpy(labels->voxel_size, lent.voxel_size, sizeof lent.voxel_size);
    } else if (vxm_info_placement(labels) || !lent.unit || !vxm_same_grid(labels, &lent, false)) {
        return;
    }
    vxm_info_set_unit(&lent, labels->unit);
    memcpy(labels->placement, lent.placement, sizeof lent.placement);
}

static void conclude(const vxm_node *node)
{
    const measuring *own = node->work.state;
    int64_t not_finite = 0;
    for (int64_t frame = 0; own->range && frame < vxm_info_frames(&own->image->info); frame++)
        not_finite += vxm_summaries_of(own->range)[frame].not_finite;
    if (not_finite)
        VXM_WARN(node->graph->runtime,
                 "%" PRId64 " voxels of the image are NaN or infinite, and count in no intensity column", not_finite);
    if (own->drowned)
        VXM_WARN(node->graph->runtime,
                 "the values of %" PRId64 " labels are under 2^-28 of the image's largest, so their mean, std, sum and "
                 "centre_of_mass have lost digits. Make the extreme voxels NaN, as with calc expr='where(abs(a) < 1e9, "
                 "a, nan)'",
                 own->drowned);
    if (!own->found_any)
        VXM_WARN(node->graph->runtime, "there are no labels to measure, so the table has no rows");
}

const vxm_scale *vxm_scale_of_measure(const vxm_node *measured)
{
    return &((const measuring *)measured->work.state)->header.scale;
}

vxm_status vxm_measure(vxm_graph *graph, vxm_node *labels, vxm_node *image, vxm_node **result)
{
    static const int sums[] = {[REGIONS_SHAPE] = REGION_SHAPE_SUMS, REGION_NARROW_SUMS, REGION_WIDE_SUMS};
    vxm_info info = labels->info;
    measuring *own;
    VXM_NEW(&graph->owner, own, 1);
    own->image = image;
    own->phase = !image ? REGIONS_SHAPE : vxm_type_size(image->info.type) < 4 ? REGIONS_NARROW : REGIONS_WIDE;
    own->per_label = (vxm_per_label){.maxima = REGION_MAXIMA, .sums = sums[own->phase]};
    if (image)
        VXM_TRY(vxm_match_size(labels, image, "the image", &info));
    if (image)
        borrow_grid(&image->info, &info);
    if (image && image->info.type == VXM_FLOAT32)
        VXM_TRY(vxm_add_summary(graph, &(vxm_scope){image, false, {-INFINITY, INFINITY}}, NULL, &own->range));
    name_columns(own, &info);
    vxm_crofton_weights(&own->header.scale, own->crofton);
    for (int near = 0; near < 27; near++)
        own->crofton_unit += own->crofton[near] * 0x1p-50;
    if (!own->header.scale.unit)
        vxm_notify(graph->runtime, VXM_NOTE, "the voxel size or its unit is unknown, so measurements are in voxels");
    vxm_work work = {"measure",          &vxm_regions_kernel, .cost = 200,     .reads.halo = {1, 1, 1},
                     .compute = compute, .after = own->range, .rows.end = end, .conclude = conclude};
    vxm_per_label_describe(&own->per_label, &work);
    VXM_TRY(vxm_add_reduction(graph, &work, (vxm_node *[]){labels, image, NULL}, result));
    vxm_set_columns(*result, &own->header.columns);
    return VXM_OK;
}

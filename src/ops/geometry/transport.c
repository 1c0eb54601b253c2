/* From a path to the kernel's parameters, and to the boxes that a tile needs. */
#include "ops/geometry/transport.h"

#include "engine/graph/deferred.h"
#include "engine/graph/tile_context.h"
#include "ops/filter/gaussian.h"
#include "ops/voxel/calc.h"

#include <math.h>
#include <string.h>

#define FIELD_NAME "world field"
enum { DISPLACEMENT_INTENT = 1006, VECTOR_INTENT = 1007, FIRST_FSL_INTENT = 2006, LAST_FSL_INTENT = 2009 };
enum { TAP_MARGIN = 3 }; /* voxels: a spline's taps, and rounding */

VXM_DECLARE_KERNEL(transport);
static const vxm_kernel kernel = {VXM_KERNEL(transport, transport_params), .gpu_name = "transport_typed"};

typedef struct carrier {
    vxm_transport path;
    vxm_node *image; /* NULL if the result is a field */
    vxm_info info;
    int phase;
    bool zero_border;
    double stray[3]; /* in the image's voxels: how far motion takes any position from that of the first time point */
    vxm_node *unbounded[TRANSPORT_FIELDS];
    vxm_subjob subjob;
} carrier;

vxm_transport vxm_new_path(vxm_unit unit)
{
    return (vxm_transport){unit, .matrices = {VXM_IDENTITY}};
}

void vxm_append_matrix(vxm_transport *path, const vxm_affine *matrix)
{
    path->matrices[path->count] = vxm_compose(matrix, &path->matrices[path->count]);
}

vxm_affine vxm_world_in(const vxm_info *info, vxm_unit unit)
{
    vxm_info restated = *info;
    if (unit)
        vxm_info_set_unit(&restated, unit);
    return vxm_world_of(&restated);
}

/* From a field's values to the world. NIfTI's own kind of field points right, forwards and up. */
static vxm_affine vector_axes(const vxm_info *info, vxm_unit unit)
{
    const double length = unit && info->unit ? vxm_length_in(1, info->unit, unit) : 1;
    const double turned = vxm_metadata_of(info)->intent == DISPLACEMENT_INTENT ? length : -length;
    return (vxm_affine){{{turned, 0, 0, 0}, {0, turned, 0, 0}, {0, 0, length, 0}}};
}

static vxm_affine inverse_of(const vxm_affine *map)
{
    vxm_affine inverse = VXM_IDENTITY;
    vxm_invert(map, &inverse);
    return inverse;
}

vxm_transport vxm_inverse_path(const vxm_transport *path)
{
    vxm_transport back = *path;
    back.backwards = true;
    for (int i = 0; i < 2; i++)
        back.matrices[i] = inverse_of(&path->matrices[1 - i]);
    return back;
}

bool vxm_is_world_field(const vxm_info *info)
{
    const vxm_metadata *metadata = vxm_metadata_of(info);
    return metadata->intent == DISPLACEMENT_INTENT ||
           (metadata->intent_name && strcmp(metadata->intent_name, FIELD_NAME) == 0);
}

vxm_status vxm_append_field(vxm_graph *graph, vxm_transport *path, vxm_node *field)
{
    const vxm_info *info = &field->info;
    const int intent = vxm_metadata_of(info)->intent;
    const bool planar = info->size[VXM_C] == 2 && info->size[VXM_Z] == 1;
    if (path->count == TRANSPORT_FIELDS)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "there are more than the limit of %d fields",
                        TRANSPORT_FIELDS);
    if ((info->size[VXM_C] != 3 && !planar) || info->size[VXM_T] > 1 ||
        (intent >= FIRST_FSL_INTENT && intent <= LAST_FSL_INTENT))
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "%s is %s, but a displacement field has three channels, as register and ITK write it.%s",
                        vxm_node_origin(field), vxm_size_text(info->size).text,
                        info->size[VXM_T] == 3 ? " FSL's fields, which have three time points, are not read" : "");
    vxm_displacement *made = &path->fields[path->count++];
    const vxm_affine axes = vector_axes(info, path->unit);
    *made = (vxm_displacement){.world = vxm_world_in(info, path->unit), .fit = VXM_IDENTITY};
    if (!vxm_invert(&made->world, &made->mixing))
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "the voxel-to-world matrix of %s is singular. Repair its header", vxm_node_origin(field));
    made->mixing = vxm_compose(&made->mixing, &axes);
    for (int axis = 0; axis < 3; axis++)
        made->mixing.m[axis][3] = 0;
    path->matrices[path->count] = VXM_IDENTITY;
    graph->runtime->quiet++; /* ITK stores doubles, whose further digits mean nothing */
    const vxm_status status = vxm_narrow(graph, field, &made->node);
    graph->runtime->quiet--;
    VXM_TRY(status);
    return made->node->info.type == VXM_FLOAT32
               ? VXM_OK
               : vxm_calc_of(graph, made->node, NULL, vxm_phrase_of("float32(a)"), &made->node);
}

/* From the result's voxels, or those of the field before, to those of field `index` or else of the image. A field that
 * is the result has its vectors in their place. */
static vxm_affine link_of(const carrier *c, int index, int64_t time)
{
    const vxm_transport *path = &c->path;
    const bool last = index == path->count;
    vxm_affine link = index ? path->fields[index - 1].world : vxm_world_in(&c->info, path->unit);
    vxm_affine next = !last      ? path->fields[index].world
                      : c->image ? vxm_world_in(&c->image->info, path->unit)
                                 : vector_axes(&c->info, path->unit);
    link = vxm_compose(&path->matrices[index], &link);
    if (last && path->motion)
        link = vxm_compose(&path->motion[time], &link);
    next = inverse_of(&next);
    link = vxm_compose(&next, &link);
    for (int i = 0; i < 4 && last && c->image && c->image->info.size[VXM_Z] * c->info.size[VXM_Z] == 1; i++)
        link.m[VXM_Z][i] = 0;
    return link;
}

/* A box as its centre and half of its sides. */
typedef struct cloud {
    double centre[3], half[3];
} cloud;

static cloud moved(const vxm_affine *map, cloud from)
{
    cloud to = {0};
    for (int i = 0; i < 3; i++) {
        to.centre[i] = map->m[i][3];
        for (int j = 0; j < 3; j++) {
            to.centre[i] += map->m[i][j] * from.centre[j];
            to.half[i] += fabs(map->m[i][j]) * from.half[j];
        }
    }
    return to;
}

static cloud widened(cloud own, const double by[3])
{
    for (int i = 0; i < 3; i++)
        own.half[i] += by[i];
    return own;
}

static cloud cloud_at(const carrier *c, int index, int64_t time, const vxm_box *box)
{
    cloud own;
    for (int i = 0; i < 3; i++) {
        own.half[i] = (double)(vxm_side(box, i) - 1) / 2;
        own.centre[i] = (double)box->first[i] + own.half[i];
    }
    for (int stage = 0;; stage++) {
        const vxm_displacement *field = &c->path.fields[VXM_MIN(stage, TRANSPORT_FIELDS - 1)];
        const vxm_affine link = link_of(c, stage, time), back = inverse_of(&field->fit);
        own = moved(&link, own);
        if (c->path.backwards && stage == 0)
            own = moved(&back, widened(own, field->reach));
        if (stage == index)
            return own;
        if (!c->path.backwards)
            own = widened(moved(&field->fit, own), field->reach);
    }
}

static vxm_box need(const vxm_node *node, int input, const vxm_box *box)
{
    const carrier *c = node->work.state;
    const int64_t *size = node->inputs[input]->info.size;
    const bool is_image = c->image && input == 0;
    const cloud own =
        is_image ? widened(cloud_at(c, c->path.count, 0, box), c->stray) : cloud_at(c, VXM_MAX(input - 1, 0), 0, box);
    vxm_box from = *box;
    for (int axis = 0; axis < 3; axis++) {
        const double side = fmin(ceil(2 * own.half[axis]) + 2 * TAP_MARGIN + 1, (double)size[axis]);
        const double first = floor(own.centre[axis] - own.half[axis]) - TAP_MARGIN;
        from.first[axis] = (int64_t)fmax(fmin(first, (double)size[axis] - side), 0);
        from.end[axis] = from.first[axis] + (int64_t)side;
    }
    if (!is_image) {
        from.first[VXM_C] = 0;
        from.end[VXM_C] = size[VXM_C];
    }
    return from;
}

/* The difference is affine in the first positions, so it is greatest at a corner of their box. */
static void find_stray(carrier *c)
{
    const vxm_box all = vxm_box_of(c->info.size);
    const vxm_affine world = vxm_world_in(&c->image->info, c->path.unit), to_voxels = inverse_of(&world);
    vxm_affine back = inverse_of(c->path.motion);
    back = vxm_compose(&back, &world);
    const cloud positions = cloud_at(c, c->path.count, 0, &all);
    for (int64_t time = 1; time < c->info.size[VXM_T]; time++) {
        vxm_affine change = vxm_compose(&c->path.motion[time], &back);
        change = vxm_compose(&to_voxels, &change);
        for (int i = 0; i < 3; i++)
            change.m[i][i] -= 1;
        const cloud away = moved(&change, positions);
        for (int i = 0; i < 3; i++)
            c->stray[i] = fmax(c->stray[i], fabs(away.centre[i]) + away.half[i]);
    }
}

static void put_matrix(const vxm_affine *map, int columns, double less, float *to)
{
    for (int i = 0; i < 3 * columns; i++)
        to[i] = (float)(map->m[i / columns][i % columns] - (i / columns == i % columns ? less : 0));
}

static vxm_status compute(vxm_tile_context *context)
{
    const carrier *c = context->node->work.state;
    const vxm_transport *path = &c->path;
    transport_params params = {
        .fields = path->count, c->phase, (int32_t)context->box.first[VXM_C], c->zero_border, path->backwards};
    for (int i = 0; i <= path->count; i++) {
        const vxm_affine link = link_of(c, i, context->box.first[VXM_T]);
        put_matrix(&link, 4, 0, i ? params.stages[i - 1].after : params.first);
    }
    for (int i = 0; i < path->count; i++) {
        put_matrix(&path->fields[i].mixing, 3, 0, params.stages[i].mixing);
        put_matrix(&path->fields[i].fit, 3, 1, params.stages[i].slope);
        params.stages[i].channels = (int32_t)path->fields[i].node->info.size[VXM_C];
    }
    if (!c->image) {
        const vxm_affine axes = vector_axes(&c->info, path->unit), to_vectors = inverse_of(&axes);
        const vxm_affine world = vxm_world_in(&c->info, path->unit), own = vxm_compose(&to_vectors, &world);
        for (int i = 0; i < 4; i++)
            params.own[i] = (float)own.m[params.axis][i];
    }
    if (path->backwards) {
        const vxm_affine guess = inverse_of(&path->fields->fit);
        const cloud around = moved(&guess, widened((cloud){0}, path->fields->reach));
        put_matrix(&guess, 4, 0, params.guess);
        for (int i = 0; i < 3; i++)
            params.reach[i] = (float)around.half[i];
    }
    return vxm_launch_voxels(context, &params, context->node->work.cost);
}

static vxm_status add_node(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    carrier *c = state;
    vxm_node *inputs[2 + TRANSPORT_FIELDS] = {c->image ? c->image : c->path.fields->node};
    (void)known;
    for (int i = 0; i < c->path.count; i++)
        inputs[1 + i] = c->path.fields[i].node;
    if (c->path.motion && c->image)
        find_stray(c);
    const vxm_work work = {c->phase == TRANSPORT_JACOBIAN ? "jacobian" : "warp",
                           &kernel,
                           .cost = (c->phase == TRANSPORT_CUBIC ? 600 : 150) +
                                   400.0 * c->path.count * (c->path.backwards ? 8 : 1),
                           .state = c,
                           .compute = compute,
                           .reads.need = need};
    return vxm_add_map(graph, &work, inputs, &c->info, values);
}

static vxm_status bound_fields(void *state, bool dry_run)
{
    carrier *c = state;
    for (int i = 0; i < c->path.count && !dry_run; i++)
        VXM_TRY(c->path.fields[i].bounded ? VXM_OK : vxm_bound_field(&c->path.fields[i]));
    return VXM_OK;
}

static vxm_status add_carrier(vxm_graph *graph, const carrier *asked, vxm_node **result)
{
    carrier *c;
    VXM_NEW(&graph->owner, c, 1);
    *c = *asked;
    c->subjob = (vxm_subjob){graph, c->unbounded, .share = 0.2, bound_fields, c};
    for (int i = 0; i < c->path.count; i++) {
        if (!c->path.fields[i].bounded)
            c->unbounded[c->subjob.input_count++] = c->path.fields[i].node;
    }
    VXM_TRY(vxm_check_size(graph->runtime, VXM_ERROR_USAGE, "the result", c->info.size));
    return c->subjob.input_count ? vxm_add_deferred(graph, &c->subjob, add_node, c, result)
                                 : add_node(graph, c, true, result);
}

vxm_status vxm_add_transported(vxm_graph *graph, const vxm_transport *path, vxm_warp warp, vxm_node *image,
                               vxm_node **result)
{
    VXM_TRY(vxm_keep_unmarked_labels(graph, image, &warp));
    carrier c = {*path, image, warp.grid, warp.interpolation, .zero_border = warp.border == VXM_BORDER_ZERO};
    const bool nearest = warp.interpolation == TRANSPORT_NEAREST;
    if (!nearest)
        vxm_warn_of_labels(graph, image);
    graph->copies_values = nearest;
    c.info.unit = warp.grid.unit ? warp.grid.unit : image->info.unit;
    c.info.size[VXM_C] = image->info.size[VXM_C];
    c.info.size[VXM_T] = image->info.size[VXM_T];
    c.info.time_step = image->info.time_step;
    c.info.type = nearest ? image->info.type : VXM_FLOAT32;
    c.info.kind = nearest ? image->info.kind : VXM_INTENSITIES;
    if (warp.interpolation == TRANSPORT_CUBIC)
        VXM_TRY(vxm_add_mirrored_spline(graph, image, &c.image));
    return add_carrier(graph, &c, result);
}

static vxm_info info_of_floats(const vxm_info *grid, int channels)
{
    vxm_info info = *grid;
    info.size[VXM_C] = channels;
    info.size[VXM_T] = 1;
    info.time_step = 0;
    info.type = VXM_FLOAT32;
    info.kind = VXM_INTENSITIES;
    info.metadata = NULL;
    return info;
}

vxm_status vxm_add_field_of_path(vxm_graph *graph, const vxm_transport *path, const vxm_info *grid, vxm_node **field)
{
    carrier c = {*path, .info = info_of_floats(grid, 3), TRANSPORT_DISPLACEMENT};
    vxm_metadata *metadata;
    VXM_TRY(vxm_edit_metadata(&graph->owner, &c.info, &metadata));
    metadata->intent = VECTOR_INTENT;
    metadata->intent_name = FIELD_NAME;
    return add_carrier(graph, &c, field);
}

vxm_status vxm_add_jacobian(vxm_graph *graph, const vxm_displacement *field, vxm_node **result)
{
    carrier c = {{.count = 1, .matrices = {VXM_IDENTITY, VXM_IDENTITY}, {*field}},
                 .info = info_of_floats(&field->node->info, 1),
                 TRANSPORT_JACOBIAN};
    c.path.fields->world = vxm_world_of(&c.info);
    c.path.fields->bounded = true;
    return add_carrier(graph, &c, result);
}

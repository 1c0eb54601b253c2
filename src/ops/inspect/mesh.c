/* The operation mesh: surface nets (Gibson 1998), on the host. A cell is the cube between the centres of eight voxels,
 * and has a vertex if they differ. Each face of a voxel on a boundary joins the vertices of the four cells around it.
 * The planes are read once to count, and once for each part of the file. */
#include "io/mesh.h"
#include "device/kernel.cl"
#include "engine/graph/cast.h"
#include "engine/graph/deferred.h"
#include "engine/graph/evaluate.h"
#include "math/pose.h"
#include "ops/label/labels.h"
#include "ops/operation.h"

#include <string.h>

#define SECONDS_A_VOXEL 4e-8 /* for a dry run, with surfaces as dense as those of nuclei */

typedef struct cell {
    uint32_t index;
    float place[3];
} cell;

/* Planes have a border of zeros, so voxel (x, y) is at (x + 1, y + 1), and so is the cell that starts there. */
typedef struct net {
    vxm_node *labels;
    vxm_affine to_world;
    bool mirrored;
    int64_t width, height;
    void *stored;
    uint32_t *planes[2]; /* below the current cells, and above */
    cell *cells[2];      /* the last ones, and the current */
    uint32_t vertices;
    vxm_mesh_writer out;
} net;

static vxm_status read_plane(net *n, int64_t z)
{
    const vxm_info *info = &n->labels->info;
    const vxm_box box = {{0, 0, z}, {info->size[VXM_X], info->size[VXM_Y], z + 1, 1, 1}};
    uint32_t *plane = n->planes[0];
    n->planes[0] = n->planes[1];
    n->planes[1] = memset(plane, 0, (size_t)(n->width * n->height) * sizeof *plane);
    if (z == info->size[VXM_Z])
        return VXM_OK;
    VXM_TRY(vxm_store_read(n->labels->graph->runtime, vxm_values_of(n->labels), &box, n->stored));
    for (int64_t y = 0; y < info->size[VXM_Y]; y++) {
        for (int64_t x = 0; x < info->size[VXM_X]; x++)
            plane[(y + 1) * n->width + x + 1] = vxm_load_word(n->stored, (int)info->type, y * info->size[VXM_X] + x);
    }
    return VXM_OK;
}

/* The vertex is the mean of the middles of the edges whose ends differ. */
static vxm_status add_vertex(net *n, const uint32_t corners[8], const int64_t at[3], cell *own)
{
    double sum[3] = {0}, place[3];
    int crossings = 0;
    for (int edge = 0; edge < 24; edge++) {
        const int from = edge / 3, step = 1 << edge % 3;
        if (from & step || corners[from] == corners[from + step])
            continue;
        crossings++;
        for (int axis = 0; axis < 3; axis++)
            sum[axis] += axis == edge % 3 ? 0.5 : from >> axis & 1;
    }
    if (n->vertices == UINT32_MAX)
        return VXM_FAIL(n->labels->graph->runtime, VXM_ERROR_INPUT,
                        "the mesh would have over 2^32 vertices. Resample the labels, or take a region");
    vxm_move_point(&n->to_world, (double)at[0] + sum[0] / crossings, (double)at[1] + sum[1] / crossings,
                   (double)at[2] + sum[2] / crossings, place);
    *own = (cell){n->vertices++, {(float)place[0], (float)place[1], (float)place[2]}};
    return vxm_mesh_vertex(&n->out, own->place);
}

/* The cells go round the way that makes the face look from the first label to the second. */
static vxm_status add_faces(net *n, uint32_t first, uint32_t second, const cell *const around[4])
{
    for (int triangle = 0; triangle < 4 && first != second; triangle++) {
        const uint32_t label = triangle < 2 ? first : second;
        const int turned = (triangle >= 2) != n->mirrored, middle = 1 + triangle % 2;
        const cell *a = around[0], *b = around[middle + turned], *c = around[middle + !turned];
        if (label)
            VXM_TRY(vxm_mesh_triangle(&n->out, label, (uint32_t[]){a->index, b->index, c->index},
                                      (const float *[]){a->place, b->place, c->place}));
    }
    return VXM_OK;
}

static vxm_status walk_cells(net *n, int64_t z)
{
    const int64_t row = n->width;
    for (int64_t at = 0; at < (n->height - 1) * row - 1; at++) {
        const uint32_t *below = n->planes[0] + at, *above = n->planes[1] + at;
        const uint32_t corners[] = {below[0], below[1], below[row], below[row + 1],
                                    above[0], above[1], above[row], above[row + 1]};
        if (memcmp(corners, corners + 1, 7 * sizeof *corners) == 0 || at % row == row - 1)
            continue;
        const cell *last = n->cells[0] + at;
        cell *own = n->cells[1] + at;
        VXM_TRY(add_vertex(n, corners, (int64_t[]){at % row - 1, at / row - 1, z - 1}, own));
        if (corners[0] != corners[1])
            VXM_TRY(add_faces(n, corners[0], corners[1], (const cell *[]){own, own - row, last - row, last}));
        if (corners[0] != corners[2])
            VXM_TRY(add_faces(n, corners[0], corners[2], (const cell *[]){own, last, last - 1, own - 1}));
        if (corners[0] != corners[4])
            VXM_TRY(add_faces(n, corners[0], corners[4], (const cell *[]){own, own - 1, own - 1 - row, own - row}));
    }
    return VXM_OK;
}

static vxm_status write_passes(net *n)
{
    while (vxm_mesh_next_pass(&n->out)) {
        n->vertices = 0;
        for (int64_t z = 0; z <= n->labels->info.size[VXM_Z]; z++) {
            cell *spare = n->cells[0];
            n->cells[0] = n->cells[1];
            n->cells[1] = spare;
            VXM_TRY(vxm_repeat_progress(n->labels->graph->runtime));
            VXM_TRY(read_plane(n, z));
            VXM_TRY(walk_cells(n, z));
        }
        VXM_TRY(vxm_mesh_end_pass(&n->out));
    }
    if (!n->vertices)
        VXM_WARN(n->labels->graph->runtime, "%s is all zeros, so the mesh is empty", vxm_node_origin(n->labels));
    return VXM_OK;
}

static vxm_status run_stages(vxm_multi_stage *job, void *state)
{
    net *n = state;
    vxm_status status = vxm_stage_keep(job, n->labels, VXM_IN_RAM);
    if (status == VXM_OK && !job->planning)
        status = write_passes(n);
    vxm_stage_on_host(job, SECONDS_A_VOXEL * (double)vxm_info_voxels(&n->labels->info));
    vxm_release_kept(n->labels);
    return status;
}

static void place_in_world(net *n)
{
    const vxm_info *info = &n->labels->info;
    const vxm_placement *placement = vxm_info_placement(info);
    double(*m)[4] = n->to_world.m, determinant = 0;
    for (int axis = 0; axis < 3; axis++)
        m[axis][axis] = info->voxel_size[axis] > 0    ? info->voxel_size[axis]
                        : info->voxel_size[VXM_X] > 0 ? info->voxel_size[VXM_X]
                                                      : 1;
    if (placement)
        memcpy(m, placement->matrix, sizeof placement->matrix);
    for (int i = 0; i < 3; i++)
        determinant += m[0][i] * (m[1][(i + 1) % 3] * m[2][(i + 2) % 3] - m[1][(i + 2) % 3] * m[2][(i + 1) % 3]);
    n->mirrored = determinant < 0;
}

static vxm_status write_mesh(void *state, vxm_owner *owner, const vxm_sink *sink)
{
    vxm_node *labels = state;
    net *n;
    VXM_NEW(owner, n, 1);
    *n = (net){labels, .width = labels->info.size[VXM_X] + 2, labels->info.size[VXM_Y] + 2};
    const int64_t area = n->width * n->height;
    VXM_TRY(vxm_mesh_open(owner->runtime, sink->path, vxm_unit_names[labels->info.unit], sink->write, sink->state,
                          &n->out));
    VXM_TRY(vxm_check_room(labels->graph, "a pair of planes of the mesh",
                           (double)area * (3 * sizeof(uint32_t) + 2 * sizeof(cell))));
    VXM_NEW(owner, n->planes[0], 3 * area);
    VXM_NEW(owner, n->cells[0], 2 * area);
    n->planes[1] = n->planes[0] + area;
    n->stored = n->planes[1] + area;
    n->cells[1] = n->cells[0] + area;
    place_in_world(n);
    return vxm_run_multi_stage(labels->graph->engine, sink->path, !sink->write, run_stages, n);
}

static vxm_status add_mesh(vxm_graph *graph, void *state, bool known, vxm_node **mesh)
{
    (void)known;
    vxm_node *copy = state;
    const vxm_contents contents = {"the mesh", copy, .bytes = write_mesh, .images = {copy->inputs[0]},
                                   .has_dry_run = true};
    return vxm_add_contents(graph, VXM_MESH, NULL, &contents, mesh);
}

/* It is deferred so that any subjobs behind the labels have run when it is written. */
static vxm_status build_mesh(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    (void)args;
    vxm_node *labels;
    if (vxm_info_frames(&image->info) > 1)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "a mesh is of one channel and time point, but %s is %s. Pick with --channel and --time",
                        vxm_node_origin(image), vxm_size_text(image->info.size).text);
    VXM_TRY(vxm_as_labels(graph, image, &labels));
    VXM_TRY(vxm_add_copy(graph, labels, &labels->info, &labels));
    vxm_subjob *waiting;
    VXM_NEW(&graph->owner, waiting, 1);
    *waiting = (vxm_subjob){graph, graph->taken, .input_count = 1};
    return vxm_add_deferred(graph, waiting, add_mesh, labels, result);
}

const vxm_operation vxm_op_mesh = {
    .name = "mesh",
    .category = VXM_INSPECTION,
    .summary = "Make the surfaces of labels or of a mask, as triangles",
    .details =
        "The output's name ends in .ply, .stl or .obj. Each label has a closed surface whose triangles face outwards, "
        "also at the edge of the image, and labels that touch share their vertices. PLY has each triangle's label, "
        "OBJ a group for each label, and STL no labels. Coordinates are the world's, or else voxels times their "
        "size, from the centre of the first. The method is surface nets, which rounds corners: a part one voxel thick "
        "keeps its thickness, and a single voxel shrinks to a third. It holds 44 bytes for each voxel of a plane.",
    .example = "mesh cells.tif cells.ply",
    .inputs = vxm_labels_input,
    .outputs = (const vxm_param[]){{"mesh", VXM_MESH_VALUE, .help = "The surfaces"}, {0}},
    .build = build_mesh,
};

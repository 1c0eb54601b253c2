/* Which box of the image a tile of a remap needs. A subjob finds the range of the positions in each block of the
 * result. How far those move from block to block bounds a tile's box by its sides alone, as the planner needs it. */
#include "ops/geometry/remap.h"

#include "engine/graph/deferred.h"
#include "engine/graph/evaluate.h"
#include "engine/graph/sample.h"
#include "ops/voxel/calc.h"

#include <math.h>

enum { SMALLEST_BLOCK = 16, MOST_BLOCKS = 1 << 15, LONGEST_LINE = 1 << 20 };

const char *const vxm_remap_interpolations[] = {"nearest", "linear", NULL};
const char *const vxm_remap_borders[] = {"nearest", "zero", NULL};

static vxm_cpu_needs cpu_needs(const void *params)
{
    (void)params;
    return (vxm_cpu_needs){.piece = {1024, 64, 2}};
}

VXM_DECLARE_KERNEL(remap);
static const vxm_kernel kernel = {VXM_KERNEL(remap, remap_params), cpu_needs, .takes_epilogue = true};

typedef struct span {
    int32_t first, last;
} span;

/* Along one axis of the image. */
typedef struct footprint {
    span *blocks;  /* the taps of each, over all frames; NULL where any tile needs whole lines, or has a halo */
    span steps[3]; /* the least and the greatest move of a first tap, from one block to the next along each axis */
    int64_t width; /* of the widest block */
} footprint;

typedef struct remapping {
    vxm_remap asked;
    vxm_node *image;
    int64_t side, counts[3]; /* of the blocks */
    footprint footprints[3];
    int axis; /* whose positions are being visited */
    vxm_node *visited[3];
    vxm_subjob subjob;
} remapping;

static int64_t block_at(const remapping *r, int64_t x, int64_t y, int64_t z)
{
    return (z / r->side * r->counts[VXM_Y] + y / r->side) * r->counts[VXM_X] + x / r->side;
}

static vxm_box need(const vxm_node *node, int input, const vxm_box *box)
{
    const remapping *r = node->work.state;
    vxm_box from = *box;
    for (int axis = 0; axis < 3 && input == 0; axis++) {
        const footprint *f = &r->footprints[axis];
        const int64_t size = r->image->info.size[axis];
        int64_t first = box->first[axis] - f->width, count = vxm_side(box, axis) + 2 * f->width;
        if (f->blocks) {
            first = f->blocks[block_at(r, box->first[VXM_X], box->first[VXM_Y], box->first[VXM_Z])].first;
            count = f->width;
        }
        for (int along = 0; along < 3 && f->blocks; along++) {
            const int64_t moves = vxm_divide_up(vxm_side(box, along) - 1, r->side);
            first += f->steps[along].first * moves;
            count += ((int64_t)f->steps[along].last - f->steps[along].first) * moves;
        }
        from.first[axis] = count < size ? first : 0;
        from.end[axis] = count < size ? first + count : size;
    }
    return from;
}

/* Of a part of a tile within one of the smallest blocks. Each column has its own extremes, for vectors. */
static void note_positions(const remapping *r, const vxm_box *tile, const float *values, const vxm_box *part)
{
    const int axis = r->axis, count = (int)vxm_side(part, VXM_X);
    const int64_t row = vxm_side(tile, VXM_X), plane = row * vxm_side(tile, VXM_Y);
    float least[SMALLEST_BLOCK], most[SMALLEST_BLOCK];
    double low = INFINITY, high = -INFINITY;
    for (int i = 0; i < SMALLEST_BLOCK; i++) {
        least[i] = INFINITY;
        most[i] = -INFINITY;
    }
    for (int64_t z = part->first[VXM_Z]; z < part->end[VXM_Z]; z++) {
        for (int64_t y = part->first[VXM_Y]; y < part->end[VXM_Y]; y++) {
            const float *from = values + (z - tile->first[VXM_Z]) * plane + (y - tile->first[VXM_Y]) * row +
                                (part->first[VXM_X] - tile->first[VXM_X]);
            for (int i = 0; i < count; i++) {
                least[i] = from[i] < least[i] ? from[i] : least[i];
                most[i] = from[i] > most[i] ? from[i] : most[i];
            }
        }
    }
    for (int i = 0; i < count; i++) {
        low = VXM_MIN(low, least[i]);
        high = VXM_MAX(high, most[i]);
    }
    if (low > high)
        return;
    const bool displaced = r->asked.params.modes[axis] == REMAP_DISPLACED;
    const double last = (double)r->image->info.size[axis] - 1;
    span *taps = &r->footprints[axis].blocks[block_at(r, part->first[VXM_X], part->first[VXM_Y], part->first[VXM_Z])];
    low = floor(low) + (double)(displaced ? part->first[axis] : 0);
    high = floor(high) + (double)(displaced ? part->end[axis] : 1);
    taps->first = VXM_MIN(taps->first, (int32_t)VXM_MIN(VXM_MAX(low, 0), last));
    taps->last = VXM_MAX(taps->last, (int32_t)VXM_MIN(VXM_MAX(high, 0), last));
}

/* Steps a part along an axis to the next block. False past the tile, when it starts again. */
static bool next_part(const vxm_box *tile, int axis, vxm_box *part)
{
    const bool more = part->end[axis] < tile->end[axis];
    part->first[axis] = more ? part->end[axis] : tile->first[axis];
    part->end[axis] = VXM_MIN(vxm_round_up(part->first[axis] + 1, SMALLEST_BLOCK), tile->end[axis]);
    return more;
}

static vxm_status visit_tile(void *state, const vxm_box *tile, const void *const *values)
{
    const int64_t frame = vxm_side(tile, VXM_X) * vxm_side(tile, VXM_Y) * vxm_side(tile, VXM_Z);
    vxm_box part = *tile;
    for (int axis = 0; axis < 3; axis++)
        next_part(tile, axis, &part);
    for (int64_t first = 0; first < vxm_box_voxels(tile); first += frame) {
        do
            note_positions(state, tile, (const float *)values[0] + first, &part);
        while (next_part(tile, VXM_X, &part) || next_part(tile, VXM_Y, &part) || next_part(tile, VXM_Z, &part));
    }
    return VXM_OK;
}

/* A block of nothing but NaN takes the taps of an earlier neighbour. */
static void find_steps(const remapping *r, footprint *f)
{
    const int64_t *counts = r->counts, strides[] = {1, counts[VXM_X], counts[VXM_X] * counts[VXM_Y]};
    *f = (footprint){.blocks = f->blocks};
    for (int64_t block = 0; block < strides[VXM_Z] * counts[VXM_Z]; block++) {
        span *taps = &f->blocks[block];
        for (int along = 0; along < 3; along++) {
            if (block / strides[along] % counts[along] == 0)
                continue;
            *taps = taps->first > taps->last ? taps[-strides[along]] : *taps;
            const int32_t step = taps->first - taps[-strides[along]].first;
            f->steps[along] = (span){VXM_MIN(f->steps[along].first, step), VXM_MAX(f->steps[along].last, step)};
        }
        *taps = taps->first > taps->last ? (span){0} : *taps;
        f->width = VXM_MAX(f->width, taps->last - taps->first + 1);
    }
}

static vxm_status find_footprints(void *state, bool dry_run)
{
    remapping *r = state;
    for (r->axis = 0; r->axis < 3 && !dry_run; r->axis++) {
        footprint *f = &r->footprints[r->axis];
        if (!f->blocks)
            continue;
        for (int64_t block = 0; block < r->counts[VXM_X] * r->counts[VXM_Y] * r->counts[VXM_Z]; block++)
            f->blocks[block] = (span){INT32_MAX, -1};
        VXM_TRY(vxm_job_visit(&r->asked.coordinates[r->axis], 1, NULL, &(vxm_visitor){visit_tile, r}));
        find_steps(r, f);
    }
    return VXM_OK;
}

static void fill_shifts(const vxm_node *node, int64_t frame, void *table)
{
    const remapping *r = node->work.state;
    memcpy(table, r->asked.shifts + 3 * (frame / node->info.size[VXM_C]), 3 * sizeof(float));
}

static void specialise(const vxm_node *node, vxm_kernel *made, vxm_text *definitions)
{
    const remap_params *params = node->work.params;
    vxm_use_voxelwise_variant(made);
    vxm_add_text(definitions, "#define VXM_FIX_PARAMS fixed = (remap_params){{%d, %d, %d}, %d, %d};\n",
                 params->modes[VXM_X], params->modes[VXM_Y], params->modes[VXM_Z], params->linear, params->zero_border);
}

/* The kernel finds each axis's positions at a fixed place among its inputs, so an axis that has none repeats another's.
 */
static vxm_status add_sampling(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    remapping *r = state;
    vxm_node *const *coordinates = r->asked.coordinates, *inputs[5] = {r->image};
    vxm_info info = r->asked.grid;
    (void)known;
    info.size[VXM_C] = r->image->info.size[VXM_C];
    info.size[VXM_T] = r->image->info.size[VXM_T];
    info.time_step = r->image->info.time_step;
    info.type = r->asked.params.linear ? VXM_FLOAT32 : r->image->info.type;
    info.kind = r->asked.params.linear ? VXM_INTENSITIES : r->image->info.kind;
    for (int axis = VXM_Z; axis >= 0; axis--) {
        inputs[1 + axis] = coordinates[axis] ? coordinates[axis] : inputs[2 + axis];
        if (coordinates[axis])
            VXM_TRY(vxm_match_size(r->image, coordinates[axis], "the image of positions", &info));
    }
    vxm_work work = {graph->operation,  &kernel,
                     &r->asked.params,  .cost = r->asked.params.linear ? 120 : 50,
                     .state = r,        .specialise = specialise,
                     .reads.need = need};
    if (r->asked.shifts)
        work.constants = (vxm_constants){3 * sizeof(float), .fill = fill_shifts};
    return vxm_add_map(graph, &work, inputs, &info, values);
}

/* Until the positions are known, each block is taken to need its own place. */
static vxm_status guess_footprint(vxm_graph *graph, const remapping *r, int axis, footprint *f)
{
    const int64_t *counts = r->counts, strides[] = {1, counts[VXM_X], counts[VXM_X] * counts[VXM_Y]};
    VXM_NEW(&graph->owner, f->blocks, strides[VXM_Z] * counts[VXM_Z]);
    for (int64_t block = 0; block < strides[VXM_Z] * counts[VXM_Z]; block++) {
        const int64_t first = block / strides[axis] % counts[axis] * r->side;
        f->blocks[block] = (span){(int32_t)first, (int32_t)(first + r->side - 1)};
    }
    find_steps(r, f);
    return VXM_OK;
}

static void choose_blocks(remapping *r)
{
    for (r->side = SMALLEST_BLOCK;; r->side *= 2) {
        for (int axis = 0; axis < 3; axis++)
            r->counts[axis] = vxm_divide_up(r->asked.grid.size[axis], r->side);
        if (r->counts[VXM_X] * r->counts[VXM_Y] * r->counts[VXM_Z] <= MOST_BLOCKS)
            return;
    }
}

/* Looking at the positions would cost more than it saves: the image is one line, as a table of values by label is, or
 * it is kept on the device, where a tile reads any part of it for nothing. */
static bool is_taken_whole(const vxm_node *image)
{
    const vxm_store *values = vxm_values_of(image);
    return (image->info.size[VXM_Y] == 1 && image->info.size[VXM_Z] == 1 && image->info.size[VXM_X] <= LONGEST_LINE) ||
           (values->buffer && values->place == VXM_ON_DEVICE && !values->is_packed);
}

vxm_status vxm_add_remap(vxm_graph *graph, const vxm_remap *remap, vxm_node *image, vxm_node **result)
{
    remapping *r;
    VXM_NEW(&graph->owner, r, 1);
    *r = (remapping){*remap, image, .subjob = {graph, r->visited, .share = 0.3, find_footprints, r}};
    graph->copies_values = !remap->params.linear;
    choose_blocks(r);
    for (int axis = 0; axis < 3; axis++) {
        footprint *f = &r->footprints[axis];
        vxm_node **positions = &r->asked.coordinates[axis];
        for (int64_t time = 0; remap->shifts && time < image->info.size[VXM_T]; time++)
            f->width = VXM_MAX(f->width, (int64_t)fabsf(remap->shifts[3 * time + axis]) + 1);
        if (*positions && (*positions)->info.type != VXM_FLOAT32)
            VXM_TRY(vxm_calc_of(graph, *positions, NULL, vxm_phrase_of("float32(a)"), positions));
        if (*positions && (remap->whole_lines || is_taken_whole(image))) {
            f->width = image->info.size[axis];
        } else if (*positions) {
            VXM_TRY(guess_footprint(graph, r, axis, f));
            r->visited[r->subjob.input_count++] = *positions;
        }
    }
    return r->subjob.input_count ? vxm_add_deferred(graph, &r->subjob, add_sampling, r, result)
                                 : add_sampling(graph, r, true, result);
}

vxm_status vxm_remap_of(vxm_graph *graph, const vxm_args *args, const vxm_node *image, vxm_remap *remap)
{
    const bool given = vxm_arg_of(args, "interpolation")->given;
    bool labels = image->info.kind != VXM_INTENSITIES, unmarked = false;
    if (!given && !labels)
        VXM_TRY(vxm_looks_like_labels(image, &unmarked));
    if (unmarked)
        vxm_notify(graph->runtime, VXM_NOTE,
                   "%s has whole numbers that are constant in patches, as labels have, so %s takes the nearest value. "
                   "If they are intensities, give --interpolation linear",
                   vxm_node_origin(image), graph->operation);
    *remap = (vxm_remap){{.linear = given ? vxm_arg_choice(args, "interpolation") : !labels && !unmarked,
                          vxm_arg_choice(args, "border")},
                         .grid = image->info};
    if (labels && remap->params.linear)
        VXM_WARN(graph->runtime,
                 "%s holds a mask or labels, and %s makes values between them. Interpolation nearest keeps them",
                 vxm_node_origin(image), graph->operation);
    return VXM_OK;
}

/* The operation branches. */
#include "kernels/per_label.h"
#include "ops/label/components.h"
#include "ops/measure/columns.h"
#include "ops/measure/statistics.h"
#include "ops/skeleton/links.cl"
#include "ops/voxel/calc.h"

#include <math.h>

VXM_DECLARE_KERNEL(links);
static const vxm_kernel kernel = {VXM_KERNEL(links, links_params)};

typedef struct branching {
    vxm_per_label per_label;
    vxm_header header;
    links_params params;
    double unit; /* of the lengths in fixed point */
} branching;

static vxm_status compute(vxm_tile_context *context)
{
    links_params params = ((const branching *)context->node->work.state)->params;
    return vxm_per_label_tile(context, &params.layout, context->node->work.cost);
}

/* Of a square. */
static vxm_wide root_of(vxm_wide square)
{
    vxm_wide root = (vxm_wide)sqrt((double)square);
    while (root * root > square)
        root--;
    while (root * root < square)
        root++;
    return root;
}

static void row_values(const vxm_node *node, const void *untyped, double *values)
{
    const branching *own = node->work.state;
    const uint32_t *row = untyped;
    const int64_t *size = node->info.size;
    vxm_wide sums[LINK_SUMS];
    double ends[2][3];
    for (int i = 0; i < LINK_SUMS; i++)
        sums[i] = vxm_per_label_sum(&own->per_label, row, i);
    const vxm_wide gap = root_of(2 * sums[LINK_SQUARES] - sums[LINK_PLACES] * sums[LINK_PLACES]);
    const vxm_wide places[] = {(sums[LINK_PLACES] - gap) / 2, (sums[LINK_PLACES] + gap) / 2};
    const vxm_wide second =
        gap ? (sums[LINK_PRODUCTS] - places[0] * sums[LINK_JUNCTIONS]) / gap : sums[LINK_JUNCTIONS] / 2;
    for (int end = 0; end < 2; end++) {
        const int64_t place = (int64_t)places[end], at[] = {place % size[VXM_X], place / size[VXM_X] % size[VXM_Y],
                                                            place / size[VXM_X] / size[VXM_Y]};
        for (int axis = 0; axis < 3; axis++)
            ends[end][axis] = sums[LINK_ENDS] ? (double)at[axis] : NAN;
    }
    values = vxm_frame_values(&node->info, row[PER_LABEL_FRAME], values);
    *values++ = row[PER_LABEL_A];
    *values++ = row[PER_LABEL_MAXIMA];
    *values++ = (double)sums[LINK_VOXELS];
    *values++ = (double)sums[LINK_LENGTH] * own->unit;
    *values++ = sums[LINK_ENDS] ? vxm_length_of(&own->header.scale, ends[1][0] - ends[0][0], ends[1][1] - ends[0][1],
                                                ends[1][2] - ends[0][2])
                                : 0;
    *values++ = sums[LINK_ENDS] ? (sums[LINK_JUNCTIONS] == second) + (second == 0) : 0;
    *values++ = (double)(sums[LINK_JUNCTIONS] - second);
    *values++ = (double)second;
    memcpy(values, ends, sizeof ends);
}

static void conclude(const vxm_node *node)
{
    bool solid = false;
    for (int64_t frame = 0; frame < vxm_info_frames(&node->info); frame++)
        solid |= vxm_summaries_of(node->work.after)[frame].greatest == LINK_SOLID;
    if (solid)
        VXM_WARN(node->graph->runtime,
                 "branches was given solid objects, which count as junctions. Thin them with skeletonize first");
}

static vxm_status build_branches(vxm_graph *graph, const vxm_args *args, vxm_node *mask, vxm_node **result)
{
    static const links_params kinds = {.phase = LINKS_KINDS};
    static const vxm_work find_kinds = {"junctions", &kernel, &kinds, .cost = 20, .reads.halo = {1, 1, 1}};
    static const char *const parts[] = {"a == 1", "a >= 2", "a > 0"};
    vxm_node *labels[4] = {0};
    branching *own;
    (void)args;
    VXM_NEW(&graph->owner, own, 1);
    VXM_TRY(vxm_calc_of(graph, mask, NULL, vxm_phrase_of("abs(a) > 0"), &mask));
    VXM_TRY(vxm_add_map(graph, &find_kinds, (vxm_node *[]){mask, NULL}, &mask->info, &mask));
    for (int i = 0; i < 3; i++) {
        VXM_TRY(vxm_calc_of(graph, mask, NULL, vxm_phrase_of("%s", parts[i]), &labels[i]));
        VXM_TRY(vxm_label(graph, labels[i], &(vxm_labelling){.connectivity = 3}, &labels[i]));
    }
    vxm_header_start(&own->header, &mask->info, row_values);
    vxm_header_add(&own->header, "label skeleton voxels", 0);
    vxm_header_add(&own->header, "length distance", 1);
    vxm_header_add(&own->header, "tips junction to_junction x y z to_x to_y to_z", 0);
    const vxm_scale *scale = &own->header.scale;
    own->unit = ldexp(1, ilogb(scale->side[VXM_X] + scale->side[VXM_Y] + scale->side[VXM_Z]) - 54);
    own->params.phase = LINKS_SUMS;
    for (int near = 0; near < 13; near++) {
        const int x = near % 3 - 1, y = near / 3 % 3 - 1, z = near / 9 - 1;
        own->params.half_steps[near] = llround(vxm_length_of(scale, x, y, z) / 2 / own->unit);
    }
    own->per_label = (vxm_per_label){.maxima = 1, .sums = LINK_SUMS};
    vxm_work work = {
        "branches", &kernel, .cost = 20, .reads.halo = {1, 1, 1}, .compute = compute, .rows.end = vxm_per_label_merge};
    work.conclude = conclude;
    VXM_TRY(vxm_add_summary(graph, &(vxm_scope){mask, false, {-INFINITY, INFINITY}}, NULL, &work.after));
    vxm_per_label_describe(&own->per_label, &work);
    VXM_TRY(vxm_add_reduction(graph, &work, labels, result));
    vxm_set_columns(*result, &own->header.columns);
    graph->state = labels[0];
    return VXM_OK;
}

const vxm_operation vxm_op_branches = {
    .name = "branches",
    .category = VXM_MEASUREMENT,
    .summary = "Make a table of a skeleton's branches",
    .details =
        "A voxel with more than two neighbours belongs to a junction, and a branch is a line of the others. Each has a "
        "row: label; skeleton, the object that it is part of; voxels; length, along its "
        "voxels and on to those of its junctions; distance, between its ends; tips, the number of free ends; junction "
        "and to_junction, which number those at its ends, or are 0; and the ends "
        "themselves, x, y, z and to_x, to_y, to_z. A ring has no ends. Lengths end with their unit if the voxel size "
        "is known. The steps of a slanting line add up to 8% more than its true length in a plane, and 13% in a stack.",
    .example = "branches skeleton.tif branches.csv",
    .inputs =
        (const vxm_param[]){{"skeleton", VXM_IMAGE_VALUE, .help = "A mask of thin lines, as skeletonize gives"}, {0}},
    .outputs =
        (const vxm_param[]){{"table", VXM_TABLE_VALUE, .help = "The branches"},
                            {"branch-labels", VXM_LABELS_VALUE, .help = "Each branch with its label; junctions are 0"},
                            {0}},
    .build = build_branches,
    .build_output = vxm_state_as_output,
};

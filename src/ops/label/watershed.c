/* The seeded watershed, in three floods that are each free of order: the least height that a path from a seed must
 * cross; the steps across each plateau of that cost; and the lowest label among the neighbours that were flooded first.
 */
#include "ops/label/watershed.h"
#include "ops/operation.h"

#include "ops/label/basins.cl"
#include "ops/label/components.h"
#include "ops/label/flood.h"
#include "ops/label/labels.h"

VXM_DECLARE_KERNEL(basins);
static const vxm_kernel basins_kernel = {VXM_KERNEL(basins, basins_params)};

/* What a voxel takes when packed, if none is left out. Heights and costs are as varied as the image. */
#define HEIGHT_SHARE 0.6 /* of its bytes */
#define STEPS_BYTES 0.5
#define SOURCES_BYTES 1.8
#define BASINS_BYTES 0.45
enum { SWEEPS = 6 }; /* of floods that no mask hems in */

typedef struct watershed {
    vxm_graph *graph;
    vxm_info info;
    int connectivity;
    double height_bytes; /* 0 where most voxels are left out */
} watershed;

static void specialise_basins(const vxm_node *node, vxm_kernel *kernel, vxm_text *definitions)
{
    const basins_params *params = node->work.params;
    vxm_use_voxelwise_variant(kernel);
    vxm_add_text(definitions, "#define VXM_FIX_PARAMS fixed = (basins_params){%d, %d, %d};", params->phase,
                 node->work.reads.halo[VXM_X] ? params->connectivity : 0,
                 params->phase == BASINS_HEIGHTS && params->masked);
    if (node->input_count > 1)
        vxm_add_text(definitions, " call.tile.in[1].type = %d;", node->inputs[1]->info.type);
    vxm_add_text(definitions, "\n");
}

static vxm_status add_basins(const watershed *w, int phase, vxm_node *const *inputs, vxm_node **node)
{
    const int64_t halo = phase == BASINS_SEED_STEPS || phase == BASINS_SOURCES;
    basins_params *params;
    VXM_NEW(&w->graph->owner, params, 1);
    *params = (basins_params){phase, w->connectivity, .masked = inputs[1] != NULL};
    const vxm_work work = {"watershed",
                           &basins_kernel,
                           params,
                           .cost = halo ? 60 * w->connectivity : 10,
                           .specialise = specialise_basins,
                           .reads.halo = {halo, halo, halo},
                           .schedule.packed_bytes = w->height_bytes > 0 && phase == BASINS_SOURCES ? SOURCES_BYTES
                                                    : phase == BASINS_HEIGHTS                      ? w->height_bytes
                                                                                                   : 0};
    return vxm_add_map(w->graph, &work, inputs, &w->info, node);
}

/* Floods from the start that a map makes of two inputs. */
static vxm_status add_flood(const watershed *w, int phase, vxm_node *terms, int start_phase, vxm_node *const *from,
                            vxm_node **node)
{
    vxm_node *start;
    VXM_TRY(add_basins(w, start_phase, from, &start));
    VXM_TRY(
        vxm_add_flood(w->graph, (flood_params){.phase = phase, .connectivity = w->connectivity}, terms, start, node));
    if (w->height_bytes > 0) {
        (*node)->work.schedule.packed_bytes = (double[]){w->height_bytes, STEPS_BYTES, BASINS_BYTES}[phase];
        (*node)->work.schedule.sweeps = SWEEPS;
    }
    return VXM_OK;
}

vxm_status vxm_watershed(vxm_graph *graph, vxm_node *image, vxm_node *seeds, vxm_node *mask, int connectivity,
                         bool is_sparse, vxm_node **result)
{
    watershed w = {graph, vxm_info_as(image, VXM_UINT32, VXM_LABELS), connectivity,
                   is_sparse ? 0 : HEIGHT_SHARE * vxm_type_size(image->info.type)};
    vxm_node *heights, *costs, *steps, *sources, *labels;
    VXM_TRY(vxm_match_size(image, seeds, "the image of seeds", &w.info));
    if (mask)
        VXM_TRY(vxm_match_size(image, mask, "the mask", &w.info));
    if (seeds->info.kind == VXM_MASK)
        VXM_WARN(graph->runtime,
                 "the seeds of watershed are a mask, so every basin gets label 1; put them through label first");
    VXM_TRY(vxm_as_labels(graph, seeds, &seeds));
    VXM_TRY(add_basins(&w, BASINS_HEIGHTS, (vxm_node *[]){image, mask, NULL}, &heights));
    VXM_TRY(add_flood(&w, FLOOD_COSTS, heights, BASINS_SEED_COSTS, (vxm_node *[]){heights, seeds, NULL}, &costs));
    VXM_TRY(add_flood(&w, FLOOD_STEPS, costs, BASINS_SEED_STEPS, (vxm_node *[]){costs, seeds, NULL}, &steps));
    VXM_TRY(add_basins(&w, BASINS_SOURCES, (vxm_node *[]){costs, seeds, steps, NULL}, &sources));
    VXM_TRY(add_flood(&w, FLOOD_LABELS, sources, BASINS_SEED_LABELS, (vxm_node *[]){costs, seeds, NULL}, &labels));
    return add_basins(&w, BASINS_LABELS, (vxm_node *[]){labels, NULL}, result);
}

static vxm_status build_watershed(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    return vxm_watershed(graph, image, args->inputs[1].node, vxm_arg_of(args, "mask")->node,
                         vxm_flood_connectivity(args, image), vxm_arg_of(args, "mask")->node != NULL, result);
}

const vxm_operation vxm_op_watershed = {
    .name = "watershed",
    .category = VXM_SEGMENTATION,
    .summary = "Flood an image from labelled seeds, lowest values first",
    .details =
        "Each voxel takes the label of the neighbour that the flood reaches first, as in scikit-image. Plateaus are "
        "shared by distance, and an exact tie goes to the lowest label. Voxels that are outside the mask, NaN, or "
        "cut off from every seed stay 0. The result is uint32. split does this with the distances "
        "in a mask.",
    .example = "watershed gradient.tif seeds.tif cells.tif --mask tissue.tif",
    .inputs =
        (const vxm_param[]){VXM_INPUT_IMAGE,
                            {"seeds", VXM_LABELS_VALUE, .help = "The labels that grow"},
                            {"mask", VXM_IMAGE_VALUE, "Flood only where this is not 0", .named = true, .usual = true},
                            {0}},
    .outputs = vxm_labels_output,
    .params = (const vxm_param[]){VXM_PARAM_CONNECTIVITY("6"), {0}},
    .revised = true,
    .build = build_watershed,
};

/* The operation grey-reconstruct: the first flood of a watershed, with every voxel as a seed. */
#include "ops/label/geodesic.h"

#include "ops/label/flood.h"
#include "ops/label/geodesic.cl"
#include "ops/voxel/calc.h"

VXM_DECLARE_KERNEL(geodesic);
static const vxm_kernel kernel = {VXM_KERNEL(geodesic, geodesic_params)};

static void specialise(const vxm_node *node, vxm_kernel *made, vxm_text *definitions)
{
    vxm_use_voxelwise_variant(made);
    vxm_add_text(definitions, "#define VXM_FIX_PARAMS fixed.phase = %d;\n",
                 ((const geodesic_params *)node->work.params)->phase);
}

static vxm_status add_phase(vxm_graph *graph, geodesic_params asked, vxm_node *const *inputs, const vxm_info *info,
                            vxm_node **node)
{
    geodesic_params *params;
    VXM_NEW(&graph->owner, params, 1);
    *params = asked;
    const vxm_work work = {"reconstruction", &kernel, params, .cost = 8, .specialise = specialise};
    return vxm_add_map(graph, &work, inputs, info, node);
}

static vxm_status reconstruct(vxm_graph *graph, vxm_node *marker, vxm_node *mask, int connectivity, uint32_t flip,
                              vxm_node **result)
{
    vxm_info keys = vxm_info_as(marker, VXM_UINT32, VXM_INTENSITIES);
    vxm_node *heights, *start, *costs;
    VXM_TRY(vxm_match_size(marker, mask, "the mask", &keys));
    vxm_info info = keys;
    info.type = mask->info.type;
    info.kind = mask->info.kind == marker->info.kind ? mask->info.kind : VXM_INTENSITIES;
    VXM_TRY(add_phase(graph, (geodesic_params){GEODESIC_HEIGHTS, flip}, (vxm_node *[]){mask, NULL}, &keys, &heights));
    VXM_TRY(add_phase(graph, (geodesic_params){GEODESIC_START, flip}, (vxm_node *[]){marker, heights, NULL}, &keys,
                      &start));
    VXM_TRY(vxm_add_flood(graph, (flood_params){.phase = FLOOD_COSTS, .connectivity = connectivity, .dense = true},
                          heights, start, &costs));
    return add_phase(graph, (geodesic_params){GEODESIC_VALUES, flip}, (vxm_node *[]){costs, NULL}, &info, result);
}

vxm_status vxm_grey_reconstruct(vxm_graph *graph, vxm_node *marker, vxm_node *mask, int connectivity, vxm_node **result)
{
    return reconstruct(graph, marker, mask, connectivity, UINT32_MAX, result);
}

static vxm_status build_grey_reconstruct(vxm_graph *graph, const vxm_args *args, vxm_node *marker, vxm_node **result)
{
    vxm_node *given[] = {marker, args->inputs[1].node}, *alike[] = {given[0], given[1]};
    for (int i = 0; i < 2 && given[0]->info.type != given[1]->info.type; i++)
        VXM_TRY(vxm_calc_of(graph, given[0], given[1], vxm_phrase_of("where(%d, b, a)", i), &alike[i]));
    return reconstruct(graph, alike[0], alike[1], vxm_flood_connectivity(args, marker),
                       vxm_arg_choice(args, "by") == 0 ? UINT32_MAX : 0, result);
}

const vxm_operation vxm_op_grey_reconstruct = {
    .name = "grey-reconstruct",
    .alias = "gray-reconstruct",
    .category = VXM_RANK_FILTERS,
    .summary = "Spread a marker's values as far as a second image lets them",
    .details = "Morphological reconstruction: the marker is dilated and cut down to the mask, again and again, until "
               "nothing changes. By erosion it is eroded, "
               "and raised to the mask. Of two masks, it keeps the objects that the marker touches. The result has the "
               "smallest type that holds both, and exact values. "
               "NaN in the mask stays, and lets nothing pass; NaN in the marker takes what reaches it.",
    .example = "grey-reconstruct lowered.tif in.tif out.tif",
    .inputs = (const vxm_param[]){{"marker", VXM_IMAGE_VALUE, .help = "The values that spread"},
                                  {"mask", VXM_IMAGE_VALUE, .help = "Their limit"},
                                  {0}},
    .outputs = vxm_image_output,
    .params = (const vxm_param[]){{"by", VXM_CHOICE, "Whether high or low values spread", "dilation",
                                   .choices = (const char *const[]){"dilation", "erosion", NULL}},
                                  VXM_PARAM_CONNECTIVITY("26"),
                                  {0}},
    .build = build_grey_reconstruct,
};

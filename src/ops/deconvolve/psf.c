/* The operation psf. */
#include "ops/deconvolve/psf.h"
#include "ops/operation.h"

#include <math.h>

#define NM_IN_UM 1e3
enum { LARGEST_SIDE = 4096 };

static vxm_status parse_design(vxm_runtime *runtime, const vxm_args *args, vxm_optics *optics)
{
    VXM_TRY(vxm_refuse_layers(runtime, args, (const char *const[]){"ni0", "ng", "ng0", "tg", "tg0", "ti0", NULL}));
    optics->index[VXM_DESIGN_IMMERSION] = vxm_arg_or(args, "ni0", optics->index[VXM_IMMERSION]);
    optics->index[VXM_DESIGN_COVER] = vxm_arg_of(args, "ng0")->value[0];
    optics->index[VXM_COVER] = vxm_arg_or(args, "ng", optics->index[VXM_DESIGN_COVER]);
    optics->thickness[VXM_IMMERSION] = vxm_arg_of(args, "ti0")->value[0] * NM_IN_UM;
    optics->thickness[VXM_DESIGN_IMMERSION] = -optics->thickness[VXM_IMMERSION];
    optics->thickness[VXM_DESIGN_COVER] = -vxm_arg_of(args, "tg0")->value[0] * NM_IN_UM;
    optics->thickness[VXM_COVER] = vxm_arg_or(args, "tg", vxm_arg_of(args, "tg0")->value[0]) * NM_IN_UM;
    return VXM_OK;
}

static vxm_status parse_grid(vxm_runtime *runtime, const vxm_args *args, vxm_info *info)
{
    const vxm_arg *size = vxm_arg_of(args, "size");
    vxm_numbers voxel;
    VXM_TRY(vxm_parse_triple(runtime, "voxel-size", vxm_arg_of(args, "voxel-size")->text, &voxel));
    *info = (vxm_info){.type = VXM_FLOAT32, .unit = voxel.unit[0], .size = {[VXM_C] = 1, 1}};
    for (int axis = 0; axis < 3; axis++) {
        if (voxel.value[axis] <= 0 || !voxel.unit[axis] != !info->unit)
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "voxel-size is '%s', but must be above zero, as in 130,130,300nm",
                            vxm_arg_of(args, "voxel-size")->text);
        info->size[axis] = size->given ? (int64_t)size->value[axis] : LARGEST_SIDE / 8;
        info->voxel_size[axis] =
            info->unit ? vxm_length_in(voxel.value[axis], voxel.unit[axis], info->unit) : voxel.value[axis];
    }
    return VXM_OK;
}

static vxm_status build_psf(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    (void)image;
    vxm_info info;
    vxm_optics_list *list;
    vxm_pattern all;
    vxm_buffer *buffer;
    VXM_NEW(&graph->owner, list, 1);
    VXM_TRY(parse_grid(graph->runtime, args, &info));
    VXM_TRY(vxm_parse_optics(graph->runtime, args, &info, list));
    const vxm_optics *widest = list->of;
    for (int i = 0; i < list->count; i++) {
        VXM_TRY(parse_design(graph->runtime, args, &list->of[i]));
        widest = list->of[i].wavelength > widest->wavelength ? &list->of[i] : widest;
    }
    if (!vxm_arg_of(args, "size")->given)
        vxm_psf_size(widest, (int64_t[]){info.size[0], info.size[1], info.size[2]}, info.size);
    info.size[VXM_C] = list->count;
    info.unit = VXM_MICROMETRE;
    for (int axis = 0; axis < 3; axis++)
        info.voxel_size[axis] = widest->voxel_size[axis] / NM_IN_UM;

    const int64_t *size = info.size;
    VXM_TRY(
        vxm_new_pattern(graph, &graph->owner, "the PSF", (int64_t[]){size[0], size[1], size[2] * list->count}, &all));
    for (int i = 0; i < list->count; i++) {
        const vxm_pattern one = {{size[0], size[1], size[2]},
                                 {size[0] / 2, size[1] / 2, size[2] / 2},
                                 vxm_pattern_at(&all, 0, 0, i * size[2])};
        VXM_TRY(vxm_compute_psf(graph->runtime, &list->of[i], &one));
    }
    VXM_NEW(&graph->owner, buffer, 1);
    buffer->data = all.values;
    const vxm_box whole = vxm_box_of(info.size);
    const vxm_store store = vxm_store_of_memory(buffer, VXM_FLOAT32, &whole);
    return vxm_add_source(graph, &info, &store, result);
}

const vxm_operation vxm_op_psf = {
    .name = "psf",
    .category = VXM_RESTORATION,
    .summary = "Compute a microscope's point spread function",
    .details = "born-wolf and gibson-lanni are models of a widefield microscope. The second adds the aberration of a "
               "sample, coverslip or immersion that is not what the objective "
               "was made for, and is centred on its best focus; z rises with the thickness of the immersion. gaussian "
               "curves at its peak as born-wolf does. confocal is the PSF of the excitation times that of the emission "
               "as seen through the pinhole, and two-photon is the square of the former. Each pixel is a mean over its "
               "area. The result is float32, with a "
               "channel for each wavelength that sums to 1 and has its centre at half the size, rounded down.",
    .example = "psf psf.tif --na 1.4 --wavelength 520 --ni 1.515 --voxel-size 100,100,250nm --size 65,65,33",
    .outputs = vxm_image_output,
    .params =
        (const vxm_param[]){
            VXM_PARAMS_OPTICS(true),
            {"voxel-size", VXM_TEXT, "Of the image that it is for, with a unit: 130,130,300nm", .required = true,
             .role = VXM_VOXEL_SIZE},
            {"size", VXM_INTEGERS, "Voxels along each axis; else enough to hold the haze", .least = 1,
             .most = LARGEST_SIDE, .role = VXM_RESULT_SIZE, .unit = "voxels"},
            VXM_PARAM_INDEX("ni0", "For gibson-lanni: the immersion's index by design, if not ni", NULL),
            VXM_PARAM_THICKNESS("ti0", "For gibson-lanni: the working distance, in um", "150"),
            VXM_PARAM_INDEX("ng", "For gibson-lanni: the coverslip's index, if not ng0", NULL),
            VXM_PARAM_INDEX("ng0", "For gibson-lanni: the coverslip's index by design", "1.515"),
            VXM_PARAM_THICKNESS("tg", "For gibson-lanni: the coverslip's thickness in um, if not tg0", NULL),
            VXM_PARAM_THICKNESS("tg0", "For gibson-lanni: the coverslip's thickness by design, in um", "170"),
            {0}},
    .effect = VXM_CREATES,
    .build = build_psf,
};

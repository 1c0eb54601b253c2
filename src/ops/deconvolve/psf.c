/* The optics as users state them, and the operation psf. */
#include "ops/deconvolve/psf.h"
#include "ops/operation.h"

#include <math.h>
#include <string.h>

#define NM_IN_UM 1e3
enum { LARGEST_SIDE = 4096 };

const char *const vxm_psf_model_names[] = {"born-wolf", "gibson-lanni", "gaussian", NULL};

/* A unit after only the last one applies to all. */
static vxm_status parse_wavelengths(vxm_runtime *runtime, const char *text, vxm_wavelengths *list)
{
    vxm_numbers items[VXM_MOST_PATTERNS];
    *list = (vxm_wavelengths){0};
    for (const char *item = text; item; item = strchr(item, ',') ? strchr(item, ',') + 1 : NULL) {
        if (list->count == VXM_MOST_PATTERNS)
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "there are more than the limit of %d wavelengths",
                            VXM_MOST_PATTERNS);
        VXM_TRY(vxm_parse_numbers(runtime, "wavelength", vxm_phrase_of("%.*s", (int)strcspn(item, ","), item).text,
                                  &items[list->count++]));
    }
    for (int i = 0; i < list->count; i++) {
        const vxm_unit unit = items[i].unit[0] ? items[i].unit[0] : items[list->count - 1].unit[0];
        list->of[i] = unit ? vxm_length_in(items[i].value[0], unit, VXM_NANOMETRE) : items[i].value[0];
        if (!(list->of[i] >= 100 && list->of[i] <= 5000))
            return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                            "wavelength is '%s', but each must be from 100 to 5000 nm, as in 461,520", text);
    }
    return VXM_OK;
}

/* Only one unit can put a pixel within a factor of 30 of the objective's resolution. A size of exactly 1 is what
 * programs write when they know none. */
static vxm_status infer_unit(vxm_runtime *runtime, const double size[3], double resolution, vxm_unit *unit)
{
    static const vxm_unit units[] = {VXM_NANOMETRE, VXM_MICROMETRE, VXM_MILLIMETRE, VXM_METRE};
    for (int i = 0; i < VXM_COUNT(units) && size[0] != 1; i++) {
        const double pixel = vxm_length_in(size[0], units[i], VXM_NANOMETRE);
        if (pixel < resolution / 30 || pixel > resolution * 30)
            continue;
        *unit = units[i];
        VXM_WARN(runtime, "the voxel size has no unit; taking it to be in %s, since no other suits these optics",
                 vxm_unit_names[*unit]);
        return VXM_OK;
    }
    return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                    "a PSF cannot be computed, since the pixel size of %g has no unit. State both, as in "
                    "--voxel-size 130,130,300nm",
                    size[0]);
}

static vxm_status take_voxel_size(vxm_runtime *runtime, const vxm_info *info, double wavelength, vxm_optics *optics)
{
    const double *size = info->voxel_size;
    vxm_unit unit = info->unit;
    if (size[0] <= 0 || size[1] <= 0 || (size[2] <= 0 && info->size[VXM_Z] > 1))
        return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                        "a PSF cannot be computed, since the image's voxel size is unknown. State it, as in "
                        "--voxel-size 130,130,300nm");
    if (!unit)
        VXM_TRY(infer_unit(runtime, size, wavelength / (2 * optics->aperture), &unit));
    for (int axis = 0; axis < 3; axis++) {
        optics->voxel_size[axis] = vxm_length_in(size[size[axis] > 0 ? axis : 0], unit, VXM_NANOMETRE);
        if (optics->voxel_size[axis] < 1 || (optics->voxel_size[axis] > 5e4 && info->size[axis] > 1))
            return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                            "the voxel size along %c is %g %s, but must be from 1 nm to 50 um for a PSF to be "
                            "computed. Correct it, as in --voxel-size 130,130,300nm",
                            "xyz"[axis], size[axis], vxm_unit_names[unit]);
    }
    return VXM_OK;
}

static vxm_status refuse_layers(vxm_runtime *runtime, const vxm_args *args, const char *const *names)
{
    for (; *names && vxm_arg_choice(args, "model") != VXM_GIBSON_LANNI; names++) {
        if (vxm_arg_of(args, *names)->given)
            return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                            "%s is only for the model gibson-lanni; add that, or leave it out", *names);
    }
    return VXM_OK;
}

vxm_status vxm_parse_optics(vxm_runtime *runtime, const vxm_args *args, const vxm_info *info, vxm_optics *optics,
                            vxm_wavelengths *wavelengths)
{
    const double immersion = vxm_arg_of(args, "ni")->value[0];
    *optics = (vxm_optics){(vxm_psf_model)vxm_arg_choice(args, "model"), vxm_arg_of(args, "na")->value[0],
                           .index = {vxm_arg_or(args, "ns", immersion), immersion, immersion, immersion, immersion},
                           .thickness[VXM_SAMPLE] = vxm_arg_of(args, "depth")->value[0] * NM_IN_UM};
    if (optics->aperture > immersion)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "na is %g, but cannot exceed ni, which is %g. Oil has about 1.515",
                        optics->aperture, immersion);
    VXM_TRY(refuse_layers(runtime, args, (const char *const[]){"ns", "depth", NULL}));
    VXM_TRY(parse_wavelengths(runtime, vxm_arg_of(args, "wavelength")->text, wavelengths));
    return take_voxel_size(runtime, info, wavelengths->of[0], optics);
}

static vxm_status parse_design(vxm_runtime *runtime, const vxm_args *args, vxm_optics *optics)
{
    VXM_TRY(refuse_layers(runtime, args, (const char *const[]){"ni0", "ng", "ng0", "tg", "tg0", "ti0", NULL}));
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
    vxm_optics optics;
    vxm_wavelengths wavelengths;
    vxm_pattern all;
    vxm_buffer *buffer;
    VXM_TRY(parse_grid(graph->runtime, args, &info));
    VXM_TRY(vxm_parse_optics(graph->runtime, args, &info, &optics, &wavelengths));
    VXM_TRY(parse_design(graph->runtime, args, &optics));
    for (int i = 0; i < wavelengths.count; i++)
        optics.wavelength = fmax(optics.wavelength, wavelengths.of[i]);
    if (!vxm_arg_of(args, "size")->given)
        vxm_psf_size(&optics, (int64_t[]){info.size[0], info.size[1], info.size[2]}, info.size);
    info.size[VXM_C] = wavelengths.count;
    info.unit = VXM_MICROMETRE;
    for (int axis = 0; axis < 3; axis++)
        info.voxel_size[axis] = optics.voxel_size[axis] / NM_IN_UM;

    const int64_t *size = info.size;
    VXM_TRY(vxm_new_pattern(graph, &graph->owner, "the PSF", (int64_t[]){size[0], size[1], size[2] * wavelengths.count},
                            &all));
    for (int i = 0; i < wavelengths.count; i++) {
        const vxm_pattern one = {{size[0], size[1], size[2]},
                                 {size[0] / 2, size[1] / 2, size[2] / 2},
                                 vxm_pattern_at(&all, 0, 0, i * size[2])};
        optics.wavelength = wavelengths.of[i];
        VXM_TRY(vxm_compute_psf(graph->runtime, &optics, &one));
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
    .details =
        "born-wolf and gibson-lanni are models of a widefield microscope, and do not suit confocal or light-sheet "
        "images. The second adds the aberration of a sample, coverslip or immersion that is not what the objective "
        "was made for, and is centred on its best focus; z rises with the thickness of the immersion. gaussian "
        "curves at its peak as born-wolf does. Each pixel is a mean over its area. The result is float32, with a "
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

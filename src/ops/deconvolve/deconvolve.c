/* deconvolve: its parameters, and a PSF and a method for each channel. */
#include "engine/graph/cast.h"
#include "ops/deconvolve/psf.h"
#include "ops/deconvolve/restoration.h"
#include "ops/filter/gaussian.h"
#include "ops/operation.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MOST_CURVE_VALUES = 1 << 18 }; /* in a report; later frames get no curve */

static const char *const method_names[] = {"rl", "rl-fast", "rl-tv", "rl-wb", "wiener", "gold", "van-cittert", NULL};
static const char *const optics_names[] = {"na",    "wavelength", "ni",         "model",   "ns",
                                           "depth", "psf-size",   "excitation", "pinhole", NULL};

typedef struct request {
    vxm_graph *graph;
    const vxm_args *args;
    vxm_recipe *recipe;
    bool several_channels;
    vxm_optics_list *optics;  /* empty beside a measured PSF */
    vxm_pattern psf, flipped; /* of the last channel, for those that share it */
    int64_t curves_each;
} request;

static vxm_status refuse_unused(vxm_runtime *runtime, const vxm_args *args, const vxm_recipe *recipe)
{
    const vxm_method method = recipe->method;
    const struct {
        const char *name;
        bool used;
    } params[] = {{"iterations", method != VXM_WIENER},
                  {"tolerance", method != VXM_WIENER},
                  {"lambda", method == VXM_RL_TV || method == VXM_WIENER || recipe->wiener_start},
                  {"alpha", method == VXM_RL_WB},
                  {"beta", method == VXM_RL_WB},
                  {"order", method == VXM_RL_WB},
                  {"wiener-start", method >= VXM_GOLD}};
    for (int i = 0; i < VXM_COUNT(params); i++) {
        if (!params[i].used && vxm_arg_of(args, params[i].name)->given)
            return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                            "the method %s takes no %s; 'voxmill help deconvolve' says which do", method_names[method],
                            params[i].name);
    }
    return VXM_OK;
}

static vxm_status parse_recipe(vxm_runtime *runtime, const vxm_args *args, vxm_recipe *recipe)
{
    static const int iterations[] = {[VXM_RL] = 100,   [VXM_RL_FAST] = 25, [VXM_RL_TV] = 100,     [VXM_RL_WB] = 2,
                                     [VXM_WIENER] = 0, [VXM_GOLD] = 10,    [VXM_VAN_CITTERT] = 10};
    const vxm_method method = (vxm_method)vxm_arg_choice(args, "method");
    *recipe = (vxm_recipe){method,
                           (int)vxm_arg_or(args, "iterations", iterations[method]),
                           vxm_arg_or(args, "tolerance", 0),
                           vxm_arg_or(args, "background", 0),
                           vxm_arg_or(args, "saturation", INFINITY),
                           vxm_arg_or(args, "lambda", method == VXM_RL_TV ? 0.002 : 0.001),
                           vxm_arg_or(args, "alpha", 0),
                           vxm_arg_or(args, "beta", 0),
                           vxm_arg_or(args, "order", 0),
                           vxm_arg_choice(args, "wiener-start")};
    return refuse_unused(runtime, args, recipe);
}

static vxm_status choose_psf(request *asked, const vxm_node *image)
{
    vxm_runtime *runtime = asked->graph->runtime;
    const vxm_node *measured = vxm_arg_of(asked->args, "psf")->node;
    for (int i = 0; optics_names[i]; i++) {
        const bool given = vxm_arg_of(asked->args, optics_names[i])->given;
        if (measured && given)
            return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                            "%s is for a PSF that is computed, but psf gives one; keep one of them", optics_names[i]);
    }
    if (measured)
        return vxm_check_patterns(image, "channels in the PSF", measured->info.size[VXM_C], false);
    VXM_TRY(vxm_parse_optics(runtime, asked->args, &image->info, asked->optics));
    const vxm_arg *wavelength = vxm_arg_of(asked->args, "wavelength");
    if (wavelength->given && !strchr(wavelength->text, ',') && image->info.size[VXM_C] > 1)
        VXM_WARN(runtime,
                 "%s has %" PRId64 " channels, and all take the one wavelength; give one for each, with commas between",
                 vxm_node_origin(image), image->info.size[VXM_C]);
    return vxm_check_patterns(image, "wavelengths", asked->optics->count, false);
}

static vxm_status compute_psf(request *asked, int64_t channel, const vxm_node *image)
{
    const vxm_arg *wanted = vxm_arg_of(asked->args, "psf-size");
    const vxm_optics *optics = &asked->optics->of[channel];
    int64_t size[VXM_AXES] = {[VXM_C] = 1, 1};
    vxm_psf_size(optics, image->info.size, size);
    for (int axis = 0; axis < 3 && wanted->given; axis++)
        size[axis] = image->info.size[axis] > 1 ? (int64_t)wanted->value[axis] : 1;
    VXM_TRY(vxm_new_pattern(asked->graph, &asked->graph->owner, "the PSF", size, &asked->psf));
    vxm_notify(asked->graph->runtime, VXM_NOTE, "using a %s%s PSF of %s for %g nm, on voxels of %g,%g,%g nm",
               optics->model >= VXM_GAUSSIAN_PSF ? "" : "widefield ", vxm_psf_model_names[optics->model],
               vxm_size_text(size).text, optics->wavelength, optics->voxel_size[0], optics->voxel_size[1],
               optics->voxel_size[2]);
    if (optics->model > VXM_GAUSSIAN_PSF)
        vxm_notify(asked->graph->runtime, VXM_NOTE, "its excitation is at %g nm%s", optics->excitation,
                   optics->pinhole > 0 && optics->model == VXM_CONFOCAL_PSF
                       ? vxm_phrase_of(", and its pinhole %.3g Airy units", optics->pinhole).text
                       : "");
    return vxm_compute_psf(asked->graph->runtime, optics, &asked->psf);
}

static vxm_status find_psf(request *asked, int64_t channel, const vxm_node *image)
{
    vxm_node *measured = vxm_arg_of(asked->args, "psf")->node;
    if (channel >= (measured ? measured->info.size[VXM_C] : asked->optics->count))
        return VXM_OK;
    VXM_TRY(measured ? vxm_prepare_psf(asked->graph, measured, channel, image, &asked->psf)
                     : compute_psf(asked, channel, image));
    VXM_TRY(vxm_copy_pattern(asked->graph, "the PSF", &asked->psf, &asked->flipped));
    vxm_flip_pattern(&asked->flipped);
    return VXM_OK;
}

static vxm_status give_curves(const request *asked, int64_t channel, vxm_restoration *r)
{
    vxm_graph *graph = asked->graph;
    const int64_t channels = r->info.size[VXM_C], length = asked->recipe->iterations;
    float *values;
    r->curves = graph->curves + graph->curve_count;
    r->curve_count = VXM_MIN(vxm_info_frames(&r->info), asked->curves_each * channels);
    graph->curve_count += r->curve_count;
    VXM_NEW(&graph->owner, values, r->curve_count * length + 1);
    for (int64_t i = 0; i < r->curve_count; i++)
        r->curves[i] = (vxm_curve){channel + i % channels, i / channels, .values = values + i * length};
    return VXM_OK;
}

static vxm_status build_channel(void *state, int64_t channel, vxm_node *image, vxm_node **result)
{
    request *asked = state;
    vxm_restoration *r;
    vxm_node *data;
    if (channel < asked->optics->count && asked->optics->passes[channel]) {
        VXM_WARN(asked->graph->runtime,
                 "channel %" PRId64 " is of transmitted light or states no emission, and stays as it is", channel);
        vxm_losses *none;
        VXM_NEW(&asked->graph->owner, none, 1);
        return vxm_add_cast(asked->graph, image, VXM_FLOAT32, none, result);
    }
    VXM_TRY(find_psf(asked, channel, image));
    VXM_NEW(&asked->graph->owner, r, 1);
    *r = (vxm_restoration){asked->graph,
                           asked->recipe,
                           image,
                           vxm_info_as(image, VXM_FLOAT32, VXM_INTENSITIES),
                           asked->several_channels && image->info.size[VXM_C] == 1 ? channel : -1,
                           asked->psf,
                           .flipped = asked->flipped};
    VXM_TRY(give_curves(asked, channel, r));
    VXM_TRY(vxm_begin_restoration(r));
    if (asked->recipe->method != VXM_WIENER)
        return asked->recipe->method >= VXM_GOLD ? vxm_agard(r, result) : vxm_lucy(r, result);
    VXM_TRY(vxm_add_filled_data(r, &data));
    return vxm_wiener(r, data, result);
}

static vxm_status build_deconvolve(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const int64_t channels = image->info.size[VXM_C];
    request asked = {graph, args, .several_channels = channels > 1};
    VXM_NEW(&graph->owner, asked.recipe, 1);
    VXM_NEW(&graph->owner, asked.optics, 1);
    VXM_TRY(parse_recipe(graph->runtime, args, asked.recipe));
    VXM_TRY(choose_psf(&asked, image));
    vxm_warn_of_labels(graph, image);
    if (asked.recipe->iterations)
        asked.curves_each =
            VXM_MIN(image->info.size[VXM_T], VXM_MAX(MOST_CURVE_VALUES / (asked.recipe->iterations + 8) / channels, 1));
    VXM_NEW(&graph->owner, graph->curves, asked.curves_each * channels + 1);
    return vxm_each_channel(graph, image, (int)channels, build_channel, &asked, result);
}

const vxm_operation vxm_op_deconvolve = {
    .name = "deconvolve",
    .category = VXM_RESTORATION,
    .summary = "Undo a microscope's blur, with a measured PSF or one computed from the optics",
    .details =
        "Give psf, or else whichever of na, wavelength and ni the file does not state. A measured PSF is scaled to a "
        "sum of 1, unwrapped if its peak "
        "lies in the corner as for an FFT, freed of a camera's offset, centred on its brightest "
        "voxel, and resampled if its voxel size is known to differ from the image's. NaN and saturated voxels count "
        "as not measured, and negative ones as 0. The result is float32; tilings and devices agree to about 1e-5. "
        "The page deconvolution.md of the manual compares the methods.",
    .example = "deconvolve in.tif out.tif --psf kernel.tif --iterations 20",
    .inputs =
        (const vxm_param[]){VXM_INPUT_IMAGE,
                            {"psf", VXM_IMAGE_VALUE, "A measured PSF, with one channel or one for each of the image's",
                             .named = true, .role = VXM_PATTERN, .usual = true},
                            {0}},
    .outputs = vxm_image_output,
    .params =
        (const vxm_param[]){
            {"method", VXM_CHOICE,
             "Richardson-Lucy: plain, accelerated, with total variation or with a Wiener-Butterworth back-projector; "
             "or a Wiener filter; or Agard's scheme",
             "rl-fast", .choices = method_names},
            {"iterations", VXM_INTEGER,
             "At most; else 25 for rl-fast, 100 for rl and rl-tv, 2 for rl-wb, and 10 for gold and van-cittert",
             .least = 1, .most = 100000},
            {"tolerance", VXM_NUMBER, "Stop when an iteration changes the fit by less than this share of it",
             .most = 1},
            {"background", VXM_NUMBER, "The camera's offset, which is subtracted", "0", .least = -1e20, .most = 1e20},
            {"saturation", VXM_NUMBER, .help = "Values from this on count as not measured"},
            {"lambda", VXM_NUMBER,
             "The regularisation of rl-tv (else 0.002), or of wiener and wiener-start (else 0.001)", .least = 1e-12,
             .most = 1, .alias = "regularization"},
            {"alpha", VXM_NUMBER, "For rl-wb: the regularisation of its Wiener filter", "0.005", .least = 1e-12,
             .most = 1},
            {"beta", VXM_NUMBER, "For rl-wb: its gain at the cut-off", "0.005", .least = 1e-12, .most = 1},
            {"order", VXM_INTEGER, "For rl-wb: the steepness of its Butterworth filter", "10", .least = 1, .most = 50},
            {"wiener-start", VXM_SWITCH, "For gold and van-cittert: begin with a Wiener correction",
             .default_value = "no"},
            VXM_PARAMS_OPTICS(false),
            {"psf-size", VXM_INTEGERS, "Voxels of a computed PSF along each axis; else enough to hold the haze",
             .least = 1, .most = 4096, .unit = "voxels"},
            {0}},
    .revised = true,
    .build = build_deconvolve,
};

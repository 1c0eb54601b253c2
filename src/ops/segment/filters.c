/* Each named feature as a few steps, and the operation feature. */
#include "ops/segment/filters.h"

#include "ops/filter/derivatives.h"
#include "ops/filter/tv_denoise.h"
#include "ops/rank/filters.h"
#include "ops/segment/bank.h"
#include "ops/structure/eigen.cl"
#include "ops/structure/tensors.h"
#include "ops/voxel/calc.h"

#include <math.h>

#define DOG_RATIO 1.6
enum { MOST_SCALES = 16, BORDER = VXM_BORDER_MIRROR };

const char *const vxm_filter_names[] = {"local-centring",
                                        "local-normalisation",
                                        "local-gradient",
                                        "gaussian-normalisation",
                                        "gaussian-gradient",
                                        "hessian-determinant",
                                        "structure-determinant",
                                        "gaussian",
                                        "dog",
                                        "log",
                                        "frangi",
                                        "rectifier",
                                        NULL};

typedef struct making {
    vxm_graph *graph;
    const vxm_filter *filter;
    vxm_node *image;
    int dimensions;
    double largest; /* of the sigmas */
} making;

static vxm_status blur(const making *m, vxm_node *image, double factor, vxm_node **result)
{
    const double *sigma = m->filter->sigma;
    return vxm_gaussian(m->graph, image, (double[]){factor * sigma[0], factor * sigma[1], factor * sigma[2]}, NULL,
                        BORDER, result);
}

static vxm_neighbourhood box_of(const making *m)
{
    vxm_neighbourhood box = {.border = BORDER};
    for (int axis = 0; axis < 3; axis++)
        box.radius[axis] = (int)(m->filter->sigma[axis] + 0.5);
    return box;
}

static vxm_status combine(const making *m, const char *formula, vxm_node *const inputs[VXM_MAX_INPUTS],
                          vxm_node **result)
{
    return vxm_calc(m->graph, vxm_filter_names[m->filter->which], formula, inputs, result);
}

static vxm_status differences(const making *m, vxm_node *image, vxm_node *slopes[VXM_MAX_INPUTS])
{
    const vxm_differencing how = vxm_central_differencing(image, BORDER);
    return vxm_derivatives(m->graph, image, &how, VXM_Z, slopes, &(int){0});
}

static vxm_status length_of(const making *m, vxm_node *const slopes[VXM_MAX_INPUTS], vxm_node **result)
{
    return combine(m, m->dimensions == 3 ? "hypot(a, b, c)" : "hypot(a, b)", slopes, result);
}

static vxm_status hessian_of(const making *m, vxm_tensor *hessian)
{
    vxm_node *smooth;
    VXM_TRY(blur(m, m->image, 1, &smooth));
    VXM_TRY(vxm_calc_of(m->graph, smooth, NULL, vxm_phrase_of("a * %.9g", fmax(m->largest * m->largest, 1)), &smooth));
    return vxm_hessian(m->graph, smooth, (double[3]){0}, NULL, BORDER, hessian);
}

/* `degree` is that of the entries in the intensity. */
static vxm_status determinant_of(const making *m, const vxm_tensor *tensor, int sign, int degree, vxm_node **result)
{
    const char *formula =
        m->dimensions == 3 ? "a * (c * f - e * e) - b * (b * f - e * d) + d * (b * e - c * d)" : "a * c - b * b";
    VXM_TRY(combine(m, vxm_phrase_of("%d * (%s)", sign, formula).text, tensor->entries, result));
    if (!m->filter->rooted)
        return VXM_OK;
    return vxm_calc_of(m->graph, *result, NULL,
                       vxm_phrase_of("where(a < 0, -1, 1) * abs(a) ** (1 / %d)", degree * m->dimensions), result);
}

static vxm_status local_centring(const making *m, vxm_node **result)
{
    VXM_TRY(vxm_mean(m->graph, m->image, box_of(m), result));
    return combine(m, "a - b", (vxm_node *[VXM_MAX_INPUTS]){m->image, *result}, result);
}

static vxm_status normalise(const making *m, vxm_node *centred, vxm_node *variance, vxm_node **result)
{
    return combine(m, "where(b > 1e-10, a / sqrt(b), 0)", (vxm_node *[VXM_MAX_INPUTS]){centred, variance}, result);
}

static vxm_status local_normalisation(const making *m, vxm_node **result)
{
    vxm_node *variance;
    VXM_TRY(local_centring(m, result));
    VXM_TRY(vxm_variance(m->graph, m->image, box_of(m), &variance));
    return normalise(m, *result, variance, result);
}

static vxm_status local_gradient(const making *m, vxm_node **result)
{
    vxm_node *slopes[VXM_MAX_INPUTS] = {0};
    VXM_TRY(differences(m, m->image, slopes));
    VXM_TRY(length_of(m, slopes, result));
    return vxm_mean(m->graph, *result, box_of(m), result);
}

static vxm_status gaussian_normalisation(const making *m, vxm_node **result)
{
    vxm_node *centred, *variance;
    VXM_TRY(blur(m, m->image, 1, &centred));
    VXM_TRY(combine(m, "a - b", (vxm_node *[VXM_MAX_INPUTS]){m->image, centred}, &centred));
    VXM_TRY(combine(m, "a * a", (vxm_node *[VXM_MAX_INPUTS]){centred}, &variance));
    VXM_TRY(blur(m, variance, 1, &variance));
    return normalise(m, centred, variance, result);
}

static vxm_status gaussian_gradient(const making *m, vxm_node **result)
{
    vxm_node *slopes[VXM_MAX_INPUTS] = {0};
    for (int axis = 0; axis < (m->dimensions == 3 ? 3 : 2); axis++) {
        double sigma[] = {m->filter->sigma[0], m->filter->sigma[1], m->filter->sigma[2]};
        int order[3] = {0};
        sigma[axis] = fmax(3 * sigma[axis], 0.5);
        order[axis] = 1;
        VXM_TRY(vxm_gaussian(m->graph, m->image, sigma, order, BORDER, &slopes[axis]));
    }
    return length_of(m, slopes, result);
}

static vxm_status hessian_determinant(const making *m, vxm_node **result)
{
    vxm_tensor hessian;
    VXM_TRY(hessian_of(m, &hessian));
    return determinant_of(m, &hessian, m->filter->dark || m->dimensions == 2 ? 1 : -1, 1, result);
}

static vxm_status structure_determinant(const making *m, vxm_node **result)
{
    vxm_node *slopes[VXM_MAX_INPUTS] = {0};
    vxm_tensor tensor = {0};
    VXM_TRY(differences(m, m->image, slopes));
    for (int row = 0; row < m->dimensions; row++) {
        for (int column = 0; column <= row; column++) {
            vxm_node **entry = &tensor.entries[tensor.count++];
            VXM_TRY(combine(m, "a * b", (vxm_node *[VXM_MAX_INPUTS]){slopes[row], slopes[column]}, entry));
            VXM_TRY(blur(m, *entry, 1, entry));
        }
    }
    return determinant_of(m, &tensor, 1, 2, result);
}

static vxm_status gaussian(const making *m, vxm_node **result)
{
    return blur(m, m->image, 1, result);
}

static vxm_status dog(const making *m, vxm_node **result)
{
    vxm_node *wider;
    VXM_TRY(blur(m, m->image, 1, result));
    VXM_TRY(blur(m, m->image, DOG_RATIO, &wider));
    return vxm_calc_of(m->graph, *result, wider,
                       vxm_phrase_of("%.9g * (a - b)", m->filter->dark ? -m->largest : m->largest), result);
}

static vxm_status laplacian(const making *m, vxm_node **result)
{
    vxm_tensor hessian;
    VXM_TRY(hessian_of(m, &hessian));
    const vxm_phrase formula =
        vxm_phrase_of("%s(a + b%s)", m->filter->dark ? "" : "-", m->dimensions == 3 ? " + c" : "");
    return combine(m, formula.text,
                   (vxm_node *[VXM_MAX_INPUTS]){hessian.entries[0], hessian.entries[2], hessian.entries[5]}, result);
}

/* With alpha = beta = 0.5 and gamma = 0.1. */
static vxm_status frangi(const making *m, vxm_node **result)
{
    static const eigen_table tables[] = {{-1, 2, 2, 10}, {1, 2, 2, 10}};
    const vxm_work work = {"vesselness", .constants = {sizeof *tables, .data = &tables[m->filter->dark]}};
    vxm_tensor hessian;
    VXM_TRY(hessian_of(m, &hessian));
    return vxm_add_eigen(m->graph, work, &hessian, EIGEN_VESSELNESS, result);
}

static vxm_status rectifier(const making *m, vxm_node **result)
{
    VXM_TRY(blur(m, m->image, 1, result));
    vxm_phrase centred = vxm_phrase_of(m->filter->dark ? "b - a" : "a - b");
    if (m->filter->noise > 0)
        vxm_append(centred.text, sizeof centred.text, " + %.9g * normal()", m->filter->noise);
    VXM_TRY(combine(m, centred.text, (vxm_node *[VXM_MAX_INPUTS]){m->image, *result}, result));
    const vxm_phrase formula =
        m->filter->leak > 0 ? vxm_phrase_of("max(a, %.9g * a)", m->filter->leak) : vxm_phrase_of("max(a, 0)");
    return combine(m, formula.text, (vxm_node *[VXM_MAX_INPUTS]){*result}, result);
}

vxm_status vxm_add_filter(vxm_graph *graph, const vxm_filter *filter, vxm_node *image, vxm_node **result)
{
    static vxm_status (*const makers[VXM_FILTER_COUNT])(const making *, vxm_node **) = {local_centring,
                                                                                        local_normalisation,
                                                                                        local_gradient,
                                                                                        gaussian_normalisation,
                                                                                        gaussian_gradient,
                                                                                        hessian_determinant,
                                                                                        structure_determinant,
                                                                                        gaussian,
                                                                                        dog,
                                                                                        laplacian,
                                                                                        frangi,
                                                                                        rectifier};
    const double largest = fmax(fmax(filter->sigma[0], filter->sigma[1]), filter->sigma[2]);
    return makers[filter->which](&(making){graph, filter, image, image->info.size[VXM_Z] > 1 ? 3 : 2, largest}, result);
}

vxm_status vxm_parse_sigmas(vxm_runtime *runtime, const char *text, const vxm_info *info, int most, double (*sigmas)[3],
                            int *count)
{
    vxm_filter_scale scales[MOST_SCALES];
    double closeness[3];
    VXM_TRY(vxm_parse_scales(runtime, "scales", text, info, most, scales, count));
    vxm_closeness(info, closeness);
    for (int i = 0; i < *count; i++) {
        for (int axis = 0; axis < 3; axis++)
            sigmas[i][axis] = scales[i].sigma[axis] * (scales[i].physical ? closeness[axis] > 0 : closeness[axis]);
    }
    return VXM_OK;
}

static vxm_status build_feature(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const vxm_arg *range = vxm_arg_of(args, "range");
    double sigmas[MOST_SCALES][3], (*given)[2];
    int count;
    vxm_scaling *scaling;
    vxm_node *whole, *levelled, *next;
    VXM_TRY(
        vxm_parse_sigmas(graph->runtime, vxm_arg_of(args, "scales")->text, &image->info, MOST_SCALES, sigmas, &count));
    VXM_NEW(&graph->owner, scaling, 1);
    VXM_NEW(&graph->owner, given, 1);
    memcpy(given, range->value, sizeof *given);
    *scaling = (vxm_scaling){.fixed = range->given ? (const double(*)[2])given : NULL, .period = 1};
    VXM_TRY(vxm_whole_frames(graph, image, &whole));
    VXM_TRY(vxm_add_scaling(graph, image, whole, scaling));
    VXM_TRY(vxm_add_levelled(graph, image, scaling, LEVELLED_PLAIN, &levelled));
    for (int i = 0; i < count; i++) {
        const vxm_filter filter = {vxm_arg_choice(args, "name"), sigmas[i], .dark = vxm_arg_choice(args, "objects"),
                                   .leak = vxm_arg_or(args, "leak", 0), vxm_arg_or(args, "noise", 0)};
        VXM_TRY(vxm_add_filter(graph, &filter, levelled, i ? &next : result));
        VXM_TRY(i ? vxm_calc_of(graph, *result, next, vxm_phrase_of("max(a, b)"), result) : VXM_OK);
    }
    return VXM_OK;
}

const vxm_operation vxm_op_feature = {
    .name = "feature",
    .category = VXM_LEARNING,
    .summary = "Compute one of SuRVoS's features, at one scale or as the greatest over several",
    .details =
        "I is the image scaled from 0 to 1, with NaN as 0. For a scale s, G is a Gaussian of that sigma and M a box "
        "mean "
        "of that radius; borders are mirrored. local-centring is I - M(I), and local-normalisation that over the "
        "deviation in the box. local-gradient is M of the gradient's length. gaussian-normalisation is d / "
        "sqrt(G(d^2)), "
        "with d = I - G(I), and rectifier is max(d, 0). gaussian-gradient has 3 s along each derivative's own axis. H "
        "is "
        "the central differences of G(I), taken twice, times s^2 if s > 1. From it come hessian-determinant; log, its "
        "trace; and frangi, with gamma 0.1. structure-determinant is that of G of the gradient's products. dog is s "
        "times G at s less G at 1.6 s. Signs are such that the objects are high. The result is float32, and unlike in "
        "SuRVoS it is not made z-scores, which normalize does.",
    .example = "feature tomogram.tif blobs.tif --name log --scales 2,3,4",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params =
        (const vxm_param[]){
            {"name", VXM_CHOICE, "The feature", .required = true, .choices = vxm_filter_names},
            {"scales", VXM_TEXT, "Up to 16, in a voxel's finest side or with a unit: 5,10,20nm", .default_value = "2",
             .unit = "voxels"},
            {"objects", VXM_CHOICE, "What hessian-determinant, dog, log, frangi and rectifier answer to", "bright",
             .choices = (const char *const[]){"bright", "dark", NULL}},
            {"leak", VXM_NUMBER, "For rectifier: negative values are multiplied by this", "0", .most = 1},
            {"noise", VXM_NUMBER, "For rectifier: the deviation of normal noise that is added first", "0",
             .most = 1000},
            {"range", VXM_INTERVAL, .help = VXM_RANGE_HELP},
            {0}},
    .effect = VXM_DERIVES,
    .build = build_feature,
};

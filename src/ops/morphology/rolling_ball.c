/* The operation rolling-ball (Sternberg 1983): an opening by the top of a ball. */
#include "ops/morphology/ball.cl"
#include "ops/rank/filters.h"
#include "ops/voxel/calc.h"

#include <math.h>

enum { IMAGEJ, EXACT };
enum { LARGEST_EXACT = 500 };

static vxm_cpu_needs cpu_needs(const void *params)
{
    const int64_t side = ((const ball_params *)params)->side;
    return (vxm_cpu_needs){{BALL_PIECE_WIDTH, BALL_PIECE_HEIGHT, 1},
                           (BALL_PIECE_WIDTH + side) * (BALL_PIECE_HEIGHT + side) * (int64_t)sizeof(float)};
}

VXM_DECLARE_KERNEL(ball);
static const vxm_kernel kernel = {VXM_KERNEL(ball, ball_params), cpu_needs, .takes_epilogue = true};

static vxm_box need(const vxm_node *node, int input, const vxm_box *box)
{
    const ball_params *params = node->work.params;
    vxm_box from = *box;
    for (int axis = VXM_X; axis <= VXM_Y; axis++) {
        const int64_t step = params->phase == BALL_SHRINK ? params->side : 1;
        from.first[axis] = box->first[axis] * step + params->offset;
        from.end[axis] = (box->end[axis] - 1) * step + params->offset + params->side;
        if (params->phase == BALL_ENLARGE) {
            from.first[axis] =
                ball_block((int)box->first[axis], params->side, (int)node->inputs[input]->info.size[axis]);
            from.end[axis] = from.first[axis] + vxm_divide_up(vxm_side(box, axis), params->side) + 2;
        }
    }
    return from;
}

static void specialise(const vxm_node *node, vxm_kernel *made, vxm_text *definitions)
{
    (void)node, (void)definitions;
    made->gpu_name = "ball_typed";
}

typedef struct ball {
    int shrink, half; /* the side of a block; and of the ball's square, from its middle */
    float *heights;   /* -inf where the ball is not */
} ball;

/* ImageJ shrinks the image and the ball, and keeps only a square from the ball's top. */
static vxm_status make_ball(vxm_graph *graph, double radius, int method, ball *made)
{
    static const int trimmed_percent[] = {24, 24, 32, 40};
    const int size = (radius > 10) + (radius > 30) + (radius > 100);
    *made = (ball){1, .half = (int)radius};
    if (method == IMAGEJ) {
        made->shrink = 1 << size;
        radius = fmax(radius / made->shrink, 1);
        made->half = (int)floor(radius - floor(trimmed_percent[size] * radius / 100) + 0.5);
    }
    const int side = 2 * made->half + 1;
    VXM_NEW(&graph->owner, made->heights, (int64_t)side * side);
    for (int i = 0; i < side * side; i++) {
        const int x = i % side - made->half, y = i / side - made->half;
        const double square = radius * radius - x * x - y * y;
        made->heights[i] = square >= 0 ? (float)sqrt(square) : method == IMAGEJ ? 0 : -INFINITY;
    }
    return VXM_OK;
}

static vxm_status add_phase(vxm_graph *graph, ball_params asked, const float *heights, const vxm_info *info,
                            vxm_node **image)
{
    ball_params *params;
    const int64_t square = (int64_t)asked.side * asked.side;
    VXM_NEW(&graph->owner, params, 1);
    *params = asked;
    const vxm_work work = {"rolling-ball",
                           &kernel,
                           params,
                           .cost = 20 + 3.0 * (double)(asked.phase == BALL_ENLARGE ? 4 : square),
                           .specialise = specialise,
                           .reads.need = need,
                           .constants = {heights ? square * (int64_t)sizeof *heights : 0, .data = heights}};
    return vxm_add_map(graph, &work, (vxm_node *[]){*image, NULL}, info, image);
}

/* The ball's centre may lie outside the image, so the erosion is larger than that. */
static vxm_status roll_under(vxm_graph *graph, const ball *b, vxm_node **image)
{
    const vxm_info whole = (*image)->info;
    vxm_info small = whole, centres = whole;
    for (int axis = VXM_X; axis <= VXM_Y; axis++) {
        small.size[axis] = vxm_divide_up(whole.size[axis], b->shrink);
        centres.size[axis] = small.size[axis] + 2 * (int64_t)b->half;
    }
    if (b->shrink > 1)
        VXM_TRY(add_phase(graph, (ball_params){BALL_SHRINK, b->shrink, 0, 1}, NULL, &small, image));
    VXM_TRY(add_phase(graph, (ball_params){BALL_ROLL, 2 * b->half + 1, -2 * b->half, 1}, b->heights, &centres, image));
    VXM_TRY(add_phase(graph, (ball_params){BALL_ROLL, 2 * b->half + 1, 0, -1}, b->heights, &small, image));
    return b->shrink > 1 ? add_phase(graph, (ball_params){BALL_ENLARGE, b->shrink, 0, 1}, NULL, &whole, image) : VXM_OK;
}

static vxm_status build_rolling_ball(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const double radius = vxm_arg_of(args, "radius")->value[VXM_X];
    const int method = vxm_arg_choice(args, "method");
    const bool light = vxm_arg_choice(args, "light-background");
    const vxm_type type = image->info.type;
    vxm_node *background;
    ball b;
    if (fabs(radius - vxm_arg_of(args, "radius")->value[VXM_Y]) > 0.01 * radius || radius <= 0 ||
        (method == EXACT && radius > LARGEST_EXACT))
        return VXM_FAIL(
            graph->runtime, VXM_ERROR_USAGE,
            "--radius is %s, but must be above 0, alike along x and y, and for the method exact at most %d voxels",
            vxm_arg_of(args, "radius")->text, LARGEST_EXACT);
    VXM_TRY(make_ball(graph, radius, method, &b));
    VXM_TRY(vxm_calc_of(graph, image, NULL, vxm_phrase_of("float32(a) * %d", light ? -1 : 1), &background));
    if (method == IMAGEJ)
        VXM_TRY(vxm_mean(graph, background, (vxm_neighbourhood){{1, 1, 0}, .border = VXM_BORDER_NEAREST}, &background));
    VXM_TRY(roll_under(graph, &b, &background));
    if (light)
        VXM_TRY(vxm_calc_of(graph, background, NULL, vxm_phrase_of("-a"), &background));
    graph->state = background;
    if (type != VXM_UINT8 && type != VXM_UINT16)
        return vxm_calc_of(graph, image, background, vxm_phrase_of("a - b"), result);
    const double white = light ? (double)vxm_largest_integer(type) : 0;
    return vxm_calc_of(graph, image, background,
                       vxm_phrase_of("%s(floor(a - b + %.1f))", vxm_type_names[type], white + 0.5), result);
}

const vxm_operation vxm_op_rolling_ball = {
    .name = "rolling-ball",
    .category = VXM_RANK_FILTERS,
    .summary = "Subtract the background that a ball traces as it rolls under each plane",
    .details = "The radius should exceed that of the largest object. A grey level counts as long as a voxel, so the "
               "scale of the values matters. The method imagej is its Subtract "
               "Background: the ball rolls under a 3x3 mean, and above radius 10 under a shrunken copy. The method "
               "exact is the opening by the whole ball, whose time grows with the "
               "radius squared; scikit-image follows the ball's centre instead, and so subtracts less. uint8 and "
               "uint16 keep their type, and are rounded and clipped; a light background then "
               "becomes the type's white. Any other gives float32, with the background at 0.",
    .example = "rolling-ball in.tif out.tif --radius 50",
    .inputs = vxm_image_input,
    .outputs = (const vxm_param[]){{"image", VXM_IMAGE_VALUE, .help = "The image less its background"},
                                   {"background", VXM_IMAGE_VALUE, .help = "The background, as float32"},
                                   {0}},
    .params = (const vxm_param[]){{"radius", VXM_LENGTHS, "Of the ball", .required = true, .most = 4000, .shortest = 1},
                                  {"method", VXM_CHOICE, "How the ball rolls", "imagej",
                                   .choices = (const char *const[]){"imagej", "exact", NULL}},
                                  {"light-background", VXM_SWITCH, "The objects are dark, and the ball rolls on top",
                                   .default_value = "no"},
                                  {0}},
    .build = build_rolling_ball,
    .build_output = vxm_state_as_output,
};

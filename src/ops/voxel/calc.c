/* The operation calc: an expression's terms become the steps that its kernel interprets, or a formula that a GPU
 * compiles. */
#include "ops/voxel/calc.h"
#include "ops/operation.h"

#include "base/random.h"
#include "engine/graph/tile_context.h"
#include "ops/geometry/match.h"
#include "ops/voxel/terms.h"

#include <string.h>

enum { MOST_COMPILED_STEPS = 96 }; /* more would take a driver many seconds */

static vxm_cpu_needs cpu_needs(const void *params)
{
    (void)params;
    return (vxm_cpu_needs){{4096, 256, 1},
                           (int64_t)sizeof(uint32_t) * (1 + CALC_REGISTERS + CALC_KEPT_CONSTANTS) * CALC_BLOCK};
}

static vxm_cpu_needs exact_cpu_needs(const void *params)
{
    (void)params;
    return (vxm_cpu_needs){{4096, 256, 1}, (int64_t)sizeof(int64_t) * (1 + CALC_REGISTERS) * CALC_BLOCK};
}

VXM_DECLARE_KERNEL(calc);
VXM_DECLARE_KERNEL(exact);
static const vxm_kernel exact_kernel = {VXM_KERNEL(exact, calc_params), exact_cpu_needs};
static const vxm_kernel calc_kernel = {VXM_KERNEL(calc, calc_params), cpu_needs};

typedef struct program {
    calc_step *steps;
    calc_params params;
    double cost;
    int constant_count;
    bool reads[VXM_MAX_INPUTS]; /* by the kernel's numbers */
    bool has_longs, varies;     /* from frame to frame */
    uint64_t seed;
    uint32_t found; /* by the kernel `exact` */
} program;

/* Leaves the term's value in register `to`, and uses none below it. No deeper than VXM_MOST_STEPS. */
static void emit(program *made, const vxm_term *term, uint8_t to) /* NOLINT(misc-no-recursion) */
{
    calc_step step = {term->code, term->word, to, {to, to, to}};
    bool done[3] = {false};
    for (int held = 0; held < term->count; held++) {
        int next = -1;
        for (int i = 0; i < term->count; i++)
            next = !done[i] && (next < 0 || term->of[i]->registers > term->of[next]->registers) ? i : next;
        done[next] = true;
        step.of[next] = (uint8_t)(to + held);
        emit(made, term->of[next], step.of[next]);
    }
    if (term->code == CALC_INPUT)
        made->reads[term->word] = true;
    made->constant_count += term->code == CALC_CONSTANT || term->code == CALC_OF_FRAME;
    made->varies |= term->code == CALC_OF_FRAME;
    const bool is_long = term->code >= CALC_LONG_OF_SIGNED;
    made->has_longs |= is_long;
    made->cost += is_long ? 20 : term->code >= CALC_EXP ? 60 : 6;
    made->steps[made->params.steps++] = step;
}

/* The kernel's inputs are those that are present, in their order. */
static vxm_status compile(vxm_graph *graph, vxm_owner *owner, const char *formula, vxm_node *const *inputs,
                          vxm_info *info, program *made)
{
    vxm_vocabulary vocabulary = {"expr", vxm_voxel_variables,
                                 "The inputs are a to f; 'voxmill help calc' lists the coordinates and the functions.",
                                 .has_noise = true};
    const vxm_term *leaves[VXM_MAX_INPUTS] = {0}, *root;
    vxm_syntax syntax;
    vxm_terms terms = {0};
    for (int input = 0; input < VXM_MAX_INPUTS; input++)
        vocabulary.absent |= (unsigned)!inputs[input] << input;
    VXM_TRY(vxm_parse_expression(owner, formula, &vocabulary, &syntax));
    VXM_NEW(owner, terms.next, VXM_TERMS_PER_SYMBOL * (syntax.count + 1));
    for (int input = 0, count = 0; input < VXM_MAX_INPUTS; input++)
        leaves[input] = inputs[input] ? vxm_input_term(&terms, count++, &inputs[input]->info) : NULL;
    VXM_TRY(vxm_term_of_syntax(owner, &terms, &syntax, leaves, info->size, &root));
    root = vxm_result_term(&terms, root, info);
    if (root->steps > VXM_MOST_STEPS)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "expr takes more than the limit of %d operations. Split it into two steps", VXM_MOST_STEPS);
    VXM_NEW(&graph->owner, made->steps, root->steps);
    emit(made, root, 0);
    return VXM_OK;
}

static void write_formula(const vxm_node *node, vxm_text *text)
{
    const program *made = node->work.state;
    int constants = 0;
    vxm_add_text(text, "uint32_t r[CALC_REGISTERS] = {0};\n");
    for (const calc_step *step = made->steps; step < made->steps + made->params.steps; step++) {
        vxm_add_text(text, "r[%d] = ", step->to);
        if (step->code == CALC_INPUT)
            vxm_add_text(text, "calc_register(in[%d], types[%d]);\n", (int)step->word, (int)step->word);
        else if (step->code == CALC_POSITION)
            vxm_add_text(text, "(uint32_t)%c;\n", "xyz"[step->word]);
        else if (step->code == CALC_CONSTANT || step->code == CALC_OF_FRAME)
            vxm_add_text(text, "constants[%d];\n", constants++);
        else
            vxm_add_text(text, "calc_apply(%d, r[%d], r[%d], r[%d], %d);\n", step->code, step->of[0], step->of[1],
                         step->of[2], (int)step->word);
    }
    vxm_add_text(text, "word = calc_result(r[0], type);");
}

static calc_step step_in_frame(const vxm_node *node, int64_t frame, calc_step step)
{
    const program *made = node->work.state;
    const uint64_t channel = (uint64_t)(frame % node->info.size[VXM_C]),
                   time = (uint64_t)(frame / node->info.size[VXM_C]);
    if (step.code != CALC_OF_FRAME)
        return step;
    const uint64_t key =
        vxm_scramble(vxm_scramble(vxm_scramble(made->seed + VXM_RANDOM_STEP) + (time << 32 | channel)) + step.word);
    step.code = CALC_CONSTANT;
    step.word = (uint32_t)(step.word == VXM_FRAME_CHANNEL ? channel : step.word == VXM_FRAME_TIME ? time : key);
    return step;
}

static void fill_steps(const vxm_node *node, int64_t frame, void *steps)
{
    const program *made = node->work.state;
    for (int i = 0; i < made->params.steps; i++)
        ((calc_step *)steps)[i] = step_in_frame(node, frame, made->steps[i]);
}

static void fill_constants(const vxm_node *node, int64_t frame, void *constants)
{
    const program *made = node->work.state;
    uint32_t *next = constants;
    for (int i = 0; i < made->params.steps; i++) {
        const calc_step step = step_in_frame(node, frame, made->steps[i]);
        if (step.code == CALC_CONSTANT)
            *next++ = step.word;
    }
}

static int64_t one_word(const vxm_node *node, const vxm_box *box)
{
    (void)node, (void)box;
    return 1;
}

static vxm_status compute_exactly(vxm_tile_context *context)
{
    const vxm_node *node = context->node;
    program *made = node->work.state;
    uint32_t found = 0;
    VXM_TRY(vxm_send(context, 0, 1, &found));
    VXM_TRY(vxm_launch_voxels(context, &made->params, made->cost));
    VXM_TRY(vxm_fetch(context, 0, 1, &found));
    made->found |= found;
    if (found & CALC_ROUNDED_LABEL)
        return VXM_FAIL(context->runtime, VXM_ERROR_INPUT,
                        "%s would turn labels of %s above 16777216 into float32, which merges them. Use only whole "
                        "numbers, as in a // 2 or where(b > 0, a, 0); or put relabel first",
                        node->work.name, vxm_node_origin(node));
    if (found & CALC_OVERFLOW)
        return VXM_FAIL(context->runtime, VXM_ERROR_INPUT,
                        "%s makes integers from %s that do not fit %s. For labels, put relabel first; or for float32, "
                        "divide the result by 1",
                        node->work.name, vxm_node_origin(node), vxm_type_names[node->info.type]);
    return VXM_OK;
}

vxm_status vxm_calc(vxm_graph *graph, const char *name, const char *formula, vxm_node *const inputs[VXM_MAX_INPUTS],
                    vxm_node **result)
{
    vxm_node *present[VXM_MAX_INPUTS + 1] = {inputs[0]};
    vxm_info info = inputs[0]->info;
    for (int input = 1, count = 1; input < VXM_MAX_INPUTS; input++) {
        if (!inputs[input])
            continue;
        VXM_TRY(vxm_match_size(inputs[0], inputs[input], vxm_phrase_of("%c", 'a' + input).text, &info));
        info.time_step = info.time_step ? info.time_step : inputs[input]->info.time_step;
        present[count++] = inputs[input];
    }
    program *made;
    VXM_NEW(&graph->owner, made, 1);
    vxm_owner owner = {.runtime = graph->runtime};
    const vxm_status status = compile(graph, &owner, formula, inputs, &info, made);
    vxm_empty(&owner);
    VXM_TRY(status);
    vxm_work work = {name,
                     &calc_kernel,
                     &made->params,
                     made->cost,
                     .state = made,
                     .constants.data = made->steps,
                     .constants.bytes = made->params.steps * (int64_t)sizeof *made->steps};
    if (made->varies)
        work.constants = (vxm_constants){work.constants.bytes, .fill = fill_steps};
    if (made->has_longs) {
        work.kernel = &exact_kernel;
        work.compute = compute_exactly;
        work.workspace.words = one_word;
    } else if (made->params.steps <= MOST_COMPILED_STEPS) {
        work.formula = (vxm_formula){vxm_calc_program, NULL, write_formula, made->constant_count, fill_constants};
    }
    return vxm_add_map(graph, &work, present, &info, result);
}

vxm_status vxm_calc_of(vxm_graph *graph, vxm_node *a, vxm_node *b, vxm_phrase formula, vxm_node **result)
{
    return vxm_calc(graph, graph->operation, formula.text, (vxm_node *[VXM_MAX_INPUTS]){a, b}, result);
}

static void warn_if_rounded(const vxm_node *node)
{
    if (((const program *)node->work.state)->found & CALC_ROUNDED_RESULT)
        VXM_WARN(
            node->graph->runtime,
            "expr gave whole numbers above 16777216, which were rounded to float32 because no integer type holds all "
            "that it might give. To keep them exact, write exact(a + b)");
}

/* The grid is that of the largest input. Those that fit no other are left to be refused. */
static vxm_status repeat_thin_inputs(vxm_graph *graph, vxm_node **inputs)
{
    vxm_info grid = inputs[0]->info;
    for (int input = 1; input < VXM_MAX_INPUTS; input++) {
        const vxm_info *other = inputs[input] ? &inputs[input]->info : &grid;
        if (vxm_info_voxels(other) / vxm_info_frames(other) > vxm_info_voxels(&grid) / vxm_info_frames(&grid))
            grid = *other;
    }
    for (int i = 0; i < 3 * VXM_MAX_INPUTS; i++) {
        if (inputs[i / 3] && grid.size[i % 3] == 1)
            grid.size[i % 3] = inputs[i / 3]->info.size[i % 3];
    }
    VXM_TRY(vxm_check_size(graph->runtime, VXM_ERROR_USAGE, "the result", grid.size));
    for (int input = 0; input < VXM_MAX_INPUTS; input++) {
        if (inputs[input] && vxm_is_repeated(&grid, &inputs[input]->info))
            VXM_TRY(vxm_repeat(graph, inputs[input], &grid, &inputs[input]));
    }
    return VXM_OK;
}

static vxm_status build_calc(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    vxm_node *inputs[VXM_MAX_INPUTS] = {image};
    for (int input = 1; input < VXM_MAX_INPUTS; input++)
        inputs[input] = vxm_arg_of(args, vxm_phrase_of("%c", 'a' + input).text)->node;
    VXM_TRY(repeat_thin_inputs(graph, inputs));
    VXM_TRY(vxm_calc(graph, "calc", vxm_arg_of(args, "expr")->text, inputs, result));
    program *made = (*result)->work.state;
    made->seed = (uint64_t)vxm_arg_or(args, "seed", 0);
    for (int input = 1, count = 1; input < VXM_MAX_INPUTS; input++) {
        if (inputs[input] && !made->reads[count++])
            VXM_WARN(graph->runtime, "expr does not use the input %c (%s)", 'a' + input,
                     vxm_node_origin(inputs[input]));
    }
    (*result)->work.conclude = warn_if_rounded;
    return VXM_OK;
}

#define FURTHER_INPUT(name)                                                                                            \
    {                                                                                                                  \
        name, VXM_IMAGE_VALUE, "The input that expr calls " name, .named = true                                        \
    }

const vxm_operation vxm_op_calc = {
    .name = "calc",
    .category = VXM_ARITHMETIC,
    .summary = "Compute a formula of one or more images, voxel by voxel",
    .details =
        "The input is a, and further ones are b to f; one channel or time point serves many, and so does one plane, "
        "line or voxel. x, y, z, channel and t are the voxel's place, from 0, and width, height and depth the size. "
        "Operators, loosest "
        "first: or || |; and && &; not; < <= > >= == != (1 < a < 5 means both); + -; * / // %; unary - ! ~; **. "
        "Logic takes anything but 0 as true, and never works on bits; // and % are Python's. Functions: abs, "
        "sqrt, hypot, exp, log, log2, log10, pow, floor, ceil, round (ties to even), trunc, min, max, clip(a, low, "
        "high), "
        "isnan, isinf, isfinite and where(condition, then, otherwise); sin, cos, tan, asin, acos, atan and atan2(y, "
        "x), in radians of up to 2^22; "
        "random(), from 0 to 1, and normal(), which follow from the seed and the place. "
        "uint8(a), and so for int8, uint16, int16, uint32, int32 and float32, rounds and clips to that type, with 0 "
        "for NaN, and gives the result that type. Constants: numbers, pi, nan, inf. "
        "Arithmetic is in float32, and NaN spreads through it and through min and max. But on integers, comparisons, "
        "min, max, clip, where, % and // are exact, with the sums, differences, products and squares within them; on "
        "labels and 32-bit integers those are exact everywhere. A comparison or logic gives a uint8 mask, and where "
        "the smallest type that holds both choices. Whole results of labels stay labels, and the run fails if one "
        "would be rounded or overflow; exact(x) stores any whole result so. "
        "Whole results of 32-bit integers get an integer type if float32 might round "
        "them and one holds all that the formula can give. Anything else gives float32. The limits are 2048 "
        "characters, 4096 operations and 32 levels of nesting.",
    .example = "calc in.tif out.tif --expr \"where(b > 0, a, 0)\" --b mask.tif",
    .inputs = (const vxm_param[]){{"image", VXM_IMAGE_VALUE, .help = "The input that expr calls a"},
                                  FURTHER_INPUT("b"),
                                  FURTHER_INPUT("c"),
                                  FURTHER_INPUT("d"),
                                  FURTHER_INPUT("e"),
                                  FURTHER_INPUT("f"),
                                  {0}},
    .outputs = vxm_image_output,
    .params = (const vxm_param[]){{"expr", VXM_TEXT, "The formula", .required = true},
                                  {"seed", VXM_INTEGER, "Of the noise; by default 0", .most = 0x1p53},
                                  {0}},
    .repeats = true,
    .revised = true,
    .build = build_calc,
};

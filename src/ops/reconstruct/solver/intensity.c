/* Gains: one for each stack, a smooth field over the stack for the shading of its coils, and one for each piece. All
 * come from how much brighter each block is than the volume shows it. */
#include "base/elementary.h"
#include "base/pool.h"
#include "ops/reconstruct/solver/level.h"

#include <math.h>

#define PIECE_SPREAD 0.05 /* the usual logarithm of a piece's own gain */
#define FIELD_SPREAD 0.17 /* and of the shading */
#define DEPENDENCE 30     /* errors of brightness are smooth, so this many pixels count as one */
#define MOST_LOG 1.5      /* of a gain, within its stack */
#define FIELD_STEP 0.7    /* in sigmas */
enum { FIELD_RADIUS = 4 };

/* In pixels. A field is no finer than the blocks that it is measured by. */
static double field_step(const vxm_scene *scene, const vxm_stack *stack, int axis)
{
    return fmax(FIELD_STEP * scene->bias_sigma / stack->spacing[axis], axis < 2 ? BLOCK_SIDE / 4 : 1);
}

int64_t vxm_bias_nodes(const vxm_stack *stack)
{
    return stack->bias_size[0] * stack->bias_size[1] * stack->bias_size[2];
}

vxm_status vxm_make_bias_fields(vxm_scene *scene)
{
    for (vxm_stack *stack = scene->stacks; stack < scene->stacks + scene->stack_count && scene->bias_sigma > 0;
         stack++) {
        for (int axis = 0; axis < 3; axis++)
            stack->bias_size[axis] = (int64_t)((double)stack->size[axis] / field_step(scene, stack, axis)) + 2;
        VXM_NEW(scene->owner, stack->bias, vxm_bias_nodes(stack));
    }
    return VXM_OK;
}

/* The eight nodes about a pixel. */
typedef struct cell {
    int64_t nodes[8];
    double shares[8];
} cell;

static cell cell_at(const vxm_scene *scene, const vxm_stack *stack, const double place[3])
{
    cell c = {{0}, {1}};
    int64_t stride = 1;
    for (int axis = 0, count = 1; axis < 3; count *= 2, stride *= stack->bias_size[axis++]) {
        const double at =
            VXM_MIN(VXM_MAX(place[axis], 0), (double)stack->size[axis] - 1) / field_step(scene, stack, axis);
        const double beyond = at - (double)(int64_t)at;
        for (int i = 0; i < count; i++) {
            c.nodes[i] += (int64_t)at * stride;
            c.nodes[count + i] = c.nodes[i] + stride;
            c.shares[count + i] = c.shares[i] * beyond;
            c.shares[i] *= 1 - beyond;
        }
    }
    return c;
}

static double bias_at(const vxm_scene *scene, const vxm_stack *stack, const double place[3])
{
    double sum = 0;
    if (!stack->bias)
        return 0;
    const cell c = cell_at(scene, stack, place);
    for (int i = 0; i < 8; i++)
        sum += c.shares[i] * stack->bias[c.nodes[i]];
    return sum;
}

double vxm_log_gain_at(const vxm_scene *scene, const vxm_piece *piece, double x, double y)
{
    const vxm_slice *slice = &scene->slices[piece->slice];
    const vxm_stack *stack = &scene->stacks[slice->stack];
    const double own = piece->log_gain + bias_at(scene, stack, (double[]){x, y, slice->index});
    return stack->log_gain + VXM_MIN(VXM_MAX(own, -MOST_LOG), MOST_LOG);
}

typedef struct reading {
    vxm_piece *piece;
    double place[3];
    double log_gain, weight; /* all of the gain that the block would like */
} reading;

typedef struct matching {
    const vxm_solver *solver;
    vxm_stack *stack;
    reading *readings;
    int count;
} matching;

int64_t vxm_matching_bytes(const vxm_scene *scene, int64_t blocks)
{
    int64_t bytes = blocks * (int64_t)sizeof(reading);
    for (int i = 0; i < scene->stack_count; i++)
        bytes += 3 * vxm_bias_nodes(&scene->stacks[i]) * (int64_t)sizeof(double);
    return bytes;
}

static void read_piece(matching *m, vxm_piece *piece)
{
    const vxm_scene *scene = m->solver->scene;
    const vxm_slice *slice = &scene->slices[piece->slice];
    const vxm_layer *layer = &m->solver->level->layers[slice->stack];
    for (int block = piece->first_block; block < piece->end_block; block++) {
        const agreement *sums = &m->solver->sums[block].believed;
        const vxm_spot *spot = &m->solver->spots[block];
        const double x = vxm_stack_place(layer, spot, 0, spot->middle[0]),
                     y = vxm_stack_place(layer, spot, 1, spot->middle[1]);
        if (sums->zz > 0)
            m->readings[m->count++] =
                (reading){piece,
                          {x, y, slice->index},
                          vxm_log_gain_at(scene, piece, x, y) + vxm_log(fmin(fmax(1 + sums->rz / sums->zz, 0.5), 2)),
                          sums->zz * piece->share};
    }
}

static double unexplained(const matching *m, const reading *r)
{
    return r->log_gain - m->stack->log_gain - bias_at(m->solver->scene, m->stack, r->place);
}

static void blur_field(const matching *m, double *field, double *spare)
{
    const int64_t count = vxm_bias_nodes(m->stack), *size = m->stack->bias_size;
    int64_t stride = 1;
    for (int axis = 0; axis < 3; stride *= size[axis++]) {
        const double step =
            field_step(m->solver->scene, m->stack, axis) * m->stack->spacing[axis] / m->solver->scene->bias_sigma;
        memcpy(spare, field, (size_t)count * sizeof *spare);
        for (int away = 1; away <= FIELD_RADIUS; away++) {
            const double weight = vxm_exp(-0.5 * vxm_square(away * step));
            for (int64_t first = 0; first < count; first += stride * size[axis])
                for (int64_t i = first; i + away * stride < first + stride * size[axis]; i++) {
                    field[i] += weight * spare[i + away * stride];
                    field[i + away * stride] += weight * spare[i];
                }
        }
    }
}

/* Adds the local mean of what is left. A second pass restores the slopes that the first flattened. */
static void add_to_bias(const matching *m, double *sums, double *weights, double *spare)
{
    const int64_t count = vxm_bias_nodes(m->stack);
    memset(sums, 0, (size_t)count * sizeof *sums);
    memset(weights, 0, (size_t)count * sizeof *weights);
    for (const reading *r = m->readings; r < m->readings + m->count; r++) {
        const cell c = cell_at(m->solver->scene, m->stack, r->place);
        const double weight = r->weight * r->piece->weight, left = unexplained(m, r);
        for (int i = 0; i < 8; i++) {
            sums[c.nodes[i]] += c.shares[i] * weight * left;
            weights[c.nodes[i]] += c.shares[i] * weight;
        }
    }
    blur_field(m, sums, spare);
    blur_field(m, weights, spare);
    for (int64_t i = 0; i < count; i++)
        m->stack->bias[i] += (float)(sums[i] / (weights[i] + DEPENDENCE * vxm_square(m->solver->sigma / FIELD_SPREAD)));
}

static void match_pieces(const matching *m)
{
    const double regulariser = DEPENDENCE * vxm_square(m->solver->sigma / PIECE_SPREAD);
    for (const reading *r = m->readings, *end = r + m->count; r < end;) {
        vxm_piece *piece = r->piece;
        double sum = 0, weights = regulariser;
        for (; r < end && r->piece == piece; r++) {
            sum += r->weight * unexplained(m, r);
            weights += r->weight;
        }
        piece->log_gain = sum / weights;
    }
}

static vxm_status match_stack(const vxm_solver *solver, int index, vxm_owner *owner)
{
    matching m = {solver, .stack = &solver->scene->stacks[index]};
    const int *first = solver->pieces->first + m.stack->first_slice;
    const int64_t nodes = vxm_bias_nodes(m.stack);
    double sum = 0, weights = 0, *fields;
    VXM_NEW(owner, m.readings, vxm_first_block(solver, index + 1) - vxm_first_block(solver, index));
    VXM_NEW(owner, fields, 3 * nodes);
    for (int piece = *first; piece < first[m.stack->size[2]]; piece++)
        read_piece(&m, &solver->pieces->of[piece]);
    for (const reading *r = m.readings; r < m.readings + m.count; r++) {
        sum += r->weight * (r->piece->weight + 0.01) * r->log_gain;
        weights += r->weight * (r->piece->weight + 0.01);
    }
    if (weights > 0 && solver->scene->matches_intensity)
        m.stack->log_gain = fmin(fmax(sum / weights, -MOST_LOG), MOST_LOG);
    if (m.stack->bias)
        memset(m.stack->bias, 0, (size_t)nodes * sizeof *m.stack->bias);
    for (int pass = 0; pass < 2 && m.stack->bias; pass++)
        add_to_bias(&m, fields, fields + nodes, fields + 2 * nodes);
    if (solver->scene->matches_intensity)
        match_pieces(&m);
    return VXM_OK;
}

static vxm_status match_task(void *state, int64_t index, int worker)
{
    (void)worker;
    const vxm_solver *solver = state;
    vxm_owner owner = {.runtime = solver->core->runtime};
    const vxm_status status = match_stack(solver, (int)index, &owner);
    vxm_empty(&owner);
    return status;
}

double vxm_mean_log_gain(const vxm_scene *scene, bool with_scales)
{
    double mean = 0, weights = 0;
    for (const vxm_slice *slice = scene->slices; slice < scene->slices + scene->slice_count; slice++) {
        const vxm_stack *stack = &scene->stacks[slice->stack];
        const double weight = slice->pixels * slice->weight;
        weights += weight;
        if (weight > 0)
            mean += (stack->log_gain + (with_scales ? vxm_log(stack->scale) : 0) - mean) * weight / weights;
    }
    return mean;
}

void vxm_centre_gains(vxm_scene *scene)
{
    const double mean = vxm_mean_log_gain(scene, false);
    for (int i = 0; i < scene->stack_count; i++)
        scene->stacks[i].log_gain -= mean;
}

vxm_status vxm_match_intensities(vxm_solver *solver)
{
    return vxm_parallel(solver->core->runtime, solver->scene->stack_count, match_task, solver);
}

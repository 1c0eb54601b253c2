/* Conjugate gradients, with each node's own system solved exactly as the preconditioner. Threads take runs of nodes,
 * whose sums are added in order, so that their number changes no bit. */
#include "math/block_solver.h"

#include "base/box.h"
#include "base/pool.h"
#include "math/algebra.h"

#include <math.h>
#include <string.h>

enum { MOST_ITERATIONS = 40, VECTORS = 3, RUN = 256, MOST_SIZE = 3 * VXM_MOST_TERMS };
#define ENOUGH 1e-6 /* of the first squared residual */

typedef struct solver {
    vxm_network *network;
    int size;                  /* of a node's step */
    int *first_end, *next_end; /* each node's list of the links' ends: twice the link, plus 1 at a and 2 at b */
    double *inverses, *guess, *direction, *force;
    double *sums;        /* of each run */
    double length, kept; /* of the last direction: how far to step along it, and how much the next keeps */
} solver;

/* A new page that is read before it is written gets copied, which interrupts every thread. */
static vxm_status new_sums(vxm_owner *owner, int64_t count, double **sums)
{
    VXM_NEW(owner, *sums, count);
    memset(*sums, 0, (size_t)count * sizeof **sums);
    return VXM_OK;
}

vxm_status vxm_new_network(vxm_owner *owner, int terms, int node_count, int most_links, vxm_network *network)
{
    const int64_t size = 3 * (int64_t)terms;
    *network = (vxm_network){terms, node_count, .link_count = 0};
    VXM_TRY(new_sums(owner, node_count * size * size, &network->hessians));
    VXM_TRY(new_sums(owner, node_count * size, &network->negative_gradients));
    VXM_TRY(new_sums(owner, node_count * size, &network->steps));
    VXM_NEW(owner, network->links, most_links);
    return VXM_OK;
}

int64_t vxm_network_bytes(int terms, int64_t node_count, int64_t most_links)
{
    const int64_t size = 3 * (int64_t)terms;
    return node_count * (size * (2 * size + 2 + VECTORS) + 1) * (int64_t)sizeof(double) +
           (most_links + 1) * (int64_t)(sizeof(vxm_link) + 2 * sizeof(int));
}

/* Cholesky's, in the lower triangle, with the diagonal inverted. */
static void factorise(int size, double *matrix)
{
    for (int row = 0; row < size; row++) {
        double *own = matrix + (int64_t)row * size;
        for (int column = 0; column < row; column++) {
            const double *other = matrix + (int64_t)column * size;
            own[column] = (own[column] - vxm_dot(column, own, other)) * other[column];
        }
        own[row] = 1 / sqrt(fmax(own[row] - vxm_dot(row, own, own), 1e-9 * fabs(own[row])));
    }
}

static void substitute(int size, const double *factor, const double *known, double *solved)
{
    for (int row = 0; row < size; row++) {
        double rest = known[row];
        for (int column = 0; column < row; column++)
            rest -= factor[row * size + column] * solved[column];
        solved[row] = rest * factor[row * size + row];
    }
    for (int row = size - 1; row >= 0; row--) {
        solved[row] *= factor[row * size + row];
        for (int column = 0; column < row; column++)
            solved[column] -= factor[row * size + column] * solved[row];
    }
}

/* Of a symmetric matrix. Inlined with a constant size, it stays in vector registers. */
static inline void multiply_sized(int size, const double *matrix, const double *vector, double *product)
{
    double sums[MOST_SIZE];
    memset(sums, 0, (size_t)size * sizeof *sums);
    for (int column = 0; column < size; column++)
        for (int row = 0; row < size; row++)
            sums[row] += matrix[column * size + row] * vector[column];
    memcpy(product, sums, (size_t)size * sizeof *sums);
}

static void multiply(int size, const double *matrix, const double *vector, double *product)
{
    if (size == 9)
        multiply_sized(9, matrix, vector, product);
    else if (size == 6)
        multiply_sized(6, matrix, vector, product);
    else
        multiply_sized(size, matrix, vector, product);
}

static inline void add_force(int terms, const vxm_link *link, const double *stretch, double sign, double *force)
{
    for (int row = 0; row < terms; row++)
        for (int column = 0; column < terms; column++)
            for (int axis = 0; axis < 3; axis++)
                force[row * 3 + axis] += sign * link->stiffness[row][column] * stretch[column * 3 + axis];
}

static const vxm_link *link_of(const solver *s, int end)
{
    return &s->network->links[(end - 1) / 2];
}

static int64_t end_of_run(const solver *s, int64_t run)
{
    return VXM_MIN((run + 1) * RUN, s->network->node_count);
}

/* Adds the links' gaps to the negative gradients, and inverts the nodes' own systems. */
static vxm_status prepare(void *state, int64_t run, int worker)
{
    (void)worker;
    const solver *s = state;
    const int size = s->size;
    for (int64_t node = run * RUN; node < end_of_run(s, run); node++) {
        double factor[MOST_SIZE * MOST_SIZE];
        memcpy(factor, s->network->hessians + node * size * size, (size_t)size * (size_t)size * sizeof *factor);
        for (int end = s->first_end[node]; end; end = s->next_end[end]) {
            const vxm_link *link = link_of(s, end);
            add_force(size / 3, link, link->gap, link->a == node ? -1 : 1,
                      s->network->negative_gradients + node * size);
            for (int row = 0; row < size; row++)
                for (int column = row % 3; column < size; column += 3)
                    factor[row * size + column] += link->stiffness[row / 3][column / 3];
        }
        factorise(size, factor);
        for (int row = 0; row < size; row++) {
            double unit[MOST_SIZE] = {0};
            unit[row] = 1;
            substitute(size, factor, unit, s->inverses + (node * size + row) * size);
        }
    }
    return VXM_OK;
}

/* PCG update: x += alpha p; r -= alpha Ap; z = M^-1 r. The negative gradients hold r. */
static vxm_status advance(void *state, int64_t run, int worker)
{
    (void)worker;
    const solver *s = state;
    const int64_t first = run * RUN * s->size, end = end_of_run(s, run) * s->size;
    double *rest = s->network->negative_gradients;
    for (int64_t i = first; i < end; i++) {
        s->network->steps[i] += s->length * s->direction[i];
        rest[i] -= s->length * s->force[i];
    }
    for (int64_t at = first; at < end; at += s->size)
        multiply(s->size, s->inverses + at * s->size, rest + at, s->guess + at);
    s->sums[run] = vxm_dot((int)(end - first), rest + first, s->guess + first);
    return VXM_OK;
}

static inline void add_links(const solver *s, int terms, int64_t node, double *force)
{
    for (int end = s->first_end[node]; end; end = s->next_end[end]) {
        const vxm_link *link = link_of(s, end);
        const int64_t other = link->a == node ? link->b : link->a;
        double stretch[9] = {0};
        for (int i = 0; i < 3 * terms; i++)
            stretch[i] = s->guess[node * 3 * terms + i] - s->guess[other * 3 * terms + i];
        add_force(terms, link, stretch, 1, force);
    }
}

/* The next direction p = z + beta p, and Ap. */
static vxm_status redirect(void *state, int64_t run, int worker)
{
    (void)worker;
    const solver *s = state;
    const int64_t first = run * RUN * s->size, end = end_of_run(s, run) * s->size;
    double force[MOST_SIZE] = {0};
    for (int64_t node = run * RUN, at = first; at < end; node++, at += s->size) {
        multiply(s->size, s->network->hessians + at * s->size, s->guess + at, force);
        if (s->size == 9)
            add_links(s, 3, node, force);
        else if (s->size == 6)
            add_links(s, 2, node, force);
        else
            add_links(s, s->size / 3, node, force);
        for (int i = 0; i < s->size; i++) {
            s->direction[at + i] = s->guess[at + i] + s->kept * s->direction[at + i];
            s->force[at + i] = force[i] + s->kept * s->force[at + i];
        }
    }
    s->sums[run] = vxm_dot((int)(end - first), s->direction + first, s->force + first);
    return VXM_OK;
}

static vxm_status sweep(vxm_runtime *runtime, solver *s, vxm_task task, double *sum)
{
    const int64_t runs = vxm_divide_up(s->network->node_count, RUN);
    VXM_TRY(vxm_parallel(runtime, runs, task, s));
    *sum = 0;
    for (int64_t run = 0; run < runs; run++)
        *sum += s->sums[run];
    return VXM_OK;
}

static vxm_status start(vxm_owner *owner, solver *s)
{
    const vxm_network *network = s->network;
    const int64_t count = (int64_t)network->node_count * s->size, runs = vxm_divide_up(network->node_count, RUN);
    VXM_NEW(owner, s->first_end, network->node_count);
    VXM_NEW(owner, s->next_end, 2 * (int64_t)network->link_count + 1);
    VXM_NEW(owner, s->inverses, count * s->size);
    VXM_NEW(owner, s->guess, count);
    VXM_TRY(new_sums(owner, count, &s->direction));
    VXM_TRY(new_sums(owner, count, &s->force));
    VXM_NEW(owner, s->sums, runs);
    for (int end = 1; end <= 2 * network->link_count; end++) {
        int *first = &s->first_end[end % 2 ? link_of(s, end)->a : link_of(s, end)->b];
        s->next_end[end] = *first;
        *first = end;
    }
    return vxm_parallel(owner->runtime, runs, prepare, s);
}

vxm_status vxm_solve_network(vxm_owner *owner, vxm_network *network)
{
    solver s = {network, .size = 3 * network->terms};
    double first, now, resistance;
    VXM_TRY(start(owner, &s));
    VXM_TRY(sweep(owner->runtime, &s, advance, &first));
    now = first;
    for (int iteration = 0; iteration < MOST_ITERATIONS && now > ENOUGH * first; iteration++) {
        const double before = now;
        VXM_TRY(sweep(owner->runtime, &s, redirect, &resistance));
        s.length = now / resistance;
        if (!(s.length > 0 && isfinite(s.length)))
            break;
        VXM_TRY(sweep(owner->runtime, &s, advance, &now));
        s.kept = now / before;
    }
    return VXM_OK;
}

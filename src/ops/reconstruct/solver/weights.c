/* How far each piece is believed. One whose residual is near the typical one has full weight, however many others are
 * worse or better; so nothing is rejected merely for being the worst. Beyond that the weight falls steeply, and a piece
 * that also does not correlate with the volume gets none. */
#include "base/elementary.h"
#include "ops/reconstruct/solver/level.h"

#include <math.h>

#define TOLERATED 1.6 /* times the typical variance */
#define BENDING 4.0   /* the same, while a bending subject is still being found */
#define UNRELATED 0.4 /* of the typical correlation */

double vxm_least_sigma(const vxm_solver *solver)
{
    double squares = 0;
    int count = 0;
    for (int i = 0; i < solver->scene->stack_count; i++) {
        count += solver->scene->stacks[i].inside > 0;
        squares += solver->scene->stacks[i].inside ? vxm_pow(fmax(solver->level->layers[i].noise, VXM_FLAT), -2) : 0;
    }
    return sqrt(count / squares);
}

static vxm_agreement agreement_of(const vxm_solver *solver, const vxm_piece *piece)
{
    return vxm_agreement_of(solver, piece->first_block, piece->end_block, false);
}

static double median_of(const vxm_solver *solver, vxm_vote *votes, bool correlations)
{
    const vxm_piece_list *pieces = solver->pieces;
    int64_t count = 0;
    for (const vxm_piece *piece = pieces->of; piece < pieces->of + pieces->first[solver->scene->slice_count]; piece++) {
        const vxm_agreement all = agreement_of(solver, piece);
        if (all.count > 0)
            votes[count++] =
                (vxm_vote){(float)(correlations ? vxm_correlation(&all, vxm_square(VXM_FLAT)) : all.rr / all.count),
                           (float)all.count};
    }
    return vxm_quantile(votes, count, 0.5);
}

static void weigh_slice(const vxm_solver *solver, int index, double correlation, bool left_out)
{
    vxm_slice *slice = &solver->scene->slices[index];
    const vxm_piece_list *pieces = solver->pieces;
    const double typical = vxm_square(solver->sigma) / solver->scene->stacks[slice->stack].precision;
    vxm_agreement whole = {0};
    double weights = 0, gains = 0;
    slice->pixels = 0;
    for (vxm_piece *piece = pieces->of + pieces->first[index]; piece < pieces->of + pieces->first[index + 1]; piece++) {
        const vxm_agreement all = agreement_of(solver, piece);
        if (!(all.count > 0))
            continue;
        const double excess =
            all.rr / all.count / ((left_out && solver->scene->by_patches ? BENDING : TOLERATED) * typical);
        const bool unrelated = vxm_correlation(&all, vxm_square(VXM_FLAT)) < UNRELATED * correlation;
        piece->weight = excess <= 1 ? 1 : unrelated ? 0 : 1 / (excess * excess);
        slice->pixels += piece->share * all.count;
        weights += piece->share * all.count * piece->weight;
        gains += piece->share * all.count * piece->log_gain;
        for (int block = piece->first_block; block < piece->end_block; block++)
            vxm_add_agreement(&whole, &solver->sums[block].all);
    }
    slice->weight = slice->pixels > 0 ? weights / slice->pixels : 0;
    slice->log_gain = slice->pixels > 0 ? gains / slice->pixels : 0;
    slice->correlation = vxm_correlation(&whole, vxm_square(VXM_FLAT));
    slice->check = left_out ? slice->correlation : slice->check;
}

void vxm_weigh_pieces(vxm_solver *solver, bool left_out)
{
    vxm_scene *scene = solver->scene;
    const double correlation = median_of(solver, solver->votes, true);
    solver->sigma = fmax(sqrt(median_of(solver, solver->votes, false)), vxm_least_sigma(solver));
    for (int i = 0; i < scene->stack_count; i++) /* a noisy stack counts for less, without being an outlier */
        scene->stacks[i].precision =
            1 / fmin(fmax(vxm_square(solver->level->layers[i].noise / solver->sigma) / 1.3, 1), 6);
    for (int i = 0; i < scene->slice_count; i++)
        weigh_slice(solver, i, correlation, left_out);
    scene->checked |= left_out;
}

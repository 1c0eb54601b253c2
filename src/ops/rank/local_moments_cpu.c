/* Moments on the CPU, four vectors of outputs at a time. Limited by one load for each input and voxel visited. */
#include "device/simd.h"
#include "ops/rank/local_moments.cl"

/* The bits of a float; but a wide integer stays as it is until split_integers. */
typedef uint32_t value;

INLINE value to_value(uint32_t word, int type, const vxm_sweep_params *params)
{
    (void)params;
    return is_wider_than_float(type) ? word : vxm_float_bits(vxm_word_float(word, type));
}

INLINE uint32_t to_word(value bits, int type, const vxm_sweep_params *params)
{
    (void)type, (void)params;
    return vxm_float_word(vxm_bits_float(bits));
}

#include "ops/rank/visit_cpu.h"

enum { VECTORS = 4 };

INLINE void split_integers(const packed_piece *piece, int type, bool offsets)
{
    for (int64_t i = 0; i < piece->size && offsets; i++)
        piece->block[piece->size + i] = vxm_float_bits(rounding_offset(piece->block[i], type));
    for (int64_t i = 0; i < piece->size; i++)
        piece->block[i] = vxm_float_bits(vxm_word_float(piece->block[i], type));
}

/* Each chord is the offset of its last voxel, and of the one a step before its first. */
typedef struct chord_faces {
    const int32_t *faces;
    int64_t count, step;
} chord_faces;

/* A line along x or z is listed as single voxels, which sum in the same order as one chord along it. */
static chord_faces faces_of(const packed_piece *piece, const vxm_chord *chords, const vxm_rank_params *params)
{
    const int32_t *radius = params->radius;
    if (radius[1] || (radius[0] && radius[2]))
        return (chord_faces){list_faces(piece, chords, params->chords), params->chords, piece->row};
    const int64_t step = radius[0] ? 1 : piece->plane;
    int32_t *faces = (int32_t *)piece->own;
    faces[0] = (int32_t)((radius[0] + radius[2]) * step);
    faces[1] = (int32_t)(-faces[0] - step);
    return (chord_faces){faces, 1, step};
}

/* As mean_moment, into `means`, from the first `blocks` blocks. Adding the zeros of the others would change nothing. */
INLINE void mean_moments(vxm_floats *means, const vxm_floats *pivots, const value *middle, const packed_piece *piece,
                         chord_faces chords, const vxm_rank_params *params, int blocks, bool squares)
{
    vxm_floats totals[VECTORS] = {0};
    for (const int32_t *face = chords.faces; face < chords.faces + 2 * chords.count; face += 2) {
        vxm_floats sums[VECTORS] = {0};
        for (int64_t offset = face[1] + chords.step; offset <= face[0]; offset += chords.step) {
            UNROLL
            for (int64_t i = 0; i < VECTORS; i++) {
                const value *at = middle + offset + i * VXM_LANES;
                vxm_floats term = *(const vxm_floats *)at - pivots[i];
                if (blocks > 1)
                    term += *(const vxm_floats *)(at + piece->size);
                if (squares)
                    term = (term - means[i]) * (term - means[i]);
                if (squares && blocks > 2)
                    term += *(const vxm_floats *)(at + 2 * piece->size);
                sums[i] += term;
            }
        }
        UNROLL
        for (int i = 0; i < VECTORS; i++)
            totals[i] += sums[i];
    }
    UNROLL
    for (int i = 0; i < VECTORS; i++)
        means[i] = totals[i] / (float)params->voxels;
}

INLINE void plane_moments(const packed_piece *piece, const value *first, chord_faces chords,
                          const vxm_rank_params *params, int blocks)
{
    for (int y = 0; y < piece->height; y++) {
        for (int x = 0; x < piece->width; x += VECTORS * VXM_LANES) {
            const value *middle = first + y * piece->row + x;
            vxm_floats pivots[VECTORS];
            vxm_floats moments[VECTORS] = {0};
            UNROLL
            for (int i = 0; i < VECTORS; i++)
                pivots[i] = params->method == VXM_MOMENT_MEAN ? (vxm_floats){0} : ((const vxm_floats *)middle)[i];
            mean_moments(moments, pivots, middle, piece, chords, params, blocks, false);
            if (params->method == VXM_MOMENT_VARIANCE)
                mean_moments(moments, pivots, middle, piece, chords, params, blocks, true);
            UNROLL
            for (int i = 0; i < VECTORS; i++)
                ((vxm_floats *)(piece->results + (int64_t)y * params->piece[0] + x))[i] = moments[i];
        }
    }
}

static void local_moments_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const vxm_rank_params *params = untyped;
    const vxm_window *box = &call->tile.out;
    const packed_piece piece = lay_out(call, params, workspace);
    const chord_faces chords = faces_of(&piece, call->table, params);
    for (int input = 0; input < params->inputs; input++)
        pack_input(&piece, call, params, input);
    if (call->tile.in[0].type == VXM_UINT32)
        split_integers(&piece, VXM_UINT32, params->inputs == 1);
    if (call->tile.in[0].type == VXM_INT32)
        split_integers(&piece, VXM_INT32, params->inputs == 1);
    for (int z = box->first[2]; z < box->end[2]; z++) {
        const value *first = piece.first + (z - box->first[2]) * piece.plane;
        if (params->blocks == 1)
            plane_moments(&piece, first, chords, params, 1);
        else if (params->blocks == 2)
            plane_moments(&piece, first, chords, params, 2);
        else
            plane_moments(&piece, first, chords, params, 3);
        store_results(&piece, call, params, z);
    }
}

VXM_CPU_VARIANTS(local_moments);

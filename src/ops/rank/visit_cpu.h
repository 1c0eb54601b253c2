/* A piece on the CPU is packed with its halo and borders, so that a neighbour is a fixed distance away.
 *
 * The including file defines what kernels/sweep/rows_cpu.h asks for, with values of 32 bits. */
#include "kernels/sweep/rows_cpu.h"
#include "ops/rank/params.h"

typedef struct packed_piece {
    int width, height;
    int64_t row, plane, size; /* in values; `size` leads from one block to the next */
    value *results;           /* one plane, in rows as long as the largest piece's */
    value *block;
    value *first; /* the piece's first voxel in the first block */
    uint32_t *own;
} packed_piece;

/* Each plane has a row to spare, for kernels that make two rows at a time. */
INLINE packed_piece lay_out(const vxm_call *call, const vxm_rank_params *params, void *workspace)
{
    const vxm_window *box = &call->tile.out;
    const int32_t *radius = params->radius;
    packed_piece piece = {box->end[0] - box->first[0], box->end[1] - box->first[1], params->pitch,
                          .results = workspace};
    piece.plane = piece.row * (piece.height + 2 * radius[1] + 1);
    piece.size = piece.plane * (box->end[2] - box->first[2] + 2 * radius[2]);
    piece.block = piece.results + (int64_t)params->piece[0] * params->piece[1];
    piece.first = piece.block + radius[2] * piece.plane + radius[1] * piece.row + radius[0];
    piece.own = piece.block + params->blocks * piece.size;
    return piece;
}

/* Input number `input`, into the block of that number. */
static void pack_input(const packed_piece *piece, const vxm_call *call, const vxm_rank_params *params, int input)
{
    const vxm_window *box = &call->tile.out;
    const int32_t *radius = params->radius;
    vxm_call own = *call;
    own.in[0] = call->in[input];
    own.tile.in[0] = call->tile.in[input];
    value *plane = piece->block + input * piece->size;
    for (int z = box->first[2] - radius[2]; z < box->end[2] + radius[2]; z++, plane += piece->plane) {
        value *row = plane;
        for (int y = box->first[1] - radius[1]; y < box->end[1] + radius[1]; y++, row += piece->row)
            load_row(row, &own, &params->rows, box->first[0] - radius[0], piece->width + 2 * radius[0],
                     vxm_border(y, box->size[1], params->rows.border),
                     vxm_border(z, box->size[2], params->rows.border));
    }
}

static __attribute__((unused)) void store_results(const packed_piece *piece, const vxm_call *call,
                                                  const vxm_rank_params *params, int z)
{
    for (int y = 0; y < piece->height; y++)
        store_row(piece->results + (int64_t)y * params->piece[0], call, &params->rows, call->tile.out.first[1] + y, z);
}

/* From a voxel to the middle of one of its chords. */
INLINE int64_t chord_offset(const packed_piece *piece, const vxm_chord *chord)
{
    return chord->dz * piece->plane + chord->dy * piece->row + chord->dx;
}

/* For each chord, the offsets of the voxel that enters when it steps along y, and of the one that leaves. */
INLINE int32_t *list_faces(const packed_piece *piece, const vxm_chord *chords, int count)
{
    int32_t *faces = (int32_t *)piece->own;
    for (int64_t i = 0; i < count; i++) {
        faces[2 * i] = (int32_t)(chord_offset(piece, &chords[i]) + chords[i].radius * piece->row);
        faces[2 * i + 1] = (int32_t)(chord_offset(piece, &chords[i]) - (chords[i].radius + 1) * piece->row);
    }
    return faces;
}

/* Making SLIC's clusters connected. Each piece of at least half a cell founds a region, which keeps that piece's mean.
 * In synchronous iterations, every other piece that touches a region joins the one nearest in mean, or of equals the
 * one whose founder comes first.
 *
 * In noise few pieces are that large, and their regions would take the whole volume. So a piece that touches no region
 * after iteration 3 founds one if it has a quarter of a cell, or wins a lottery with a prize for each cell's worth of
 * voxels. For islands in a mask, the size that will do goes on halving, after iterations 5, 8, 12, 17 and so on.
 *
 * A frame that is one tile is merged on the device (pieces.c), and any other in tables (piece_tables.c). */
#ifndef VXM_OPS_SEGMENT_PIECES_H
#define VXM_OPS_SEGMENT_PIECES_H

#include "ops/operation.h"
#include "ops/segment/pieces.cl"

extern const vxm_kernel vxm_pieces_kernel;

typedef struct vxm_pieces {
    int64_t cell_voxels;
    const int64_t *counts; /* for each frame */
    vxm_node *counted;     /* the reduction that finds those */
    bool merged;           /* on the device, which leaves the tables nothing to do */
} vxm_pieces;

/* A reduction whose rows are those of a lookup from pieces to numbered regions. */
vxm_status vxm_merge_in_tables(vxm_graph *graph, const vxm_pieces *pieces, vxm_node *labels, vxm_node *levels,
                               vxm_node **node);

#endif

/* Arithmetic on boxes. */
#include "base/box.h"

#include "base/pool.h"
#include "base/stream.h"

#include <string.h>

enum { STREAMED_BYTES = 16 << 20, STREAMED_ROW = 512 };

vxm_box vxm_box_of(const int64_t size[VXM_AXES])
{
    vxm_box box = {0};
    memcpy(box.end, size, sizeof box.end);
    return box;
}

int64_t vxm_box_voxels(const vxm_box *box)
{
    int64_t voxels = 1;
    for (int axis = 0; axis < VXM_AXES; axis++)
        voxels *= VXM_MAX(vxm_side(box, axis), 0);
    return voxels;
}

vxm_box vxm_box_union(const vxm_box *a, const vxm_box *b)
{
    if (vxm_box_voxels(a) == 0)
        return *b;
    if (vxm_box_voxels(b) == 0)
        return *a;
    vxm_box both;
    for (int axis = 0; axis < VXM_AXES; axis++) {
        both.first[axis] = VXM_MIN(a->first[axis], b->first[axis]);
        both.end[axis] = VXM_MAX(a->end[axis], b->end[axis]);
    }
    return both;
}

vxm_box vxm_box_shift(const vxm_box *box, const int64_t by[VXM_AXES])
{
    vxm_box moved = *box;
    for (int axis = 0; axis < VXM_AXES; axis++) {
        moved.first[axis] += by[axis];
        moved.end[axis] += by[axis];
    }
    return moved;
}

int64_t vxm_box_pieces(const vxm_box *box, const int64_t shape[VXM_AXES])
{
    int64_t pieces = 1;
    for (int axis = 0; axis < VXM_AXES; axis++)
        pieces *= vxm_divide_up(vxm_side(box, axis), shape[axis]);
    return pieces;
}

vxm_box vxm_box_piece(const vxm_box *box, const int64_t shape[VXM_AXES], int64_t index)
{
    vxm_box piece;
    for (int axis = 0; axis < VXM_AXES; axis++) {
        const int64_t along = vxm_divide_up(vxm_side(box, axis), shape[axis]);
        piece.first[axis] = box->first[axis] + index % along * shape[axis];
        piece.end[axis] = VXM_MIN(piece.first[axis] + shape[axis], box->end[axis]);
        index /= along;
    }
    return piece;
}

int64_t vxm_box_frames(const vxm_box *box)
{
    return vxm_side(box, VXM_C) * vxm_side(box, VXM_T);
}

vxm_box vxm_box_frame(const vxm_box *box, int64_t index)
{
    const int64_t shape[VXM_AXES] = {vxm_side(box, VXM_X), vxm_side(box, VXM_Y), vxm_side(box, VXM_Z), 1, 1};
    return vxm_box_piece(box, shape, index);
}

int64_t vxm_box_offset(const vxm_box *whole, const vxm_box *box)
{
    int64_t offset = 0;
    for (int axis = VXM_AXES - 1; axis >= 0; axis--)
        offset = offset * vxm_side(whole, axis) + box->first[axis] - whole->first[axis];
    return offset;
}

typedef struct copy {
    const vxm_box *box, *from_box, *to_box;
    const char *from;
    char *to;
    int64_t voxel_bytes;
    int64_t shape[VXM_AXES];
    bool streams;
} copy;

static vxm_status copy_piece(void *state, int64_t index, int worker)
{
    (void)worker;
    const copy *job = state;
    const vxm_box piece = vxm_box_piece(job->box, job->shape, index);
    const int64_t from_row = vxm_side(job->from_box, VXM_X) * job->voxel_bytes;
    const int64_t to_row = vxm_side(job->to_box, VXM_X) * job->voxel_bytes;
    const int64_t row = vxm_side(&piece, VXM_X) * job->voxel_bytes;
    const int64_t rows = vxm_side(&piece, VXM_Y);
    const int64_t run = row == from_row && row == to_row ? rows : 1;
    for (vxm_box plane = piece; plane.first[VXM_Z] < piece.end[VXM_Z]; plane.first[VXM_Z]++) {
        const char *from = job->from + vxm_box_offset(job->from_box, &plane) * job->voxel_bytes;
        char *to = job->to + vxm_box_offset(job->to_box, &plane) * job->voxel_bytes;
        if (job->streams)
            vxm_stream_rows(to, to_row, from, from_row, row, rows);
        for (int64_t y = 0; y < rows && !job->streams; y += run)
            memcpy(to + y * to_row, from + y * from_row, (size_t)(row * run));
    }
    return VXM_OK;
}

vxm_status vxm_box_copy(vxm_runtime *runtime, const vxm_box *box, int voxel_bytes, const void *from,
                        const vxm_box *from_box, void *to, const vxm_box *to_box)
{
    copy job = {box,
                from_box,
                to_box,
                from,
                to,
                voxel_bytes,
                {1, 1, 1, 1, 1},
                .streams = vxm_box_voxels(box) * voxel_bytes >= STREAMED_BYTES &&
                           vxm_side(box, VXM_X) * voxel_bytes >= STREAMED_ROW};
    int64_t room = (512 << 10) / voxel_bytes;
    for (int axis = 0; axis < 3; axis++) {
        job.shape[axis] = VXM_MAX(VXM_MIN(vxm_side(box, axis), room), 1);
        room /= job.shape[axis];
    }
    return vxm_parallel(runtime, vxm_box_pieces(box, job.shape), copy_piece, &job);
}

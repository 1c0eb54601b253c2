/* Where the voxels of a support lie. */
#include "ops/stats/cluster/support.h"

int64_t vxm_support_place(const vxm_support *support, int64_t voxel)
{
    int64_t first = 0;
    for (int64_t end = support->count; first < end;) {
        const int64_t middle = first + (end - first) / 2;
        if (support->voxels[middle] < voxel)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

void vxm_support_position(const vxm_support *support, int64_t place, int64_t at[3])
{
    const uint32_t row = support->voxels[place] / (uint32_t)support->size[0];
    at[0] = support->voxels[place] % (uint32_t)support->size[0];
    at[1] = row % (uint32_t)support->size[1];
    at[2] = row / (uint32_t)support->size[1];
}

vxm_box vxm_support_box(const vxm_support *support)
{
    vxm_box box = {{INT64_MAX, INT64_MAX, INT64_MAX}, {0, 0, 0, 1, 1}};
    for (int64_t voxel = 0; voxel < support->count; voxel++) {
        int64_t place[3];
        vxm_support_position(support, voxel, place);
        for (int axis = 0; axis < 3; axis++) {
            box.first[axis] = VXM_MIN(box.first[axis], place[axis]);
            box.end[axis] = VXM_MAX(box.end[axis], place[axis] + 1);
        }
    }
    return box;
}

void vxm_support_cells(const vxm_support *support, const vxm_box *box, int64_t first, int64_t row, int64_t plane,
                       uint32_t *cells)
{
    for (int64_t voxel = 0; voxel < support->count; voxel++) {
        int64_t place[3];
        vxm_support_position(support, voxel, place);
        cells[voxel] = (uint32_t)(first + place[0] - box->first[0] + (place[1] - box->first[1]) * row +
                                  (place[2] - box->first[2]) * plane);
    }
}

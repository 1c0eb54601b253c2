/* The neighbours of a skeleton's voxels. A voxel with more than two is a junction, and the others form branches. */
#include "kernels/per_label.cl"

enum { LINKS_KINDS, LINKS_SUMS };
enum { LINK_NONE, LINK_BRANCH, LINK_JUNCTION, LINK_SOLID /* a junction that no skeleton has */ };

/* A branch has two ends, or none if it is a ring. An end is a voxel of a junction, or one of its own with nothing
 * beyond. Sums over the ends' places in the frame and their junctions tell the two apart. */
enum { LINK_VOXELS, LINK_LENGTH, LINK_ENDS, LINK_PLACES, LINK_SQUARES, LINK_JUNCTIONS, LINK_PRODUCTS, LINK_SUMS };

typedef struct links_params {
    per_label_layout layout;
    int32_t phase, unused;
    int64_t half_steps[14]; /* to the first half of the neighbours, in fixed point */
} links_params;

/* 0 outside. */
INLINE uint32_t link_near(const vxm_call *call, int input, const int at[3], int near)
{
    const int x = at[0] + near % 3 - 1, y = at[1] + near / 3 % 3 - 1, z = at[2] + near / 9 - 1;
    const int32_t *size = call->tile.in[0].size;
    const bool inside =
        (uint32_t)x < (uint32_t)size[0] && (uint32_t)y < (uint32_t)size[1] && (uint32_t)z < (uint32_t)size[2];
    return inside ? vxm_input(call, input, x, y, z) : 0;
}

INLINE void link_end(const vxm_call *call, const per_label_layout *layout, GLOBAL uint32_t *row, const int at[3],
                     int near, uint32_t junction)
{
    const int32_t *size = call->tile.in[0].size;
    const int64_t place =
        ((int64_t)(at[2] + near / 9 - 1) * size[1] + at[1] + near / 3 % 3 - 1) * size[0] + at[0] + near % 3 - 1;
    per_label_add(row, layout, LINK_ENDS, 0, 0, 1);
    per_label_add(row, layout, LINK_PLACES, 0, 0, place);
    per_label_add(row, layout, LINK_SQUARES, place, place, 0);
    per_label_add(row, layout, LINK_JUNCTIONS, 0, 0, junction);
    per_label_add(row, layout, LINK_PRODUCTS, junction, place, 0);
}

/* The inputs are the labels of the branches, of the junctions and of the skeletons. */
INLINE void link_sums(const vxm_call *call, const links_params *params, GLOBAL uint32_t *row, const int at[3])
{
    int64_t length = 0;
    int neighbours = 0;
    for (int near = 0; near < 27; near++) {
        if (near == 13 || !link_near(call, 2, at, near))
            continue;
        const uint32_t junction = link_near(call, 1, at, near);
        neighbours++;
        length += (junction ? 2 : 1) * params->half_steps[vxm_least(near, 26 - near)];
        if (junction)
            link_end(call, &params->layout, row, at, near, junction);
    }
    for (; neighbours < 2; neighbours++)
        link_end(call, &params->layout, row, at, 13, 0);
    per_label_raise(&row[PER_LABEL_MAXIMA], link_near(call, 2, at, 13));
    per_label_add(row, &params->layout, LINK_VOXELS, 0, 0, 1);
    per_label_add(row, &params->layout, LINK_LENGTH, 0, 0, length);
}

INLINE void links_voxel(const vxm_call *call, const links_params *params, int x, int y, int z)
{
    if (params->phase == LINKS_KINDS) {
        const int at[3] = {x, y, z};
        int count = 0;
        for (int near = 0; near < 27 && vxm_input(call, 0, x, y, z); near++)
            count += link_near(call, 0, at, near) != 0;
        const int all = call->tile.in[0].size[2] > 2 ? 27 : 9 * call->tile.in[0].size[2];
        vxm_output(call, x, y, z,
                   count == all ? LINK_SOLID
                   : count > 3  ? LINK_JUNCTION
                   : count      ? LINK_BRANCH
                                : LINK_NONE);
        return;
    }
    const per_label_strip strip = per_label_strip_of(call, &params->layout, x, y, z);
    const int along_x = params->layout.axis == 0;
    for (int i = 0; i < strip.length; i++) {
        const int at[3] = {strip.at[0] + i * along_x, strip.at[1] + i * !along_x, strip.at[2]};
        const uint32_t branch = vxm_input(call, 0, at[0], at[1], at[2]);
        GLOBAL uint32_t *row = branch ? per_label_row(call, &params->layout, branch, 0) : 0;
        if (row)
            link_sums(call, params, row, at);
    }
}

VXM_PLAIN_KERNEL(links, links_params)

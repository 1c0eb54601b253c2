/* Compares each voxel with its neighbours. NaN is never a peak, and no neighbour. */
#include "device/voxelwise.cl"
#include "ops/label/peak_rules.cl"

INLINE uint32_t peak_key(const vxm_call *call, int input, int x, int y, int z)
{
    const int type = call->tile.in[0].type;
    return peak_key_of(vxm_load_word(call->in[input], type, vxm_index(&call->tile.in[input], x, y, z)), type);
}

INLINE uint32_t second_byte(const vxm_call *call, int x, int y, int z)
{
    return ((GLOBAL const uint8_t *)call->in[1])[vxm_index(&call->tile.in[1], x, y, z)];
}

/* Whether a voxel with this key has nothing higher around it. */
INLINE bool is_highest(const vxm_call *call, const peaks_params *params, uint32_t key, int x, int y, int z)
{
    return params->screened ? second_byte(call, x, y, z) != SCREEN_NONE : peak_key(call, 1, x, y, z) == key;
}

/* The key of a neighbour; or the voxel's own, with `present` false, where there is none. */
INLINE uint32_t key_beside(const vxm_call *call, const peaks_params *params, const int at[3], int near, bool *present)
{
    const int offsets[3] = {near % 3 - 1, near / 3 % 3 - 1, near / 9 - 1};
    *present = near != 13;
    UNROLL
    for (int axis = 0; axis < 3; axis++)
        *present &= !offsets[axis] || (params->halo[axis] &&
                                       (uint32_t)(at[axis] + offsets[axis]) < (uint32_t)call->tile.in[0].size[axis]);
    return peak_key(call, 0, at[0] + *present * offsets[0], at[1] + *present * offsets[1],
                    at[2] + *present * offsets[2]);
}

/* How a voxel compares with its neighbours; `equals` has a bit for each. */
typedef struct peak_survey {
    uint32_t equals;
    bool higher, lower;
} peak_survey;

/* The loads do not wait for each other. */
INLINE peak_survey survey_peak(const vxm_call *call, const peaks_params *params, uint32_t key, const int at[3])
{
    peak_survey survey = {0, false, false};
    bool present;
    UNROLL_ALL
    for (int near = 0; near < 27; near++) {
        const uint32_t other = key_beside(call, params, at, near, &present);
        survey.equals |= (uint32_t)(present && other == key) << near;
        survey.higher |= other > key;
        survey.lower |= other < key;
    }
    return survey;
}

/* For a voxel with one equal neighbour. In noise most plateaus are such pairs, which then need no labels. */
INLINE uint32_t judge_pair(const vxm_call *call, const peaks_params *params, uint32_t key, const int at[3], int near)
{
    const int beside[3] = {at[0] + near % 3 - 1, at[1] + near / 3 % 3 - 1, at[2] + near / 9 - 1};
    const peak_survey other = survey_peak(call, params, key, beside);
    if (other.equals != 1U << (26 - near) || !other.lower)
        return PLATEAU_ABOVE;
    return near > 13 ? PLATEAU_ALONE : PLATEAU_NONE;
}

/* Only a voxel with an equal neighbour takes a second look. */
INLINE uint32_t judge_peak(const vxm_call *call, const peaks_params *params, uint32_t key, int x, int y, int z)
{
    const int at[3] = {x, y, z};
    const peak_survey own = survey_peak(call, params, key, at);
    const bool pair = params->settles && vxm_count_bits(own.equals) == 1;
    if (params->phase == PEAKS_STRICT)
        return !own.higher && !own.equals;
    for (uint32_t rest = own.equals; rest; rest &= rest - 1) {
        const int near = vxm_lowest_bit(rest);
        if (!is_highest(call, params, key, x + near % 3 - 1, y + near / 3 % 3 - 1, z + near / 9 - 1))
            return pair ? PLATEAU_NONE : PLATEAU_SPOILT;
    }
    if (!own.lower)
        return PLATEAU_INSIDE;
    return pair         ? judge_pair(call, params, key, at, vxm_lowest_bit(own.equals))
           : own.equals ? PLATEAU_ABOVE
                        : PLATEAU_ALONE;
}

INLINE uint32_t is_earliest(const vxm_call *call, const peaks_params *params, int x, int y, int z)
{
    const vxm_window *in = &call->tile.in[0];
    const int32_t *halo = params->halo;
    const int64_t stride = halo[0] ? 1 : halo[1] ? in->row : in->plane;
    const int steps = vxm_least(halo[0], x) + vxm_least(halo[1], y) + vxm_least(halo[2], z);
    GLOBAL const uint8_t *own = (GLOBAL const uint8_t *)call->in[0] + vxm_index(in, x, y, z);
    for (int step = 1; step <= steps; step++) {
        if (own[-step * stride])
            return 0;
    }
    return 1;
}

INLINE uint32_t judge_candidate(const vxm_call *call, const peaks_params *params, int x, int y, int z)
{
    if (params->phase == PEAKS_EARLIEST)
        return is_earliest(call, params, x, y, z);
    const uint32_t status = judge_peak(call, params, peak_key(call, 0, x, y, z), x, y, z);
    return params->keeps_mask ? 2 * status + 1 : status;
}

/* Cheap, and false for most voxels. */
INLINE bool may_be_peak(const vxm_call *call, const peaks_params *params, int x, int y, int z)
{
    if (params->phase != PEAKS_PLATEAUS || params->screened)
        return second_byte(call, x, y, z) == 1;
    const uint32_t key = peak_key(call, 0, x, y, z);
    return (key == peak_key(call, 1, x, y, z)) & (key >= params->least) & (key <= params->most);
}

/* The result for any other voxel. */
INLINE uint32_t settled_status(const vxm_call *call, const peaks_params *params, int x, int y, int z)
{
    if (params->keeps_mask)
        return second_byte(call, x, y, z);
    if (!params->screened || second_byte(call, x, y, z) != SCREEN_ALONE)
        return 0;
    return params->phase == PEAKS_STRICT ? 1 : PLATEAU_ALONE;
}

INLINE uint32_t peaks_word(const vxm_call *call, const peaks_params *params, int x, int y, int z)
{
    return may_be_peak(call, params, x, y, z) ? judge_candidate(call, params, x, y, z)
                                              : settled_status(call, params, x, y, z);
}

#ifndef VARIANT_peaks_rows

VXM_VOXELWISE_KERNEL(peaks, peaks_params)

#else

/* By a neighbour across x or y. */
INLINE bool is_overtopped(const vxm_call *call, const peaks_params *params, int x, int y, int z)
{
    const int at[3] = {x, y, z};
    bool overtopped = false, present;
    UNROLL
    for (int near = 10; near <= 16; near += 2)
        overtopped |= key_beside(call, params, at, near, &present) > peak_key(call, 0, x, y, z);
    return overtopped;
}

/* A work item tests several rows at once, and then judges its few candidates; limited by bandwidth. */
__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(peaks_params))
{
    VXM_GATHER_CALL;
    VXM_GATHER_PARAMS(peaks_params);
    const int x = tile.out.first[0] + (int)get_global_id(0), z = tile.out.first[2] + (int)get_global_id(2);
    const int y = tile.out.first[1] + (int)get_global_id(1) * VXM_VOXELWISE_ROWS;
    uint32_t candidates = 0, statuses = 0, words[VXM_VOXELWISE_ROWS];
    if (x >= tile.out.end[0] || y >= tile.out.end[1])
        return;
    UNROLL
    for (int i = 0; i < VXM_VOXELWISE_ROWS; i++) {
        candidates |= (uint32_t)may_be_peak(&call, &fixed, x, min(y + i, tile.out.end[1] - 1), z) << i;
        statuses |= settled_status(&call, &fixed, x, min(y + i, tile.out.end[1] - 1), z) << 4 * i;
    }
    if (fixed.phase == PEAKS_STRICT && !fixed.screened && candidates) {
        UNROLL
        for (int i = 0; i < VXM_VOXELWISE_ROWS; i++)
            candidates &= ~((uint32_t)is_overtopped(&call, &fixed, x, min(y + i, tile.out.end[1] - 1), z) << i);
    }
    for (; candidates; candidates &= candidates - 1) {
        const int i = vxm_lowest_bit(candidates);
        statuses |= judge_candidate(&call, &fixed, x, min(y + i, tile.out.end[1] - 1), z) << 4 * i;
    }
    UNROLL
    for (int i = 0; i < VXM_VOXELWISE_ROWS; i++)
        words[i] = statuses >> 4 * i & 15;
    vxm_output_rows(&call, x, y, z, words, VXM_VOXELWISE_ROWS, 1);
}

#endif

/* Compares each voxel with its neighbours. NaN is never a peak, and no neighbour. */
#include "device/kernel.cl"

enum {
    PEAKS_STRICT,   /* 1 where the second input is set and the voxel is above all 26 */
    PEAKS_EARLIEST, /* 1 where the second input is set, and the first is not within the halo before the voxel */
    PEAKS_PLATEAUS, /* the second input is the maximum around each voxel; the result is one of the following */
};
/* A whole plateau is what its greatest voxel is. A voxel that is alone on its peak needs no such look. */
enum { PLATEAU_NONE, PLATEAU_INSIDE, PLATEAU_ABOVE, PLATEAU_SPOILT, PLATEAU_ALONE };

typedef struct peaks_params {
    int32_t phase;
    int32_t halo[3];      /* 0 or 1; for PEAKS_EARLIEST any length, along one axis */
    uint32_t least, most; /* the keys that a plateau may have */
} peaks_params;

/* Both zeros have one key. */
INLINE uint32_t peak_key(const vxm_call *call, int input, int x, int y, int z)
{
    const int type = call->tile.in[0].type;
    const uint32_t word = vxm_load_word(call->in[input], type, vxm_index(&call->tile.in[input], x, y, z));
    return vxm_word_is_nan(word, type) ? 0 : vxm_word_key(type == VXM_FLOAT32 && word == VXM_SIGN_BIT ? 0 : word, type);
}

INLINE uint32_t judge_peak(const vxm_call *call, const peaks_params *params, uint32_t key, int x, int y, int z)
{
    const int32_t *size = call->tile.in[0].size, *halo = params->halo;
    uint32_t status = PLATEAU_INSIDE;
    int equals = 0;
    for (int k = vxm_most(z - halo[2], 0); k <= vxm_least(z + halo[2], size[2] - 1); k++) {
        for (int j = vxm_most(y - halo[1], 0); j <= vxm_least(y + halo[1], size[1] - 1); j++) {
            for (int i = vxm_most(x - halo[0], 0); i <= vxm_least(x + halo[0], size[0] - 1); i++) {
                const uint32_t near = peak_key(call, 0, i, j, k);
                if (params->phase == PEAKS_STRICT && near >= key && (i != x || j != y || k != z))
                    return 0;
                if (params->phase == PEAKS_PLATEAUS && near == key && peak_key(call, 1, i, j, k) != key)
                    return PLATEAU_SPOILT;
                status = params->phase == PEAKS_PLATEAUS && near < key ? PLATEAU_ABOVE : status;
                equals += near == key;
            }
        }
    }
    return status == PLATEAU_ABOVE && equals == 1 ? PLATEAU_ALONE : status;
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
    return judge_peak(call, params, peak_key(call, 0, x, y, z), x, y, z);
}

/* Cheap, and false for nearly every voxel. */
INLINE bool may_be_peak(const vxm_call *call, const peaks_params *params, int x, int y, int z)
{
    const uint32_t key = peak_key(call, 0, x, y, z);
    if (params->phase == PEAKS_PLATEAUS)
        return (key == peak_key(call, 1, x, y, z)) & (key >= params->least) & (key <= params->most);
    return ((GLOBAL const uint8_t *)call->in[1])[vxm_index(&call->tile.in[1], x, y, z)];
}

INLINE void peaks_voxel(const vxm_call *call, const peaks_params *params, int x, int y, int z)
{
    ((GLOBAL uint8_t *)call->out)[vxm_index(&call->tile.out, x, y, z)] =
        may_be_peak(call, params, x, y, z) ? (uint8_t)judge_candidate(call, params, x, y, z) : 0;
}

VXM_PLAIN_KERNEL(peaks, peaks_params)

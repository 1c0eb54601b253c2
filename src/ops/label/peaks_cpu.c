/* Peaks on the CPU: a vectorised test of each row leaves few voxels to be judged; limited by bandwidth. */
#include "device/simd.h"
#include "ops/label/peaks.cl"

INLINE void peaks_row(const vxm_call *call, const peaks_params *params, int y, int z)
{
    enum { CANDIDATE = 255 };
    const vxm_window *box = &call->tile.out;
    const int first = box->first[0], count = box->end[0] - first;
    uint8_t *restrict out = vxm_row(call->out, box, first, y, z);
    for (int i = 0; i < count; i++)
        out[i] = (uint8_t)(may_be_peak(call, params, first + i, y, z) * CANDIDATE |
                           settled_status(call, params, first + i, y, z));
    for (int i = 1; i < count - 1 && params->phase == PEAKS_STRICT && !params->screened; i++) {
        const uint32_t key = peak_key(call, 0, first + i, y, z);
        const uint32_t before = peak_key(call, 0, first + i - 1, y, z), after = peak_key(call, 0, first + i + 1, y, z);
        out[i] &= (uint8_t)(-((key > before) & (key > after)) | params->keeps_mask);
    }
    for (uint8_t *next = out; (next = memchr(next, CANDIDATE, (size_t)(out + count - next))); next++) {
        const int x = first + (int)(next - out);
        *next = (uint8_t)judge_candidate(call, params, x, y, z);
    }
}

INLINE void peaks_piece(const vxm_call *call, peaks_params params, int phase, bool screened, int type)
{
    const vxm_call typed = vxm_typed_call(call, type, VXM_UINT8);
    params.phase = phase;
    params.screened = screened;
    params.keeps_mask = phase == PEAKS_STRICT && !screened && params.keeps_mask;
    for (int z = typed.tile.out.first[2]; z < typed.tile.out.end[2]; z++) {
        for (int y = typed.tile.out.first[1]; y < typed.tile.out.end[1]; y++)
            peaks_row(&typed, &params, y, z);
    }
}

static void peaks_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    (void)workspace;
    const peaks_params *params = untyped;
    const int type = call->tile.in[0].type;
    if (params->screened)
        VXM_WITH_TYPE(type, TYPE, peaks_piece(call, *params, params->phase, true, TYPE))
    else if (params->phase == PEAKS_STRICT)
        VXM_WITH_TYPE(type, TYPE, peaks_piece(call, *params, PEAKS_STRICT, false, TYPE))
    else if (params->phase == PEAKS_EARLIEST)
        peaks_piece(call, *params, PEAKS_EARLIEST, false, VXM_UINT8);
    else
        VXM_WITH_TYPE(type, TYPE, peaks_piece(call, *params, PEAKS_PLATEAUS, false, TYPE))
}

VXM_CPU_VARIANTS(peaks);

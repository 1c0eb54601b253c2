/* What the kernels that look for peaks agree on. */
#ifndef VXM_OPS_LABEL_PEAK_RULES_CL
#define VXM_OPS_LABEL_PEAK_RULES_CL

#include "device/kernel.cl"

enum {
    PEAKS_STRICT,   /* 1 where the second input is set and the voxel is above all 26 */
    PEAKS_EARLIEST, /* 1 where the second input is set, and the first is not within the halo before the voxel */
    PEAKS_PLATEAUS, /* the second input is the maximum around each voxel; the result is one of the following */
};
/* A whole plateau is what its greatest voxel is. A voxel that is alone on its peak needs no such look. */
enum { PLATEAU_NONE, PLATEAU_INSIDE, PLATEAU_ABOVE, PLATEAU_SPOILT, PLATEAU_ALONE };
enum { SCREEN_NONE, SCREEN_TIED, SCREEN_ALONE };

typedef struct peaks_params {
    int32_t phase;
    int32_t halo[3];      /* 0 or 1; for PEAKS_EARLIEST any length, along one axis */
    uint32_t least, most; /* the keys that a plateau may have */
    int32_t settles;      /* plateaus of two voxels are judged here too, which takes twice the halo */
    int32_t screened;     /* the second input is the result of screen.cl */
    int32_t keeps_mask;   /* with PEAKS_STRICT: the result is the second input, with 3 at the peaks */
    int32_t unused;
} peaks_params;

/* Both zeros have one key. */
INLINE uint32_t peak_key_of(uint32_t word, int type)
{
    return vxm_word_is_nan(word, type) ? 0 : vxm_word_key(type == VXM_FLOAT32 && word == VXM_SIGN_BIT ? 0 : word, type);
}

#endif

/* Kernels that compute one word for each voxel, by a function NAME_word(call, params, x, y, z). This gives them their
 * plain variant and a tuned one for the GPU. There a work item loads for several rows before it stores any, which keeps
 * enough bytes in flight to be limited by bandwidth. */
#ifndef VXM_DEVICE_VOXELWISE_CL
#define VXM_DEVICE_VOXELWISE_CL

#include "device/kernel.cl"

#ifndef VXM_VOXELWISE_ROWS
#define VXM_VOXELWISE_ROWS 8
#endif

#ifdef VARIANT_voxelwise

/* A work item's rows are a group's height apart, so that neighbouring items take neighbouring voxels. */
#define VXM_VOXELWISE_ENTRY(name, params_type)                                                                         \
    __kernel void VARIANT(VXM_KERNEL_ARGUMENTS(params_type))                                                           \
    {                                                                                                                  \
        VXM_GATHER_CALL;                                                                                               \
        VXM_GATHER_PARAMS(params_type);                                                                                \
        const int step = (int)get_local_size(1);                                                                       \
        const int x = tile.out.first[0] + (int)get_global_id(0), z = tile.out.first[2] + (int)get_global_id(2);        \
        const int y = tile.out.first[1] + vxm_group(1) * step * VXM_VOXELWISE_ROWS + (int)get_local_id(1);             \
        uint32_t words[VXM_VOXELWISE_ROWS];                                                                            \
        if (x >= tile.out.end[0] || y >= tile.out.end[1])                                                              \
            return;                                                                                                    \
        UNROLL                                                                                                         \
        for (int i = 0; i < VXM_VOXELWISE_ROWS; i++)                                                                   \
            words[i] = name##_word(&call, &VXM_PARAMS, x, min(y + i * step, tile.out.end[1] - 1), z);                  \
        vxm_output_rows(&call, x, y, z, words, VXM_VOXELWISE_ROWS, step);                                              \
    }

#else
#define VXM_VOXELWISE_ENTRY(name, params_type) VXM_PLAIN_KERNEL(name, params_type)
#endif

#define VXM_VOXELWISE_KERNEL(name, params_type)                                                                        \
    INLINE void name##_voxel(const vxm_call *call, const params_type *params, int x, int y, int z)                     \
    {                                                                                                                  \
        vxm_output(call, x, y, z, name##_word(call, params, x, y, z));                                                 \
    }                                                                                                                  \
    VXM_VOXELWISE_ENTRY(name, params_type)

#endif

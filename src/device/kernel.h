/* How the host describes a kernel: its plain variant, and any tuned variants for the GPU and the CPU. */
#ifndef VXM_DEVICE_KERNEL_H
#define VXM_DEVICE_KERNEL_H

#include "device/tile.h"

#include <stdbool.h>

/* Instruction sets of the CPU variants. Other processors than x86 have only the first, which on Arm is NEON. */
typedef enum vxm_isa { VXM_ISA_BASE, VXM_ISA_AVX2, VXM_ISA_AVX512, VXM_ISA_COUNT } vxm_isa;

struct vxm_call;
typedef void (*vxm_cpu_function)(const struct vxm_call *call, const void *params, void *workspace);
typedef struct vxm_cpu_variants {
    vxm_cpu_function plain, tuned;
} vxm_cpu_variants;

/* How the tuned CPU variant likes its work: a thread takes at most `piece` voxels at a time. */
typedef struct vxm_cpu_needs {
    int64_t piece[3];
    int64_t workspace_bytes;
} vxm_cpu_needs;

/* Work-groups along each axis, and work items in each group. */
typedef struct vxm_grid {
    int64_t groups[3];
    int group[3];
} vxm_grid;

typedef struct vxm_kernel {
    const char *name;
    const char *program; /* OpenCL text */
    const vxm_cpu_variants *cpu[VXM_ISA_COUNT];
    size_t params_bytes;
    vxm_cpu_needs (*cpu_needs)(const void *params); /* NULL: whole rows, no workspace */
    /* The tuned GPU variant, or NULL. It is compiled with VARIANT defined as its name, and with VARIANT_<its name>,
     * IN_TYPE and OUT_TYPE. `grid` is given the most work items that a group may have, a power of two from 32 to 256,
     * and may decline. Without a `grid`, the variant is the plain kernel, which gains from knowing the types if it has
     * many loads.
     */
    const char *gpu_name;
    bool (*gpu_grid)(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid);
    /* Its GPU variants never read the result, and store each voxel of it once, through vxm_epilogue. */
    bool takes_epilogue;
    /* OpenCL text before and after the program, in a copy of a kernel that is specialised for one step; or NULL. */
    const char *definitions, *epilogue;
} vxm_kernel;

/* For variants in which a work item takes `rows` rows and `planes` planes, and a group is `width` items wide. */
vxm_grid vxm_grid_of_rows(const vxm_window *box, int width, int rows, int planes, int group_limit);
/* That of VXM_VOXELWISE_KERNEL (device/voxelwise.cl). */
bool vxm_voxelwise_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid);

static inline void vxm_use_voxelwise_variant(vxm_kernel *kernel)
{
    kernel->gpu_name = "voxelwise";
    kernel->gpu_grid = vxm_voxelwise_grid;
}

#if defined(__x86_64__) && defined(VXM_WITHOUT_AVX512)
#define VXM_EACH_ISA(kernel) &vxm_##kernel##_base, &vxm_##kernel##_avx2
#elif defined(__x86_64__)
#define VXM_EACH_ISA(kernel) &vxm_##kernel##_base, &vxm_##kernel##_avx2, &vxm_##kernel##_avx512
#else
#define VXM_EACH_ISA(kernel) &vxm_##kernel##_base
#endif

/* For a kernel NAME in NAME.cl and NAME_cpu.c: declares what the build makes of them, and fills the first fields. */
#define VXM_DECLARE_KERNEL(name)                                                                                       \
    extern const char vxm_##name##_program[];                                                                          \
    extern const vxm_cpu_variants vxm_##name##_base, vxm_##name##_avx2, vxm_##name##_avx512
#define VXM_KERNEL(kernel, params_type)                                                                                \
    .name = #kernel, .program = vxm_##kernel##_program, .cpu = {VXM_EACH_ISA(kernel)},                                 \
    .params_bytes = sizeof(params_type)

#endif

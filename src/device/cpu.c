/* The native CPU back end: a launch is cut into pieces, which the pool's threads take in turn. */
#include "device/cpu.h"

#include "base/box.h"
#include "base/pool.h"
#include "device/fft.h"
#include "device/kernel.cl"

#include <fenv.h>
#include <stdio.h>
#include <string.h>

/* One piece should take well under a tenth of a second, so that cancelling is prompt. */
#define MOST_OPERATIONS 2e8
enum { PIECE_VOXELS = 1 << 15 };

typedef struct cpu_state {
    vxm_owner workspace_owner;
    char *workspace;
    int64_t workspace_bytes;
} cpu_state;

vxm_isa vxm_cpu_isa(void)
{
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return VXM_ISA_BASE;
#if defined(VXM_WITHOUT_AVX512)
    const bool wide = false;
#else
    const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
#endif
    return wide ? VXM_ISA_AVX512 : VXM_ISA_AVX2;
#else
    return VXM_ISA_BASE;
#endif
}

void vxm_cpu_describe(const vxm_runtime *runtime, vxm_device_info *info)
{
#if defined(__aarch64__)
    static const char *const sets[] = {"NEON"};
#else
    static const char *const sets[] = {"portable vectors", "AVX2", "AVX-512"};
#endif
    *info = (vxm_device_info){.name = "cpu",
                              .class = VXM_NATIVE_CPU,
                              .memory = INT64_MAX / 4,
                              .largest_buffer = INT64_MAX / 4,
                              .compute_units = runtime->threads,
                              .shares_host_memory = true,
                              .tested = true};
    snprintf(info->driver, sizeof info->driver, "%s", sets[vxm_cpu_isa()]);
}

int64_t vxm_cpu_workspace_bytes(const vxm_kernel *kernel, const void *params)
{
    return kernel->cpu_needs ? vxm_round_up(kernel->cpu_needs(params).workspace_bytes, 64) : 0;
}

int64_t vxm_cpu_workspace_held(const vxm_device *device)
{
    return device ? ((const cpu_state *)device->state)->workspace_bytes : 0;
}

void vxm_cpu_release_workspace(void *device)
{
    cpu_state *state = ((vxm_device *)device)->state;
    vxm_empty(&state->workspace_owner);
    state->workspace_bytes = 0;
}

static vxm_status open_cpu(vxm_device *device)
{
    cpu_state *state;
    VXM_NEW(&device->owner, state, 1);
    state->workspace_owner.runtime = device->runtime;
    device->state = state;
    return vxm_defer(&device->owner, vxm_cpu_release_workspace, device);
}

static vxm_status allocate(vxm_buffer *buffer)
{
    buffer->data = vxm_allocate(&buffer->owner, buffer->bytes, 1);
    return buffer->data ? VXM_OK : VXM_ERROR_SPACE;
}

static vxm_status upload(vxm_buffer *to, int64_t offset, const void *from, int64_t bytes)
{
    memcpy((char *)to->data + offset, from, (size_t)bytes);
    return VXM_OK;
}

static vxm_status download(const vxm_buffer *from, int64_t offset, void *to, int64_t bytes)
{
    memcpy(to, (const char *)from->data + offset, (size_t)bytes);
    return VXM_OK;
}

static vxm_status exchange(const vxm_buffer *buffer, int64_t offset, const void *from, void *to, int64_t bytes)
{
    char *held = (char *)buffer->data + offset;
    memcpy(to ? to : held, to ? held : from, (size_t)bytes);
    return VXM_OK;
}

void vxm_cpu_call(vxm_cpu_function function, const vxm_call *call, const void *params, void *workspace)
{
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    function(call, params, workspace);
    fesetenv(&callers);
}

typedef struct running {
    vxm_cpu_function function;
    vxm_call call;
    const void *params;
    vxm_box box;
    int64_t piece[VXM_AXES];
    int64_t half; /* of the pieces, rounded up; 0 for one thread */
    char *workspace;
    int64_t workspace_bytes;
} running;

static vxm_status run_piece(void *state, int64_t index, int worker)
{
    const running *run = state;
    /* Threads that start far apart do not wait for each other's new pages. */
    const int64_t place = run->half ? index % 2 * run->half + index / 2 : index;
    const vxm_box piece = vxm_box_piece(&run->box, run->piece, place);
    vxm_call call = run->call;
    for (int axis = 0; axis < 3; axis++) {
        call.tile.out.first[axis] = (int32_t)piece.first[axis];
        call.tile.out.end[axis] = (int32_t)piece.end[axis];
    }
    vxm_cpu_call(run->function, &call, run->params, run->workspace + worker * run->workspace_bytes);
    return VXM_OK;
}

static void choose_piece(const vxm_device *device, const vxm_launch *launch, running *run)
{
    const vxm_kernel *kernel = launch->kernel;
    const int threads = device->runtime->threads;
    int64_t room = PIECE_VOXELS;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t most = kernel->cpu_needs ? kernel->cpu_needs(launch->params).piece[axis] : VXM_MAX(room, 1);
        run->piece[axis] = VXM_MIN(vxm_side(&run->box, axis), most);
        room /= run->piece[axis];
    }
    for (int axis = 2; axis >= 0; axis--) {
        const int64_t least = axis == 0 ? 64 : 1;
        while (run->piece[axis] > least) {
            const double operations = launch->cost * (double)(run->piece[0] * run->piece[1] * run->piece[2]);
            const int64_t pieces = vxm_box_pieces(&run->box, run->piece);
            const bool uneven = threads > 2 && pieces < 4 * (int64_t)threads; /* many would wait for the last piece */
            if (operations < (pieces < threads ? 1e6 : uneven ? 1e7 : MOST_OPERATIONS))
                break;
            run->piece[axis] = vxm_divide_up(run->piece[axis], 2);
        }
    }
}

static void *data_of(const vxm_buffer *buffer)
{
    return buffer ? buffer->data : NULL;
}

static vxm_status launch_on_cpu(vxm_device *device, const vxm_launch *launch)
{
    const vxm_cpu_variants *variants = launch->kernel->cpu[device->variants.isa];
    running run = {.function = device->variants.plain ? variants->plain : variants->tuned,
                   .call = {launch->tile, {0}, data_of(launch->table), data_of(launch->out), data_of(launch->partial)},
                   .params = launch->params,
                   .box = {.end = {1, 1, 1, 1, 1}},
                   .piece = {1, 1, 1, 1, 1},
                   .workspace_bytes = vxm_cpu_workspace_bytes(launch->kernel, launch->params)};
    for (int input = 0; input < VXM_MAX_INPUTS; input++)
        run.call.in[input] = data_of(launch->in[input]);
    for (int axis = 0; axis < 3; axis++) {
        run.box.first[axis] = launch->tile.out.first[axis];
        run.box.end[axis] = launch->tile.out.end[axis];
    }
    choose_piece(device, launch, &run);

    cpu_state *state = device->state;
    const int64_t wanted = VXM_MAX(run.workspace_bytes * device->runtime->threads, 1);
    if (state->workspace_bytes < wanted) {
        vxm_cpu_release_workspace(device);
        VXM_NEW(&state->workspace_owner, state->workspace, wanted);
        state->workspace_bytes = wanted;
    }
    run.workspace = state->workspace;
    const int64_t pieces = vxm_box_pieces(&run.box, run.piece);
    run.half = device->runtime->threads > 1 ? (pieces + 1) / 2 : 0;
    return vxm_parallel(device->runtime, pieces, run_piece, &run);
}

static vxm_status finish(vxm_device *device)
{
    (void)device;
    return VXM_OK;
}

const vxm_backend vxm_cpu_backend = {open_cpu, allocate,      upload, download,
                                     exchange, launch_on_cpu, finish, .fft = vxm_cpu_fft};

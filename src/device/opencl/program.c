/* Building kernels, through a cache on disk that is keyed by device, driver, options and text. */
#include "device/disk_cache.h"
#include "device/opencl/driver.h"

#include <string.h>

/* NULL if the cache has no binary that the driver accepts. */
static cl_program load(vxm_disk_entry *entry, const vxm_device *device, const char *options)
{
    const vxm_cl_device *state = device->state;
    size_t bytes;
    const unsigned char *binary = vxm_disk_entry_load(entry, &bytes);
    if (!binary)
        return NULL;
    cl_device_id id = device->info.id;
    cl_program made = state->cl->CreateProgramWithBinary(state->context, 1, &id, &bytes, &binary, NULL, NULL);
    if (!made || state->cl->BuildProgram(made, 1, &id, options, NULL, NULL) == CL_SUCCESS)
        return made;
    state->cl->ReleaseProgram(made);
    return NULL;
}

static void save(vxm_disk_entry *entry, const vxm_cl *cl, cl_program program)
{
    size_t bytes = 0;
    if (cl->GetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL) != CL_SUCCESS || !bytes)
        return;
    unsigned char *binary = vxm_allocate(&entry->owner, (int64_t)bytes, 1);
    if (binary && cl->GetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL) == CL_SUCCESS)
        vxm_disk_entry_save(entry, binary, bytes);
}

static cl_int compile(const vxm_device *device, const char *text, const char *options, cl_program *program)
{
    const vxm_cl_device *state = device->state;
    cl_device_id id = device->info.id;
    cl_int code;
    *program = state->cl->CreateProgramWithSource(state->context, 1, &text, NULL, &code);
    return code == CL_SUCCESS ? state->cl->BuildProgram(*program, 1, &id, options, NULL, NULL) : code;
}

cl_int vxm_cl_build_program(const vxm_device *device, const char *text, const char *options, cl_program *program)
{
    const vxm_cl_device *state = device->state;
    vxm_disk_entry entry;
    vxm_disk_entry_open(&entry, &device->info, "kernel", options, text);
    cl_int code = CL_SUCCESS;
    *program = load(&entry, device, options);
    if (!*program) {
        code = compile(device, text, options, program);
        if (code == CL_SUCCESS && entry.path)
            save(&entry, state->cl, *program);
    }
    vxm_disk_entry_close(&entry);
    return code;
}

static vxm_phrase build_log(const vxm_device *device, const vxm_cl_kernel *built)
{
    char log[16384] = "";
    built->cl->GetProgramBuildInfo(built->program, device->info.id, CL_PROGRAM_BUILD_LOG, sizeof log - 1, log, NULL);
    return vxm_phrase_of("%s", log);
}

static void release_kernel(void *object)
{
    const vxm_cl_kernel *built = object;
    if (built->kernel)
        built->cl->ReleaseKernel(built->kernel);
    if (built->program)
        built->cl->ReleaseProgram(built->program);
}

/* A kernel may allow fewer work items than its device, so ask the kernel. */
static cl_int find_group_limit(const vxm_device *device, vxm_cl_kernel *built)
{
    size_t most = 1;
    const cl_int code = built->cl->GetKernelWorkGroupInfo(built->kernel, device->info.id, CL_KERNEL_WORK_GROUP_SIZE,
                                                          sizeof most, &most, NULL);
    built->group_limit = device->caution > 1 ? 64 : 256;
    while (built->group_limit > 1 && (size_t)built->group_limit > most)
        built->group_limit /= 2;
    return code;
}

static vxm_status build(vxm_device *device, vxm_cl_kernel *built)
{
    const vxm_cl_device *state = device->state;
    const bool tuned = built->in_type >= 0;
    vxm_phrase options = vxm_phrase_of("-cl-std=CL1.2 -w%s",
                                       device->info.exact_division ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
    if (tuned)
        vxm_append(options.text, sizeof options.text, " -DVARIANT=%s -DVARIANT_%s -DIN_TYPE=%d -DOUT_TYPE=%d",
                   built->name, built->name, built->in_type, built->out_type);
    vxm_owner owner = {.runtime = device->runtime};
    char *text;
    VXM_TRY(vxm_own_text(&owner, &text, "%s%s%s", built->definitions, built->text, built->epilogue));
    cl_int code = vxm_cl_build_program(device, text, options.text, &built->program);
    vxm_empty(&owner);
    if (code == CL_BUILD_PROGRAM_FAILURE && !tuned)
        return VXM_FAIL(device->runtime, VXM_ERROR_DEVICE, "%s could not compile the kernel %s (%s)", device->info.name,
                        built->name, build_log(device, built).text);
    if (code == CL_BUILD_PROGRAM_FAILURE) {
        VXM_WARN(device->runtime,
                 "%s could not compile the kernel %s (%s); using the slower plain variant, same result",
                 device->info.name, built->name, build_log(device, built).text);
        built->passed_over = true;
        return VXM_OK;
    }
    if (code == CL_SUCCESS)
        built->kernel = state->cl->CreateKernel(built->program, built->name, &code);
    if (code == CL_SUCCESS)
        code = find_group_limit(device, built);
    return vxm_cl_check(device, code, "building a kernel");
}

vxm_status vxm_cl_build(vxm_device *device, const vxm_launch *launch, bool tuned, vxm_cl_kernel **built)
{
    vxm_cl_device *state = device->state;
    const vxm_cl_kernel wanted = {.next = state->kernels,
                                  .cl = state->cl,
                                  .text = launch->kernel->program,
                                  .name = tuned ? launch->kernel->gpu_name : launch->kernel->name,
                                  .definitions = launch->kernel->definitions ? launch->kernel->definitions : "",
                                  .epilogue = launch->kernel->epilogue ? launch->kernel->epilogue : "",
                                  .in_type = tuned ? launch->tile.in[0].type : -1,
                                  .out_type = tuned ? launch->tile.out.type : -1};
    for (*built = state->kernels; *built; *built = (*built)->next) {
        if ((*built)->text == wanted.text && strcmp((*built)->name, wanted.name) == 0 &&
            (*built)->in_type == wanted.in_type && (*built)->out_type == wanted.out_type &&
            strcmp((*built)->definitions, wanted.definitions) == 0 && strcmp((*built)->epilogue, wanted.epilogue) == 0)
            return VXM_OK;
    }
    char *definitions, *epilogue;
    VXM_TRY(vxm_own_text(&device->owner, &definitions, "%s", wanted.definitions));
    VXM_TRY(vxm_own_text(&device->owner, &epilogue, "%s", wanted.epilogue));
    VXM_NEW(&device->owner, *built, 1);
    **built = wanted;
    (*built)->definitions = definitions;
    (*built)->epilogue = epilogue;
    VXM_TRY(vxm_defer(&device->owner, release_kernel, *built));
    VXM_TRY(build(device, *built));
    state->kernels = *built;
    return VXM_OK;
}

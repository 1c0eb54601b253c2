/* Loading OpenCL, and finding what it offers. */
#include "device/opencl/driver.h"

#include "base/os.h"

#include <stdio.h>
#include <string.h>

#if defined(_WIN32)
#define LOADER "OpenCL.dll"
#elif defined(__APPLE__)
#define LOADER "/System/Library/Frameworks/OpenCL.framework/OpenCL"
#else
#define LOADER "libOpenCL.so.1"
#endif

static vxm_cl functions;
static bool loaded;
static long loading_process;
static atomic_bool had_gpu;

/* Khronos's loader cuts this variable up in place as it starts, which would hide drivers from child processes. */
static void start_loader(void)
{
    char *names = (char *)vxm_os_variable("OCL_ICD_FILENAMES");
    const size_t length = names ? strlen(names) : 0;
    cl_uint count;
    functions.GetPlatformIDs(0, NULL, &count);
    while (names && strlen(names) < length)
        names[strlen(names)] = ':';
}

static void load_functions(void)
{
    void *library = vxm_os_load_library(LOADER);
    if (!library)
        return;
    loaded = true;
    loading_process = vxm_os_process();
#define LOAD(name) loaded &= VXM_BIND(functions.name, library, "cl" #name);
    VXM_CL_FUNCTIONS(LOAD)
    if (loaded)
        start_loader();
}

const vxm_cl *vxm_cl_load(void)
{
    static vxm_once once = VXM_ONCE_INIT;
    vxm_call_once(&once, load_functions);
    return loaded && loading_process == vxm_os_process() ? &functions : NULL; /* a driver's threads survive no fork */
}

const char *vxm_cl_error_name(cl_int code)
{
    switch (code) {
    case CL_DEVICE_NOT_AVAILABLE:
        return "device not available";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
        return "out of memory";
    case CL_OUT_OF_RESOURCES:
        return "out of resources";
    case CL_OUT_OF_HOST_MEMORY:
        return "out of host memory";
    case CL_INVALID_BUFFER_SIZE:
        return "buffer too large";
    case CL_INVALID_WORK_GROUP_SIZE:
        return "work-group too large";
    case CL_INVALID_CONTEXT:
    case CL_INVALID_COMMAND_QUEUE:
    case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST:
        return "context lost";
    default:
        return "driver error";
    }
}

/* Any answer of up to eight bytes, on a little-endian host; 0 if the driver gives none. */
static int64_t number(const vxm_cl *cl, cl_device_id id, cl_device_info what)
{
    int64_t value = 0;
    return cl->GetDeviceInfo(id, what, sizeof value, &value, NULL) == CL_SUCCESS ? value : 0;
}

static vxm_phrase words(const vxm_cl *cl, cl_device_id id, cl_device_info what)
{
    char text[1024] = "";
    cl->GetDeviceInfo(id, what, sizeof text - 1, text, NULL);
    return vxm_phrase_of("%s", text + strspn(text, " "));
}

static const char *refusal(const vxm_cl *cl, cl_device_id id)
{
    if (!number(cl, id, CL_DEVICE_AVAILABLE))
        return "its driver says that it is not available";
    if (!number(cl, id, CL_DEVICE_COMPILER_AVAILABLE))
        return "its driver has no compiler";
    if (strcmp(words(cl, id, CL_DEVICE_OPENCL_C_VERSION).text, "OpenCL C 1.2") < 0)
        return "its driver is older than OpenCL 1.2";
    if (!number(cl, id, CL_DEVICE_ENDIAN_LITTLE))
        return "it is big-endian";
    return NULL;
}

static bool has_matrix_units(const vxm_cl *cl, cl_device_id id)
{
    enum { NVIDIA = 0x10de, COMPUTE_CAPABILITY = 0x4000 };
    return number(cl, id, CL_DEVICE_VENDOR_ID) == NVIDIA && number(cl, id, COMPUTE_CAPABILITY) >= 8;
}

/* Software renderers and emulators run on the CPU, whatever type they report. */
static bool is_emulated(const char *name)
{
    static const char *const signs[] = {"llvmpipe", "softpipe", "SwiftShader", "Basic Render Driver", "Emulation"};
    for (int i = 0; i < VXM_COUNT(signs); i++) {
        if (strstr(name, signs[i]))
            return true;
    }
    return false;
}

static vxm_device_class classify(const vxm_cl *cl, cl_device_id id)
{
    const int64_t type = number(cl, id, CL_DEVICE_TYPE);
    if ((type & CL_DEVICE_TYPE_CPU) || is_emulated(words(cl, id, CL_DEVICE_NAME).text))
        return VXM_OPENCL_CPU;
    if (!(type & CL_DEVICE_TYPE_GPU))
        return VXM_ACCELERATOR;
    return number(cl, id, CL_DEVICE_HOST_UNIFIED_MEMORY) ? VXM_INTEGRATED_GPU : VXM_DISCRETE_GPU;
}

static void describe(const vxm_cl *cl, cl_platform_id platform, cl_device_id id, vxm_device_info *info)
{
    const vxm_device_class class = classify(cl, id);
    const bool unified = number(cl, id, CL_DEVICE_HOST_UNIFIED_MEMORY);
    const int64_t floats = number(cl, id, CL_DEVICE_SINGLE_FP_CONFIG);
    *info = (vxm_device_info){.class = class,
                              .memory = number(cl, id, CL_DEVICE_GLOBAL_MEM_SIZE),
                              .largest_buffer = number(cl, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
                              .local_memory = number(cl, id, CL_DEVICE_LOCAL_MEM_SIZE),
                              .compute_units = (int)number(cl, id, CL_DEVICE_MAX_COMPUTE_UNITS),
                              .group_limit = (int)number(cl, id, CL_DEVICE_MAX_WORK_GROUP_SIZE),
                              .shares_host_memory = unified || class == VXM_OPENCL_CPU,
                              .matrix_units = has_matrix_units(cl, id),
                              .exact_division = floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
                              .refusal = refusal(cl, id),
                              .platform = platform,
                              .id = id};
    vxm_append(info->name, sizeof info->name, "%s", words(cl, id, CL_DEVICE_NAME).text);
    vxm_append(info->vendor, sizeof info->vendor, "%s", words(cl, id, CL_DEVICE_VENDOR).text);
    vxm_append(info->driver, sizeof info->driver, "%s, driver %s", words(cl, id, CL_DEVICE_VERSION).text,
               words(cl, id, CL_DRIVER_VERSION).text);
}

int vxm_opencl_list(vxm_device_info *devices, int room)
{
    enum { MOST = 32 };
    const vxm_cl *cl = vxm_cl_load();
    cl_platform_id platforms[MOST];
    cl_uint platform_count = 0;
    if (!cl || cl->GetPlatformIDs(MOST, platforms, &platform_count) != CL_SUCCESS)
        return 0;
    int count = 0;
    for (cl_uint p = 0; p < VXM_MIN(platform_count, MOST); p++) {
        cl_device_id ids[MOST];
        cl_uint id_count = 0;
        if (cl->GetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MOST, ids, &id_count) != CL_SUCCESS)
            continue;
        for (cl_uint d = 0; d < VXM_MIN(id_count, MOST) && count < room; d++)
            describe(cl, platforms[p], ids[d], &devices[count++]);
    }
    return count;
}

vxm_phrase vxm_opencl_advice(const vxm_device_info *devices, int count)
{
    static const struct {
        const char *maker, *library, *entry;
    } drivers[] = {{"NVIDIA", "libnvidia-opencl.so.1", "nvidia"},
                   {"AMD", "libamdocl64.so", "amdocl64"},
                   {"Intel", "libigdrcl.so", "intel"}};
    for (int i = 0; i < count; i++) {
        if (devices[i].class <= VXM_INTEGRATED_GPU) {
            had_gpu = true;
            return (vxm_phrase){{0}};
        }
    }
    if (had_gpu && !vxm_cl_load())
        return vxm_phrase_of("This process was forked from one that had opened the GPU, so it cannot. Start it anew "
                             "instead, as Python's multiprocessing does with \"spawn\"");
    for (int i = 0; i < VXM_COUNT(drivers); i++) { /* on other systems, a driver registers itself */
        if (!vxm_os_load_library(drivers[i].library))
            continue;
        if (!vxm_cl_load())
            return vxm_phrase_of("%s's OpenCL driver is installed, but not the loader libOpenCL.so.1. Install it "
                                 "(Debian: ocl-icd-libopencl1)",
                                 drivers[i].maker);
        return vxm_phrase_of("%s's OpenCL driver is installed but offers no GPU. If this machine has one, register the "
                             "driver: mkdir -p /etc/OpenCL/vendors && echo %s > /etc/OpenCL/vendors/%s.icd (without "
                             "root, put that file in any folder and name the folder in OCL_ICD_VENDORS)",
                             drivers[i].maker, drivers[i].library, drivers[i].entry);
    }
    return (vxm_phrase){{0}};
}

/* One interface to the native CPU and to OpenCL devices.
 *
 * Uploads, launches and downloads may each come from their own thread at the same time; everything else is for one
 * thread. A transfer has succeeded when it returns, a launch only once vxm_device_finish has confirmed it. */
#ifndef VXM_DEVICE_DEVICE_H
#define VXM_DEVICE_DEVICE_H

#include "base/box.h"
#include "base/memory.h"
#include "device/kernel.h"

/* In the order that `auto` prefers. It takes none after the native CPU. */
typedef enum vxm_device_class {
    VXM_DISCRETE_GPU,
    VXM_INTEGRATED_GPU,
    VXM_NATIVE_CPU,
    VXM_OPENCL_CPU,
    VXM_ACCELERATOR
} vxm_device_class;
extern const char *const vxm_device_class_names[];

typedef struct vxm_device_info {
    char name[128];
    char vendor[128];
    char driver[256];
    vxm_device_class class;
    int64_t memory;
    int64_t largest_buffer;
    int64_t local_memory;
    int compute_units;
    int group_limit;
    bool shares_host_memory;
    bool matrix_units;   /* it has the PTX instruction mma.sync.m16n8k16 */
    bool exact_division; /* its driver offers correctly rounded division and square roots */
    bool repeats_job;    /* its last job had an image of this size, so pinned buffers are likely to be used again */
    bool tested;         /* the next two include the result of the self-test */
    const char *refusal; /* why voxmill cannot use it, or NULL */
    const char *caveat;  /* why it is used only when named, or NULL */
    void *platform, *id; /* the back end's */
} vxm_device_info;

/* Staging memory is host memory that the device transfers at full speed. On the CPU the two are the same. */
typedef enum vxm_memory { VXM_DEVICE_MEMORY, VXM_STAGING_MEMORY } vxm_memory;

typedef struct vxm_buffer {
    struct vxm_device *device;
    vxm_memory memory;
    int64_t bytes;
    void *data; /* NULL unless the host can address it */
    void *handle;
    bool pinned; /* by vxm_pin */
    struct vxm_buffer *next_idle;
    vxm_owner owner;
} vxm_buffer;

typedef struct vxm_launch {
    const vxm_kernel *kernel;
    const void *params;
    vxm_tile tile;
    const vxm_buffer *in[VXM_MAX_INPUTS], *table, *out, *partial; /* NULL where unused */
    double cost;                                                  /* operations for each voxel, roughly */
} vxm_launch;

/* Which variants of the kernels to run. All give the same bits. */
typedef struct vxm_variants {
    bool plain;
    vxm_isa isa;
    bool always_specialise; /* even in passes too small to repay the compiling */
    bool always_pack;       /* scratch volumes, even where there is room for them whole */
} vxm_variants;

typedef struct vxm_device {
    const struct vxm_backend *backend;
    vxm_owner owner;
    vxm_runtime *runtime;
    vxm_device_info info;
    vxm_variants variants;
    int caution;               /* each step shortens launches; above 1, groups shrink too */
    atomic_bool out_of_memory; /* the last VXM_ERROR_DEVICE was for want of memory; otherwise the device is lost */
    int64_t in_use[2];         /* bytes by vxm_memory */
    int64_t held_bytes;        /* device memory, idle buffers included */
    int64_t peak_bytes;        /* of those, without the idle ones */
    int64_t idle_bytes[2];     /* in the device's own memory, and in the host's */
    int64_t idle_limit;        /* up to which idle buffers may make up `held_bytes` */
    int64_t host_idle_limit;   /* and how much of the host's memory they may hold beside a new buffer */
    vxm_buffer *idle;
    struct vxm_fft_plan *fft_plans;
    void *state;
} vxm_device;

/* A box of one frame, within an array on the host. A buffer holds it densely. */
typedef struct vxm_host_box {
    char *first;
    int64_t row, plane; /* strides in bytes */
    int64_t extent[3];  /* bytes, rows and planes */
} vxm_host_box;

struct vxm_fft_task;

typedef struct vxm_backend {
    vxm_status (*open)(vxm_device *device);
    vxm_status (*allocate)(vxm_buffer *buffer); /* defers its release to the buffer's owner */
    vxm_status (*upload)(vxm_buffer *to, int64_t offset, const void *from, int64_t bytes);
    vxm_status (*download)(const vxm_buffer *from, int64_t offset, void *to, int64_t bytes);
    vxm_status (*exchange)(const vxm_buffer *buffer, int64_t offset, const void *from, void *to, int64_t bytes);
    vxm_status (*launch)(vxm_device *device, const vxm_launch *launch);
    vxm_status (*finish)(vxm_device *device);
    vxm_status (*fft)(struct vxm_fft_plan *plan, const struct vxm_fft_task *task);
    /* May both be NULL. */
    vxm_status (*pin)(vxm_device *device, vxm_owner *owner, vxm_buffer *memory);
    vxm_status (*move_box)(const vxm_buffer *buffer, const vxm_host_box *box, bool up);
} vxm_backend;

vxm_status vxm_device_open(vxm_runtime *runtime, const vxm_device_info *info, int caution, vxm_device **device);
/* Give back its buffers first. NULL is allowed. */
void vxm_device_close(vxm_device *device);

/* A buffer that is given back waits for a request of the same size, since allocating, pinning and new pages are slow.
 * Any other request first releases the idle ones that the limits have no room for. Idle buffers are not in the
 * runtime's count of bytes. The contents are undefined. */
vxm_status vxm_buffer_take(vxm_device *device, vxm_memory memory, int64_t bytes, vxm_buffer **buffer);
void vxm_buffer_give_back(void *buffer);
void vxm_device_release_idle(vxm_device *device);
/* Releases those in the host's memory, the oldest first, until they hold at most that much. */
void vxm_device_trim_idle(vxm_device *device, int64_t host_bytes);
/* Counts `held_bytes` towards the peak. */
void vxm_device_note_peak(vxm_device *device);

vxm_status vxm_upload(vxm_buffer *to, int64_t offset, const void *from, int64_t bytes);
vxm_status vxm_download(const vxm_buffer *from, int64_t offset, void *to, int64_t bytes);
/* The same for the thread that launches: they wait for its launches, and confirm them as vxm_device_finish does. */
vxm_status vxm_upload_in_order(const vxm_buffer *to, int64_t offset, const void *from, int64_t bytes);
vxm_status vxm_download_in_order(const vxm_buffer *from, int64_t offset, void *to, int64_t bytes);
/* Tries to pin a buffer of the CPU's until the owner is emptied, which must come before the device is closed. Where
 * that works, boxes cross the bus at full speed with no staging. */
vxm_status vxm_pin(vxm_device *device, vxm_owner *owner, vxm_buffer *memory);
vxm_status vxm_move_box(const vxm_buffer *buffer, const vxm_host_box *box, bool up);
/* Launches run in order. They are sliced to stay clear of a display's watchdog, and stop if the host has an error. */
vxm_status vxm_device_launch(vxm_device *device, const vxm_launch *launch);
vxm_status vxm_device_finish(vxm_device *device);

#endif

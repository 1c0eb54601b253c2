/* What every layer shares within one context: the first error, notices, progress, memory counts and threads. */
#ifndef VXM_BASE_RUNTIME_H
#define VXM_BASE_RUNTIME_H

#include "base/thread.h"
#include "voxmill.h"

#include <stdatomic.h>
#include <stdbool.h>

#if defined(__MINGW32__) /* where "printf" means an old C library's, without %zu */
#define VXM_PRINTF(string, first) __attribute__((format(gnu_printf, string, first)))
#else
#define VXM_PRINTF(string, first) __attribute__((format(printf, string, first)))
#endif
#define VXM_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define VXM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define VXM_MAX(a, b) ((a) > (b) ? (a) : (b))

#define VXM_TRY(call)                                                                                                  \
    do {                                                                                                               \
        const vxm_status tried_ = (call);                                                                              \
        if (tried_ != VXM_OK)                                                                                          \
            return tried_;                                                                                             \
    } while (0)

enum { VXM_MESSAGE_SIZE = 2048 };

/* Messages write an option as --name, and the context respells it for the caller's front (api/spelling.c). */
typedef struct vxm_runtime {
    vxm_mutex lock;
    _Atomic vxm_status status;
    char message[VXM_MESSAGE_SIZE];
    vxm_notice_callback notice;
    void *notice_user;
    int quiet;           /* while it is not 0, notices are dropped: the same work gave them, or will give them */
    const char *subject; /* the file of a batch that notices are about; or NULL */
    vxm_progress_callback progress;
    void *progress_user;
    double done, shown;        /* the last progress, and when it was last repeated */
    char activity[96];         /* what long work is at, to go with its progress; for the same thread */
    atomic_int_fast64_t bytes; /* host memory held through base/memory.h and by devices */
    atomic_int_fast64_t peak_bytes;
    int threads;
    atomic_bool crowded; /* threads outside the pool are busy too, so idle ones must not spin */
    struct vxm_pool *pool;
} vxm_runtime;

void vxm_runtime_init(vxm_runtime *runtime);
void vxm_runtime_destroy(vxm_runtime *runtime);

/* Records an error and evaluates to its status. Any thread may fail; the first error stands until it is cleared. */
#define VXM_FAIL(runtime, status, ...) (vxm_record_error(runtime, status, __VA_ARGS__), (vxm_status)(status))
void vxm_record_error(vxm_runtime *runtime, vxm_status status, const char *format, ...) VXM_PRINTF(3, 4);
/* Puts text before the recorded message, to say where it arose. Returns the recorded status. */
vxm_status vxm_prefix_error(vxm_runtime *runtime, const char *format, ...) VXM_PRINTF(2, 3);
void vxm_clear_error(vxm_runtime *runtime);

/* The recorded status. Long loops ask, so that they stop when another thread has failed or the user has cancelled. */
static inline vxm_status vxm_check_cancelled(const vxm_runtime *runtime)
{
    return runtime->status;
}

/* The status that goes with the message: one failure can lead to another, whose status is then the one returned. */
static inline vxm_status vxm_first_error(const vxm_runtime *runtime, vxm_status returned)
{
    return runtime->status != VXM_OK ? runtime->status : returned;
}

void vxm_notify(vxm_runtime *runtime, vxm_level level, const char *format, ...) VXM_PRINTF(3, 4);
#define VXM_WARN(runtime, ...) vxm_notify(runtime, VXM_WARNING, __VA_ARGS__)

/* Only for the thread that called the library. Records VXM_CANCELLED if the callback asks for it. */
vxm_status vxm_show_progress(vxm_runtime *runtime, double done);
/* The same for long work that cannot tell its share. It may be called often. */
vxm_status vxm_repeat_progress(vxm_runtime *runtime);

/* Stands in for the user's callback, so that the progress of several jobs makes one run from 0 to 1. Theirs goes from
 * `first` to `end`, which both start at 0. */
typedef struct vxm_relay {
    vxm_progress_callback callback;
    void *user;
    double first, end, shown;
} vxm_relay;
void vxm_begin_relay(vxm_runtime *runtime, vxm_relay *relay);
void vxm_end_relay(vxm_runtime *runtime, const vxm_relay *relay);

#endif

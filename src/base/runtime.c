/* Errors, notices and progress of one context. */
#include "base/runtime.h"

#include "base/os.h"
#include "base/pool.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void vxm_runtime_init(vxm_runtime *runtime)
{
    *runtime = (vxm_runtime){.threads = vxm_threads_that_fit(vxm_os_processors())};
    vxm_mutex_init(&runtime->lock);
}

void vxm_runtime_destroy(vxm_runtime *runtime)
{
    vxm_pool_stop(runtime);
    vxm_mutex_destroy(&runtime->lock);
}

void vxm_record_error(vxm_runtime *runtime, vxm_status status, const char *format, ...)
{
    vxm_lock(&runtime->lock);
    if (runtime->status == VXM_OK) {
        va_list arguments;
        va_start(arguments, format);
        vxm_os_format(runtime->message, sizeof runtime->message, format, arguments);
        va_end(arguments);
        runtime->status = status;
    }
    vxm_unlock(&runtime->lock);
}

vxm_status vxm_prefix_error(vxm_runtime *runtime, const char *format, ...)
{
    char text[VXM_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vxm_os_format(text, sizeof text, format, arguments);
    va_end(arguments);
    vxm_lock(&runtime->lock);
    strncat(text, runtime->message, sizeof text - strlen(text) - 1);
    memcpy(runtime->message, text, sizeof text);
    vxm_unlock(&runtime->lock);
    return runtime->status;
}

void vxm_clear_error(vxm_runtime *runtime)
{
    runtime->status = VXM_OK;
    runtime->message[0] = '\0';
}

void vxm_notify(vxm_runtime *runtime, vxm_level level, const char *format, ...)
{
    if (!runtime->notice || runtime->quiet)
        return;
    char text[VXM_MESSAGE_SIZE] = "";
    va_list arguments;
    if (runtime->subject)
        snprintf(text, sizeof text / 2, "%.1000s: ", runtime->subject);
    va_start(arguments, format);
    vxm_os_format(text + strlen(text), sizeof text - strlen(text), format, arguments);
    va_end(arguments);
    vxm_lock(&runtime->lock);
    runtime->notice(runtime->notice_user, level, text);
    vxm_unlock(&runtime->lock);
}

vxm_status vxm_show_progress(vxm_runtime *runtime, double done)
{
    runtime->done = done;
    if (runtime->progress && runtime->progress(runtime->progress_user, done))
        return VXM_FAIL(runtime, VXM_CANCELLED, "cancelled; nothing was written");
    return VXM_OK;
}

vxm_status vxm_repeat_progress(vxm_runtime *runtime)
{
    if (vxm_os_seconds() < runtime->shown + 0.05)
        return vxm_check_cancelled(runtime);
    runtime->shown = vxm_os_seconds();
    return vxm_show_progress(runtime, runtime->done);
}

static int relay_progress(void *user, double done)
{
    vxm_relay *relay = user;
    relay->shown = VXM_MAX(relay->shown, relay->first + done * (relay->end - relay->first));
    return relay->callback ? relay->callback(relay->user, relay->shown) : 0;
}

void vxm_begin_relay(vxm_runtime *runtime, vxm_relay *relay)
{
    *relay = (vxm_relay){runtime->progress, .user = runtime->progress_user};
    runtime->progress = relay_progress;
    runtime->progress_user = relay;
}

void vxm_end_relay(vxm_runtime *runtime, const vxm_relay *relay)
{
    runtime->progress = relay->callback;
    runtime->progress_user = relay->user;
}

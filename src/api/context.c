/* Contexts and their settings. */
#include "api/context.h"

#include "base/os.h"
#include "base/pool.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_THREADS = 1024 };

const char *vxm_version(void)
{
    return VXM_VERSION;
}

vxm_status vxm_context_create(vxm_context **context)
{
    vxm_guard_standard_streams();
    *context = calloc(1, sizeof **context);
    if (!*context)
        return VXM_ERROR_SPACE;
    vxm_engine_init(&(*context)->engine);
    return VXM_OK;
}

void vxm_context_destroy(vxm_context *context)
{
    if (!context)
        return;
    vxm_engine_destroy(&context->engine);
    json_decref(context->steps);
    free(context->json);
    free(context);
}

vxm_runtime *vxm_begin_call(vxm_context *context)
{
    vxm_clear_error(&context->engine.runtime);
    return &context->engine.runtime;
}

vxm_context *vxm_context_of(const vxm_volume *volume)
{
    return (vxm_context *)volume->graph->engine;
}

const char *vxm_message(const vxm_context *context)
{
    return context ? context->engine.runtime.message : "out of memory";
}

void vxm_on_notice(vxm_context *context, vxm_notice_callback callback, void *user)
{
    context->engine.runtime.notice = callback;
    context->engine.runtime.notice_user = user;
}

void vxm_on_progress(vxm_context *context, vxm_progress_callback callback, void *user)
{
    context->engine.runtime.progress = callback;
    context->engine.runtime.progress_user = user;
}

static vxm_status set_text(vxm_runtime *runtime, const char *name, const char *value, char *setting, size_t size)
{
    if (value && strlen(value) >= size)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s is longer than the limit of %zu bytes", name, size - 1);
    setting[0] = '\0';
    vxm_append(setting, size, "%s", value ? value : "");
    return VXM_OK;
}

static vxm_status set_bytes(vxm_runtime *runtime, const char *name, const char *value, int64_t *setting)
{
    int64_t bytes = 0;
    if (value)
        VXM_TRY(vxm_parse_bytes(runtime, name, value, &bytes));
    *setting = bytes;
    return VXM_OK;
}

static vxm_status set_pairing(vxm_runtime *runtime, const char *name, const char *value, bool *by_index)
{
    int choice = 0;
    if (value)
        VXM_TRY(vxm_parse_choice(runtime, name, value, (const char *const[]){"position", "index", NULL}, &choice));
    *by_index = choice;
    return VXM_OK;
}

vxm_status vxm_configure(vxm_context *context, const char *name, const char *value)
{
    enum { DEVICE, DEVICE_MEMORY, MEMORY, TILE, THREADS, PAIR_BY, SCRATCH };
    static const char *const names[] = {"device",  "device-memory", "memory",  "tile",
                                        "threads", "pair-by",       "scratch", NULL};
    vxm_runtime *runtime = vxm_begin_call(context);
    vxm_settings *settings = &context->engine.settings;
    int64_t numbers[3] = {0};
    int setting;
    VXM_TRY(vxm_parse_choice(runtime, "the setting", name, names, &setting));
    switch (setting) {
    case DEVICE:
        vxm_engine_close(&context->engine);
        vxm_os_unlock_gpu(&context->engine.gpu_lock);
        context->engine.chosen.name[0] = '\0';
        return set_text(runtime, name, value, settings->device, sizeof settings->device);
    case DEVICE_MEMORY:
        return set_bytes(runtime, name, value, &settings->device_memory);
    case MEMORY:
        return set_bytes(runtime, name, value, &settings->memory);
    case TILE:
        if (value)
            VXM_TRY(vxm_parse_extent(runtime, name, value, numbers));
        memcpy(settings->tile, numbers, sizeof numbers);
        return VXM_OK;
    case THREADS:
        if (value)
            VXM_TRY(vxm_parse_integer(runtime, name, value, 1, MOST_THREADS, numbers));
        vxm_pool_stop(runtime);
        runtime->threads = vxm_threads_that_fit(value ? (int)numbers[0] : vxm_os_processors());
        return VXM_OK;
    case PAIR_BY:
        return set_pairing(runtime, name, value, &settings->pair_by_index);
    default:
        return set_text(runtime, name, value, settings->scratch, sizeof settings->scratch);
    }
}

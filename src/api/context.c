/* Contexts and their settings. */
#include "api/context.h"

#include "base/os.h"
#include "base/pool.h"

#include <stdlib.h>
#include <string.h>

const char *vxm_version(void)
{
    return VXM_VERSION;
}

static void pass_on_notice(void *user, vxm_level level, const char *text)
{
    const vxm_context *context = user;
    char respelt[VXM_MESSAGE_SIZE];
    vxm_respell(&context->speller, text, respelt);
    context->notice(context->notice_user, level, respelt);
}

/* Takes over a reference to the cache, which is NULL if there was no memory for it. */
static vxm_status create(vxm_cache *cache, vxm_context **context)
{
    *context = cache ? calloc(1, sizeof **context) : NULL;
    if (*context)
        vxm_engine_init(&(*context)->engine, cache);
    else if (cache)
        vxm_cache_release(cache);
    return *context ? VXM_OK : VXM_ERROR_SPACE;
}

vxm_status vxm_context_create(vxm_context **context)
{
    vxm_guard_standard_streams();
    return create(vxm_cache_create(), context);
}

vxm_status vxm_context_create_beside(const vxm_context *other, vxm_context **context)
{
    return create(vxm_cache_share(other->engine.cache), context);
}

void vxm_context_destroy(vxm_context *context)
{
    if (!context)
        return;
    vxm_engine_destroy(&context->engine);
    json_decref(context->steps);
    json_decref(context->outputs);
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

vxm_status vxm_begin_graph(vxm_context *context, vxm_graph **graph, vxm_volume **volume)
{
    *volume = NULL;
    vxm_begin_call(context);
    return vxm_graph_create(&context->engine, graph);
}

const char *vxm_message(const vxm_context *context)
{
    if (!context)
        return "out of memory";
    vxm_respell(&context->speller, context->engine.runtime.message, (char *)context->message);
    return context->message;
}

const char *vxm_activity(const vxm_context *context)
{
    return context->engine.runtime.activity;
}

void vxm_on_spelling(vxm_context *context, vxm_spelling_callback callback, void *user)
{
    context->speller = (vxm_speller){callback, user, NULL};
}

const char *vxm_suggest(vxm_context *context, const char *typed, const char *const *names, int operations)
{
    const vxm_phrase hint = operations ? vxm_suggest_operation(typed, names) : vxm_suggestion(typed, names);
    return memcpy(context->message, hint.text, sizeof hint.text);
}

void vxm_on_notice(vxm_context *context, vxm_notice_callback callback, void *user)
{
    context->notice = callback;
    context->notice_user = user;
    context->engine.runtime.notice = callback ? pass_on_notice : NULL;
    context->engine.runtime.notice_user = context;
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

/* Some results agree between devices only to rounding, so those of the last one are forgotten. */
static vxm_status set_device(vxm_engine *engine, const char *name, const char *value)
{
    if (engine->cpu)
        vxm_cache_shrink(engine->cache, 0);
    vxm_engine_close(engine);
    vxm_os_unlock_gpu(&engine->gpu_lock);
    engine->chosen.name[0] = '\0';
    return set_text(&engine->runtime, name, value, engine->settings.device, sizeof engine->settings.device);
}

static vxm_status set_threads(vxm_runtime *runtime, const vxm_param *param, const char *value)
{
    int64_t count = vxm_os_processors();
    if (value)
        VXM_TRY(vxm_parse_integer(runtime, "--threads", value, 1, (int64_t)param->most, &count));
    vxm_pool_stop(runtime);
    runtime->threads = vxm_threads_that_fit((int)count);
    return VXM_OK;
}

vxm_status vxm_configure(vxm_context *context, const char *name, const char *value)
{
    enum { PAIR_BY, DEVICE, DEVICE_MEMORY, MEMORY, TILE, THREADS, SCRATCH }; /* as in vxm_setting_options */
    vxm_runtime *runtime = vxm_begin_call(context);
    vxm_settings *settings = &context->engine.settings;
    int64_t tile[3] = {0};
    int choice = 0;
    VXM_TRY(vxm_check_given(runtime, "a context", (const char *const[]){name, "", NULL},
                            (const vxm_param *const[]){vxm_setting_options, NULL}));
    const vxm_param *param = vxm_find_param(vxm_setting_options, name);
    const vxm_phrase option = vxm_phrase_of("--%s", param->name);
    switch (param - vxm_setting_options) {
    case PAIR_BY:
        if (value)
            VXM_TRY(vxm_parse_choice(runtime, option.text, value, param->choices, &choice));
        settings->pair_by_index = choice;
        return VXM_OK;
    case DEVICE:
        return set_device(&context->engine, option.text, value);
    case DEVICE_MEMORY:
        return set_bytes(runtime, option.text, value, &settings->device_memory);
    case MEMORY:
        return set_bytes(runtime, option.text, value, &settings->memory);
    case TILE:
        if (value)
            VXM_TRY(vxm_parse_extent(runtime, option.text, value, tile));
        memcpy(settings->tile, tile, sizeof tile);
        return VXM_OK;
    case THREADS:
        return set_threads(runtime, param, value);
    default:
        return set_text(runtime, option.text, value, settings->scratch, sizeof settings->scratch);
    }
}

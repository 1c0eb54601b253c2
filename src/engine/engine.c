/* Choosing, opening and closing the engine's device, and its budgets. */
#include "engine/engine.h"

#include "base/os.h"
#include "device/cpu.h"
#include "device/self_test.h"

#include <strings.h>

const char *const vxm_stage_names[] = {"read", "upload", "compute", "download", "write", NULL};

void vxm_engine_init(vxm_engine *engine, vxm_cache *cache)
{
    engine->cache = cache;
    vxm_runtime_init(&engine->runtime);
    engine->settings.variants.isa = vxm_cpu_isa();
}

void vxm_engine_destroy(vxm_engine *engine)
{
    vxm_engine_close(engine);
    vxm_device_close(engine->cpu);
    vxm_os_unlock_gpu(&engine->gpu_lock);
    vxm_cache_claim(engine->cache, &engine->claim, (vxm_claim_of_memory){0});
    vxm_cache_release(engine->cache);
    vxm_runtime_destroy(&engine->runtime);
}

const char *vxm_engine_device_word(const vxm_engine *engine)
{
    const char *word = *engine->settings.device ? engine->settings.device : vxm_os_variable("VOXMILL_DEVICE");
    return word ? word : "auto";
}

const vxm_device_list *vxm_engine_devices(vxm_engine *engine)
{
    if (engine->devices.count == 0)
        vxm_list_devices(&engine->runtime, &engine->devices);
    return &engine->devices;
}

static vxm_status open_and_test(vxm_runtime *runtime, vxm_device_info *info)
{
    vxm_device *device;
    VXM_TRY(vxm_device_open(runtime, info, 0, &device));
    const vxm_status status = vxm_run_self_test(device, info);
    vxm_device_close(device);
    return status;
}

vxm_status vxm_engine_test_devices(vxm_engine *engine)
{
    vxm_runtime *runtime = &engine->runtime;
    const int count = vxm_engine_devices(engine)->count;
    for (vxm_device_info *info = engine->devices.devices; info < engine->devices.devices + count; info++) {
        vxm_recall_self_test(info); /* a twin may just have been tested */
        const vxm_status status = info->tested || info->refusal ? VXM_OK : open_and_test(runtime, info);
        if (status == VXM_ERROR_DEVICE) {
            const vxm_phrase cause = vxm_phrase_of("%s", runtime->message);
            vxm_clear_error(runtime);
            VXM_WARN(runtime, "%s; its self-test will be tried again when it is used", cause.text);
        } else {
            VXM_TRY(status);
        }
    }
    return VXM_OK;
}

static void warn_of_caveat(vxm_engine *engine)
{
    if (engine->chosen.caveat)
        VXM_WARN(&engine->runtime, "using %s because it was named, although %s", engine->chosen.name,
                 engine->chosen.caveat);
}

vxm_status vxm_engine_choose(vxm_engine *engine, int from)
{
    const char *word = vxm_engine_device_word(engine);
    engine->caution = 0;
    /* Asking for the CPU must not load a driver: a broken one may be the reason for asking. */
    if (strcasecmp(word, "cpu") == 0) {
        vxm_cpu_describe(&engine->runtime, &engine->chosen);
        return VXM_OK;
    }
    const vxm_device_list *list = vxm_engine_devices(engine);
    VXM_TRY(vxm_choose_device(&engine->runtime, list, word, from, &engine->chosen_number));
    engine->chosen = list->devices[engine->chosen_number];
    if (*list->advice.text && vxm_device_word_is_open(word))
        VXM_WARN(&engine->runtime, "running on the CPU. %s", list->advice.text);
    vxm_warn_of_devices_passed_over(&engine->runtime, list, word, from, engine->chosen_number);
    warn_of_caveat(engine);
    if (engine->chosen.class != VXM_NATIVE_CPU && engine->settings.device_memory > engine->chosen.memory)
        VXM_WARN(&engine->runtime, "%s has only %s, less than --device-memory; keeping within that",
                 engine->chosen.name, vxm_bytes_text((double)engine->chosen.memory).text);
    return VXM_OK;
}

/* If processes cannot see each other's GPU locks, as in containers, part i takes GPU i mod n. */
vxm_status vxm_engine_spread(vxm_engine *engine, int part)
{
    enum { MOST_GPU_LOCKS = 64 }; /* at each */
    const char *word = vxm_engine_device_word(engine);
    if (engine->gpu_lock.taken || !(vxm_device_word_is_open(word) || strcasecmp(word, "gpu") == 0))
        return VXM_OK;
    const vxm_device_list *list = vxm_engine_devices(engine);
    int equals[VXM_MAX_DEVICES], count = 0, gpu_lock = 0;
    for (int i = 0; i < list->count; i++) {
        const vxm_device_info *device = &list->devices[i];
        if (device->class <= VXM_INTEGRATED_GPU && !vxm_device_objection(device, word) &&
            (count == 0 || device->class == list->devices[equals[0]].class))
            equals[count++] = i;
    }
    if (count < 2)
        return VXM_OK;
    while (gpu_lock < MOST_GPU_LOCKS * count &&
           !vxm_os_lock_gpu(vxm_phrase_of("gpu-%d-%d", equals[(part + gpu_lock) % count], gpu_lock / count).text,
                            &engine->gpu_lock))
        gpu_lock++;
    const int number = equals[(part + gpu_lock) % count];
    if (number != engine->chosen_number)
        vxm_engine_close(engine);
    vxm_notify(&engine->runtime, VXM_NOTE, "taking device %d, of %d GPUs", number, count);
    return vxm_engine_choose(engine, number);
}

vxm_status vxm_engine_open_cpu(vxm_engine *engine)
{
    vxm_device_info info;
    vxm_cpu_describe(&engine->runtime, &info);
    return engine->cpu ? VXM_OK : vxm_device_open(&engine->runtime, &info, 0, &engine->cpu);
}

const char *vxm_engine_objection(const vxm_engine *engine)
{
    return vxm_device_objection(&engine->chosen, vxm_engine_device_word(engine));
}

/* On the job's own context, so that a first start pays for no second one, and a fault meets the usual recovery. */
static vxm_status test_chosen(vxm_engine *engine)
{
    vxm_device_info *listed = &engine->devices.devices[engine->chosen_number];
    if (!listed->tested)
        VXM_TRY(vxm_run_self_test(engine->device, listed));
    engine->chosen = *listed;
    if (!vxm_engine_objection(engine))
        warn_of_caveat(engine);
    return VXM_OK;
}

vxm_status vxm_engine_open(vxm_engine *engine)
{
    if (engine->chosen.class == VXM_NATIVE_CPU)
        engine->device = engine->cpu;
    else if (!engine->device)
        VXM_TRY(vxm_device_open(&engine->runtime, &engine->chosen, engine->caution, &engine->device));
    engine->device->variants = engine->settings.variants;
    engine->device->out_of_memory = false;
    if (!engine->chosen.tested)
        VXM_TRY(test_chosen(engine));
    if (vxm_engine_objection(engine))
        return VXM_FAIL(&engine->runtime, VXM_ERROR_DEVICE, "%s cannot be used: %s", engine->chosen.name,
                        vxm_engine_objection(engine));
    return VXM_OK;
}

static void pass_on_notice(void *runtime, vxm_level level, const char *text)
{
    vxm_notify(runtime, level, "%s", text);
}

static void *open_early(void *state)
{
    vxm_early_open *early = state;
    vxm_device_open(&early->runtime, &early->engine->chosen, early->engine->caution, &early->device);
    return NULL;
}

bool vxm_engine_begin_open(vxm_engine *engine, vxm_early_open *early)
{
    if (engine->device || engine->chosen.class == VXM_NATIVE_CPU)
        return false;
    *early = (vxm_early_open){.engine = engine};
    vxm_runtime_init(&early->runtime);
    early->runtime.notice = pass_on_notice;
    early->runtime.notice_user = &engine->runtime;
    if (vxm_thread_start(&early->thread, open_early, early))
        return true;
    vxm_runtime_destroy(&early->runtime);
    return false;
}

void vxm_engine_end_open(vxm_engine *engine, vxm_early_open *early)
{
    vxm_thread_join(early->thread);
    engine->device = early->device;
    if (engine->device)
        engine->device->runtime = engine->device->owner.runtime = &engine->runtime;
    vxm_count_memory(&engine->runtime, early->runtime.bytes);
    vxm_runtime_destroy(&early->runtime);
}

void vxm_engine_clear_device(vxm_engine *engine)
{
    for (vxm_node *node = engine->kept, *next; node; node = next) {
        next = node->state->next_kept;
        if (node->state->scratch.place == VXM_ON_DEVICE)
            vxm_drop_values(node);
    }
    if (engine->device)
        vxm_device_release_idle(engine->device);
}

void vxm_engine_close(vxm_engine *engine)
{
    vxm_engine_clear_device(engine);
    if (engine->device != engine->cpu)
        vxm_device_close(engine->device);
    engine->device = NULL;
}

vxm_status vxm_while_device_opens(vxm_engine *engine, vxm_status (*read)(void *state), void *state)
{
    vxm_early_open early;
    VXM_TRY(vxm_engine_open_cpu(engine));
    if (!*engine->chosen.name)
        VXM_TRY(vxm_engine_choose(engine, 0));
    const bool opening = engine->job_follows && vxm_engine_begin_open(engine, &early);
    const vxm_status status = read(state);
    if (opening)
        vxm_engine_end_open(engine, &early);
    return status;
}

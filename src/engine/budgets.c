/* How much memory a job may hold, on the host and on the device. */
#include "device/cpu.h"
#include "engine/engine.h"

/* The headroom is for the display and the driver. */
int64_t vxm_default_device_budget(const vxm_device_info *device)
{
    return device->memory - VXM_MIN(VXM_MAX(device->memory / 10, 512 * VXM_MIB), device->memory / 4);
}

/* A context gets an eighth at least, so that a viewer's small read goes on beside a job that has planned for all. */
static int64_t left_by_others(int64_t budget, int64_t claimed)
{
    return VXM_MAX(budget - claimed, budget / 8);
}

int64_t vxm_engine_device_budget(const vxm_engine *engine)
{
    const int64_t asked = engine->settings.device_memory;
    return left_by_others(asked && asked <= engine->chosen.memory ? asked : vxm_default_device_budget(&engine->chosen),
                          vxm_cache_claims_of_others(engine->cache, &engine->claim).device_bytes);
}

void vxm_engine_claim(vxm_engine *engine, int64_t host_bytes, int64_t device_bytes)
{
    vxm_cache_claim(engine->cache, &engine->claim, (vxm_claim_of_memory){host_bytes, device_bytes});
    vxm_cache_shrink(engine->cache, engine->record.host_budget - host_bytes + engine->cache_in_use);
}

void vxm_engine_unclaim(vxm_engine *engine)
{
    const int64_t on_device = engine->device ? engine->device->in_use[VXM_DEVICE_MEMORY] : 0;
    const int64_t on_host = vxm_engine_host_in_use(engine) - vxm_cpu_workspace_held(engine->cpu);
    vxm_cache_claim(engine->cache, &engine->claim, (vxm_claim_of_memory){on_host, on_device});
}

static vxm_device *gpu_of(const vxm_engine *engine)
{
    return engine->device == engine->cpu ? NULL : engine->device;
}

int64_t vxm_engine_idle_bytes(const vxm_engine *engine)
{
    return (engine->cpu ? engine->cpu->idle_bytes[true] : 0) + (gpu_of(engine) ? gpu_of(engine)->idle_bytes[true] : 0);
}

void vxm_engine_trim_idle(vxm_engine *engine, int64_t host_bytes)
{
    vxm_device *const devices[] = {engine->cpu, gpu_of(engine)};
    for (int i = 0; i < VXM_COUNT(devices); i++) {
        if (devices[i])
            vxm_device_trim_idle(devices[i], host_bytes / (gpu_of(engine) ? 2 : 1));
    }
}

static int64_t room_for_idle(int64_t planned, int64_t budget)
{
    return planned > budget / 2 ? 0 : VXM_MIN(budget / 4, planned + VXM_IDLE_BETWEEN_JOBS);
}

/* Passes differ in their buffers' sizes, so a plan's peak holds only some of all that it asks for. */
void vxm_engine_limit_idle(vxm_engine *engine, int64_t host_bytes, int64_t device_bytes, int64_t device_budget)
{
    enum { FFT_TABLE_BYTES = 4 << 20 }; /* at most; they come after the buffers, and displace no idle one */
    const int64_t on_host = room_for_idle(host_bytes + vxm_cache_bytes(engine->cache), engine->record.host_budget);
    vxm_device *gpu = gpu_of(engine);
    engine->cpu->host_idle_limit = gpu ? on_host / 2 : on_host;
    if (engine->device)
        engine->device->idle_limit =
            device_bytes - FFT_TABLE_BYTES + (gpu && !engine->has_run ? 0 : room_for_idle(device_bytes, device_budget));
    if (gpu) {
        gpu->host_idle_limit = on_host / 2;
        engine->cpu->idle_limit = engine->cpu->info.memory;
    }
}

void vxm_engine_trim(vxm_engine *engine, int64_t host_budget, int64_t device_budget)
{
    vxm_device *device = engine->device;
    if (engine->runtime.bytes + vxm_engine_idle_bytes(engine) > host_budget / 8 ||
        (device && device->held_bytes > device_budget)) {
        vxm_device_release_idle(engine->cpu);
        vxm_cpu_release_workspace(engine->cpu);
        if (device)
            vxm_device_release_idle(device);
    }
    engine->runtime.peak_bytes = engine->runtime.bytes;
    if (device)
        device->peak_bytes = device->in_use[VXM_DEVICE_MEMORY];
}

/* Idle buffers and the rest of the cache make way when their memory is wanted. */
int64_t vxm_engine_host_in_use(const vxm_engine *engine)
{
    return engine->runtime.bytes + engine->cache_in_use;
}

int64_t vxm_engine_host_budget(vxm_engine *engine)
{
    if (engine->settings.memory)
        return left_by_others(engine->settings.memory,
                              vxm_cache_claims_of_others(engine->cache, &engine->claim).host_bytes);
    /* Asking the system takes longer than a small job. */
    if (engine->free_memory_time == 0 || vxm_os_seconds() > engine->free_memory_time + 1) {
        engine->free_memory = vxm_os_free_memory() + engine->runtime.bytes + vxm_engine_idle_bytes(engine) +
                              vxm_cache_bytes(engine->cache);
        engine->free_memory_time = vxm_os_seconds();
    }
    return engine->free_memory / 4 * 3;
}

int64_t vxm_engine_workspace_limit(vxm_engine *engine)
{
    return vxm_engine_host_budget(engine) / 8;
}

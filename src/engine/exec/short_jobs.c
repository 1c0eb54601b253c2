/* `auto` gives a job to the CPU where that would be done before a GPU is. Until a GPU has started, that means before
 * its driver could be loaded, which is then never asked. Many such jobs in a row do start it. */
#include "device/cpu.h"
#include "engine/exec/run.h"

/* In the planner's seconds. */
#define GPU_START 0.7
#define MOST_BEFORE_START 1.5 /* of all jobs together */
#define NEGLIGIBLE 2e-3       /* a job that no GPU would speed up much */
#define WARM 0.5              /* of its estimate, that the CPU takes with its buffers at hand */
#define GPU_LATENCY 5e-4
#define SURELY_LONGER 0.05 /* than on a GPU that has started */

static bool may_take_cpu(const vxm_run *run)
{
    const vxm_engine *engine = run->engine;
    bool may = run->needs_device && !engine->holds_choice && (!run->targets[0].keep || engine->in_command) &&
               vxm_device_word_weighs_jobs(vxm_engine_device_word(engine)) &&
               !(*engine->chosen.name && engine->chosen.class == VXM_NATIVE_CPU);
    for (int i = 0; i < run->all->count; i++)
        may &= !run->all->nodes[i]->state->kept || run->all->nodes[i]->state->scratch.place != VXM_ON_DEVICE;
    return may;
}

static void set_gpu_aside(vxm_run *run)
{
    vxm_engine *engine = run->engine;
    run->aside = (vxm_device_aside){true, engine->chosen, engine->device};
    vxm_cpu_describe(run->runtime, &engine->chosen);
    engine->device = NULL;
}

void vxm_restore_device(vxm_run *run)
{
    if (!run->aside.is_set)
        return;
    run->engine->chosen = run->aside.chosen;
    run->engine->device = run->aside.device;
    run->aside.is_set = false;
}

/* A job that agrees between devices only to rounding goes by its size alone, so that it gives the same bits each time.
 */
static bool is_quicker_on_cpu(vxm_run *run, double seconds)
{
    vxm_engine *engine = run->engine;
    if (run->inexact)
        return seconds < GPU_START;
    if (engine->device)
        return seconds < SURELY_LONGER && WARM * seconds < vxm_estimate_run(run) + GPU_LATENCY;
    if (seconds >= GPU_START || (seconds > NEGLIGIBLE && engine->seconds_on_cpu > MOST_BEFORE_START))
        return false;
    engine->seconds_on_cpu += seconds > NEGLIGIBLE && !run->dry_run ? seconds : 0;
    return true;
}

bool vxm_take_cpu_if_short(vxm_run *run)
{
    if (!may_take_cpu(run))
        return false;
    set_gpu_aside(run);
    const double seconds = vxm_estimate_run(run);
    vxm_restore_device(run);
    if (!is_quicker_on_cpu(run, seconds))
        return false;
    set_gpu_aside(run);
    return true;
}

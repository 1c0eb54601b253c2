/* vxm_reconstruct: all checks first, then the scene, then the files. */
#include "ops/reconstruct/reconstruct.h"

#include "base/os.h"

#define READING_SHARE 0.03 /* of the progress */
#define WRITING_SHARE 0.03

static vxm_status check_volumes(const vxm_reconstruction *r)
{
    if (r->count < 1 || r->mask_count < 0 || !r->stacks || (r->mask_count && !r->masks))
        return VXM_FAIL(r->runtime, VXM_ERROR_USAGE, "there is no stack to reconstruct from. Name them after -i");
    for (int i = 0; i < r->count + r->mask_count; i++) {
        const vxm_volume *volume = i < r->count ? r->stacks[i] : r->masks[i - r->count];
        if (!volume || volume->graph->runtime != r->runtime || vxm_is_table(volume))
            return VXM_FAIL(r->runtime, VXM_ERROR_USAGE, "%s %d is NULL or a table, or belongs to another context",
                            i < r->count ? "stack" : "mask", (i < r->count ? i : i - r->count) + 1);
    }
    return VXM_OK;
}

static bool only_reads_files(const vxm_reconstruction *r)
{
    for (int i = 0; i < r->count + r->mask_count; i++) {
        if ((i < r->count ? r->stacks[i] : r->masks[i - r->count])->input_count)
            return false;
    }
    return !vxm_arg_choice(&r->args, "superpixels");
}

static vxm_status set_scene(vxm_reconstruction *r)
{
    VXM_TRY(vxm_read_stacks(r));
    VXM_TRY(vxm_list_slices(&r->scene));
    VXM_TRY(vxm_exclude_slices(r));
    VXM_TRY(vxm_initialise_scene(&r->scene));
    if (!vxm_arg_of(&r->args, "template")->given && r->scene.scan_count > 1)
        vxm_notify(r->runtime, VXM_NOTE, "the template is stack %d, %s", r->scene.template_scan + 1,
                   r->scene.scans[r->scene.template_scan].name);
    return vxm_plan_volumes(r);
}

/* A card takes as long to open as the stacks to read. */
static vxm_status set_scene_while_opening(vxm_reconstruction *r)
{
    vxm_engine *engine = &r->context->engine;
    vxm_early_open early;
    VXM_TRY(vxm_engine_open_cpu(engine));
    VXM_TRY(*engine->chosen.name ? VXM_OK : vxm_engine_choose(engine, 0));
    const bool opening = !r->dry_run && only_reads_files(r) && vxm_engine_begin_open(engine, &early);
    const vxm_status status = set_scene(r);
    if (opening)
        vxm_engine_end_open(engine, &early);
    return status;
}

static vxm_status reconstruct(vxm_reconstruction *r, vxm_relay *progress)
{
    vxm_record *record = &r->context->engine.record;
    const double start = vxm_os_seconds();
    VXM_TRY(check_volumes(r));
    VXM_TRY(vxm_read_reconstruction_options(r));
    VXM_TRY(vxm_check_products(r));
    VXM_TRY(set_scene_while_opening(r));
    const double read = vxm_os_seconds();
    const int64_t output_bytes = record->output_bytes;
    progress->first = READING_SHARE;
    progress->end = 1 - WRITING_SHARE;
    VXM_TRY(vxm_run_scene(&r->scene, r->dry_run));
    vxm_record run = *record;
    if (!r->dry_run) {
        const double ran = vxm_os_seconds();
        progress->first = progress->end;
        progress->end = 1;
        VXM_TRY(vxm_judge_scene(&r->scene));
        VXM_TRY(vxm_write_reconstruction(r));
        run.stage_seconds[VXM_WRITE] = vxm_os_seconds() - ran;
    }
    run.output_bytes = output_bytes;
    run.stage_seconds[VXM_READ] = read - start;
    run.seconds = vxm_os_seconds() - start;
    *record = run;
    return vxm_remember_reconstruction(r);
}

vxm_status vxm_reconstruct(vxm_context *context, vxm_volume *const *stacks, int count, vxm_volume *const *masks,
                           int mask_count, const char *path, const char *const *options, vxm_volume **result)
{
    vxm_runtime *runtime = vxm_begin_call(context);
    vxm_reconstruction r = {{.runtime = runtime}, context, runtime,           stacks, masks, count,
                            mask_count,           path,    .options = options};
    vxm_relay progress;
    if (result)
        *result = NULL;
    VXM_TRY(vxm_begin_graph(context, &r.graph, &r.volume));
    r.graph->operation = "reconstruct";
    vxm_begin_relay(runtime, &progress);
    vxm_status status = vxm_keep_recipe(r.graph, NULL, NULL);
    status = status == VXM_OK ? reconstruct(&r, &progress) : status;
    vxm_end_relay(runtime, &progress);
    vxm_empty(&r.owner);
    VXM_TRY(vxm_end_graph(r.graph, status, &r.volume));
    if (result && !r.dry_run)
        *result = r.volume;
    else
        vxm_release(r.volume);
    return VXM_OK;
}

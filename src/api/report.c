/* The last job, as JSON. */
#include "api/context.h"
#include "engine/graph/result_set.h"

#include <stdlib.h>

static vxm_status out_of_memory(vxm_context *context)
{
    return VXM_FAIL(&context->engine.runtime, VXM_ERROR_SPACE, "out of memory while writing a report");
}

vxm_status vxm_hand_out(vxm_context *context, json_t *json, const char **text)
{
    free(context->json);
    *text = context->json = json ? json_dumps(json, JSON_INDENT(2)) : NULL;
    json_decref(json);
    return *text ? VXM_OK : out_of_memory(context);
}

static json_t *describe_curves(const vxm_graph *graph)
{
    json_t *curves = json_array();
    for (const vxm_curve *curve = graph->curves; curve < graph->curves + graph->curve_count; curve++) {
        json_t *values = json_array();
        for (int i = 0; i < curve->count; i++)
            values = vxm_json_append(values, vxm_json_number(curve->values[i]));
        curves =
            vxm_json_append(curves, json_pack("{sI sI ss so}", "channel", (json_int_t)curve->channel, "time",
                                              (json_int_t)curve->time, "measure", graph->curve_name, "values", values));
    }
    return curves;
}

static json_t *with_arguments(json_t *object, const vxm_graph *step, int words)
{
    for (int i = 0; i < words && step->arguments && step->arguments[i]; i += 2)
        object = vxm_json_with(object, step->arguments[i], vxm_json_text(step->arguments[i + 1]));
    return object;
}

static json_t *describe_step(const vxm_graph *step)
{
    json_t *entry = json_pack("{so}", step->operation ? "operation" : "input",
                              vxm_json_text(step->operation ? step->operation : vxm_node_origin(step->result)));
    if (step->describe)
        return step->describe(step->state,
                              vxm_json_with(entry, "options", with_arguments(json_object(), step, step->given_words)));
    entry = with_arguments(entry, step, INT32_MAX);
    return step->curve_count ? vxm_json_with(entry, "fit", describe_curves(step)) : entry;
}

/* A step that describes itself names its own files, and any steps that made its inputs are listed within it. Recurses
 * no deeper than VXM_MAX_NODES. NOLINTNEXTLINE(misc-no-recursion) */
static json_t *list_steps(vxm_context *context, json_t *list, vxm_graph *step)
{
    if (step->visit == context->engine.visits)
        return list;
    step->visit = context->engine.visits;
    json_t *before = step->describe ? json_array() : list;
    for (int i = 0; i < step->taken_count && !vxm_is_kept(step); i++) {
        if (!step->describe || step->taken[i]->graph->operation)
            before = list_steps(context, before, step->taken[i]->graph);
    }
    context->steps_change |= step->describe || step->curve_count || step->result->deferred;
    if (!step->describe)
        return vxm_json_append(before, describe_step(step));
    return vxm_json_append(list, vxm_json_with(describe_step(step), "earlier_steps", before));
}

vxm_status vxm_remember_steps(vxm_volume *const *volumes, int count)
{
    vxm_context *context = vxm_context_of(volumes[0]);
    json_decref(context->steps);
    json_decref(context->outputs);
    context->steps = json_array();
    context->outputs = NULL;
    context->steps_change = false;
    context->engine.visits++;
    for (int i = 0; i < count; i++)
        context->steps = list_steps(context, context->steps, volumes[i]->graph);
    return context->steps ? VXM_OK : out_of_memory(context);
}

vxm_status vxm_remember_findings(vxm_volume *const *volumes, int count)
{
    return vxm_context_of(volumes[0])->steps_change ? vxm_remember_steps(volumes, count) : VXM_OK;
}

vxm_status vxm_remember_outputs(vxm_volume *const *volumes, const char *const *paths, int count)
{
    vxm_context *context = vxm_context_of(volumes[0]);
    json_t *outputs = json_array();
    for (int i = 0; i < count; i++) {
        json_t *entry = json_pack("{so}", "path", vxm_json_text(paths[i]));
        if (volumes[i]->type == VXM_RESULTS)
            entry = vxm_json_with(entry, "files", json_integer(volumes[i]->graph->results->count));
        outputs = vxm_json_append(outputs, entry);
    }
    json_decref(context->outputs);
    context->outputs = outputs;
    return outputs ? VXM_OK : out_of_memory(context);
}

static json_t *describe_passes(const vxm_record *record)
{
    json_t *passes = json_array();
    for (const vxm_pass_record *pass = record->passes;
         pass < record->passes + VXM_MIN(record->pass_count, VXM_RECORDED); pass++)
        passes =
            vxm_json_append(passes, json_pack("{ss ss? s[III] sI}", "steps", pass->steps.text, "result", pass->result,
                                              "tile", (json_int_t)pass->tile[0], (json_int_t)pass->tile[1],
                                              (json_int_t)pass->tile[2], "tiles", (json_int_t)pass->tiles));
    return passes;
}

static json_t *describe_pass_seconds(const vxm_record *record)
{
    json_t *seconds = json_array();
    for (int i = 0; i < VXM_MIN(record->pass_count, VXM_RECORDED); i++)
        seconds = vxm_json_append(seconds, json_real(record->passes[i].seconds));
    return seconds;
}

/* Merging is the serial work: every part that needs a reduction waits while it does the same as the others. */
static json_t *describe_sharing(const vxm_record *record)
{
    const vxm_sharing_record *facts = &record->sharing;
    json_t *entry =
        json_pack("{si si si sb sI sI sf}", "parts", facts->parts, "pass", facts->pass, "passes", facts->passes,
                  "is_last", facts->pass + 1 == facts->passes, "read_bytes", (json_int_t)facts->read_bytes,
                  "written_bytes", (json_int_t)facts->written_bytes, "merge_seconds", facts->merge_seconds);
    if (!record->dry_run)
        return entry;
    const double serial = facts->merge_seconds + facts->drawing_seconds;
    const double work = serial + facts->parts * (record->planned_seconds - facts->drawing_seconds);
    entry = vxm_json_with(entry, "peak_bytes", json_integer(facts->peak_bytes));
    return vxm_json_with(entry, "serial_share", json_real(work > 0 ? serial / work : 0));
}

vxm_status vxm_report(vxm_context *context, const char **json)
{
    const vxm_record *record = &context->engine.record;
    const struct {
        const char *key;
        int64_t value;
    } counts[] = {{"threads", context->engine.runtime.threads},
                  {"tiles", record->tiles},
                  {"passes", record->pass_count},
                  {"batches", record->batches},
                  {"device_budget_bytes", record->device_budget},
                  {"host_budget_bytes", record->host_budget},
                  {"peak_device_bytes", record->peak_device_bytes},
                  {"peak_host_bytes", record->peak_host_bytes},
                  {"scratch_disk_bytes", record->scratch_disk_bytes},
                  {"most_scratch_disk_bytes", VXM_MAX(record->most_scratch_disk_bytes, record->scratch_disk_bytes)},
                  {"table_memory_bytes", record->table_memory_bytes},
                  {"output_bytes", record->output_bytes},
                  {"read_bytes", record->stage_bytes[VXM_READ]},
                  {"uploaded_bytes", record->stage_bytes[VXM_UPLOAD]},
                  {"downloaded_bytes", record->stage_bytes[VXM_DOWNLOAD]},
                  {"recoveries", record->recovery_count}};
    vxm_begin_call(context);
    json_t *report = json_pack("{ss sb sO? so}", "version", VXM_VERSION, "dry_run", record->dry_run, "parameters",
                               context->steps, "device", vxm_json_text(record->device));
    for (int i = 0; i < VXM_COUNT(counts); i++)
        report = vxm_json_with(report, counts[i].key, json_integer(counts[i].value));
    json_t *log = json_array();
    for (int i = 0; i < VXM_MIN(record->recovery_count, VXM_RECORDED); i++)
        log = vxm_json_append(log, vxm_json_text(record->recoveries[i].text));
    json_t *seconds = json_pack("{sf sf sf}", "total", record->seconds, "open", record->open_seconds, "estimated",
                                record->planned_seconds);
    for (int stage = 0; stage < VXM_STAGES; stage++)
        seconds = vxm_json_with(seconds, vxm_stage_names[stage], json_real(record->stage_seconds[stage]));
    report = vxm_json_with(report, "too_short_for_gpu", json_boolean(record->too_short_for_gpu));
    report = vxm_json_with(report, "batches_of", json_string(record->batched ? record->batched : "time points"));
    report = vxm_json_with(report, "outputs", context->outputs ? json_incref(context->outputs) : json_array());
    if (record->sharing.parts)
        report = vxm_json_with(report, "sharing", describe_sharing(record));
    report = vxm_json_with(report, "recovery_log", log);
    report = vxm_json_with(report, "plan", describe_passes(record));
    report = vxm_json_with(report, "pass_seconds", describe_pass_seconds(record));
    return vxm_hand_out(context, vxm_json_with(report, "seconds", seconds), json);
}

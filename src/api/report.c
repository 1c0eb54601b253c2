/* The devices and the last job, as JSON. */
#include "api/context.h"

#include <stdlib.h>

json_t *vxm_json_text(const char *text)
{
    json_t *json = json_string(text);
    if (json)
        return json;
    vxm_phrase plain = vxm_phrase_of("%s", text);
    for (char *letter = plain.text; *letter; letter++) {
        if (*letter & 0x80)
            *letter = '?';
    }
    return json_string(plain.text);
}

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

/* Passes on NULL, so that a failure anywhere inside shows at the top. */
json_t *vxm_json_append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *describe_device(vxm_engine *engine, const vxm_device_info *device, int number)
{
    const bool native = device->class == VXM_NATIVE_CPU;
    const json_int_t budget = native ? vxm_engine_host_budget(engine) : vxm_default_device_budget(device);
    return json_pack("{si so so ss so sI sI sI sI si si sb sb ss? ss?}", "number", number, "name",
                     vxm_json_text(device->name), "vendor", vxm_json_text(device->vendor), "class",
                     vxm_device_class_names[device->class], "driver", vxm_json_text(device->driver), "memory_bytes",
                     native ? budget : (json_int_t)device->memory, "budget_bytes", budget, "largest_buffer_bytes",
                     native ? budget : (json_int_t)device->largest_buffer, "local_memory_bytes",
                     (json_int_t)device->local_memory, "compute_units", device->compute_units, "work_group_limit",
                     device->group_limit, "shares_host_memory", device->shares_host_memory, "tested", device->tested,
                     "refusal", device->refusal, "caveat", device->caveat);
}

vxm_status vxm_devices(vxm_context *context, const char **json)
{
    static const char *const reasons[] = {"a discrete GPU comes first, and it has the most memory of the usable ones",
                                          "there is no usable discrete GPU, and an integrated one comes next",
                                          "there is no usable GPU; any other OpenCL device is used only when named"};
    vxm_runtime *runtime = vxm_begin_call(context);
    const vxm_device_list *list = vxm_engine_devices(&context->engine);
    int best;
    VXM_TRY(vxm_engine_test_devices(&context->engine));
    VXM_TRY(vxm_choose_device(runtime, list, "auto", 0, &best));
    json_t *devices = json_array();
    for (int i = 0; i < list->count; i++)
        devices = vxm_json_append(devices, describe_device(&context->engine, &list->devices[i], i));
    return vxm_hand_out(context,
                        json_pack("{so si ss ss?}", "devices", devices, "auto", best, "reason",
                                  reasons[list->devices[best].class], "advice",
                                  *list->advice.text ? list->advice.text : NULL),
                        json);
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

static json_t *describe_step(const vxm_node *node)
{
    const vxm_graph *graph = node->graph;
    json_t *step = json_pack("{so}", graph->operation ? "operation" : "input",
                             vxm_json_text(graph->operation ? graph->operation : vxm_node_origin(node)));
    for (const char *const *pair = graph->recipe; pair && *pair; pair += 2)
        step = vxm_json_with(step, pair[0], vxm_json_text(pair[1]));
    return graph->curve_count ? vxm_json_with(step, "fit", describe_curves(graph)) : step;
}

vxm_status vxm_remember_steps(vxm_volume *const *volumes, int count)
{
    vxm_context *context = vxm_context_of(volumes[0]);
    vxm_node_list list;
    VXM_TRY(vxm_list_nodes(volumes, count, false, &list));
    json_decref(context->steps);
    context->steps = json_array();
    for (int i = 0; i < list.count; i++) {
        const vxm_graph *graph = list.nodes[i]->graph;
        int later = i + 1;
        while (later < list.count && list.nodes[later]->graph != graph)
            later++;
        if (graph->recipe && later == list.count)
            context->steps = vxm_json_append(context->steps, describe_step(list.nodes[i]));
    }
    return context->steps ? VXM_OK : out_of_memory(context);
}

vxm_status vxm_remember_fits(vxm_volume *const *volumes, int count)
{
    size_t index;
    json_t *step;
    json_array_foreach(vxm_context_of(volumes[0])->steps, index, step)
    {
        if (json_object_get(step, "fit"))
            return vxm_remember_steps(volumes, count);
    }
    return VXM_OK;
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

vxm_status vxm_report(vxm_context *context, const char **json)
{
    const vxm_record *record = &context->engine.record;
    const struct {
        const char *key;
        int64_t value;
    } counts[] = {{"threads", context->engine.runtime.threads},
                  {"tiles", record->tiles},
                  {"passes", record->pass_count},
                  {"rounds", record->rounds},
                  {"device_budget_bytes", record->device_budget},
                  {"host_budget_bytes", record->host_budget},
                  {"peak_device_bytes", record->peak_device_bytes},
                  {"peak_host_bytes", record->peak_host_bytes},
                  {"scratch_disk_bytes", record->scratch_disk_bytes},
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
    json_t *seconds = json_pack("{sf sf}", "total", record->seconds, "open", record->open_seconds);
    for (int stage = 0; stage < VXM_STAGES; stage++)
        seconds = vxm_json_with(seconds, vxm_stage_names[stage], json_real(record->stage_seconds[stage]));
    report = vxm_json_with(report, "recovery_log", log);
    report = vxm_json_with(report, "plan", describe_passes(record));
    return vxm_hand_out(context, vxm_json_with(report, "seconds", seconds), json);
}

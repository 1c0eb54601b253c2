/* The devices, as JSON. */
#include "api/context.h"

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

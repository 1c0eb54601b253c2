/* The command devices. */
#include "cli/cli.h"

#include <stdio.h>

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static int number_of(const json_t *object, const char *key)
{
    return (int)json_integer_value(json_object_get(object, key));
}

static vxm_phrase bytes_of(const json_t *object, const char *key)
{
    return vxm_bytes_text(json_number_value(json_object_get(object, key)));
}

static void print_self_test(const json_t *device)
{
    if (text_of(device, "caveat"))
        printf("   used only when named: %s\n", text_of(device, "caveat"));
    else
        printf("   self-test %s\n", json_is_true(json_object_get(device, "tested")) ? "passed" : "not yet run");
}

static void print_device(const json_t *device)
{
    printf("%d: %s (%s)\n   %s\n", number_of(device, "number"), text_of(device, "name"), text_of(device, "class"),
           text_of(device, "driver"));
    if (text_of(device, "refusal"))
        printf("   cannot be used: %s\n", text_of(device, "refusal"));
    else if (number_of(device, "work_group_limit") == 0)
        printf("   %d threads, budget %s\n", number_of(device, "compute_units"), bytes_of(device, "budget_bytes").text);
    else
        printf("   memory %s%s, budget %s, largest buffer %s\n   %d compute units, %d work items a group, local memory "
               "%s\n",
               bytes_of(device, "memory_bytes").text,
               json_is_true(json_object_get(device, "shares_host_memory")) ? " shared with the host" : "",
               bytes_of(device, "budget_bytes").text, bytes_of(device, "largest_buffer_bytes").text,
               number_of(device, "compute_units"), number_of(device, "work_group_limit"),
               bytes_of(device, "local_memory_bytes").text);
    if (number_of(device, "work_group_limit") && !text_of(device, "refusal"))
        print_self_test(device);
}

vxm_status cli_devices(cli *call)
{
    const char *text;
    VXM_TRY(vxm_devices(call->context, &text));
    if (vxm_option(call->given, "json")) {
        puts(text);
        return VXM_OK;
    }
    json_t *all = json_loads(text, 0, NULL);
    if (!all)
        return VXM_FAIL(call->runtime, VXM_ERROR_SPACE, "out of memory while listing the devices");
    const json_t *devices = json_object_get(all, "devices");
    for (size_t i = 0; i < json_array_size(devices); i++)
        print_device(json_array_get(devices, i));
    printf("auto picks %d: %s.\n", number_of(all, "auto"), text_of(all, "reason"));
    if (text_of(all, "advice"))
        printf("%s.\n", text_of(all, "advice"));
    json_decref(all);
    return VXM_OK;
}

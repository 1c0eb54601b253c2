/* The command devices. */
#include "cli/cli.h"

#include <stdio.h>

static void print_self_test(const json_t *device)
{
    if (cli_text_of(device, "caveat"))
        printf("   used only when named: %s\n", cli_text_of(device, "caveat"));
    else
        printf("   self-test %s\n", json_is_true(json_object_get(device, "tested")) ? "passed" : "not yet run");
}

static void print_device(cli *call, const json_t *device)
{
    printf("%lld: %s (%s)\n   %s\n", cli_integer_of(device, "number"), cli_text_of(device, "name"),
           cli_text_of(device, "class"), cli_text_of(device, "driver"));
    if (cli_text_of(device, "refusal"))
        printf("   cannot be used: %s\n", cli_text_of(device, "refusal"));
    else if (cli_integer_of(device, "work_group_limit") == 0)
        printf("   %lld threads, budget %s\n", cli_integer_of(device, "compute_units"),
               cli_bytes_of(call, device, "budget_bytes"));
    else
        printf("   memory %s%s, budget %s, largest buffer %s\n   %lld compute units, %lld work items a group, local "
               "memory "
               "%s\n",
               cli_bytes_of(call, device, "memory_bytes"),
               json_is_true(json_object_get(device, "shares_host_memory")) ? " shared with the host" : "",
               cli_bytes_of(call, device, "budget_bytes"), cli_bytes_of(call, device, "largest_buffer_bytes"),
               cli_integer_of(device, "compute_units"), cli_integer_of(device, "work_group_limit"),
               cli_bytes_of(call, device, "local_memory_bytes"));
    if (cli_integer_of(device, "work_group_limit") && !cli_text_of(device, "refusal"))
        print_self_test(device);
}

vxm_status cli_devices(cli *call)
{
    const char *text;
    CLI_TRY(vxm_devices(call->context, &text));
    if (cli_value(call, "json")) {
        puts(text);
        return VXM_OK;
    }
    const json_t *all = cli_parse_json(call, text);
    const json_t *devices = json_object_get(all, "devices");
    for (size_t i = 0; i < json_array_size(devices); i++)
        print_device(call, json_array_get(devices, i));
    printf("auto picks %lld: %s.\n", cli_integer_of(all, "auto"), cli_text_of(all, "reason"));
    if (cli_text_of(all, "advice"))
        printf("%s.\n", cli_text_of(all, "advice"));
    return VXM_OK;
}

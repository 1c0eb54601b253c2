/* The flags that all of BROCCOLI's tools have. */
#include "cli/compat/compat.h"
#include "device/opencl/facts.h"

#include <stdio.h>

const vxm_param cli_broccoli_flags[] = {
    {"-platform", VXM_TEXT, "An OpenCL platform, as GetOpenCLInfo numbers them; by default voxmill picks the device",
     .metavar = "N"},
    {"-device", VXM_TEXT, "A device of that platform", .metavar = "N"},
    {"-quiet", VXM_SWITCH, .help = "Print only warnings and errors"},
    {"-verbose", VXM_SWITCH, .help = "Print notes, which is the default"},
    {"-debug", VXM_SWITCH, .help = "Print the report of the run as well"},
    {0}};

static vxm_status name_device(cli_old_call *old)
{
    int64_t platform, device;
    VXM_TRY(vxm_parse_integer(old->runtime, "-platform", cli_flag_or(old, "-platform", "0"), 0, 999, &platform));
    VXM_TRY(vxm_parse_integer(old->runtime, "-device", cli_flag_or(old, "-device", "0"), 0, 999, &device));
    const void *id = vxm_opencl_device_at((int)platform, (int)device);
    const vxm_device_list *list = vxm_engine_devices(&old->context->engine);
    for (int i = 0; i < list->count && id; i++) {
        char *number;
        if (list->devices[i].id != id)
            continue;
        VXM_TRY(vxm_own_text(&old->owner, &number, "%d", i));
        return cli_set(old, "setting", "device", number);
    }
    return VXM_FAIL(old->runtime, VXM_ERROR_DEVICE,
                    "there is no OpenCL device %d on platform %d; GetOpenCLInfo lists them. Without -platform and "
                    "-device, voxmill picks the best GPU, or the CPU",
                    (int)device, (int)platform);
}

vxm_status cli_translate_broccoli(cli_old_call *old)
{
    if (vxm_option(old->given, "-quiet") && !cli_value(old->call, "quiet"))
        VXM_TRY(cli_set(old, "command", "quiet", "yes"));
    return vxm_option(old->given, "-platform") || vxm_option(old->given, "-device") ? name_device(old) : VXM_OK;
}

void cli_finish_broccoli(cli_old_call *old)
{
    const char *json;
    if (vxm_option(old->given, "-debug") && vxm_report(old->context, &json) == VXM_OK)
        puts(json);
}

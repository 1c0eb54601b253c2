/* The table of old tools; randomise, whose flags are those of permute; and GetOpenCLInfo. */
#include "base/os.h"
#include "cli/compat/compat.h"
#include "device/opencl/facts.h"

#include <stdio.h>

static vxm_status give_default(cli *call, const char *group, const char *name, const char *value)
{
    return cli_value(call, name) ? VXM_OK : cli_give(call, (cli_option){name, value, .group = group}, false);
}

static void take_flags_of_permute(cli *call)
{
    cli_load_schema(call, "permute");
}

static vxm_status run_randomise(cli *call, int count, char *const *arguments)
{
    static const char *const types[] = {"NIFTI", "NIFTI_GZ", NULL};
    const char *type = vxm_os_variable("FSLOUTPUTTYPE");
    int packed = 1;
    VXM_TRY(cli_load_schema(call, "permute"));
    VXM_TRY(cli_parse(call, count, arguments));
    if (type && !cli_value(call, "extension"))
        VXM_TRY(vxm_parse_choice(vxm_begin_call(call->context), "FSLOUTPUTTYPE", type, types, &packed));
    VXM_TRY(give_default(call, CLI_ARGUMENT, "extension", packed ? ".nii.gz" : ".nii"));
    VXM_TRY(give_default(call, CLI_ARGUMENT, "randomise", "yes"));
    VXM_TRY(give_default(call, CLI_ARGUMENT, "summary", "no"));
    VXM_TRY(give_default(call, "job", "force", "yes"));
    VXM_TRY(cli_start(call));
    return cli_operate(call);
}

static const cli_command randomise = {
    "randomise",
    "-i IN -o ROOT",
    "As permute, but it overwrites, follows FSLOUTPUTTYPE, and writes no tables or pictures",
    .takes = "output job request input setting",
    .main = run_randomise,
    take_flags_of_permute};

static void print_fact(const char *label, const char *value, bool starts)
{
    printf("%s%s: %s\n", starts ? "\n" : "", label, value);
}

static vxm_status print_opencl_info(cli *call, int count, char *const *arguments)
{
    vxm_owner owner = {.runtime = vxm_begin_call(call->context)};
    int platforms;
    if (count)
        return cli_fail(call, VXM_ERROR_USAGE, "%s takes no arguments, but was given '%s'", call->command->name,
                        *arguments);
    VXM_TRY(cli_start(call));
    puts("Device info");
    const vxm_status status = vxm_opencl_visit_facts(&owner, print_fact, &platforms);
    vxm_empty(&owner);
    VXM_TRY(status);
    const vxm_phrase *advice = &vxm_engine_devices(&call->context->engine)->advice;
    if (*advice->text || !platforms)
        VXM_WARN(owner.runtime, "%s",
                 *advice->text ? advice->text : "there is no OpenCL platform, so voxmill will run on the CPU");
    return VXM_OK;
}

static const cli_command opencl_info = {"GetOpenCLInfo", "",
                                        "List the OpenCL platforms and devices, numbered for -platform and -device",
                                        .takes = "", .main = print_opencl_info};

const cli_command *const cli_old_tools[] = {&randomise,
                                            &cli_group_level.command,
                                            &cli_smoothing.command,
                                            &cli_first_level.command,
                                            &cli_glm.command,
                                            &cli_motion_correction.command,
                                            &cli_slice_timing.command,
                                            &cli_register_two.command,
                                            &cli_transform_volume.command,
                                            &cli_combine_affine.command,
                                            &cli_ica.command,
                                            &cli_searchlight.command,
                                            &cli_make_roi.command,
                                            &cli_extract_timeseries.command,
                                            &opencl_info,
                                            &cli_svr.command,
                                            &cli_pvr.command,
                                            NULL};

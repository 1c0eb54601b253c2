/* The commands that look at images: info and compare. */
#include "cli/cli.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static double number_at(const json_t *array, size_t index)
{
    return json_number_value(json_array_get(array, index)) + 0.0;
}

static void print_size(cli *call, const json_t *facts)
{
    const long long channels = cli_integer_of(facts, "channels"), times = cli_integer_of(facts, "time_points");
    printf("size:        %s", cli_size_of(call, facts, "size"));
    if (channels > 1)
        printf(", %lld channels", channels);
    if (times > 1)
        printf(", %lld time points", times);
    printf(" (%s)\n", cli_bytes_of(call, facts, "bytes"));
}

static void print_voxel_size(cli *call, const json_t *facts)
{
    const json_t *sides = json_object_get(facts, "voxel_size");
    const char *unit = cli_text_of(facts, "unit");
    printf("voxel size:  ");
    for (size_t axis = 0; axis < json_array_size(sides); axis++)
        printf("%s%s", axis ? " x " : "",
               number_at(sides, axis) > 0 ? cli_format(call, "%.6g", number_at(sides, axis)) : "?");
    if (json_is_null(sides))
        puts("unknown");
    else
        printf(" %s\n", unit ? unit : "(no unit)");
}

static void print_known(const json_t *facts, const char *key, const char *format)
{
    if (json_is_number(json_object_get(facts, key)))
        printf(format, json_number_value(json_object_get(facts, key)));
}

static void print_channels(cli *call, const json_t *channels)
{
    const json_t *channel;
    size_t index;
    json_array_foreach(channels, index, channel) {
        const char *name = cli_text_of(channel, "name");
        const char *modality = cli_text_of(channel, "modality");
        if (!name && !modality && !json_is_number(json_object_get(channel, "emission_nm")))
            continue;
        printf("%-13s%s", cli_format(call, "channel %zu:", index), name ? name : "no name");
        print_known(channel, "excitation_nm", ", excitation at %.4g nm");
        print_known(channel, "emission_nm", ", emission at %.4g nm");
        if (modality)
            printf(", %s", modality);
        print_known(channel, "na", ", NA %.3g");
        print_known(channel, "ni", " in a medium of index %.4g");
        print_known(channel, "pinhole_airy", ", pinhole %.3g Airy units");
        putchar('\n');
    }
}

static void print_info(cli *call, const json_t *facts)
{
    const char *orientation = cli_text_of(facts, "orientation");
    const json_t *row;
    size_t index;
    printf("file:        %s (%s)\n", *call->words, cli_text_of(facts, "format"));
    print_size(call, facts);
    printf("type:        %s %s\n", cli_text_of(facts, "type"), cli_text_of(facts, "kind"));
    print_voxel_size(call, facts);
    print_known(facts, "slice_thickness_mm", "thickness:   %.6g mm\n");
    print_known(facts, "time_step", "time step:   %.6g s\n");
    print_channels(call, json_object_get(facts, "channel_details"));
    printf("orientation: %s%s\n", orientation ? orientation : "unknown",
           cli_is_set(facts, "orientation_assumed") ? " (assumed; the file states only an origin)" : "");
    json_array_foreach(json_object_get(facts, "matrix"), index, row)
        printf("             %10.4f %10.4f %10.4f %10.4f\n", number_at(row, 0), number_at(row, 1), number_at(row, 2),
               number_at(row, 3));
}

static vxm_status print_json(cli *call, json_t *facts, const vxm_totals *totals)
{
    static const char *const keys[] = {"min", "max", "mean", "sum"};
    int failed = 0;
    for (int i = 0; i < 4 && totals; i++) {
        const double value = (double[]){totals->least, totals->greatest, totals->mean, totals->sum}[i];
        failed |= json_object_set_new(facts, keys[i], isfinite(value) ? json_real(value) : json_null());
    }
    if (totals)
        failed |= json_object_set_new(facts, "nan_count", json_integer(totals->not_a_number));
    if (failed || json_dumpf(facts, stdout, JSON_INDENT(2)) != 0 || puts("") < 0)
        return cli_fail(call, VXM_ERROR_SPACE, "cannot write to the standard output");
    return VXM_OK;
}

static vxm_status tell_of_image(cli *call, vxm_volume *image)
{
    vxm_totals found;
    const vxm_totals *totals = cli_value(call, "stats") ? &found : NULL;
    const char *text;
    if (totals)
        CLI_TRY(vxm_statistics(image, &found));
    cli_clear_progress();
    if (totals && totals->not_a_number)
        fprintf(stderr, "voxmill: warning: %" PRId64 " voxels are NaN, and are left out of the statistics\n",
                totals->not_a_number);
    CLI_TRY(vxm_inspect(image, &text));
    if (cli_value(call, "json"))
        return print_json(call, cli_parse_json(call, text), totals);
    print_info(call, cli_parse_json(call, text));
    if (totals)
        printf("min:         %.10g\nmax:         %.10g\nmean:        %.10g\nsum:         %.17g\n", totals->least,
               totals->greatest, totals->mean, totals->sum);
    return VXM_OK;
}

vxm_status cli_info(cli *call)
{
    vxm_volume *image;
    CLI_TRY(vxm_open(call->context, *call->words, cli_given(call, "input"), &image));
    const vxm_status status = tell_of_image(call, image);
    vxm_release(image);
    return status;
}

static void print_difference(cli *call, const vxm_difference *found, const int64_t *size, double tolerance)
{
    cli_clear_progress();
    call->exit_status = found->grids || (found->count && !(tolerance > 0 && found->relative <= tolerance));
    if (found->grids || !found->count) {
        puts(found->grids ? found->grids : "identical");
        return;
    }
    printf("%s: %" PRId64 " of %" PRId64 " voxels differ, by at most %.6g; relative L2 %.3g; first at x=%" PRId64
           " y=%" PRId64 " z=%" PRId64 " c=%" PRId64 " t=%" PRId64 "\n",
           call->exit_status ? "different" : "within tolerance", found->count,
           size[0] * size[1] * size[2] * size[3] * size[4], found->largest, found->relative, found->first[0],
           found->first[1], found->first[2], found->first[3], found->first[4]);
}

vxm_status cli_compare(cli *call)
{
    const char *text = cli_value(call, "tolerance");
    char *end = NULL;
    const double tolerance = text ? strtod(text, &end) : 0;
    vxm_volume *a, *b;
    vxm_difference found;
    if (text && (*end || !(tolerance >= 0) || isinf(tolerance)))
        return cli_fail(call, VXM_ERROR_USAGE, "--tolerance is '%s', but must be one number from 0, such as 1e-5",
                        text);
    CLI_TRY(vxm_open(call->context, call->words[0], cli_given(call, "input"), &a));
    vxm_status status = vxm_open_like(a, call->words[1], cli_given(call, "input"), &b);
    if (status == VXM_OK)
        status = vxm_compare(a, b, &found);
    if (status == VXM_OK)
        print_difference(call, &found, vxm_describe(a)->size, tolerance);
    vxm_release(a);
    vxm_release(b);
    return status;
}

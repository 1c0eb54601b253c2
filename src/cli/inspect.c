/* The commands that look at images: info, compare and preview. */
#include "ops/inspect/inspect.h"

#include "base/world.h"
#include "cli/cli.h"
#include "ops/geometry/match.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static void print_channels(const vxm_metadata *metadata)
{
    for (int64_t i = 0; i < metadata->channel_count; i++) {
        const vxm_channel *channel = &metadata->channels[i];
        if (!channel->name && channel->emission == 0)
            continue;
        printf("%-13s%s", vxm_phrase_of("channel %" PRId64 ":", i).text, channel->name ? channel->name : "no name");
        printf(channel->emission > 0 ? ", emission at %g nm\n" : "\n", channel->emission);
    }
}

static void print_info(const vxm_reader *reader, const vxm_info *info, const vxm_totals *totals)
{
    const vxm_placement *placement = vxm_info_placement(info);
    printf("file:        %s (%s)\n", reader->name, reader->format);
    printf("size:        %s (%s)\n", vxm_size_text(info->size).text, vxm_bytes_text((double)vxm_info_bytes(info)).text);
    printf("type:        %s %s\n", vxm_type_names[info->type], vxm_kind_names[info->kind]);
    printf("voxel size:  ");
    for (int axis = 0; axis < 3 && info->voxel_size[VXM_X] > 0; axis++)
        printf("%s%s", axis ? " x " : "",
               info->voxel_size[axis] > 0 ? vxm_phrase_of("%.6g", info->voxel_size[axis]).text : "?");
    puts(info->voxel_size[VXM_X] <= 0 ? "unknown"
         : info->unit                 ? vxm_phrase_of(" %s", vxm_unit_names[info->unit]).text
                                      : " (no unit)");
    if (info->time_step > 0)
        printf("time step:   %.6g s\n", info->time_step);
    print_channels(vxm_metadata_of(info));
    printf("orientation: %s%s\n", placement ? vxm_orientation_text(placement).text : "unknown",
           placement && info->origin_only ? " (assumed; the file states only an origin)" : "");
    for (int row = 0; placement && row < 3; row++) {
        const double *m = placement->matrix[row];
        printf("             %10.4f %10.4f %10.4f %10.4f\n", m[0] + 0.0, m[1] + 0.0, m[2] + 0.0, m[3] + 0.0);
    }
    if (totals)
        printf("min:         %.10g\nmax:         %.10g\nmean:        %.10g\nsum:         %.17g\n", totals->least,
               totals->greatest, totals->mean, totals->sum);
}

static json_t *json_size(double value)
{
    return value > 0 ? vxm_json_number(value) : json_null();
}

static json_t *json_row(const double *row)
{
    return json_pack("[oooo]", vxm_json_number(row[0]), vxm_json_number(row[1]), vxm_json_number(row[2]),
                     vxm_json_number(row[3]));
}

static json_t *info_as_json(const vxm_reader *reader, const vxm_info *info, const vxm_totals *totals)
{
    const vxm_placement *placement = vxm_info_placement(info);
    const double *sizes = info->voxel_size;
    json_t *json = json_pack(
        "{so ss s[III] sI sI ss ss so ss? so ss? so}", "file", vxm_json_text(reader->name), "format", reader->format,
        "size", (json_int_t)info->size[VXM_X], (json_int_t)info->size[VXM_Y], (json_int_t)info->size[VXM_Z], "channels",
        (json_int_t)info->size[VXM_C], "time_points", (json_int_t)info->size[VXM_T], "type", vxm_type_names[info->type],
        "kind", vxm_kind_names[info->kind], "voxel_size",
        sizes[0] > 0 ? json_pack("[ooo]", json_size(sizes[0]), json_size(sizes[1]), json_size(sizes[2])) : json_null(),
        "unit", info->unit ? vxm_unit_names[info->unit] : NULL, "time_step", json_size(info->time_step), "orientation",
        placement ? vxm_orientation_text(placement).text : NULL, "matrix",
        placement ? json_pack("[ooo]", json_row(placement->matrix[0]), json_row(placement->matrix[1]),
                              json_row(placement->matrix[2]))
                  : json_null());
    if (!totals)
        return json;
    json_t *more = json_pack("{so so so so sI}", "min", vxm_json_number(totals->least), "max",
                             vxm_json_number(totals->greatest), "mean", vxm_json_number(totals->mean), "sum",
                             vxm_json_number(totals->sum), "nan_count", (json_int_t)totals->not_a_number);
    if (json_object_update_new(json, more) == 0)
        return json;
    json_decref(json);
    return NULL;
}

vxm_status cli_info(cli *call)
{
    vxm_volume *volume;
    vxm_totals found;
    const vxm_totals *totals = vxm_option(call->given, "stats") ? &found : NULL;
    VXM_TRY(cli_open(call, call->words[0], cli_given(call, CLI_INPUT).pairs, &volume));
    if (totals)
        VXM_TRY(vxm_take_totals(volume, &found));
    if (totals && totals->not_a_number)
        VXM_WARN(call->runtime, "%" PRId64 " voxels are NaN, and are left out of the statistics", totals->not_a_number);
    cli_clear_progress();
    if (!vxm_option(call->given, "json")) {
        print_info(volume->source.reader, &volume->info, totals);
        return VXM_OK;
    }
    const char *text;
    VXM_TRY(vxm_hand_out(call->context, info_as_json(volume->source.reader, &volume->info, totals), &text));
    puts(text);
    return VXM_OK;
}

/* The whole grid of a file, for another that takes the same region. */
static const vxm_info *grid_for_options(const cli *call, const vxm_volume *first)
{
    return vxm_option(call->given, "region") && !vxm_option(call->given, "voxel-size") ? first->graph->as_read : NULL;
}

static vxm_status open_like(cli *call, const char *path, const vxm_volume *first, const char *const *options,
                            vxm_volume **volume)
{
    VXM_TRY(vxm_open_like(call->context, path, grid_for_options(call, first), options, volume));
    return vxm_own_volume(&call->owner, *volume);
}

/* Grids that do not match are a difference, and no error. */
static vxm_status match_for_comparing(cli *call, const vxm_volume *a, vxm_volume **b)
{
    const vxm_status status = vxm_match_volume(&call->owner, a, b);
    if (status != VXM_OK && status != VXM_ERROR_INPUT)
        return status;
    vxm_clear_error(call->runtime);
    if (memcmp(a->info.size, (*b)->info.size, sizeof a->info.size) != 0)
        printf("different sizes: %s and %s\n", vxm_size_text(a->info.size).text, vxm_size_text((*b)->info.size).text);
    else if (status != VXM_OK)
        printf("different grids: %s and %s. To compare the values alone, add --pair-by index\n",
               vxm_grid_text(&a->info).text, vxm_grid_text(&(*b)->info).text);
    else
        return VXM_OK;
    call->verdict = 1;
    return VXM_OK;
}

vxm_status cli_compare(cli *call)
{
    const char *text = vxm_option(call->given, "tolerance");
    vxm_numbers tolerance = {.count = 1};
    vxm_volume *a;
    vxm_volume *b;
    vxm_difference found;
    if (text)
        VXM_TRY(vxm_parse_numbers(call->runtime, "tolerance", text, &tolerance));
    if (tolerance.count != 1 || tolerance.value[0] < 0 || tolerance.unit[0])
        return VXM_FAIL(call->runtime, VXM_ERROR_USAGE,
                        "tolerance is '%s', but must be one number from 0, such as 1e-5", text);
    VXM_TRY(cli_open(call, call->words[0], cli_given(call, CLI_INPUT).pairs, &a));
    VXM_TRY(open_like(call, call->words[1], a, cli_given(call, CLI_INPUT).pairs, &b));
    VXM_TRY(match_for_comparing(call, a, &b));
    if (call->verdict)
        return VXM_OK;
    VXM_TRY(vxm_take_difference(a, b, &found));
    cli_clear_progress();
    call->verdict = found.count && !(tolerance.value[0] > 0 && found.relative <= tolerance.value[0]);
    if (found.count == 0)
        puts("identical");
    else
        printf("%s: %" PRId64 " of %" PRId64 " voxels differ, by at most %.6g; relative L2 %.3g; first at x=%" PRId64
               " y=%" PRId64 " z=%" PRId64 " c=%" PRId64 " t=%" PRId64 "\n",
               call->verdict ? "different" : "within tolerance", found.count, vxm_info_voxels(&a->info), found.largest,
               found.relative, found.first[0], found.first[1], found.first[2], found.first[3], found.first[4]);
    return VXM_OK;
}

/* The labels are cut as the image is; but a file of one channel, or one time point, serves them all. */
static vxm_status open_labels(cli *call, const char *path, const vxm_volume *image, vxm_volume **labels)
{
    const cli_list given = cli_given(call, CLI_INPUT);
    cli_list options = {{0}};
    int count = 0;
    VXM_TRY(cli_open(call, path, NULL, labels));
    for (const char *const *pair = given.pairs; *pair; pair += 2) {
        if (strcmp(*pair, "region") == 0 || strcmp(*pair, "voxel-size") == 0 ||
            (strcmp(*pair, "channel") == 0 && (*labels)->info.size[VXM_C] > 1) ||
            (strcmp(*pair, "time") == 0 && (*labels)->info.size[VXM_T] > 1)) {
            options.pairs[count++] = pair[0];
            options.pairs[count++] = pair[1];
        }
    }
    if (count)
        VXM_TRY(open_like(call, path, image, options.pairs, labels));
    VXM_TRY(vxm_match_volume(&call->owner, image, labels));
    return vxm_check_not_input(*labels, call->words[1]);
}

vxm_status cli_preview(cli *call)
{
    const char *path = call->words[1];
    vxm_volume *image;
    vxm_volume *labels = NULL;
    if (!vxm_ends_with(path, ".png"))
        return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "the preview is %s, but its name must end in .png", path);
    VXM_TRY(cli_open(call, call->words[0], cli_given(call, CLI_INPUT).pairs, &image));
    VXM_TRY(vxm_check_not_input(image, path));
    VXM_TRY(vxm_check_output(call->runtime, path, vxm_option(call->given, "force")));
    if (vxm_option(call->given, "labels"))
        VXM_TRY(open_labels(call, vxm_option(call->given, "labels"), image, &labels));
    if (vxm_info_frames(&image->info) > 1)
        vxm_notify(call->runtime, VXM_NOTE,
                   "showing the first channel and time point; choose with --channel and --time");
    vxm_commit commit = {.owner = &call->owner};
    VXM_TRY(vxm_write_preview(&commit, image, labels, path, vxm_option(call->given, "force")));
    return vxm_commit_run(&commit);
}

/* BROCCOLI's tools that take one series: MotionCorrection, SliceTimingCorrection, ICA, Searchlight, MakeROI and
 * ExtractTimeseries. */
#include "base/elementary.h"
#include "cli/compat/compat.h"
#include "io/text/csv_write.h"
#include "io/text/design/design.h"
#include "math/pose.h"
#include "ops/geometry/transport.h"

#define DEGREES (180 / M_PI)
enum { SKIPPED_CLASS = 9999 };

/* clang-format off */
#define OUTPUT_FLAG(suffix) {"-output", VXM_TEXT, "The output [IN" suffix "]", .metavar = "FILE"}
#define MASK_FLAG {"-mask", VXM_TEXT, "Only where this is not 0; by default where the mean is bright", .metavar = "FILE"}
/* clang-format on */

static vxm_status open_series(cli_old_call *old, vxm_volume **series)
{
    return cli_open(old, *old->inputs.of, NULL, series);
}

/* Along the axes of the grid, in mm and degrees, and with the original's order and signs. */
vxm_status cli_print_motion(cli_old_call *old, vxm_volume *corrected, vxm_text *text)
{
    const vxm_info *info = &corrected->info;
    const double unit = info->unit ? vxm_length_in(1, info->unit, VXM_MILLIMETRE) : 1;
    vxm_affine world = vxm_world_of(info), frame = vxm_rigid_frame(&world), back;
    double centre[3];
    vxm_volume *table;
    const double *rows;
    vxm_move_point(&world, (double)(info->size[0] - 1) / 2, (double)(info->size[1] - 1) / 2,
                   (double)(info->size[2] - 1) / 2, centre);
    for (int axis = 0; axis < 3; axis++)
        frame.m[axis][3] = centre[axis];
    vxm_invert(&frame, &back);
    VXM_TRY(cli_select(old, corrected, "matrices", &table));
    VXM_TRY(cli_read_numbers(old, table, &rows));
    for (int64_t time = 0; time < info->size[VXM_T]; time++) {
        vxm_affine own = vxm_compose((const vxm_affine *)rows + time, &frame);
        own = vxm_compose(&back, &own);
        vxm_add_text(text, "%.6f  %.6f  %.6f  %.6f  %.6f  %.6f\n",
                     DEGREES * vxm_atan2(-own.m[0][2], vxm_hypot(own.m[0][0], own.m[0][1])),
                     -DEGREES * vxm_atan2(own.m[1][2], own.m[2][2]), DEGREES * vxm_atan2(own.m[0][1], own.m[0][0]),
                     -own.m[2][3] * unit, -own.m[0][3] * unit, -own.m[1][3] * unit);
    }
    return VXM_OK;
}

static vxm_status correct_motion(cli_old_call *old)
{
    vxm_text text = {.owner = &old->owner};
    vxm_volume *series;
    VXM_TRY(open_series(old, &series));
    VXM_TRY(cli_apply(old, "motion-correct", CLI_VOLUMES(series),
                      CLI_TEXTS("reference", "0", "to", vxm_option(old->given, "-referencevolume")), &series));
    VXM_TRY(cli_save_result(old, "_mc", series));
    VXM_TRY(cli_print_motion(old, series, &text));
    return cli_save_text(old, *old->inputs.of, "_motionparameters.1D", &text);
}

const cli_old_tool cli_motion_correction = {
    CLI_BROCCOLI_TOOL("MotionCorrection", "IN", "Write IN_mc and IN_motionparameters.1D", 1, 1),
    {(const vxm_param[]){
         {"-referencevolume", VXM_TEXT, "The reference [the first volume]", .alias = "to", .metavar = "FILE"},
         CLI_UNUSED_COUNT("-iterations"),
         OUTPUT_FLAG("_mc"),
         {0}},
     cli_broccoli_flags},
    NULL,
    true,
    cli_translate_broccoli,
    correct_motion};

const vxm_param cli_slice_flags[] = {
    {"-slicepattern", VXM_TEXT, "0 up, 1 down, 2 and 3 interleaved up and down [the sidecar's or the header's]",
     .alias = "order", .metavar = "N"},
    {"-slicecustom", VXM_TEXT, "The time of each slice, in ms", .alias = "times", .metavar = "FILE"},
    {"-slicecustomref", VXM_TEXT, "The slice of those whose time is wanted [half their number]", .metavar = "N"},
    {0}};

static vxm_status read_column(cli_old_call *old, const char *path, vxm_design *table)
{
    VXM_TRY(vxm_design_read(&old->owner, (vxm_file_source){.path = path}, NULL, table));
    table->rows *= table->columns;
    return VXM_OK;
}

vxm_status cli_correct_timing(cli_old_call *old, vxm_volume *series, vxm_volume **result)
{
    static const char *const orders[] = {NULL, "ascending", "descending", "interleaved", "interleaved-descending"};
    const char *custom = vxm_option(old->given, "-slicecustom");
    vxm_text text = {.owner = &old->owner};
    double pattern = -1;
    vxm_design times;
    vxm_volume *table;
    VXM_TRY(cli_number_flag(old, "-slicepattern", 0, 3, true, &pattern));
    if (!custom)
        return cli_apply(old, "slice-timing", CLI_VOLUMES(series), CLI_TEXTS("order", orders[1 + (int)pattern]),
                         result);
    VXM_TRY(read_column(old, custom, &times));
    double wanted = floor(times.rows / 2.0);
    VXM_TRY(cli_number_flag(old, "-slicecustomref", 0, times.rows - 1, true, &wanted));
    for (int i = 0; i < times.rows; i++)
        vxm_add_text(&text, "%.9e\n", times.values[i] / 1000);
    VXM_TRY(cli_wrap_text(old, custom, &text, &table));
    return cli_apply(old, "slice-timing", CLI_VOLUMES(series, table),
                     CLI_TEXTS("times", "@1", "to", vxm_phrase_of("%.9e", times.values[(int)wanted] / 1000).text,
                               "order", orders[1 + (int)pattern]),
                     result);
}

static vxm_status correct_timing(cli_old_call *old)
{
    vxm_volume *series;
    VXM_TRY(open_series(old, &series));
    VXM_TRY(cli_correct_timing(old, series, &series));
    return cli_save_result(old, "_stc", series);
}

const cli_old_tool cli_slice_timing = {
    CLI_BROCCOLI_TOOL("SliceTimingCorrection", "IN", "Write IN_stc", 1, 1),
    {cli_slice_flags, (const vxm_param[]){OUTPUT_FLAG("_stc"), {0}}, cli_broccoli_flags},
    NULL,
    true,
    cli_translate_broccoli,
    correct_timing};

static vxm_status separate(cli_old_call *old)
{
    const char *mask = vxm_option(old->given, "-mask");
    vxm_volume *series, *maps;
    const double *rows;
    double percent = 80;
    int count = 1;
    VXM_TRY(cli_number_flag(old, "-var", 1e-3, 100, false, &percent));
    VXM_TRY(open_series(old, &series));
    old->runtime->quiet++;
    vxm_status status = cli_apply(old, "ica", CLI_VOLUMES(series), CLI_TEXTS("components", "1", "mask", mask), &maps);
    status = status == VXM_OK ? cli_select(old, maps, "variances", &maps) : status;
    status = status == VXM_OK ? cli_read_numbers(old, maps, &rows) : status;
    old->runtime->quiet--;
    VXM_TRY(status);
    while (count < series->info.size[VXM_T] - 1 && rows[2 * count - 1] < fmin(percent, 99.999))
        count++;
    if (count > VXM_MAX_COLUMNS)
        VXM_WARN(old->runtime, "-var %g asks for %d components; the limit of %d is taken", percent, count,
                 VXM_MAX_COLUMNS);
    VXM_TRY(cli_apply(old, "ica", CLI_VOLUMES(series),
                      CLI_TEXTS("components", vxm_phrase_of("%d", VXM_MIN(count, VXM_MAX_COLUMNS)).text, "mask", mask),
                      &maps));
    VXM_TRY(cli_save_result(old, "_ica", maps));
    VXM_TRY(cli_select(old, maps, "courses", &maps));
    VXM_TRY(cli_name_file(old, *old->inputs.of, "_timecourses.csv", &mask));
    return vxm_write(maps, mask, CLI_TEXTS("force", "yes"));
}

const cli_old_tool cli_ica = {
    CLI_BROCCOLI_TOOL("ICA", "IN", "Write independent maps as IN_ica, and IN_timecourses.csv", 1, 1),
    {(const vxm_param[]){{"-var", VXM_TEXT, "The variance that the components hold [80]", .metavar = "PERCENT"},
                         MASK_FLAG,
                         {"-zscore", VXM_SWITCH, .help = "Accepted; each time course is always standardised"},
                         {"-cpu", VXM_SWITCH, .help = "Accepted; every device gives the same result"},
                         OUTPUT_FLAG("_ica"),
                         {0}},
     cli_broccoli_flags},
    (const vxm_param[]){
        {"-double", VXM_SWITCH, .help = "the voxels are float32, and their sums are already in double precision"}, {0}},
    true,
    cli_translate_broccoli,
    separate};

static vxm_status search(cli_old_call *old)
{
    const char *path = vxm_option(old->given, "-classes");
    vxm_text text = {.owner = &old->owner};
    vxm_design classes;
    vxm_volume *series, *labels;
    if (!path)
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE, "-classes is missing. Write: Searchlight IN -classes FILE");
    VXM_TRY(read_column(old, path, &classes));
    vxm_add_text(&text, "label\n");
    for (int i = 0; i < classes.rows; i++)
        vxm_add_text(&text, "%s\n", classes.values[i] == SKIPPED_CLASS ? "n/a" : classes.values[i] ? "other" : "zero");
    VXM_TRY(cli_wrap_text(old, path, &text, &labels));
    VXM_TRY(open_series(old, &series));
    const vxm_affine world = vxm_world_in(&series->info, VXM_MILLIMETRE);
    const double side =
        vxm_pow(vxm_step_length(&world, 0) * vxm_step_length(&world, 1) * vxm_step_length(&world, 2), 1 / 3.0);
    VXM_TRY(cli_apply(old, "searchlight", CLI_VOLUMES(series, labels),
                      CLI_TEXTS("labels", "@1", "radius", vxm_phrase_of("%.6g", 1.6 * side).text, "mask",
                                vxm_option(old->given, "-mask")),
                      &series));
    return cli_save(old, *old->inputs.of, "_classifier_performance", series);
}

#define NEVER_USED(name)                                                                                               \
    {                                                                                                                  \
        name, VXM_TEXT, .help = "the original never used it; searchlight --shuffles gives p-values"                    \
    }
const cli_old_tool cli_searchlight = {
    CLI_BROCCOLI_TOOL("Searchlight", "IN -classes FILE", "Write the balanced accuracy as IN_classifier_performance", 1,
                      1),
    {(const vxm_param[]){{"-classes", VXM_TEXT,
                          "A number for each volume: 0 is one class, 9999 is left out, and all else is the other",
                          .metavar = "FILE"},
                         MASK_FLAG,
                         {"-output", VXM_TEXT, "Takes the place of IN in the name", .metavar = "FILE"},
                         {0}},
     cli_broccoli_flags},
    (const vxm_param[]){NEVER_USED("-permutations"),
                        NEVER_USED("-inferencemode"),
                        NEVER_USED("-cdt"),
                        NEVER_USED("-significance"),
                        NEVER_USED("-writepermutationvalues"),
                        NEVER_USED("-writepermutations"),
                        NEVER_USED("-permutationfile"),
                        {0}},
    true,
    cli_translate_broccoli,
    search};

static vxm_status make_roi(cli_old_call *old)
{
    const char *in_mm = vxm_option(old->given, "-coordinate"), *in_voxels = vxm_option(old->given, "-coordinatev");
    const bool by_voxels = vxm_option(old->given, "-radiusv");
    vxm_text formula = {.owner = &old->owner};
    vxm_volume *image;
    vxm_numbers given;
    vxm_totals totals;
    double radius = 0, centre[3];
    if (!in_mm == !in_voxels || by_voxels == (vxm_option(old->given, "-radius") != NULL))
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE,
                        "give one of -coordinate and -coordinatev, and one of -radius and -radiusv");
    VXM_TRY(vxm_parse_numbers(old->runtime, "the coordinate", in_mm ? in_mm : in_voxels, &given));
    if (given.count != 3)
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE, "the coordinate needs three numbers");
    VXM_TRY(cli_number_flag(old, by_voxels ? "-radiusv" : "-radius", 0, 1e6, false, &radius));
    VXM_TRY(cli_open(old, *old->inputs.of, CLI_TEXTS("time", "0", "channel", "0"), &image));
    vxm_affine world = vxm_world_in(&image->info, VXM_MILLIMETRE), back = VXM_IDENTITY;
    if (in_mm)
        vxm_invert(&world, &back);
    vxm_move_point(&back, given.value[0], given.value[1], given.value[2], centre);
    world = by_voxels ? VXM_IDENTITY : world;
    for (int i = 0; i < 3; i++)
        vxm_add_text(&formula, "(%.8e*(x - %.8e) + %.8e*(y - %.8e) + %.8e*(z - %.8e))**2 + ", world.m[i][0], centre[0],
                     world.m[i][1], centre[1], world.m[i][2], centre[2]);
    vxm_add_text(&formula, "0.0 <= %.8e", radius * radius * 1.00001 + 1e-9);
    VXM_TRY(vxm_first_error(old->runtime, VXM_OK));
    VXM_TRY(cli_calc(old, formula.characters, CLI_VOLUMES(image), &image));
    VXM_TRY(vxm_statistics(image, &totals));
    if (totals.sum == 0)
        return VXM_FAIL(old->runtime, VXM_ERROR_INPUT, "the ball about voxel %.1f, %.1f, %.1f holds no voxel of %s",
                        centre[0], centre[1], centre[2], *old->inputs.of);
    return cli_save_result(old, "_roi", image);
}

const cli_old_tool cli_make_roi = {
    CLI_BROCCOLI_TOOL("MakeROI", "IN -coordinate X Y Z -radius MM", "Write a ball on the grid of IN as IN_roi", 1, 1),
    {(const vxm_param[]){{"-coordinate", VXM_TEXT, "The centre in the world, in mm", .list = true, .metavar = "X Y Z"},
                         {"-coordinatev", VXM_TEXT, "The centre in voxels", .list = true, .metavar = "X Y Z"},
                         {"-radius", VXM_TEXT, "In mm", .metavar = "MM"},
                         {"-radiusv", VXM_TEXT, "In voxels", .metavar = "N"},
                         OUTPUT_FLAG("_roi"),
                         {0}}},
    .input_first = true,
    .run = make_roi};

vxm_status cli_print_means(cli_old_call *old, vxm_volume *series, vxm_volume *mask, vxm_text *text)
{
    const int64_t frames = vxm_info_frames(&series->info);
    vxm_totals inside;
    float *sums;
    VXM_NEW(&old->owner, sums, frames);
    VXM_TRY(cli_calc(old, "abs(a) > 0", CLI_VOLUMES(mask), &mask));
    VXM_TRY(vxm_statistics(mask, &inside));
    if (inside.sum == 0 || vxm_info_frames(&mask->info) > 1)
        return VXM_FAIL(old->runtime, VXM_ERROR_INPUT, "the mask must be one volume that is not 0 everywhere");
    VXM_TRY(cli_calc(old, "where(b, float32(a), 0.0)", CLI_VOLUMES(series, mask), &series));
    for (int axis = 2; axis >= 0; axis--) {
        if (series->info.size[axis] > 1)
            VXM_TRY(cli_apply(old, "project", CLI_VOLUMES(series),
                              CLI_TEXTS("method", "sum", "axis", (char[]){"xyz"[axis], 0}), &series));
    }
    VXM_TRY(vxm_read(series, sums, VXM_FLOAT32, (size_t)frames * sizeof *sums));
    for (int64_t i = 0; i < frames; i++)
        vxm_add_text(text, "%.7g\n", sums[i] / inside.sum);
    return VXM_OK;
}

static vxm_status extract(cli_old_call *old)
{
    vxm_text text = {.owner = &old->owner};
    vxm_volume *series, *mask;
    VXM_TRY(open_series(old, &series));
    VXM_TRY(cli_open(old, old->inputs.of[1], NULL, &mask));
    VXM_TRY(cli_print_means(old, series, mask, &text));
    return cli_save_text(old, *old->inputs.of, "_timeseries.1D", &text);
}

const cli_old_tool cli_extract_timeseries = {
    CLI_BROCCOLI_TOOL("ExtractTimeseries", "IN MASK",
                      "Write the mean of each volume within the mask as IN_timeseries.1D", 2, 2),
    {(const vxm_param[]){{"-output", VXM_TEXT, "Takes the place of IN in the name", .metavar = "FILE"}, {0}}},
    .input_first = true,
    .run = extract};

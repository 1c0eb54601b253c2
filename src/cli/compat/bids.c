/* The command bids: every subject and task of a BIDS folder, to maps in a template's space and a page of pictures. */
#include "base/metadata.h"
#include "cli/compat/bids_layout.h"
#include "cli/compat/subject.h"
#include "io/sidecar.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PLOT_WIDTH = 1000, PLOT_HEIGHT = 100, MOTION_COLUMNS = 7 };

static const vxm_param flags[] = {
    {"--template", VXM_TEXT, "A brain without its skull, whose space and grid the maps take", .metavar = "FILE"},
    {"--subject", VXM_TEXT, "Only these, as 01 or sub-01", .list = true, .metavar = "LABEL"},
    {"--task", VXM_TEXT, "Only these", .list = true, .metavar = "LABEL"},
    {"--test", VXM_TEXT, "As for glm, with semicolons between several; by default each condition", .metavar = "SUM"},
    {"--by", VXM_TEXT, "The column of the events that names their conditions [trial_type]", .metavar = "COLUMN"},
    {"--smooth", VXM_TEXT, "The full width at half maximum [6]", .metavar = "MM"},
    {"--high-pass", VXM_TEXT, "As for glm [128]", .metavar = "SECONDS"},
    {"--derivatives", VXM_SWITCH, .help = "As for glm"},
    {"--stripped", VXM_SWITCH, .help = "The anatomical images have no skull"},
    {"--force", VXM_SWITCH, .help = "Do a subject again whose page exists; by default it is skipped"},
    {0}};

typedef struct visit {
    cli_old_call *old;
    const char *root, *name, *folder; /* of the input; and the subject's name, and its output */
    cli_subject subject;
    vxm_text page;
    bool only_checks;
} visit;

static bool is_dry(const cli_old_call *old)
{
    return cli_value(old->call, "dry-run");
}

static bool is_chosen(const cli_old_call *old, const char *flag, const char *label)
{
    const char *list = vxm_option(old->given, flag), *all = list ? cli_format(old->call, ",%s,", list) : NULL;
    return !list || strstr(all, vxm_phrase_of(",%s,", label).text) ||
           strstr(all, vxm_phrase_of(",sub-%s,", label).text);
}

/* Names and conditions are the user's, so all but plain characters become numbers. */
static void add_escaped(vxm_text *page, const char *text, bool in_address)
{
    for (const unsigned char *next = (const unsigned char *)text; *next; next++)
        vxm_add_text(page,
                     !strchr(in_address ? "<>&\"'#?%: \\" : "<>&\"'", *next) ? "%c"
                     : in_address ? "%%%02X"
                                  : "&#%d;",
                     *next);
}

static void add_element(visit *v, const char *tag, const char *text)
{
    vxm_add_text(&v->page, "<%s>", tag);
    add_escaped(&v->page, text, false);
    vxm_add_text(&v->page, "</%s>\n", tag);
}

static vxm_status save(const visit *v, const char *stem, const char *name, vxm_volume *value)
{
    return vxm_write(value, cli_format(v->old->call, "%s/%s_%s", v->folder, stem, name), CLI_TEXTS("force", "yes"));
}

static vxm_status save_output(const visit *v, const char *stem, const char *name, vxm_volume *result,
                              const char *output)
{
    VXM_TRY(cli_select(v->old, result, output, &result));
    return save(v, stem, name, result);
}

static vxm_status show(visit *v, const char *caption, const char *stem, const char *name, vxm_volume *result,
                       const char *output)
{
    add_element(v, "h3", caption);
    vxm_add_text(&v->page, "<img alt=\"\" src=\"");
    add_escaped(&v->page, cli_format(v->old->call, "%s/%s_%s", v->name, stem, name), true);
    vxm_add_text(&v->page, "\">\n");
    return output ? save_output(v, stem, name, result, output) : save(v, stem, name, result);
}

static vxm_status show_motion(visit *v, const char *stem, vxm_volume *corrected, vxm_volume **table)
{
    const int64_t times = corrected->info.size[VXM_T];
    const double *rows;
    double sum = 0, most = 0;
    VXM_TRY(cli_select(v->old, corrected, "parameters", table));
    VXM_TRY(save(v, stem, "motion.csv", *table));
    VXM_TRY(cli_read_numbers(v->old, *table, &rows));
    for (int64_t t = 0; t < times; t++) {
        sum += rows[(t + 1) * MOTION_COLUMNS - 1];
        most = fmax(most, rows[(t + 1) * MOTION_COLUMNS - 1]);
    }
    const double top = fmax(ceil(most), 1), line = PLOT_HEIGHT * (1 - 0.5 / top);
    add_element(
        v, "h3",
        vxm_phrase_of("Framewise displacement of %s: %.2f mm on average, %.2f mm at most. The line is at 0.5 mm", stem,
                      sum / (double)(times - 1), most)
            .text);
    vxm_add_text(&v->page,
                 "<svg width=\"%d\" height=\"%d\" fill=\"none\" style=\"background:#eee\"><path stroke=\"#c33\" d=\"M0 "
                 "%.1fH%d\"/><polyline stroke=\"#036\" points=\"",
                 PLOT_WIDTH, PLOT_HEIGHT, line, PLOT_WIDTH);
    for (int64_t t = 0; t < times; t++)
        vxm_add_text(&v->page, "%.1f,%.1f ", PLOT_WIDTH * (double)t / (double)(times - 1),
                     PLOT_HEIGHT * (1 - rows[(t + 1) * MOTION_COLUMNS - 1] / top));
    vxm_add_text(&v->page, "\"/></svg>\n");
    return VXM_OK;
}

/* The nearest sidecar that has each key counts. */
static vxm_status open_run(visit *v, const char *path)
{
    cli_old_call *old = v->old;
    cli_subject *s = &v->subject;
    cli_paths sidecars = {0};
    const char *timing = NULL, *tr = NULL;
    bool corrected = false;
    VXM_TRY(cli_list_inherited(old, v->root, path, "bold.json", &sidecars));
    for (int i = sidecars.count - 1; i >= 0; i--) {
        vxm_sidecar sidecar;
        double seconds;
        VXM_TRY(vxm_load_sidecar(&old->owner, sidecars.of[i], "Repair it", &sidecar));
        VXM_TRY(vxm_sidecar_number(old->runtime, &sidecar, "RepetitionTime", "s", (double[]){0.01, 100}, "Repair it",
                                   &seconds));
        tr = seconds > 0 ? cli_format(old->call, "%.15g", seconds) : tr;
        timing = vxm_sidecar_field(&sidecar, "SliceTiming") ? sidecars.of[i] : timing;
        corrected |= json_is_true(vxm_sidecar_field(&sidecar, "SliceTimingCorrected"));
    }
    if (s->runs == CLI_MOST_RUNS)
        return VXM_FAIL(old->runtime, VXM_ERROR_INPUT, "with %s, a task has more than the limit of %d runs", path,
                        CLI_MOST_RUNS);
    const int run = s->runs++;
    VXM_TRY(cli_open(old, path, tr ? CLI_TEXTS("time-offset", "0", "time-step", tr) : CLI_TEXTS("time-offset", "0"),
                     &s->raw[run]));
    s->timed[run] = s->raw[run];
    if (corrected)
        return VXM_OK;
    if (timing || vxm_metadata_of(&s->raw[run]->info)->slice_count)
        return cli_apply(old, "slice-timing", CLI_VOLUMES(s->raw[run]), CLI_TEXTS("sidecar", timing, "tr", tr),
                         &s->timed[run]);
    add_element(v, "p",
                vxm_phrase_of("%s states no slice times, so they were not corrected.", vxm_path_name(path)).text);
    return VXM_OK;
}

/* Subjects may differ in their conditions, so a map that tests one of them takes its name, and not its number. */
static const char *name_by_condition(cli_old_call *old, const char *map, const char *tests)
{
    const int letters = (int)strcspn(map, "0123456789");
    vxm_text name = {.owner = &old->owner};
    for (long line = strtol(map + letters, NULL, 10); line > 1; line--)
        tests += strcspn(tests, "\n") + 1;
    vxm_add_text(&name, "%.*s-", letters, map);
    for (const unsigned char *next = (const unsigned char *)tests + strcspn(tests, ":") + 2; *next && *next != '\n';
         next++)
        vxm_add_text(&name, *next < 128 && (isalnum(*next) || strchr("_-", *next)) ? "%c" : "+%02X", *next);
    return name.characters;
}

/* Those of the tests, and the mask. */
static vxm_status save_maps(visit *v, const char *stem, vxm_volume *fit)
{
    cli_old_call *old = v->old;
    const cli_subject *s = &v->subject;
    vxm_volume *map;
    char *tests;
    VXM_TRY(save_output(v, stem, "design.csv", fit, "design.csv"));
    VXM_TRY(cli_select(old, fit, "tests.txt", &map));
    VXM_TRY(save(v, stem, "tests.txt", map));
    VXM_TRY(cli_read_text(old, map, &tests));
    const char *const all_tests = tests;
    for (const char *const *name = vxm_output_names(fit); *name; name++) {
        const bool is_mask = strcmp(*name, "mask") == 0;
        if (!is_mask && (strchr(*name, '.') || !strpbrk(*name, "0123456789")))
            continue;
        const char *shown =
            is_mask || vxm_option(old->given, "--test") ? *name : name_by_condition(old, *name, all_tests);
        VXM_TRY(cli_select(old, fit, *name, &map));
        VXM_TRY(cli_warp(old, map, s->atlas, s->transforms, is_mask ? "nearest" : "linear", &map));
        VXM_TRY(save(v, stem, cli_format(old->call, "space-template_%s.nii.gz", shown), map));
        if (**name != 'z')
            continue;
        const char *caption =
            cli_format(old->call, "%.*s, where z is beyond 3.1, uncorrected", (int)strcspn(tests, "\n"), tests);
        tests += strcspn(tests, "\n") + 1;
        VXM_TRY(cli_apply(old, "overlay", CLI_VOLUMES(s->atlas, map), CLI_TEXTS("threshold", "3.1"), &map));
        VXM_TRY(show(v, caption, stem, cli_format(old->call, "%s.png", shown), map, NULL));
    }
    return VXM_OK;
}

static vxm_status build_model(const visit *v, cli_arguments *arguments, vxm_volume **fit)
{
    for (const char *const *name = CLI_TEXTS("--test", "--by", "--high-pass", "--derivatives"); *name; name++)
        cli_add_text(arguments, *name + 2, vxm_option(v->old->given, *name));
    cli_add_text(arguments, "smooth", cli_flag_or(v->old, "--smooth", "6"));
    return cli_apply(v->old, "glm", arguments->volumes, arguments->texts, fit);
}

/* Building the model of the raw runs checks their events and the tests, and computes nothing. */
static vxm_status check_task(const visit *v, const char *const *paths, cli_arguments *arguments)
{
    const cli_subject *s = &v->subject;
    vxm_volume *value;
    for (int run = 0; run < s->runs; run++) {
        if (is_dry(v->old))
            printf("  %s: %s%s\n", vxm_path_name(paths[run]), vxm_size_text(s->raw[run]->info.size).text,
                   s->timed[run] == s->raw[run] ? "" : ", with slice times");
        VXM_TRY(cli_apply(v->old, "resample", CLI_VOLUMES(s->timed[run], *s->raw),
                          CLI_TEXTS("like", "@1", "interpolation", "nearest"), &value));
        cli_add_volume(arguments, "series", value);
    }
    return build_model(v, arguments, &value);
}

/* The runs of a task are the images whose names differ from the first one's by the run alone. */
static vxm_status analyse_task(visit *v, const cli_paths *images, int first)
{
    cli_old_call *old = v->old;
    cli_subject *s = &v->subject;
    const vxm_phrase stem = cli_entities_but(images->of[first], "run");
    cli_arguments arguments = {.old = old};
    const char *paths[CLI_MOST_RUNS];
    vxm_volume *value;
    add_element(v, "h2", stem.text);
    s->runs = 0;
    for (int i = first; i < images->count; i++) {
        cli_paths events = {0};
        if (strcmp(cli_entities_but(images->of[i], "run").text, stem.text) != 0)
            continue;
        VXM_TRY(cli_list_inherited(old, v->root, images->of[i], "events.tsv", &events));
        if (!events.count) {
            VXM_WARN(old->runtime, "%s has no events.tsv, and is left out", images->of[i]);
            add_element(v, "p",
                        vxm_phrase_of("%s has no events, and was left out.", vxm_path_name(images->of[i])).text);
            continue;
        }
        VXM_TRY(open_run(v, images->of[i]));
        paths[s->runs - 1] = images->of[i];
        cli_add_text(&arguments, "events", *events.of);
    }
    if (!s->runs)
        return VXM_OK;
    if (v->only_checks)
        return check_task(v, paths, &arguments);
    VXM_TRY(cli_correct_runs(old, s, true));
    VXM_TRY(cli_register_runs(old, s));
    VXM_TRY(show(v, "The edges of the anatomical brain, on the mean volume", stem.text, "to-T1w.png", s->to_brain,
                 "picture"));
    VXM_TRY(save(v, stem.text, "to-T1w.txt", s->transforms[1]));
    VXM_TRY(save(v, stem.text, "mean.nii.gz", s->mean));
    for (int run = 0; run < s->runs; run++) {
        VXM_TRY(show_motion(v, cli_entities_but(paths[run], "").text, s->motion[run], &value));
        cli_add_volume(&arguments, "series", s->corrected[run]);
        cli_add_volume(&arguments, "confounds", value);
    }
    VXM_TRY(build_model(v, &arguments, &value));
    return save_maps(v, stem.text, value);
}

static vxm_status register_anatomy(visit *v, const char *folder)
{
    cli_old_call *old = v->old;
    cli_subject *s = &v->subject;
    cli_paths anatomy = {0};
    VXM_TRY(cli_list_images(old, folder, "anat", "_T1w", &anatomy));
    if (!anatomy.count)
        return VXM_FAIL(old->runtime, VXM_ERROR_INPUT, "%s has no anat/*_T1w.nii or .nii.gz", folder);
    add_element(v, "h2", vxm_path_name(*anatomy.of));
    VXM_TRY(cli_open(old, *anatomy.of, NULL, &s->brain));
    if (is_dry(old))
        printf("%s\n  %s: %s\n", v->name, vxm_path_name(*anatomy.of), vxm_size_text(s->brain->info.size).text);
    if (v->only_checks)
        return VXM_OK;
    if (!vxm_option(old->given, "--stripped")) {
        VXM_TRY(
            cli_apply(old, "extract-brain", CLI_VOLUMES(s->brain, s->atlas), CLI_TEXTS("template", "@1"), &s->brain));
        VXM_TRY(vxm_keep(s->brain));
        VXM_TRY(show(v, "The outline of the brain", v->name, "brain.png", s->brain, "picture"));
        VXM_TRY(save(v, v->name, "brain.nii.gz", s->brain));
    }
    VXM_TRY(cli_register_brain(old, s, "nonlinear", NULL));
    VXM_TRY(show(v, "The edges of the template, on the brain", v->name, "to-template.png", s->to_atlas, "picture"));
    VXM_TRY(save(v, v->name, "to-template.nii.gz", *s->transforms));
    return save(v, v->name, "space-template_T1w.nii.gz", s->to_atlas);
}

static bool starts_task(const cli_old_call *old, const cli_paths *images, int index)
{
    for (int i = 0; i < index; i++) {
        if (strcmp(cli_entities_but(images->of[i], "run").text, cli_entities_but(images->of[index], "run").text) == 0)
            return false;
    }
    return is_chosen(old, "--task", cli_entity(images->of[index], "task").text) &&
           strcmp(cli_entity(images->of[index], "part").text, "phase") != 0;
}

static vxm_status begin_subject(const visit *v, const char *page)
{
    vxm_commit commit = {.owner = &v->old->owner};
    if (!vxm_make_folders(v->folder))
        return VXM_FAIL(v->old->runtime, VXM_ERROR_USAGE, "cannot make the folder %s", v->folder);
    VXM_TRY(vxm_path_look(page).exists ? vxm_commit_remove(&commit, page) : VXM_OK);
    vxm_notify(v->old->runtime, VXM_NOTE, "%s", v->name);
    return vxm_commit_run(&commit);
}

static vxm_status analyse_images(visit *v, const char *folder, const cli_paths *images)
{
    cli_old_call *old = v->old;
    vxm_status status = register_anatomy(v, folder);
    for (int i = 0; i < images->count && status == VXM_OK; i++) {
        cli_old_call own = *old; /* whose volumes go with the task */
        own.owner = (vxm_owner){.runtime = old->runtime};
        v->old = &own;
        status = starts_task(old, images, i) ? analyse_task(v, images, i) : VXM_OK;
        vxm_empty(&own.owner);
        v->old = old;
    }
    return status;
}

/* So that a mistake in the last task does not wait for the work on the others. */
static vxm_status check_images(visit v, const char *folder, const cli_paths *images)
{
    const int quiet = !is_dry(v.old); /* the real run says it all */
    v.only_checks = true;
    v.old->runtime->quiet += quiet;
    const vxm_status status = analyse_images(&v, folder, images);
    v.old->runtime->quiet -= quiet;
    return status;
}

/* The page comes last, so it marks a subject that is done. */
static vxm_status analyse_subject(cli_old_call *old, const char *folder, vxm_volume *atlas)
{
    const char *name = vxm_path_name(folder), *output = cli_format(old->call, "%s/%s", old->inputs.of[1], name);
    const char *page = cli_format(old->call, "%s.html", output);
    visit v = {old, *old->inputs.of, name, output, .subject.atlas = atlas, .page.owner = &old->owner};
    cli_paths images = {0};
    int tasks = 0;
    if (vxm_path_look(page).exists && !vxm_option(old->given, "--force")) {
        VXM_WARN(old->runtime, "%s exists, so %s is skipped; --force does it again", page, name);
        return VXM_OK;
    }
    VXM_TRY(cli_list_images(old, folder, "func", "_bold", &images));
    for (int i = 0; i < images.count; i++)
        tasks += starts_task(old, &images, i);
    if (!tasks)
        return VXM_FAIL(old->runtime, VXM_ERROR_INPUT, "%s has no func/*_bold.nii or .nii.gz%s", folder,
                        images.count ? " of that --task" : "");
    VXM_TRY(check_images(v, folder, &images));
    if (is_dry(old))
        return VXM_OK;
    VXM_TRY(begin_subject(&v, page));
    vxm_add_text(&v.page, "<!DOCTYPE html>\n<meta charset=\"utf-8\">\n<style>body{font-family:sans-serif} "
                          "h3{font-weight:normal} img{max-width:100%%}</style>\n");
    add_element(&v, "title", name);
    add_element(&v, "h1", name);
    VXM_TRY(analyse_images(&v, folder, &images));
    return cli_write_text(old, page, &v.page, true);
}

static vxm_status check_chosen(cli_old_call *old, const cli_paths *folders)
{
    for (const char *next = vxm_option(old->given, "--subject"); next && *(next += strspn(next, ","));
         next += strcspn(next, ",")) {
        const char *path = cli_format(old->call, "%s/%s%.*s", *old->inputs.of,
                                      vxm_starts_with(next, "sub-") ? "" : "sub-", (int)strcspn(next, ","), next);
        if (!vxm_path_look(path).folder)
            return VXM_FAIL(old->runtime, VXM_ERROR_INPUT, "there is no folder %s", path);
    }
    return folders->count
               ? VXM_OK
               : VXM_FAIL(old->runtime, VXM_ERROR_INPUT, "%s is no BIDS folder: it has no sub-*", *old->inputs.of);
}

/* One subject that fails does not stop the others. */
static vxm_status run(cli_old_call *old)
{
    cli *call = old->call;
    cli_paths folders = {0};
    vxm_volume *atlas;
    vxm_status first = VXM_OK;
    if (!vxm_option(old->given, "--template"))
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE, "--template is missing. Write: voxmill bids %s",
                        call->command->usage);
    VXM_TRY(cli_list_folder(old, *old->inputs.of, "sub-", "", &folders));
    VXM_TRY(check_chosen(old, &folders));
    if (vxm_same_file(vxm_path_look(old->inputs.of[0]).id, vxm_path_look(old->inputs.of[1]).id))
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE,
                        "the output must be another folder, such as %s/derivatives/voxmill", *old->inputs.of);
    VXM_TRY(cli_open(old, vxm_option(old->given, "--template"), NULL, &atlas));
    call->failures = cli_allocate(call, (size_t)folders.count, sizeof *call->failures);
    for (const char *const *folder = folders.of; *folder; folder++) {
        cli_old_call own = *old;
        if (!vxm_path_look(*folder).folder || !is_chosen(old, "--subject", vxm_path_name(*folder) + strlen("sub-")))
            continue;
        own.owner = (vxm_owner){.runtime = vxm_begin_call(old->context)};
        const vxm_status status = analyse_subject(&own, *folder, atlas);
        if (status != VXM_OK)
            call->failures[call->failure_count++] =
                cli_format(call, "%s: %s", vxm_path_name(*folder), vxm_message(old->context));
        vxm_empty(&own.owner);
        first = first == VXM_OK || status == VXM_CANCELLED ? status : first;
        if (status == VXM_CANCELLED)
            break;
    }
    return first == VXM_OK
               ? VXM_OK
               : cli_fail(call, first, "%d subject%s failed", call->failure_count, call->failure_count == 1 ? "" : "s");
}

static const cli_old_tool tool = {
    {"bids", "FOLDER OUT --template FILE",
     "From a BIDS folder to first-level maps in a template's space, with a page of pictures", 2, 2,
     .takes = "setting quiet dry-run", .main = cli_run_old_tool, cli_print_old_flags},
    {flags},
    .input_first = true,
    .run = run};
const cli_command *const cli_bids = &tool.command;

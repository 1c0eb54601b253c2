/* Reads BROCCOLI's models, and names their maps. Regressor i is called r and its number in four digits. */
#include "cli/compat/broccoli_model.h"

#include "io/text/decode.h"
#include "io/text/number.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\n"
enum { MOST_COUNT = 1000000, USUAL_ORDER = 4, VOLUMES_FOR_IT = 60 };

const vxm_param cli_model_flags[] = {
    {"-runs", VXM_TEXT, "First of all: so many series follow", .metavar = "N"},
    {"-rawregressors", VXM_SWITCH, .help = "Each regressor's file has a value for each volume, and no events"},
    {"-detrendingregressors", VXM_TEXT, "From 1, a constant, to 4, a cubic, for each run [4]", .metavar = "N"},
    {"-temporalderivatives", VXM_SWITCH, .help = "Add the derivative of each regressor of events"},
    {"-regressglobalmean", VXM_SWITCH, .help = "Add each volume's mean as a confound"},
    {"-betasonly", VXM_SWITCH, .help = "Write no contrasts and no scores"},
    {"-saveresiduals", VXM_SWITCH, .help = "Write IN_residuals"},
    {"-savearparameters", VXM_SWITCH, .help = "Write the coefficients of the noise"},
    {"-savedesignmatrix", VXM_SWITCH, .help = "Write IN_total_designmatrix.txt"},
    {"-saveoriginaldesignmatrix", VXM_SWITCH, .help = "Write the task's columns as IN_original_designmatrix.txt"},
    {"-output", VXM_TEXT, "Takes the place of IN in the names", .metavar = "FILE"},
    {0}};

typedef struct word_file {
    cli_old_call *old;
    const char *path;
    char *next;
} word_file;

static vxm_status open_words(cli_old_call *old, const char *path, word_file *file)
{
    static const vxm_text_kind kind = {"a design", 256 * VXM_MIB, VXM_ERROR_INPUT};
    *file = (word_file){old, .path = path};
    return vxm_load_text(&old->owner, path, &kind, &file->next);
}

static bool has_more(word_file *file)
{
    file->next += strspn(file->next, BLANKS);
    return *file->next;
}

static const char *take_word(word_file *file, const char *ends)
{
    has_more(file);
    char *word = file->next;
    file->next += strcspn(word, ends);
    if (*file->next)
        *file->next++ = '\0';
    return word;
}

static vxm_status take_number(word_file *file, double *value)
{
    const char *word = take_word(file, BLANKS);
    vxm_number number;
    if (!vxm_scan_number(word, &number) || number.mark == ',' || !isfinite(number.value))
        return VXM_FAIL(file->old->runtime, VXM_ERROR_INPUT, "%s has %s where a number must be", file->path,
                        *word ? vxm_phrase_of("'%.40s'", word).text : "its end");
    *value = number.value;
    return VXM_OK;
}

/* `wanted` is the count that it must have; or 0. */
static vxm_status take_count(word_file *file, const char *name, int wanted, int *count)
{
    double value;
    if (strcasecmp(take_word(file, BLANKS), name) != 0)
        return VXM_FAIL(file->old->runtime, VXM_ERROR_INPUT, "%s lacks its line '%s N' at the start", file->path, name);
    VXM_TRY(take_number(file, &value));
    if (value != floor(value) || value < (strcmp(name, "NumEvents") != 0) || value > MOST_COUNT ||
        (wanted && value != wanted))
        return VXM_FAIL(file->old->runtime, VXM_ERROR_INPUT, "%s has %s %g, but needs %s", file->path, name, value,
                        wanted ? vxm_phrase_of("%d, as the design has", wanted).text : "a count");
    *count = (int)value;
    return VXM_OK;
}

static vxm_status check_end(word_file *file)
{
    return has_more(file)
               ? VXM_FAIL(file->old->runtime, VXM_ERROR_INPUT, "%s goes on past what its counts say, with '%.40s'",
                          file->path, take_word(file, BLANKS))
               : VXM_OK;
}

/* A path is from the working folder, or else from the list's own. */
static vxm_status open_listed(word_file *list, word_file *file)
{
    cli_old_call *old = list->old;
    char *path = (char *)take_word(list, "\n");
    for (size_t length = strlen(path); length && strchr(BLANKS, path[length - 1]);)
        path[--length] = '\0';
    const char *beside =
        cli_format(old->call, "%.*s%s", (int)(vxm_path_name(list->path) - list->path), list->path, path);
    if (!*path)
        return VXM_FAIL(old->runtime, VXM_ERROR_INPUT, "%s lists fewer files than its NumRegressors", list->path);
    return open_words(old, !vxm_path_look(path).exists && vxm_path_look(beside).exists ? beside : path, file);
}

static vxm_status print_events(word_file *files, int count, vxm_text *text)
{
    vxm_add_text(text, "trial_type,onset,duration,modulation\n");
    for (int i = 0; i < count; i++) {
        int events;
        VXM_TRY(take_count(&files[i], "NumEvents", 0, &events));
        vxm_add_text(text, "r%04d,0,0,0\n", i + 1); /* so that one without events is still there */
        for (int number = 0; number < 3 * events; number++) {
            double value;
            VXM_TRY(take_number(&files[i], &value));
            vxm_add_text(text, "%s,%.15e%s", number % 3 ? "" : vxm_phrase_of("r%04d", i + 1).text, value,
                         number % 3 == 2 ? "\n" : "");
        }
    }
    return VXM_OK;
}

/* Column i comes from files[i * step]. */
static vxm_status print_columns(word_file *files, int64_t step, int count, vxm_text *text)
{
    for (int i = 0; i < count; i++)
        vxm_add_text(text, "r%04d%s", i + 1, i + 1 < count ? "," : "\n");
    while (has_more(files))
        for (int i = 0; i < count; i++) {
            double value;
            VXM_TRY(take_number(&files[i * step], &value));
            vxm_add_text(text, "%.15e%s", value, i + 1 < count ? "," : "\n");
        }
    return VXM_OK;
}

static vxm_status read_design(cli_old_call *old, const char *path, bool is_matrix, cli_model *model, vxm_volume **table)
{
    vxm_text text = {.owner = &old->owner};
    word_file list, *files;
    int subjects;
    VXM_TRY(open_words(old, path, &list));
    VXM_TRY(take_count(&list, "NumRegressors", model->regressors, &model->regressors));
    if (is_matrix && has_more(&list) && *list.next == 'N')
        VXM_TRY(take_count(&list, "NumSubjects", 0, &subjects));
    VXM_NEW(&old->owner, files, model->regressors);
    for (int i = 0; i < model->regressors && !is_matrix; i++)
        VXM_TRY(open_listed(&list, &files[i]));
    VXM_TRY(model->has_events ? print_events(files, model->regressors, &text)
                              : print_columns(is_matrix ? &list : files, !is_matrix, model->regressors, &text));
    for (int i = 0; i < model->regressors && !is_matrix; i++)
        VXM_TRY(check_end(&files[i]));
    VXM_TRY(check_end(&list));
    return cli_wrap_text(old, path, &text, table);
}

vxm_status cli_read_model(cli_old_call *old, const char *const *designs, int runs, bool is_matrix,
                          const char *contrasts, cli_model *model)
{
    word_file file;
    model->has_events = !is_matrix && !vxm_option(old->given, "-rawregressors");
    if (runs && !model->has_events && vxm_option(old->given, "-temporalderivatives"))
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE, "-temporalderivatives needs regressors of events");
    for (int run = 0; run < runs; run++)
        VXM_TRY(read_design(old, designs[run], is_matrix, model, &model->designs[run]));
    if (!contrasts)
        return VXM_OK;
    VXM_TRY(open_words(old, contrasts, &file));
    VXM_TRY(take_count(&file, "NumRegressors", model->regressors, &model->regressors));
    VXM_TRY(take_count(&file, "NumContrasts", 0, &model->contrasts));
    VXM_NEW(&old->owner, model->weights,
            VXM_MIN((int64_t)model->contrasts * model->regressors, (int64_t)strlen(file.next) + 1));
    for (int64_t i = 0; i < (int64_t)model->contrasts * model->regressors; i++)
        VXM_TRY(take_number(&file, &model->weights[i]));
    return check_end(&file);
}

/* Each run's confounds, and the mean of each of its volumes if that is asked for, side by side. */
static vxm_status add_confounds(cli_old_call *old, vxm_volume *series, vxm_volume *mask, const vxm_text *confounds,
                                cli_arguments *arguments)
{
    vxm_text means = {.owner = &old->owner}, text = means;
    vxm_volume *table;
    if (vxm_option(old->given, "-regressglobalmean"))
        VXM_TRY(cli_print_means(old, series, mask, &means));
    const char *parts[] = {confounds && confounds->length ? confounds->characters : "",
                           means.length ? means.characters : ""};
    while (*parts[0] || *parts[1])
        for (int i = 0; i < 2; i++) {
            const size_t length = strcspn(parts[i], "\n");
            vxm_add_text(&text, "%.*s%s", (int)length, parts[i], i ? "\n" : " ");
            parts[i] += length + (parts[i][length] != 0);
        }
    if (!text.length)
        return VXM_OK;
    VXM_TRY(cli_wrap_text(old, "the confounds", &text, &table));
    cli_add_volume(arguments, "confounds", table);
    return VXM_OK;
}

vxm_status cli_pose_model(cli_old_call *old, const cli_model *model, vxm_volume *const *series, int runs,
                          vxm_volume *mask, const vxm_text *confounds, cli_arguments *arguments)
{
    vxm_text tests = {.owner = &old->owner};
    double detrending = 4;
    VXM_TRY(cli_number_flag(old, "-detrendingregressors", 1, 4, true, &detrending));
    for (int run = 0; run < runs; run++) {
        cli_add_volume(arguments, "series", series[run]);
        if (model->regressors)
            cli_add_volume(arguments, model->has_events ? "events" : "design", model->designs[run]);
        VXM_TRY(add_confounds(old, series[run], mask, confounds ? &confounds[run] : NULL, arguments));
    }
    for (int64_t i = 0; i < (int64_t)model->contrasts * model->regressors; i++)
        vxm_add_text(&tests, "%+.15g*r%04d%s", model->weights[i], (int)(i % model->regressors) + 1,
                     (i + 1) % model->regressors ? " "
                     : model->is_f               ? ", "
                                                 : "; ");
    if (tests.length)
        tests.characters[tests.length - 2] = '\0'; /* the last separator */
    if ((*series)->info.time_step > 0 &&
        vxm_time_offset(*series) >= (*series)->info.time_step) /* onsets count from the first volume */
        cli_add_text(arguments, "slice-time",
                     cli_format(old->call, "%.15g", fmod(vxm_time_offset(*series), (*series)->info.time_step)));
    cli_add_volume(arguments, "mask", mask);
    cli_add_text(arguments, "test", tests.characters);
    cli_add_text(arguments, "polynomial", cli_format(old->call, "%d", (int)detrending - 1));
    cli_add_text(arguments, "derivatives", vxm_option(old->given, "-temporalderivatives"));
    cli_add_text(arguments, "ar",
                 (*series)->info.size[VXM_T] >= VOLUMES_FOR_IT ? cli_format(old->call, "%d", USUAL_ORDER) : NULL);
    return VXM_OK;
}

vxm_status cli_save_in(cli_old_call *old, const cli_space *space, const char *suffix, vxm_volume *map)
{
    VXM_TRY(*space->transforms
                ? cli_warp(old, map, space->like, space->transforms,
                           strstr(suffix, "mask") || strstr(suffix, "pvalues") ? "nearest" : "linear", &map)
                : VXM_OK);
    return cli_save(old, *old->inputs.of, cli_format(old->call, "%s%s", suffix, space->suffix), map);
}

vxm_status cli_save_maps(cli_old_call *old, const cli_model *model, vxm_volume *fit, int which, const char *infix,
                         const cli_space *space)
{
    const int each = vxm_option(old->given, "-temporalderivatives") ? 2 : 1; /* a derivative follows its regressor */
    vxm_volume *map;
    for (int i = 0; i < each * model->regressors && which & CLI_BETAS; i++) {
        VXM_TRY(cli_select(old, fit, "pe", &map));
        VXM_TRY(cli_frame(old, map, 0, i / each + i % each * model->regressors, &map));
        VXM_TRY(cli_save_in(old, space, vxm_phrase_of("_beta%s_regressor%04d", infix, i + 1).text, map));
    }
    for (int i = 0; i < 2 * model->contrasts && !model->is_f; i++) {
        if (!(which & (i % 2 ? CLI_SCORES : CLI_COPES)))
            continue;
        VXM_TRY(cli_select(old, fit, vxm_phrase_of("%s%d", i % 2 ? "tstat" : "cope", i / 2 + 1).text, &map));
        VXM_TRY(cli_save_in(
            old, space, vxm_phrase_of("_%s%s_contrast%04d", i % 2 ? "tscores" : "cope", infix, i / 2 + 1).text, map));
    }
    if (!model->is_f || !model->contrasts || !(which & CLI_SCORES))
        return VXM_OK;
    VXM_TRY(cli_select(old, fit, "fstat1", &map));
    return cli_save_in(old, space, "_fscores", map);
}

vxm_status cli_save_noise(cli_old_call *old, vxm_volume *fit, const char *ending, const cli_space *space)
{
    vxm_volume *all, *map;
    VXM_TRY(cli_select(old, fit, "ar", &all));
    for (int lag = 0; lag < all->info.size[VXM_T]; lag++) {
        VXM_TRY(cli_frame(old, all, 0, lag, &map));
        VXM_TRY(cli_save_in(old, space, vxm_phrase_of("_ar%d%s", lag + 1, ending).text, map));
    }
    return VXM_OK;
}

vxm_status cli_save_designs(cli_old_call *old, const cli_model *model, vxm_volume *fit)
{
    for (int total = 0; total < 2; total++) {
        vxm_text text = {.owner = &old->owner};
        vxm_volume *design;
        char *next;
        if (!vxm_option(old->given, total ? "-savedesignmatrix" : "-saveoriginaldesignmatrix") &&
            !vxm_option(old->given, "-saveall"))
            continue;
        VXM_TRY(cli_select(old, fit, "design.csv", &design));
        VXM_TRY(cli_read_text(old, design, &next));
        next += strcspn(next, "\n");
        for (int column = 0; *++next; column = *next == ',' ? column + 1 : 0) {
            const int length = (int)strcspn(next, ",\n");
            vxm_add_text(&text, "%.*s%s", total || column < model->regressors ? length : 0, next,
                         next[length] == '\n'                  ? "\n"
                         : total || column < model->regressors ? "  "
                                                               : "");
            next += length;
        }
        VXM_TRY(cli_save_text(old, *old->inputs.of, total ? "_total_designmatrix.txt" : "_original_designmatrix.txt",
                              &text));
    }
    return VXM_OK;
}

/* The members of a first-level result. Most are rows of the fit. */
#include "engine/graph/cast.h"
#include "engine/graph/evaluate.h"
#include "io/text/csv_write.h"
#include "kernels/stacked.h"
#include "ops/fmri/glm.h"
#include "ops/inspect/inspect.h"

#include <math.h>
#include <stdlib.h>

#define MARK "voxmill glm: "
#define SHOWN_Z 3.1
enum { T_TEST = 3, F_TEST = 4, Z_SCORE = 5, ESTIMATE = 1001 }; /* NIfTI's intents */
enum { ROWS, Z_MAP, CORRECTED, MEAN, RESIDUALS, PICTURE, DESIGN, TESTS };
enum { Z_STEPS = 64, Z_KNOTS = 64 * Z_STEPS }; /* z is tabulated over the root of the statistic, up to 4096 */

typedef struct vxm_glm_output {
    int kind, test;
    int row, volumes, step; /* in the fit; for CORRECTED, the row is the kind of inference */
    int intent;
    const vxm_glm *glm;
} output;

static const char *const inference_names[VXM_INFERENCES] = {"vox", "clustere", "clusterm", "tfce"};

static vxm_status add(vxm_glm *glm, output own, vxm_phrase stem, const char *extension)
{
    vxm_member *member = &glm->set.members[glm->set.count];
    const vxm_info one = vxm_info_of_maps(glm->series, 1);
    own.glm = glm;
    own.volumes = VXM_MAX(own.volumes, 1);
    glm->outputs[glm->set.count++] = own;
    member->bytes = own.kind < PICTURE ? own.volumes * vxm_info_bytes(&one) : 0;
    VXM_TRY(vxm_own_text(&glm->graph->owner, (char **)&member->name, "%s%s", stem.text,
                         own.kind < PICTURE ? "" : extension));
    return vxm_own_text(&glm->graph->owner, (char **)&member->file, "%s%s", stem.text, extension);
}

static vxm_status list_test(vxm_glm *glm, int index, const char *extension)
{
    const vxm_glm_test *test = &glm->tests[index];
    const char *name = test->name.text, *number = name + strlen("tstat");
    const int row = REGRESS_AR + glm->params.order + REGRESS_TEST_ROWS * index;
    const vxm_phrase z = vxm_phrase_of("%s%s", test->typed.is_f ? "zfstat" : "zstat", number);
    VXM_TRY(add(glm, (output){ROWS, index, row, .intent = test->typed.is_f ? F_TEST : T_TEST}, test->name, extension));
    VXM_TRY(add(glm, (output){Z_MAP, index, row, .intent = Z_SCORE}, z, extension));
    VXM_TRY(add(glm, (output){PICTURE, index, .row = row}, z, ".png"));
    for (int i = 1; i < REGRESS_TEST_ROWS && !test->typed.is_f; i++)
        VXM_TRY(add(glm, (output){ROWS, index, row + i, .intent = ESTIMATE},
                    vxm_phrase_of("%scope%s", i == 1 ? "" : "var", number), extension));
    for (int kind = 0; kind < VXM_INFERENCES; kind++) {
        if (glm->infers[kind])
            VXM_TRY(add(glm, (output){CORRECTED, index, .row = kind},
                        vxm_phrase_of("%s_corrp_%s", inference_names[kind], name), extension));
    }
    return VXM_OK;
}

static bool is_output_name(const char *name)
{
    static const char *const stems[] = {"tstat",    "fstat", "zstat", "zfstat", "cope",      "varcope", "pe",
                                        "sigmasqr", "ar",    "mask",  "mean",   "residuals", NULL};
    const char *corrected = strstr(name, "_corrp_"), *stem = corrected ? corrected + strlen("_corrp_") : name;
    const char *ending = stem + strcspn(stem, ".");
    return vxm_find_name(vxm_phrase_of("%.*s", (int)strcspn(stem, "0123456789."), stem).text, stems) >= 0 &&
           (!corrected || vxm_find_name(vxm_phrase_of("%.*s", (int)(corrected - name), name).text,
                                        (const char *const[]){"vox", "clustere", "clusterm", "tfce", NULL}) >= 0) &&
           vxm_find_name(ending, (const char *const[]){".nii", ".nii.gz", *stem == 'z' ? ".png" : NULL, NULL}) >= 0;
}

static vxm_phrase map_for(const char *file)
{
    return vxm_phrase_of("%.*s", (int)strcspn(file, "."), file);
}

static bool starts_right(const char *file, const char *start)
{
    (void)file;
    return vxm_starts_with(start, "\x89PNG");
}

vxm_status vxm_list_glm_outputs(vxm_glm *glm, const vxm_args *args)
{
    static const vxm_set_naming naming = {MARK, is_output_name, map_for, starts_right};
    const char *extension = vxm_arg_of(args, "extension")->text;
    const int order = glm->params.order, room = 8 + glm->test_count * (5 + VXM_INFERENCES);
    const struct {
        bool wanted;
        output own;
        const char *stem, *extension;
    } all[] = {{glm->task.count,
                {ROWS, 0, REGRESS_AR + order + REGRESS_TEST_ROWS * glm->test_count + 1, glm->task.count,
                 REGRESS_TEST_ROWS, .intent = ESTIMATE},
                "pe",
                extension},
               {true, {ROWS, .row = REGRESS_VARIANCE}, "sigmasqr", extension},
               {order, {ROWS, 0, REGRESS_AR, order, .step = 1}, "ar", extension},
               {true, {ROWS, .row = REGRESS_VARIES}, "mask", extension},
               {true, {.kind = MEAN}, "mean", extension},
               {vxm_arg_choice(args, "residuals"), {RESIDUALS, .volumes = glm->params.times}, "residuals", extension},
               {true, {.kind = DESIGN}, "design", ".csv"},
               {true, {.kind = TESTS}, "tests", ".txt"}};
    glm->set = (vxm_result_set){.subjob = &glm->subjob, &naming, .in_one_run = true};
    VXM_NEW(&glm->graph->owner, glm->set.members, room);
    VXM_NEW(&glm->graph->owner, glm->outputs, room);
    for (int test = 0; test < glm->test_count; test++)
        VXM_TRY(list_test(glm, test, extension));
    for (int i = 0; i < VXM_COUNT(all); i++)
        VXM_TRY(all[i].wanted ? add(glm, all[i].own, vxm_phrase_of("%s", all[i].stem), all[i].extension) : VXM_OK);
    return VXM_OK;
}

/* Lagrange's cubic between the knots, each of which is found when it is first needed. */
static void turn_to_z(const output *own, float *values, int64_t count, double *knots)
{
    for (int64_t i = 0; i < count; i++) {
        const vxm_glm_test *test = &own->glm->tests[own->test];
        const double size = fabsf(values[i]), at = sqrt(size) * Z_STEPS;
        const int whole = (int)fmin(at, Z_KNOTS);
        if (size == 0 || whole >= Z_KNOTS - 2) {
            values[i] = size == 0 ? 0 : (float)vxm_z_of_test(own->glm, test, values[i]);
            continue;
        }
        double z = 0;
        const double s = at - whole, weights[] = {-s * (s - 1) * (s - 2) / 6, (s + 1) * (s - 1) * (s - 2) / 2,
                                                  -(s + 1) * s * (s - 2) / 2, (s + 1) * s * (s - 1) / 6};
        for (int k = 0; k < 4; k++) {
            const int knot = abs(whole + k - 1);
            if (knots[knot] == 0)
                knots[knot] = 1 + vxm_z_of_test(own->glm, test, (double)knot * knot / Z_STEPS / Z_STEPS);
            z += weights[k] * (knots[knot] - 1);
        }
        values[i] = (float)copysign(fmax(z, 0), values[i]);
    }
}

static vxm_status add_map(vxm_graph *graph, const output *own, bool known, vxm_info info, vxm_node **values)
{
    const vxm_glm *glm = own->glm;
    const int rows = (int)(glm->fit->info.size[VXM_Y] / info.size[VXM_Y]);
    const int64_t voxels = vxm_info_voxels(&info);
    float *z;
    double *knots;
    if (own->kind == MEAN)
        return vxm_add_copy(graph, glm->mask.mean, &info, values);
    if (own->kind == CORRECTED)
        return vxm_add_masked_maps(
            graph, &info,
            (vxm_masked_maps){&glm->mask.support, known ? glm->tests[own->test].corrected[own->row] : NULL, 0, 1},
            values);
    if (own->kind == RESIDUALS) {
        info.time_step = glm->runs->tr;
        VXM_TRY(vxm_add_regression(graph, glm, REGRESS_PROJECT, glm->smoothed, glm->scale, NULL, values));
        VXM_TRY(vxm_add_regression(graph, glm, REGRESS_RESIDUAL, glm->smoothed, glm->scale, *values, values));
        (*values)->info = info;
        return VXM_OK;
    }
    VXM_TRY(vxm_unstack(graph, glm->fit, (vxm_stacked_choice){rows, own->row, .step = own->step}, &info, values));
    if (own->kind == ROWS || !known)
        return VXM_OK;
    VXM_TRY(vxm_check_room(graph, "a map of z", 4.0 * (double)voxels));
    VXM_NEW(&graph->owner, z, voxels);
    VXM_NEW(&graph->owner, knots, Z_KNOTS);
    VXM_TRY(vxm_job_read(*values, NULL, z, VXM_FLOAT32));
    turn_to_z(own, z, voxels, knots);
    return vxm_add_array(graph, &info, z, values);
}

static vxm_status send_text(const vxm_sink *sink, vxm_text *text)
{
    VXM_TRY(vxm_first_error(text->owner->runtime, VXM_OK));
    VXM_TRY(sink->write(sink->state, text->characters, (int64_t)text->length));
    text->length = 0;
    return VXM_OK;
}

/* As text, since it may have more columns than a table. Time point -1 is the header. */
static vxm_status write_design(void *state, vxm_owner *owner, const vxm_sink *sink)
{
    const vxm_glm *glm = state;
    vxm_text line = {.owner = owner};
    for (int time = -1; time < glm->task.length; time++) {
        for (int run = -1; run < glm->run_count; run++) {
            const vxm_regressors *own = run < 0 ? &glm->task : &glm->runs[run].nuisance;
            const int at = time - (run < 0 ? 0 : glm->runs[run].first);
            for (int i = 0; i < own->count; i++) {
                char cell[2 * sizeof(vxm_phrase) + 2];
                const char *comma = line.length ? "," : "";
                if (time >= 0) {
                    vxm_add_text(&line, "%s%.9g", comma, at >= 0 && at < own->length ? own->columns[i][at] + 0.0 : 0);
                    continue;
                }
                const vxm_phrase ending =
                    run >= 0 && glm->run_count > 1 ? vxm_phrase_of(" of run %d", run + 1) : (vxm_phrase){{0}};
                *vxm_quote_cell(cell, vxm_phrase_of("%s%s", own->names[i], ending.text).text, false) = '\0';
                vxm_add_text(&line, "%s%s", comma, cell);
            }
        }
        vxm_add_text(&line, "\n");
        VXM_TRY(send_text(sink, &line));
    }
    return VXM_OK;
}

static vxm_status write_tests(void *state, vxm_owner *owner, const vxm_sink *sink)
{
    const vxm_glm *glm = state;
    vxm_text text = {.owner = owner};
    for (const vxm_glm_test *test = glm->tests; test < glm->tests + glm->test_count; test++)
        vxm_add_text(&text, "%s: %s\n", test->name.text, test->typed.text);
    vxm_add_text(&text, "degrees of freedom: %.0f\n", glm->params.freedom);
    return send_text(sink, &text);
}

static vxm_status add_output(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    const output *own = state;
    const vxm_glm *glm = own->glm;
    vxm_info info = vxm_info_of_maps(glm->series, own->volumes);
    vxm_metadata *metadata;
    if (own->kind >= DESIGN)
        return vxm_add_contents(
            graph, VXM_LIST, NULL,
            &(vxm_contents){"the design", (void *)glm, .bytes = own->kind == DESIGN ? write_design : write_tests},
            values);
    VXM_TRY(vxm_edit_metadata(&graph->owner, &info, &metadata));
    VXM_TRY(vxm_own_text(&graph->owner, (char **)&metadata->description, MARK "%s",
                         glm->set.members[own - glm->outputs].file));
    metadata->intent = own->intent;
    metadata->intent_name = own->kind == CORRECTED ? "1-p" : NULL;
    if (own->intent == F_TEST)
        metadata->intent_parameters[0] = glm->tests[own->test].rank;
    if (own->intent == F_TEST || own->intent == T_TEST)
        metadata->intent_parameters[own->intent == F_TEST] = glm->params.freedom;
    VXM_TRY(add_map(graph, own, known, info, values));
    return own->kind == PICTURE ? vxm_add_overlay(graph, glm->mask.mean, *values, SHOWN_Z, values) : VXM_OK;
}

vxm_status vxm_build_glm_output(vxm_graph *graph, void *state, const char *name, vxm_node **result)
{
    vxm_glm *glm = state;
    int index = 0;
    while (strcmp(glm->set.members[index].name, name) != 0)
        index++;
    return vxm_add_deferred(graph, &glm->subjob, add_output, &glm->outputs[index], result);
}

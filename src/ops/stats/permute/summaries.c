/* The outputs of a study that are lists, tables and pictures. */
#include "base/os.h"
#include "ops/stats/permute/permute.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct text_file {
    const vxm_sink *sink;
    size_t held;
    char text[32 << 10];
} text_file;

static vxm_status flush(text_file *out)
{
    VXM_TRY(out->sink->write(out->sink->state, out->text, (int64_t)out->held));
    out->held = 0;
    return VXM_OK;
}

static vxm_status put(text_file *out, const char *format, double value, char after)
{
    enum { LONGEST = 64 };
    if (out->held + LONGEST > sizeof out->text)
        VXM_TRY(flush(out));
    char *end = out->text + out->held;
    *end = '\0';
    vxm_append(end, LONGEST, format, value, after);
    out->held += strlen(end);
    return VXM_OK;
}

static vxm_status write_list(void *state, vxm_owner *owner, const vxm_sink *sink)
{
    const vxm_study_output *output = state;
    const vxm_analysis *a = output->analysis;
    const vxm_named_test *named = &a->named_tests[output->test];
    const vxm_shuffles *shuffles = a->study.tests[output->test].shuffles;
    const char *format = a->options.broccoli ? "%.6f%c" : "%.9g%c";
    const int subjects = a->study.subjects;
    bool moves = !named->flips;
    text_file *out;
    VXM_NEW(owner, out, 1);
    out->sink = sink;
    for (int64_t i = 0; i < shuffles->count && output->kind == VXM_MAXIMUM_LIST; i++)
        VXM_TRY(put(out, format, named->nulls[output->inference].maxima[i], '\n'));
    const int64_t numbers = output->kind == VXM_SHUFFLE_LIST ? shuffles->count * subjects : 0;
    for (int64_t i = 0; i < numbers; i++)
        moves |= abs(shuffles->rows[i]) != i % subjects + 1;
    for (int64_t i = 0; i < numbers; i++)
        VXM_TRY(put(out, format, moves ? shuffles->rows[i] : copysign(1, shuffles->rows[i]),
                    (i + 1) % subjects ? ' ' : '\n'));
    return flush(out);
}

typedef struct table {
    const vxm_findings *findings;
    vxm_info grid; /* in mm */
} table;

static const char *const columns[] = {"cluster", "voxels", "volume_mm3", "p",    "mass", "peak", "x",
                                      "y",       "z",      "x_mm",       "y_mm", "z_mm", NULL};

static double rounded(double value, int digits)
{
    const char *end;
    return vxm_os_parse_number(vxm_phrase_of("%.*g", digits, value).text, &end) + 0.0;
}

static vxm_status fill_row(void *state, int64_t row, double *values)
{
    const table *t = state;
    const vxm_finding *cluster = &t->findings->clusters[row];
    const vxm_placement *placement = vxm_info_placement(&t->grid);
    const double *sizes = t->grid.voxel_size, volume = sizes[0] * sizes[1] * sizes[2];
    int64_t at[3];
    vxm_support_position(&t->findings->study->support, cluster->peak, at);
    *values++ = (double)row + 1;
    *values++ = (double)cluster->voxels;
    *values++ = volume > 0 ? rounded(volume * (double)cluster->voxels, 7) : NAN;
    *values++ = rounded(cluster->p, 7);
    *values++ = rounded(cluster->mass, 5);
    *values++ = rounded(vxm_reported_statistic(t->findings->test)[cluster->peak], 5);
    for (int axis = 0; axis < 3; axis++) {
        const double *m = placement ? placement->matrix[axis] : NULL;
        values[axis] = (double)at[axis];
        values[3 + axis] = m ? rounded(m[0] * (double)at[0] + m[1] * (double)at[1] + m[2] * (double)at[2] + m[3], 6)
                           : sizes[axis] > 0 ? rounded(sizes[axis] * (double)at[axis], 6)
                                             : NAN;
    }
    return VXM_OK;
}

static const vxm_findings *findings_of(const vxm_study_output *output)
{
    return &output->analysis->named_tests[output->test].findings[output->inference];
}

static vxm_status write_figure(void *state, vxm_owner *owner, const vxm_sink *sink)
{
    static const char *const words[VXM_INFERENCES] = {"voxelwise", "cluster extent", "cluster mass", "tfce"};
    const vxm_study_output *output = state;
    const vxm_analysis *a = output->analysis;
    const vxm_phrase title = vxm_phrase_of("%s, %s", a->named_tests[output->test].name, words[output->inference]);
    vxm_picture picture;
    char *packed;
    int64_t bytes;
    VXM_TRY(vxm_draw_findings(owner, findings_of(output), &a->grid, title.text, &picture));
    VXM_TRY(vxm_picture_encode(owner, &picture, title.text, &packed, &bytes));
    return sink->write(sink->state, packed, bytes);
}

vxm_status vxm_add_study_summary(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    const vxm_study_output *output = state;
    const vxm_analysis *a = output->analysis;
    const char *name = a->set.members[output - a->outputs].name;
    table *rows;
    if (output->kind == VXM_FIGURE)
        return vxm_add_contents(graph, VXM_PICTURE, NULL, &(vxm_contents){name, state, .bytes = write_figure}, values);
    if (output->kind == VXM_DESIGN_FIGURE)
        return vxm_add_contents(graph, VXM_PICTURE, NULL,
                                &(vxm_contents){name, state, .bytes = vxm_write_design_picture}, values);
    if (output->kind == VXM_DESIGN_TABLE)
        return vxm_add_contents(graph, VXM_LIST, NULL, &(vxm_contents){name, state, .bytes = vxm_write_design_table},
                                values);
    if (output->kind != VXM_CLUSTER_TABLE)
        return vxm_add_contents(graph, VXM_LIST, NULL, &(vxm_contents){name, state, .bytes = write_list}, values);
    VXM_NEW(&graph->owner, rows, 1);
    *rows = (table){findings_of(output), a->grid};
    vxm_info_set_unit(&rows->grid, VXM_MILLIMETRE);
    const vxm_contents contents = {name, rows, known ? rows->findings->count : 0, .row = fill_row};
    return vxm_add_contents(graph, VXM_TABLE, columns, &contents, values);
}

/* Each null distribution twice, and a table of FDR or room to sort. Then a picture and its PNG; or a slab, and one
 * block of a compressor. */
int64_t vxm_output_workspace(const vxm_analysis *a)
{
    int64_t maxima = 0, most = 0;
    for (const vxm_test *test = a->study.tests; test < a->study.tests + a->study.test_count; test++) {
        most = VXM_MAX(most, test->shuffles->count);
        for (int kind = 0; kind < VXM_INFERENCES; kind++)
            maxima += test->infers[kind] * test->shuffles->count;
    }
    const int64_t nulls = 2 * maxima * (int64_t)sizeof(float) + most * (int64_t)sizeof(double);
    return nulls + (a->options.summary ? 3 * VXM_MIB : 3 * VXM_MIB / 2);
}

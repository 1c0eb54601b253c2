/* Writing the outputs one by one; and those that are lists, tables and pictures. */
#include "base/os.h"
#include "ops/stats/permute/permute.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct text_file {
    vxm_file *file;
    int64_t written;
    size_t held;
    char text[32 << 10];
} text_file;

static vxm_status flush(text_file *out)
{
    VXM_TRY(vxm_file_write(out->file, out->written, (int64_t)out->held, out->text));
    out->written += (int64_t)out->held;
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

static vxm_status write_list(vxm_owner *owner, const vxm_analysis *a, const vxm_product *product)
{
    const vxm_named_test *named = &a->named_tests[product->test];
    const vxm_shuffles *shuffles = a->study.tests[product->test].shuffles;
    const char *format = a->options.broccoli ? "%.6f%c" : "%.9g%c";
    const int subjects = a->study.subjects;
    bool moves = !named->flips;
    text_file *out;
    VXM_NEW(owner, out, 1);
    VXM_TRY(vxm_file_create(owner, product->path, &out->file));
    for (int64_t i = 0; i < shuffles->count && product->kind == VXM_MAXIMUM_LIST; i++)
        VXM_TRY(put(out, format, named->nulls[product->inference].maxima[i], '\n'));
    const int64_t numbers = product->kind == VXM_SHUFFLE_LIST ? shuffles->count * subjects : 0;
    for (int64_t i = 0; i < numbers; i++)
        moves |= abs(shuffles->rows[i]) != i % subjects + 1;
    for (int64_t i = 0; i < numbers; i++)
        VXM_TRY(put(out, format, moves ? shuffles->rows[i] : copysign(1, shuffles->rows[i]),
                    (i + 1) % subjects ? ' ' : '\n'));
    VXM_TRY(flush(out));
    return vxm_commit_add_file(a->commit, out->file, vxm_replacing(a->options.force));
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
    *values++ = rounded((double)cluster->exceedances / (double)t->findings->null->count, 7);
    *values++ = rounded(cluster->mass, 5);
    *values++ = rounded(t->findings->test->statistic[cluster->peak], 5);
    for (int axis = 0; axis < 3; axis++) {
        const double *m = placement ? placement->matrix[axis] : NULL;
        values[axis] = (double)at[axis];
        values[3 + axis] = m ? rounded(m[0] * (double)at[0] + m[1] * (double)at[1] + m[2] * (double)at[2] + m[3], 6)
                           : sizes[axis] > 0 ? rounded(sizes[axis] * (double)at[axis], 6)
                                             : NAN;
    }
    return VXM_OK;
}

static vxm_status write_table(vxm_owner *owner, const vxm_analysis *a, const char *path, const vxm_findings *findings)
{
    table rows = {findings, a->grid};
    vxm_csv_writer *csv;
    vxm_info_set_unit(&rows.grid, VXM_MILLIMETRE);
    VXM_TRY(vxm_csv_prepare(owner, path, a->options.force, columns, &csv));
    VXM_TRY(vxm_csv_start(csv));
    VXM_TRY(vxm_csv_append(csv, findings->count, 64 * VXM_KIB, 0, fill_row, &rows));
    return vxm_csv_finish(csv, a->commit);
}

static vxm_status write_summary(vxm_owner *owner, const vxm_analysis *a, const vxm_product *product)
{
    static const char *const words[VXM_INFERENCES] = {"voxelwise", "cluster extent", "cluster mass", "tfce"};
    const vxm_inference kind = product->inference;
    vxm_named_test *named = &a->named_tests[product->test];
    vxm_findings findings = {&a->study, &a->study.tests[product->test], kind, &named->nulls[kind],
                             .alpha = a->options.alpha};
    vxm_picture picture;
    vxm_file *file;
    char *packed;
    int64_t bytes;
    VXM_TRY(vxm_list_findings(owner, &findings));
    named->clusters[kind] = findings.count;
    named->significant[kind] = findings.voxels;
    if (product->kind == VXM_CLUSTER_TABLE)
        return write_table(owner, a, product->path, &findings);
    VXM_TRY(vxm_draw_findings(owner, &findings, &a->grid, vxm_phrase_of("%s, %s", named->name, words[kind]).text,
                              &picture));
    VXM_TRY(vxm_picture_encode(owner, &picture, product->path, &packed, &bytes));
    VXM_TRY(vxm_file_create(owner, product->path, &file));
    VXM_TRY(vxm_file_write(file, 0, bytes, packed));
    return vxm_commit_add_file(a->commit, file, vxm_replacing(a->options.force));
}

/* Each null distribution twice, and a table of FDR or room to sort. Then a picture and its PNG; or a slab, and one
 * block of a compressor. */
int64_t vxm_product_workspace(const vxm_analysis *a)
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

vxm_status vxm_write_products(vxm_analysis *a)
{
    int count = 0, done = 0;
    for (const vxm_product *product = a->products; product; product = product->next)
        count++;
    for (const vxm_product *product = a->products; product; product = product->next) {
        vxm_owner owner = {.runtime = a->runtime};
        const vxm_status status = product->kind < VXM_SHUFFLE_LIST    ? vxm_write_map(&owner, a, product)
                                  : product->kind < VXM_CLUSTER_TABLE ? write_list(&owner, a, product)
                                                                      : write_summary(&owner, a, product);
        vxm_empty(&owner);
        VXM_TRY(status);
        VXM_TRY(vxm_show_progress(a->runtime, (double)++done / count));
    }
    return VXM_OK;
}

/* How each test is shuffled, and which tests share their shuffles. */
#include "base/elementary.h"
#include "base/os.h"
#include "ops/stats/inference/tree.h"
#include "ops/stats/permute/permute.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define LEAST_SHARE_OF_MEAN 0.3
enum { MANY_BLOCKS = 10 };

static bool infers_any(const vxm_test *test)
{
    return memchr(test->infers, true, sizeof test->infers);
}

static bool all_alike(const int *labels, int count)
{
    while (count && labels[count - 1] == 0)
        count--;
    return !count;
}

/* A file may still have the rows that were left out of the participants' table. */
static void keep_rows(const vxm_participants *participants, vxm_design *table)
{
    if (!participants || table->rows != participants->all_rows)
        return;
    table->rows = participants->rows;
    for (int row = 0; row < table->rows; row++) {
        memmove(vxm_design_row(table, row), vxm_design_row(table, participants->kept[row]),
                (size_t)table->columns * sizeof(double));
        table->lines[row] = table->lines[participants->kept[row]];
    }
}

vxm_status vxm_read_labels(vxm_analysis *a, vxm_file_source file, vxm_design *table, int **labels)
{
    VXM_NEW(&a->owner, *labels, a->study.subjects);
    if (!table->rows && !file.path)
        return VXM_OK;
    VXM_TRY(table->rows ? VXM_OK : vxm_design_read(&a->owner, file, NULL, table));
    keep_rows(a->table, table);
    if (table->rows != a->study.subjects)
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                        "%s has %d rows of %d, but there are %d subjects. Give a row for each%s", table->path,
                        table->rows, table->columns, a->study.subjects,
                        table->counts_columns ? ", and no header of numbers" : "");
    for (int column = 0; column < table->columns; column++)
        VXM_TRY(vxm_split_labels(a->runtime, table->rows, table->values + column, table->columns, 0, *labels));
    return VXM_OK;
}

static vxm_status read_blocks(vxm_analysis *a, vxm_scheme *scheme)
{
    int *blocks;
    bool *fixed;
    VXM_TRY(vxm_read_labels(a, a->options.blocks, &a->blocks, &blocks));
    const vxm_design table = a->blocks;
    if (table.columns > 1 && (a->options.whole_blocks || a->options.old_command))
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                        "%s has %d columns, which is a tree of blocks. That is for permute, and without "
                        "--whole-blocks. Or give a row with one block number for each subject",
                        table.path, table.columns);
    if (table.columns > 1)
        return vxm_plant_tree(&a->owner, &table, scheme);
    VXM_NEW(&a->owner, fixed, table.rows);
    scheme->blocks = blocks;
    for (int row = 0; row < table.rows; row++) {
        if (table.values[row] != floor(table.values[row]) || table.values[row] < 0)
            return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                            "%s, line %d: %g is no block number. Number the blocks 1, 2, 3 and so on", table.path,
                            table.lines[row], table.values[row]);
        fixed[row] = a->options.randomise && table.values[row] == 0;
        if (fixed[row]) {
            scheme->fixed = fixed;
            a->revised = true;
        }
    }
    return VXM_OK;
}

static bool is_fixed(const vxm_scheme *scheme, int subject)
{
    return scheme->fixed && scheme->fixed[subject];
}

/* Of those that are shuffled. */
static int count_blocks(const vxm_scheme *scheme)
{
    int count = 0;
    for (int i = 0; i < scheme->subjects; i++)
        count += scheme->blocks[i] == i && !is_fixed(scheme, i);
    return count;
}

/* Subjects of a block may depend on each other, so their signs flip together. FEAT writes one block for a study that
 * has none. */
static vxm_scheme scheme_for(const vxm_named_test *named, vxm_scheme scheme)
{
    scheme.flips = named->flips;
    scheme.labels = named->labels;
    if (scheme.flips && (count_blocks(&scheme) > 1 || scheme.tree))
        scheme.whole_blocks = true;
    return scheme;
}

static vxm_status check_block_sizes(vxm_analysis *a, const vxm_scheme *scheme)
{
    int *sizes, first = 0;
    VXM_NEW(&a->owner, sizes, scheme->subjects);
    for (int i = 0; i < scheme->subjects; i++)
        sizes[scheme->blocks[i]] += !is_fixed(scheme, i);
    for (int i = 0; i < scheme->subjects; i++) {
        first = sizes[first] ? first : i;
        if (sizes[i] && sizes[i] != sizes[first])
            return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                            "--whole-blocks needs blocks of one size, but in %s that of subject %d has %d and that of "
                            "subject %d has %d. Make them equal, or shuffle within them",
                            a->blocks.path, first + 1, sizes[first], i + 1, sizes[i]);
    }
    return VXM_OK;
}

/* Flipping all signs leaves the size of t, and F, as they are, so that shuffle always ties with the identity. */
static double least_p(const vxm_test *test, const vxm_named_test *named)
{
    return (named->flips && (test->two_sided || test->is_f) ? 2 : 1) / named->possible.count;
}

/* --permuteBlocks asks for exactly these flips, and gets a warning instead. */
static vxm_status check_block_count(const vxm_analysis *a, int index, const vxm_scheme *scheme)
{
    const vxm_named_test *named = &a->named_tests[index];
    const double least = least_p(&a->study.tests[index], named);
    const int count = count_blocks(scheme);
    if (!scheme->whole_blocks || a->options.whole_blocks || least <= a->options.alpha * (1 + 1e-7))
        return VXM_OK;
    return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                    "%s flips the signs of whole blocks, and with the %d block%s of %s no p-value can be below %g, "
                    "while alpha is %g. That takes %d blocks or more. If the subjects of a block are independent, "
                    "leave out --blocks",
                    named->name, count, count == 1 ? "" : "s", a->blocks.path, fmin(least, 1), a->options.alpha,
                    count + (int)ceil(vxm_log2(least / a->options.alpha)));
}

/* A draw that is new to two tests together may repeat one for either alone. With the square of the wanted number to
 * choose from, less than one such repeat is expected. */
static bool may_share(const vxm_analysis *a, const vxm_named_test *first, const vxm_named_test *second)
{
    const double wanted = (double)a->options.shuffles;
    if (first->flips != second->flips)
        return false;
    return first->flips || a->options.across_contrasts ||
           (wanted > 0 && fmin(first->possible.count, second->possible.count) >= wanted * wanted) ||
           memcmp(first->labels, second->labels, (size_t)a->study.subjects * sizeof *first->labels) == 0;
}

static vxm_phrase count_text(vxm_permutation_count possible)
{
    return possible.digits < 12 ? vxm_phrase_of("%.0f", possible.count)
                                : vxm_phrase_of("about 10^%.0f", possible.digits);
}

/* Past the budget, a sample is enough to plan the study, whose refusal then names the whole need. */
static vxm_status make_shuffles(vxm_analysis *a, const vxm_scheme *scheme, int64_t count, vxm_shuffles *shuffles)
{
    enum { SAMPLE = 32 };
    struct vxm_engine *engine = a->graph->engine;
    const int64_t bytes = count * (scheme->subjects * (int64_t)sizeof *shuffles->rows + VXM_DRAWING_BYTES);
    const bool fit = vxm_engine_host_in_use(engine) + bytes <= vxm_engine_host_budget(engine);
    VXM_TRY(vxm_check_holding(a, bytes, vxm_os_free_memory() / 2, "the shuffles"));
    return vxm_make_shuffles(&a->owner, scheme, count, fit ? count : VXM_MIN(count, SAMPLE), (uint64_t)a->options.seed,
                             shuffles);
}

static vxm_status make_set(vxm_analysis *a, int set, vxm_scheme scheme)
{
    const vxm_permute_options *w = &a->options;
    vxm_shuffles *shuffles;
    vxm_permutation_count possible;
    double *values;
    int *labels;
    bool used = w->save_shuffles;
    VXM_NEW(&a->owner, shuffles, 1);
    VXM_NEW(&a->owner, values, scheme.subjects);
    VXM_NEW(&a->owner, labels, scheme.subjects);
    for (int i = set; i < a->study.test_count; i++) {
        if (a->named_tests[i].set != set)
            continue;
        for (int subject = 0; subject < scheme.subjects; subject++)
            values[subject] = a->named_tests[i].labels[subject];
        VXM_TRY(vxm_split_labels(a->runtime, scheme.subjects, values, 1, 0, labels));
        used |= infers_any(&a->study.tests[i]);
    }
    scheme = scheme_for(&a->named_tests[set], scheme);
    scheme.labels = labels;
    VXM_TRY(vxm_count_shuffles(a->runtime, &scheme, &possible));
    if (used && !w->shuffles && possible.count > VXM_MOST_SHUFFLES)
        return VXM_FAIL(a->runtime, VXM_ERROR_USAGE,
                        "%s has %s shuffles, but the limit is %d. Give a number, as in --shuffles 5000",
                        a->named_tests[set].name, count_text(possible).text, VXM_MOST_SHUFFLES);
    const int64_t count = !used ? 1 : (int64_t)fmin(possible.count, w->shuffles ? (double)w->shuffles : possible.count);
    for (int i = set; i < a->study.test_count; i++) {
        if (a->named_tests[i].set == set) {
            a->study.tests[i].shuffles = shuffles;
            a->named_tests[i].exhaustive = possible.count == (double)count;
        }
    }
    return make_shuffles(a, &scheme, count, shuffles);
}

static vxm_status assign_set(vxm_analysis *a, int index, vxm_scheme scheme)
{
    vxm_named_test *named = &a->named_tests[index];
    const bool infers = infers_any(&a->study.tests[index]) && !a->options.count_only;
    scheme = scheme_for(named, scheme);
    a->revised |= scheme.whole_blocks != a->options.whole_blocks;
    if (scheme.whole_blocks && !scheme.flips)
        VXM_TRY(check_block_sizes(a, &scheme));
    VXM_TRY(vxm_count_shuffles(a->runtime, &scheme, &named->possible));
    if (infers && scheme.fixed && !count_blocks(&scheme))
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                        "%s puts every subject in block 0, which is not shuffled. Number the blocks from 1",
                        a->blocks.path);
    if (infers)
        VXM_TRY(check_block_count(a, index, &scheme));
    if (infers && named->possible.count == 1 && scheme.tree)
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                        "no shuffle that %s allows changes %s. Flip signs with --one-sample", a->blocks.path,
                        named->name);
    if (infers && named->possible.count == 1)
        return VXM_FAIL(
            a->runtime, VXM_ERROR_INPUT,
            "no shuffle changes %s, since what it tests is the same %s. %s, or flip signs with --one-sample",
            named->name, scheme.whole_blocks ? "in every block" : "throughout each block",
            scheme.whole_blocks ? "Leave out --whole-blocks" : "Exchange whole blocks with --whole-blocks");
    while (!may_share(a, &a->named_tests[named->set], named))
        named->set++;
    named->set = named->set == index ? index : a->named_tests[named->set].set;
    if (named->set && a->options.across_contrasts)
        return VXM_FAIL(a->runtime, VXM_ERROR_USAGE,
                        "--across-contrasts needs one set of shuffles, but of %s and %s one flips signs and the other "
                        "permutes. Flip signs for all with --one-sample, or run them apart",
                        a->named_tests[0].name, named->name);
    return VXM_OK;
}

/* Permuting leaves the data's mean where it is, and so cannot test that part of an effect. For one group's mean, the
 * share is that group's of all subjects. Below the limit, permutations have as much power as flips, or more. */
static bool rests_on_mean(const vxm_analysis *a, const vxm_test *test)
{
    double share = 0;
    for (int64_t k = 0; k < test->rank && a->model.has_intercept; k++)
        share += vxm_square(vxm_dot(a->study.subjects, a->study.basis, test->effect + k * a->study.subjects));
    return share > LEAST_SHARE_OF_MEAN;
}

/* Such a test flips signs, unless the options say how to permute. */
static void choose_flips(vxm_analysis *a, int index, bool blocks, bool must_flip)
{
    const vxm_permute_options *w = &a->options;
    const vxm_test *test = &a->study.tests[index];
    vxm_named_test *named = &a->named_tests[index];
    named->flips = w->one_sample || all_alike(named->labels, a->study.subjects);
    named->flips |= must_flip;
    if (named->flips || !rests_on_mean(a, test))
        return;
    named->flips =
        !w->old_command && !blocks && !w->effective_design.path && !w->shuffle_file.path && !w->across_contrasts;
    a->revised |= named->flips;
    if (infers_any(test))
        VXM_WARN(a->runtime,
                 "%s rests in part on the mean of all subjects, which permutations leave as it is. Sign flips "
                 "(--one-sample) "
                 "test it fully%s",
                 named->name,
                 named->flips ? ", so it gets those; they assume symmetric errors"
                              : "; without them its p-values are too large");
}

static bool design_spans_blocks(const vxm_study *study, const int *blocks)
{
    double spanned = 0;
    for (int block = 0; block < study->subjects; block++) {
        for (int64_t k = 0; k < study->rank && blocks[block] == block; k++) {
            double along = 0;
            for (int i = block; i < study->subjects; i++)
                along += blocks[i] == block ? study->basis[k * study->subjects + i] : 0;
            spanned += along * along;
        }
    }
    return spanned > study->subjects - 1e-6;
}

/* Subjects of unlike variance cannot be exchanged, so signs are flipped: of whole blocks if there are many, and else of
 * each subject, once the design has taken out what a block has in common. */
static vxm_status flip_for_variances(vxm_analysis *a, vxm_scheme *scheme, bool *flips)
{
    const vxm_permute_options *w = &a->options;
    const int blocks = count_blocks(scheme);
    *flips = a->unequal_variances && !w->one_sample_stated && !w->effective_design.path && !w->shuffle_file.path;
    if (!*flips || blocks == 1 || blocks >= MANY_BLOCKS)
        return VXM_OK;
    *flips = !scheme->tree && !scheme->whole_blocks && !scheme->fixed && design_spans_blocks(&a->study, scheme->blocks);
    if (!*flips)
        return VXM_FAIL(
            a->runtime, VXM_ERROR_INPUT,
            "subjects of unlike variance cannot be exchanged, and the %d blocks of %s are too few to flip their signs. "
            "Put the blocks "
            "into the model too; or to permute all the same, with too many false positives, add --one-sample=no",
            blocks, a->blocks.path);
    int *none;
    VXM_NEW(&a->owner, none, scheme->subjects);
    scheme->blocks = none;
    return VXM_OK;
}

/* A permutation that passes over missing subjects would part their families. */
static bool flips_for_missing(const vxm_analysis *a, const vxm_scheme *scheme)
{
    const vxm_permute_options *w = &a->options;
    if (!a->study.voxelwise || !a->study.voxelwise->most_missing || !(scheme->tree || scheme->whole_blocks) ||
        w->one_sample_stated || w->shuffle_file.path)
        return false;
    VXM_WARN(a->runtime, "blocks that lack subjects at some voxels cannot be exchanged, so their signs are flipped");
    return true;
}

static void tell_of_shuffles(const vxm_analysis *a)
{
    int inferring = 0;
    for (int i = 0; i < a->study.test_count; i++) {
        const vxm_named_test *named = &a->named_tests[i];
        const int64_t count = a->study.tests[i].shuffles->count;
        const char *what = named->flips ? "sign flips" : "permutations";
        if (!infers_any(&a->study.tests[i]))
            continue;
        inferring++;
        if (a->options.shuffle_file.path)
            vxm_notify(a->runtime, VXM_NOTE, "%s: %" PRId64 " %s from %s", named->name, count, what,
                       a->options.shuffle_file.path);
        else if (named->exhaustive)
            vxm_notify(a->runtime, VXM_NOTE, "%s: all %" PRId64 " %s", named->name, count, what);
        else
            vxm_notify(a->runtime, VXM_NOTE, "%s: %" PRId64 " of %s %s", named->name, count,
                       count_text(named->possible).text, what);
        if (a->options.alpha * (double)count * (a->options.tail ? VXM_TAIL_REACH : 1) < 1 - 1e-7)
            VXM_WARN(a->runtime, "with %" PRId64 " %s, no p-value of %s can be as low as %g", count, what, named->name,
                     a->options.alpha);
    }
    for (int i = 0; i < a->study.test_count && inferring; i++) {
        if (!infers_any(&a->study.tests[i]))
            VXM_WARN(a->runtime, "%s gets no p-values. Add %s", a->named_tests[i].name,
                     a->study.tests[i].is_f ? "--voxel, --tfce, --f-extent or --f-mass"
                                            : "--voxel, --tfce, --extent or --mass");
    }
    if (!inferring)
        VXM_WARN(a->runtime, "no inference was asked for, so there will be statistics but no p-values. Add --voxel, "
                             "--tfce, --extent or --mass");
}

static vxm_status check_common_scale(const vxm_analysis *a)
{
    const vxm_test *first = NULL;
    for (const vxm_test *test = a->study.tests; test < a->study.tests + a->study.test_count; test++) {
        first = first || !test->infers[VXM_BY_MASS] ? first : test;
        if (test->infers[VXM_BY_MASS] && (test->is_f != first->is_f || test->rank != first->rank))
            return VXM_FAIL(
                a->runtime, VXM_ERROR_USAGE,
                "--across-contrasts finds no common scale for the cluster masses of %s and %s. Use --tfce, or "
                "run them apart",
                a->named_tests[first - a->study.tests].name, a->named_tests[test - a->study.tests].name);
    }
    return VXM_OK;
}

vxm_status vxm_choose_shuffles(vxm_analysis *a)
{
    const vxm_permute_options *w = &a->options;
    vxm_scheme scheme = {a->study.subjects, .whole_blocks = w->whole_blocks};
    vxm_design table = {0};
    int *effective;
    VXM_TRY(read_blocks(a, &scheme));
    VXM_TRY(vxm_read_labels(a, w->effective_design, &table, &effective));
    bool must_flip;
    VXM_TRY(flip_for_variances(a, &scheme, &must_flip));
    must_flip = must_flip || flips_for_missing(a, &scheme);
    for (int i = 0; i < a->study.test_count; i++) {
        vxm_named_test *named = &a->named_tests[i];
        named->labels = w->effective_design.path ? effective : named->labels;
        named->set = 0;
        a->study.tests[i].shuffles = NULL;
        choose_flips(a, i, count_blocks(&scheme) > 1 || scheme.tree, must_flip);
        if (!w->shuffle_file.path)
            VXM_TRY(assign_set(a, i, scheme));
    }
    if (w->count_only)
        return VXM_OK;
    if (w->across_contrasts && !vxm_infers_from_z(&a->study))
        VXM_TRY(check_common_scale(a));
    if (w->shuffle_file.path)
        VXM_TRY(vxm_read_shuffles(a));
    for (int i = 0; i < a->study.test_count; i++) {
        if (!a->study.tests[i].shuffles)
            VXM_TRY(make_set(a, i, scheme));
    }
    tell_of_shuffles(a);
    return VXM_OK;
}

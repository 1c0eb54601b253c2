/* What a study did, for the report and for notes. */
#include "ops/stats/permute/permute.h"

#include <inttypes.h>

static json_t *describe_volumes(const vxm_study *study, int first, int count)
{
    json_t *list = json_array();
    for (int i = first, row = 0; i < first + count; i++) {
        for (int64_t frame = 0; frame < vxm_info_frames(&study->sources[i]->info); frame++)
            list = vxm_json_append(list, json_pack("{si so sI}", "row", row++ % study->subjects + 1, "file",
                                                   vxm_json_text(vxm_node_origin(study->sources[i])), "volume",
                                                   (json_int_t)frame));
    }
    return list;
}

static json_t *describe_result(const vxm_analysis *a, int index, vxm_inference kind)
{
    const vxm_named_test *named = &a->named_tests[index];
    const vxm_test *test = &a->study.tests[index];
    const vxm_null *null = &named->nulls[kind];
    const float highest = test->maxima[kind][0];
    json_t *result =
        json_pack("{so so sf}", "maximum", vxm_json_number(highest), "threshold",
                  vxm_json_number(vxm_null_threshold(null, a->options.alpha)), "least_p", vxm_null_p(null, highest));
    if (null->tail.share > 0)
        result = vxm_json_with(result, "tail",
                               json_pack("{sf sf sf sf}", "share", null->tail.share, "from", null->tail.from, "scale",
                                         null->tail.scale, "shape", null->tail.shape));
    if (kind == VXM_BY_TFCE)
        result = vxm_json_with(result, "step", vxm_json_number(test->step));
    if (a->options.summary) {
        result = vxm_json_with(result, "significant_voxels", json_integer(named->findings[kind].voxels));
        result = vxm_json_with(result, "clusters", json_integer(named->findings[kind].count));
    }
    return result;
}

static json_t *describe_test(const vxm_analysis *a, int index)
{
    const vxm_named_test *named = &a->named_tests[index];
    const vxm_test *test = &a->study.tests[index];
    const vxm_permutation_count possible = named->possible;
    json_t *results = json_object();
    for (int kind = 0; kind < VXM_INFERENCES; kind++) {
        if (named->nulls[kind].count)
            results = vxm_json_with(results, vxm_inference_names[kind], describe_result(a, index, (vxm_inference)kind));
    }
    return json_pack("{ss so si sb so so sI sb ss so}", "name", named->name, "title",
                     named->title ? vxm_json_text(named->title) : json_null(), "rank", test->rank, "sign_flips",
                     named->flips, "possible_shuffles",
                     possible.count > 0 ? vxm_json_number(possible.count) : json_null(), "possible_shuffles_log10",
                     possible.count > 0 ? vxm_json_number(possible.digits) : json_null(), "shuffles",
                     (json_int_t)(test->shuffles ? test->shuffles->count : 0), "exhaustive", named->exhaustive,
                     "shuffled_as", a->named_tests[named->set].name, "inference", results);
}

/* In the words of randomise, which scripts look for. */
static json_t *describe_counts(const vxm_analysis *a)
{
    json_t *lines = json_array();
    for (const vxm_named_test *named = a->named_tests; named < a->named_tests + a->study.test_count; named++) {
        const vxm_permutation_count possible = named->possible;
        const vxm_phrase count =
            possible.digits < 15 ? vxm_phrase_of("%.0f", possible.count) : vxm_phrase_of("10^%.2f", possible.digits);
        lines = vxm_json_append(lines, json_sprintf("%s %s required for exhaustive test of %s", count.text,
                                                    named->flips ? "sign flips" : "permutations", named->name));
    }
    return lines;
}

json_t *vxm_describe_analysis(void *analysis, json_t *entry)
{
    const vxm_analysis *a = analysis;
    json_t *tests = json_array(), *outputs = json_array();
    for (int i = 0; i < a->study.test_count; i++)
        tests = vxm_json_append(tests, describe_test(a, i));
    for (const vxm_member *member = a->set.members; member < a->set.members + a->set.count; member++)
        outputs = member->path ? vxm_json_append(outputs, vxm_json_text(member->path)) : outputs;
    if (a->options.count_only)
        entry = vxm_json_with(entry, "lines", describe_counts(a));
    if (a->study.further_count)
        entry = vxm_json_with(entry, "further_images",
                              describe_volumes(&a->study, a->study.source_count, a->study.further_count));
    entry = vxm_json_with(entry, "variance_groups", json_integer(VXM_MAX(a->study.group_count, 1)));
    json_t *voxels = json_pack(
        "{sI sI sI sI sI sI sI}", "in_mask", (json_int_t)a->study.support.count, "tested",
        (json_int_t)a->statuses[VXM_TESTED], "not_finite", (json_int_t)a->statuses[VXM_NOT_FINITE], "constant",
        (json_int_t)a->statuses[VXM_CONSTANT], "perfect_fit", (json_int_t)a->statuses[VXM_PERFECT_FIT], "not_estimable",
        (json_int_t)a->statuses[VXM_NOT_ESTIMABLE], "not_covered", (json_int_t)a->statuses[VXM_NOT_COVERED]);
    return vxm_json_merge(
        entry, json_pack("{sI sf so so si so so so}", "seed", (json_int_t)a->options.seed, "alpha", a->options.alpha,
                         "subjects", describe_volumes(&a->study, 0, a->study.source_count), "mask",
                         a->mask ? vxm_json_text(vxm_node_origin(a->mask)) : json_null(), "degrees_of_freedom",
                         a->study.subjects - a->study.rank, "voxels", voxels, "tests", tests, "outputs", outputs));
}

void vxm_tell_of_findings(const vxm_analysis *a)
{
    for (int i = 0; i < a->study.test_count; i++) {
        const vxm_named_test *named = &a->named_tests[i];
        for (int kind = 0; kind < VXM_INFERENCES; kind++) {
            const vxm_null *null = &named->nulls[kind];
            if (!null->count)
                continue;
            const vxm_phrase found = vxm_phrase_of("; significant voxels %" PRId64 ", clusters %" PRId64,
                                                   named->findings[kind].voxels, named->findings[kind].count);
            vxm_notify(a->runtime, VXM_NOTE, "%s, %s: least corrected p %g%s", named->name, vxm_inference_names[kind],
                       vxm_null_p(null, a->study.tests[i].maxima[kind][0]), a->options.summary ? found.text : "");
        }
    }
}

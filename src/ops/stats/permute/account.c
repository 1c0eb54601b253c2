/* What an analysis did, as the one step that its report lists. */
#include "ops/stats/permute/permute.h"

static json_t *describe_subjects(const vxm_study *study)
{
    json_t *list = json_array();
    for (int i = 0, row = 1; i < study->source_count; i++) {
        for (int64_t frame = 0; frame < vxm_info_frames(&study->sources[i]->info); frame++)
            list = vxm_json_append(list, json_pack("{si so sI}", "row", row++, "file",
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
    json_t *result = json_pack("{so so sf}", "maximum", vxm_json_number(highest), "threshold",
                               vxm_json_number(vxm_null_threshold(null, a->options.alpha)), "least_p",
                               (double)vxm_null_exceedances(null, highest) / (double)null->count);
    if (kind == VXM_BY_TFCE)
        result = vxm_json_with(result, "step", vxm_json_number(test->step));
    if (a->options.summary) {
        result = vxm_json_with(result, "significant_voxels", json_integer(named->significant[kind]));
        result = vxm_json_with(result, "clusters", json_integer(named->clusters[kind]));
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

vxm_status vxm_remember_analysis(const vxm_analysis *a)
{
    json_t *given = json_object(), *tests = json_array(), *outputs = json_array();
    for (const char *const *pair = a->given; pair && *pair; pair += 2)
        given = vxm_json_with(given, pair[0], vxm_json_text(pair[1]));
    for (int i = 0; i < a->study.test_count; i++)
        tests = vxm_json_append(tests, describe_test(a, i));
    for (const vxm_product *product = a->products; product; product = product->next)
        outputs = vxm_json_append(outputs, vxm_json_text(product->path));
    json_t *voxels =
        json_pack("{sI sI sI sI sI sI}", "in_mask", (json_int_t)a->study.support.count, "tested",
                  (json_int_t)a->statuses[VXM_TESTED], "not_finite", (json_int_t)a->statuses[VXM_NOT_FINITE],
                  "constant", (json_int_t)a->statuses[VXM_CONSTANT], "perfect_fit",
                  (json_int_t)a->statuses[VXM_PERFECT_FIT], "not_covered", (json_int_t)a->statuses[VXM_NOT_COVERED]);
    json_decref(a->context->steps);
    a->context->steps =
        json_pack("[{ss so sI sf so so si so so so}]", "operation", "permute", "options", given, "seed",
                  (json_int_t)a->options.seed, "alpha", a->options.alpha, "subjects", describe_subjects(&a->study),
                  "mask", a->mask ? vxm_json_text(vxm_node_origin(a->mask)) : json_null(), "degrees_of_freedom",
                  a->study.subjects - a->study.rank, "voxels", voxels, "tests", tests, "outputs", outputs);
    return a->context->steps ? VXM_OK : VXM_FAIL(a->runtime, VXM_ERROR_SPACE, "out of memory while writing a report");
}

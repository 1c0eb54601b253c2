/* The operation permute. Applying it makes all checks and lists the outputs; a subjob then runs the study. */
#include "ops/stats/permute/permute.h"

#include <string.h>

#define STUDY_SHARE 0.97 /* of the progress */

vxm_status vxm_check_holding(const vxm_analysis *a, int64_t bytes, int64_t slack, const char *what)
{
    struct vxm_engine *engine = a->graph->engine;
    const int64_t needed = vxm_engine_host_in_use(engine) + bytes, budget = vxm_engine_host_budget(engine);
    if (needed > budget && bytes > slack)
        return VXM_FAIL(a->runtime, VXM_ERROR_SPACE,
                        "%s alone take %s of memory, but the budget is %s. Allow more than --memory %s", what,
                        vxm_bytes_text((double)bytes).text, vxm_bytes_text((double)budget).text,
                        vxm_budget_text(needed).text);
    return VXM_OK;
}

static void release_analysis(void *analysis)
{
    vxm_analysis *a = analysis;
    vxm_empty(&a->results);
    vxm_empty(&a->owner);
}

static vxm_status build_permute(vxm_graph *graph, const vxm_args *args, vxm_node *first, vxm_node **result)
{
    vxm_runtime *runtime = graph->runtime;
    vxm_analysis *a;
    (void)first;
    VXM_NEW(&graph->owner, a, 1);
    *a = (vxm_analysis){{runtime, NULL}, {runtime, NULL}, graph, runtime, .mask = vxm_arg_of(args, "mask")->node};
    VXM_TRY(vxm_defer(&graph->owner, release_analysis, a));
    VXM_TRY(vxm_read_permute_options(&a->owner, args, &a->options));
    VXM_TRY(a->options.table.path ? vxm_read_study_table(a, args) : VXM_OK);
    VXM_TRY(vxm_gather_subjects(a, args));
    VXM_TRY(a->table ? VXM_OK : vxm_read_contrasts(a));
    VXM_TRY(a->table ? VXM_OK : vxm_replace_voxelwise_columns(a));
    VXM_TRY(vxm_fit_model(a));
    VXM_TRY(vxm_pose_tests(a));
    VXM_TRY(vxm_make_voxelwise_model(a));
    VXM_TRY(vxm_read_variance_groups(a));
    VXM_TRY(vxm_choose_shuffles(a));
    const vxm_study *study = &a->study;
    a->subjob =
        (vxm_subjob){graph,       study->sources,   study->source_count + study->further_count + (a->mask != NULL),
                     STUDY_SHARE, vxm_run_analysis, .state = a};
    a->set.mask = a->mask;
    if (!a->options.count_only)
        VXM_TRY(vxm_list_study_outputs(a));
    graph->state = a;
    graph->results = &a->set;
    graph->describe = vxm_describe_analysis;
    return vxm_add_contents(graph, VXM_RESULTS, NULL, &(vxm_contents){.name = "the study"}, result);
}

static vxm_status build_member(vxm_graph *graph, void *state, const char *name, vxm_node **result)
{
    vxm_analysis *a = state;
    vxm_study_output *output = a->outputs;
    while (strcmp(a->set.members[output - a->outputs].name, name) != 0)
        output++;
    return vxm_add_deferred(
        graph, &a->subjob, output->kind < VXM_SHUFFLE_LIST ? vxm_add_study_map : vxm_add_study_summary, output, result);
}

const vxm_operation vxm_op_permute = {
    .name = "permute",
    .category = VXM_STATISTICS,
    .summary = "Test a group of subjects by permutation, with voxel, cluster or TFCE inference",
    .details = "The flags and the names of the outputs are those of FSL's randomise. Each output's file is ROOT, an "
               "underscore and its name, as in study_tfce_corrp_tstat1.nii.gz. A step that bears the name selects it: "
               "an image without its extension, as tfce_corrp_tstat1, and any other with it, as "
               "tfce_corrp_tstat1.csv. Images of p-values hold 1-p. Named columns of contrasts and designs are matched "
               "by name.",
    .example = "permute -i subjects.nii.gz -m mask.nii.gz -d design.csv -t contrasts.csv -o study -T",
    .inputs = vxm_permute_inputs,
    .outputs =
        (const vxm_param[]){{"study", VXM_RESULTS_VALUE,
                             "Maps of the statistics and p-values, tables of clusters, and pictures", .list = true},
                            {0}},
    .params = vxm_permute_params,
    .refused_flags = vxm_refused_randomise_flags,
    .effect = VXM_CREATES,
    .own_grids = true,
    .any_type = true,
    .build = build_permute,
    .build_output = build_member,
};

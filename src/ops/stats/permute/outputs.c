/* The members of a study's result: their names, and how the files of an earlier study are known. */
#include "ops/stats/permute/permute.h"

#include <string.h>

const char *const vxm_inference_names[VXM_INFERENCES] = {"vox", "clustere", "clusterm", "tfce"};

typedef struct lister {
    vxm_analysis *analysis;
    int room;
} lister;

/* `own_path` is NULL for a file that is named after the root. */
static vxm_status add_at(lister *list, vxm_study_output output, const char *stem, const char *extension,
                         const char *own_path)
{
    vxm_analysis *a = list->analysis;
    const int count = a->set.count++;
    if (count == list->room) {
        const vxm_member *members = a->set.members;
        const vxm_study_output *outputs = a->outputs;
        list->room = 2 * count + 16;
        VXM_NEW(&a->owner, a->set.members, list->room);
        VXM_NEW(&a->owner, a->outputs, list->room);
        for (int i = 0; i < count; i++) {
            a->set.members[i] = members[i];
            a->outputs[i] = outputs[i];
        }
    }
    const bool is_map = output.kind < VXM_SHUFFLE_LIST;
    vxm_member *member = &a->set.members[count];
    output.analysis = a;
    a->outputs[count] = output;
    member->own_path = own_path;
    member->bytes = is_map ? output.volumes * vxm_info_bytes(&a->grid) : 0;
    VXM_TRY(vxm_own_text(&a->owner, (char **)&member->name, "%s%s", stem, is_map ? "" : extension));
    return vxm_own_text(&a->owner, (char **)&member->file, "%s%s", stem, extension);
}

static vxm_status add(lister *list, vxm_study_output output, const char *stem, const char *extension)
{
    return add_at(list, output, stem, extension, NULL);
}

static vxm_status list_for_inference(lister *list, int test, vxm_inference kind)
{
    const vxm_analysis *a = list->analysis;
    const vxm_permute_options *w = &a->options;
    const bool counted = kind == VXM_BY_VOXEL || kind == VXM_BY_TFCE;
    const struct {
        bool wanted;
        vxm_output_kind kind;
        const char *word, *extension;
    } all[] = {{true, VXM_CORRECTED_MAP, "_corrp", w->extension},
               {w->uncorrected && counted, VXM_UNCORRECTED_MAP, "_p", w->extension},
               {w->fdr && counted, VXM_DISCOVERY_MAP, "_fdrp", w->extension},
               {w->scores && kind != VXM_BY_VOXEL, VXM_SCORE_MAP, "", w->extension},
               {w->save_null, VXM_MAXIMUM_LIST, "_corrp", ".txt"},
               {w->summary, VXM_CLUSTER_TABLE, "_corrp", ".csv"},
               {w->summary, VXM_FIGURE, "_corrp", ".png"}};
    for (int i = 0; i < VXM_COUNT(all); i++) {
        if (all[i].wanted)
            VXM_TRY(
                add(list, (vxm_study_output){all[i].kind, test, 1, .inference = kind},
                    vxm_phrase_of("%s%s_%s", vxm_inference_names[kind], all[i].word, a->named_tests[test].name).text,
                    all[i].extension));
    }
    return VXM_OK;
}

static vxm_status list_as_randomise(lister *list)
{
    const vxm_analysis *a = list->analysis;
    const char *extension = a->options.extension;
    for (int test = 0; test < a->study.test_count; test++) {
        const char *name = a->named_tests[test].name;
        VXM_TRY(add(list, (vxm_study_output){VXM_STATISTIC_MAP, test, .volumes = 1}, vxm_phrase_of("%s", name).text,
                    extension));
        for (int kind = 0; kind < VXM_INFERENCES; kind++) {
            if (a->study.tests[test].infers[kind])
                VXM_TRY(list_for_inference(list, test, (vxm_inference)kind));
        }
        if (a->options.save_shuffles)
            VXM_TRY(add(list, (vxm_study_output){VXM_SHUFFLE_LIST, .test = test}, vxm_phrase_of("perm_%s", name).text,
                        ".txt"));
    }
    for (int i = 0; vxm_combines(&a->study) && i < a->study.test_count * a->study.voxelwise->parts_each; i++)
        VXM_TRY(add(list, (vxm_study_output){VXM_PARTIAL_MAP, i, .volumes = 1}, a->part_names[i], extension));
    if (vxm_freedom_varies(&a->study))
        VXM_TRY(add(list, (vxm_study_output){VXM_FREEDOM_MAP, .volumes = 1}, "dof", extension));
    const char *const words[] = {"glm_pe", "glm_cope", "glm_varcope", "glm_sigmasqr"};
    const int volumes[] = {a->design.columns, a->contrasts.rows, a->contrasts.rows, 1};
    for (int i = 0; i < VXM_COUNT(words) && a->options.save_fit; i++)
        VXM_TRY(add(list, (vxm_study_output){VXM_PARAMETER_MAP + i, .volumes = volumes[i]}, words[i], extension));
    VXM_TRY(a->table ? add(list, (vxm_study_output){.kind = VXM_DESIGN_TABLE}, "design", ".csv") : VXM_OK);
    return a->table && a->options.summary ? add(list, (vxm_study_output){.kind = VXM_DESIGN_FIGURE}, "design", ".png")
                                          : VXM_OK;
}

static vxm_status list_as_broccoli(lister *list)
{
    vxm_analysis *a = list->analysis;
    const vxm_permute_options *w = &a->options;
    const vxm_test *first = a->study.tests;
    const bool *found = memchr(first->infers, true, sizeof first->infers);
    if (!found || w->f_tests.path)
        return VXM_FAIL(a->runtime, VXM_ERROR_USAGE,
                        "the option broccoli needs one kind of inference, and takes no f-tests");
    const vxm_inference kind = (vxm_inference)(found - first->infers);
    VXM_TRY(add(list, (vxm_study_output){VXM_STATISTIC_MAP, .volumes = a->study.test_count},
                first->is_f ? "perm_fvalues" : "perm_tvalues", w->extension));
    VXM_TRY(add(list, (vxm_study_output){VXM_CORRECTED_MAP, 0, a->study.test_count, .inference = kind}, "perm_pvalues",
                w->extension));
    if (w->shuffles_path)
        VXM_TRY(add_at(list, (vxm_study_output){.kind = VXM_SHUFFLE_LIST}, "shuffles", ".txt", w->shuffles_path));
    for (int test = 0; test < a->study.test_count && w->maxima_path; test++) {
        const char *dot = vxm_first_dot(w->maxima_path);
        char *path;
        VXM_TRY(vxm_own_text(&a->owner, &path, "%.*s%d%s", (int)(dot - w->maxima_path), w->maxima_path, test + 1, dot));
        VXM_TRY(add_at(list, (vxm_study_output){VXM_MAXIMUM_LIST, test, .inference = kind},
                       vxm_phrase_of("maxima%d", test + 1).text, ".txt", path));
    }
    return VXM_OK;
}

static bool skip(const char **text, const char *start)
{
    const bool found = strncmp(*text, start, strlen(start)) == 0;
    *text += found ? strlen(start) : 0;
    return found;
}

static bool is_map(const char *extension)
{
    return strcmp(extension, ".nii") == 0 || strcmp(extension, ".nii.gz") == 0;
}

/* As tstat1, m2_tstat1, npc_fstat1 or npc. */
static bool skip_test(const char **name)
{
    if (skip(name, "npc") && !skip(name, "_"))
        return true;
    if (skip(name, "m")) {
        *name += strspn(*name, "0123456789");
        skip(name, "_");
    }
    if ((!skip(name, "tstat") && !skip(name, "fstat")) || !strspn(*name, "123456789"))
        return false;
    *name += strspn(*name, "0123456789");
    return true;
}

/* Whether some study would write this after its root and an underscore. */
static bool is_output_name(const char *name)
{
    bool corrected = false;
    if (skip(&name, "glm_"))
        return (skip(&name, "pe") || skip(&name, "cope") || skip(&name, "varcope") || skip(&name, "sigmasqr")) &&
               is_map(name);
    if (skip(&name, "dof"))
        return is_map(name);
    const bool shuffles = skip(&name, "perm_");
    for (int kind = 0; kind < VXM_INFERENCES && !shuffles; kind++) {
        if (!skip(&name, vxm_phrase_of("%s_", vxm_inference_names[kind]).text))
            continue;
        corrected = skip(&name, "corrp_");
        if (!corrected && !skip(&name, "p_"))
            skip(&name, "fdrp_");
        break;
    }
    if (!skip_test(&name))
        return false;
    if (shuffles)
        return strcmp(name, ".txt") == 0;
    return is_map(name) || (corrected && vxm_find_name(name, (const char *const[]){".txt", ".csv", ".png", NULL}) >= 0);
}

static vxm_phrase map_for(const char *file)
{
    skip(&file, "perm_");
    return vxm_phrase_of("%.*s", (int)strcspn(file, "."), file);
}

static bool starts_right(const char *file, const char *start)
{
    if (vxm_ends_with(file, ".txt"))
        return *start && !start[strspn(start, "0123456789+-.einf \n")];
    return vxm_starts_with(start, "\x89PNG") || vxm_starts_with(start, "cluster,voxels,volume_mm3,");
}

/* The old commands leave an earlier study's files, as their originals do. */
vxm_status vxm_list_study_outputs(vxm_analysis *a)
{
    static const vxm_set_naming naming = {VXM_MAP_MARK, is_output_name, map_for, starts_right};
    lister list = {.analysis = a};
    a->set.subjob = &a->subjob;
    a->set.naming = a->options.old_command ? NULL : &naming;
    return a->options.broccoli ? list_as_broccoli(&list) : list_as_randomise(&list);
}

/* The outputs: their names, and whether they may be written. */
#include "ops/stats/permute/permute.h"
#include "workflow/workflow.h"

#include <string.h>

const char *const vxm_inference_names[VXM_INFERENCES] = {"vox", "clustere", "clusterm", "tfce"};

/* ---- Names ---- */

typedef struct lister {
    vxm_analysis *analysis;
    vxm_product **end;
} lister;

/* Its path is the three texts in a row. */
static vxm_status add(lister *list, vxm_product product, const char *start, const char *middle, const char *ending)
{
    VXM_NEW(&list->analysis->owner, *list->end, 1);
    VXM_TRY(vxm_own_text(&list->analysis->owner, &product.path, "%s%s%s", start, middle, ending));
    **list->end = product;
    list->end = &(*list->end)->next;
    return VXM_OK;
}

static vxm_status list_for_inference(lister *list, int test, vxm_inference kind)
{
    const vxm_analysis *a = list->analysis;
    const vxm_permute_options *w = &a->options;
    const bool counted = kind == VXM_BY_VOXEL || kind == VXM_BY_TFCE;
    const struct {
        bool wanted;
        vxm_product_kind kind;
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
                add(list, (vxm_product){all[i].kind, test, 1, .inference = kind}, a->root,
                    vxm_phrase_of("_%s%s_%s", vxm_inference_names[kind], all[i].word, a->named_tests[test].name).text,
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
        VXM_TRY(add(list, (vxm_product){VXM_STATISTIC_MAP, test, .volumes = 1}, a->root,
                    vxm_phrase_of("_%s", name).text, extension));
        for (int kind = 0; kind < VXM_INFERENCES; kind++) {
            if (a->study.tests[test].infers[kind])
                VXM_TRY(list_for_inference(list, test, (vxm_inference)kind));
        }
        if (a->options.save_shuffles)
            VXM_TRY(add(list, (vxm_product){VXM_SHUFFLE_LIST, .test = test}, a->root,
                        vxm_phrase_of("_perm_%s", name).text, ".txt"));
    }
    const char *const words[] = {"_glm_pe", "_glm_cope", "_glm_varcope", "_glm_sigmasqr"};
    const int volumes[] = {a->design.columns, a->contrasts.rows, a->contrasts.rows, 1};
    for (int i = 0; i < VXM_COUNT(words) && a->options.save_fit; i++)
        VXM_TRY(add(list, (vxm_product){VXM_PARAMETER_MAP + i, .volumes = volumes[i]}, a->root, words[i], extension));
    return VXM_OK;
}

static vxm_status list_as_broccoli(lister *list)
{
    vxm_analysis *a = list->analysis;
    const vxm_permute_options *w = &a->options;
    const vxm_test *first = a->study.tests;
    const bool *found = memchr(first->infers, true, sizeof first->infers);
    if (!found || w->f_tests)
        return VXM_FAIL(a->runtime, VXM_ERROR_USAGE,
                        "the option broccoli needs one kind of inference, and takes no f-tests");
    const vxm_inference kind = (vxm_inference)(found - first->infers);
    VXM_TRY(add(list, (vxm_product){VXM_STATISTIC_MAP, .volumes = a->study.test_count}, a->root,
                first->is_f ? "_perm_fvalues" : "_perm_tvalues", w->extension));
    VXM_TRY(add(list, (vxm_product){VXM_CORRECTED_MAP, 0, a->study.test_count, .inference = kind}, a->root,
                "_perm_pvalues", w->extension));
    if (w->shuffles_path)
        VXM_TRY(add(list, (vxm_product){.kind = VXM_SHUFFLE_LIST}, w->shuffles_path, "", ""));
    for (int test = 0; test < a->study.test_count && w->maxima_path; test++) {
        const char *dot = vxm_first_dot(w->maxima_path);
        char *stem;
        VXM_TRY(vxm_own_text(&a->owner, &stem, "%.*s", (int)(dot - w->maxima_path), w->maxima_path));
        VXM_TRY(add(list, (vxm_product){VXM_MAXIMUM_LIST, test, .inference = kind}, stem,
                    vxm_phrase_of("%d", test + 1).text, dot));
    }
    return VXM_OK;
}

const char *vxm_first_dot(const char *path)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    name += *name == '.';
    return name + strcspn(name, ".");
}

/* ---- Places ---- */

static vxm_status check_places(vxm_claims *claims, vxm_analysis *a)
{
    const vxm_permute_options *w = &a->options;
    const char *const tables[] = {w->design, w->contrasts, w->f_tests, w->blocks, w->effective_design, w->shuffle_file};
    for (int i = 0; i < VXM_COUNT(tables); i++) {
        if (tables[i])
            VXM_TRY(vxm_claim(claims, tables[i], NULL));
    }
    for (const vxm_product *product = a->products; product; product = product->next) {
        VXM_TRY(vxm_claim(claims, product->path, product->kind == VXM_SHUFFLE_LIST ? "the shuffles" : "a result"));
        for (int i = a->mask ? -1 : 0; i < a->study.source_count && vxm_path_look(product->path).exists; i++)
            VXM_TRY(vxm_check_not_input(i < 0 ? a->mask : a->study.sources[i], product->path));
    }
    VXM_TRY(vxm_check_claims(claims));
    for (const vxm_product *product = a->products; product; product = product->next) {
        char *folder;
        vxm_disk disk;
        if (vxm_path_look(product->path).folder)
            return VXM_FAIL(a->runtime, VXM_ERROR_USAGE, "%s is a folder. Choose another name for the outputs",
                            product->path);
        VXM_TRY(vxm_check_output(a->runtime, product->path, w->force));
        VXM_TRY(vxm_path_folder(&claims->owner, product->path, &folder));
        VXM_TRY(vxm_disk_of(a->runtime, folder, &disk));
        a->output_bytes += product->kind < VXM_SHUFFLE_LIST ? product->volumes * vxm_info_bytes(&a->grid) + VXM_KIB : 0;
        if (vxm_ends_with(product->path, ".nii") && a->output_bytes > disk.free_bytes)
            return VXM_FAIL(
                a->runtime, VXM_ERROR_SPACE,
                "the outputs need %s or more, but %s has %s free. Free some space, or write to another disk",
                vxm_bytes_text((double)a->output_bytes).text, folder, vxm_bytes_text((double)disk.free_bytes).text);
    }
    return VXM_OK;
}

vxm_status vxm_plan_products(vxm_analysis *a)
{
    lister list = {a, &a->products};
    vxm_claims claims = {.owner.runtime = a->runtime};
    char *lock;
    vxm_file *held;
    VXM_TRY(a->options.broccoli ? list_as_broccoli(&list) : list_as_randomise(&list));
    const vxm_status status = check_places(&claims, a);
    vxm_empty(&claims.owner);
    VXM_TRY(status);
    VXM_TRY(vxm_check_stale_files(a));
    a->study.output = a->products->path;
    VXM_TRY(vxm_own_text(&a->owner, &lock, "%s.lock", a->root));
    VXM_NEW(&a->owner, a->commit, 1);
    a->commit->owner = &a->owner;
    /* The lock shows at once whether the folder can be written in, and keeps a second run out. */
    return a->options.dry_run || a->options.share.mode == VXM_SHARED ? VXM_OK : vxm_file_create(&a->owner, lock, &held);
}

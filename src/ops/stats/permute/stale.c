/* What an earlier study left under the same root, and this one would not replace. A map is known by the mark in its
 * header, which tells study_tfce_tstat1 of the root study from that of the root study_tfce, and from a copy that was
 * converted or unpacked. A table, picture or list is known by the map that it goes with, and by how it starts. */
#include "base/metadata.h"
#include "ops/stats/permute/permute.h"
#include "workflow/workflow.h"

#include <string.h>

typedef enum origin { UNMARKED, THIS_ROOT, OTHER_ROOT } origin;

typedef struct sweep {
    const vxm_analysis *analysis;
    const char *start; /* the root without its folder */
    bool removes;
    int stale, unmarked;
    char first_stale[VXM_PATH_SIZE], first_unmarked[VXM_PATH_SIZE];
} sweep;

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

/* Whether some study would write this after its root and an underscore. */
static bool is_output_name(const char *name)
{
    bool corrected = false;
    if (skip(&name, "glm_"))
        return (skip(&name, "pe") || skip(&name, "cope") || skip(&name, "varcope") || skip(&name, "sigmasqr")) &&
               is_map(name);
    const bool shuffles = skip(&name, "perm_");
    for (int kind = 0; kind < VXM_INFERENCES && !shuffles; kind++) {
        if (!skip(&name, vxm_phrase_of("%s_", vxm_inference_names[kind]).text))
            continue;
        corrected = skip(&name, "corrp_");
        if (!corrected && !skip(&name, "p_"))
            skip(&name, "fdrp_");
        break;
    }
    if ((!skip(&name, "tstat") && !skip(&name, "fstat")) || !strspn(name, "123456789"))
        return false;
    name += strspn(name, "0123456789");
    if (shuffles)
        return strcmp(name, ".txt") == 0;
    return is_map(name) || (corrected && vxm_find_name(name, (const char *const[]){".txt", ".csv", ".png", NULL}) >= 0);
}

/* `name` follows the root's underscore. A file that is no image has no mark. */
static vxm_status read_mark(vxm_owner *owner, const char *path, const char *name, origin *found)
{
    vxm_runtime *runtime = owner->runtime;
    const vxm_notice_callback notice = runtime->notice;
    vxm_reader *reader;
    runtime->notice = NULL;
    const vxm_status status = vxm_reader_open(owner, path, &(vxm_read_options){.workspace_limit = VXM_MIB}, &reader);
    runtime->notice = notice;
    *found = UNMARKED;
    if (status == VXM_ERROR_INPUT || status == VXM_ERROR_USAGE) {
        vxm_clear_error(runtime);
        return VXM_OK;
    }
    VXM_TRY(status);
    const char *mark = vxm_metadata_of(&reader->info)->description;
    if (mark && skip(&mark, VXM_MAP_MARK))
        *found = strcmp(mark, name) == 0 ? THIS_ROOT : OTHER_ROOT;
    return VXM_OK;
}

static vxm_status check_start(vxm_owner *owner, const char *path, origin *found)
{
    char start[32] = "";
    vxm_file *file;
    VXM_TRY(vxm_file_open(owner, path, &file));
    VXM_TRY(vxm_file_read(file, 0, VXM_MIN(file->size, (int64_t)sizeof start - 1), start));
    const char *rest = start;
    const bool ours = vxm_ends_with(path, ".txt") ? *start && !start[strspn(start, "0123456789+-.einf \n")]
                                                  : skip(&rest, "\x89PNG") || skip(&rest, "cluster,voxels,volume_mm3,");
    *found = ours ? THIS_ROOT : UNMARKED;
    return VXM_OK;
}

static vxm_status find_origin(vxm_owner *owner, const char *root, const char *path, origin *found)
{
    const char *name = path + strlen(root) + 1, *extension = strchr(name, '.');
    skip(&name, "perm_");
    const vxm_phrase stem = vxm_phrase_of("%.*s", (int)(extension - name), name);
    if (is_map(extension))
        return read_mark(owner, path, name, found);
    *found = UNMARKED;
    for (int packed = 0; packed < 2 && *found != THIS_ROOT; packed++) {
        char *map;
        VXM_TRY(vxm_own_text(owner, &map, "%s_%s.nii%s", root, stem.text, packed ? ".gz" : ""));
        if (vxm_path_look(map).exists)
            VXM_TRY(read_mark(owner, map, map + strlen(root) + 1, found));
    }
    return *found == THIS_ROOT ? check_start(owner, path, found) : VXM_OK;
}

static vxm_status origin_of(const vxm_analysis *a, const char *path, origin *found)
{
    vxm_owner owner = {.runtime = a->runtime};
    const vxm_status status = find_origin(&owner, a->root, path, found);
    vxm_empty(&owner);
    return status;
}

static bool is_input(const vxm_analysis *a, const char *path)
{
    const vxm_permute_options *w = &a->options;
    const char *const tables[] = {w->design, w->contrasts, w->f_tests, w->blocks, w->effective_design, w->shuffle_file};
    bool found = false;
    for (int i = 0; i < VXM_COUNT(tables); i++)
        found |= tables[i] && vxm_same_file(vxm_path_look(tables[i]).id, vxm_path_look(path).id);
    for (int i = a->mask ? -1 : 0; i < a->study.source_count && !found; i++) {
        found = vxm_check_not_input(i < 0 ? a->mask : a->study.sources[i], path) == VXM_ERROR_USAGE;
        if (found)
            vxm_clear_error(a->runtime);
    }
    return found;
}

static vxm_status visit(void *state, const char *name, bool *stop)
{
    sweep *s = state;
    const vxm_analysis *a = s->analysis;
    char path[VXM_PATH_SIZE] = "";
    origin found;
    *stop = false;
    if (!skip(&name, s->start) || !skip(&name, "_") || !is_output_name(name))
        return VXM_OK;
    vxm_append(path, sizeof path, "%s_%s", a->root, name);
    for (const vxm_product *product = a->products; product; product = product->next) {
        if (strcmp(product->path, path) == 0)
            return VXM_OK;
    }
    if (!vxm_path_look(path).exists || vxm_path_look(path).folder || is_input(a, path))
        return VXM_OK;
    VXM_TRY(origin_of(a, path, &found));
    if (found == OTHER_ROOT)
        return VXM_OK;
    char *first = found == THIS_ROOT ? s->first_stale : s->first_unmarked;
    s->stale += found == THIS_ROOT;
    s->unmarked += found == UNMARKED;
    if (!*first || strcmp(path, first) < 0)
        memcpy(first, path, sizeof path);
    return found == THIS_ROOT && s->removes ? vxm_commit_remove(a->commit, path) : VXM_OK;
}

static vxm_status run_sweep(vxm_analysis *a, sweep *s)
{
    char *folder;
    s->analysis = a;
    s->start = strrchr(a->root, '/') ? strrchr(a->root, '/') + 1 : a->root;
    VXM_TRY(vxm_path_folder(&a->owner, a->root, &folder));
    return a->options.old_command ? VXM_OK : vxm_folder_visit(a->runtime, folder, visit, s);
}

static vxm_phrase others(int count)
{
    return count > 1 ? vxm_phrase_of(" and %d more", count - 1) : (vxm_phrase){""};
}

vxm_status vxm_check_stale_files(vxm_analysis *a)
{
    sweep s = {0};
    origin replaced = THIS_ROOT;
    VXM_TRY(run_sweep(a, &s));
    if (s.stale && !a->options.force)
        return VXM_FAIL(a->runtime, VXM_ERROR_USAGE,
                        "an earlier study left %s%s. Add --force to replace that study, or choose another name for "
                        "the outputs",
                        s.first_stale, others(s.stale).text);
    /* If the earlier study marked its maps, files without a mark are not its own. */
    for (const vxm_product *product = a->products; product && s.unmarked; product = product->next) {
        if (product->kind == VXM_STATISTIC_MAP && replaced != UNMARKED && vxm_path_look(product->path).exists)
            VXM_TRY(origin_of(a, product->path, &replaced));
    }
    if (replaced != UNMARKED)
        return VXM_OK;
    return VXM_FAIL(a->runtime, VXM_ERROR_USAGE,
                    "%s%s would stay beside the new results, and nothing shows whether that is of the study which "
                    "they replace. Move or delete the earlier study's files, or choose another name for the outputs",
                    s.first_unmarked, others(s.unmarked).text);
}

vxm_status vxm_remove_stale_files(vxm_analysis *a)
{
    sweep s = {.removes = true};
    VXM_TRY(a->options.force ? run_sweep(a, &s) : VXM_OK);
    if (s.stale)
        vxm_notify(a->runtime, VXM_NOTE, "removing the earlier study's %s%s", s.first_stale, others(s.stale).text);
    return VXM_OK;
}

/* What an earlier run left under the same root, and this one would not replace. An image is known by the mark in its
 * header, which tells study_tfce_tstat1 of the root study from that of the root study_tfce, and from a copy that was
 * converted or unpacked. A table, picture or list is known by the image that it goes with, and by how it starts. */
#include "api/sets/sets.h"

#include <string.h>

typedef enum origin { UNMARKED, THIS_ROOT, OTHER_ROOT } origin;

typedef struct sweep {
    const vxm_output_file *output;
    const vxm_result_set *set;
    vxm_runtime *runtime;
    const char *start;  /* the root without its folder */
    vxm_commit *commit; /* takes their removal; or NULL */
    int stale, unmarked;
    char first_stale[VXM_PATH_SIZE], first_unmarked[VXM_PATH_SIZE];
} sweep;

/* `name` follows the root's underscore. A file that is no image has no mark. */
static vxm_status read_mark(vxm_owner *owner, const sweep *s, const char *path, const char *name, origin *found)
{
    vxm_runtime *runtime = owner->runtime;
    vxm_reader *reader;
    runtime->quiet++;
    const vxm_status status = vxm_reader_open(owner, path, &(vxm_read_options){.workspace_limit = VXM_MIB}, &reader);
    runtime->quiet--;
    *found = UNMARKED;
    if (status == VXM_ERROR_INPUT || status == VXM_ERROR_USAGE) {
        vxm_clear_error(runtime);
        return VXM_OK;
    }
    VXM_TRY(status);
    const char *mark = vxm_metadata_of(&reader->info)->description;
    if (mark && vxm_starts_with(mark, s->set->naming->mark))
        *found = strcmp(mark + strlen(s->set->naming->mark), name) == 0 ? THIS_ROOT : OTHER_ROOT;
    return VXM_OK;
}

static vxm_status check_start(vxm_owner *owner, const sweep *s, const char *path, origin *found)
{
    char start[32] = "";
    vxm_file *file;
    VXM_TRY(vxm_file_open(owner, path, &file));
    VXM_TRY(vxm_file_read(file, 0, VXM_MIN(file->size, (int64_t)sizeof start - 1), start));
    *found = s->set->naming->starts_right(path, start) ? THIS_ROOT : UNMARKED;
    return VXM_OK;
}

static vxm_status find_origin(vxm_owner *owner, const sweep *s, const char *path, origin *found)
{
    const char *root = s->output->path, *name = path + strlen(root) + 1;
    const vxm_phrase stem = s->set->naming->image_for(name);
    if (vxm_ends_with(name, ".nii") || vxm_ends_with(name, ".nii.gz"))
        return read_mark(owner, s, path, name, found);
    *found = UNMARKED;
    for (int packed = 0; packed < 2 && *found != THIS_ROOT; packed++) {
        char *map;
        VXM_TRY(vxm_own_text(owner, &map, "%s_%s.nii%s", root, stem.text, packed ? ".gz" : ""));
        if (vxm_path_look(map).exists)
            VXM_TRY(read_mark(owner, s, map, map + strlen(root) + 1, found));
    }
    return *found == THIS_ROOT ? check_start(owner, s, path, found) : VXM_OK;
}

static vxm_status origin_of(const sweep *s, const char *path, origin *found)
{
    vxm_owner owner = {.runtime = s->runtime};
    const vxm_status status = find_origin(&owner, s, path, found);
    vxm_empty(&owner);
    return status;
}

static bool is_input(const sweep *s, const char *path)
{
    const bool found = vxm_check_not_input(s->output->node, path) == VXM_ERROR_USAGE;
    if (found)
        vxm_clear_error(s->runtime);
    return found;
}

static vxm_status visit(void *state, const char *name, bool *stop)
{
    sweep *s = state;
    const size_t length = strlen(s->start);
    char path[VXM_PATH_SIZE] = "";
    origin found;
    *stop = false;
    vxm_append(path, sizeof path, "%.*s", (int)length, name);
    if (!vxm_same_name(path, s->start) || name[length] != '_' || !s->set->naming->is_file_name(name + length + 1))
        return VXM_OK;
    *path = '\0';
    vxm_append(path, sizeof path, "%s%s", s->output->path, name + length);
    for (int i = 0; i < s->set->count; i++) {
        if (strcmp(s->set->members[i].path, path) == 0)
            return VXM_OK;
    }
    if (!vxm_path_look(path).exists || vxm_path_look(path).folder || is_input(s, path))
        return VXM_OK;
    VXM_TRY(origin_of(s, path, &found));
    if (found == OTHER_ROOT)
        return VXM_OK;
    char *first = found == THIS_ROOT ? s->first_stale : s->first_unmarked;
    s->stale += found == THIS_ROOT;
    s->unmarked += found == UNMARKED;
    if (!*first || strcmp(path, first) < 0)
        memcpy(first, path, sizeof path);
    return found == THIS_ROOT && s->commit ? vxm_commit_remove(s->commit, path) : VXM_OK;
}

static vxm_status run_sweep(vxm_owner *owner, const vxm_output_file *output, sweep *s)
{
    const char *root = output->path;
    char *folder;
    s->output = output;
    s->set = output->node->graph->results;
    s->runtime = owner->runtime;
    s->start = vxm_path_name(root);
    VXM_TRY(vxm_path_folder(owner, root, &folder));
    return s->set->naming ? vxm_folder_visit(s->runtime, folder, visit, s) : VXM_OK;
}

static vxm_phrase others(int count)
{
    return count > 1 ? vxm_phrase_of(" and %d more", count - 1) : (vxm_phrase){""};
}

vxm_status vxm_check_stale_files(vxm_owner *owner, const vxm_output_file *output)
{
    sweep s = {0};
    origin replaced = THIS_ROOT;
    VXM_TRY(run_sweep(owner, output, &s));
    if (s.stale && !output->options.force)
        return VXM_FAIL(s.runtime, VXM_ERROR_USAGE,
                        "an earlier study left %s%s. Add --force to replace that study, or choose another name for "
                        "the outputs",
                        s.first_stale, others(s.stale).text);
    /* If the earlier study marked its maps, files without a mark are not its own. */
    for (const vxm_member *member = s.set->members; s.unmarked && member < s.set->members + s.set->count; member++) {
        if (member->bytes && replaced != UNMARKED && vxm_path_look(member->path).exists)
            VXM_TRY(origin_of(&s, member->path, &replaced));
    }
    if (replaced != UNMARKED)
        return VXM_OK;
    return VXM_FAIL(s.runtime, VXM_ERROR_USAGE,
                    "%s%s would stay beside the new results, and nothing shows whether that is of the study which "
                    "they replace. Move or delete the earlier study's files, or choose another name for the outputs",
                    s.first_unmarked, others(s.unmarked).text);
}

vxm_status vxm_remove_stale_files(vxm_commit *commit, const vxm_output_file *output)
{
    sweep s = {.commit = commit};
    VXM_TRY(output->options.force ? run_sweep(commit->owner, output, &s) : VXM_OK);
    if (s.stale)
        vxm_notify(s.runtime, VXM_NOTE, "removing the earlier study's %s%s", s.first_stale, others(s.stale).text);
    return VXM_OK;
}

/* The names and the inheritance of BIDS. */
#include "cli/compat/bids_layout.h"

#include <stdlib.h>
#include <string.h>

typedef struct folder_search {
    const char *folder, *start, *end;
    cli_paths *paths;
} folder_search;

static vxm_status note_name(void *state, const char *name, bool *stop) /* NOLINT(readability-non-const-parameter) */
{
    const folder_search *search = state;
    (void)stop;
    if (*name == '.' || !vxm_starts_with(name, search->start) || !vxm_ends_with(name, search->end))
        return VXM_OK;
    return cli_add_paths(search->paths, cli_format(search->paths->call, "%s/%s", search->folder, name), false);
}

/* run-2 comes before run-10. */
static int shorter_first(const void *a, const void *b)
{
    const char *one = *(const char *const *)a, *other = *(const char *const *)b;
    return strlen(one) == strlen(other) ? strcmp(one, other) : strlen(one) < strlen(other) ? -1 : 1;
}

vxm_status cli_list_folder(cli_old_call *old, const char *folder, const char *start, const char *end, cli_paths *paths)
{
    const int before = paths->count;
    paths->call = old->call;
    if (vxm_path_look(folder).folder)
        VXM_TRY(vxm_folder_visit(old->runtime, folder, note_name, &(folder_search){folder, start, end, paths}));
    if (paths->count > before)
        qsort(paths->of + before, (size_t)(paths->count - before), sizeof *paths->of, shorter_first);
    return VXM_OK;
}

vxm_status cli_list_images(cli_old_call *old, const char *subject, const char *kind, const char *suffix,
                           cli_paths *paths)
{
    cli_paths sessions = {0};
    VXM_TRY(cli_list_folder(old, subject, "ses-", "", &sessions));
    for (int i = 0; i < 2 * (sessions.count + 1); i++)
        VXM_TRY(cli_list_folder(old, cli_format(old->call, "%s/%s", i < 2 ? subject : sessions.of[i / 2 - 1], kind),
                                "sub-", vxm_phrase_of("%s.nii%s", suffix, i % 2 ? ".gz" : "").text, paths));
    return VXM_OK;
}

/* Returns the length of the entity at `next`, which is 0 at the suffix. */
static size_t entity_length(const char *next)
{
    return strchr(next, '_') ? strcspn(next, "_") : 0;
}

vxm_phrase cli_entity(const char *path, const char *key)
{
    const vxm_phrase start = vxm_phrase_of("%s-", key);
    for (const char *next = vxm_path_name(path); entity_length(next); next += entity_length(next) + 1) {
        if (vxm_starts_with(next, start.text))
            return vxm_phrase_of("%.*s", (int)(entity_length(next) - strlen(start.text)), next + strlen(start.text));
    }
    return (vxm_phrase){{0}};
}

vxm_phrase cli_entities_but(const char *path, const char *key)
{
    vxm_phrase rest = {{0}};
    for (const char *next = vxm_path_name(path); entity_length(next); next += entity_length(next) + 1) {
        if (!vxm_starts_with(next, vxm_phrase_of("%s-", key).text))
            vxm_append(rest.text, sizeof rest.text, "%s%.*s", *rest.text ? "_" : "", (int)entity_length(next), next);
    }
    return rest;
}

static bool applies(const char *path, const char *image)
{
    const vxm_phrase all = vxm_phrase_of("_%s", vxm_path_name(image));
    for (const char *next = vxm_path_name(path); entity_length(next); next += entity_length(next) + 1) {
        if (!strstr(all.text, vxm_phrase_of("_%.*s_", (int)entity_length(next), next).text))
            return false;
    }
    return true;
}

vxm_status cli_list_inherited(cli_old_call *old, const char *root, const char *image, const char *end, cli_paths *paths)
{
    char *folder = cli_format(old->call, "%s", image);
    paths->call = old->call;
    while (strlen(folder) > strlen(root)) {
        cli_paths all = {0};
        *strrchr(folder, '/') = '\0';
        VXM_TRY(cli_list_folder(old, folder, "", end, &all));
        for (int i = all.count - 1; i >= 0; i--)
            VXM_TRY(applies(all.of[i], image) ? cli_add_paths(paths, all.of[i], false) : VXM_OK);
    }
    return VXM_OK;
}

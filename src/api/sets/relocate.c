/* Finding a shared study's inputs again after folders have moved. This only proposes a path: the journal then refuses a
 * file that is not the one that the study began with. */
#include "api/sets/relocate.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

#define NOTE_KIND "paths"

vxm_status vxm_note_paths(const vxm_journal *journal, const vxm_journal *paths)
{
    int64_t size = 0;
    char *text, *note;
    for (int i = 0; i < paths->count; i++)
        size += (int64_t)strlen(paths->job[i]) + 1;
    VXM_NEW(journal->owner, text, size);
    char *end = text;
    for (int i = 0; i < paths->count; end += strlen(end) + 1, i++)
        memcpy(end, paths->job[i], strlen(paths->job[i]) + 1);
    VXM_TRY(vxm_journal_note(journal->owner, journal, journal->share.part, NOTE_KIND, &note));
    return vxm_file_save(journal->owner->runtime, note, text, size);
}

typedef struct search {
    const char *identity;
    char best[VXM_PATH_SIZE]; /* the first path that exists, or the one that is `certain` */
    bool certain;             /* it has the size and date in the identity */
} search;

/* A path may end in a colon and the name of a dataset. */
static void consider(search *s, const char *folder, int length, const char *rest)
{
    char path[VXM_PATH_SIZE] = "", file[VXM_PATH_SIZE];
    if (s->certain)
        return;
    vxm_append(path, sizeof path, "%.*s%s", length, folder, rest);
    memcpy(file, path, sizeof file);
    vxm_path_facts facts = vxm_path_look(file);
    while (!facts.exists && vxm_path_colon(file)) {
        *strrchr(file, ':') = '\0';
        facts = vxm_path_look(file);
    }
    s->certain = facts.exists && !facts.folder && strstr(s->identity, vxm_phrase_of("%016" PRIx64, facts.stamp).text);
    if (s->certain || (facts.exists && !*s->best))
        memcpy(s->best, path, sizeof path);
}

/* Each ending of the old path, the longest first, below each folder that holds `place`. */
static void consider_around(search *s, const char *place, const char *old)
{
    for (const char *rest = old; rest; rest = strpbrk(rest + 1, VXM_SEPARATORS)) {
        for (int length = (int)strlen(place); length > 0; length--) {
            if (place[length] == '/')
                consider(s, place, length, rest);
        }
    }
}

static vxm_status read_note(vxm_owner *passing, vxm_relocation *r, int part)
{
    char *folder, *path;
    vxm_file *file;
    VXM_TRY(vxm_folder_place(passing, r->journal->path, VXM_SHARED, &folder));
    VXM_TRY(vxm_own_text(passing, &path, "%s/" VXM_NOTES_NAME "/%d." NOTE_KIND, folder, part));
    if (vxm_path_is_absent(path))
        return VXM_OK;
    VXM_TRY(vxm_file_open(passing, path, &file));
    vxm_empty(&r->owner);
    VXM_NEW(&r->owner, r->note, file->size + 3); /* however it ends, an empty name follows */
    return vxm_file_read(file, 0, file->size, r->note);
}

static void consider_noted(search *s, const char *note, const char *role)
{
    for (const char *name = note; name && *name;) {
        const char *path = name + strlen(name) + 1;
        if (strcmp(name, role) == 0)
            consider(s, "", 0, path);
        name = path + strlen(path) + 1;
    }
}

vxm_status vxm_relocate(vxm_relocation *r, const char *role, const char *identity, const char **path)
{
    vxm_owner *owner = r->journal->owner;
    search s = {.identity = identity ? identity : ""};
    if (!r->root) {
        VXM_TRY(vxm_path_absolute(owner, r->journal->path, &r->root));
        VXM_TRY(vxm_path_absolute(owner, "any-name", &r->here));
    }
    consider(&s, "", 0, *path);
    consider_noted(&s, r->note, role);
    consider_around(&s, r->root, *path);
    consider_around(&s, r->here, *path);
    for (int part = r->journal->share.parts - 1; part >= 0 && !*s.best; part--) {
        vxm_owner passing = {.runtime = owner->runtime};
        const vxm_status status = read_note(&passing, r, part);
        vxm_empty(&passing);
        VXM_TRY(status);
        consider_noted(&s, r->note, role);
    }
    return *s.best ? vxm_own_text(owner, (char **)path, "%s", s.best) : VXM_OK;
}

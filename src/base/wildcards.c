/* Expanding * and ? as a shell does, for the command. */
#include "base/system.h"
#include "base/terminal.h"

#include <string.h>

typedef struct search {
    char path[VXM_PATH_SIZE]; /* so far */
    const char *rest;         /* of the pattern */
    void (*found)(void *state, const char *path);
    void *state;
} search;

static const char *past_letter(const char *utf8)
{
    while ((*++utf8 & 0xC0) == 0x80)
        continue;
    return utf8;
}

static bool matches(const char *pattern, const char *name)
{
    const char *after_star = NULL, *star_end = NULL;
    while (*pattern || *name) {
        if (*pattern == '*') {
            after_star = ++pattern;
            star_end = name;
        } else if (*name && (*pattern == '?' || *pattern == *name)) {
            name = *pattern++ == '?' ? past_letter(name) : name + 1;
        } else if (after_star && *star_end) {
            pattern = after_star;
            name = star_end = past_letter(star_end);
        } else {
            return false;
        }
    }
    return true;
}

static void descend(search *job);

/* Hidden names include the "._" files that macOS leaves beside each image. */
static bool try_name(void *state, const char *name) // NOLINT(misc-no-recursion)
{
    search inner = *(const search *)state;
    const int length = (int)strcspn(inner.rest, VXM_SEPARATORS);
    char pattern[VXM_PATH_SIZE] = "", folded[VXM_PATH_SIZE] = "";
    vxm_append(pattern, sizeof pattern, "%.*s", length, inner.rest);
    vxm_append(folded, sizeof folded, "%s", name);
    vxm_path_fold(pattern);
    vxm_path_fold(folded);
    if ((*name != '.' || *pattern == '.') && matches(pattern, folded)) {
        vxm_append(inner.path, sizeof inner.path, "%s", name);
        inner.rest += length;
        descend(&inner);
    }
    return true;
}

static const char *first_wildcard(const char *pattern)
{
    return strpbrk(pattern + vxm_path_root_length(pattern), "*?");
}

static void descend(search *job) // NOLINT(misc-no-recursion)
{
    const char *wild = *job->path ? strpbrk(job->rest, "*?") : first_wildcard(job->rest);
    const char *name = wild ? wild : job->rest + strlen(job->rest);
    const char *start = job->rest + (*job->path ? 0 : vxm_path_root_length(job->rest));
    while (wild && name > start && !vxm_is_separator(name[-1]))
        name--;
    vxm_append(job->path, sizeof job->path, "%.*s", (int)(name - job->rest), job->rest);
    job->rest = name;
    if (wild)
        vxm_sys_list(*job->path ? job->path : ".", try_name, job);
    else if (vxm_path_look(job->path).exists)
        job->found(job->state, job->path);
}

bool vxm_expand_wildcards(const char *word, void (*found)(void *state, const char *path), void *state)
{
    const bool is_series = strstr(word, "{z}") || strstr(word, "{c}") || strstr(word, "{t}");
    if (!first_wildcard(word) || is_series || vxm_path_exists(word))
        return false;
    descend(&(search){.rest = word, .found = found, .state = state});
    return true;
}

bool vxm_path_exists(const char *path)
{
    return vxm_path_look(path).exists;
}

/* Finding, before any work, outputs that would overwrite an input or each other. */
#include "io/claims.h"

#include "base/path.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

typedef struct vxm_claim {
    char *real, *path;
    char *writer; /* or NULL */
    int order;
    struct vxm_claim *previous;
} claim;

/* The part that exists is resolved, and the rest loses its "./" and spare slashes. */
static vxm_status find_real_path(vxm_owner *owner, const char *path, char **real)
{
    char *whole, *known, *resolved;
    VXM_TRY(vxm_path_absolute(owner, path, &whole));
    VXM_TRY(vxm_own_text(owner, &known, "%s", whole));
    while (!vxm_path_look(known).exists && strlen(known) > vxm_path_root_length(known)) {
        known[vxm_path_name(known) - known] = '\0';
        vxm_path_trim(known);
    }
    VXM_TRY(vxm_path_resolve(owner, known, &resolved));
    const char *part = whole + strlen(known);
    const size_t size = strlen(resolved) + strlen(part) + 2;
    VXM_NEW(owner, *real, (int64_t)size);
    vxm_append(*real, size, "%s", resolved);
    for (part += strspn(part, "/"); *part; part += strspn(part, "/")) {
        const int length = (int)strcspn(part, "/");
        if (length != 1 || *part != '.')
            vxm_append(*real, size, "%s%.*s", vxm_ends_with(*real, "/") ? "" : "/", length, part);
        part += length;
    }
    vxm_path_fold(*real);
    return VXM_OK;
}

vxm_status vxm_claim(vxm_claims *claims, const char *path, const char *writer)
{
    claim *made;
    VXM_NEW(&claims->owner, made, 1);
    *made = (claim){.order = claims->count, .previous = claims->last};
    VXM_TRY(find_real_path(&claims->owner, path, &made->real));
    VXM_TRY(vxm_own_text(&claims->owner, &made->path, "%s", path));
    if (writer)
        VXM_TRY(vxm_own_text(&claims->owner, &made->writer, "%s", writer));
    claims->last = made;
    claims->count++;
    return VXM_OK;
}

/* Among claims on one path, those that write come last. */
static int compare_claims(const void *first, const void *second)
{
    const claim *a = first, *b = second;
    const int by_path = strcmp(a->real, b->real);
    return by_path ? by_path : !a->writer != !b->writer ? !b->writer - !a->writer : a->order - b->order;
}

static int compare_paths(const void *path, const void *one)
{
    return strcmp(path, ((const claim *)one)->real);
}

/* A folder that is an output is replaced with all that lies in it. */
static vxm_status check_not_nested(vxm_claims *claims, const claim *sorted, const claim *inner)
{
    char folder[VXM_PATH_SIZE] = "";
    vxm_append(folder, sizeof folder, "%s", inner->real);
    for (char *slash = strrchr(folder, '/'); slash; slash = strrchr(folder, '/')) {
        *slash = '\0';
        const claim *outer = bsearch(folder, sorted, (size_t)claims->count, sizeof *sorted, compare_paths);
        if (outer && outer->writer)
            return VXM_FAIL(claims->owner.runtime, VXM_ERROR_USAGE,
                            "%s lies inside the output %s, and would be lost with it. Choose another place for one",
                            inner->path, outer->path);
    }
    return VXM_OK;
}

vxm_status vxm_check_claims(vxm_claims *claims)
{
    claim *sorted;
    VXM_NEW(&claims->owner, sorted, claims->count);
    for (const claim *one = claims->last; one; one = one->previous)
        sorted[one->order] = *one;
    qsort(sorted, (size_t)claims->count, sizeof *sorted, compare_claims);
    for (int i = 1; i < claims->count; i++) {
        const claim *earlier = &sorted[i - 1], *later = &sorted[i];
        if (!later->writer || strcmp(earlier->real, later->real) != 0)
            continue;
        if (!earlier->writer)
            return VXM_FAIL(claims->owner.runtime, VXM_ERROR_USAGE,
                            "%s is both an input and the output. Choose another name for the output", later->path);
        return VXM_FAIL(claims->owner.runtime, VXM_ERROR_USAGE,
                        "%s and %s would both be written to %s. Give each a name of its own", earlier->writer,
                        later->writer, later->path);
    }
    for (int i = 0; i < claims->count; i++) {
        if (sorted[i].writer)
            VXM_TRY(check_not_nested(claims, sorted, &sorted[i]));
    }
    return VXM_OK;
}

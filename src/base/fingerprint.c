/* Choosing files and blocks, and summing them. */
#include "base/fingerprint.h"

#include "base/box.h"
#include "base/checksum.h"
#include "base/random.h"
#include "base/text.h"

#include <string.h>

enum { BLOCK_BYTES = 32 << 10 };

static vxm_status consider(vxm_fingerprint *files, const char *path, const char *name)
{
    char folded[VXM_PATH_SIZE] = "";
    vxm_append(folded, sizeof folded, "%s", name);
    vxm_path_fold(folded);
    const uint64_t hash = vxm_scramble(vxm_crc64(0, folded, (int64_t)strlen(folded)));
    int place = files->count;
    if (place == VXM_FINGERPRINTED_FILES) {
        place = 0;
        for (int i = 1; i < files->count; i++)
            place = files->hashes[i] > files->hashes[place] ? i : place;
        if (hash >= files->hashes[place])
            return VXM_OK;
    }
    VXM_TRY(vxm_own_text(files->owner, &files->paths[place], "%s", path));
    files->hashes[place] = hash;
    files->count = VXM_MAX(files->count, place + 1);
    return VXM_OK;
}

typedef struct below {
    vxm_fingerprint *files;
    size_t folder_length;
} below;

static vxm_status consider_below(void *state, const char *path, const vxm_path_facts *facts)
{
    const below *job = state;
    return facts->size > 0 ? consider(job->files, path, path + job->folder_length) : VXM_OK;
}

vxm_status vxm_fingerprint_add(vxm_fingerprint *files, const char *path)
{
    const vxm_path_facts facts = vxm_path_look(path);
    if (facts.folder)
        return vxm_folder_walk(files->owner->runtime, path, consider_below, &(below){files, strlen(path)});
    return facts.exists ? consider(files, path, vxm_path_name(path)) : VXM_OK;
}

static vxm_status sum_file(vxm_owner *owner, const char *path, int64_t bytes, uint64_t *sum)
{
    char block[BLOCK_BYTES];
    vxm_file *file;
    VXM_TRY(vxm_file_open(owner, path, &file));
    const int64_t all = vxm_divide_up(file->size, BLOCK_BYTES), taken = VXM_MIN(VXM_MAX(bytes / BLOCK_BYTES, 2), all);
    for (int64_t i = 0; i < taken; i++) {
        const int64_t first = i * (all - 1) / VXM_MAX(taken - 1, 1) * BLOCK_BYTES;
        const int64_t count = VXM_MIN(file->size - first, BLOCK_BYTES);
        VXM_TRY(vxm_file_read(file, first, count, block));
        *sum = vxm_crc64(*sum, block, count);
    }
    return VXM_OK;
}

vxm_status vxm_fingerprint_take(const vxm_fingerprint *files, int64_t bytes, uint64_t *sum)
{
    *sum = 0;
    for (int i = 0; i < files->count; i++) {
        vxm_owner owner = {.runtime = files->owner->runtime};
        uint64_t own = files->hashes[i];
        const vxm_status status = sum_file(&owner, files->paths[i], bytes / files->count, &own);
        vxm_empty(&owner);
        VXM_TRY(status);
        *sum += vxm_scramble(own);
    }
    return VXM_OK;
}

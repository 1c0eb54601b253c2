/* The files of checkpoints: what the subjob puts, and then a CRC-32 of that. */
#include "engine/graph/checkpoint.h"

#include "base/checksum.h"
#include "engine/engine.h"

#include <math.h>

#define NOTE "tally"        /* their name in the journal's folder */
#define LEAST_INTERVAL 0.25 /* seconds */
#define WORK_TO_SAVING 50   /* the least ratio of their times */

vxm_status vxm_checkpoint_put(vxm_checkpoint_file *file, const void *data, int64_t bytes)
{
    file->sum = vxm_crc32(file->sum, data, bytes);
    file->at += bytes;
    return vxm_file_write(file->file, file->at - bytes, bytes, data);
}

vxm_status vxm_checkpoint_get(vxm_checkpoint_file *file, void *data, int64_t bytes)
{
    file->damaged |= file->at + bytes > file->file->size;
    if (file->damaged)
        return VXM_OK;
    VXM_TRY(vxm_file_read(file->file, file->at, bytes, data));
    file->sum = vxm_crc32(file->sum, data, bytes);
    file->at += bytes;
    return VXM_OK;
}

vxm_status vxm_checkpoint_verify(vxm_checkpoint_file *file)
{
    const uint32_t sum = file->sum;
    uint32_t stored = 0;
    VXM_TRY(vxm_checkpoint_get(file, &stored, sizeof stored));
    file->damaged |= stored != sum;
    return VXM_OK;
}

vxm_status vxm_begin_checkpoints(vxm_checkpoints *checkpoints)
{
    const vxm_share share = checkpoints->journal->share;
    VXM_TRY(checkpoints->open(checkpoints));
    checkpoints->next_save = vxm_os_seconds() + LEAST_INTERVAL;
    if (checkpoints->joining)
        return vxm_journal_check_done(checkpoints->journal);
    return share.mode == VXM_SHARED ? vxm_engine_spread(checkpoints->engine, share.part) : VXM_OK;
}

static vxm_status load(vxm_owner *owner, const vxm_journal *journal, int part, vxm_checkpoint_user read, void *state)
{
    vxm_checkpoint_file file = {0};
    char *path;
    VXM_TRY(vxm_journal_note(owner, journal, part, NOTE, &path));
    if (vxm_path_is_absent(path))
        return VXM_OK;
    VXM_TRY(vxm_file_open(owner, path, &file.file));
    return read(state, &file);
}

vxm_status vxm_load_checkpoint(const vxm_checkpoints *checkpoints, int part, vxm_checkpoint_user read, void *state)
{
    vxm_owner owner = {.runtime = &checkpoints->engine->runtime};
    const vxm_status status = load(&owner, checkpoints->journal, part, read, state);
    vxm_empty(&owner);
    return status;
}

static vxm_status write_file(vxm_owner *owner, const vxm_journal *journal, vxm_checkpoint_user write, void *state)
{
    vxm_checkpoint_file file = {0};
    char *path;
    VXM_TRY(vxm_journal_note(owner, journal, journal->share.part, NOTE, &path));
    VXM_TRY(vxm_file_create(owner, path, &file.file));
    VXM_TRY(write(state, &file));
    VXM_TRY(vxm_checkpoint_put(&file, &(uint32_t){file.sum}, sizeof file.sum));
    vxm_journal_hold(journal);
    return vxm_file_commit(file.file);
}

static vxm_status save(vxm_checkpoints *checkpoints, vxm_checkpoint_user write, void *state)
{
    const double start = vxm_os_seconds();
    vxm_owner owner = {.runtime = &checkpoints->engine->runtime};
    const vxm_status status = write_file(&owner, checkpoints->journal, write, state);
    vxm_empty(&owner);
    checkpoints->next_save = vxm_os_seconds() + fmax(LEAST_INTERVAL, WORK_TO_SAVING * (vxm_os_seconds() - start));
    return status;
}

vxm_status vxm_offer_checkpoint(vxm_checkpoints *checkpoints, vxm_checkpoint_user write, void *state)
{
    return checkpoints->joining || vxm_os_seconds() < checkpoints->next_save ? VXM_OK : save(checkpoints, write, state);
}

vxm_status vxm_end_checkpoints(vxm_checkpoints *checkpoints, vxm_checkpoint_user write, void *state)
{
    if (checkpoints->joining || !vxm_journal_lasts(checkpoints->journal))
        return VXM_OK;
    VXM_TRY(save(checkpoints, write, state));
    return vxm_journal_mark_done(checkpoints->journal);
}

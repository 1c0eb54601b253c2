/* Entries are padded to 16 bytes, so that their data can be used where they are read. */
#include "engine/share/contributions.h"

#include "base/box.h"
#include "base/checksum.h"
#include "base/commit.h"

#include <stddef.h>
#include <string.h>

enum { ALIGNMENT = 16 };
_Static_assert(sizeof(vxm_contribution) == ALIGNMENT, "data follow it");

static int64_t entries_at(int64_t frames)
{
    return (int64_t)sizeof(vxm_pass_note) + frames * (int64_t)sizeof(int64_t);
}

static uint32_t sum_of_note(const vxm_pass_note *note, const int64_t *rows)
{
    return vxm_crc32(vxm_crc32(0, note, offsetof(vxm_pass_note, sum)), rows, note->frames * (int64_t)sizeof *rows);
}

vxm_status vxm_contributions_path(vxm_owner *owner, const char *folder, int pass, int part, char **path)
{
    return vxm_own_text(owner, path, "%s/%d.pass%d.done", folder, part, pass);
}

static void destroy_lock(void *lock)
{
    vxm_mutex_destroy(lock);
}

vxm_status vxm_create_contributions(vxm_owner *owner, const char *path, int64_t frames, vxm_contributions **made)
{
    VXM_NEW(owner, *made, 1);
    VXM_NEW(owner, (*made)->rows, frames);
    (*made)->note.frames = frames;
    vxm_mutex_init(&(*made)->lock);
    VXM_TRY(vxm_defer(owner, destroy_lock, &(*made)->lock));
    return vxm_file_create(owner, path, &(*made)->file);
}

static vxm_status flush(vxm_contributions *all)
{
    VXM_TRY(vxm_file_write(all->file, entries_at(all->note.frames) + all->note.entry_bytes, all->held, all->buffer));
    all->note.entry_sum = vxm_crc32(all->note.entry_sum, all->buffer, all->held);
    all->note.entry_bytes += all->held;
    all->held = 0;
    return VXM_OK;
}

static vxm_status put(vxm_contributions *all, const char *data, int64_t bytes)
{
    for (int64_t count; bytes > 0; bytes -= count, data += count) {
        VXM_TRY(all->held == VXM_CONTRIBUTION_BUFFER ? flush(all) : VXM_OK);
        count = VXM_MIN(bytes, VXM_CONTRIBUTION_BUFFER - all->held);
        memcpy(all->buffer + all->held, data, (size_t)count);
        all->held += count;
    }
    for (; all->held % ALIGNMENT; all->held++)
        all->buffer[all->held] = 0;
    return VXM_OK;
}

vxm_status vxm_add_contribution(vxm_contributions *all, vxm_contribution entry, const void *data)
{
    vxm_lock(&all->lock);
    all->rows[VXM_MIN(entry.frame, all->note.frames - 1)]++;
    vxm_status status = put(all, (const char *)&entry, sizeof entry);
    if (status == VXM_OK)
        status = put(all, data, entry.bytes);
    vxm_unlock(&all->lock);
    return status;
}

void vxm_restart_contributions(vxm_contributions *all)
{
    all->note = (vxm_pass_note){.frames = all->note.frames};
    all->held = 0;
    memset(all->rows, 0, (size_t)all->note.frames * sizeof *all->rows);
}

vxm_status vxm_finish_contributions(vxm_contributions *all)
{
    VXM_TRY(flush(all));
    all->note.sum = sum_of_note(&all->note, all->rows);
    VXM_TRY(vxm_file_write(all->file, 0, sizeof all->note, &all->note));
    VXM_TRY(vxm_file_write(all->file, sizeof all->note, all->note.frames * (int64_t)sizeof *all->rows, all->rows));
    return vxm_file_commit(all->file);
}

static vxm_status refuse_damaged(const vxm_file *file)
{
    return VXM_FAIL(file->runtime, VXM_ERROR_INPUT, "%s is damaged. Delete the folder of parts to start over",
                    file->path);
}

vxm_status vxm_read_pass_note(const vxm_file *file, int64_t frames, vxm_pass_note *note, int64_t *rows)
{
    if (file->size < entries_at(frames))
        return refuse_damaged(file);
    VXM_TRY(vxm_file_read(file, 0, sizeof *note, note));
    VXM_TRY(vxm_file_read(file, sizeof *note, frames * (int64_t)sizeof *rows, rows));
    return note->frames == frames && note->entry_bytes <= file->size - entries_at(frames) &&
                   note->sum == sum_of_note(note, rows)
               ? VXM_OK
               : refuse_damaged(file);
}

static vxm_status check_entries(const vxm_file *file, const vxm_pass_note *note, char *buffer)
{
    uint32_t sum = 0;
    for (int64_t at = 0, count; at < note->entry_bytes; at += count) {
        count = VXM_MIN(note->entry_bytes - at, VXM_CONTRIBUTION_BUFFER);
        VXM_TRY(vxm_file_read(file, entries_at(note->frames) + at, count, buffer));
        sum = vxm_crc32(sum, buffer, count);
    }
    return sum == note->entry_sum ? VXM_OK : refuse_damaged(file);
}

vxm_status vxm_read_contributions(vxm_owner *owner, const vxm_file *file, int64_t frames, int64_t last_frame,
                                  int64_t *done, vxm_contribution_taker take, void *state)
{
    vxm_pass_note note;
    int64_t *rows, room = VXM_CONTRIBUTION_BUFFER;
    char *buffer;
    VXM_NEW(owner, rows, frames);
    VXM_NEW(owner, buffer, room);
    VXM_TRY(vxm_read_pass_note(file, frames, &note, rows));
    VXM_TRY(*done ? VXM_OK : check_entries(file, &note, buffer));
    while (*done < note.entry_bytes) {
        const int64_t count = VXM_MIN(note.entry_bytes - *done, room);
        int64_t bytes = 0;
        VXM_TRY(vxm_repeat_progress(owner->runtime));
        VXM_TRY(vxm_file_read(file, entries_at(frames) + *done, count, buffer));
        for (int64_t at = 0; at < count; at += bytes, *done += bytes) {
            const vxm_contribution *entry = (const vxm_contribution *)(buffer + at);
            bytes = ALIGNMENT + vxm_round_up(entry->bytes, ALIGNMENT);
            if (entry->frame > last_frame)
                return VXM_OK;
            if (at + bytes > count)
                break;
            VXM_TRY(take(state, entry, entry + 1));
        }
        if (bytes > room)
            VXM_NEW(owner, buffer, room = bytes);
    }
    return VXM_OK;
}

/* A run and its disks: where scratch goes, whether all fits, and starting the outputs. */
#include "base/os.h"
#include "engine/exec/run.h"

const char *vxm_folder_of_target(const vxm_target *target)
{
    return target->csv ? target->csv->folder : vxm_writer_of(target) ? vxm_writer_of(target)->folder : target->folder;
}

static vxm_status look_at_scratch(vxm_run *run, const char *folder)
{
    VXM_TRY(vxm_own_text(&run->owner, &run->scratch_folder, "%s", folder));
    return vxm_disk_of(run->runtime, folder, &run->scratch_disk);
}

/* The user's folder; else the first that is not in memory of $TMPDIR, the output's, and the system's. */
vxm_status vxm_choose_scratch_folder(vxm_run *run)
{
    const char *temporary = vxm_os_variable("TMPDIR");
    if (*run->engine->settings.scratch)
        return look_at_scratch(run, run->engine->settings.scratch);
    if (temporary && look_at_scratch(run, temporary) == VXM_OK && !run->scratch_disk.in_memory)
        return VXM_OK;
    if (run->runtime->status == VXM_ERROR_USAGE) /* a stale variable is no reason to fail */
        vxm_clear_error(run->runtime);
    VXM_TRY(vxm_check_cancelled(run->runtime));
    if (vxm_folder_of_target(run->targets)) {
        VXM_TRY(look_at_scratch(run, vxm_folder_of_target(run->targets)));
        if (!run->scratch_disk.in_memory)
            return VXM_OK;
    }
    if (look_at_scratch(run, vxm_os_temporary_folder()) == VXM_ERROR_USAGE) {
        vxm_clear_error(run->runtime);
        run->scratch_disk.in_memory = true; /* as good as none */
    }
    return vxm_check_cancelled(run->runtime);
}

vxm_status vxm_check_disks(const vxm_run *run, const vxm_plan *plan)
{
    vxm_disk disks[VXM_MAX_TARGETS] = {{0}};
    int64_t claims[VXM_MAX_TARGETS] = {0};
    int64_t scratch_room = run->scratch_disk.free_bytes;
    for (int i = 0; i < run->target_count; i++) {
        const vxm_writer *writer = vxm_writer_of(&run->targets[i]);
        if (vxm_folder_of_target(&run->targets[i]))
            VXM_TRY(vxm_disk_of(run->runtime, vxm_folder_of_target(&run->targets[i]), &disks[i]));
        if (!writer || writer->compressed)
            continue;
        claims[i] = writer->disk_bytes;
        int64_t room = disks[i].free_bytes;
        for (int earlier = 0; earlier < i; earlier++)
            room -= disks[earlier].id == disks[i].id ? claims[earlier] : 0;
        if (claims[i] > room)
            return VXM_FAIL(run->runtime, VXM_ERROR_SPACE,
                            "%s needs %s, but its disk has %s free. Free some space, or write to another disk",
                            writer->path, vxm_bytes_text((double)claims[i]).text, vxm_bytes_text((double)room).text);
        scratch_room -= disks[i].id == run->scratch_disk.id ? claims[i] : 0;
    }
    if (plan->disk_bytes > VXM_MAX(scratch_room, 0))
        return VXM_FAIL(
            run->runtime, VXM_ERROR_SPACE,
            "this job needs %s of scratch space, but %s has room for %s. Name another folder with --scratch",
            vxm_bytes_text((double)plan->disk_bytes).text, run->scratch_folder,
            vxm_bytes_text((double)scratch_room).text);
    return VXM_OK;
}

static vxm_status start_files(const vxm_run *run)
{
    for (vxm_target *target = run->targets; target < run->targets + run->target_count; target++) {
        if (target->csv || vxm_writer_of(target))
            VXM_TRY(target->csv ? vxm_csv_start(target->csv) : vxm_writer_of(target)->start(vxm_writer_of(target)));
    }
    return VXM_OK;
}

/* Opening a GPU and reserving a large file each take tenths of a second, so they go side by side. */
vxm_status vxm_start_outputs(vxm_run *run)
{
    vxm_early_open early;
    if (!vxm_folder_of_target(run->targets))
        return VXM_OK;
    const bool apart = run->needs_device && vxm_engine_begin_open(run->engine, &early);
    const vxm_status status = start_files(run);
    if (apart)
        vxm_engine_end_open(run->engine, &early);
    return status;
}

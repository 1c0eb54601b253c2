/* The engine of one context: its settings, its devices and budgets, and the record of its last job. */
#ifndef VXM_ENGINE_ENGINE_H
#define VXM_ENGINE_ENGINE_H

#include "base/os.h"
#include "device/choice.h"
#include "engine/plan/target.h"
#include "engine/storage/cache.h"

/* 0 or empty leaves a choice to the engine. */
typedef struct vxm_settings {
    char device[128];
    int64_t device_memory;
    int64_t memory;
    int64_t tile[3];
    char scratch[4096];
    vxm_variants variants;
    bool pair_by_index; /* whatever the inputs say of their place */
} vxm_settings;

typedef enum vxm_stage { VXM_READ, VXM_UPLOAD, VXM_COMPUTE, VXM_DOWNLOAD, VXM_WRITE, VXM_STAGES } vxm_stage;
extern const char *const vxm_stage_names[];

typedef struct vxm_pass_record {
    vxm_phrase steps;
    const char *result; /* where it goes */
    int64_t tile[3];
    int64_t tiles;
    double seconds; /* that it took in the last batch; the first pass of a loop has those of all */
} vxm_pass_record;

enum { VXM_RECORDED = 32 };

/* Of a part of a job whose frames are shared. A dry run has the bytes of all parts, as far as they can be guessed. */
typedef struct vxm_sharing_record {
    int parts;                                     /* 0 for any other job */
    int pass, passes;                              /* the one that it stopped at; and how many there are likely to be */
    int64_t read_bytes, written_bytes, peak_bytes; /* in the shared folder */
    double merge_seconds;
    double drawing_seconds; /* of the planned ones, for meshes and pictures, which the first part makes alone */
} vxm_sharing_record;

/* What a job did; after a dry run, what it would do. */
typedef struct vxm_record {
    bool dry_run;
    char device[128];
    bool too_short_for_gpu; /* so `auto` gave it to the CPU, whatever other devices there are */
    int64_t device_budget, host_budget;
    int64_t peak_device_bytes, peak_host_bytes, scratch_disk_bytes, output_bytes;
    int64_t most_scratch_disk_bytes;     /* should its volumes not pack at all */
    int64_t table_memory_bytes;          /* the most that tables may take before they spill */
    int64_t table_rows[VXM_MAX_TARGETS]; /* of each output that is a table */
    int64_t batches;                     /* batches of time points, each of which takes all passes */
    const char *batched;                 /* what those are of, if not time points; or NULL */
    int64_t tiles;
    int pass_count;
    vxm_pass_record passes[VXM_RECORDED];
    int recovery_count;
    vxm_phrase recoveries[VXM_RECORDED];
    int64_t stage_bytes[VXM_STAGES];
    double stage_seconds[VXM_STAGES]; /* stages overlap */
    double open_seconds, seconds;
    double planned_seconds; /* the planner's estimate */
    vxm_sharing_record sharing;
} vxm_record;

/* The box that a job has of a shared frame, and where its rows and totals go. */
typedef struct vxm_current_share {
    vxm_box box;
    struct vxm_contributions *contributions;
} vxm_current_share;

typedef struct vxm_engine {
    vxm_runtime runtime;
    vxm_settings settings;
    vxm_device_list devices; /* empty until needed */
    vxm_device_info chosen;  /* has no name until needed */
    int chosen_number;
    int caution;
    bool has_run;          /* a job, so that more are likely to follow */
    bool holds_choice;     /* while a multi-stage job runs, all of whose stages take the chosen device */
    int64_t last_voxels;   /* in a frame of the last job that needed a device */
    double seconds_on_cpu; /* by the planner, of the jobs that were too short to start a GPU for */
    vxm_device *device;    /* `chosen`, once open; may be `cpu` */
    vxm_device *cpu;       /* for host memory, and passes that only copy */
    vxm_node *kept;
    bool in_command;                /* of CLIJ2, whose steps are being made */
    vxm_page_pool *tables;          /* while a job that has any runs */
    const vxm_current_share *share; /* while such a job runs; else NULL */
    vxm_span times, channels;       /* that the last job covered */
    vxm_gpu_lock gpu_lock;          /* at the chosen GPU, once it has run a part */
    int64_t free_memory;
    double free_memory_time;
    vxm_record record;
    vxm_record *joined; /* of the jobs that vxm_run_as_one makes one; or NULL */
    vxm_cache *cache;
    int64_t cache_in_use; /* the bytes of it that the current job reads or fills */
    vxm_claim_of_memory claim;
    bool job_follows; /* what is being built will be run, and not only planned */
    int64_t key_visit;
    int64_t visits; /* counts the searches through steps and nodes, each of which marks what it has met */
} vxm_engine;

/* Takes over a reference to the cache. */
void vxm_engine_init(vxm_engine *engine, vxm_cache *cache);
void vxm_engine_destroy(vxm_engine *engine);

/* The word that picks the device: the setting, else VOXMILL_DEVICE, else auto. */
const char *vxm_engine_device_word(const vxm_engine *engine);
const vxm_device_list *vxm_engine_devices(vxm_engine *engine);
/* Runs the self-test on each device that has no result yet. One that cannot run it now stays untested. */
vxm_status vxm_engine_test_devices(vxm_engine *engine);
/* Fills `chosen`, from device number `from` on. Opens nothing. */
vxm_status vxm_engine_choose(vxm_engine *engine, int from);
/* For one part of a job: of several GPUs that would do, chooses the one that the fewest other parts on this machine
 * use. */
vxm_status vxm_engine_spread(vxm_engine *engine, int part);
vxm_status vxm_engine_open_cpu(vxm_engine *engine);
/* A device that has not had its self-test has it here. If it fails, so does this, and the objection says why. */
vxm_status vxm_engine_open(vxm_engine *engine);
const char *vxm_engine_objection(const vxm_engine *engine);
/* Opens the chosen device on another thread, unless that is needless or there is none; the end must then follow. It has
 * a host of its own, so that a failure cannot disturb the caller; vxm_engine_open will meet it again and report it. */
typedef struct vxm_early_open {
    vxm_runtime runtime;
    const vxm_engine *engine;
    vxm_device *device;
    vxm_thread thread;
} vxm_early_open;
bool vxm_engine_begin_open(vxm_engine *engine, vxm_early_open *early);
void vxm_engine_end_open(vxm_engine *engine, vxm_early_open *early);
/* Volumes kept on the device are dropped, and computed again when they are next needed. */
void vxm_engine_clear_device(vxm_engine *engine);
void vxm_engine_close(vxm_engine *engine);

/* What a job may hold in all, kept volumes included. */
int64_t vxm_default_device_budget(const vxm_device_info *device);
int64_t vxm_engine_device_budget(const vxm_engine *engine);
/* Tells the contexts beside this one what a plan needs in all, and leaves the cache what remains of the budget. */
void vxm_engine_claim(vxm_engine *engine, int64_t host_bytes, int64_t device_bytes);
/* After a job: claims only what is still in use, and so not idle buffers or the threads' workspaces. */
void vxm_engine_unclaim(vxm_engine *engine);
/* Of the host's memory, in buffers that wait to be used again. */
#define VXM_IDLE_BETWEEN_JOBS (512 * VXM_MIB) /* or half of the last one's peak */
int64_t vxm_engine_idle_bytes(const vxm_engine *engine);
void vxm_engine_trim_idle(vxm_engine *engine, int64_t host_bytes);
/* Lets idle buffers stay where a plan that needs these bytes leaves half of a budget free. */
void vxm_engine_limit_idle(vxm_engine *engine, int64_t host_bytes, int64_t device_bytes, int64_t device_budget);
/* Before a job: lets go of what earlier jobs left for reuse, if that crowds the budgets, and starts the peaks anew. */
void vxm_engine_trim(vxm_engine *engine, int64_t host_budget, int64_t device_budget);
/* Adds a job's record to that of several. */
void vxm_add_record(const vxm_engine *engine, vxm_record *total, const vxm_record *job);

#endif

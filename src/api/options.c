/* The options that jobs share. */
#include "api/registry.h"
#include "io/journal.h"

const vxm_param vxm_setting_options[] = {
    {"pair-by", VXM_CHOICE, "How the voxels of several inputs are paired", "position",
     .choices = (const char *const[]){"position", "index", NULL}, .metavar = "HOW"},
    {"device", VXM_TEXT, "auto, prefer-gpu, gpu, cpu, opencl, or a number or name; also VOXMILL_DEVICE",
     .metavar = "NAME"},
    {"device-memory", VXM_TEXT, "Budget on the device, such as 256M or 6G", .unit = "bytes", .metavar = "SIZE"},
    {"memory", VXM_TEXT, "Budget on the host", .unit = "bytes", .metavar = "SIZE"},
    {"tile", VXM_INTEGERS, "Tile size, instead of the planner's choice", .least = 1, .most = VXM_MAX_SIDE},
    {"threads", VXM_INTEGER, "Threads on the host", .least = 1, .most = 1024},
    {"scratch", VXM_TEXT, "Where scratch volumes spill; by default $TMPDIR, or beside the output", .metavar = "DIR"},
    {0}};

const vxm_param vxm_packing_options[] = {
    {"type", VXM_TEXT, "Output type, such as uint16 or float32; rounds to nearest and saturates", .metavar = "TYPE"},
    {"compression", VXM_TEXT, "For TIFF, HDF5 and NRRD: none or deflate. For Zarr also zstd, or blosc, its default",
     .metavar = "NAME"},
    {"chunk", VXM_INTEGERS, "The chunks of Zarr and HDF5, or the tiles of TIFF", .least = 1, .most = VXM_MAX_SIDE},
    {"pyramid", VXM_TEXT, "For Zarr: this many resolutions in all, or auto", .metavar = "LEVELS"},
    {"shard", VXM_TEXT, "For Zarr: write version 3, with this many voxels to a file, or auto", .metavar = "X,Y,Z"},
    {0}};

const vxm_param vxm_job_options[] = {
    {"force", VXM_SWITCH, .help = "Replace an output that exists"},
    {"dry-run", VXM_SWITCH, .help = "Tell the plan and what it needs, and stop"},
    {"resume", VXM_SWITCH, .help = "Continue a run that was cut short, and keep what is done if this one is"},
    {"part", VXM_TEXT, "Do one of N shares of the job, from 0; finish then completes the output", .metavar = "I/N"},
    {"pass", VXM_TEXT,
     "With --part, for a frame that is shared: this pass, from 0; or all, waiting for the other parts", .metavar = "K"},
    {"workers", VXM_INTEGER, "How many share the job on a cluster, or would in a dry run", .least = 1,
     .most = VXM_MOST_PARTS, .metavar = "N"},
    {0}};

const vxm_param vxm_request_options[] = {{"report", VXM_TEXT,
                                          "Save what happened: parameters, device, tiles, memory, recoveries, times",
                                          .role = VXM_WRITTEN_PATH, .metavar = "FILE.json"},
                                         {0}};

/* The command's own, which it too takes from the schema. */
static const vxm_param command_options[] = {
    {"script", VXM_TEXT, "Run a script. NAME=FILE then reads an input of it, or writes a result", .metavar = "FILE"},
    {"each", VXM_SWITCH, .help = "Run on each of many files; {name} in a path stands for the file's name"},
    {"output", VXM_TEXT, "The output, instead of giving it by position", .flag = "-o", .metavar = "FILE"},
    {"json", VXM_SWITCH, .help = "Print JSON"},
    {"stats", VXM_SWITCH, .help = "Read the voxels for their min, max, mean and sum"},
    {"tolerance", VXM_NUMBER, "Accept a relative L2 difference up to this", .metavar = "REL"},
    {"quiet", VXM_SWITCH, .help = "No progress or notes; warnings and errors still show"},
    {0}};

static const vxm_param cluster_options[] = {
    {"scheduler", VXM_TEXT, "Run on the workers of this Dask scheduler", .metavar = "ADDRESS"},
    {"slurm", VXM_SWITCH, .help = "Submit the job to Slurm, as arrays of --workers tasks"},
    {"sbatch", VXM_TEXT, "Options for those tasks, as in --sbatch='--gpus=1 --time=30'", .metavar = "OPTIONS"},
    {"gpus", VXM_TEXT, "Share the job among this many GPUs of the machine, or all", .metavar = "N"},
    {0}};

const vxm_option_group vxm_option_groups[] = {{"command", command_options},     {"cluster", cluster_options},
                                              {"job", vxm_job_options},         {"request", vxm_request_options},
                                              {"packing", vxm_packing_options}, {"input", vxm_input_options},
                                              {"setting", vxm_setting_options}, {0}};

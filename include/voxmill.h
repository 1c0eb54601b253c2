/* voxmill: 3D image processing of any size, on any GPU or none. This is the whole public interface.
 *
 * A context holds the settings, the open device and the last error. One thread at a time may use a context and its
 * volumes; separate contexts are independent. Volumes are lazy: applying an operation records it, and vxm_write,
 * vxm_read or vxm_keep runs it. The library never prints, exits or aborts.
 *
 * Options and parameters are lists of strings, a name and then its value, ended by NULL; NULL is the empty list.
 * Names and values are those of the command line: (const char *[]){"sigma", "30,30,0", NULL}. Triples are x,y,z.
 * On Windows, paths and all other strings are UTF-8. */
#ifndef VOXMILL_H
#define VOXMILL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(_WIN32) && defined(VXM_EXPORTS)
#define VXM_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define VXM_API __attribute__((visibility("default")))
#else
#define VXM_API
#endif

#define VXM_VERSION "0.1.0"

/* The errors equal the command's exit statuses. vxm_message gives the cause and the cure. */
typedef enum vxm_status {
    VXM_OK = 0,
    VXM_ERROR_USAGE = 2,
    VXM_ERROR_INPUT = 3,
    VXM_ERROR_SPACE = 4, /* not enough memory or disk, or the disk refused a write */
    VXM_ERROR_DEVICE = 5,
    VXM_CANCELLED = 6,
} vxm_status;

typedef enum vxm_type {
    VXM_UINT8,
    VXM_INT8,
    VXM_UINT16,
    VXM_INT16,
    VXM_UINT32,
    VXM_INT32,
    VXM_FLOAT32,
    VXM_UINT64,
    VXM_INT64,
    VXM_FLOAT16,
    VXM_FLOAT64,
} vxm_type;

typedef enum vxm_kind { VXM_INTENSITIES, VXM_MASK, VXM_LABELS } vxm_kind;

typedef enum vxm_unit {
    VXM_UNIT_UNKNOWN,
    VXM_ANGSTROM,
    VXM_NANOMETRE,
    VXM_MICROMETRE,
    VXM_MILLIMETRE,
    VXM_CENTIMETRE,
    VXM_METRE,
    VXM_INCH,
} vxm_unit;

/* The axes of a volume, fastest first. */
enum { VXM_X, VXM_Y, VXM_Z, VXM_C, VXM_T, VXM_AXES };

/* Takes voxel indices (x, y, z, 1) to world coordinates, in the volume's unit. */
typedef struct vxm_placement {
    int space; /* 0 absent, 1 scanner, 2 aligned, 3 Talairach, 4 MNI, 5 another template */
    double matrix[3][4];
} vxm_placement;

/* Later versions may add fields at the end. */
typedef struct vxm_info {
    int64_t size[VXM_AXES];
    vxm_type type;
    vxm_kind kind;
    double voxel_size[3]; /* 0 where unknown */
    vxm_unit unit;
    double time_step;           /* seconds; 0 if unknown */
    vxm_placement placement[2]; /* the first one present applies; NIfTI's sform and qform */
    int origin_only;            /* the placement says where the grid starts, but not which way its axes point */
    const struct vxm_metadata *metadata; /* the library's own: channel names and the like */
} vxm_info;

/* What a vxm_volume holds. Most hold an image, and labels are images of the kind VXM_LABELS. */
typedef enum vxm_value_type {
    VXM_IMAGE,
    VXM_TABLE,
    VXM_TRANSFORM,
    VXM_MODEL,
    VXM_PICTURE, /* a PNG file */
    VXM_LIST,    /* a text file of numbers */
    VXM_MESH,    /* surfaces, as a PLY, STL or OBJ file */
    VXM_RESULTS, /* a set of outputs, such as the maps of a study */
} vxm_value_type;

typedef struct vxm_context vxm_context;
typedef struct vxm_volume vxm_volume;

VXM_API const char *vxm_version(void);

/* ---- Contexts ---- */

VXM_API vxm_status vxm_context_create(vxm_context **context);
/* Another context that shares this one's cache and budgets, for a thread that must not wait for its jobs. The call may
 * be made while the other is in use. The new one has default settings. */
VXM_API vxm_status vxm_context_create_beside(const vxm_context *other, vxm_context **context);
/* Release the context's volumes first. NULL is allowed. */
VXM_API void vxm_context_destroy(vxm_context *context);
/* Why the last call failed. Valid until the next call on the context. */
VXM_API const char *vxm_message(const vxm_context *context);
/* The settings are those of the schema, such as device and memory. A NULL value restores the default. */
VXM_API vxm_status vxm_configure(vxm_context *context, const char *name, const char *value);

/* Warnings tell of recoveries, assumptions and suspect results; notes tell of values that were chosen. The callback
 * may come from any thread, one call at a time, and must not call the library. */
typedef enum vxm_level { VXM_NOTE, VXM_WARNING } vxm_level;
typedef void (*vxm_notice_callback)(void *user, vxm_level level, const char *text);
VXM_API void vxm_on_notice(vxm_context *context, vxm_notice_callback callback, void *user);

/* Called on the caller's thread, about 20 times a second, with the share done. Return non-zero to cancel. */
typedef int (*vxm_progress_callback)(void *user, double done);
VXM_API void vxm_on_progress(vxm_context *context, vxm_progress_callback callback, void *user);
/* For the progress callback: what the work is at, such as an iteration; often empty. */
VXM_API const char *vxm_activity(const vxm_context *context);

/* Writes an option as the caller's users would type it, for messages and notices. `value` is NULL if the message gives
 * none. It must not call the library. Without one, an option is spelt as in a chain: name=value. */
typedef void (*vxm_spelling_callback)(void *user, const char *name, const char *value, int is_switch, char *text,
                                      size_t size);
VXM_API void vxm_on_spelling(vxm_context *context, vxm_spelling_callback callback, void *user);
/* " Did you mean NAME?" for the nearest of some names, which end with NULL; or empty. With `operations`, those and
 * their counterparts in other tools count too. Valid until the next call on the context. */
VXM_API const char *vxm_suggest(vxm_context *context, const char *typed, const char *const *names, int operations);

/* JSON text, valid until the next call on the context: every device and the choice among them; the last run. */
VXM_API vxm_status vxm_devices(vxm_context *context, const char **json);
VXM_API vxm_status vxm_report(vxm_context *context, const char **json);
/* Likewise, the schema: the operations with their inputs, outputs and parameters, and the options that all jobs share.
 * `operation` picks one by name, "" none, and NULL all. docs/library.md lists the fields. */
VXM_API vxm_status vxm_schema(vxm_context *context, const char *operation, const char **json);

/* ---- Volumes ---- */

/* Reads the header of a file. Options: axes, voxel-size, region, channel, time, raw, stored-type; kind
 * (intensities, mask or labels), for one that is not marked as what it is; time-step and time-offset, in seconds;
 * unit; steps, the voxel size along x, y and z in that unit, with 0 where it is unknown; and placement, which is a
 * space and then the 12 numbers of its matrix by rows, with commas between. */
VXM_API vxm_status vxm_open(vxm_context *context, const char *path, const char *const *options, vxm_volume **volume);
/* The same for a file that will be paired with another. If it is stored in another orientation, a region means the same
 * voxels of both. */
VXM_API vxm_status vxm_open_like(const vxm_volume *other, const char *path, const char *const *options,
                                 vxm_volume **volume);
/* Uses the caller's dense array, x fastest, without a copy. It must stay valid and unchanged while this volume or any
 * made from it exists. Options: those of vxm_open but axes, raw and stored-type. */
VXM_API vxm_status vxm_wrap(vxm_context *context, const void *data, vxm_type type, const int64_t size[VXM_AXES],
                            const char *const *options, vxm_volume **volume);
/* The same with a copy in RAM, so that the caller may change or free the array. */
VXM_API vxm_status vxm_wrap_copy(vxm_context *context, const void *data, vxm_type type, const int64_t size[VXM_AXES],
                                 const char *const *options, vxm_volume **volume);
/* The same for values that a callback supplies. It fills a dense array with a box of one channel and time point, and
 * returns non-zero if it fails. It comes from any thread, one call at a time, and must not call the library. */
typedef int (*vxm_box_callback)(void *user, const int64_t first[VXM_AXES], const int64_t size[VXM_AXES], void *data);
VXM_API vxm_status vxm_wrap_callback(vxm_context *context, vxm_box_callback callback, void *user, vxm_type type,
                                     const int64_t size[VXM_AXES], const char *const *options, vxm_volume **volume);
/* These three copy what they are given, and messages call it by `name`. A table has a row of numbers after another, and
 * its columns end with NULL. A table or a model may also come as the bytes of its file. */
VXM_API vxm_status vxm_wrap_table(vxm_context *context, const char *name, const char *const *columns,
                                  const double *values, int64_t rows, vxm_volume **table);
VXM_API vxm_status vxm_wrap_transform(vxm_context *context, const char *name, const double matrix[12],
                                      vxm_volume **transform);
VXM_API vxm_status vxm_wrap_bytes(vxm_context *context, const char *name, vxm_value_type type, const void *data,
                                  size_t bytes, vxm_volume **value);
/* Volumes made from this one stay valid. NULL is allowed. */
VXM_API void vxm_release(vxm_volume *volume);
VXM_API const vxm_info *vxm_describe(const vxm_volume *volume);
/* The time of its first time point, in seconds. */
VXM_API double vxm_time_offset(const vxm_volume *volume);
/* JSON text, valid until the next call on the context, as `voxmill info --json` prints it. */
VXM_API vxm_status vxm_inspect(vxm_volume *image, const char **json);
VXM_API vxm_value_type vxm_type_of_value(const vxm_volume *volume);
/* The further outputs of the step that made it, ended by NULL. Applying one's name to the volume selects it. */
VXM_API const char *const *vxm_output_names(const vxm_volume *volume);
/* Operations such as measure give a table, which vxm_write saves as CSV. Its info is that of what was measured. */
VXM_API int vxm_is_table(const vxm_volume *volume);
/* Ended by NULL. NULL for anything but a table of numbers. */
VXM_API const char *const *vxm_column_names(const vxm_volume *table);
/* NULL for a column of numbers. For one of text, the words that its numbers are indexes of, ended by NULL. */
VXM_API const char *const *vxm_column_words(const vxm_volume *table, int column);

/* A number that changes with any file that the volume is made from, by which another process can tell that it has made
 * the same volume. */
VXM_API vxm_status vxm_stamp_files(vxm_volume *volume, uint64_t *stamp);

/* Applies an operation by name, or a chain such as "gaussian sigma=2 | threshold method=otsu". The positional inputs
 * come first. A named input is the path of a file, or "@N" for inputs[N]: (const char *[]){"image", "@1", NULL}. The
 * name of an input that is a list may be repeated, and a first input that is one takes all that have no name. In a
 * chain, a further input is a file, the word input for the chain's own, or a chain in brackets. */
VXM_API vxm_status vxm_apply(vxm_context *context, const char *operation, vxm_volume *const *inputs, int input_count,
                             const char *const *parameters, vxm_volume **result);
VXM_API vxm_status vxm_apply_chain(vxm_context *context, const char *chain, vxm_volume *input, vxm_volume **result);

/* ---- Running ---- */

/* Writes a file, whole or not at all. Options: type, compression, chunk, pyramid, and force and dry-run ("yes" or
 * "no"). With resume ("yes") it continues an earlier run that was cut short, and keeps its work if it fails. With part
 * ("I/N") it does one share, and the file appears only with vxm_finish; parts that share a frame also need pass ("K"
 * or "all"). A dry run takes workers. For a set of results, the path is what their names start with. */
VXM_API vxm_status vxm_write(vxm_volume *volume, const char *path, const char *const *options);
/* Writes up to 64 results of one context in one job, so that a step that several need is computed once. `options` is
 * NULL, or has a list for each. The files appear together or not at all, and dry-run, resume or part for one holds
 * for all. */
VXM_API vxm_status vxm_write_all(vxm_volume *const *volumes, const char *const *paths,
                                 const char *const *const *options, int count);
/* Runs a script file, as `voxmill run --script` does. `files` lists names of the script, each with the path to read or
 * write. Options: those of vxm_open and vxm_write. */
VXM_API vxm_status vxm_run_script(vxm_context *context, const char *path, const char *const *files,
                                  const char *const *options);

/* A job from files to files, as the command runs it. Leave what is not needed as zeros. */
typedef struct vxm_request {
    const char *operation, *chain, *script; /* one at most; with none, the input is copied */
    const char *input, *output;             /* a script has no input, and its output is its last result */
    /* Of an operation: its parameters, and the files of its further inputs and outputs. Of a script: its files. */
    const char *const *arguments;
    const char *const *options; /* of vxm_open and vxm_write, and report */
    /* Files that stand in for the input in turn, ended by NULL. One that fails does not stop the rest, and the first
     * failure is returned. */
    const char *const *each;
    /* Called after each job, with its file of `each` or NULL. It may call vxm_report and vxm_message. */
    void (*on_job)(void *user, const char *input, vxm_status status);
    void *user;
} vxm_request;
VXM_API vxm_status vxm_execute(vxm_context *context, const vxm_request *request);

/* Fills the caller's dense array of exactly `bytes`, converting to `type`. It must not overlap a wrapped input. */
VXM_API vxm_status vxm_read(vxm_volume *volume, void *data, vxm_type type, size_t bytes);
/* The same for a box of the volume. Only what that needs is computed, which for steps such as label is whole frames. */
VXM_API vxm_status vxm_read_box(vxm_volume *volume, const int64_t first[VXM_AXES], const int64_t size[VXM_AXES],
                                void *data, vxm_type type, size_t bytes);
/* Hands out a table's rows in order, some at a time and on the caller's thread, with a number for each column. The
 * callback must not call the library, and returns non-zero to cancel. */
typedef int (*vxm_rows_callback)(void *user, const double *values, int64_t rows);
VXM_API vxm_status vxm_read_table(vxm_volume *table, vxm_rows_callback callback, void *user);
/* The first three rows of its matrix, one after another. */
VXM_API vxm_status vxm_read_transform(vxm_volume *transform, double matrix[12]);
/* Hands out the file of a table, transform, model, picture, list or mesh, in order. The callback is like that for rows.
 */
typedef int (*vxm_bytes_callback)(void *user, const void *data, size_t bytes);
VXM_API vxm_status vxm_read_bytes(vxm_volume *value, vxm_bytes_callback callback, void *user);
/* Completes an output, or a study by its root, once all of its parts have run. Options: force. */
VXM_API vxm_status vxm_finish(vxm_context *context, const char *path, const char *const *options);
/* Computes the volume now and holds it until it is released: on the device, in RAM or on disk, whichever fits. Once it
 * is on the host, it needs the arrays that it was made from no more. */
VXM_API vxm_status vxm_keep(vxm_volume *volume);
/* The dense array of a volume that is kept in RAM, for reading until it is released; otherwise NULL. */
VXM_API const void *vxm_kept_values(const vxm_volume *volume);

/* ---- Statistics ---- */

/* NaN is left out and counted. The sum is exact before its one rounding, so it does not depend on the tiles. */
typedef struct vxm_totals {
    int64_t count, not_a_number;
    double least, greatest, sum, mean;
} vxm_totals;
VXM_API vxm_status vxm_statistics(vxm_volume *image, vxm_totals *totals);

/* Values are compared, whatever their types, and NaN equals NaN. Images on different grids are a difference too. */
typedef struct vxm_difference {
    const char *grids; /* how the sizes or grids differ, until the next call on the context; else NULL */
    int64_t count;
    int64_t first[VXM_AXES]; /* the differing voxel with the lowest index */
    double largest;
    double relative; /* L2 norm of a - b over that of b; infinite if they differ in NaN or infinities */
} vxm_difference;
VXM_API vxm_status vxm_compare(vxm_volume *a, vxm_volume *b, vxm_difference *difference);

/* Applies permute and writes its results. The frames of the volumes, in order, are the subjects; with no
 * volumes, the design's column `file` names them. `mask` may be NULL. The outputs' paths start with `root`, and they
 * appear together or not at all; vxm_report lists them. Options: the other long names in `voxmill help permute`,
 * switches being "yes" or "no"; force, dry-run, resume and part; and those of vxm_open, for files that the design
 * names. */
VXM_API vxm_status vxm_permute(vxm_context *context, vxm_volume *const *subjects, int count, vxm_volume *mask,
                               const char *root, const char *const *options);
/* The same from files, which it keeps closed until they are read, so that there may be any number. */
VXM_API vxm_status vxm_permute_files(vxm_context *context, const char *const *paths, int count, vxm_volume *mask,
                                     const char *root, const char *const *options);

/* ---- The commands of CLIJ2 and clEsperanto ---- */

/* JSON text, valid until the next call on the context: a list of the commands, each with its name and its parameters.
 * clEsperanto's names start with "cle.", and their parameters may have a keyword and a default. Each parameter has a
 * name and a role, which says what its value is:
 *
 *   image        `image` is an input, of one frame, and of float32 or integers of up to 32 bits.
 *   destination  `image` is NULL, or the image that exists under that name, whose size and type then stay.
 *   changed      The same, and it must exist.
 *   transform    `image` is a transform.
 *   number, text
 *   returned     `number` gets a result; and so for `reported`, which is for a column of ImageJ's Results.
 *   table        `image` gets rows for the Results. */
VXM_API vxm_status vxm_clij_commands(vxm_context *context, const char **json);
typedef struct vxm_clij_value {
    vxm_volume *image;
    double number;
    const char *text;
} vxm_clij_value;
/* Applies a command, with a value for each parameter. It computes only what its numbers or sizes depend on. If it
 * succeeds, each destination, changed image and table is replaced by a volume for the caller to release; the caller
 * still holds the one that was there. */
VXM_API vxm_status vxm_clij_run(vxm_context *context, const char *name, vxm_clij_value *values, int count);

/* ---- Reconstruction ---- */

/* Applies reconstruct and runs it. There is no mask, one, or one for each
 * stack. The volume is written to `path` and handed out as `result`; either may be NULL, and a dry run hands out NULL.
 * Options: the other long names in `voxmill help reconstruct`, and those of vxm_write. */
VXM_API vxm_status vxm_reconstruct(vxm_context *context, vxm_volume *const *stacks, int count, vxm_volume *const *masks,
                                   int mask_count, const char *path, const char *const *options, vxm_volume **result);

#ifdef __cplusplus
}
#endif

#endif

/* libFuzzer's entry for each parser, chosen with --target=NAME. An input is cut at each line "@@" into the files of
 * its target, which is then opened and read: an image at two corners. Any failure must come with a message. */
#include "base/folder.h"
#include "base/os.h"
#include "io/model.h"
#include "io/reader.h"
#include "io/text/columns.h"
#include "io/text/design/design.h"
#include "ops/geometry/matrix.h"
#include "workflow/workflow.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerInitialize(const int *count, char *const *const *arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int stand_in_for_dcm2niix(const char *const *words, const char *log, bool (*stop)(void *state),
                          void *state) __asm__("__wrap_vxm_os_run");

enum { MOST_PARTS = 5 };

typedef struct target {
    const char *name;
    const char *path; /* that is opened; NULL takes the path, --axes and --raw from the input itself */
    const char *files[MOST_PARTS];
    vxm_status (*parse)(vxm_owner *owner, const char *path, const vxm_phrase *words); /* NULL for an image */
} target;

/* The second part is a chain, and the third a file for --each. */
static vxm_status parse_workflows(vxm_owner *owner, const char *path, const vxm_phrase *words)
{
    const vxm_invocation request = {.files = (const char *const[]){"x", "{name}/x.tif", NULL}, .each = words[2].text};
    vxm_workflow *flow;
    vxm_binding *binding;
    if (*words[1].text)
        return vxm_parse_chain(owner, words[1].text, *words[0].text, &flow);
    VXM_TRY(vxm_load_script(owner, path, &flow));
    VXM_TRY(vxm_bind(owner, flow, &request, &binding));
    vxm_note_skipped(binding);
    vxm_claims claims = {.owner.runtime = owner->runtime};
    vxm_status status = vxm_claim_all(&claims, binding);
    if (status == VXM_OK)
        status = vxm_check_claims(&claims);
    vxm_empty(&claims.owner);
    return status;
}

static vxm_status parse_table(vxm_owner *owner, const char *path, const vxm_phrase *words)
{
    (void)words;
    vxm_csv_reader *reader;
    double values[3];
    VXM_TRY(vxm_csv_open(owner, VXM_ON_PATH(path), "label", &reader));
    bool large;
    VXM_TRY(vxm_csv_may_exceed(reader, 1 << 24, &large));
    for (bool found = true; found;)
        VXM_TRY(vxm_csv_next(reader, (int[]){-1, 1, reader->columns - 1}, 3, values, &found));
    return VXM_OK;
}

static vxm_status parse_design(vxm_owner *owner, const char *path, const vxm_phrase *words)
{
    (void)words;
    vxm_design design;
    VXM_TRY(vxm_design_read(owner, VXM_ON_PATH(path), "file", &design));
    if (design.rows < 1 || design.columns < 1 || design.lines[design.rows - 1] < 1)
        abort();
    return VXM_OK;
}

static vxm_status parse_matrix(vxm_owner *owner, const char *path, const vxm_phrase *words)
{
    (void)words;
    vxm_affine matrix;
    return vxm_load_matrix(owner, path, &matrix);
}

static vxm_status parse_model(vxm_owner *owner, const char *path, const vxm_phrase *words)
{
    (void)words;
    vxm_file *file;
    vxm_model model;
    VXM_TRY(vxm_model_open(owner, VXM_ON_PATH(path), &file));
    VXM_TRY(vxm_model_read(owner, file, &model));
    static const float values[256];
    for (uint32_t tree = 0; tree < model.head.trees && model.head.features <= 256; tree++) {
        if (vxm_tree_class(model.trees[tree], values) >= model.head.classes)
            abort();
    }
    return VXM_OK;
}

static const target targets[] = {
    {"tiff", "a.tif", .files = {"a.tif"}},
    {"ome", "a.ome", .files = {"a.ome", "a.tif", "b.tif"}},
    {"nifti", "a.hdr", .files = {"a.hdr", "a.img"}},
    {"mrc", "a.mrc", .files = {"a.mrc"}},
    {"npy", "a.npy", .files = {"a.npy"}},
    {"png", "a.png", .files = {"a.png"}},
    {"jpeg", "a.jpg", .files = {"a.jpg"}},
    {"nrrd", "a.nhdr", .files = {"a.nhdr", "a.raw"}},
    {"mgh", "a.mgh", .files = {"a.mgh"}},
    {"deltavision", "a.dv", .files = {"a.dv"}},
    {"gatan", "a.dm4:0", .files = {"a.dm4"}},
    {"lsm", "a.lsm:0", .files = {"a.lsm"}},
    {"czi", "a.czi:0", .files = {"a.czi"}},
    {"nd2", "a.nd2", .files = {"a.nd2"}},
    {"lif", "a.lif:0", .files = {"a.lif"}},
    {"dicom", "0", .files = {"0/a.dcm", "log", "listing", "a.nii", "a.json"}},
    {"n5", ".", .files = {"attributes.json", "0/0"}},
    {"zarr2", ".", .files = {".zgroup", ".zattrs", "0/.zarray", "0/0.0.0"}},
    {"zarr3", ".", .files = {"zarr.json", "0/zarr.json", "0/c.0.0.0"}},
    {"names", NULL, .files = {"t1_z1.raw", "t1_z2.raw", "t2_z1.raw", "t2_z2.raw", "0/7.raw"}},
    {"workflow", "a.vxm", {"a.vxm", "chain", "each"}, parse_workflows},
    {"csv", "a.csv", {"a.csv"}, parse_table},
    {"design", "a.mat", {"a.mat"}, parse_design},
    {"matrix", "a.txt", {"a.txt"}, parse_matrix},
    {"model", "a.vxmodel", {"a.vxmodel"}, parse_model},
};
static const target *chosen;
static const char *folder; /* an empty one, from --folder=PATH */
static struct {
    const char *data;
    size_t size;
} parts[MOST_PARTS]; /* of the current input */

static void save_part(int part, const char *path)
{
    FILE *file = fopen(path, "wb");
    if (!file)
        abort();
    fwrite(parts[part].data, 1, parts[part].size, file);
    fclose(file);
}

/* A log names files that are then read. Each slash becomes the path of the input's folder, to keep them within it. */
static void save_log(int part, const char *path)
{
    FILE *file = fopen(path, "wb");
    if (!file)
        abort();
    for (const char *at = parts[part].data; at < parts[part].data + parts[part].size; at++) {
        if (*at == '/')
            fprintf(file, "%s/0/", folder);
        else
            fputc(*at, file);
    }
    fclose(file);
}

/* The linker puts this in the place of vxm_os_run. For the target "dicom", the input's parts are what dcm2niix prints
 * and writes; for the others, it is not installed. */
int stand_in_for_dcm2niix(const char *const *words, const char *log, bool (*stop)(void *state), void *state)
{
    enum { LOG = 1, LISTING, VOLUME, FACTS };
    const int folder_length = (int)(strlen(log) - strlen("/log"));
    bool lists = false;
    (void)stop, (void)state;
    if (strcmp(chosen->name, "dicom") != 0)
        return VXM_NOT_STARTED;
    for (; *words; words++)
        lists |= strcmp(*words, "-1") == 0;
    save_log(lists ? LISTING : LOG, log);
    if (!lists) {
        save_part(VOLUME, vxm_phrase_of("%.*s/3_a.nii", folder_length, log).text);
        save_part(FACTS, vxm_phrase_of("%.*s/3_a.json", folder_length, log).text);
    }
    return 0;
}

int LLVMFuzzerInitialize(const int *count, char *const *const *arguments)
{
    for (int i = 1; i < *count; i++) {
        const char *argument = (*arguments)[i];
        for (int t = 0; t < VXM_COUNT(targets); t++)
            chosen = strcmp(argument, vxm_phrase_of("--target=%s", targets[t].name).text) == 0 ? &targets[t] : chosen;
        folder = strncmp(argument, "--folder=", 9) == 0 ? argument + 9 : folder;
    }
    if (!chosen || !folder || !vxm_make_folders(vxm_phrase_of("%s/0", folder).text)) {
        fputs("give --target=NAME and --folder=PATH, or use fuzz/run.sh\n", stderr);
        exit(2);
    }
    return 0;
}

static vxm_status read_corners(vxm_owner *owner, const char *path, const vxm_read_options *options)
{
    static const int64_t shape[VXM_AXES] = {19, 7, 3, 1, 1};
    vxm_reader *reader;
    VXM_TRY(vxm_reader_open(owner, vxm_phrase_of("%s/%s", folder, path).text, options, &reader));
    if (reader->access.workspace_bytes > 64 * VXM_MIB) /* the planner would refuse it */
        return VXM_OK;
    const vxm_box whole = vxm_box_of(reader->info.size);
    for (int corner = 1; corner >= 0; corner--) {
        const vxm_box box = vxm_box_piece(&whole, shape, corner * (vxm_box_pieces(&whole, shape) - 1));
        void *values = malloc((size_t)(vxm_box_voxels(&box) * vxm_type_size(reader->info.type)));
        const vxm_status status = reader->read(reader, &box, values);
        free(values);
        VXM_TRY(status);
    }
    return reader->verify(reader);
}

static vxm_status run(vxm_owner *owner, const char *data, size_t size)
{
    vxm_phrase words[MOST_PARTS] = {0};
    for (int i = 0; i < MOST_PARTS && chosen->files[i]; i++) {
        const char *mark = memmem(data, size, "\n@@\n", 4);
        const size_t length = mark ? (size_t)(mark - data) : size;
        VXM_TRY(vxm_file_save(owner->runtime, vxm_phrase_of("%s/%s", folder, chosen->files[i]).text,
                              chosen->path ? data : "twelve bytes", chosen->path ? (int64_t)length : 12));
        memcpy(words[i].text, data, VXM_MIN(length, sizeof words[i].text - 1));
        parts[i].data = data;
        parts[i].size = length;
        data += length + (mark ? 4 : 0);
        size -= length + (mark ? 4 : 0);
    }
    if (chosen->parse)
        return chosen->parse(owner, vxm_phrase_of("%s/%s", folder, chosen->path).text, words);
    vxm_read_options options = {.workspace_limit = VXM_MIB};
    if (chosen->path)
        return read_corners(owner, chosen->path, &options);
    options.axes = *words[1].text ? words[1].text : NULL;
    options.raw = words[2].text;
    return strstr(words[0].text, "..") ? VXM_OK : read_corners(owner, words[0].text, &options);
}

static void ignore_notice(void *user, vxm_level level, const char *text)
{
    (void)user, (void)level, (void)text;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    vxm_runtime runtime;
    vxm_runtime_init(&runtime);
    runtime.threads = 1;
    runtime.notice = ignore_notice;
    vxm_owner owner = {.runtime = &runtime};
    const vxm_status status = run(&owner, (const char *)data, size);
    vxm_empty(&owner);
    if (status != runtime.status || (status != VXM_OK && !*runtime.message) || runtime.bytes != 0)
        abort();
    vxm_runtime_destroy(&runtime);
    return 0;
}

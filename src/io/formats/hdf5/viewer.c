/* BigDataViewer's voxel size, which is in an XML file of the same name: that of the first view setup, as in
 * <voxelSize><unit>micron</unit><size>0.4 0.4 2</size></voxelSize>. */
#include "base/os.h"
#include "io/attributes.h"
#include "io/formats/hdf5/hdf5.h"

#include <expat.h>
#include <math.h>
#include <string.h>

typedef struct parsing {
    bool inside, done;
    vxm_phrase unit, size;
    vxm_phrase *text; /* that the open element fills; or NULL */
} parsing;

static void start_element(void *state, const char *name, const char **attributes)
{
    (void)attributes;
    parsing *job = state;
    job->inside |= !job->done && strcmp(name, "voxelSize") == 0;
    if (job->inside && strcmp(name, "unit") == 0)
        job->text = &job->unit;
    if (job->inside && strcmp(name, "size") == 0)
        job->text = &job->size;
}

static void end_element(void *state, const char *name)
{
    parsing *job = state;
    job->text = NULL;
    if (job->inside && strcmp(name, "voxelSize") == 0) {
        job->inside = false;
        job->done = true;
    }
}

static void add_text(void *state, const char *text, int length)
{
    const parsing *job = state;
    if (job->text)
        vxm_append(job->text->text, sizeof job->text->text, "%.*s", length, text);
}

static void free_parser(void *parser)
{
    XML_ParserFree(parser);
}

static vxm_status parse(const vxm_array *array, vxm_owner *owner, const vxm_file *file, parsing *job)
{
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser)
        return VXM_FAIL(array->runtime, VXM_ERROR_SPACE, "there is no memory to read %s", file->path);
    VXM_TRY(vxm_defer(owner, free_parser, parser));
    XML_SetUserData(parser, job);
    XML_SetElementHandler(parser, start_element, end_element);
    XML_SetCharacterDataHandler(parser, add_text);
    char piece[4096];
    for (int64_t at = 0; at < file->size && !job->done; at += (int64_t)sizeof piece) {
        const int bytes = (int)VXM_MIN(file->size - at, (int64_t)sizeof piece);
        VXM_TRY(vxm_file_read(file, at, bytes, piece));
        if (XML_Parse(parser, piece, bytes, at + bytes == file->size) != XML_STATUS_OK && !job->done)
            return VXM_BAD_FILE(array, "is described by %s, which is damaged: %s. Copy that again, or move it away",
                                file->path, XML_ErrorString(XML_GetErrorCode(parser)));
    }
    return VXM_OK;
}

vxm_status vxm_hdf5_read_viewer(vxm_array *array, vxm_owner *owner)
{
    const char *dot = strrchr(array->path, '.');
    vxm_axis_scale scales[VXM_AXES] = {0};
    parsing job = {0};
    vxm_file *file;
    char *path;
    VXM_TRY(vxm_own_text(owner, &path, "%.*s.xml", dot ? (int)(dot - array->path) : 0, array->path));
    if (!vxm_path_look(path).exists)
        return VXM_OK;
    VXM_TRY(vxm_array_open_file(array, path, &file));
    VXM_TRY(parse(array, owner, file, &job));
    const char *at = job.size.text;
    for (int axis = 0; axis < 3; axis++)
        scales[axis] = (vxm_axis_scale){fmax(vxm_os_parse_number(at, &at), 0), .unit = job.unit};
    return scales[VXM_X].step > 0 ? vxm_calibrate(array, scales, false) : VXM_OK;
}

/* Reading dcm2niix's log. It first describes every file. Each conversion then begins with "Converting FILE", and ends
 * with "Convert COUNT DICOM as OUTPUT (SIZE)" unless it is skipped or given up. */
#include "io/formats/dicom/log.h"

#include "base/os.h"

#include <math.h>
#include <string.h>

#define MOST_HEADER_BYTES (4 * VXM_MIB)

/* Numbers that follow a label, with one letter between them. */
static void read_numbers(const char *line, const char *label, int count, double *numbers)
{
    const char *at = strstr(line, label), *end;
    for (int i = 0; i < count; i++)
        numbers[i] = NAN;
    at = at ? at + strlen(label) : "";
    for (int i = 0; i < count && *at; i++, at = end + (*end != '\0')) {
        const double number = vxm_os_parse_number(at, &end);
        if (end == at)
            return;
        numbers[i] = number;
    }
}

static int64_t whole_number(double value)
{
    return fabs(value) < 0x1p53 ? (int64_t)value : -1;
}

static int64_t read_count(const char *line, const char *label)
{
    double number;
    read_numbers(line, label, 1, &number);
    return whole_number(number);
}

/* DICOM's x and y run against NIfTI's. */
static void take_vector(const double stated[3], double vector[3])
{
    for (int axis = 0; axis < 3; axis++)
        vector[axis] = axis < 2 ? -stated[axis] : stated[axis];
}

static size_t line_length(const char *line)
{
    return strcspn(line, "\r\n");
}

static const char *next_line(const char *line)
{
    line += line_length(line);
    return line + strspn(line, "\r\n");
}

/* A file's warnings come first, then its name, its position and orientation, and a line of sizes. */
bool vxm_next_dicom_file(const char **log, vxm_dicom_file *file)
{
    *file = (vxm_dicom_file){.path = "", .position = {NAN, NAN, NAN}, .direction = {{NAN, NAN, NAN}, {NAN, NAN, NAN}}};
    while (**log) {
        const char *start = *log;
        const vxm_phrase line = vxm_phrase_of("%.*s", (int)VXM_MIN(line_length(start), 300), start);
        double numbers[6];
        *log = next_line(start);
        if (vxm_starts_with(line.text, "DICOM file: ")) {
            file->path = start + strlen("DICOM file: ");
        } else if (vxm_starts_with(line.text, " patient position (0020,0032)")) {
            read_numbers(line.text, ")\t", 3, numbers);
            take_vector(numbers, file->position);
        } else if (vxm_starts_with(line.text, " orient (0020,0037)")) {
            read_numbers(line.text, ")\t", 6, numbers);
            take_vector(numbers, file->direction[0]);
            take_vector(numbers + 3, file->direction[1]);
        } else if (vxm_starts_with(line.text, "Warning: ")) {
            file->uncounted |= strstr(line.text, "Guessing this is a mosaic") ||
                               strstr(line.text, "Mosaic inferred without CSA") ||
                               strstr(line.text, "MOSAIC but number of slices");
            file->fragmented |= vxm_starts_with(line.text, "Warning: Compressed image stored as");
        } else if (vxm_starts_with(line.text, " acq ")) {
            file->series = read_count(line.text, " ser ");
            file->acquisition = read_count(line.text, " acq ");
            file->instance = read_count(line.text, " img ");
            file->echo = read_count(line.text, " echo ");
            file->is_phase = read_count(line.text, " ph ") > 0;
            file->offset = read_count(line.text, " offset ");
            file->bits = read_count(line.text, " bits ");
            read_numbers(line.text, " mm ", 2, file->spacing);
            read_numbers(line.text, " dim ", 3, numbers);
            for (int axis = 0; axis < 3; axis++)
                file->size[axis] = whole_number(numbers[axis]);
            return true;
        }
    }
    return false;
}

static bool is_ascii(char letter)
{
    return (unsigned char)letter < 0x80;
}

/* How much of an output's name is the name in a closing line; 0 if it does not start with that. On Windows the log has
 * another encoding than the folder, so only ASCII is compared. */
static size_t shared_length(const char *line, const char *output)
{
    const char *end = line + line_length(line), *own = output;
    while (end > line && !vxm_starts_with(end, " ("))
        end--;
    const char *name = end;
    while (name > line && !vxm_is_separator(name[-1]))
        name--;
    for (;; name++, own++) {
        while (name < end && !is_ascii(*name))
            name++;
        while (!is_ascii(*own))
            own++;
        if (name == end || *name != *own)
            return name == end ? (size_t)(own - output) : 0;
    }
}

/* The first and the last line of the conversion whose name is the longest start of the output's. Either may follow a
 * warning that lacks its line end. */
static size_t find_conversion(const char *log, const char *output, const char **first, const char **last)
{
    const char *opening = NULL;
    size_t longest = 0;
    for (const char *line = log; (line = strstr(line, "Convert")) != NULL; line = next_line(line)) {
        opening = vxm_starts_with(line, "Converting ") ? line : opening;
        const bool closes = opening && vxm_starts_with(line, "Convert ") && read_count(line, "Convert ") > 0;
        const size_t length = closes ? shared_length(line, output) : 0;
        if (length > longest) {
            longest = length;
            *first = opening;
            *last = line;
        }
    }
    return longest;
}

static bool find_file(const char *log, const char *path, vxm_dicom_file *file)
{
    while (vxm_next_dicom_file(&log, file)) {
        if (line_length(file->path) == strlen(path) && vxm_starts_with(file->path, path))
            return true;
    }
    return false;
}

static vxm_status load_header(vxm_owner *owner, vxm_dicom_source *source)
{
    vxm_file *file;
    source->header = (vxm_blob){.data = ""};
    if (!vxm_path_look(source->first_path).exists)
        return VXM_OK;
    VXM_TRY(vxm_file_open(owner, source->first_path, &file));
    return vxm_blob_load(owner, file, 0, VXM_MIN(file->size, MOST_HEADER_BYTES), &source->header);
}

vxm_status vxm_find_dicom_source(const vxm_converter *converter, const char *output, vxm_dicom_source *source)
{
    vxm_owner *owner = converter->owner;
    const char *opening = "Converting ", *closing = opening;
    const size_t length = find_conversion(converter->log, output, &opening, &closing);
    const char *path = opening + strlen("Converting ");
    *source = (vxm_dicom_source){.file_count = read_count(closing, "Convert "),
                                 .version = read_count(converter->log, "version v1.0.")};
    VXM_TRY(vxm_own_text(owner, (char **)&source->first_path, "%.*s", (int)line_length(path), path));
    VXM_TRY(vxm_own_text(owner, (char **)&source->said, "%.*s", (int)(closing - opening), opening));
    if (!length || !find_file(converter->log, source->first_path, &source->first))
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT,
                        "%s cannot be checked, since this dcm2niix does not say which files it has converted. Install "
                        "that of Debian, pip or conda-forge",
                        converter->name);
    const char *said = source->said;
    source->uneven = strstr(said, "Interslice distance varies");
    source->incomplete = strstr(said, "images may be missing, expected") || strstr(said, "Missing DICOMs, number") ||
                         strstr(said, "but found spatial position repeats");
    source->ragged = strstr(said, "not divisible by number of repeats");
    return load_header(owner, source);
}

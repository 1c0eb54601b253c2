/* Parsing and wording of numbers, sizes and names. */
#include "base/text.h"

#include "base/info.h"
#include "base/memory.h"
#include "base/os.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

vxm_phrase vxm_phrase_of(const char *format, ...)
{
    vxm_phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    vxm_os_format(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

void vxm_append(char *text, size_t size, const char *format, ...)
{
    const size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vxm_os_format(text + used, size - used, format, arguments);
    va_end(arguments);
}

vxm_phrase vxm_bytes_text(double bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"};
    int unit = 0;
    for (; bytes >= 1024 && unit < VXM_COUNT(units) - 1; unit++)
        bytes /= 1024;
    return vxm_phrase_of("%.*f %s", unit && bytes < 10 ? 1 : 0, bytes, units[unit]);
}

vxm_phrase vxm_budget_text(int64_t bytes)
{
    const int shift = bytes > (8 << 20) ? 20 : 10;
    return vxm_phrase_of("%" PRId64 "%c", (bytes + (1 << shift) - 1) >> shift, shift == 20 ? 'M' : 'K');
}

vxm_phrase vxm_choices_text(const char *const *names)
{
    vxm_phrase list = {{0}};
    for (int i = 0; names[i]; i++)
        vxm_append(list.text, sizeof list.text, "%s%s", i == 0 ? "" : names[i + 1] ? ", " : " or ", names[i]);
    return list;
}

/* Edits that turn one name into the other, a swap of neighbours counting as one. */
static int edit_distance(const char *a, const char *b)
{
    enum { LONGEST = 40 };
    const int rows = (int)strnlen(a, LONGEST);
    const int columns = (int)strnlen(b, LONGEST);
    int edits[LONGEST + 1][LONGEST + 1] = {{0}};
    for (int i = 0; i <= rows; i++) {
        for (int j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = i + j;
                continue;
            }
            const int changed = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            edits[i][j] = VXM_MIN(edits[i - 1][j - 1] + changed, VXM_MIN(edits[i - 1][j], edits[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                edits[i][j] = VXM_MIN(edits[i][j], edits[i - 2][j - 2] + 1);
        }
    }
    return edits[rows][columns];
}

vxm_phrase vxm_suggestion(const char *typed, const char *const *names)
{
    const size_t length = strlen(typed);
    const char *best = NULL;
    int least = (int)VXM_MIN(length / 3, 3) + 2;
    for (; *names; names++) {
        const size_t shared = VXM_MIN(length, strlen(*names));
        const bool prefix = shared >= 3 && strncasecmp(typed, *names, shared) == 0;
        const int distance = VXM_MIN(edit_distance(typed, *names), prefix ? 2 : least);
        if (distance < least) {
            least = distance;
            best = *names;
        }
    }
    return best ? vxm_phrase_of(" Did you mean %s?", best) : (vxm_phrase){{0}};
}

const char *const vxm_no_yes[] = {"no", "yes", NULL};

int vxm_find_name(const char *name, const char *const *names)
{
    for (int i = 0; names[i]; i++) {
        if (strcasecmp(name, names[i]) == 0)
            return i;
    }
    return -1;
}

bool vxm_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool vxm_ends_with(const char *text, const char *ending)
{
    return strlen(text) >= strlen(ending) && strcasecmp(text + strlen(text) - strlen(ending), ending) == 0;
}

vxm_status vxm_parse_choice(vxm_runtime *runtime, const char *what, const char *text, const char *const *names,
                            int *index)
{
    *index = vxm_find_name(text, names);
    if (*index < 0)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s is '%s', but must be %s.%s", what, text,
                        vxm_choices_text(names).text, vxm_suggestion(text, names).text);
    return VXM_OK;
}

vxm_status vxm_parse_bytes(vxm_runtime *runtime, const char *what, const char *text, int64_t *bytes)
{
    static const char prefixes[] = "KMGT";
    const char *rest;
    double value = vxm_os_parse_number(text, &rest);
    rest += strspn(rest, " ");
    const char *prefix = *rest ? strchr(prefixes, toupper((unsigned char)*rest)) : NULL;
    if (prefix) {
        value = ldexp(value, 10 * (int)(prefix - prefixes + 1));
        rest++;
    }
    if (!(value >= 1 && value <= 0x1p60) || vxm_find_name(rest, (const char *const[]){"", "B", "iB", NULL}) < 0)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s is '%s', but must be a size such as 256M or 6G", what, text);
    *bytes = (int64_t)value;
    return VXM_OK;
}

vxm_status vxm_parse_integer(vxm_runtime *runtime, const char *what, const char *text, int64_t least, int64_t most,
                             int64_t *value)
{
    const char *rest;
    const double number = vxm_os_parse_number(text, &rest);
    if (rest == text || *rest || number != floor(number) || number < (double)least || number > (double)most)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s is '%s', but must be a whole number from %" PRId64 " to %" PRId64,
                        what, text, least, most);
    *value = (int64_t)number;
    return VXM_OK;
}

vxm_status vxm_parse_numbers(vxm_runtime *runtime, const char *what, const char *text, vxm_numbers *numbers)
{
    *numbers = (vxm_numbers){0};
    for (const char *next = text; numbers->count < 3; next++) {
        const char *rest;
        const double value = vxm_os_parse_number(next, &rest);
        if (rest == next || !isfinite(value) || memchr(next, 'x', (size_t)(rest - next)))
            break;
        rest += strspn(rest, " ");
        next = rest + strcspn(rest, ",");
        const vxm_unit unit = vxm_unit_named(vxm_phrase_of("%.*s", (int)(next - rest), rest).text);
        if (next != rest && unit == VXM_UNIT_UNKNOWN)
            break;
        numbers->value[numbers->count] = value;
        numbers->unit[numbers->count++] = unit;
        if (!*next)
            return VXM_OK;
    }
    return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                    "%s is '%s', which is not a number or a short list of numbers. Write 2.5, or 2,2,0.5 for x,y,z",
                    what, text);
}

vxm_status vxm_parse_triple(vxm_runtime *runtime, const char *what, const char *text, vxm_numbers *numbers)
{
    VXM_TRY(vxm_parse_numbers(runtime, what, text, numbers));
    if (numbers->count == 2)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "%s is '%s', but takes one number for all axes or three for x,y,z; decimals take a point", what,
                        text);
    for (int axis = numbers->count; axis < 3; axis++) {
        numbers->value[axis] = numbers->value[0];
        numbers->unit[axis] = numbers->unit[0];
    }
    if (!numbers->unit[0] && !numbers->unit[1])
        numbers->unit[0] = numbers->unit[1] = numbers->unit[2];
    return VXM_OK;
}

vxm_status vxm_parse_extent(vxm_runtime *runtime, const char *what, const char *text, int64_t extent[3])
{
    vxm_numbers numbers;
    VXM_TRY(vxm_parse_triple(runtime, what, text, &numbers));
    for (int axis = 0; axis < 3; axis++) {
        const double value = numbers.value[axis];
        if (numbers.unit[axis] || value != floor(value) || value < 1 || value > VXM_MAX_SIDE)
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s is '%s', but must be whole numbers of voxels from 1 to %d",
                            what, text, VXM_MAX_SIDE);
        extent[axis] = (int64_t)value;
    }
    return VXM_OK;
}

const char *vxm_option(const char *const *options, const char *name)
{
    for (; options && options[0] && options[1]; options += 2) {
        if (strcasecmp(options[0], name) == 0)
            return options[1];
    }
    return NULL;
}

vxm_status vxm_check_options(vxm_runtime *runtime, const char *whose, const char *const *options,
                             const char *const *names)
{
    for (const char *const *option = options; option && *option; option += 2) {
        if (vxm_find_name(*option, names) < 0)
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s has no option '%s'; it takes %s.%s", whose, *option,
                            *names ? vxm_choices_text(names).text : "none", vxm_suggestion(*option, names).text);
        if (!option[1])
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s needs a value", *option);
        if (vxm_option(option + 2, *option))
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s is given twice; keep one", *option);
    }
    return VXM_OK;
}

vxm_status vxm_parse_switch(vxm_runtime *runtime, const char *const *options, const char *name, bool *on)
{
    int index = *on;
    if (vxm_option(options, name))
        VXM_TRY(
            vxm_parse_choice(runtime, vxm_phrase_of("--%s", name).text, vxm_option(options, name), vxm_no_yes, &index));
    *on = index;
    return VXM_OK;
}

void vxm_add_text(vxm_text *text, const char *format, ...)
{
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    const size_t end = text->length + vxm_os_format(NULL, 0, format, arguments);
    char *larger = end < text->room ? NULL : vxm_allocate(text->owner, 2 * (int64_t)end + 256, 1);
    if (larger) {
        if (text->characters)
            memcpy(larger, text->characters, text->length);
        text->characters = larger;
        text->room = 2 * end + 256;
    }
    if (end < text->room)
        text->length += vxm_os_format(text->characters + text->length, text->room - text->length, format, again);
    va_end(again);
    va_end(arguments);
}

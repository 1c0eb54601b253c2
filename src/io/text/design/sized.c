/* FSL's VEST and BROCCOLI's format: the sizes, and then the numbers in any layout. */
#include "io/text/design/layouts.h"
#include "io/text/number.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#define NAME_KEY "/ContrastName"

/* The file as one run of words. */
typedef struct words {
    vxm_rows *rows;
    int column;
    const char *word; /* NULL at the end */
} words;

static vxm_status next_word(words *w)
{
    if (++w->column >= w->rows->count) {
        VXM_TRY(vxm_next_row(w->rows));
        w->column = 0;
    }
    w->word = w->rows->count ? vxm_cell(w->rows, w->column) : NULL;
    return VXM_OK;
}

static bool is_count(const char *text, int most, int *count)
{
    vxm_number number;
    if (!text || !vxm_scan_number(text, &number) || number.value != floor(number.value) || number.value < 1 ||
        number.value > most)
        return false;
    *count = (int)number.value;
    return true;
}

static vxm_status read_size(words *w, int *size)
{
    const vxm_phrase key = vxm_phrase_of("%s", w->word);
    const int64_t line = w->rows->line;
    VXM_TRY(next_word(w));
    if (!is_count(w->word, VXM_LARGEST_DESIGN_SIZE, size))
        return VXM_BAD_LINE(w->rows, line, "%s must be followed by a whole number from 1 to %d", key.text,
                            VXM_LARGEST_DESIGN_SIZE);
    return VXM_OK;
}

/* Goes to the last word before the numbers. */
static vxm_status read_sizes(words *w, bool vest, vxm_design *design)
{
    static const char *const keys[] = {"NumWaves", "NumRegressors", "NumPoints", "NumContrasts", "NumSubjects", NULL};
    while (vest || !design->rows || !design->columns) {
        VXM_TRY(next_word(w));
        if (!w->word)
            return VXM_BAD_ROW(w->rows, "the file ends before its %s. Save it again", vest ? "/Matrix" : "numbers");
        if (vest && strcasecmp(w->word, "/Matrix") == 0)
            break;
        const int key = vest && *w->word != '/' ? -1 : vxm_find_name(w->word + vest, keys);
        if (key < 0 && !vest)
            return VXM_BAD_ROW(w->rows, "'%.60s' stands where NumSubjects or NumContrasts should", w->word);
        if (key >= 0)
            VXM_TRY(read_size(w, key < 2 ? &design->columns : &design->rows));
    }
    if (!design->rows || !design->columns)
        return VXM_BAD_ROW(w->rows, "%s must come before /Matrix",
                           design->columns ? "/NumPoints or /NumContrasts" : "/NumWaves");
    return VXM_OK;
}

static vxm_status read_numbers(vxm_owner *owner, words *w, vxm_design *design)
{
    int64_t found = 0;
    const int64_t wanted = (int64_t)design->rows * design->columns, line = w->rows->line;
    if (wanted <= w->rows->lines.file_bytes) /* else the header is wrong, and the numbers are only counted */
        VXM_TRY(vxm_allocate_design(owner, design));
    for (;; found++) {
        double value;
        VXM_TRY(next_word(w));
        if (!w->word)
            break;
        VXM_TRY(
            vxm_design_number(w->rows, w->column, "Put blanks or tabs between numbers, and # before a note", &value));
        if (design->values && found < wanted) {
            design->values[found] = value;
            if (found % design->columns == 0)
                design->lines[found / design->columns] = (int)w->rows->line;
        }
    }
    if (found != wanted)
        return VXM_BAD_LINE(w->rows, line,
                            "the header states %d rows of %d numbers, but %" PRId64 " numbers follow, not %" PRId64
                            ". Correct the one or the other",
                            design->rows, design->columns, found, wanted);
    return VXM_OK;
}

/* What follows the key is free text, and is not cut into words. */
static void hide_contrast_name(char *line)
{
    if (strncasecmp(line + strspn(line, " \t"), NAME_KEY, strlen(NAME_KEY)) == 0)
        *line = '\0';
}

static vxm_status read_contrast_name(vxm_owner *owner, char *line, vxm_design *design)
{
    int row;
    line += strspn(line, " \t");
    if (strncasecmp(line, NAME_KEY, strlen(NAME_KEY)) != 0)
        return VXM_OK;
    char *gap = line + strcspn(line, " \t");
    const char *name = gap + strspn(gap, " \t");
    int length = (int)strlen(name);
    *gap = '\0';
    while (length && strchr(" \t", name[length - 1]))
        length--;
    const int quotes = length >= 2 && *name == '"' && strchr(name + 1, '"') == name + length - 1;
    if (length == 2 * quotes || !is_count(line + strlen(NAME_KEY), design->rows, &row))
        return VXM_OK;
    if (!design->row_names)
        VXM_NEW(owner, design->row_names, design->rows);
    return vxm_own_text(owner, &design->row_names[row - 1], "%.*s", length - 2 * quotes, name + quotes);
}

static vxm_status read_contrast_names(vxm_owner *owner, vxm_lines *lines, vxm_design *design)
{
    vxm_rewind_lines(lines);
    for (;;) {
        VXM_TRY(vxm_next_line(lines));
        if (!lines->text)
            return VXM_OK;
        VXM_TRY(read_contrast_name(owner, lines->text, design));
    }
}

vxm_status vxm_read_sized_design(vxm_owner *owner, vxm_rows *rows, bool vest, vxm_design *design)
{
    words w = {rows, .word = NULL};
    rows->tidy = hide_contrast_name;
    VXM_TRY(vxm_find_dialect(rows, " ", NULL));
    VXM_TRY(read_sizes(&w, vest, design));
    VXM_TRY(read_numbers(owner, &w, design));
    return read_contrast_names(owner, &rows->lines, design);
}

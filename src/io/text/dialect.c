/* Choosing a table's separator and decimal mark, and reading its numbers by them. */
#include "io/text/dialect.h"

#include <math.h>
#include <string.h>

#define DIGITS "0123456789"
#define PLAIN_DECIMALS "Save the table with commas between columns, decimal points and no thousands separators"
enum { SAMPLED_ROWS = 1000, SAMPLED_CELLS = 1 << 18 };

typedef struct sample {
    int64_t numbers;
    bool splits, has_key, comment_has_key;
    bool ragged; /* a row has fewer cells than the first, or over one more */
    int first_cells;
    bool points, commas; /* that can only be decimal */
    /* A bit for each column, modulo 64, that has a number such as 1.234; such as 987; such as 1234. */
    uint64_t doubtful, small, large;
} sample;

bool vxm_scan_cell(const char *cell, vxm_number *number)
{
    static const char *const truths[] = {"false", "true", NULL};
    if (vxm_scan_number(cell, number))
        return true;
    *number = (vxm_number){.value = vxm_find_name(cell, truths)};
    return number->value >= 0;
}

static void count_numbers(const vxm_rows *rows, sample *s)
{
    for (int column = 0; column < rows->count; column++) {
        vxm_number number;
        s->numbers -= strcmp(vxm_cell(rows, column), ",") == 0; /* "1 , 2" is not between blanks */
        if (!vxm_scan_cell(vxm_cell(rows, column), &number))
            continue;
        s->numbers++;
        s->points |= number.mark == '.' && !number.doubtful;
        s->commas |= number.mark == ',' && !number.doubtful;
        const uint64_t bit = (uint64_t)1 << column % 64;
        if (number.mark == '.' && number.doubtful)
            s->doubtful |= bit;
        else if (!number.mark && number.value != 0)
            *(fabs(number.value) < 1000 ? &s->small : &s->large) |= bit;
    }
}

static vxm_status take_sample(vxm_rows *rows, const char *key, sample *s)
{
    *s = (sample){.splits = rows->separator == ' '};
    vxm_rewind_rows(rows);
    for (int row = 0, cells = 0; row <= SAMPLED_ROWS && cells < SAMPLED_CELLS; cells += rows->all_cells) {
        VXM_TRY(vxm_cut_row(rows));
        if (!rows->lines.text || rows->unclosed)
            break;
        const bool has_key = key && *key && vxm_find_in_header(rows, key) >= 0;
        if (rows->comment) {
            s->comment_has_key |= has_key;
            continue;
        }
        s->has_key |= has_key;
        s->splits |= rows->all_cells > 1;
        s->first_cells = row ? s->first_cells : rows->all_cells;
        s->ragged |= rows->all_cells < s->first_cells || rows->all_cells > s->first_cells + 1;
        count_numbers(rows, s);
        row++;
    }
    if (key && !*key) { /* blanks may be part of the names and the text of a single column */
        s->has_key = s->splits = s->first_cells > 1 && (rows->separator != ' ' || (s->numbers > 0 && !s->ragged));
        s->numbers = s->splits || rows->separator == ';' ? s->numbers : -1;
    }
    return VXM_OK;
}

/* Text may hold numbers between blanks, as "group 1 vs 2" does, so a header outranks them. */
static int rank_of(const sample *s, char separator)
{
    if (s->has_key || (s->comment_has_key && s->splits))
        return separator == ' ' ? 2 : 3;
    return s->splits;
}

/* A column that groups thousands has no 1234, and its numbers below 1000 have no point. Scripts put tabs between
 * numbers with three decimals, while semicolons come from places that have the decimal comma. */
static char decimal_mark_of(const sample *s, char separator)
{
    if (s->points != s->commas)
        return s->points ? '.' : ',';
    if (separator == ',' || separator == ' ')
        return '.';
    const bool ungrouped = s->doubtful & s->large, mixed = s->doubtful & s->small;
    return !s->commas && (ungrouped || (separator == '\t' && !mixed)) ? '.' : 0;
}

vxm_status vxm_find_dialect(vxm_rows *rows, const char *separators, const char *key)
{
    sample best = {.numbers = INT64_MIN};
    char chosen = *separators;
    for (; *separators; separators++) {
        sample s;
        rows->separator = *separators;
        VXM_TRY(take_sample(rows, key, &s));
        const int lead = rank_of(&s, *separators) - rank_of(&best, chosen);
        if (lead > 0 || (lead == 0 && s.numbers > best.numbers)) {
            best = s;
            chosen = *separators;
        }
    }
    rows->separator = chosen;
    rows->decimal_mark = decimal_mark_of(&best, chosen);
    vxm_rewind_rows(rows);
    return VXM_OK;
}

static vxm_status check_mark(vxm_rows *rows, const char *cell, const vxm_number *number)
{
    if (number->doubtful && number->mark != rows->decimal_mark)
        return VXM_BAD_ROW(rows, "the %s in '%s' may separate decimals or thousands. " PLAIN_DECIMALS,
                           number->mark == '.' ? "point" : "comma", cell);
    int64_t *first = number->mark == '.' ? &rows->point_line : &rows->comma_line;
    *first = *first ? *first : rows->line;
    if (rows->point_line && rows->comma_line)
        return VXM_BAD_ROW(
            rows, "a number has a %s, but one in line %" PRId64 " has a %s. Write '%.60s' and all others alike",
            number->mark == '.' ? "point" : "comma", number->mark == '.' ? rows->comma_line : rows->point_line,
            number->mark == '.' ? "comma" : "point", cell);
    return VXM_OK;
}

vxm_status vxm_cell_number(vxm_rows *rows, int column, double *value, bool *found)
{
    const char *cell = vxm_cell(rows, column);
    vxm_number number;
    *found = vxm_scan_cell(cell, &number);
    *value = number.value;
    return number.mark ? check_mark(rows, cell, &number) : VXM_OK;
}

/* Digits in groups of three, as in 1,234.5 or 1'234'567, or with spaces of any width between them. */
static bool is_grouped(const char *cell)
{
    cell += vxm_minus_length(cell);
    const size_t first = strspn(cell, DIGITS), gap = strspn(cell + first, ".,' \xC2\xA0\xE2\x80\xAF\x89\x99");
    const char *group = cell + first + gap;
    return first >= 1 && first <= 3 && gap && strspn(group, DIGITS) == 3 && strchr(".,' \xC2\xE2", group[3]);
}

vxm_phrase vxm_why_no_number(const char *cell, const char *advice)
{
    const size_t length = strlen(cell);
    int shown = (int)VXM_MIN(length, 60);
    while ((cell[shown] & 0xC0) == 0x80) /* not within a character */
        shown--;
    if (!length)
        return vxm_phrase_of("is empty. Fill it in, or leave the row out");
    if (is_grouped(cell))
        advice = "Leave out thousands separators";
    else if (strpbrk(cell, DIGITS) && (cell[length - 1] == '-' || (*cell == '(' && cell[length - 1] == ')')))
        advice = "Write a negative number with a minus sign before it";
    else if (strncmp(cell, "\xEF\xBC", 2) == 0)
        advice = "Type it with the digits 0 to 9, and not their full-width forms";
    return vxm_phrase_of("is '%.*s', which is not a plain number. %s", shown, cell, advice);
}

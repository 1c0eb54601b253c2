/* Writing CSV: whole numbers in full and others rounded, with a decimal point. Rows are formatted in parallel. */
#include "io/text/csv_write.h"

#include "base/box.h"
#include "base/pool.h"
#include "io/writer.h"

#include <math.h>
#include <string.h>

enum { LONGEST_FIELD = 24, MOST_BLOCK_ROWS = 256, BLOCKS_FOR_EACH_THREAD = 4, MOST_BLOCKS = 32 };

vxm_csv_writer vxm_csv_to_callback(vxm_owner *owner, const char *const *names, vxm_rows_callback taker, void *user)
{
    vxm_csv_writer writer = {.owner = owner, .names = names, .taker = taker, .user = user};
    while (names[writer.columns])
        writer.columns++;
    return writer;
}

vxm_status vxm_csv_prepare(vxm_owner *owner, const char *path, bool force, const char *const *names,
                           vxm_csv_writer **writer)
{
    VXM_TRY(vxm_check_output(owner->runtime, path, force));
    VXM_NEW(owner, *writer, 1);
    **writer = vxm_csv_to_callback(owner, names, NULL, NULL);
    (*writer)->path = path;
    (*writer)->force = force;
    return vxm_path_folder(owner, path, &(*writer)->folder);
}

static vxm_status put(vxm_csv_writer *writer, const char *text, int64_t bytes)
{
    VXM_TRY(vxm_file_write(writer->file, writer->bytes, bytes, text));
    writer->bytes += bytes;
    return VXM_OK;
}

char *vxm_quote_cell(char *to, const char *cell, bool alone)
{
    const bool quoted = strpbrk(cell, ",;\"\t\r\n") || *cell == '#' || (alone && strchr(cell, ' '));
    if (quoted)
        *to++ = '"';
    for (; *cell; cell++) {
        if (*cell == '"')
            *to++ = '"';
        *to++ = *cell;
    }
    if (quoted)
        *to++ = '"';
    return to;
}

vxm_status vxm_csv_start(vxm_csv_writer *writer)
{
    int64_t room = 1;
    char *header;
    for (int i = 0; i < writer->columns; i++)
        room += 2 * (int64_t)strlen(writer->names[i]) + 3;
    VXM_NEW(writer->owner, header, room);
    char *next = header;
    for (int i = 0; i < writer->columns; i++) {
        next = vxm_quote_cell(next, writer->names[i], writer->columns == 1);
        *next++ = i + 1 < writer->columns ? ',' : '\n';
    }
    VXM_TRY(vxm_check_cancelled(writer->owner->runtime));
    VXM_TRY(vxm_file_create(writer->owner, writer->path, &writer->file));
    return next > header ? put(writer, header, next - header) : VXM_OK;
}

static char *format_digits(char *text, uint64_t number, int least_digits)
{
    int digits = 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        digits++;
    digits = VXM_MAX(digits, least_digits);
    for (int i = digits - 1; i >= 0; i--, number /= 10)
        text[i] = (char)('0' + number % 10);
    return text + digits;
}

/* As %g, for 0.001 <= value < 10^(digits - 1). The power of ten is exact, and fma gives what the product rounded off.
 */
static char *format_fraction(char *text, double value, int digits)
{
    static const double powers[] = {1,   1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,
                                    1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17};
    int decimals = 1;
    while (value * powers[decimals] < powers[digits - 1])
        decimals++;
    const double scaled = value * powers[decimals];
    uint64_t number = (uint64_t)scaled;
    const double past_half = scaled - (double)number - 0.5 + fma(value, powers[decimals], -scaled);
    number += past_half > 0 || (past_half == 0 && number % 2);
    for (; decimals > 0 && number % 10 == 0; decimals--)
        number /= 10;
    text = format_digits(text, number / (uint64_t)powers[decimals], 1);
    *text = '.';
    return decimals ? format_digits(text + 1, number % (uint64_t)powers[decimals], decimals) : text;
}

/* printf would take most of the time of measuring many labels, so it gets only the very large and the very small. */
static char *format_number(char *text, double value, int most_digits)
{
    const double size = fabs(value);
    const bool is_whole = size <= 0x1p63 && value == floor(value);
    if (!is_whole && !(size > 0.001 && size < 1e11)) {
        *text = '\0';
        vxm_append(text, LONGEST_FIELD, isnan(value) ? "NaN" : "%.*g", most_digits, value);
        return text + strlen(text);
    }
    if (value < 0)
        *text++ = '-';
    return is_whole ? format_digits(text, (uint64_t)size, 1) : format_fraction(text, size, most_digits);
}

typedef struct formatting {
    int columns;
    const vxm_user_cells *user;
    vxm_row_source values;
    void *state;
    int64_t first, end;
    int64_t most_blocks, block_rows, block_bytes;
    char *text;
    int64_t lengths[MOST_BLOCKS];
} formatting;

static vxm_status format_block(void *state, int64_t block, int worker)
{
    (void)worker;
    formatting *f = state;
    char *const start = f->text + block * f->block_bytes;
    char *next = start;
    const int64_t first = f->first + block * f->block_rows;
    for (int64_t row = first; row < VXM_MIN(first + f->block_rows, f->end); row++) {
        double values[VXM_MAX_COLUMNS];
        VXM_TRY(f->values(f->state, row, values));
        for (int i = 0; i < f->columns; i++) {
            if (f->user && f->user->is_text[i] && !isnan(values[i]))
                next = vxm_quote_cell(next, f->user->words.of[(int64_t)values[i]], f->columns == 1);
            else
                next = format_number(next, values[i], f->user ? 15 : 12);
            *next++ = i + 1 < f->columns ? ',' : '\n';
        }
    }
    f->lengths[block] = next - start;
    return VXM_OK;
}

static vxm_status hand_over(vxm_runtime *runtime, const vxm_csv_writer *writer, const formatting *f)
{
    double *values = (double *)f->text;
    const int64_t rows = VXM_MIN(f->most_blocks * f->block_rows, f->end - f->first);
    for (int64_t row = 0; row < rows; row++)
        VXM_TRY(f->values(f->state, f->first + row, values + row * f->columns));
    return writer->taker(writer->user, values, rows) ? VXM_FAIL(runtime, VXM_CANCELLED, "cancelled") : VXM_OK;
}

static vxm_status append(vxm_owner *owner, vxm_csv_writer *writer, formatting *f, double done)
{
    VXM_NEW(owner, f->text, f->most_blocks * f->block_bytes);
    for (; f->first < f->end; f->first += f->most_blocks * f->block_rows) {
        const int64_t blocks = VXM_MIN(f->most_blocks, vxm_divide_up(f->end - f->first, f->block_rows));
        VXM_TRY(vxm_show_progress(owner->runtime, done));
        VXM_TRY(writer->taker ? hand_over(owner->runtime, writer, f)
                              : vxm_parallel(owner->runtime, blocks, format_block, f));
        for (int64_t block = 0; block < blocks && !writer->taker; block++)
            VXM_TRY(put(writer, f->text + block * f->block_bytes, f->lengths[block]));
    }
    return VXM_OK;
}

vxm_status vxm_csv_append(vxm_csv_writer *writer, int64_t count, int64_t room, double done, vxm_row_source values,
                          void *state)
{
    vxm_owner owner = {.runtime = writer->owner->runtime};
    const vxm_user_cells *user = writer->user_cells;
    int64_t row_bytes = (int64_t)writer->columns * LONGEST_FIELD;
    for (int i = 0; user && i < writer->columns; i++)
        row_bytes += user->is_text[i] ? 2 * user->words.longest : 0;
    const int64_t blocks = VXM_MIN(owner.runtime->threads * BLOCKS_FOR_EACH_THREAD, MOST_BLOCKS);
    const int64_t rows = VXM_MAX(VXM_MIN(VXM_MIN(room / row_bytes, count) / blocks, MOST_BLOCK_ROWS), 1);
    formatting f = {writer->columns, user, values, state, 0, count, blocks, rows, .block_bytes = rows * row_bytes};
    const vxm_status status = append(&owner, writer, &f, done);
    vxm_empty(&owner);
    writer->rows += count;
    return status;
}

vxm_status vxm_csv_finish(const vxm_csv_writer *writer, vxm_commit *commit)
{
    return vxm_commit_add_file(commit, writer->file, vxm_replacing(writer->force));
}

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

/* Most fields are counts and coordinates, and printf would take most of the time of a large table. */
static char *format_number(char *text, double value, int most_digits)
{
    if (!(fabs(value) <= 0x1p63 && value == floor(value))) {
        *text = '\0';
        vxm_append(text, LONGEST_FIELD, isnan(value) ? "NaN" : "%.*g", most_digits, value);
        return text + strlen(text);
    }
    if (value < 0)
        *text++ = '-';
    value = fabs(value);
    int digits = 1;
    for (uint64_t rest = (uint64_t)value; rest >= 10; rest /= 10)
        digits++;
    uint64_t rest = (uint64_t)value;
    for (int i = digits - 1; i >= 0; i--, rest /= 10)
        text[i] = (char)('0' + rest % 10);
    return text + digits;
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

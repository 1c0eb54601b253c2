/* The design that a formula made, as a table and as a picture. */
#include "io/picture/picture.h"
#include "io/text/csv_write.h"
#include "ops/stats/permute/permute.h"

#include <math.h>
#include <string.h>

enum { MARGIN = 16, LONGEST_NAME = 32, WIDEST = 640, TALLEST = 640, BACKGROUND = 32 };

static vxm_status add_cell(vxm_text *line, const char *cell, char after)
{
    char *quoted;
    VXM_NEW(line->owner, quoted, 2 * strlen(cell) + 4);
    *vxm_quote_cell(quoted, cell, false) = '\0';
    vxm_add_text(line, "%s%c", quoted, after);
    return VXM_OK;
}

vxm_status vxm_write_design_table(void *output, vxm_owner *owner, const vxm_sink *sink)
{
    const vxm_analysis *a = ((const vxm_study_output *)output)->analysis;
    const vxm_design *design = &a->design;
    vxm_text line = {.owner = owner};
    for (int row = -1; row < design->rows; row++, line.length = 0) {
        if (a->study.source_count == design->rows)
            VXM_TRY(add_cell(&line, row < 0 ? "file" : vxm_node_origin(a->study.sources[row]), ','));
        for (int column = 0; column < design->columns; column++) {
            const char after = column + 1 < design->columns ? ',' : '\n';
            if (row < 0)
                VXM_TRY(add_cell(&line, design->column_names[column], after));
            else if (vxm_varies(a, column))
                vxm_add_text(&line, "voxelwise%c", after);
            else
                vxm_add_text(&line, "%.15g%c", vxm_design_row(design, row)[column] + 0.0, after);
        }
        VXM_TRY(sink->write(sink->state, line.characters, (int64_t)line.length));
    }
    return VXM_OK;
}

/* Turned, so that each column is a band beside its name. Each is scaled by its largest size, and 0 is grey. */
vxm_status vxm_write_design_picture(void *output, vxm_owner *owner, const vxm_sink *sink)
{
    const vxm_analysis *a = ((const vxm_study_output *)output)->analysis;
    const vxm_design *design = &a->design;
    const int band = VXM_MAX(VXM_MIN(TALLEST / design->columns, 2 * VXM_LETTER_HEIGHT), 1);
    const int width = design->rows > WIDEST ? WIDEST : WIDEST / design->rows * design->rows;
    int letters = 0;
    vxm_picture picture;
    char *packed;
    int64_t bytes;
    for (int column = 0; column < design->columns && band > VXM_LETTER_HEIGHT; column++)
        letters = VXM_MAX(letters, (int)VXM_MIN(strlen(design->column_names[column]), LONGEST_NAME));
    const int left = 2 * MARGIN + letters * VXM_LETTER_WIDTH;
    VXM_TRY(
        vxm_picture_create(owner, left + width + MARGIN, design->columns * band + 2 * MARGIN, BACKGROUND, &picture));
    for (int column = 0; column < design->columns; column++) {
        const int top = MARGIN + column * band;
        double largest = 1e-300;
        for (int row = 0; row < design->rows; row++)
            largest = fmax(largest, fabs(vxm_design_row(design, row)[column]));
        if (vxm_varies(a, column) && letters)
            vxm_picture_write(&picture, left, top + (band - VXM_LETTER_HEIGHT) / 2, "voxelwise");
        for (int x = 0; x < width && !vxm_varies(a, column); x++) {
            const double value = vxm_design_row(design, (int64_t)x * design->rows / width)[column] / largest;
            vxm_picture_fill(&picture, left + x, top, 1, band - 2 * (band > 4), (uint8_t)(128 + 127 * value));
        }
        vxm_phrase name = vxm_phrase_of("%.*s", letters, design->column_names[column]);
        for (char *letter = name.text; *letter; letter++)
            *letter = (char)(*letter >= 'A' && *letter <= 'Z' ? *letter - 'A' + 'a' : *letter);
        vxm_picture_write(&picture, MARGIN, top + (band - VXM_LETTER_HEIGHT) / 2, name.text);
    }
    VXM_TRY(vxm_picture_encode(owner, &picture, "the design", &packed, &bytes));
    return sink->write(sink->state, packed, bytes);
}

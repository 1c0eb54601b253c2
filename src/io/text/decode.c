/* From a file's bytes to text, a block at a time, by iconv. */
#include "io/text/decode.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define LONGEST_LINE (16 * VXM_MIB)
enum { BLOCK_BYTES = 16 << 10, LINE_ROOM = 4 * BLOCK_BYTES };

typedef struct vxm_decoder {
    vxm_owner *owner;
    vxm_file *file;
    vxm_status refusal;
    const char *encoding;
    iconv_t converter;
    int64_t offset; /* of the first byte that is not decoded */
    bool after_return;

    char *text;
    int64_t room;
    int64_t first, end; /* of the text that is decoded and not yet handed out */
} decoder;

static void close_converter(void *converter)
{
    iconv_close(converter);
}

static vxm_status open_decoder(vxm_owner *owner, vxm_file_source source, const vxm_text_kind *kind, decoder *d)
{
    char mark[3] = "";
    *d = (decoder){owner, .refusal = kind->refusal, .encoding = "UTF-8"};
    VXM_TRY(vxm_file_open_source(owner, source, &d->file));
    const char *path = source.path;
    if (d->file->size > kind->most_bytes)
        return VXM_FAIL(owner->runtime, d->refusal, "%s has %s, but the limit for %s is %s. Is it the right file?",
                        path, vxm_bytes_text((double)d->file->size).text, kind->name,
                        vxm_bytes_text((double)kind->most_bytes).text);
    VXM_TRY(vxm_file_read(d->file, 0, VXM_MIN(d->file->size, 2), mark));
    if (strcmp(mark, "\xFF\xFE") == 0)
        d->encoding = "UTF-16LE";
    else if (strcmp(mark, "\xFE\xFF") == 0)
        d->encoding = "UTF-16BE";
    d->converter = iconv_open("UTF-8", d->encoding);
    if ((intptr_t)d->converter == -1)
        return VXM_FAIL(owner->runtime, d->refusal, "cannot read %s: this system does not decode %s. Save it as UTF-8",
                        path, d->encoding);
    return vxm_defer(owner, close_converter, d->converter);
}

/* Turns \r\n and \r into \n. Returns the new end. */
static char *unify_line_ends(decoder *d, char *text, char *end)
{
    if (!d->after_return && !memchr(text, '\r', (size_t)(end - text)))
        return end;
    bool after_return = d->after_return;
    char *to = text;
    for (; text < end; text++) {
        const char letter = *text;
        *to = (char)(letter == '\r' ? '\n' : letter);
        to += letter != '\n' || !after_return;
        after_return = letter == '\r';
    }
    d->after_return = after_return;
    return to;
}

static int64_t count_lines(const decoder *d)
{
    int64_t count = 0;
    for (int64_t i = d->first; i < d->end && d->text[i]; i++)
        count += d->text[i] == '\n';
    return count;
}

/* Appends the next block to the text, whose first line is `line`. A character that the block cuts is read again. */
static vxm_status decode_block(decoder *d, int64_t line)
{
    char block[BLOCK_BYTES];
    char *const start = d->text + d->end;
    char *from = block, *to = start;
    size_t left = (size_t)VXM_MIN(d->file->size - d->offset, BLOCK_BYTES), room = (size_t)(d->room - d->end - 1);
    VXM_TRY(vxm_file_read(d->file, d->offset, (int64_t)left, block));
    const bool stopped = iconv(d->converter, &from, &left, &to, &room) == (size_t)-1;
    const bool invalid = stopped && (errno == EILSEQ || from == block);
    const bool binary = memchr(start, 0, (size_t)(to - start));
    if (d->offset == 0 && to - start >= 3 && memcmp(start, BYTE_ORDER_MARK, 3) == 0)
        d->first = 3;
    d->offset += from - block;
    d->end = unify_line_ends(d, start, to) - d->text;
    if (binary)
        return VXM_FAIL(d->owner->runtime, d->refusal,
                        "%s is not text: line %" PRId64 " holds a NUL byte. If it is a workbook, a MATLAB file or "
                        "UTF-16 without a byte-order mark, save it as plain text or CSV, in UTF-8",
                        d->file->path, line + count_lines(d));
    if (invalid)
        return VXM_FAIL(d->owner->runtime, d->refusal,
                        "%s, line %" PRId64 ": the byte 0x%02X is not valid %s. Save the file as plain text with the "
                        "encoding UTF-8; a workbook, as \"CSV UTF-8\"",
                        d->file->path, line + count_lines(d), (unsigned char)*from, d->encoding);
    return VXM_OK;
}

vxm_status vxm_load_text(vxm_owner *owner, const char *path, const vxm_text_kind *kind, char **text)
{
    decoder d;
    VXM_TRY(open_decoder(owner, VXM_ON_PATH(path), kind, &d));
    d.room = d.file->size * 3 / 2 + 1; /* two bytes of UTF-16 give three at most */
    VXM_NEW(owner, d.text, d.room);
    while (d.offset < d.file->size)
        VXM_TRY(decode_block(&d, 1));
    d.text[d.end] = '\0';
    *text = d.text + d.first;
    return VXM_OK;
}

vxm_status vxm_open_lines(vxm_owner *owner, vxm_file_source source, const vxm_text_kind *kind, vxm_lines *lines)
{
    decoder *d;
    VXM_NEW(owner, d, 1);
    VXM_TRY(open_decoder(owner, source, kind, d));
    d->room = LINE_ROOM;
    VXM_NEW(owner, d->text, d->room);
    *lines = (vxm_lines){owner->runtime, d->file->path, d->file->size, .decoder = d};
    return VXM_OK;
}

/* Moves the unfinished line to the front, with room for another block behind it. */
static vxm_status make_room(decoder *d, int64_t line)
{
    const char *rest = d->text + d->first;
    d->end -= d->first;
    d->first = 0;
    if (d->end > LONGEST_LINE)
        return VXM_FAIL(d->owner->runtime, d->refusal, "%s, line %" PRId64 ": the limit for a line is %s. Break it up",
                        d->file->path, line, vxm_bytes_text(LONGEST_LINE).text);
    if (d->end > d->room - LINE_ROOM / 2) {
        VXM_NEW(d->owner, d->text, 2 * d->room);
        d->room *= 2;
    }
    if (d->text != rest)
        memmove(d->text, rest, (size_t)d->end);
    return VXM_OK;
}

vxm_status vxm_next_line(vxm_lines *lines)
{
    decoder *d = lines->decoder;
    const char *end = memchr(d->text + d->first, '\n', (size_t)(d->end - d->first));
    while (!end && d->offset < d->file->size) {
        VXM_TRY(make_room(d, lines->number + 1));
        const int64_t searched = d->end;
        VXM_TRY(decode_block(d, lines->number + 1));
        end = memchr(d->text + searched, '\n', (size_t)(d->end - searched));
    }
    if (d->first == d->end) {
        lines->text = NULL;
        return VXM_OK;
    }
    lines->text = d->text + d->first;
    lines->length = end ? end - lines->text : d->end - d->first;
    lines->text[lines->length] = '\0';
    lines->number++;
    d->first += lines->length + (end != NULL);
    return VXM_OK;
}

void vxm_rewind_lines(vxm_lines *lines)
{
    decoder *d = lines->decoder;
    d->offset = d->first = d->end = 0;
    d->after_return = false;
    lines->number = 0;
}

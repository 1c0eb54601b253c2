/* Cutting the text of a workflow into words. */
#include "workflow/scan.h"

#include "io/text/number.h"

#include <string.h>

#define NO_BREAK_SPACE "\xC2\xA0"

vxm_status vxm_start_scanner(vxm_owner *owner, const char *text, size_t length, bool by_lines, vxm_scanner *scanner)
{
    char *plain;
    VXM_NEW(owner, plain, (int64_t)length + 1);
    *scanner = (vxm_scanner){owner->runtime, plain, .by_lines = by_lines, .place = 1, .word_place = 1};
    VXM_NEW(owner, scanner->words, 2 * (int64_t)length + 2);
    for (size_t i = 0; i < length; i++) { /* a chain comes from no file, and may still hold \r */
        if (text[i] != '\r')
            *plain++ = text[i];
        else if (i + 1 == length || text[i + 1] != '\n')
            *plain++ = '\n';
    }
    vxm_skip_lines(scanner);
    return VXM_OK;
}

static const char *past_blanks(const char *at)
{
    for (at += strspn(at, " \t"); strncmp(at, NO_BREAK_SPACE, 2) == 0; at += strspn(at, " \t"))
        at += 2;
    return at;
}

static const char *past_comment(const char *at)
{
    at = past_blanks(at);
    return *at == '#' ? at + strcspn(at, "\n") : at;
}

/* A backslash anywhere else is part of a Windows path. */
static bool continues_line(const char *at)
{
    return *at == '\\' && strchr("\n", *past_comment(at + 1));
}

static void skip_within_line(vxm_scanner *s)
{
    for (s->at = past_comment(s->at); continues_line(s->at); s->at = past_comment(s->at)) {
        s->at = past_comment(s->at + 1);
        s->place += s->by_lines && *s->at;
        s->at += *s->at == '\n';
    }
}

void vxm_skip_lines(vxm_scanner *s)
{
    for (skip_within_line(s); *s->at == '\n'; skip_within_line(s)) {
        s->at++;
        s->place += s->by_lines;
    }
}

/* Passes blanks, comments, and the ends of lines that are continued; or of all lines. */
static void skip_blanks(vxm_scanner *s)
{
    skip_within_line(s);
    vxm_scanner ahead = *s;
    vxm_skip_lines(&ahead);
    if (!s->by_lines || s->depth || *ahead.at == '|')
        *s = ahead;
}

bool vxm_take_sign(vxm_scanner *s, char sign)
{
    if (*s->at != sign)
        return false;
    s->at++;
    skip_blanks(s);
    return true;
}

bool vxm_step_is_over(const vxm_scanner *s)
{
    return strchr("|\n", *s->at) || (s->depth && *s->at == ')');
}

/* U+2018 to U+201F. */
static bool is_curly_quote(const char *at)
{
    return at[0] == '\xE2' && at[1] == '\x80' && (at[2] & 0xF8) == 0x98;
}

static vxm_status take_quoted(vxm_scanner *s)
{
    const char quote = *s->at++;
    const size_t length = strcspn(s->at, (char[]){quote, (char)(s->by_lines ? '\n' : '\0'), '\0'});
    if (s->at[length] != quote)
        return VXM_FAIL(s->runtime, VXM_ERROR_USAGE, "a quote (%c) is not closed", quote);
    memcpy(s->words, s->at, length);
    s->words += length;
    s->at += length + 1;
    return VXM_OK;
}

vxm_status vxm_take_word(vxm_scanner *s, bool value, const char **word)
{
    *word = s->words;
    s->word_place = s->place;
    for (int open = 0; !strchr(value ? "|\n" : "|\n=", *s->at) && past_blanks(s->at) == s->at;) {
        const char letter = *s->at;
        open += (letter == '(') - (letter == ')');
        if ((open < 0 && s->depth) || continues_line(s->at))
            break;
        if (is_curly_quote(s->at))
            return VXM_FAIL(s->runtime, VXM_ERROR_USAGE,
                            "there is a curly quote, as word processors make. Type a straight one, ' or \"");
        if (letter == '"' || letter == '\'') {
            VXM_TRY(take_quoted(s));
            continue;
        }
        const int minus = s->words == *word || s->words[-1] == ',' ? vxm_minus_length(s->at) : 0;
        const bool negative = minus && strspn(s->at + minus, "0123456789.");
        *s->words++ = (char)(negative ? '-' : letter);
        s->at += negative ? minus : 1;
        if (letter == ',')
            skip_blanks(s);
    }
    *s->words++ = '\0';
    skip_blanks(s);
    return VXM_OK;
}

/* The syntax of numbers in text files. */
#include "io/text/number.h"

#include "base/os.h"

#include <string.h>

/* Up to 15 digits, both the digits and their power of ten are exact doubles, so one division rounds correctly. */
enum { EXACT_DIGITS = 15, LONGEST_NUMBER = 400 };

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

int vxm_minus_length(const char *text)
{
    if (*text != '\xE2')
        return *text == '-';
    const bool dash = text[1] == '\x80' && (text[2] & 0xFC) == 0x90; /* U+2010 to U+2013 */
    return dash || strncmp(text, "\xE2\x88\x92", 3) == 0 ? 3 : 0;
}

static const char *take_sign(const char *text, bool *negative)
{
    const int length = vxm_minus_length(text);
    *negative = length;
    return text + (*text == '+' ? 1 : length);
}

/* Appends the digits to `digits`, which may wrap around, and returns how many there were. */
static size_t take_digits(const char *text, uint64_t *digits)
{
    size_t count = 0;
    for (; is_digit(text[count]); count++)
        *digits = *digits * 10 + (uint64_t)(text[count] - '0');
    return count;
}

/* `text` has no sign, and its first `length` bytes are digits around a mark. An exponent may follow. */
static bool convert(const char *text, size_t length, double *value)
{
    char plain[LONGEST_NUMBER + 3];
    const char *end;
    if (strlen(text) > LONGEST_NUMBER)
        return false;
    for (size_t i = 0; i < length; i++)
        plain[i] = (char)(text[i] == ',' ? '.' : text[i]);
    plain[length] = '\0';
    if (text[length]) {
        bool negative;
        const char *exponent = take_sign(text + length + 1, &negative);
        plain[length] = 'e';
        plain[length + 1] = negative ? '-' : '+';
        memcpy(plain + length + 2, exponent, strlen(exponent) + 1);
    }
    *value = vxm_os_parse_number(plain, &end);
    return !*end;
}

bool vxm_scan_number(const char *text, vxm_number *number)
{
    static const double powers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    uint64_t digits = 0;
    bool negative = false;
    if (!is_digit(*text))
        text = take_sign(text, &negative);
    const size_t before = take_digits(text, &digits);
    const char mark = (char)(text[before] == '.' || text[before] == ',' ? text[before] : 0);
    const size_t after = mark ? take_digits(text + before + 1, &digits) : 0;
    const size_t length = before + (mark != 0) + after;
    const char next = text[length];
    if (before + after == 0 || (mark == ',' && (!before || !after)) || (next && next != 'e' && next != 'E'))
        return false;
    if (!next && before + after <= EXACT_DIGITS)
        number->value = after ? (double)(int64_t)digits / powers[after] : (double)(int64_t)digits;
    else if (!convert(text, length, &number->value))
        return false;
    number->value = negative ? -number->value : number->value;
    number->mark = mark;
    number->doubtful = before >= 1 && before <= 3 && *text != '0' && after == 3 && !next;
    return true;
}

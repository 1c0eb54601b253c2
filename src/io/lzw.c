/* LZW as in section 13 of TIFF 6.0. It has no checksum, so damage shows only as a wrong code or a wrong length, and
 * the length only to a decoder that runs to the end. Each code's string is a stretch of the output so far. */
#include "io/codec.h"

#include <string.h>

enum { CLEAR = 256, END = 257, FIRST = 258, CODES = 4096, BLOCK = 16 };

/* The source may run into the target by one byte. Short strings go as one block, where there is room. */
static inline void copy_string(unsigned char *to, const unsigned char *from, int64_t length, int64_t room)
{
    unsigned char block[BLOCK];
    if (length <= BLOCK && room >= BLOCK) {
        memcpy(block, from, BLOCK);
        memcpy(to, block, BLOCK);
    } else {
        memcpy(to, from, (size_t)length - 1);
    }
    to[length - 1] = from[length - 1];
}

int64_t vxm_lzw_decode(const unsigned char *from, int64_t bytes, unsigned char *to, int64_t wanted, int64_t room)
{
    /* A code stands for the string that was written when it was defined, and the first byte of the next. */
    int64_t starts[CODES + 1];
    const unsigned char *end = from + bytes;
    uint64_t bits = 0;
    int held = 0, width = 9, next = FIRST;
    for (int64_t made = 0;;) {
        for (; held <= 56 && held < width * 4 && from < end; held += 8)
            bits = bits << 8 | *from++;
        if (held < width)
            return made;
        held -= width;
        const int code = (int)(bits >> held & ((1U << width) - 1));
        /* Some writers give the code that ends the data the wrong width. */
        if (code == END || (made == wanted && end - from + held / 8 < 2))
            return made;
        if (code == CLEAR) {
            width = 9;
            next = FIRST;
            continue;
        }
        if (next <= CODES)
            starts[next] = made;
        const int64_t length = code < CLEAR ? 1 : code < next ? starts[code + 1] - starts[code] + 1 : -1;
        if (length < 0 || length > room - made)
            return -1;
        if (code < CLEAR)
            to[made] = (unsigned char)code;
        else
            copy_string(to + made, to + starts[code], length, room - made);
        made += length;
        next += next <= CODES;
        width += next == 1 << width && width < 12;
    }
}

/* Decoding one block of LZ4, as its "Block Format Description" defines it: sequences of literals, each but the last
 * followed by a copy of earlier output. */
#include "io/codec.h"

#include <string.h>

enum { LEAST_MATCH = 4, WIDE = 16 };

/* A length of 15 goes on in further bytes, up to one that is not 255. Negative if the input ends first. */
static int64_t read_length(int64_t length, const uint8_t **from, const uint8_t *end)
{
    for (bool more = length == 15; more; length += *(*from)++) {
        if (*from == end)
            return -1;
        more = **from == 255;
    }
    return length;
}

/* The source may overlap what is being written, and then repeats. */
static void copy_match(char *to, int64_t distance, int64_t length, int64_t room)
{
    if (distance >= WIDE && length <= WIDE && room >= WIDE) {
        memcpy(to, to - distance, WIDE);
        return;
    }
    for (int64_t done = 0, part; done < length; done += part) {
        part = VXM_MIN(distance + done, length - done);
        memcpy(to + done, to - distance, (size_t)part);
    }
}

int64_t vxm_lz4_decode(const char *packed, int64_t bytes, char *to, int64_t room)
{
    const uint8_t *from = (const uint8_t *)packed;
    const uint8_t *end = from + bytes;
    int64_t made = 0;
    while (from < end) {
        const int token = *from++;
        const int64_t literals = read_length(token >> 4, &from, end);
        if (literals < 0 || literals > end - from || literals > room - made)
            return -1;
        if (literals <= WIDE && end - from >= WIDE && room - made >= WIDE)
            memcpy(to + made, from, WIDE);
        else
            memcpy(to + made, from, (size_t)literals);
        from += literals;
        made += literals;
        if (end - from < 2)
            return from == end ? made : -1;
        const int64_t distance = from[0] | from[1] << 8;
        from += 2;
        const int64_t length = read_length(token & 15, &from, end) + LEAST_MATCH;
        if (length < LEAST_MATCH || length > room - made || distance == 0 || distance > made)
            return -1;
        copy_match(to + made, distance, length, room - made);
        made += length;
    }
    return -1;
}

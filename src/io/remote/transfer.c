/* libcurl's callbacks. A server may ignore the range and send the whole, of which the range is then taken. */
#include "io/remote/transfer.h"

#include "base/os.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { WHOLE_RESPONSE = 200, PARTIAL_RESPONSE = 206, MOST_PAGE_BYTES = 1 << 20 };

static const char *value_of(const char *line, const char *name)
{
    return strncasecmp(line, name, strlen(name)) == 0 ? line + strlen(name) + strspn(line + strlen(name), " \t") : NULL;
}

static size_t take_header(const char *data, size_t size, size_t count, void *state)
{
    vxm_transfer *t = state;
    vxm_phrase line = vxm_phrase_of("%.*s", (int)VXM_MIN(size * count, sizeof line), data);
    const char *value;
    line.text[strcspn(line.text, "\r\n")] = '\0';
    t->last_progress = vxm_os_seconds();
    if (vxm_starts_with(line.text, "HTTP/")) { /* each redirection starts anew */
        t->status = (int)strtol(line.text + strcspn(line.text, " "), NULL, 10);
        t->length = t->first = t->total = -1;
        t->seen = 0;
    } else if ((value = value_of(line.text, "content-length:")) != NULL) {
        t->length = strtoll(value, NULL, 10);
    } else if ((value = value_of(line.text, "content-range:")) != NULL && strchr(value, '/')) {
        t->first = strtoll(value + strcspn(value, "0123456789"), NULL, 10);
        t->total = strtoll(strchr(value, '/') + 1, NULL, 10);
    } else if ((value = value_of(line.text, "x-amz-bucket-region:")) != NULL) {
        t->region = vxm_phrase_of("%s", value);
    }
    return size * count;
}

/* How many bytes of the body come before those that are wanted; -1 if it does not hold them. */
static int64_t bytes_before(const vxm_transfer *t)
{
    const vxm_site_request *fetch = t->fetch;
    if (t->status == PARTIAL_RESPONSE) {
        const int64_t wanted = fetch->offset == VXM_FROM_END ? t->total - fetch->room : fetch->offset;
        return fetch->offset != VXM_WHOLE && t->first >= 0 && t->first == wanted ? 0 : -1;
    }
    if (fetch->offset == VXM_FROM_END)
        return t->length >= fetch->room ? t->length - fetch->room : -1;
    return VXM_MAX(fetch->offset, 0);
}

static size_t take_body(const char *data, size_t size, size_t count, void *state)
{
    vxm_transfer *t = state;
    vxm_site_request *fetch = t->fetch;
    const int64_t bytes = (int64_t)(size * count), before = t->seen;
    t->seen += bytes;
    t->last_progress = vxm_os_seconds();
    if (t->status != WHOLE_RESPONSE && t->status != PARTIAL_RESPONSE)
        return t->seen < MOST_PAGE_BYTES ? size * count : 0;
    if (bytes_before(t) < 0) {
        t->fault = "the server sent another part than was asked for, or the file is too short";
        return 0;
    }
    const int64_t skipped = VXM_MIN(VXM_MAX(bytes_before(t) - before, 0), bytes);
    const int64_t taken = VXM_MIN(bytes - skipped, fetch->room - fetch->bytes);
    memcpy(fetch->to + fetch->bytes, data + skipped, (size_t)taken);
    fetch->bytes += taken;
    t->complete = skipped + taken < bytes;
    if (t->complete && fetch->offset == VXM_WHOLE)
        fetch->answer = VXM_TOO_LONG;
    return t->complete ? 0 : size * count;
}

static int watch(void *state, int64_t expected, int64_t received, int64_t to_send, int64_t sent)
{
    (void)expected, (void)received, (void)to_send, (void)sent;
    vxm_transfer *t = state;
    if (vxm_os_seconds() - t->last_progress > t->timeout)
        t->fault = "it timed out";
    return t->fault || vxm_check_cancelled(t->runtime) != VXM_OK;
}

static bool is_lasting(int code)
{
    enum { PROTOCOL = 1, MALFORMED = 3, REDIRECTIONS = 47, UNTRUSTED = 60, NO_AUTHORITIES = 77 };
    return code == PROTOCOL || code == MALFORMED || code == REDIRECTIONS || code == UNTRUSTED || code == NO_AUTHORITIES;
}

void vxm_transfer_run(const vxm_curl *curl, void *handle, vxm_transfer *t)
{
    vxm_site_request *fetch = t->fetch;
    const vxm_phrase range = fetch->offset == VXM_FROM_END ? vxm_phrase_of("-%" PRId64, fetch->room)
                                                           : vxm_phrase_of("%" PRId64 "-%" PRId64, fetch->offset,
                                                                           fetch->offset + fetch->room - 1);
    fetch->answer = VXM_FETCHED;
    fetch->bytes = 0;
    t->last_progress = vxm_os_seconds();
    curl->easy_setopt(handle, VXM_CURL_RANGE, fetch->offset == VXM_WHOLE ? NULL : range.text);
    curl->easy_setopt(handle, VXM_CURL_ACCEPT_ENCODING, fetch->offset == VXM_WHOLE ? "gzip" : NULL);
    curl->easy_setopt(handle, VXM_CURL_HEADERFUNCTION, take_header);
    curl->easy_setopt(handle, VXM_CURL_HEADERDATA, t);
    curl->easy_setopt(handle, VXM_CURL_WRITEFUNCTION, take_body);
    curl->easy_setopt(handle, VXM_CURL_WRITEDATA, t);
    curl->easy_setopt(handle, VXM_CURL_XFERINFOFUNCTION, watch);
    curl->easy_setopt(handle, VXM_CURL_XFERINFODATA, t);
    curl->easy_setopt(handle, VXM_CURL_NOPROGRESS, 0L);
    const int code = curl->easy_perform(handle);
    curl->easy_setopt(handle, VXM_CURL_NOPROGRESS, 1L);
    const bool has_body = t->status == WHOLE_RESPONSE || t->status == PARTIAL_RESPONSE;
    if (code && !t->complete && !t->fault && t->status < 400) {
        t->fault = curl->easy_strerror(code);
        t->lasting_fault = is_lasting(code);
    } else if (has_body && !t->fault && fetch->offset != VXM_WHOLE && fetch->bytes < fetch->room) {
        t->fault = "the file is shorter than its index says";
    }
}

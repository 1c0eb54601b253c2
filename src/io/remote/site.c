/* A site's connections, and trying again. Messages name only the address that the user gave, never a credential, a
 * redirection or a server's own words. */
#include "io/remote/site.h"

#include "base/os.h"
#include "base/pool.h"
#include "io/remote/s3.h"
#include "io/remote/transfer.h"

#include <math.h>
#include <string.h>

#define USUAL_TIMEOUT 20.0 /* seconds */
#define FIRST_PAUSE 0.1
#define EMPTY_SHA256 "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
enum { USUAL_RETRIES = 5, MOST_RETRIES = 100, BUFFER_BYTES = 128 << 10 };

struct vxm_site {
    vxm_runtime *runtime;
    const vxm_curl *curl;
    bool is_s3;
    vxm_s3 s3;
    void *headers;
    double timeout;
    int retries;

    vxm_mutex lock;
    vxm_condition never; /* to pause on */
    vxm_phrase region;
    long process; /* that the connections belong to */
    int idle_count;
    void *idle[VXM_MOST_WAITING_LANES];
};

vxm_status vxm_check_address(vxm_runtime *runtime, const char *address)
{
    const char *host = strstr(address, "://") + 3;
    const size_t length = strcspn(host, "/");
    const bool is_s3 = vxm_starts_with(address, "s3:");
    const char *colon = memchr(host, ':', length);
    /* A password may hold a slash, and then looks like a port that is no number. */
    const bool odd_port = colon && *host != '[' && colon + 1 + strspn(colon + 1, "0123456789") != host + length;
    if (memchr(host, '@', length) || odd_port || (!is_s3 && strpbrk(host, "?#")))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "an address may hold no password and no query, since reports and journals name their inputs. "
                        "Put a password into ~/.netrc, or use s3:// with AWS's credentials");
    if (length == 0 || strlen(address) > 1024)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "an address needs a host, and may have at most 1024 characters");
    return VXM_OK;
}

static void close_site(void *object)
{
    vxm_site *site = object;
    while (site->idle_count && site->process == vxm_os_process())
        site->curl->easy_cleanup(site->idle[--site->idle_count]);
    site->curl->slist_free_all(site->headers);
    vxm_condition_destroy(&site->never);
    vxm_mutex_destroy(&site->lock);
}

static vxm_status add_header(vxm_site *site, const char *line)
{
    void *longer = site->curl->slist_append(site->headers, line);
    site->headers = longer ? longer : site->headers;
    return longer ? VXM_OK : VXM_FAIL(site->runtime, VXM_ERROR_SPACE, "out of memory while connecting");
}

static vxm_status read_setting(vxm_runtime *runtime, const char *name, double least, double most, double *value)
{
    const char *text = vxm_os_variable(name), *end = "";
    *value = text ? vxm_os_parse_number(text, &end) : *value;
    if (*end || !(*value >= least && *value <= most))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s is '%.40s', but must be a number from %g to %g", name, text,
                        least, most);
    return VXM_OK;
}

vxm_status vxm_site_open(vxm_owner *owner, const char *address, vxm_site **opened)
{
    vxm_site *site;
    char *token;
    double retries = USUAL_RETRIES;
    VXM_TRY(vxm_check_address(owner->runtime, address));
    VXM_NEW(owner, site, 1);
    *site = (vxm_site){owner->runtime, .is_s3 = vxm_starts_with(address, "s3:"), .timeout = USUAL_TIMEOUT};
    VXM_TRY(read_setting(site->runtime, "VOXMILL_HTTP_TIMEOUT", 0.1, 86400, &site->timeout));
    VXM_TRY(read_setting(site->runtime, "VOXMILL_HTTP_RETRIES", 0, MOST_RETRIES, &retries));
    site->retries = (int)retries;
    VXM_TRY(vxm_curl_load(site->runtime, address, &site->curl));
    vxm_mutex_init(&site->lock);
    vxm_condition_init(&site->never);
    VXM_TRY(vxm_defer(owner, close_site, site));
    *opened = site;
    if (!site->is_s3)
        return VXM_OK;
    VXM_TRY(vxm_s3_settings(owner, &site->s3));
    site->region = vxm_phrase_of("%s", site->s3.region);
    if (site->s3.key)
        VXM_TRY(add_header(site, "x-amz-content-sha256: " EMPTY_SHA256));
    if (!site->s3.token)
        return VXM_OK;
    VXM_TRY(vxm_own_text(owner, &token, "x-amz-security-token: %s", site->s3.token));
    return add_header(site, token);
}

/* A signed request is not redirected, since its token would go along. Nor does https ever lead to http. */
static void *new_connection(const vxm_site *site, const char *address)
{
    enum { HTTP = 1, HTTPS = 2, IF_IT_HAS_THE_HOST = 1 };
    static const char *const authorities[] = {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE"};
    const vxm_curl *curl = site->curl;
    void *handle = curl->easy_init();
    if (!handle)
        return NULL;
    curl->easy_setopt(handle, VXM_CURL_NOSIGNAL, 1L);
    curl->easy_setopt(handle, VXM_CURL_USERAGENT, "voxmill/" VXM_VERSION);
    curl->easy_setopt(handle, VXM_CURL_BUFFERSIZE, (long)BUFFER_BYTES);
    curl->easy_setopt(handle, VXM_CURL_FOLLOWLOCATION, (long)!site->is_s3);
    curl->easy_setopt(handle, VXM_CURL_MAXREDIRS, 8L);
    curl->easy_setopt(handle, VXM_CURL_REDIR_PROTOCOLS,
                      (long)(vxm_starts_with(address, "http:") ? HTTP | HTTPS : HTTPS));
    curl->easy_setopt(handle, VXM_CURL_NETRC, (long)(site->is_s3 ? 0 : IF_IT_HAS_THE_HOST));
    curl->easy_setopt(handle, VXM_CURL_HTTPHEADER, site->headers);
    for (int i = 0; i < VXM_COUNT(authorities) - !site->is_s3; i++) {
        if (vxm_os_variable(authorities[i]))
            curl->easy_setopt(handle, VXM_CURL_CAINFO, vxm_os_variable(authorities[i]));
    }
    return handle;
}

/* A forked child leaves its parent's connections alone. */
static void *take_connection(vxm_site *site, const char *address, vxm_phrase *region)
{
    vxm_lock(&site->lock);
    if (site->process != vxm_os_process())
        site->idle_count = 0;
    site->process = vxm_os_process();
    void *handle = site->idle_count ? site->idle[--site->idle_count] : NULL;
    *region = site->region;
    vxm_unlock(&site->lock);
    return handle ? handle : new_connection(site, address);
}

static void give_back(vxm_site *site, void *handle, const vxm_phrase *region)
{
    vxm_lock(&site->lock);
    const bool kept = site->idle_count < VXM_COUNT(site->idle);
    if (kept)
        site->idle[site->idle_count++] = handle;
    if (region)
        site->region = *region;
    vxm_unlock(&site->lock);
    if (!kept)
        site->curl->easy_cleanup(handle);
}

static vxm_status aim(const vxm_site *site, void *handle, const char *address, const char *region)
{
    char url[VXM_PATH_SIZE] = "";
    if (site->is_s3)
        vxm_s3_url(&site->s3, region, address, url);
    for (const char *at = address; !site->is_s3 && *at; at += strcspn(at, " "), at += *at == ' ')
        vxm_append(url, sizeof url, "%.*s%s", (int)strcspn(at, " "), at, strchr(at, ' ') ? "%20" : "");
    site->curl->easy_setopt(handle, VXM_CURL_URL, url);
    if (!site->s3.key)
        return VXM_OK;
    if (site->curl->easy_setopt(handle, VXM_CURL_AWS_SIGV4, vxm_phrase_of("aws:amz:%s:s3", region).text) != 0)
        return VXM_FAIL(site->runtime, VXM_ERROR_INPUT,
                        "credentials for S3 need libcurl 7.75 or later. Install that, or "
                        "set AWS_NO_SIGN_REQUEST=yes for a public bucket");
    site->curl->easy_setopt(handle, VXM_CURL_USERNAME, site->s3.key);
    site->curl->easy_setopt(handle, VXM_CURL_PASSWORD, site->s3.secret);
    return VXM_OK;
}

/* `moved` says that the bucket turned out to lie in another region. */
static vxm_status try_once(vxm_site *site, vxm_transfer *transfer, bool *moved)
{
    vxm_phrase region;
    void *handle = take_connection(site, transfer->fetch->address, &region);
    if (!handle)
        return VXM_FAIL(site->runtime, VXM_ERROR_SPACE, "out of memory while connecting");
    if (aim(site, handle, transfer->fetch->address, region.text) == VXM_OK)
        vxm_transfer_run(site->curl, handle, transfer);
    *moved = site->is_s3 && transfer->status >= 300 && vxm_is_region(transfer->region.text) &&
             strcmp(transfer->region.text, region.text) != 0;
    give_back(site, handle, *moved ? &transfer->region : NULL);
    return vxm_check_cancelled(site->runtime);
}

static void pause_for(vxm_site *site, double seconds)
{
    const double end = vxm_os_seconds() + seconds;
    vxm_lock(&site->lock);
    while (vxm_os_seconds() < end && vxm_check_cancelled(site->runtime) == VXM_OK)
        vxm_wait_at_most(&site->never, &site->lock, FIRST_PAUSE / 2);
    vxm_unlock(&site->lock);
}

static vxm_status refuse(const vxm_site *site, const vxm_transfer *last, int tries)
{
    const char *cure = "Check the address and the network; --resume keeps what a long job has done";
    if (last->status == 401 || last->status == 403)
        cure = !site->is_s3   ? "Check the address, and the password in ~/.netrc"
               : site->s3.key ? "Check the address and the credentials, which S3 also needs to be allowed to list the "
                                "bucket; for a public one, set AWS_NO_SIGN_REQUEST=yes"
                              : "Check the address, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE";
    const vxm_phrase cause = last->fault ? vxm_phrase_of("%s", last->fault)
                                         : vxm_phrase_of("the server answers with HTTP status %d", last->status);
    return VXM_FAIL(site->runtime, VXM_ERROR_INPUT, "cannot read %s%s: %s. %s", last->fetch->address,
                    tries > 1 ? vxm_phrase_of(", in %d tries", tries).text : "", cause.text, cure);
}

vxm_status vxm_site_fetch(vxm_site *site, vxm_site_request *fetch)
{
    for (int tries = 1, moves = 0;; tries++) {
        vxm_transfer transfer = {site->runtime, fetch, .timeout = site->timeout};
        bool moved;
        VXM_TRY(try_once(site, &transfer, &moved));
        const int status = transfer.fault ? 0 : transfer.status;
        if (moved && moves++ == 0) {
            tries--;
            continue;
        }
        if (status == 404 || (fetch->probe && (status == 400 || status == 401 || status == 403)))
            fetch->answer = status == 404 ? VXM_ABSENT : VXM_FORBIDDEN;
        if (status == 200 || (status == 206 && fetch->offset != VXM_WHOLE) || fetch->answer == VXM_ABSENT ||
            fetch->answer == VXM_FORBIDDEN)
            return VXM_OK;
        const bool may_pass =
            transfer.fault ? !transfer.lasting_fault : status == 408 || status == 429 || status >= 500;
        if (!may_pass || tries > site->retries)
            return refuse(site, &transfer, tries);
        pause_for(site, ldexp(FIRST_PAUSE, VXM_MIN(tries - 1, 8)));
    }
}

/* The settings for S3. A variable comes before the file of credentials, and that before the file of configuration. */
#include "io/remote/s3.h"

#include "base/os.h"
#include "io/remote/site.h"
#include "io/text/decode.h"

#include <string.h>

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

typedef struct profile {
    vxm_owner *owner;
    const char *sections[2]; /* its lines in each file; or empty */
} profile;

static vxm_status load_section(vxm_owner *owner, const char *variable, const char *name, const char *title,
                               const char **section)
{
    static const vxm_text_kind kind = {"a file of AWS settings", 1 << 20, VXM_ERROR_INPUT};
    const char *home = vxm_os_variable(VXM_HAS_DRIVES ? "USERPROFILE" : "HOME");
    char *path = (char *)vxm_os_variable(variable), *text;
    *section = NULL;
    if (!path && home)
        VXM_TRY(vxm_own_text(owner, &path, "%s/.aws/%s", home, name));
    if (!path || !vxm_path_look(path).exists || vxm_path_look(path).size == 0)
        return VXM_OK;
    VXM_TRY(vxm_load_text(owner, path, &kind, &text));
    for (const char *at = strstr(text, title); at && !*section; at = strstr(at + 1, title))
        *section = at == text || at[-1] == '\n' ? at + strlen(title) : NULL;
    return VXM_OK;
}

/* Leaves a value that is set already. */
static vxm_status look_up(const profile *own, const char *key, const char **value)
{
    for (int i = 0; i < 2 && !*value; i++) {
        for (const char *line = own->sections[i]; line && (line = strchr(line, '\n')) && *++line != '[' && !*value;) {
            const char *rest = vxm_starts_with(line, key) ? line + strlen(key) : "";
            rest += strspn(rest, " \t");
            const char *start = *rest == '=' ? rest + 1 + strspn(rest + 1, " \t") : "";
            if (strcspn(start, " \t\n"))
                VXM_TRY(vxm_own_text(own->owner, (char **)value, "%.*s", (int)strcspn(start, " \t\n"), start));
        }
    }
    return VXM_OK;
}

static const char *either(const char *variable, const char *other)
{
    return vxm_os_variable(variable) ? vxm_os_variable(variable) : vxm_os_variable(other);
}

bool vxm_is_region(const char *text)
{
    return *text && strlen(text) < 64 && !text[strspn(text, LETTERS_AND_DIGITS "-_")];
}

static vxm_status check_settings(vxm_runtime *runtime, const vxm_s3 *s3)
{
    if (!s3->key != !s3->secret)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "the credentials for S3 need both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    if (!vxm_is_region(s3->region) || (s3->token && strpbrk(s3->token, "\r\n")))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "AWS_REGION or AWS_SESSION_TOKEN has characters that it cannot have");
    if (s3->endpoint && !vxm_starts_with(s3->endpoint, "http://") && !vxm_starts_with(s3->endpoint, "https://"))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "AWS_ENDPOINT_URL must start with https:// or http://");
    return s3->endpoint ? vxm_check_address(runtime, s3->endpoint) : VXM_OK;
}

vxm_status vxm_s3_settings(vxm_owner *owner, vxm_s3 *s3)
{
    const char *named = vxm_os_variable("AWS_PROFILE"), *name = named ? named : "default";
    const char *anonymous = vxm_os_variable("AWS_NO_SIGN_REQUEST");
    const bool is_default = strcmp(name, "default") == 0;
    profile own = {owner, {NULL}};
    VXM_TRY(load_section(owner, "AWS_SHARED_CREDENTIALS_FILE", "credentials", vxm_phrase_of("[%s]", name).text,
                         &own.sections[0]));
    VXM_TRY(load_section(owner, "AWS_CONFIG_FILE", "config",
                         vxm_phrase_of(is_default ? "[%s]" : "[profile %s]", name).text, &own.sections[1]));
    if (!is_default && !own.sections[0] && !own.sections[1])
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE,
                        "AWS_PROFILE is '%.60s', but the files in ~/.aws have no such profile", name);
    *s3 = (vxm_s3){vxm_os_variable("AWS_ACCESS_KEY_ID"), vxm_os_variable("AWS_SECRET_ACCESS_KEY"),
                   vxm_os_variable("AWS_SESSION_TOKEN"), either("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
                   either("AWS_REGION", "AWS_DEFAULT_REGION")};
    if (!s3->key && !s3->secret) {
        s3->token = NULL;
        VXM_TRY(look_up(&own, "aws_access_key_id", &s3->key));
        VXM_TRY(look_up(&own, "aws_secret_access_key", &s3->secret));
        VXM_TRY(look_up(&own, "aws_session_token", &s3->token));
    }
    VXM_TRY(look_up(&own, "endpoint_url", &s3->endpoint));
    VXM_TRY(look_up(&own, "region", &s3->region));
    s3->region = s3->region ? s3->region : "us-east-1";
    if (anonymous && vxm_find_name(anonymous, (const char *const[]){"no", "false", "0", NULL}) < 0)
        s3->key = s3->secret = s3->token = NULL;
    return check_settings(owner->runtime, s3);
}

/* A bucket with dots in its name does not fit Amazon's certificate as part of the host. */
void vxm_s3_url(const vxm_s3 *s3, const char *region, const char *address, char url[VXM_PATH_SIZE])
{
    const char *path = address + strlen("s3://");
    const int bucket = (int)strcspn(path, "/");
    *url = '\0';
    if (s3->endpoint) {
        vxm_append(url, VXM_PATH_SIZE, "%s%s", s3->endpoint, vxm_ends_with(s3->endpoint, "/") ? "" : "/");
    } else if ((int)strspn(path, LETTERS_AND_DIGITS "-") < bucket) {
        vxm_append(url, VXM_PATH_SIZE, "https://s3.%s.amazonaws.com/", region);
    } else {
        vxm_append(url, VXM_PATH_SIZE, "https://%.*s.s3.%s.amazonaws.com", bucket, path, region);
        path += bucket;
    }
    while (*path) {
        const int plain = (int)strspn(path, LETTERS_AND_DIGITS "-._~/");
        if (plain)
            vxm_append(url, VXM_PATH_SIZE, "%.*s", plain, path);
        else
            vxm_append(url, VXM_PATH_SIZE, "%%%02X", (unsigned char)*path);
        path += VXM_MAX(plain, 1);
    }
}

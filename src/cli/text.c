/* The fields of the library's JSON, as the command prints them. */
#include "cli/cli.h"

const char *cli_text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

long long cli_integer_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool cli_is_set(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

const char *cli_bytes_of(cli *call, const json_t *object, const char *key)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", NULL};
    double bytes = json_number_value(json_object_get(object, key));
    int unit = 0;
    for (; bytes >= 1024 && units[unit + 1]; unit++)
        bytes /= 1024;
    return cli_format(call, "%.*f %s", unit && bytes < 10 ? 1 : 0, bytes, units[unit]);
}

const char *cli_size_of(cli *call, const json_t *object, const char *key)
{
    json_int_t sides[3] = {0};
    json_unpack(json_object_get(object, key), "[III]", &sides[0], &sides[1], &sides[2]);
    return cli_format(call, "%lldx%lldx%lld", sides[0], sides[1], sides[2]);
}

/* --scheduler: Dask's client is Python's, so the package's module _scheduler takes the request over. */
#include "base/os.h"
#include "base/terminal.h"
#include "cli/cluster/cluster.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* JSON's text is Unicode, and a file's name may be any bytes, so each word goes in hexadecimal. */
static json_t *word_of(cli *call, const char *word)
{
    char *digits = word ? cli_allocate(call, 2 * strlen(word) + 1, 1) : NULL;
    for (size_t i = 0; word && word[i]; i++)
        snprintf(digits + 2 * i, 3, "%02x", (unsigned char)word[i]);
    return json_string(digits ? digits : "");
}

static json_t *words_of(cli *call, const char *const *words)
{
    json_t *list = json_array();
    for (; words && *words; words++)
        json_array_append_new(list, word_of(call, *words));
    return list;
}

vxm_status cli_run_on_dask(cli *call, const vxm_request *request)
{
    const vxm_request own = cli_request_with(call, request, (const char *const[]){NULL});
    const char *const fields[] = {own.operation, own.chain, own.script, own.input, own.output};
    const char *python = vxm_os_variable("VOXMILL_PYTHON");
    json_t *first = json_array();
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        json_array_append_new(first, word_of(call, fields[i]));
    json_t *job = json_pack("{so so so so so}", "fields", first, "arguments", words_of(call, own.arguments), "options",
                            words_of(call, own.options), "settings", words_of(call, cli_given(call, "setting")),
                            "command", words_of(call, cli_given(call, "cluster job command")));
    char *text = json_dumps(job, JSON_COMPACT);
    json_decref(job);
    if (!text)
        return cli_fail(call, VXM_ERROR_SPACE, "out of memory");
    python = python ? python : "python3";
    /* Modules in the working folder are none of ours. */
    vxm_become_python(python,
                      "import sys; sys.path[:] = filter(None, sys.path); "
                      "from voxmill._scheduler import main; sys.exit(main())",
                      "VOXMILL_REQUEST", text);
    const char *cause = strerror(errno);
    free(text);
    return cli_fail(call, VXM_ERROR_USAGE,
                    "--scheduler needs a Python that has voxmill[dask], but %s did not start (%s). Name one in "
                    "VOXMILL_PYTHON",
                    python, cause);
}

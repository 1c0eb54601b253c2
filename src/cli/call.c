/* One invocation: its memory, its error, and its start. */
#include "cli/cli.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct cli_block {
    struct cli_block *earlier;
    json_t *json;
    max_align_t data[];
} cli_block;

vxm_status cli_fail(cli *call, vxm_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(call->message, sizeof call->message, format, arguments);
    va_end(arguments);
    return status;
}

static _Noreturn void run_out_of_memory(void)
{
    fputs("voxmill: out of memory\n", stderr);
    exit(VXM_ERROR_SPACE);
}

void *cli_allocate(cli *call, size_t count, size_t size)
{
    cli_block *block = calloc(1, sizeof *block + count * size);
    if (!block)
        run_out_of_memory();
    block->earlier = call->memory;
    call->memory = block;
    return block->data;
}

char *cli_format(cli *call, const char *format, ...)
{
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    char *text = cli_allocate(call, size, 1);
    vsnprintf(text, size, format, again);
    va_end(again);
    va_end(arguments);
    return text;
}

json_t *cli_parse_json(cli *call, const char *text)
{
    cli_allocate(call, 0, 1);
    call->memory->json = json_loads(text, 0, NULL);
    if (!call->memory->json)
        run_out_of_memory();
    return call->memory->json;
}

void cli_free(cli *call)
{
    while (call->memory) {
        cli_block *block = call->memory;
        call->memory = block->earlier;
        json_decref(block->json);
        free(block);
    }
}

vxm_status cli_load_schema(cli *call, const char *operation)
{
    const char *text;
    CLI_TRY(vxm_schema(call->context, operation, &text));
    call->schema = cli_parse_json(call, text);
    call->operation = operation ? json_array_get(json_object_get(call->schema, "operations"), 0) : NULL;
    return VXM_OK;
}

vxm_status cli_start(cli *call)
{
    cli_attach_terminal(call->context, cli_value(call, "quiet"));
    for (const char **pair = cli_given(call, "setting"); *pair; pair += 2)
        CLI_TRY(vxm_configure(call->context, pair[0], pair[1]));
    return VXM_OK;
}

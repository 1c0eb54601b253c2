/* For card.c: a driver that compiles wrongly, or a device of another name. These variables hold text:
 *
 *   CARD_FIND, CARD_REPLACE   the first is replaced by the second, wherever a program has it
 *   CARD_OPTIONS              is added to the options of each build
 *   CARD_NAME, CARD_DRIVER    stand for each device's name, and its driver's version */
#ifndef VXM_TESTS_DISGUISE_H
#define VXM_TESTS_DISGUISE_H

#include "layer.h"

#include <stdio.h>
#include <stdlib.h>

/* NULL if the real driver is to answer. */
static const char *disguised_text(cl_device_info what)
{
    return what == CL_DEVICE_NAME ? getenv("CARD_NAME") : what == CL_DRIVER_VERSION ? getenv("CARD_DRIVER") : NULL;
}

static cl_int answer_text(const char *text, size_t size, void *value, size_t *given)
{
    if (given)
        *given = strlen(text) + 1;
    if (value)
        snprintf(value, size, "%s", text);
    return CL_SUCCESS;
}

/* voxmill gives a program as one string. */
static cl_program create_program(cl_context context, cl_uint count, const char **texts, const size_t *lengths,
                                 cl_int *code)
{
    const char *find = getenv("CARD_FIND"), *rest = texts[0];
    if (!find)
        return real.clCreateProgramWithSource(context, count, texts, lengths, code);
    char *changed;
    size_t length;
    FILE *stream = open_memstream(&changed, &length);
    for (const char *at; (at = strstr(rest, find)); rest = at + strlen(find))
        fprintf(stream, "%.*s%s", (int)(at - rest), rest, getenv("CARD_REPLACE"));
    fputs(rest, stream);
    fclose(stream);
    cl_program program = real.clCreateProgramWithSource(context, 1, (const char *[]){changed}, &length, code);
    free(changed);
    return program;
}

static cl_int build_with_more_options(cl_program program, cl_uint count, const cl_device_id *devices,
                                      const char *options, void(CL_CALLBACK *notify)(cl_program, void *), void *user)
{
    char all[4096];
    const char *more = getenv("CARD_OPTIONS");
    snprintf(all, sizeof all, "%s %s", options ? options : "", more ? more : "");
    return real.clBuildProgram(program, count, devices, more ? all : options, notify, user);
}

#endif

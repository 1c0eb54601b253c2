/* --slurm: an array of tasks for each pass, each waiting for the one before. How many passes a loop takes shows only as
 * it runs, so a last job runs this command again with --pass, and finishes the outputs or submits more. */
#include "base/terminal.h"
#include "cli/cluster/cluster.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LOG "voxmill-slurm.log"
enum { MOST_ARRAYS = 32, MOST_TASKS = 2000 }; /* in the queue at once */

/* For a POSIX shell. */
static const char *quoted(cli *call, const char *word)
{
    char *text = cli_allocate(call, 4 * strlen(word) + 3, 1), *next = text;
    *next++ = '\'';
    for (; *word; word++) {
        const size_t length = *word == '\'' ? 4 : 1;
        memcpy(next, *word == '\'' ? "'\\''" : word, length);
        next += length;
    }
    *next = '\'';
    return text;
}

/* The command as it was typed, with other options of a cluster. */
static const char *command_with(cli *call, const char *options)
{
    const char *text =
        cli_format(call, "exec %s %s %s", quoted(call, call->program), quoted(call, call->name), options);
    for (const char **word = call->job_words; *word; word++)
        text = cli_format(call, "%s %s", text, quoted(call, *word));
    return text;
}

static const char *users_options(cli *call)
{
    const char *text = "", *rest = cli_value(call, "sbatch");
    while (rest && *(rest += strspn(rest, " \t\n"))) {
        const int length = (int)strcspn(rest, " \t\n");
        text = cli_format(call, "%s %s", text, quoted(call, cli_format(call, "%.*s", length, rest)));
        rest += length;
    }
    return text;
}

/* After `*job`, unless that is 0; it then is the new one. */
static vxm_status submit(cli *call, const char *options, const char *command, long long *job)
{
    char answer[256] = "";
    const char *after = *job ? cli_format(call, "--dependency=afterok:%lld --kill-on-invalid-dep=yes", *job) : "";
    const char *line = cli_format(
        call, "sbatch --parsable --job-name=voxmill --requeue --output=" LOG " --open-mode=append%s %s %s --wrap=%s",
        users_options(call), options, after, quoted(call, command));
    FILE *output = popen(line, "r"); /* every word of the user's is quoted: NOLINT(cert-env33-c) */
    const bool answered = output && fgets(answer, sizeof answer, output);
    if (!output || pclose(output) != 0 || !answered || strtoll(answer, NULL, 10) <= 0)
        return cli_fail(call, VXM_ERROR_USAGE, "sbatch did not take the job; see what it said above%s",
                        *job ? ". The passes before are in the queue, and the same command goes on from them" : "");
    *job = strtoll(answer, NULL, 10);
    return VXM_OK;
}

static vxm_status submit_passes(cli *call, long long workers, long long first, long long likely)
{
    const char *sbatch = cli_value(call, "sbatch");
    long long job = 0, first_job = 0, pass = first;
    do {
        const char *part = cli_format(call, "--part \"$SLURM_ARRAY_TASK_ID\"/%lld --pass %lld", workers, pass++);
        CLI_TRY(submit(call, cli_format(call, "--array=0-%lld", workers - 1), command_with(call, part), &job));
        first_job = first_job ? first_job : job;
    } while (pass < likely && pass - first < MOST_ARRAYS && (pass - first + 1) * workers <= MOST_TASKS);
    const char *again = cli_format(call, "--slurm --workers %lld --pass %lld %s", workers, pass,
                                   sbatch ? quoted(call, cli_format(call, "--sbatch=%s", sbatch)) : "");
    CLI_TRY(submit(call, "", command_with(call, again), &job));
    cli_print_notice(NULL, VXM_NOTE,
                     cli_format(call,
                                "submitted %lld pass%s of %lld tasks from job %lld on. Job %lld then finishes the "
                                "output, or submits further passes. They write to " LOG,
                                pass - first, pass - first == 1 ? "" : "es", workers, first_job, job));
    return VXM_OK;
}

/* Where jobs are submitted there may be no GPU, and little memory. */
static vxm_status plan_here(cli *call, const vxm_request *request)
{
    const vxm_request plan = cli_request_with(
        call, request, (const char *const[]){"workers", cli_value(call, "workers"), "dry-run", "yes", NULL});
    CLI_TRY(vxm_configure(call->context, "device", "cpu"));
    CLI_TRY(vxm_configure(call->context, "device-memory", NULL));
    CLI_TRY(vxm_configure(call->context, "scratch", NULL));
    return vxm_execute(call->context, &plan);
}

/* The first part has done that pass, so this only reads how far the job is. */
static vxm_status look_back(cli *call, const vxm_request *request, long long pass)
{
    const char *part = cli_format(call, "0/%s", cli_value(call, "workers"));
    const vxm_request repeat = cli_request_with(
        call, request, (const char *const[]){"part", part, "pass", cli_format(call, "%lld", pass), NULL});
    vxm_on_notice(call->context, NULL, NULL);
    const vxm_status status = vxm_execute(call->context, &repeat);
    vxm_on_notice(call->context, cli_print_notice, NULL);
    return status;
}

vxm_status cli_run_on_slurm(cli *call, const vxm_request *request)
{
    const char *workers = cli_value(call, "workers"), *pass = cli_value(call, "pass");
    const long long done = pass ? strtoll(pass, NULL, 10) : 0;
    const json_t *report = NULL;
    if (VXM_SHELL_IS_CMD)
        return cli_fail(call, VXM_ERROR_USAGE, "--slurm does not work on Windows. Run it on the cluster's login node");
    if (!workers)
        return cli_fail(call, VXM_ERROR_USAGE, "--slurm needs --workers, the number of tasks that share each pass");
    CLI_TRY(done > 0 ? look_back(call, request, done - 1) : plan_here(call, request));
    CLI_TRY(cli_last_report(call, call->context, &report));
    const json_t *sharing = json_object_get(report, "sharing");
    if (done > 0 && (!sharing || json_is_true(json_object_get(sharing, "is_last"))))
        return cli_finish_outputs(call, report);
    return submit_passes(call, strtoll(workers, NULL, 10), done > 0 ? done : cli_integer_of(sharing, "pass"),
                         cli_integer_of(sharing, "passes"));
}

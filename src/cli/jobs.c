/* The commands that write files: an operation, convert, run and finish. */
#include "base/terminal.h"
#include "cli/cli.h"

#include <stdio.h>
#include <string.h>

static void print_outputs(cli *call, const json_t *report)
{
    const json_t *output;
    size_t index;
    printf("output:       ");
    json_array_foreach(json_object_get(report, "outputs"), index, output) {
        const long long files = cli_integer_of(output, "files");
        printf(index ? ", " : " ");
        if (files)
            printf("%lld file%s named ", files, files == 1 ? "" : "s");
        printf("%s%s", cli_text_of(output, "path"), files ? "_*" : "");
    }
    printf(cli_integer_of(report, "output_bytes") ? ", at most %s\n" : "\n",
           cli_bytes_of(call, report, "output_bytes"));
}

static void print_forecast(cli *call, const json_t *report)
{
    const double seconds = json_number_value(json_object_get(json_object_get(report, "seconds"), "estimated"));
    if (cli_integer_of(report, "uploaded_bytes"))
        printf("transfers:     about %s to the device, and %s back\n", cli_bytes_of(call, report, "uploaded_bytes"),
               cli_bytes_of(call, report, "downloaded_bytes"));
    if (seconds < 1)
        printf("time:          under a second%s\n",
               cli_integer_of(report, "uploaded_bytes") ? ", once the device has started" : "");
    else if (seconds < 100)
        printf("time:          roughly %.0f s\n", seconds);
    else
        printf("time:          roughly %.0f minutes\n", seconds / 60);
}

static void print_sharing(cli *call, const json_t *sharing)
{
    printf("shared folder: about %s written and %s read by all, in %lld passes; %s at peak\n",
           cli_bytes_of(call, sharing, "written_bytes"), cli_bytes_of(call, sharing, "read_bytes"),
           cli_integer_of(sharing, "passes"), cli_bytes_of(call, sharing, "peak_bytes"));
    printf("serial share:  about %.1f%% of the work, which merges tables and makes any mesh or picture\n",
           100 * json_number_value(json_object_get(sharing, "serial_share")));
}

static void print_plan(cli *call, const json_t *report)
{
    const json_t *pass;
    size_t index;
    printf("device:        %s%s\n", cli_text_of(report, "device"),
           json_is_true(json_object_get(report, "too_short_for_gpu")) ? ", as it would be done before a GPU is" : "");
    printf("passes:        %lld", cli_integer_of(report, "passes"));
    if (cli_integer_of(report, "batches") > 1)
        printf(", for each of %lld batches of %s", cli_integer_of(report, "batches"),
               cli_text_of(report, "batches_of"));
    printf("\n");
    json_array_foreach(json_object_get(report, "plan"), index, pass) {
        const char *result = cli_text_of(pass, "result"), *tile = cli_size_of(call, pass, "tile");
        const long long tiles = cli_integer_of(pass, "tiles");
        printf("  %zu. %s%s%s: ", index + 1, cli_text_of(pass, "steps"), result ? " -> " : "", result ? result : "");
        if (*tile == '0')
            puts("its arrays whole");
        else
            printf("%lld tile%s of %s\n", tiles, tiles == 1 ? "" : "s", tile);
    }
    printf("tiles:         %lld\n", cli_integer_of(report, "tiles"));
    printf("device memory: %s at peak, of %s\n", cli_bytes_of(call, report, "peak_device_bytes"),
           cli_bytes_of(call, report, "device_budget_bytes"));
    printf("host memory:   %s at peak, of %s\n", cli_bytes_of(call, report, "peak_host_bytes"),
           cli_bytes_of(call, report, "host_budget_bytes"));
    printf("scratch disk:  %s", cli_bytes_of(call, report, "scratch_disk_bytes"));
    if (cli_integer_of(report, "most_scratch_disk_bytes") > cli_integer_of(report, "scratch_disk_bytes"))
        printf("; at most %s, should the volumes not pack", cli_bytes_of(call, report, "most_scratch_disk_bytes"));
    printf("\n");
    if (cli_integer_of(report, "table_memory_bytes"))
        printf("tables:        up to %s of that memory; what outgrows it adds to the scratch disk\n",
               cli_bytes_of(call, report, "table_memory_bytes"));
    print_outputs(call, report);
    print_forecast(call, report);
    if (json_object_get(report, "sharing"))
        print_sharing(call, json_object_get(report, "sharing"));
}

/* A step may have lines for the standard output. The job is done by now, so a report that cannot be made is no error.
 */
void cli_print_outcome(cli *call)
{
    const json_t *step, *line;
    const char *text;
    size_t index, number;
    cli_clear_progress();
    if (vxm_report(call->context, &text) != VXM_OK)
        return;
    const json_t *report = cli_parse_json(call, text);
    json_array_foreach(json_object_get(report, "parameters"), index, step) {
        json_array_foreach(json_object_get(step, "lines"), number, line)
            puts(json_string_value(line));
    }
    if (cli_is_set(report, "dry_run"))
        print_plan(call, report);
}

static void tell_of_job(void *user, const char *input, vxm_status status)
{
    cli *call = user;
    cli_clear_progress();
    if (status != VXM_OK) {
        fprintf(stderr, "voxmill: %s failed: %s\n", input, vxm_message(call->context));
        call->failures[call->failure_count++] = cli_format(call, "%s: %s", input, vxm_message(call->context));
        return;
    }
    if (input && cli_value(call, "dry-run"))
        printf("\ninput:         %s\n", input);
    if (!input || cli_value(call, "dry-run"))
        cli_print_outcome(call);
}

static vxm_request common_request(cli *call)
{
    call->failures = cli_allocate(call, (size_t)call->word_count, sizeof *call->failures);
    return (vxm_request){.options = cli_given(call, "input packing job request"), .on_job = tell_of_job, .user = call};
}

vxm_request cli_request(cli *call)
{
    vxm_request request = common_request(call);
    const json_t *inputs = json_object_get(call->operation, "inputs");
    for (int i = 1; i + 1 < call->word_count; i++)
        cli_give(
            call,
            (cli_option){cli_text_of(json_array_get(inputs, (size_t)i), "name"), call->words[i], .group = CLI_ARGUMENT},
            true);
    request.operation = cli_text_of(call->operation, "name");
    request.input = call->word_count > 1 ? call->words[0] : NULL;
    request.output = call->words[call->word_count - 1];
    request.arguments = cli_given(call, CLI_ARGUMENT);
    return request;
}

vxm_status cli_operate(cli *call)
{
    const vxm_request request = cli_request(call);
    return cli_execute(call, &request);
}

static void ignore_path(void *found, const char *path)
{
    (void)path;
    *(bool *)found = true;
}

static bool names_files(const char *word)
{
    bool found = vxm_path_exists(word);
    vxm_expand_wildcards(word, ignore_path, &found);
    return found;
}

/* With --each, a file may have = in its name. */
static bool binds_a_name(const char *word, bool each)
{
    const size_t length = strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
    return length > 0 && word[length] == '=' && !strchr("0123456789-", *word) && !(each && names_files(word));
}

/* The words are NAME=FILE, or files for --each. */
static vxm_status sort_script_words(cli *call, vxm_request *request)
{
    const char **pair = cli_allocate(call, 2 * (size_t)call->word_count + 1, sizeof *pair);
    const char **file = cli_allocate(call, (size_t)call->word_count + 1, sizeof *file);
    request->arguments = pair;
    request->each = cli_value(call, "each") ? file : NULL;
    for (const char **word = call->words; *word; word++) {
        if (binds_a_name(*word, request->each)) {
            *pair++ = cli_format(call, "%.*s", (int)strcspn(*word, "="), *word);
            *pair++ = strchr(*word, '=') + 1;
        } else if (request->each) {
            *file++ = *word;
        } else {
            return cli_fail(call, VXM_ERROR_USAGE,
                            "'%s' is not NAME=FILE. Say which name of %s it is for, with no blank beside the =", *word,
                            request->script);
        }
    }
    return VXM_OK;
}

/* The chain comes after the files, or before them. */
static vxm_status sort_batch_words(cli *call, vxm_request *request)
{
    const int last = call->word_count - 1;
    if (!request->output || last < 1)
        return cli_fail(call, VXM_ERROR_USAGE,
                        "--each needs files, an output and a chain. Write: voxmill run --each FILE... -o "
                        "\"out/{name}.tif\" \"CHAIN\"");
    const bool chain_first = names_files(call->words[last]) && !names_files(call->words[0]);
    request->chain = call->words[chain_first ? 0 : last];
    request->each = call->words + chain_first;
    if (!chain_first)
        call->words[last] = NULL;
    return VXM_OK;
}

/* A pattern stands for its files here, even in quotes: as one image of slices it would have no {name}. */
static vxm_status expand_each(cli *call, vxm_request *request)
{
    cli_paths files = {.call = call};
    for (const char *const *word = request->each; *word; word++)
        CLI_TRY(cli_add_paths(&files, *word, true));
    request->each = files.count ? files.of : request->each;
    call->failures = cli_allocate(call, (size_t)files.count, sizeof *call->failures);
    return VXM_OK;
}

vxm_status cli_run(cli *call)
{
    vxm_request request = common_request(call);
    request.script = cli_value(call, "script");
    request.output = cli_value(call, "output");
    if (request.script) {
        CLI_TRY(sort_script_words(call, &request));
    } else if (cli_value(call, "each")) {
        CLI_TRY(sort_batch_words(call, &request));
    } else {
        request.input = call->words[0];
        request.output = call->words[1];
        request.chain = call->words[2];
    }
    if (request.each)
        CLI_TRY(expand_each(call, &request));
    return cli_execute(call, &request);
}

vxm_status cli_finish(cli *call)
{
    for (int i = 0; i < call->word_count; i++)
        CLI_TRY(vxm_finish(call->context, call->words[i], cli_given(call, "job")));
    return VXM_OK;
}

/* One request over several GPUs or machines. Each way runs it in parts, and finishes its outputs. */
#ifndef VXM_CLI_CLUSTER_CLUSTER_H
#define VXM_CLI_CLUSTER_CLUSTER_H

#include "cli/cli.h"

vxm_status cli_run_on_gpus(cli *call, const vxm_request *request);
vxm_status cli_run_on_dask(cli *call, const vxm_request *request);
vxm_status cli_run_on_slurm(cli *call, const vxm_request *request);

/* The request without its `on_job`, and with these pairs in place of --workers and --pass. */
vxm_request cli_request_with(cli *call, const vxm_request *request, const char *const *pairs);
/* Prints what that many workers would do. */
vxm_status cli_plan_parts(cli *call, const vxm_request *request, const char *workers);
vxm_status cli_last_report(cli *call, vxm_context *context, const json_t **report);
vxm_status cli_finish_outputs(cli *call, const json_t *report);

#endif

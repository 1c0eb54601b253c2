#!/usr/bin/env bash
# intel.sh COMMAND...: runs a command with Intel's OpenCL for processors as the only OpenCL driver.
. "$(dirname "$0")/common.sh"

install_driver() {
    from_conda conda intel-opencl-rt
    mkdir vendors
    find "$PWD/conda/lib" -name libintelocl.so >vendors/intel.icd
}

once "$tools/intel" install_driver
OCL_ICD_VENDORS=$tools/intel/vendors exec "$@"

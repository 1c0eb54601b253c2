#!/usr/bin/env bash
# intel.sh COMMAND...: runs a command with Intel's OpenCL for processors as the only OpenCL driver.
. "$(dirname "$0")/common.sh"

# The compiler of 2026.2 crashes in its own LLVM, on the kernel for small box minima.
install_driver() {
    from_conda conda intel-opencl-rt=2025.3
    mkdir vendors runtime
    cp conda/lib/{libstdc++.so.6,libgcc_s.so.1} runtime # newer than the system's, which a process would load first
    find "$PWD/conda/lib" -name libintelocl.so >vendors/intel.icd
}

once "$tools/intel" install_driver
export LD_LIBRARY_PATH=$tools/intel/runtime${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
OCL_ICD_VENDORS=$tools/intel/vendors exec "$@"

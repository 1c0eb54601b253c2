# For Linux with glibc 2.28 or later, after scripts/platforms/manylinux.sh.
include("${CMAKE_CURRENT_LIST_DIR}/tools.cmake")
set(conda "${tools}/manylinux/conda")
set(CMAKE_C_COMPILER "${conda}/bin/x86_64-conda-linux-gnu-gcc")
set(CMAKE_PREFIX_PATH "${conda}")
set(ENV{PKG_CONFIG_LIBDIR} "${conda}/lib/pkgconfig")
set(Iconv_IS_BUILT_IN TRUE)
set(LIBRARY_LICENCES "${tools}/manylinux/licences")

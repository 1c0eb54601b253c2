# libcsv is one source file, which conda-forge lacks. Where the compiler does not find it, Debian's source is downloaded.
include(CheckIncludeFile)
check_include_file(csv.h HAVE_LIBCSV)
if(NOT HAVE_LIBCSV)
  set(LIBCSV_SOURCE "" CACHE PATH "The folder of libcsv.c and csv.h")
  if(NOT LIBCSV_SOURCE)
    include(FetchContent)
    set(file pool/main/libc/libcsv/libcsv_3.0.3+dfsg.orig.tar.gz)
    FetchContent_Populate(
      libcsv
      URL http://deb.debian.org/debian/${file} http://archive.debian.org/debian/${file}
      URL_HASH SHA256=06fddfaca720a4be7603bad63eb1833bca5b6c5a69b42b1c518a02cda2a73aef)
    set(LIBCSV_SOURCE "${libcsv_SOURCE_DIR}" CACHE PATH "The folder of libcsv.c and csv.h" FORCE)
  endif()
  add_library(csv STATIC "${LIBCSV_SOURCE}/libcsv.c")
  target_include_directories(csv SYSTEM PUBLIC "${LIBCSV_SOURCE}")
  target_compile_options(csv PRIVATE -w)
endif()

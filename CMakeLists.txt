cmake_minimum_required(VERSION 3.20)
project(voxmill VERSION 0.1.0 DESCRIPTION "3D image processing of any size, on any GPU or none" LANGUAGES C)

option(VOXMILL_WERROR "Treat warnings as errors" OFF)
option(VOXMILL_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(VOXMILL_FUZZ "Build the fuzzer, which needs clang" OFF)
option(VOXMILL_AVX512 "Build the kernels for AVX-512 too, which takes a fifth of the time" ON)
option(VOXMILL_TESTS "Build the tests" OFF)
option(VOXMILL_PYTHON "Build the Python package, as the tests and pip do" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# Contraction would fuse some products and not others, and results would then depend on the compiler.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wformat=2 -Wno-format-nonliteral
                    -ffp-contract=off -fno-math-errno -fno-trapping-math -fsigned-char)
# Otherwise the speed of a kernel moves by a tenth or more with the size of unrelated code before it.
add_compile_options(-falign-functions=64 -falign-loops=32)
if(WIN32)
  # GCC cannot align the stack of Windows for vectors (its bug 54412).
  add_compile_options(-Wa,-muse-unaligned-vector-move)
  add_compile_definitions(_USE_MATH_DEFINES _WIN32_WINNT=0x0A00 VXM_EXPORTS)
  add_link_options(-static-libgcc -s LINKER:--stack,8388608)
else()
  add_compile_definitions(_GNU_SOURCE _DARWIN_C_SOURCE)
endif()
if(VOXMILL_WERROR)
  add_compile_options(-Werror)
endif()
if(VOXMILL_SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(PACKAGES REQUIRED IMPORTED_TARGET libtiff-4>=4.5 libpng libjpeg libdeflate libisal jansson>=2.13
                  expat blosc>=1.16 libzstd liblz4 liblzf fftw3f>=3.3.9)

include(cmake/hdf5.cmake)
find_package(Iconv REQUIRED)
include(cmake/libcsv.cmake)
include(cmake/vkfft.cmake)
# VkFFT only writes the text of kernels, and takes minutes to optimise.
set_source_files_properties(src/device/opencl/vkfft.c PROPERTIES COMPILE_OPTIONS -O0)
find_path(OPENCL_HEADERS CL/cl.h REQUIRED)

add_library(voxmill_uses INTERFACE)
target_include_directories(voxmill_uses INTERFACE include src)
target_include_directories(voxmill_uses SYSTEM INTERFACE ${OPENCL_HEADERS} ${CMAKE_BINARY_DIR}/vkfft ${HDF5_HEADERS})
target_link_libraries(voxmill_uses INTERFACE PkgConfig::PACKAGES csv Iconv::Iconv)
if(WIN32) # only GCC's thread-local storage needs it
  target_link_libraries(voxmill_uses INTERFACE -Wl,-Bstatic,--whole-archive,-lwinpthread,--no-whole-archive,-Bdynamic)
else()
  find_package(Threads REQUIRED)
  target_link_libraries(voxmill_uses INTERFACE Threads::Threads ${CMAKE_DL_LIBS} m)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
if(WIN32)
  list(FILTER sources EXCLUDE REGEX "src/base/posix/[^/]*$")
elseif(APPLE)
  list(FILTER sources EXCLUDE REGEX "src/base/(win32/[^/]*|posix/linux.c|posix/control_group.c)$")
else()
  list(FILTER sources EXCLUDE REGEX "src/base/(win32/[^/]*|posix/darwin.c)$")
endif()
set(command_sources ${sources})
list(FILTER command_sources INCLUDE REGEX "src/(cli/(compat/|cluster/)?[^/]*|base/wildcards.c|base/[a-z0-9]*/terminal.c)$")
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS src/*_cpu.c)
file(GLOB_RECURSE kernel_texts CONFIGURE_DEPENDS src/*.cl src/*/params.h src/device/tile.h)
list(REMOVE_ITEM sources ${command_sources} ${kernel_sources})

# A kernel NAME is NAME.cl, embedded as text for OpenCL, and NAME_cpu.c, compiled once for each instruction set.
# Two more run only on a GPU.
list(TRANSFORM kernel_sources REPLACE "_cpu\\.c$" ".cl" OUTPUT_VARIABLE programs)
foreach(text IN LISTS programs ITEMS "${CMAKE_SOURCE_DIR}/src/engine/exec/formulas.cl"
                                     "${CMAKE_SOURCE_DIR}/src/kernels/compact.cl"
                                     "${CMAKE_SOURCE_DIR}/src/ops/label/flood_lines.cl")
  get_filename_component(name "${text}" NAME_WE)
  set(embedded "${CMAKE_BINARY_DIR}/programs/${name}.c")
  add_custom_command(
    OUTPUT "${embedded}"
    COMMAND "${CMAKE_COMMAND}" "-DROOT=${CMAKE_SOURCE_DIR}/src" "-DSOURCE=${text}" "-DNAME=${name}"
            "-DOUTPUT=${embedded}" -P "${CMAKE_SOURCE_DIR}/cmake/embed_program.cmake"
    DEPENDS ${kernel_texts} cmake/embed_program.cmake
    VERBATIM)
  list(APPEND sources "${embedded}")
endforeach()

# So is the table of CLIJ2's commands.
file(GLOB_RECURSE command_texts CONFIGURE_DEPENDS src/workflow/clij/*.txt)
add_custom_command(
  OUTPUT "${CMAKE_BINARY_DIR}/programs/commands.c"
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${CMAKE_SOURCE_DIR}/src" "-DSOURCE=${CMAKE_SOURCE_DIR}/src/workflow/clij/commands.txt"
          -DNAME=commands "-DOUTPUT=${CMAKE_BINARY_DIR}/programs/commands.c" -P
          "${CMAKE_SOURCE_DIR}/cmake/embed_program.cmake"
  DEPENDS ${command_texts} cmake/embed_program.cmake
  VERBATIM)
list(APPEND sources "${CMAKE_BINARY_DIR}/programs/commands.c")

set(instruction_sets base)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND instruction_sets avx2)
  if(VOXMILL_AVX512)
    list(APPEND instruction_sets avx512)
  else()
    target_compile_definitions(voxmill_uses INTERFACE VXM_WITHOUT_AVX512)
  endif()
  set(flags_avx2 -mavx2 -mfma -mpopcnt)
  set(flags_avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mpopcnt)
endif()
add_library(voxmill_objects OBJECT ${sources})
target_link_libraries(voxmill_objects PRIVATE voxmill_uses)
set(objects $<TARGET_OBJECTS:voxmill_objects>)
foreach(isa IN LISTS instruction_sets)
  add_library(voxmill_${isa} OBJECT ${kernel_sources})
  target_compile_definitions(voxmill_${isa} PRIVATE VXM_ISA=${isa})
  target_compile_options(voxmill_${isa} PRIVATE ${flags_${isa}})
  if(VOXMILL_SANITIZE AND NOT isa STREQUAL "base") # these checks triple a kernel's time; its portable build keeps them
    target_compile_options(voxmill_${isa} PRIVATE -fno-sanitize-address-use-after-scope
                                                  -fno-sanitize=null,alignment,object-size,pointer-overflow)
  elseif(VOXMILL_SANITIZE AND flags_avx2) # few tests run the portable build there, so compiling it is the larger cost
    target_compile_options(voxmill_base PRIVATE -Og)
  endif()
  target_link_libraries(voxmill_${isa} PRIVATE voxmill_uses)
  list(APPEND objects $<TARGET_OBJECTS:voxmill_${isa}>)
endforeach()

add_library(voxmill SHARED ${objects})
target_link_libraries(voxmill PRIVATE voxmill_uses)
if(WIN32)
  set_target_properties(voxmill PROPERTIES PREFIX "" IMPORT_PREFIX "" IMPORT_SUFFIX .lib)
elseif(NOT SKBUILD)
  set_target_properties(voxmill PROPERTIES SOVERSION 0)
endif()

# The old tools' command lines and the tests also use what the shared library hides.
add_library(voxmill_static STATIC ${objects})
target_link_libraries(voxmill_static PUBLIC voxmill_uses)

add_library(voxmill_command_objects OBJECT ${command_sources})
target_link_libraries(voxmill_command_objects PRIVATE voxmill_uses)
add_executable(voxmill_command $<TARGET_OBJECTS:voxmill_command_objects>)
target_link_libraries(voxmill_command PRIVATE voxmill_static)
set_target_properties(voxmill_command PROPERTIES OUTPUT_NAME voxmill)

if(WIN32)
  include(cmake/windows.cmake)
endif()
if(VOXMILL_PYTHON OR VOXMILL_TESTS OR SKBUILD)
  include(cmake/python.cmake)
endif()
if(NOT SKBUILD AND NOT CMAKE_CROSSCOMPILING)
  include(cmake/install.cmake)
endif()
if(VOXMILL_TESTS)
  add_subdirectory(tests)
endif()
if(VOXMILL_FUZZ)
  add_subdirectory(fuzz)
endif()

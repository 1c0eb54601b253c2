cmake_minimum_required(VERSION 3.20)
project(voxmill VERSION 0.1.0 DESCRIPTION "3D image processing of any size, on any GPU or none" LANGUAGES C)

option(VOXMILL_WERROR "Treat warnings as errors" OFF)
option(VOXMILL_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(VOXMILL_FUZZ "Build the fuzzer, which needs clang" OFF)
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
                    -ffp-contract=off -fno-math-errno -fno-trapping-math)
add_compile_definitions(_GNU_SOURCE)
if(VOXMILL_WERROR)
  add_compile_options(-Werror)
endif()
if(VOXMILL_SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(PACKAGES REQUIRED IMPORTED_TARGET libtiff-4>=4.5 libpng libdeflate libisal jansson>=2.13
                  expat blosc>=1.16 libzstd liblz4 liblzf fftw3f>=3.3.9)

# Some libraries are loaded only when a job needs them, by the names that they have here. SOURCE is told it as MACRO.
file(WRITE "${CMAKE_BINARY_DIR}/loaded_libraries.txt" "")
function(load_when_needed library source macro)
  pkg_check_modules(HINT_${library} QUIET ${library}) # conda-forge's have no pkg-config file
  find_library(${library}_file ${library} HINTS ${HINT_${library}_LIBRARY_DIRS} REQUIRED)
  find_path(${library}_headers ${library}.h HINTS ${HINT_${library}_INCLUDE_DIRS} REQUIRED)
  file(REAL_PATH "${${library}_file}" path)
  string(REGEX REPLACE "(\\.so\\.[0-9]+)[.0-9]*$" "\\1" path "${path}")
  get_filename_component(name "${path}" NAME)
  if(SKBUILD) # auditwheel follows only links, so a wheel loads an empty library that is linked to the real one
    file(CONFIGURE OUTPUT empty.c CONTENT "typedef int nothing;\n")
    add_library(voxmill_${library} MODULE "${CMAKE_BINARY_DIR}/empty.c")
    target_link_libraries(voxmill_${library} PRIVATE -Wl,--no-as-needed "${${library}_file}")
    set(name libvoxmill_${library}.so)
    set(stand_ins ${stand_ins} voxmill_${library} PARENT_SCOPE)
  endif()
  set_source_files_properties(${source} PROPERTIES COMPILE_DEFINITIONS "${macro}=\"${name}\"")
  file(APPEND "${CMAKE_BINARY_DIR}/loaded_libraries.txt" "${path}\n")
endfunction()

# libhdf5 brings some thirty libraries with it, and a BLAS may start threads as it loads.
load_when_needed(hdf5 src/io/formats/hdf5/library.c VXM_HDF5_LIBRARY)
load_when_needed(lapacke src/math/algebra.c VXM_LAPACKE_LIBRARY)

find_package(Iconv REQUIRED)
include(cmake/libcsv.cmake)
include(cmake/vkfft.cmake)
# VkFFT only writes the text of kernels, and takes minutes to optimise.
set_source_files_properties(src/device/opencl/vkfft.c PROPERTIES COMPILE_OPTIONS -O0)
find_path(OPENCL_HEADERS CL/cl.h REQUIRED)

add_library(voxmill_uses INTERFACE)
target_include_directories(voxmill_uses INTERFACE include src)
target_include_directories(voxmill_uses SYSTEM INTERFACE ${OPENCL_HEADERS} ${CMAKE_BINARY_DIR}/vkfft ${hdf5_headers}
                           ${lapacke_headers})
target_link_libraries(voxmill_uses INTERFACE PkgConfig::PACKAGES csv Iconv::Iconv Threads::Threads ${CMAKE_DL_LIBS} m)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS src/cli/*.c)
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS src/*_cpu.c)
file(GLOB_RECURSE kernel_texts CONFIGURE_DEPENDS src/*.cl src/*/params.h src/device/tile.h)
list(REMOVE_ITEM sources ${command_sources} ${kernel_sources})

# A kernel NAME is NAME.cl, embedded as text for OpenCL, and NAME_cpu.c, compiled once for each instruction set.
# Two more run only on a GPU.
list(TRANSFORM kernel_sources REPLACE "_cpu\\.c$" ".cl" OUTPUT_VARIABLE programs)
foreach(text IN LISTS programs ITEMS "${CMAKE_SOURCE_DIR}/src/engine/exec/formulas.cl"
                                     "${CMAKE_SOURCE_DIR}/src/kernels/compact.cl")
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

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(flags_avx2 -mavx2 -mfma -mpopcnt)
  set(flags_avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mpopcnt)
endif()
add_library(voxmill_objects OBJECT ${sources})
target_link_libraries(voxmill_objects PRIVATE voxmill_uses)
set(objects $<TARGET_OBJECTS:voxmill_objects>)
foreach(isa base avx2 avx512)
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
if(NOT SKBUILD)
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

if(VOXMILL_PYTHON OR VOXMILL_TESTS OR SKBUILD)
  include(cmake/python.cmake)
endif()
if(NOT SKBUILD)
  include(cmake/install.cmake)
endif()
if(VOXMILL_TESTS)
  add_subdirectory(tests)
endif()
if(VOXMILL_FUZZ)
  add_subdirectory(fuzz)
endif()

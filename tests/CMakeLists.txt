# The library with a few more entries, through which the Python harness picks kernel variants and reaches inner steps.
file(GLOB probes CONFIGURE_DEPENDS c/probe*.c)
add_library(probe MODULE ${probes} ${objects})
target_link_libraries(probe PRIVATE voxmill_uses)

if(WIN32)
  file(COPY ${dlls} DESTINATION "${CMAKE_CURRENT_BINARY_DIR}")
endif()

# The command, which also says how many kernels it has launched.
add_executable(counting_voxmill c/count_launches.c $<TARGET_OBJECTS:voxmill_command_objects>)
target_link_libraries(counting_voxmill PRIVATE voxmill_static)
target_link_options(counting_voxmill PRIVATE LINKER:--wrap=vxm_device_launch)

if(CMAKE_CROSSCOMPILING) # the rest stands between the library and Linux
  return()
endif()
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

foreach(layer card serial control_groups no_sync pause)
  add_library(${layer} MODULE layer/${layer}.c)
  target_include_directories(${layer} SYSTEM PRIVATE ${OPENCL_HEADERS})
  target_link_libraries(${layer} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endforeach()

file(GLOB programs CONFIGURE_DEPENDS c/test_*.c)
foreach(program IN LISTS programs)
  get_filename_component(name ${program} NAME_WE)
  add_executable(${name} ${program})
  target_link_libraries(${name} PRIVATE voxmill_static PkgConfig::CMOCKA)
endforeach()

# The linker routes these calls through the test, which makes the n-th one fail.
foreach(function calloc free mmap munmap pread pwrite ftruncate open mkostemp rename pthread_create)
  target_link_options(test_faults PRIVATE LINKER:--wrap=${function})
endforeach()
foreach(function calloc mmap pread pwrite open rename fsync syncfs png_image_write_to_memory)
  target_link_options(test_method_faults PRIVATE LINKER:--wrap=${function})
endforeach()

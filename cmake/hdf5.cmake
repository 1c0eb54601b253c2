# libhdf5 may bring some thirty libraries with it, so it is loaded only when a job needs it, by the name that it has here.
pkg_search_module(HDF5_HINT QUIET hdf5 hdf5-serial) # conda-forge's has no pkg-config file
find_library(HDF5_LIBRARY hdf5 HINTS ${HDF5_HINT_LIBRARY_DIRS} REQUIRED)
find_path(HDF5_HEADERS hdf5.h HINTS ${HDF5_HINT_INCLUDE_DIRS} REQUIRED)
file(REAL_PATH "${HDF5_LIBRARY}" path)
string(REGEX REPLACE "(\\.so\\.[0-9]+)[.0-9]*$" "\\1" major "${path}")
if(EXISTS "${major}")
  set(path "${major}")
endif()
get_filename_component(name "${path}" NAME)
if(SKBUILD) # auditwheel follows only links, so a wheel loads an empty library that is linked to the real one
  file(CONFIGURE OUTPUT empty.c CONTENT "typedef int nothing;\n")
  add_library(voxmill_hdf5 MODULE "${CMAKE_BINARY_DIR}/empty.c")
  target_link_libraries(voxmill_hdf5 PRIVATE -Wl,--no-as-needed "${HDF5_LIBRARY}")
  set(name libvoxmill_hdf5.so)
endif()
set_source_files_properties(src/io/formats/hdf5/library.c PROPERTIES COMPILE_DEFINITIONS "VXM_HDF5_LIBRARY=\"${name}\"")
file(WRITE "${CMAKE_BINARY_DIR}/loaded_libraries.txt" "${path}\n")

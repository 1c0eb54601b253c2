# The Python package: in python/ of the build, for the tests and benchmarks, and installed from there into a wheel.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
set(package "${CMAKE_BINARY_DIR}/python/voxmill")
file(GLOB_RECURSE modules CONFIGURE_DEPENDS python/voxmill/*.py python/voxmill/*.typed python/voxmill/*.yaml)
if(WIN32)
  set(give_library copy $<TARGET_FILE:voxmill> ${dlls} "${package}")
else()
  set(give_library create_symlink ../../$<TARGET_LINKER_FILE_NAME:voxmill> "${package}/$<TARGET_LINKER_FILE_NAME:voxmill>")
endif()
add_custom_command(
  OUTPUT "${package}/operations.py"
  COMMAND "${CMAKE_COMMAND}" -E rm -rf "${package}"
  COMMAND "${CMAKE_COMMAND}" -E copy_directory "${CMAKE_SOURCE_DIR}/python/voxmill" "${package}"
  COMMAND "${CMAKE_COMMAND}" -E ${give_library}
  COMMAND Python::Interpreter "${CMAKE_SOURCE_DIR}/scripts/python_package.py" "${package}" ${CMAKE_CROSSCOMPILING_EMULATOR}
          $<TARGET_FILE:voxmill_command>
  DEPENDS voxmill voxmill_command ${modules} scripts/python_package.py
  VERBATIM)
add_custom_target(voxmill_python ALL DEPENDS "${package}/operations.py")

if(SKBUILD)
  set_target_properties(voxmill voxmill_command PROPERTIES INSTALL_RPATH "$ORIGIN")
  install(DIRECTORY "${package}" DESTINATION . PATTERN *.so EXCLUDE PATTERN __pycache__ EXCLUDE)
  install(TARGETS voxmill voxmill_command voxmill_hdf5 LIBRARY DESTINATION voxmill RUNTIME DESTINATION voxmill)
  if(LIBRARY_LICENCES)
    install(DIRECTORY "${LIBRARY_LICENCES}" DESTINATION voxmill)
  endif()
  install(FILES python/voxmill_command.py DESTINATION .)
endif()

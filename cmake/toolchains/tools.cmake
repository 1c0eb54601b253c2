# Where the scripts of scripts/platforms put what they prepare.
set(tools "$ENV{VOXMILL_TOOLS}")
if(NOT tools)
  set(tools "$ENV{HOME}/.cache/voxmill-tools")
endif()
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(ENV{PKG_CONFIG_PATH} "")

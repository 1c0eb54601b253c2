# Windows finds a program's libraries beside it, and has no links that could give the command the old tools' names.
file(GLOB dlls "${WINDOWS_LIBRARIES}/bin/*")
file(COPY ${dlls} DESTINATION "${CMAKE_BINARY_DIR}")
add_executable(old_tool packaging/old_tool.c)

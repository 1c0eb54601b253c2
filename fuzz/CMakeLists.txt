# The parsers alone, under libFuzzer and the sanitizers. Needs clang; fuzz/run.sh builds and runs it.
file(GLOB_RECURSE parsers CONFIGURE_DEPENDS ../src/base/*.c ../src/io/*.c ../src/api/workflow/*.c)
list(FILTER parsers EXCLUDE REGEX "(workflow/build|base/algebra).c$")
add_executable(fuzz fuzz.c operations.c ../src/api/clij2.c ../src/ops/args.c ../src/ops/geometry/matrix.c ${parsers})
target_link_libraries(fuzz PRIVATE voxmill_uses)
target_compile_definitions(fuzz PRIVATE "VXM_HDF5_LIBRARY=\"${hdf5_name}\"")
target_compile_options(fuzz PRIVATE -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer,address,undefined)

# The kernel and oracle checkers for what this machine cannot run itself: another architecture
# under QEMU, or AVX-512 over emulated intrinsics. They need nothing but the C library.
cmake_minimum_required(VERSION 3.22)
project(annvil_portable VERSION 0 LANGUAGES C)

set(REQUIRED_ISA "" CACHE STRING "The instruction set that this build is there to check")
set(root ${PROJECT_SOURCE_DIR}/../..)
include(${root}/cmake/Compiler.cmake)
include(${root}/cmake/Kernels.cmake)
enable_testing()

file(GLOB exact_sources ${root}/src/exact/*.c)
set(other_sources
    base/arena.c base/error.c base/memory.c base/parallel_for.c base/scalars.c base/secrets.c
    base/task.c base/text.c base/threads.c
    base/files/cache.c base/files/output.c base/files/scratch.c base/files/watch.c
    formats/block_reader.c formats/gather.c formats/ids.c formats/neighbours/neighbours.c formats/source.c
    formats/source_checksum.c formats/source_memory.c formats/source_range.c
    filter/rows.c filter/spool.c filter/subset.c)
list(TRANSFORM other_sources PREPEND ${root}/src/)
add_library(oracle STATIC ${kernel_sources} ${exact_sources} ${other_sources})
target_include_directories(oracle PUBLIC ${root}/include ${root}/src)
# Dropping unused functions drops the file readers, and so their libraries.
target_compile_options(oracle PUBLIC -pthread -ffunction-sections -fdata-sections)
target_link_libraries(oracle PUBLIC -pthread -Wl,--gc-sections m)

if(REQUIRED_ISA STREQUAL avx512)
  set_source_files_properties(${kernel_dir}/avx512bw.c ${kernel_dir}/avx512.c
      ${kernel_dir}/index_avx512.c
      PROPERTIES COMPILE_OPTIONS
      "${avx2_flags};-Wno-psabi;-include;${PROJECT_SOURCE_DIR}/emulated_avx512.h")
  set_source_files_properties(${kernel_dir}/dispatch.c PROPERTIES COMPILE_OPTIONS
      "-D__builtin_cpu_supports(feature)=1")
endif()

foreach(name check_kernels check_index_kernels check_oracle check_screens)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} oracle)
  target_compile_definitions(${name} PRIVATE CASES=72)
  add_test(NAME ${name}_${REQUIRED_ISA} COMMAND ${name} ${REQUIRED_ISA})
endforeach()

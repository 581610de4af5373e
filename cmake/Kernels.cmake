# Sets kernel_sources. Only a kernel's own file gets its instruction set's flags.
set(kernel_dir ${CMAKE_CURRENT_LIST_DIR}/../src/kernels)
cmake_path(NORMAL_PATH kernel_dir)
set(kernel_sources ${kernel_dir}/dispatch.c ${kernel_dir}/panel.c)

macro(add_kernels isa)
  list(APPEND kernel_sources ${kernel_dir}/${isa}.c)
  set_source_files_properties(${kernel_dir}/${isa}.c PROPERTIES COMPILE_OPTIONS "${ARGN}")
endmacro()

add_kernels(scalar)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2_flags -mavx2 -mfma -mf16c -mpopcnt)
  add_kernels(avx2 ${avx2_flags})
  add_kernels(avx512 ${avx2_flags} -mavx512f -mavx512bw -mavx512vl -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_kernels(neon -march=armv8.2-a+dotprod)
endif()

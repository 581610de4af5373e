# Sets kernel_sources. Only a kernel's own file gets its instruction set's flags.
set(kernel_dir ${CMAKE_CURRENT_LIST_DIR}/../src/kernels)
cmake_path(NORMAL_PATH kernel_dir)
set(kernel_sources ${kernel_dir}/dispatch.c ${kernel_dir}/panel.c)

# Sanitized kernels would take a third of the tests' time. Their reads and writes are still checked,
# and so is their arithmetic, but they keep their own arrays in registers.
if(ANNVIL_SANITIZE AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
  set(kernel_flags -O3 -fno-sanitize=pointer-overflow,null,alignment,object-size,bounds
      -fno-sanitize-address-use-after-scope)
endif()

macro(add_kernels isa)
  list(APPEND kernel_sources ${kernel_dir}/${isa}.c)
  set(isa_flags ${ARGN} ${kernel_flags})
  set_source_files_properties(${kernel_dir}/${isa}.c PROPERTIES COMPILE_OPTIONS "${isa_flags}")
endmacro()

add_kernels(scalar)
add_kernels(index_scalar)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2_flags -mavx2 -mfma -mf16c -mpopcnt)
  add_kernels(avx2 ${avx2_flags})
  add_kernels(index_avx2 ${avx2_flags})
  set(avx512bw_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  add_kernels(avx512bw ${avx512bw_flags})
  set(avx512_flags ${avx512bw_flags} -mavx512vnni)
  add_kernels(avx512 ${avx512_flags})
  add_kernels(index_avx512 ${avx512_flags})
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_kernels(neon -march=armv8.2-a+dotprod)
  add_kernels(index_neon -march=armv8.2-a+dotprod)
endif()

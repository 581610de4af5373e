pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# The programs land beside the modules' folder, where the library looks for it.
file(GLOB test_sources CONFIGURE_DEPENDS tests/c/test_*.c tests/portable/check_*.c)
foreach(source ${test_sources})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} annvil_core PkgConfig::CMOCKA)
  target_include_directories(${name} PRIVATE tests)
  target_compile_definitions(${name} PRIVATE FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
  add_test(NAME ${name} COMMAND ${name})
endforeach()

target_link_options(test_failing_allocations PRIVATE
                    LINKER:--wrap=calloc,--wrap=aligned_alloc,--wrap=realloc,--wrap=strdup)

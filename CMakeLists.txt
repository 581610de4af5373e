cmake_minimum_required(VERSION 3.22)
project(annvil VERSION 0.2.0 LANGUAGES C
        DESCRIPTION "Measures the recall of approximate nearest-neighbour search")

option(ANNVIL_TESTS "Build the C tests, which need cmocka" OFF)
option(ANNVIL_FUZZ "Build the fuzz targets for libFuzzer, which needs clang" OFF)
option(ANNVIL_ALL_MODULES "Fail where a module's library is missing, as a wheel must" OFF)
option(ANNVIL_WERROR "Treat compiler warnings as errors" OFF)
set(ANNVIL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Kernels.cmake)

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto SSL)
find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.11)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)

# Tests link these objects directly, to reach what the shared library hides.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/(kernels|worker)/[^/]+$|_module(\\.c$|/[^/]+$)")
add_library(annvil_core OBJECT ${core_sources} ${kernel_sources})
target_include_directories(annvil_core PUBLIC include src)
target_link_libraries(annvil_core PUBLIC Threads::Threads ZLIB::ZLIB
                      OpenSSL::Crypto PkgConfig::JANSSON PkgConfig::YAML m ${CMAKE_DL_LIBS})

include(cmake/ReportPage.cmake)
include(cmake/BuildFacts.cmake)

add_library(annvil SHARED)
target_link_libraries(annvil PRIVATE annvil_core)
target_include_directories(annvil PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Its signal handler must stay in memory after dlclose.
target_link_options(annvil PRIVATE LINKER:-z,nodelete)
set_target_properties(annvil PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 1)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_library(annvil_cli_objects OBJECT ${cli_sources})
target_link_libraries(annvil_cli_objects PUBLIC annvil PkgConfig::YAML)
add_executable(annvil_cli)
target_link_libraries(annvil_cli PRIVATE annvil_cli_objects)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(annvil_cli PROPERTIES OUTPUT_NAME annvil INSTALL_RPATH "$ORIGIN/${bin_to_lib}")

include(cmake/Modules.cmake)
include(cmake/Workers.cmake)
include(cmake/Install.cmake)
include(cmake/Python.cmake)

if(ANNVIL_TESTS)
  enable_testing()
  include(tests/c/Tests.cmake)
endif()

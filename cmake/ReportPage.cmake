# The HTML report's style and scripts, as lists of bytes that src/report/html.c includes. They are
# made while configuring, so that a tree can be analysed before it is built.
file(GLOB page_files CONFIGURE_DEPENDS src/report/web/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
foreach(path ${page_files})
  cmake_path(GET path FILENAME name)
  file(READ ${path} digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
  file(CONFIGURE OUTPUT generated/web/${name}.inc CONTENT "${bytes}\n")
endforeach()
target_include_directories(annvil_core PRIVATE ${PROJECT_BINARY_DIR}/generated)

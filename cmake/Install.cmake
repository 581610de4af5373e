include(CMakePackageConfigHelpers)

install(TARGETS annvil EXPORT annvil)
install(TARGETS annvil_cli)
install(DIRECTORY include/annvil TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

# The program writes these itself, so a cross-compiled build goes without them.
if(NOT CMAKE_CROSSCOMPILING AND NOT SKBUILD)
  add_custom_command(TARGET annvil_cli POST_BUILD
                     COMMAND annvil_cli help --man > annvil.1
                     COMMAND annvil_cli help --completion bash > annvil.bash
                     COMMAND annvil_cli help --completion zsh > annvil.zsh
                     COMMAND annvil_cli help --completion fish > annvil.fish)
  install(FILES ${PROJECT_BINARY_DIR}/annvil.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${PROJECT_BINARY_DIR}/annvil.bash RENAME annvil
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(FILES ${PROJECT_BINARY_DIR}/annvil.zsh RENAME _annvil
          DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
  install(FILES ${PROJECT_BINARY_DIR}/annvil.fish
          DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
endif()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/annvil)
install(EXPORT annvil NAMESPACE annvil:: FILE annvilConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(annvilConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/annvilConfigVersion.cmake DESTINATION ${package_dir})

# Relative to the .pc file, so that `cmake --install --prefix` and moved trees work.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/annvil.pc.in annvil.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/annvil.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

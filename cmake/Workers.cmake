# What annvil bench runs its engines in. Both live with the modules, where the library finds them.
file(GLOB worker_sources CONFIGURE_DEPENDS src/worker/*.c)
add_executable(annvil_worker ${worker_sources})
target_link_libraries(annvil_worker PRIVATE annvil_core)
set_target_properties(annvil_worker PROPERTIES OUTPUT_NAME annvil-worker
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${module_dir})
add_dependencies(modules annvil_worker)
install(TARGETS annvil_worker DESTINATION ${CMAKE_INSTALL_LIBDIR}/${module_dir})

set(python_workers ${PROJECT_SOURCE_DIR}/python/annvil/workers)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${module_dir}/python)
file(CREATE_LINK ${python_workers} ${PROJECT_BINARY_DIR}/${module_dir}/python/annvil_workers SYMBOLIC)
install(DIRECTORY ${python_workers}/
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/${module_dir}/python/annvil_workers
        PATTERN __pycache__ EXCLUDE)

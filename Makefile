# Each target sets up what it needs. CMakeLists.txt has the build itself.
PYTHON ?= python3
ONLY =
CONFIGURE = cmake -S . -G Ninja --log-level=WARNING -DANNVIL_TESTS=ON $(CMAKE_FLAGS)
# -g1 is enough for a report's file and line, and compiles sooner than -g.
SANITIZED = -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1 -DCMAKE_C_FLAGS_DEBUG=-g1 \
    -DCMAKE_CXX_FLAGS_DEBUG=-g1

.PHONY: all demo wheel test-wheel test sanitize sanitize-threads lint format bench-data bench clean servers
.NOTPARALLEL:

all: packages-build .venv/requirements/build.txt
	@$(CONFIGURE) -B build
	@cmake --build build --target annvil_cli modules

demo:
	@mkdir -p build
	@echo "Building annvil, which takes a minute or two. The log is build/make.log."
	@$(MAKE) all >build/make.log 2>&1 || { tail -n 20 build/make.log; exit 1; }
	@build/annvil demo $(FASHION_MNIST)

wheel: packages-wheel .venv/requirements/wheel.txt
	scripts/build-wheel

test-wheel: wheel
	scripts/test-wheel

test: packages-test servers all .venv/requirements/test.txt .venv/requirements/stores.txt
	cmake --build build
	ctest --test-dir build --output-on-failure -j 2
	scripts/test-other-cpus
	.venv/bin/pytest -n auto --dist worksteal

# Arrow's own allocator reuses memory out of a sanitizer's sight, which hides faults and feigns races.
sanitize sanitize-threads: export ARROW_DEFAULT_MEMORY_POOL = system

# GCC 12's leak checker now and then misjudges a module's thread-local storage, and crashes on it.
sanitize: export ASAN_OPTIONS = intercept_tls_get_addr=0:handle_sigill=1:handle_sigtrap=1
sanitize: packages-test servers .venv/requirements/build.txt .venv/requirements/test.txt \
    .venv/requirements/stores.txt
	$(CONFIGURE) -B build/sanitize $(SANITIZED) -DANNVIL_SANITIZE=address,undefined,float-cast-overflow
	cmake --build build/sanitize
	ctest --test-dir build/sanitize --output-on-failure -j 2
	ANNVIL=build/sanitize/annvil .venv/bin/pytest -n auto --dist worksteal -m 'not release_build' \
	    $(ONLY:%=tests/python/test_%.py)

# Between them, these start every kind of thread that the library has.
THREADED_TESTS = disturbed.py parts.py parallel_reading.py \
    truth.py::test_names_the_first_bad_row \
    filtered_truth.py::test_a_row_needs_all_of_the_querys_tags \
    tables.py::test_reading_ids_leaves_the_batches_of_vectors_small \
    build.py::test_threads_that_share_out_many_blocks_give_one_file \
    build.py::test_a_graph_from_a_partition_is_as_good_as_hnswlibs_and_the_same_everywhere[ip-False] \
    sketches.py::test_free_places_are_filled_from_two_links_away \
    churn.py::test_threads_change_no_update \
    conformance.py::test_threads_and_instruction_sets_change_no_answer \
    audit.py::test_only_named_settings_are_measured \
    gate.py::test_a_check_searches_once_and_finds_what_was_frozen \
    bench.py::test_a_point_is_what_build_and_search_give \
    postgres.py::test_audit_measures_what_the_server_returns \
    redis.py::test_audit_measures_what_the_server_returns

sanitize-threads: export TSAN_OPTIONS = halt_on_error=1
sanitize-threads: packages-test servers .venv/requirements/build.txt .venv/requirements/test.txt
	$(CONFIGURE) -B build/threads $(SANITIZED) -DANNVIL_SANITIZE=thread
	cmake --build build/threads --target annvil_cli modules check_oracle test_searcher test_disturbed
	ctest --test-dir build/threads --output-on-failure -j 2 -R 'check_oracle|searcher|disturbed'
	ANNVIL=build/threads/annvil OMP_NUM_THREADS=3 .venv/bin/pytest -n auto --dist worksteal \
	    -m 'not release_build' $(THREADED_TESTS:%=tests/python/test_%)

lint: packages-test all .venv/requirements/lint.txt
	scripts/lint

format: .venv/requirements/lint.txt
	find include src cli tests bench -name '*.[ch]' -o -name '*.cc' | xargs .venv/bin/clang-format -i
	.venv/bin/ruff format --quiet

bench-data: packages-data .venv/requirements/data.txt
	.venv/bin/python bench/real_data.py

bench: packages-bench servers all bench-data .venv/requirements/bench.txt \
    .venv/requirements/stores.txt
	cmake --build build
	build/kernel_peak
	for script in truth_speed.py 'truth_speed.py --avx2' 'truth_speed.py --no-vnni' \
	    few_queries.py cliffs.py truth_memory.py parquet_speed.py search_speed.py \
	    scalar_codes_speed.py check_speed.py build_speed.py index_speed.py explain_speed.py \
	    filter_speed.py database_truth.py store_speed.py churn_speed.py compress_speed.py \
	    tune_speed.py projection_error.py level_engines.py default_bench.py paper_page.py \
	    scale.py; do \
	    env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE -u OPENBLAS_NUM_THREADS \
	        .venv/bin/python bench/$$script || exit; \
	done

clean:
	rm -rf build

packages-%:
	@scripts/install-packages $*

# The tests that need these say why they skip if this fails.
servers: | .venv/bin/pip
	-@scripts/install-servers
	-@scripts/install-promtool

.venv/bin/pip:
	$(PYTHON) -m venv .venv

# The copy marks that list as installed.
.venv/%.txt: %.txt | .venv/bin/pip
	.venv/bin/pip install --quiet -r $<
	@install -D -m 644 $< $@

PREFIX ?= /usr/local
# Options for bench/run.py, as in make bench-record BENCH="--jobs graph --only timing".
BENCH ?=

# Line tables are all that a sanitizer's report needs, and take less time to build than full debug information.
TEST_BUILD = -Dtests=true -Ddebug=false -Dc_args=-g1

MAKEFLAGS += --no-print-directory
.PHONY: all demo test test-plain test-builds lint bench bench-record bench-import bench-web bench-memory-view bench-fleet bench-ranks bench-zoo install clean setup-build setup-python setup-test setup-lint
.NOTPARALLEL:

all: setup-build build/build.ninja
	@ninja -C build

demo: all setup-python
	@scripts/demo.sh build/gputap build/demo-profile

test-builds: setup-build setup-test build/test/build.ninja build/sanitize/build.ninja
	@ninja -C build/test
	@ninja -C build/sanitize

test: test-builds
	@/usr/bin/python3 scripts/run_tests.py --plain build/test --sanitized build/sanitize

test-plain: test-builds
	@/usr/bin/python3 scripts/run_tests.py --plain build/test

# clang-tidy reads the test build's compiler flags and generated files.
lint: setup-build setup-test setup-lint build/test/build.ninja
	@ninja -C build/test
	@scripts/lint.sh build/test

bench: bench-record bench-import bench-web bench-memory-view bench-fleet bench-ranks bench-zoo

bench-record: all setup-python
	@python3 bench/run.py --gputap build/gputap $(BENCH)

bench-import: all setup-python
	@python3 bench/imports.py --gputap build/gputap

bench-web: all setup-test
	@python3 bench/web.py --gputap build/gputap

bench-fleet: all setup-test
	@python3 bench/fleet.py --gputap build/gputap

bench-ranks: all setup-python
	@python3 bench/ranks.py --gputap build/gputap

bench-zoo: all
	@python3 bench/fault_zoo.py --gputap build/gputap $(BENCH)

bench-memory-view: all setup-test
	@python3 bench/memory_view.py --gputap build/gputap

install: all
	meson configure build --prefix '$(abspath $(PREFIX))'
	meson install -C build

clean:
	rm -rf build

setup-build setup-python setup-test setup-lint:
	@scripts/setup.sh $(@:setup-%=%)

build/build.ninja:
	meson setup build

build/test/build.ninja:
	meson setup build/test $(TEST_BUILD)

build/sanitize/build.ninja:
	meson setup build/sanitize $(TEST_BUILD) -Db_sanitize=address,undefined -Doptimization=1

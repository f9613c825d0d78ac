PREFIX ?= /usr/local
# Where make, make install and make dist build.
BUILD = build
# Options for bench/run.py, as in make bench-record BENCH="--jobs graph --only timing".
BENCH ?=

# Line tables are all that a backtrace needs, and take less time to build than full debug information.
OPTIONS = -Ddebug=false -Dc_args=-g1

# With these ccache, which meson uses if it is installed, serves one checkout from the objects of another.
export CCACHE_BASEDIR = $(CURDIR)
export CCACHE_NOHASHDIR = 1

MAKEFLAGS += --no-print-directory
.PHONY: all demo test test-plain test-builds lint bench bench-record bench-memory-stall bench-import bench-web bench-memory-view bench-fleet bench-ranks bench-zoo install dist dist-sources clean setup-build setup-python setup-dist setup-test setup-lint
.NOTPARALLEL:

# A target's widest set-up comes first, so that a user without root is told of all its packages at once.
all: setup-build $(BUILD)/build.ninja
	@ninja -C $(BUILD)

demo: setup-python all
	@scripts/demo.sh $(BUILD)/gputap build/demo-profile

test-builds: setup-test build/test/build.ninja build/sanitize/build.ninja
	@ninja -C build/test
	@ninja -C build/sanitize

test: test-builds
	@/usr/bin/python3 scripts/run_tests.py --plain build/test --sanitized build/sanitize

test-plain: test-builds
	@/usr/bin/python3 scripts/run_tests.py --plain build/test

# clang-tidy reads the test build's compiler flags and generated files.
lint: setup-lint build/test/build.ninja
	@ninja -C build/test
	@scripts/lint.sh build/test

bench: bench-record bench-memory-stall bench-import bench-web bench-memory-view bench-fleet bench-ranks bench-zoo

bench-record: setup-python all
	@python3 bench/run.py --gputap $(BUILD)/gputap $(BENCH)

bench-memory-stall: all
	@if nvidia-smi >/dev/null 2>&1; then python3 bench/jobs/memory_stall.py --gputap $(BUILD)/gputap; \
		else echo "The stall of the source memory is measured only on a GPU."; fi

bench-import: setup-python all
	@python3 bench/imports.py --gputap $(BUILD)/gputap

bench-web: setup-test all
	@python3 bench/web.py --gputap $(BUILD)/gputap

bench-fleet: setup-test all
	@python3 bench/fleet.py --gputap $(BUILD)/gputap

bench-ranks: setup-python all
	@python3 bench/ranks.py --gputap $(BUILD)/gputap

bench-zoo: all
	@python3 bench/fault_zoo.py --gputap $(BUILD)/gputap $(BENCH)

bench-memory-view: setup-test all
	@python3 bench/memory_view.py --gputap $(BUILD)/gputap

install: all
	meson configure $(BUILD) --prefix '$(abspath $(PREFIX))'
	meson install -C $(BUILD)

dist: setup-dist all
	@packaging/dist.sh $(BUILD) build/dist

dist-sources: dist
	@packaging/sources.sh build/dist

clean:
	rm -rf build

setup-build setup-python setup-dist setup-test setup-lint:
	@scripts/setup.sh $(@:setup-%=%)

$(BUILD)/build.ninja:
	meson setup $(BUILD) $(OPTIONS)

build/test/build.ninja:
	meson setup build/test $(OPTIONS) -Dtests=true

build/sanitize/build.ninja:
	meson setup build/sanitize $(OPTIONS) -Dtests=true -Db_sanitize=address,undefined -Doptimization=1

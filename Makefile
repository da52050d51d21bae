# `make` builds a static ./prof. docs/building.md describes the other targets and the variables.

BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -Os -fno-asynchronous-unwind-tables
LDFLAGS ?= -s
STATIC ?= -static
ZLIB ?= -lz

TOP := $(if $(filter build,$(BUILD)),.,$(BUILD))
PROF := $(TOP)/prof
LIBPROF := $(TOP)/libprof.a

# Without a CC, the program is built against musl and the library for the system's own compiler.
# musl-gcc sees no system files, so it gets a folder of links to zlib's.
ifeq ($(origin CC),default)
CC := musl-gcc
LIB_CC := cc
TOOLCHAIN := $(BUILD)/zlib/libz.a
ZLIB_DIR := -isystem $(BUILD)/zlib
ZLIB := $(TOOLCHAIN)
endif
LIB_CC ?= $(CC)
OBJCOPY ?= $(shell $(LIB_CC) -print-prog-name=objcopy)

FLAGS = -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I. -Wall -Wextra $(WERROR) -pthread \
	-ffunction-sections -fdata-sections -MMD -MP $(CPPFLAGS) $(CFLAGS)
LINK = $(STATIC) -Wl,--gc-sections $(LDFLAGS) $(ZLIB) $(LDLIBS)
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all

PARTS := $(patsubst %.c,$(BUILD)/parts/%.o,$(wildcard elf_min.c src/*/*.c src/*/*/*.c))
READER := $(patsubst %.c,$(BUILD)/lib/%.o,$(wildcard src/read/*.c))
READER_BASE := $(patsubst %.c,$(BUILD)/lib/%.o,$(wildcard src/format/*.c src/base/*.c))
UNIT := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c tests/tools/*.c))

# Guests have no libraries, so they get the static binary even when the tests run another.
PROF_STATIC ?= $(PROF)
TEST_ENV = BUILD=$(abspath $(BUILD)) PROF=$(abspath $(PROF)) PROF_STATIC=$(abspath $(PROF_STATIC))

.PHONY: all lib unit install run test check test-sanitized lint size bench clean
.DELETE_ON_ERROR:

all: $(PROF)
lib: $(LIBPROF)
unit: $(BUILD)/parts.a $(UNIT)

$(PROF): prof.c Makefile | $(TOOLCHAIN)
	@mkdir -p $(BUILD)
	$(CC) $(FLAGS) $(ZLIB_DIR) -MF $(BUILD)/prof.d -o $@ $< $(LINK)

$(BUILD)/zlib/libz.a:
	@dist/musl-zlib.sh $(@D)

# One object, so that the names that the parts share can be hidden from the programs that link it.
$(LIBPROF): $(READER) $(READER_BASE)
	$(RM) $@ $(BUILD)/lib/base.a
	$(AR) rcs $(BUILD)/lib/base.a $(READER_BASE)
	$(LIB_CC) $(CFLAGS) -r -nostdlib -o $(BUILD)/lib/prof.o $(READER) $(BUILD)/lib/base.a
	$(OBJCOPY) --wildcard --keep-global-symbol='prof_*' $(BUILD)/lib/prof.o
	$(AR) rcs $@ $(BUILD)/lib/prof.o

$(BUILD)/lib/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(LIB_CC) $(FLAGS) -fPIC -c -o $@ $<

$(BUILD)/parts/%.o: %.c Makefile | $(TOOLCHAIN)
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(ZLIB_DIR) -c -o $@ $<

$(BUILD)/parts.a: $(PARTS)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/tools/save_samples: LINK += -Wl,--wrap=unwind,--wrap=walk_stack
$(UNIT): $(BUILD)/%: tests/%.c $(BUILD)/parts.a
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(ZLIB_DIR) -o $@ $< $(BUILD)/parts.a $(LINK)

install: $(PROF) $(LIBPROF)
	install -D -m 755 $(PROF) "$(DESTDIR)$(PREFIX)/bin/prof"
	install -D -m 644 docs/prof.1 "$(DESTDIR)$(PREFIX)/share/man/man1/prof.1"
	install -D -m 644 prof.h "$(DESTDIR)$(PREFIX)/include/prof.h"
	install -D -m 644 $(LIBPROF) "$(DESTDIR)$(PREFIX)/lib/libprof.a"

run:
	@dist/deps.sh build mix
	@$(MAKE) --no-print-directory all
	@dist/demo.sh $(PROF) $(TOP)/prof.data

test:
	@dist/deps.sh build --optional mix test stacks
	@$(MAKE) --no-print-directory check

# The tests, with whatever is installed. TESTS holds patterns that choose among them.
check: all unit
	$(TEST_ENV) python3 tests/run.py $(TESTS)

test-sanitized:
	@dist/deps.sh build sanitize --optional mix test stacks
	@$(MAKE) --no-print-directory all
	@$(MAKE) --no-print-directory check BUILD=$(BUILD)/sanitized PROF_STATIC=$(PROF) \
		CC=clang CFLAGS='$(SANITIZE)' LDFLAGS= STATIC=

lint:
	@dist/deps.sh build lint
	@.ci/lint $(BUILD)

size: $(PROF)
	@.ci/size $(PROF)

bench:
	@dist/deps.sh build mix bench
	@$(MAKE) --no-print-directory all
	$(TEST_ENV) python3 tests/bench/run.py $(BENCH)

clean:
	$(RM) -r $(PROF) $(LIBPROF) $(addprefix $(BUILD)/,prof.d parts.a parts lib unit zlib sanitized)

-include $(BUILD)/prof.d $(patsubst %.o,%.d,$(PARTS) $(READER) $(READER_BASE)) $(UNIT:=.d)

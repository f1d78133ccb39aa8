# Builds and installs with PGXS.  The targets in SCRIPTED need nothing installed: each sets up its
# own packages, build and throw-away server.  CONTRIBUTING.md lists their parameters.

TOP := $(dir $(firstword $(MAKEFILE_LIST)))
in_tree = $(sort $(patsubst $(TOP)%,%,$(wildcard $(addprefix $(TOP),$(1)))))

# For "make -f" in another directory; Debian's PGXS does not work this out.
ifneq ($(realpath $(TOP)),$(CURDIR))
VPATH = $(realpath $(TOP))
endif

EXTENSION = txtable
MODULE_big = txtable
DATA = $(call in_tree,txtable--*.sql)
PGFILEDESC = "txtable - primary-key tables for upserts and analytics"

OBJS := $(patsubst %.c,%.o,$(call in_tree,src/*.c src/*/*.c src/*/*/*.c))

PG_CPPFLAGS = -I$(srcdir)/src
SHLIB_LINK = -lzstd
EXTRA_CLEAN = $(OBJS:.o=.d) build

REGRESS = $(basename $(notdir $(call in_tree,sql/*.sql)))
REGRESS_OPTS = --load-extension=txtable
ISOLATION = $(basename $(notdir $(call in_tree,specs/*.spec)))
ISOLATION_OPTS = --load-extension=txtable

# The JIT has nothing to inline from a table access method.
override with_llvm = no

SCRIPTED = demo psql test test-all test-sanitize test-long lint bench bench-report deb dist \
	test-packages test-core test-core-regress test-core-isolation fuzz fixture

ifneq ($(filter-out $(SCRIPTED),$(or $(MAKECMDGOALS),all)),)
PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error PostgreSQL's development files are missing: install postgresql-server-dev-15 (or 16 to 18) \
	and libzstd-dev, or set PG_CONFIG.  "make demo" and "make test" install them for you)
endif
include $(PGXS)

# Calls within the library go straight to it.  macOS does that by itself, and lacks these options.
ifneq ($(PORTNAME),darwin)
override CFLAGS += -fno-semantic-interposition
SHLIB_LINK += -Wl,-Bsymbolic
endif

# First, so that an unsupported server or platform gets one clear message.
.PHONY: check-platform
check-platform:
	@$(CC) $(CFLAGS) $(CPPFLAGS) -Wfatal-errors -E -include postgres.h -o /dev/null $(srcdir)/src/compat.h

# PGXS's own dependency files collide when two directories hold sources of the same name.
$(OBJS): %.o: %.c $(TOP)Makefile | check-platform
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -MMD -MP -c -o $@ $<

-include $(OBJS:.o=.d)
endif

.PHONY: $(SCRIPTED)

demo test lint bench deb dist test-packages:
	@$(TOP)scripts/$@

fuzz:
	@$(TOP)test/fuzz/run $(FUZZ_SECONDS)

fixture:
	@$(TOP)test/fixture/write

psql:
	@$(TOP)scripts/demo --prompt

test-all:
	@for version in 15 16 17 18; do \
		PG=$$version UPGRADE_FROM=15 $(TOP)scripts/test || failed="$$failed $$version"; \
	done; [ -z "$$failed" ] || { echo "failed on PostgreSQL$$failed"; false; }

test-sanitize:
	@PG=assert SANITIZE=1 $(TOP)scripts/test

test-long:
	@SUITES=tap TXTABLE_LONG=1 $(TOP)scripts/test

test-core:
	@$(TOP)test/core/run

test-core-regress test-core-isolation:
	@SUITES=$(@:test-core-%=%) $(TOP)test/core/run

bench-report:
	@$(TOP)scripts/bench --report

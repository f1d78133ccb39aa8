EXTENSION = txtable
MODULE_big = txtable
DATA = $(wildcard txtable--*.sql)
PGFILEDESC = "txtable - primary-key tables for upserts and analytics"

SOURCES = $(sort $(wildcard src/*.c src/*/*.c))
OBJS = $(SOURCES:.c=.o)

PG_CPPFLAGS = -I$(srcdir)/src
PG_CFLAGS = -fno-semantic-interposition
SHLIB_LINK = -lzstd -Wl,-Bsymbolic

REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --load-extension=txtable
ISOLATION = $(sort $(basename $(notdir $(wildcard specs/*.spec))))
ISOLATION_OPTS = --load-extension=txtable

# The JIT has nothing to inline from a table access method.
override with_llvm = no
override autodepend = yes

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

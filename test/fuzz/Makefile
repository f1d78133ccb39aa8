# Builds the fuzz targets in the current directory; see the script "run".
#
# The product is an archive, so a target can replace one of its files.  Functions of the server that
# have no stand-in stay unresolved: reaching one is a crash at address zero.

vpath %.c $(ROOT)/test/fuzz:$(ROOT)
PRODUCT = $(patsubst $(ROOT)/%.c,%.o,$(wildcard $(ROOT)/src/format/*.c) \
	$(addprefix $(ROOT)/src/,merge/memrun.c merge/record.c storage/manifest.c storage/edit.c \
	storage/directory.c storage/page.c storage/section.c storage/wal.c txn/commit_history.c \
	txn/log.c txn/replay.c support/budget.c support/owner.c changelog/change.c))
TARGETS = $(patsubst $(ROOT)/test/fuzz/fuzz_%.c,%,$(wildcard $(ROOT)/test/fuzz/fuzz_*.c))
LIBDIR := $(shell $(PG_CONFIG) --pkglibdir)

SANITIZE = -fsanitize=address,undefined -fno-sanitize-recover=all
CFLAGS := -g -O1 -Wall -fwrapv -fno-strict-aliasing -D_GNU_SOURCE -DUSE_ASSERT_CHECKING \
	-I$(ROOT)/src -isystem $(shell $(PG_CONFIG) --includedir-server) $(SANITIZE)

$(TARGETS): %: fuzz_%.o server.o table.o product.a
	clang $(SANITIZE) -fsanitize=fuzzer -no-pie -Wl,--unresolved-symbols=ignore-all -o $@ $^ \
		-L$(LIBDIR) -L$(shell $(PG_CONFIG) --libdir) -lpgcommon -lpgport -lzstd

product.a: $(PRODUCT)
	rm -f $@ && ar rc $@ $^

$(PRODUCT): CFLAGS += -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp

%.o: %.c
	@mkdir -p $(@D)
	clang $(CFLAGS) -MMD -MP -c -o $@ $<

-include $(PRODUCT:.o=.d) $(wildcard *.d)

/*
 * section.h
 *	  Tagged sections: how the metapage, the log and WAL records grow without a new format version.
 *
 * A section is a TxSection and then `size` bytes, with no alignment.  Each place that holds
 * sections numbers its own tags.  A library drops the sections that it has skipped when it writes
 * their place anew, so one that must last comes with a feature flag that keeps such writers out.
 */
#ifndef TX_SECTION_H
#define TX_SECTION_H

#include "lib/stringinfo.h"

/* In a tag: whoever does not know the tag may pass over the section. */
#define TX_TAG_SKIPPABLE 0x8000

typedef struct TxSection
{
	uint16 tag;	   /* never zero */
	uint16 bucket; /* this and `argument` mean what the tag says, and are otherwise zero */
	uint32 size;
	int64 argument;
} TxSection;

StaticAssertDecl(sizeof(TxSection) == 16, "TxSection is stored on disk");

extern void tx_section_put(StringInfo out, uint16 tag, int bucket, int64 argument, const void *body,
						   size_t size);

/* Returns the body of the section at *next, and advances past it.  NULL if it is malformed. */
extern const char *tx_section_take(const char **next, const char *end, TxSection *section);

/* For a tag that the caller does not know: raises 0A000 unless it is skippable.  No table: WAL. */
extern void tx_section_skip(uint32 tag, const char *table);

/* The same for each section of a place in which no tag is known.  False if they are malformed. */
extern bool tx_sections_skip(const char *next, const char *end, const char *table);

/* The errhint for whatever a later release wrote in a table, or with no table in the WAL. */
extern int tx_hint_later_release(const char *table);

#endif

/*
 * scan_buffer.h
 *	  Buffers into which a scan reads many of a column's chunks at once.
 *
 * A buffer grows as a scan proves to be sequential, so a short range or a LIMIT reads little more
 * than it needs.  A process's buffers share a fixed amount of memory: with more columns and files
 * in use they are smaller, down to none, when each chunk is read by itself.  The bytes in a buffer
 * are unchecked.
 */
#ifndef TX_SCAN_BUFFER_H
#define TX_SCAN_BUFFER_H

#include "format/footer.h"

typedef struct TxScanBuffer TxScanBuffer;

/* It must be emptied before the context or the footer goes. */
extern TxScanBuffer *tx_scan_buffer_create(MemoryContext context, const TxFooter *footer,
										   int column);

/* Notes that the scan has come to this group.  Returns its chunk, with slack, or else NULL. */
extern const char *tx_scan_buffer_find(TxScanBuffer *buffer, int group, const TxExtent *chunk);

/* Whether that would find the chunk. */
extern bool tx_scan_buffer_holds(const TxScanBuffer *buffer, const TxExtent *chunk);

/*
 * After a miss: space for the group's chunk and some that follow it in the file, before `limit`, or
 * NULL if the chunk is best read alone.  May empty other buffers.  The caller reads `size` bytes.
 */
extern char *tx_scan_buffer_move(TxScanBuffer *buffer, int group, uint64 limit, size_t *size);
extern void tx_scan_buffer_filled(TxScanBuffer *buffer, uint64 offset, size_t size);

/*
 * After a miss, and until it returns false: bytes that the scan will probably want soon, and that
 * it has not yet asked the kernel for.
 */
extern bool tx_scan_buffer_foresee(TxScanBuffer *buffer, uint64 *offset, size_t *size);

/* These give the memory back.  The buffers remain usable. */
extern void tx_scan_buffer_empty(TxScanBuffer *buffer);
extern void tx_scan_buffers_empty_all(void);

#endif

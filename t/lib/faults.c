/*
 * faults.c
 *	  Preloaded into a test server, makes its disk fail and notes what would survive a power loss.
 *
 * FAULTS_DATA names the data directory and FAULTS_STATE one that Txtable::FaultyNode shares:
 *
 *	rule	"calls text first action": from the first-th of those calls on a path that contains the
 *			text, fail with that errno; or, if it is negative, raise that signal at the first-th;
 *			or, if it is zero, take a millisecond longer
 *	count	a byte for each call that the rule has matched
 *	advice	a byte for each request to prefetch a part of a table's file
 *	synced/	if it exists: each file's contents at its last fsync, by inode, and each directory's
 *			entries at its last fsync, by path
 *
 * Nothing is really synced, since the machine itself does not go down.
 */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&(function))) dlsym(RTLD_NEXT, #function))

static void
require(bool condition)
{
	if (!condition)
	{
		perror("faults.c");
		abort();
	}
}

/* openat() is not intercepted. */
static int
open_state(const char *name, int flags)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", getenv("FAULTS_STATE"), name);
	return openat(AT_FDCWD, path, flags | O_CLOEXEC, 0600);
}

/* The descriptor's path within the data directory, from its leading slash; or NULL. */
static const char *
data_path(int fd, char buffer[PATH_MAX])
{
	const char *data = getenv("FAULTS_DATA");
	char link[32];
	ssize_t length;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	length = readlink(link, buffer, PATH_MAX - 1);
	buffer[length < 0 ? 0 : length] = '\0';
	return strncmp(buffer, data, strlen(data)) == 0 ? buffer + strlen(data) : NULL;
}

static long
count_call(const char *name)
{
	int counter = open_state(name, O_WRONLY | O_CREAT | O_APPEND);
	long count;

	require(counter >= 0 && write(counter, ".", 1) == 1);
	count = lseek(counter, 0, SEEK_CUR);
	close(counter);
	return count;
}

/* Applies the rule to a call on a path or, without one, a descriptor.  Sets errno if it fails. */
static bool
fails(const char *call, const char *path, int fd)
{
	char rule[256] = "", calls[128], text[128], buffer[PATH_MAX];
	int saved_errno = errno;
	int file = open_state("rule", O_RDONLY);
	long first, count;
	int action;

	errno = saved_errno;
	if (file < 0)
		return false;
	require(read(file, rule, sizeof(rule) - 1) >= 0);
	close(file);
	require(sscanf(rule, "%127s %127s %ld %d", calls, text, &first, &action) == 4);
	if (path == NULL)
		path = data_path(fd, buffer);
	else if (path[0] == '/')
		return false; /* the server names its data by relative paths */
	if (path == NULL || !strstr(calls, call) || !strstr(path, text))
		return false;

	count = count_call("count");
	if (action < 0 && count == first)
		raise(-action);
	if (action == 0 && count >= first)
		usleep(1000);
	if (action <= 0 || count < first)
		return false;
	errno = action;
	return true;
}

static void
copy_contents(int fd, int out)
{
	char name[32], chunk[65536];
	ssize_t size;
	int in;

	snprintf(name, sizeof(name), "/proc/self/fd/%d", fd);
	in = openat(AT_FDCWD, name, O_RDONLY);
	require(in >= 0);
	while ((size = read(in, chunk, sizeof(chunk))) > 0)
		require(write(out, chunk, size) == size);
	close(in);
}

/* A link in synced/ keeps the inode's number from being given to another file. */
static void
hold_inode(int synced, int directory, const char *name, ino_t inode)
{
	char held[32];

	snprintf(held, sizeof(held), "held-%lu", (unsigned long) inode);
	linkat(directory, name, synced, held, AT_SYMLINK_FOLLOW);
}

static void
list_entries(int fd, int synced, int out)
{
	DIR *directory = fdopendir(openat(fd, ".", O_RDONLY | O_DIRECTORY));
	struct dirent *entry;
	struct stat status;

	require(directory != NULL);
	while ((entry = readdir(directory)) != NULL)
	{
		if (entry->d_name[0] == '.' || fstatat(fd, entry->d_name, &status, 0) != 0)
			continue;
		if (S_ISDIR(status.st_mode))
			status.st_ino = 0;
		else
			hold_inode(synced, fd, entry->d_name, status.st_ino);
		dprintf(out, "%lu %s\n", (unsigned long) status.st_ino, entry->d_name);
	}
	closedir(directory);
}

static void
record_sync(int fd, const char *path, int synced)
{
	char name[PATH_MAX];
	struct stat status;
	int out;

	require(flock(synced, LOCK_EX) == 0 && fstat(fd, &status) == 0);
	out = openat(synced, "partial", O_WRONLY | O_CREAT | O_TRUNC, 0600);
	require(out >= 0);
	if (S_ISDIR(status.st_mode))
	{
		list_entries(fd, synced, out);
		snprintf(name, sizeof(name), "entries%s", path);
		for (char *slash = name; (slash = strchr(slash, '/')) != NULL;)
			*slash = '-';
	}
	else
	{
		snprintf(name, sizeof(name), "/proc/self/fd/%d", fd);
		hold_inode(synced, AT_FDCWD, name, status.st_ino);
		copy_contents(fd, out);
		snprintf(name, sizeof(name), "contents-%lu", (unsigned long) status.st_ino);
	}
	close(out);
	require(renameat(synced, "partial", synced, name) == 0);
}

/* With FAULTS_FORGET set to "files" or "directories", those of txtable are never synced. */
static bool
is_forgotten(int fd, const char *path)
{
	const char *forget = getenv("FAULTS_FORGET");
	struct stat status;

	if (forget == NULL || strncmp(path, "/txtable/", strlen("/txtable/")) != 0)
		return false;
	require(fstat(fd, &status) == 0);
	return strcmp(forget, S_ISDIR(status.st_mode) ? "directories" : "files") == 0;
}

int
fsync(int fd)
{
	char buffer[PATH_MAX];
	const char *path = data_path(fd, buffer);
	int synced;

	if (fails("fsync", NULL, fd))
		return -1;
	if (path != NULL && !is_forgotten(fd, path) && (synced = open_state("synced", O_RDONLY)) >= 0)
	{
		record_sync(fd, path, synced);
		close(synced);
	}
	return 0;
}

int
fdatasync(int fd)
{
	return fsync(fd);
}

/* Called at the start of crash recovery; after a power loss, all that is left has been synced. */
int
syncfs(int fd)
{
	return 0;
}

#define INTERCEPT_OPEN(function)                                                                   \
	int function(const char *path, int flags, ...)                                                 \
	{                                                                                              \
		va_list arguments;                                                                         \
		int mode;                                                                                  \
                                                                                                   \
		va_start(arguments, flags);                                                                \
		mode = flags & O_CREAT ? va_arg(arguments, int) : 0;                                       \
		va_end(arguments);                                                                         \
		return fails("open", path, -1) ? -1 : openat(AT_FDCWD, path, flags, mode);                 \
	}

#define INTERCEPT_IO(function, call, Data, Size)                                                   \
	ssize_t function(int fd, Data data, Size size, off_t offset)                                   \
	{                                                                                              \
		return fails(call, NULL, fd) ? -1 : REAL(function)(fd, data, size, offset);                \
	}

INTERCEPT_OPEN(open)
INTERCEPT_OPEN(open64)
INTERCEPT_IO(pread, "read", void *, size_t)
INTERCEPT_IO(pread64, "read", void *, size_t)
INTERCEPT_IO(preadv, "read", const struct iovec *, int)
INTERCEPT_IO(pwrite, "write", const void *, size_t)
INTERCEPT_IO(pwrite64, "write", const void *, size_t)
INTERCEPT_IO(pwritev, "write", const struct iovec *, int)

int
posix_fadvise(int fd, off_t offset, off_t size, int advice)
{
	char buffer[PATH_MAX];
	const char *path = data_path(fd, buffer);

	if (advice == POSIX_FADV_WILLNEED && path != NULL && strstr(path, "/txtable/"))
		count_call("advice");
	return REAL(posix_fadvise)(fd, offset, size, advice);
}

DIR *
opendir(const char *path)
{
	return fails("list", path, -1) ? NULL : REAL(opendir)(path);
}

int
mkdir(const char *path, mode_t mode)
{
	return fails("mkdir", path, -1) ? -1 : mkdirat(AT_FDCWD, path, mode);
}

int
unlink(const char *path)
{
	return fails("unlink", path, -1) ? -1 : unlinkat(AT_FDCWD, path, 0);
}

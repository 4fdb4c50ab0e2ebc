// SPDX-License-Identifier: MIT
#include "core/machine/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A path that does not fit becomes "", which names no file. */
static void P2P_PRINTF(3, 0)
	format_path(char path[PATH_MAX], const char *root, const char *format, va_list arguments)
{
	int used = snprintf(path, PATH_MAX, "%s", root);

	if (used >= PATH_MAX ||
	    vsnprintf(path + used, (size_t)(PATH_MAX - used), format, arguments) >= PATH_MAX - used)
		*path = '\0';
}

#define FORMAT_PATH(path, root, format)                     \
	do {                                                \
		va_list arguments;                          \
		va_start(arguments, format);                \
		format_path(path, root, format, arguments); \
		va_end(arguments);                          \
	} while (0)

/* Looks before it opens: a stranger's tree may link to a device, for which opening is an act. */
static int open_regular(const char *path)
{
	struct stat status;
	int fd;

	if (stat(path, &status))
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -EINVAL;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	return fd < 0 ? -errno : fd;
}

static int read_text(const char *path, char *text, size_t size)
{
	int fd = open_regular(path), result;
	ssize_t length;

	*text = '\0';
	if (fd < 0)
		return fd;
	length = TEMP_FAILURE_RETRY(read(fd, text, size - 1));
	result = length < 0 ? -errno : 0;
	close(fd);
	while (length > 0 && strchr(" \t\r\n", text[length - 1]))
		length--;
	text[length < 0 ? 0 : length] = '\0';
	return result;
}

int p2p_sysfs_open(const char *root, const char *format, ...)
{
	char path[PATH_MAX];

	FORMAT_PATH(path, root, format);
	return open_regular(path);
}

int p2p_sysfs_text(char *text, size_t size, const char *root, const char *format, ...)
{
	char path[PATH_MAX];

	FORMAT_PATH(path, root, format);
	return read_text(path, text, size);
}

int p2p_sysfs_number(uint64_t *value, const char *root, const char *format, ...)
{
	char path[PATH_MAX], text[32], *end;
	uint64_t number;
	int result;

	FORMAT_PATH(path, root, format);
	result = read_text(path, text, sizeof(text));
	if (result)
		return result;
	errno = 0;
	number = strtoull(text, &end, strncmp(text, "0x", 2) ? 10 : 16);
	if (*text < '0' || *text > '9' || *end || errno)
		return -EINVAL;
	*value = number;
	return 0;
}

int p2p_sysfs_target(char target[PATH_MAX], const char *root, const char *format, ...)
{
	char path[PATH_MAX];
	ssize_t length;

	FORMAT_PATH(path, root, format);
	length = readlink(path, target, PATH_MAX - 1);
	while (length > 0 && target[length - 1] == '/')
		length--;
	target[length < 0 ? 0 : length] = '\0';
	return length < 0 ? -errno : 0;
}

int p2p_sysfs_link(char *name, size_t size, const char *root, const char *format, ...)
{
	char path[PATH_MAX], target[PATH_MAX];
	const char *slash;
	int result;

	FORMAT_PATH(path, root, format);
	result = p2p_sysfs_target(target, "", "%s", path);
	slash = strrchr(target, '/');
	snprintf(name, size, "%s", slash ? slash + 1 : target);
	p2p_make_printable(name);
	return result;
}

bool p2p_sysfs_exists(const char *root, const char *format, ...)
{
	char path[PATH_MAX];

	FORMAT_PATH(path, root, format);
	return !access(path, F_OK);
}

int p2p_sysfs_lines(void (*visit)(char *line, void *data), void *data, const char *root,
		    const char *format, ...)
{
	char path[PATH_MAX], line[1024];
	bool whole = true;
	FILE *stream;
	int fd, result;

	FORMAT_PATH(path, root, format);
	fd = open_regular(path);
	if (fd < 0)
		return fd;
	stream = fdopen(fd, "r");
	if (!stream) {
		close(fd);
		return -ENOMEM;
	}
	for (size_t left = P2P_MAX_LINES; left && fgets(line, sizeof(line), stream); left--) {
		bool starts = whole;

		whole = strchr(line, '\n');
		line[strcspn(line, "\r\n")] = '\0';
		if (starts)
			visit(line, data);
	}
	result = feof(stream) ? 0 : -EIO;
	fclose(stream);
	return result;
}

bool p2p_sysfs_starved(int result)
{
	return result == -EMFILE || result == -ENFILE || result == -ENOMEM;
}

void p2p_make_printable(char *text)
{
	for (; *text; text++)
		if (*text < ' ' || *text > '~')
			*text = '?';
}

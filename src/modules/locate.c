#include "locate.h"

#include "../base/lines.h"
#include "../base/sys.h"
#include "../capture/proc.h"

#include <limits.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#define GET_GENERATION _IOR('v', 1, long)
#define OVERLAY_MAGIC 0x794c7630
#define EXT_MAGIC 0xef53
#define DEBUG_ROOT "/usr/lib/debug"

int open_regular_file(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return -errno;
	int fd = S_ISREG(status.st_mode) ? sys_open(path, O_RDONLY | O_NONBLOCK) : -ENODEV;

	if (fd < 0 || (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)))
		return fd;
	sys_close(&fd);
	return -ENODEV;
}

bool file_stamp_take(int fd, struct file_stamp *stamp)
{
	struct stat status;

	*stamp = (struct file_stamp){ 0 };
	if (fstat(fd, &status) < 0)
		return false;
	stamp->size = (uint64_t)status.st_size;
	stamp->modified =
		(uint64_t)status.st_mtim.tv_sec * SECOND + (uint64_t)status.st_mtim.tv_nsec;
	return true;
}

/*
 * On overlayfs and btrfs a map shows other numbers than stat does. To learn which, map a page,
 * without touching it, and look at our own maps.
 */
static bool maps_as(int fd, const struct file_id *id)
{
	struct task_record map = { 0 };
	struct lines lines;
	void *page = NULL;

	if (sys_map(fd, 1, PROT_NONE, MAP_PRIVATE, &page) < 0)
		return false;
	lines_open(&lines, "/proc/self/maps");
	for (char *line; map.start != (uintptr_t)page && (line = lines_next(&lines));)
		proc_parse_map(line, &map);
	lines_close(&lines);
	munmap(page, 1);
	return map.start == (uintptr_t)page && map.file.inode == id->inode &&
	       map.file.major == id->major && map.file.minor == id->minor;
}

static bool is_on_file_system(int fd, unsigned long magic)
{
	struct statfs status;

	return fstatfs(fd, &status) == 0 && (unsigned long)status.f_type == magic;
}

/* ext4 gives a deleted file's inode number to the very next file. */
static bool has_generation(int fd, uint64_t generation)
{
	uint32_t found[2] = { 0 };

	return !generation || !is_on_file_system(fd, EXT_MAGIC) ||
	       sys_ioctl(fd, GET_GENERATION, (uintptr_t)found) < 0 || found[0] == generation;
}

static bool is_mapped_file(int fd, const struct file_id *id)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return false;
	if (status.st_ino == id->inode && major(status.st_dev) == id->major &&
	    minor(status.st_dev) == id->minor)
		return has_generation(fd, id->generation);
	/*
	 * Some kernels name the layer's device in a map record, and the overlay's everywhere else.
	 */
	return maps_as(fd, id) ||
	       (status.st_ino == id->inode && is_on_file_system(fd, OVERLAY_MAGIC));
}

enum route {
	BY_MAP,	 /* needs privilege */
	BY_ROOT, /* through the task's own root and mounts */
	BY_EXECUTABLE,
	BY_PATH,
	ROUTES
};

static void route_path(enum route route, const struct file_place *place, char *path, size_t room)
{
	if (route == BY_MAP)
		snprintf(path, room, "/proc/%" PRId32 "/map_files/%" PRIx64 "-%" PRIx64, place->tid,
			 place->start, place->start + place->size);
	else if (route == BY_ROOT)
		snprintf(path, room, "/proc/%" PRId32 "/root%s", place->tid, place->path);
	else if (route == BY_EXECUTABLE)
		snprintf(path, room, "/proc/%" PRId32 "/exe", place->tid);
	else
		copy_text(path, room, place->path);
}

static bool link_leads_to(const char *link, const char *path)
{
	char target[PATH_MAX];

	return sys_read_link(link, target, sizeof(target)) && starts_with(target, path) &&
	       (!target[strlen(path)] || !strcmp(target + strlen(path), DELETED_SUFFIX));
}

int locate_file(const struct file_place *place)
{
	char path[PATH_MAX + 32];
	int result = -ENOENT;

	for (enum route route = 0; route < ROUTES; route++) {
		bool is_link = route == BY_MAP || route == BY_EXECUTABLE;

		route_path(route, place, path, sizeof(path));
		int fd = open_regular_file(path);

		if (fd >= 0 && (place->id.inode ? is_mapped_file(fd, &place->id)
						: !is_link || link_leads_to(path, place->path)))
			return fd;
		if (fd < 0 && route == BY_PATH)
			result = fd;
		sys_close(&fd);
	}
	return result;
}

bool locate_debug_file(unsigned place, int32_t tid, const char *module_path, const char *build_id,
		       const char *link, char *path, struct file_id *id)
{
	enum {
		BY_BUILD_ID,
		BESIDE,
		IN_SUBFOLDER,
		UNDER_DEBUG_ROOT
	};
	unsigned where = place / 2;
	char routed[PATH_MAX + 32];
	struct stat status;

	if (where == BY_BUILD_ID ? !build_id[0] : !link[0] || module_path[0] != '/')
		return false;
	if (where == BY_BUILD_ID)
		snprintf(path, PATH_MAX, DEBUG_ROOT "/.build-id/%.2s/%s.debug", build_id,
			 build_id + 2);
	else
		snprintf(path, PATH_MAX, "%s%.*s%s%s", where == UNDER_DEBUG_ROOT ? DEBUG_ROOT : "",
			 (int)(base_name(module_path) - module_path), module_path,
			 where == IN_SUBFOLDER ? ".debug/" : "", link);
	route_path(place % 2 ? BY_PATH : BY_ROOT, &(struct file_place){ .path = path, .tid = tid },
		   routed, sizeof(routed));
	if (stat(routed, &status) < 0)
		return false;
	*id = (struct file_id){ major(status.st_dev), minor(status.st_dev), status.st_ino, 0 };
	return S_ISREG(status.st_mode);
}

bool file_really_has_name(int fd, const struct file_place *place)
{
	static const enum route routes[] = { BY_ROOT, BY_PATH };
	char path[PATH_MAX + 32];
	struct stat opened, named;

	for (size_t i = 0; i < COUNT_OF(routes); i++) {
		route_path(routes[i], place, path, sizeof(path));
		if (stat(path, &named) == 0 &&
		    (fd < 0 || (fstat(fd, &opened) == 0 && opened.st_ino == named.st_ino)))
			return true;
	}
	return false;
}

// Preloaded into a child of system.rs. Files in the folder that OVERTAKE_TEST_CONTROLS names steer
// what the child sees of the wall clock and of its syncs.

#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static FILE *control(const char *name, const char *mode) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("OVERTAKE_TEST_CONTROLS"), name);
    return fopen(path, mode);
}

// The number in a control file, or 0 if there is none.
static long setting(const char *name) {
    long number = 0;
    FILE *file = control(name, "r");
    if (file) {
        if (fscanf(file, "%ld", &number) != 1) number = 0;
        fclose(file);
    }
    return number;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    long offset = clock == CLOCK_REALTIME ? setting("wall_offset") : 0;
    int result = syscall(SYS_clock_gettime, clock, time);
    time->tv_sec += offset;
    return result;
}

static int logged_sync(long call, int descriptor) {
    char link[64], path[PATH_MAX] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    FILE *log = control("synced", "a");
    if (log) {
        if (readlink(link, path, sizeof path - 1) > 0) fprintf(log, "%s\n", path);
        fclose(log);
    }
    if (setting("fail_syncs")) {
        errno = EIO;
        return -1;
    }
    return syscall(call, descriptor);
}

int fsync(int descriptor) { return logged_sync(SYS_fsync, descriptor); }

int fdatasync(int descriptor) { return logged_sync(SYS_fdatasync, descriptor); }

// Programs that profile themselves into profile.json.gz.
#include <sonde/sonde.h>

#include "cases.h"

static volatile LONG is_over;

static uint64_t sample_count(void) {
    sonde_stats stats;
    CHECK(sonde_get_stats(&stats, sizeof stats) == SONDE_OK);
    return stats.samples;
}

// No other thread may compute meanwhile, or the samples could be that one's.
KEEP void as_shop(void) {
    for (uint64_t wanted = sample_count() + 20; sample_count() < wanted;) spin(20);
}
KEEP void while_paused(void) { spin(100); }

KEEP DWORD WINAPI labelled(void* route) {
    char value[SONDE_LABEL_VALUE_SIZE];
    name_thread(L"Kasse ü");
    sonde_get_label("route", value);
    CHECK(value[0] == 0 && sonde_set_label("route", route) == SONDE_OK);
    uint64_t start = sonde_now();
    as_shop();
    CHECK(sonde_mark("order", route, start) == SONDE_OK);
    return 0;
}

// It spends its time holding the locks that a careless sampler would want.
KEEP DWORD WINAPI hog(void* unused) {
    while (!is_over) {
        HeapLock(GetProcessHeap());
        for (int i = 0; i < 200; i++) free(malloc(1000 + 100 * i));
        HeapUnlock(GetProcessHeap());
        Sleep(1);
        GetEnvironmentVariableA("PATH", NULL, 0);
    }
    return 0;
}

KEEP DWORD WINAPI brief(void* unused) { return sonde_set_label("a", "b"); }

int wmain(int count, wchar_t** words) {
    sonde_options options = sonde_default_options();
    sonde_stats stats;
    options.engine = SONDE_ENGINE_PERF;
    SetLastError(1234);
    CHECK(sonde_start(&options) == SONDE_ERROR_SYSTEM && GetLastError() == 1234);
    CHECK(strstr(sonde_last_error(), "on this system the library has"));
    options.engine = SONDE_ENGINE_AUTO;
    options.output = "profile.json.gz";
    options.rate = 1000;
    CHECK(sonde_start(&options) == SONDE_OK);
    if (!wcscmp(words[1], L"api")) {
        WaitForSingleObject(start_thread(labelled, "/cart"), INFINITE);
        WaitForSingleObject(start_thread(labelled, "/pay"), INFINITE);
        CHECK(sonde_pause() == SONDE_OK);
        while_paused();
        CHECK(sonde_resume() == SONDE_OK && sonde_set_rate(500) == SONDE_OK);
        CHECK(sonde_write_file("zwölf.pb.gz", 0) == SONDE_OK);
        CHECK(sonde_write_file("no\\such\\folder.pb.gz", 0) == SONDE_ERROR_OUTPUT);
        CHECK(sonde_get_stats(&stats, sizeof stats) == SONDE_OK);
        CHECK(stats.engine == SONDE_ENGINE_SUSPEND && stats.markers == 2 && stats.samples > 0);
        CHECK(sonde_stop() == SONDE_OK && sonde_stop() == SONDE_ERROR_STATE);
    } else if (!wcscmp(words[1], L"churn")) {
        HANDLE other = start_thread(hog, NULL);
        HANDLE loader = start_thread(churn, (void*)(size_t)_wtoi(words[2]));
        while (WaitForSingleObject(loader, 5) == WAIT_TIMEOUT)
            CloseHandle(start_thread(brief, NULL));
        is_over = 1;
        WaitForSingleObject(other, INFINITE);
    } else if (!wcscmp(words[1], L"exit")) {
        as_shop();
        start_thread(hog, NULL);
        spin(50);
        ExitProcess(7);
    } else if (!wcscmp(words[1], L"killed")) {
        while (is_held()) as_shop();
        TerminateProcess(GetCurrentProcess(), 7);
    }
    return 0;
}

// Programs to record, which know nothing of Sonde.
#include "cases.h"

static void print(const wchar_t* text) {
    char bytes[4096];
    WideCharToMultiByte(CP_UTF8, 0, text, -1, bytes, sizeof bytes, NULL, NULL);
    printf("[%s]", bytes);
}

KEEP DWORD WINAPI sleeper(void* has_name) {
    name_thread(L"Schläfer");
    SetEvent(has_name);
    Sleep(INFINITE);
    return 0;
}

KEEP void nap(void) { Sleep(300); }
KEEP void busy(int milliseconds) { spin(milliseconds); }

static void* volatile kept;

KEEP void leak_by_malloc(void) { kept = malloc(4096); }
KEEP void leak_by_heap(void) { kept = HeapAlloc(GetProcessHeap(), 0, 1024); }
KEEP void leak_by_growing(void) { kept = realloc(calloc(1, 100), 8192); }
KEEP void pass_through(void) { free(kept = malloc(16384)); }
KEEP void fill_private(HANDLE heap) { kept = HeapAlloc(heap, 0, 2048); }

KEEP void allocate(int count) {
    HANDLE heap = HeapCreate(0, 0, 0);
    for (int i = 0; i < count; i++) {
        SetLastError(1234);
        leak_by_malloc();
        leak_by_heap();
        leak_by_growing();
        pass_through();
        fill_private(heap);
        CHECK(GetLastError() == 1234);
    }
    HeapDestroy(heap);
}

int wmain(int count, wchar_t** words) {
    int number = count > 2 ? _wtoi(words[2]) : 0;
    if (!wcscmp(words[1], L"echo")) {
        for (int i = 2; i < count; i++) print(words[i]);
        if (_wgetenv(L"GREETING")) print(_wgetenv(L"GREETING"));
    } else if (!wcscmp(words[1], L"exit")) {
        ExitProcess(wcstoul(words[2], NULL, 0));
    } else if (!wcscmp(words[1], L"exit-thread")) {
        ExitThread(number);
    } else if (!wcscmp(words[1], L"load")) {
        CHECK(LoadLibraryW(words[2]));
    } else if (!wcscmp(words[1], L"is-administrator")) {
        char group[SECURITY_MAX_SID_SIZE];
        DWORD size = sizeof group;
        BOOL is_member = FALSE;
        CHECK(CreateWellKnownSid(WinBuiltinAdministratorsSid, NULL, group, &size));
        CHECK(CheckTokenMembership(NULL, group, &is_member));
        printf("%d", is_member);
    } else if (!wcscmp(words[1], L"status")) {
        // Linux would see only the lowest byte.
        char line[4096];
        WideCharToMultiByte(CP_ACP, 0, words[2], -1, line, sizeof line, NULL, NULL);
        HANDLE child = start_process(line);
        DWORD status = 0;
        WaitForSingleObject(child, INFINITE);
        GetExitCodeProcess(child, &status);
        printf("%#lx", status);
    } else if (!wcscmp(words[1], L"busy")) {
        HANDLE has_name = CreateEventA(NULL, FALSE, FALSE, NULL);
        start_thread(sleeper, has_name);
        WaitForSingleObject(has_name, INFINITE);
        say_ready();
        busy(number);
    } else if (!wcscmp(words[1], L"naps")) {
        ULONGLONG napped = 0, start = GetTickCount64();
        for (int i = 0; i < number || is_held(); i++) {
            ULONGLONG before = GetTickCount64();
            nap();
            napped += GetTickCount64() - before;
            busy(300);
        }
        printf("nap %g busy %g", napped / 1e3, (GetTickCount64() - start - napped) / 1e3);
    } else if (!wcscmp(words[1], L"orphan")) {
        start_process("split.exe 0");
    } else if (!wcscmp(words[1], L"churn")) {
        churn((void*)(size_t)number);
    } else if (!wcscmp(words[1], L"heap")) {
        allocate(number);
    } else if (!wcscmp(words[1], L"heap-child")) {
        WaitForSingleObject(start_process("target.exe heap 10"), INFINITE);
    } else {
        return 98;
    }
    return 0;
}

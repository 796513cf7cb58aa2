"""The wrappers for cuInit and cuGetProcAddress, against tiny stand-ins for the driver."""

import pytest

DRIVER = """
int cuInit(unsigned flags) { return STATUS + flags; }
int cuDeviceGet() { return STATUS; }
int cuGetProcAddress(const char *, void **, int, unsigned long);
int cuGetProcAddress_v2(const char *name, void **found, int version, unsigned long flags,
                        int *query) {
    if (!name || !found) return 1;
    *found = !strcmp(name, "cuInit") ? (void *)cuInit
           : !strcmp(name, "cuDeviceGet") ? (void *)cuDeviceGet
           : strcmp(name, "cuGetProcAddress") ? NULL
           : version >= 12000 ? (void *)cuGetProcAddress_v2 : (void *)cuGetProcAddress;
    if (query) *query = STATUS + flags;
    return *found ? 0 : 500;
}
int cuGetProcAddress(const char *name, void **found, int version, unsigned long flags) {
    return cuGetProcAddress_v2(name, found, version, flags, NULL);
}
"""


def driver(shop, status, name="libcuda.so.1"):
    flags = [f"-DSTATUS={status}", "-Wl,-Bsymbolic"]
    return shop.module(f"driver{status}/{name}", DRIVER, flags=flags)


@pytest.mark.parametrize(("drivers", "wrapped"), [(2, 2), (6, 4)])
def test_each_pointer_reaches_its_own_driver(shop, drivers, wrapped):
    body = r"""function init[8], get[8], found;
        for (int i = 1; i < count; i++) {
            void *handle = dlopen(arguments[i], RTLD_NOW);
            init[i] = dlsym(handle, "cuInit");
            get[i] = dlsym(handle, "cuGetProcAddress_v2");
        }
        for (int i = 1, query; i < count; i++) {
            CHECK(get[i]("cuInit", &found, 12000, 0L, &query) == 0 && found == init[i]);
            printf("%d %d\n", init[i](0), query);
        }"""
    statuses = range(100, 100 + drivers)
    done = shop.unchanged(shop.main(body), *(driver(shop, status) for status in statuses))
    assert done.stdout == "".join(f"{status} {status}\n" for status in statuses)
    assert [r["status"] for r in shop.events("cuInit")] == list(statuses[:wrapped])


def test_arguments_and_answers_pass_through_as_cudart_asks(shop):
    body = """function first = dlsym(dlopen(arguments[1], RTLD_NOW), "cuGetProcAddress");
        function get, found;
        int query = 0;
        CHECK(first("cuGetProcAddress", &get, 12000, 0L) == 0);
        CHECK(get("cuDeviceGet", &found, 2000, 2L, &query) == 0 && query == 102 && found() == 100);
        CHECK(get("cuAbsent", &found, 12080, 0L, NULL) == 500 && !found);
        CHECK(get(NULL, &found, 0, 0L, NULL) == 1 && get("cuInit", NULL, 0, 0L, NULL) == 1);
        get("cuInit", &found, 2000, 0L, NULL);
        setenv("CUDA_VISIBLE_DEVICES", "7", 1);
        for (int i = 0; i < 1000; i++) CHECK(found(3) == 103);"""
    shop.unchanged(shop.main(body), driver(shop, 100))
    assert [(r["status"], r["visible_devices"]) for r in shop.events("cuInit")] == [(103, "7")]
    assert "cuDeviceGet" in shop.symbols("hits")
    (miss,) = shop.events("misses")
    assert miss["symbols"][0][:3] == ["libcuda.so.1", "cuAbsent", 12080]


@pytest.mark.parametrize(
    ("name", "switch", "wrapped"),
    [("libcuda.so.1", None, True), ("libcuda.so.1", "0", False), ("libother.so", None, False)],
)
def test_only_the_drivers_two_entries_are_wrapped(shop, name, switch, wrapped):
    body = """void *handle = dlopen(arguments[1], RTLD_NOW);
        struct link_map *object = handle;
        for (int i = 2; i < count; i++) {
            char *address = dlsym(handle, arguments[i]);
            Dl_info owner;
            CHECK(dladdr(address, &owner) && !strcmp(owner.dli_sname, arguments[i]));
            CHECK(!strcmp(owner.dli_fname, object->l_name));
            puts(address == owner.dli_saddr ? "real" : "wrapped");
        }
        return ((function)dlsym(handle, "cuInit"))(0);"""
    command = [shop.main(body), driver(shop, 9, name), "cuInit", "cuGetProcAddress", "cuDeviceGet"]
    environment = {"CUDATRACE_DRIVER_CALLS": switch, "CUDATRACE_LOG": "off"}
    done = shop.preloaded(*command, env=environment)
    entry = "wrapped" if wrapped else "real"
    assert (done.returncode, done.stdout.split()) == (9, [entry, entry, "real"])
    assert len(shop.events("cuInit")) == wrapped


def test_program_without_a_driver_finds_no_cuda_symbol(shop):
    body = 'CHECK(!cuInit && !dlsym(RTLD_DEFAULT, "cuGetProcAddress"));'
    shop.unchanged(shop.main(body, "__attribute__((weak)) int cuInit();"))

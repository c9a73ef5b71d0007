#include "affinity/hardware/devices.h"

#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/suite.h"

#define SETS "cpuset=\"0x1\" complete_cpuset=\"0x1\" nodeset=\"0x1\" complete_nodeset=\"0x1\""
#define PCI(address, type, children)                                                          \
    "<object type=\"PCIDev\" pci_busid=\"0000:" address "\" pci_type=\"" type " [0000:0000] " \
    "00\">" children "</object>"
#define LEVEL_ZERO(name, children) \
    "<object type=\"OSDev\" name=\"" name "\" osdev_type=\"5\">" children "</object>"

static const char *environment[3];

static struct devices find(const char *source)
{
    struct topology topology;
    struct devices devices;
    struct error error;

    ck_assert_msg(topology_load(source, &topology, &error) == 0, "%s", error.text);
    ck_assert_int_eq(devices_find(&topology, environment, &devices, &error), 0);
    topology_free(&topology);
    return devices;
}

/* A GPU is "ADDRESS=VISIBLE_INDEX@FIRST_CPU", and a NIC "NAME@FIRST_CPU". */
static void expect_devices(const char *source, const char *expected)
{
    struct devices devices = find(source);
    char text[1024] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");

    for (int i = 0; i < devices.gpu_count; i++)
        fprintf(stream, " %s=%d@%d", devices.gpus[i].pci + strlen("0000:"),
                devices.gpus[i].visible_index, hwloc_bitmap_first(devices.gpus[i].cpus));
    for (int i = 0; i < devices.nic_count; i++)
        fprintf(stream, " %s@%d", devices.nics[i].name, hwloc_bitmap_first(devices.nics[i].cpus));
    fclose(stream);
    ck_assert_str_eq(text + (*text == ' '), expected);
    devices_free(&devices);
}

static const char *source_path(const char *name)
{
    static char path[PATH_MAX];
    const char *source = getenv("CCLTEST_SOURCE_DIR");

    snprintf(path, sizeof path, "%s/%s", source ? source : ".", name);
    return path;
}

static char root[] = "devices-XXXXXX";

/* Makes the file under `root`, and the directories above it. */
PRINTF_LIKE(2, 3) static const char *put(const char *text, const char *format, ...)
{
    static char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/", root);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(path + length, sizeof path - (size_t)length, format, arguments);
    va_end(arguments);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "we");
    ck_assert_ptr_nonnull(file);
    fprintf(file, "%s\n", text);
    ck_assert_int_eq(fclose(file), 0);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_root(void)
{
    ck_assert_int_eq(nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}

START_TEST(devices_are_in_pci_order_with_their_cpus_and_bridges)
{
    const char *path = source_path("tests/e2e/plans/gpus.xml");
    struct devices devices = find(path);

    expect_devices(path, "11:00.0=0@8 21:00.0=1@8 81:00.0=2@0 82:00.0=3@0 "
                         "mlx5_0@8 mlx5_1@8 mlx5_2@0");
    ck_assert_int_eq(devices.gpus[1].path.count, 1);
    ck_assert_int_eq(devices.gpus[1].path.bridges[0], devices.nics[1].path.bridges[0]);
    ck_assert_int_ne(devices.gpus[1].path.bridges[0], devices.nics[0].path.bridges[0]);
    devices_free(&devices);
    expect_devices("core:2 pu:1", "");
}
END_TEST

START_TEST(only_discrete_gpus_count_and_each_tile_does)
{
    // clang-format off
    static const char XML[] =
        "<topology version=\"2.0\">"
        "<object type=\"Machine\" " SETS " allowed_cpuset=\"0x1\" allowed_nodeset=\"0x1\">"
        "<object type=\"NUMANode\" os_index=\"0\" " SETS "/>"
        "<object type=\"PU\" os_index=\"0\" " SETS "/>"
        PCI("00:02.0", "0300 [8086:7d55]", "") /* integrated */
        PCI("00:0b.0", "1200 [8086:7d1d]", "") /* a neural unit */
        PCI("01:00.0", "0300 [1002:164e]", "") /* integrated */
        PCI("02:00.0", "0300 [1002:515e]", "") /* a display chip */
        PCI("03:00.0", "0300 [1a03:2000]", "") /* a display chip */
        PCI("04:00.0", "0680 [10de:1af1]", "") /* a switch */
        PCI("05:00.0", "1200 [1002:74a1]", "")
        PCI("06:00.0", "0380 [8086:0bd5]",
            LEVEL_ZERO("ze0", LEVEL_ZERO("ze0.0", "") LEVEL_ZERO("ze0.1", "")))
        PCI("07:00.0", "0300 [8086:56a0]", LEVEL_ZERO("ze1", ""))
        "</object></topology>";
    // clang-format on

    ck_assert_ptr_nonnull(mkdtemp(root));
    expect_devices(put(XML, "machine.xml"), "05:00.0=0@0 06:00.0=0@0 06:00.0=1@0 07:00.0=2@0");
    remove_root();
}
END_TEST

static void put_pci(const char *address, const char *class, const char *vendor, const char *device)
{
    put(class, "sys/bus/pci/devices/0000:%s/class", address);
    put(vendor, "sys/bus/pci/devices/0000:%s/vendor", address);
    put(device, "sys/bus/pci/devices/0000:%s/device", address);
}

static void put_machine(void)
{
    static const char *const MASKS[] = {"core_cpus", "thread_siblings", "package_cpus",
                                        "core_siblings"};

    ck_assert_ptr_nonnull(mkdtemp(root));
    put("0", "sys/devices/system/cpu/online");
    put("processor : 0", "proc/cpuinfo");
    for (size_t i = 0; i < sizeof MASKS / sizeof *MASKS; i++)
        put("1", "sys/devices/system/cpu/cpu0/topology/%s", MASKS[i]);
    setenv("HWLOC_FSROOT", root, 1);
}

START_TEST(this_machine_shows_the_gpus_that_may_be_opened)
{
    put_machine();
    put_pci("01:00.0", "0x030200", "0x10de", "0x2330");
    put("GPU UUID: \t GPU-????????\nDevice Minor: \t 5",
        "proc/driver/nvidia/gpus/0000:01:00.0/information");
    put_pci("02:00.0", "0x030200", "0x10de", "0x2330");
    put("GPU UUID: \t GPU-abc\nDevice Minor: \t 0",
        "proc/driver/nvidia/gpus/0000:02:00.0/information");
    put("", "dev/nvidia0");
    put_pci("03:00.0", "0x120000", "0x1002", "0x74a1");
    put("", "sys/bus/pci/devices/0000:03:00.0/drm/renderD128");
    put("1f", "sys/bus/pci/devices/0000:03:00.0/unique_id");
    put("", "dev/dri/renderD128");
    put("", "sys/bus/pci/drivers/i915/0000:00:02.0");
    expect_devices(NULL, ""); /* nothing yet makes it worth a discovery */

    put("", "dev/nvidiactl");
    expect_devices(NULL, "01:00.0=-1@0 02:00.0=0@0 03:00.0=-1@0");
    put("", "dev/kfd");
    expect_devices(NULL, "01:00.0=-1@0 02:00.0=0@0 03:00.0=0@0");

    struct devices devices = find(NULL);
    ck_assert_str_eq(devices.gpus[0].uuid, "");
    ck_assert_str_eq(devices.gpus[1].uuid, "GPU-abc");
    ck_assert_str_eq(devices.gpus[2].uuid, "GPU-1f");
    devices_free(&devices);
    remove_root();
}
END_TEST

START_TEST(this_machine_shows_tiles_under_either_driver)
{
    put_machine();
    put_pci("01:00.0", "0x038000", "0x8086", "0x0bd5");
    put_pci("02:00.0", "0x038000", "0x8086", "0x0bd5");
    for (int i = 0; i < 2; i++) {
        put("", "sys/bus/pci/devices/0000:01:00.0/tile%d", i);
        put("", "sys/bus/pci/devices/0000:02:00.0/drm/card1/gt/gt%d", i);
        put("", "sys/bus/pci/devices/0000:0%d:00.0/drm/renderD%d", i + 1, 128 + i);
        put("", "dev/dri/renderD%d", 128 + i);
    }
    put("", "sys/bus/pci/drivers/xe/0000:01:00.0");
    expect_devices(NULL, "01:00.0=0@0 01:00.0=1@0 02:00.0=2@0 02:00.0=3@0");
    remove_root();
}
END_TEST

START_TEST(an_integrated_intel_gpu_is_first_in_pci_order_if_it_may_be_opened)
{
    put_machine();
    put_pci("00:02.0", "0x030000", "0x8086", "0x7d55");
    put("", "sys/bus/pci/devices/0000:00:02.0/drm/renderD128");
    put_pci("03:00.0", "0x030000", "0x8086", "0x56a0");
    put("", "sys/bus/pci/devices/0000:03:00.0/drm/renderD129");
    put("", "dev/dri/renderD129");
    put("", "sys/bus/pci/drivers/i915/0000:03:00.0");
    environment[0] = "ZE_AFFINITY_MASK=0";
    environment[1] = "ZE_ENABLE_PCI_ID_DEVICE_ORDER=1";
    expect_devices(NULL, "03:00.0=0@0");
    put("", "dev/dri/renderD128");
    expect_devices(NULL, "03:00.0=-1@0");
    environment[1] = NULL;
    expect_devices(NULL, "03:00.0=0@0");
    environment[0] = NULL;
    remove_root();
}
END_TEST

#define KFD_NODE "sys/class/kfd/kfd/topology/nodes/%d/properties"

/* Its render node is 128 more than its number. */
static void put_kfd_gpu(int node, int location, const char *unique_id)
{
    char text[256];

    snprintf(text, sizeof text,
             "cpu_cores_count 0\nsimd_count 152\nlocation_id %d\ndomain 0\ndrm_render_minor %d\n"
             "unique_id %s",
             location, 128 + node, unique_id);
    put(text, KFD_NODE, node);
    put("", "dev/dri/renderD%d", 128 + node);
}

/* Eight CPU nodes, so that the GPUs' numbers do not sort as text. Then come a card, the integrated
 * GPU, and a card of three partitions. A third card has no node. */
static void put_amd_machine(void)
{
    put_machine();
    put("", "dev/kfd");
    put_pci("05:00.0", "0x120000", "0x1002", "0x74a1");
    put_pci("25:00.0", "0x120000", "0x1002", "0x74a1");
    put_pci("45:00.0", "0x120000", "0x1002", "0x74a1");
    put_pci("65:00.0", "0x030000", "0x1002", "0x164e");
    for (int node = 0; node < 8; node++)
        put("cpu_cores_count 8\nsimd_count 0", KFD_NODE, node);
    put_kfd_gpu(8, 0x4500, "18446744073709551614");
    put_kfd_gpu(9, 0x6500, "0");
    for (int partition = 0; partition < 3; partition++)
        put_kfd_gpu(10 + partition, 0x0500 | partition, "31");
}

START_TEST(amd_gpus_are_numbered_by_their_kfd_nodes)
{
    put_amd_machine();
    expect_devices(NULL, "05:00.0=2@0 05:00.0=3@0 05:00.0=4@0 25:00.0=-1@0 45:00.0=0@0");

    struct devices devices = find(NULL);
    ck_assert_str_eq(devices.gpus[2].uuid, "GPU-000000000000001f");
    ck_assert_str_eq(devices.gpus[4].uuid, "GPU-fffffffffffffffe");
    devices_free(&devices);

    environment[0] = "ROCR_VISIBLE_DEVICES=1,3,GPU-ff";
    expect_devices(NULL, "05:00.0=-1@0 05:00.0=1@0 05:00.0=-1@0 25:00.0=-1@0 45:00.0=2@0");
    environment[1] = "HIP_VISIBLE_DEVICES=0,2";
    expect_devices(NULL, "05:00.0=-1@0 05:00.0=-1@0 05:00.0=-1@0 25:00.0=-1@0 45:00.0=1@0");
    environment[0] = environment[1] = NULL;
    remove_root();
}
END_TEST

START_TEST(kfd_nodes_that_may_not_be_opened_have_no_number)
{
    put_amd_machine();
    put("", KFD_NODE, 8); /* as outside the device cgroup */
    ck_assert_int_eq(unlink(put("", "dev/dri/renderD137")), 0);
    ck_assert_int_eq(unlink(put("", "dev/dri/renderD138")), 0);
    expect_devices(NULL, "05:00.0=-1@0 05:00.0=0@0 05:00.0=1@0 25:00.0=-1@0 45:00.0=-1@0");
    remove_root();
}
END_TEST

START_TEST(this_machine_shows_its_nics)
{
    put_machine();
    put_pci("01:00.0", "0x020700", "0x15b3", "0x101b");
    put("", "sys/devices/pci0000:00/0000:01:00.0/infiniband/mlx5_3/node_guid");
    const char *link = put("", "sys/class/infiniband/mlx5_3");
    ck_assert_int_eq(unlink(link), 0);
    ck_assert_int_eq(symlink("../../devices/pci0000:00/0000:01:00.0/infiniband/mlx5_3", link), 0);
    put_pci("02:00.0", "0x020000", "0x17db", "0x0501");
    put("", "sys/bus/pci/devices/0000:02:00.0/cxi/cxi2");
    expect_devices(NULL, "mlx5_3@0 cxi2@0");
    remove_root();
}
END_TEST

SUITE(devices, devices_are_in_pci_order_with_their_cpus_and_bridges,
      only_discrete_gpus_count_and_each_tile_does, this_machine_shows_the_gpus_that_may_be_opened,
      this_machine_shows_tiles_under_either_driver,
      an_integrated_intel_gpu_is_first_in_pci_order_if_it_may_be_opened,
      amd_gpus_are_numbered_by_their_kfd_nodes, kfd_nodes_that_may_not_be_opened_have_no_number,
      this_machine_shows_its_nics)

#define REAL(name) source_path("../shared/topologies/" name)

START_TEST(real_machines_have_the_devices_that_they_are_known_for)
{
    expect_devices(REAL("cts1-quartz-smt1.xml"), "hfi1_0@18");
    expect_devices(REAL("cts1-pascal.xml"), "04:00.0=0@0 07:00.0=1@0 mlx5_0@0");
    expect_devices(REAL("coral-lassen.xml"), "04:00.0=0@8 05:00.0=1@8 03:00.0=2@96 04:00.0=3@96 "
                                             "mlx5_0@8 mlx5_1@8 mlx5_2@96 mlx5_3@96");
    expect_devices(REAL("eas-tioga.xml"),
                   "c1:00.0=0@48 c6:00.0=1@56 c9:00.0=2@16 ce:00.0=3@24 d1:00.0=4@0 d6:00.0=5@8 "
                   "d9:00.0=6@32 de:00.0=7@40 cxi0@56 cxi1@24 cxi2@8 cxi3@40");
    expect_devices(REAL("epyc-corona.xml"),
                   "13:00.0=0@6 23:00.0=1@12 53:00.0=2@30 73:00.0=3@42 mlx5_0@18");
    expect_devices(REAL("knl-snc4-flat-hwloc1.xml"), "mlx5_0@0");
}
END_TEST

SUITE_UNLESS(access(REAL(""), F_OK) == 0 ? NULL : "../shared/topologies is missing", real_devices,
             real_machines_have_the_devices_that_they_are_known_for)

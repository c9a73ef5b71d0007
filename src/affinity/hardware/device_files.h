/* What /sys, /proc and /dev report about this host's GPUs and NICs, beyond what hwloc reads. No
 * device is opened, as that can wake a GPU, which takes seconds. It honours HWLOC_FSROOT. */
#ifndef AFFINITY_HARDWARE_DEVICE_FILES_H
#define AFFINITY_HARDWARE_DEVICE_FILES_H

#include "affinity/hardware/devices.h"

#define PCI_DIRECTORY "/sys/bus/pci/devices"
#define NVIDIA_INFORMATION "/proc/driver/nvidia/gpus/%s/information" /* by PCI address */

/* Whether there may be a GPU or a fast NIC. Where there is none, it costs six failed look-ups. */
bool device_files_show_any(void);

bool device_files_show_rdma(void);

/* The N of the card's /dev/nvidiaN or /dev/dri/renderDN, or -1 if no kernel driver shows it. */
int device_files_card_number(const char *pci, enum gpu_vendor vendor);

/* Fails with the first device node that the user may not open, of those that the GPU with that N
 * needs. */
int device_files_check_access(enum gpu_vendor vendor, int number, struct error *error);

/* Whether the processor has Intel graphics that the user may open. */
bool device_files_show_integrated_intel(void);

/* Given the card's address and vendor, sets its `uuid` and `tile_count` where the driver reports
 * them. Fails with the first of its device nodes that the user may not open. */
int device_files_describe_card(struct gpu *card, struct error *error);

/* The N of a Slingshot NIC's name, cxiN, or -1. */
int device_files_slingshot_number(const char *pci);

#endif

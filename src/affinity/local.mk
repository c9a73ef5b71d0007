# Link with src/driver/libdriver.a, src/base/libbase.a and $(HWLOC_LIBS).
noinst_LIBRARIES += src/affinity/libaffinity.a
src_affinity_libaffinity_a_SOURCES = \
	src/affinity/nics.c src/affinity/nics.h \
	src/affinity/placement.c src/affinity/placement.h \
	src/affinity/plan_notes.c src/affinity/plan_notes.h \
	src/affinity/rank_domains.c src/affinity/rank_domains.h \
	src/affinity/rank_memory.c src/affinity/rank_memory.h \
	src/affinity/worker_list.c \
	src/affinity/worker_memory.c \
	src/affinity/workers.c src/affinity/workers.h \
	src/affinity/domains/apportion.c src/affinity/domains/apportion.h \
	src/affinity/domains/domain.c src/affinity/domains/domain.h \
	src/affinity/domains/domains_auto.c src/affinity/domains/domains_auto.h \
	src/affinity/domains/domains_by_gpu.c src/affinity/domains/domains_by_gpu.h \
	src/affinity/domains/domains_by_object.c src/affinity/domains/domains_by_object.h \
	src/affinity/domains/domains_fixed.c src/affinity/domains/domains_fixed.h \
	src/affinity/domains/domains_listed.c src/affinity/domains/domains_listed.h \
	src/affinity/domains/domains_mapped.c src/affinity/domains/domains_mapped.h \
	src/affinity/domains/gpu_match.c src/affinity/domains/gpu_match.h \
	src/affinity/domains/hybrid_balance.c src/affinity/domains/hybrid_balance.h \
	src/affinity/domains/partition.c src/affinity/domains/partition.h \
	src/affinity/hardware/allowed.c src/affinity/hardware/allowed.h \
	src/affinity/hardware/cuda_order.c src/affinity/hardware/cuda_order.h \
	src/affinity/hardware/device_files.c src/affinity/hardware/device_files.h \
	src/affinity/hardware/devices.c src/affinity/hardware/devices.h \
	src/affinity/hardware/gpus.c src/affinity/hardware/gpus.h \
	src/affinity/hardware/kfd_order.c src/affinity/hardware/kfd_order.h \
	src/affinity/hardware/machine.c src/affinity/hardware/machine.h \
	src/affinity/hardware/memory_nodes.c src/affinity/hardware/memory_nodes.h \
	src/affinity/hardware/pci_gpus.c src/affinity/hardware/pci_gpus.h \
	src/affinity/hardware/topology.c src/affinity/hardware/topology.h \
	src/affinity/hardware/visibility.c src/affinity/hardware/visibility.h \
	src/affinity/plan/plan.c src/affinity/plan/plan.h \
	src/affinity/plan/plan_diagram.c src/affinity/plan/plan_diagram.h \
	src/affinity/plan/plan_table.c src/affinity/plan/plan_table.h \
	src/affinity/plan/rank_sets.c src/affinity/plan/rank_sets.h \
	src/affinity/plan/request.h

include_HEADERS = libccl/include/ccl.h
oneapidir = $(includedir)/oneapi
oneapi_HEADERS = libccl/include/oneapi/ccl.h
oneapitypesdir = $(includedir)/oneapi/ccl/v2
oneapitypes_HEADERS = libccl/include/oneapi/ccl/v2/types.h

# Each kernel set is a library of its own, because each needs its own instruction set.
KERNEL_LIBS = libccl/reduce/libportable.a
libccl_reduce_libportable_a_SOURCES = libccl/reduce/kernels_portable.c
libccl_reduce_libportable_a_CFLAGS = $(AM_CFLAGS)
if X86_64
KERNEL_LIBS += libccl/reduce/libavx2.a libccl/reduce/libavx512.a
libccl_reduce_libavx2_a_SOURCES = libccl/reduce/kernels_avx2.c
libccl_reduce_libavx2_a_CFLAGS = $(AM_CFLAGS) -mavx2 -mf16c
libccl_reduce_libavx512_a_SOURCES = libccl/reduce/kernels_avx512.c
libccl_reduce_libavx512_a_CFLAGS = $(AM_CFLAGS) -mavx512f -mavx512bw -mavx512dq
endif

# The code is gathered in a static library, which the Check suites link too.
noinst_LIBRARIES += libccl/libcore.a $(KERNEL_LIBS)
libccl_libcore_a_SOURCES = \
	libccl/api/collectives.c \
	libccl/api/comm_init.c \
	libccl/api/communicator.c \
	libccl/api/group.c libccl/api/group.h \
	libccl/api/memory.c \
	libccl/api/redop_register.c libccl/api/redop_register.h \
	libccl/api/result.c libccl/api/result.h \
	libccl/api/streams.c libccl/api/streams.h \
	libccl/api/submit.c libccl/api/submit.h \
	libccl/api/unimplemented.c \
	libccl/api/version.c \
	libccl/bootstrap/agreement.c libccl/bootstrap/agreement.h \
	libccl/bootstrap/comm_init.c libccl/bootstrap/comm_init.h \
	libccl/bootstrap/derived_id.c libccl/bootstrap/derived_id.h \
	libccl/bootstrap/host_id.c libccl/bootstrap/host_id.h \
	libccl/bootstrap/launcher_query.c libccl/bootstrap/launcher_query.h \
	libccl/bootstrap/local_attach.c libccl/bootstrap/local_attach.h \
	libccl/bootstrap/local_socket.c libccl/bootstrap/local_socket.h \
	libccl/bootstrap/publication.c libccl/bootstrap/publication.h \
	libccl/bootstrap/rdv_client.c libccl/bootstrap/rdv_client.h \
	libccl/bootstrap/rdv_conn.c libccl/bootstrap/rdv_conn.h \
	libccl/bootstrap/rdv_proxy.c libccl/bootstrap/rdv_proxy.h \
	libccl/bootstrap/rdv_root.c libccl/bootstrap/rdv_root.h \
	libccl/bootstrap/rdv_round.c libccl/bootstrap/rdv_round.h \
	libccl/bootstrap/shrink.c libccl/bootstrap/shrink.h \
	libccl/bootstrap/split.c libccl/bootstrap/split.h \
	libccl/bootstrap/torchrun.c libccl/bootstrap/torchrun.h \
	libccl/bootstrap/unique_id.c libccl/bootstrap/unique_id.h \
	libccl/bootstrap/wireup.c libccl/bootstrap/wireup.h \
	libccl/coll/dispatch.c libccl/coll/dispatch.h \
	libccl/coll/any_source.c \
	libccl/coll/late_ranks.c libccl/coll/late_ranks.h \
	libccl/coll/unexpected.c libccl/coll/unexpected.h \
	libccl/coll/wait.c libccl/coll/wait.h \
	libccl/coll/watchdog.c libccl/coll/watchdog.h \
	libccl/coll/core/algorithm.h \
	libccl/coll/core/blocks.c libccl/coll/core/blocks.h \
	libccl/coll/core/combining_tree.c libccl/coll/core/combining_tree.h \
	libccl/coll/core/comm.c libccl/coll/core/comm.h \
	libccl/coll/core/contention.c libccl/coll/core/contention.h \
	libccl/coll/core/cpu_info.c libccl/coll/core/cpu_info.h \
	libccl/coll/core/extent.h \
	libccl/coll/core/failure.c libccl/coll/core/failure.h \
	libccl/coll/core/host_map.c libccl/coll/core/host_map.h \
	libccl/coll/core/issue_queue.h \
	libccl/coll/core/op.h \
	libccl/coll/core/peer_state.c libccl/coll/core/peer_state.h \
	libccl/coll/core/pipeline.c libccl/coll/core/pipeline.h \
	libccl/coll/core/reduce_tree.c libccl/coll/core/reduce_tree.h \
	libccl/coll/core/scratch.c libccl/coll/core/scratch.h \
	libccl/coll/core/status_writer.c libccl/coll/core/status_writer.h \
	libccl/coll/core/step.c libccl/coll/core/step.h \
	libccl/coll/core/store_policy.c libccl/coll/core/store_policy.h \
	libccl/coll/core/sync.c libccl/coll/core/sync.h \
	libccl/coll/core/trace.c libccl/coll/core/trace.h \
	libccl/coll/core/tuning.c libccl/coll/core/tuning.h \
	libccl/coll/core/watermark.h \
	libccl/coll/gpu/cuda_ipc.c libccl/coll/gpu/cuda_ipc.h \
	libccl/coll/gpu/cuda_ipc_imports.c libccl/coll/gpu/cuda_ipc_imports.h \
	libccl/coll/gpu/cuda_ipc_leader.c libccl/coll/gpu/cuda_ipc_leader.h \
	libccl/coll/gpu/cuda_ipc_p2p.c \
	libccl/coll/gpu/cuda_ipc_plan.c libccl/coll/gpu/cuda_ipc_plan.h \
	libccl/coll/gpu/cuda_ipc_state.c libccl/coll/gpu/cuda_ipc_state.h \
	libccl/coll/gpu/device_error.h \
	libccl/coll/gpu/staging.c libccl/coll/gpu/staging.h \
	libccl/coll/gpu/staging_plan.c libccl/coll/gpu/staging_plan.h \
	libccl/coll/inter/allgather.c \
	libccl/coll/inter/allreduce_rsag.c \
	libccl/coll/inter/alltoall_gather_scatter.c \
	libccl/coll/inter/bcast.c \
	libccl/coll/inter/call_buffers.c libccl/coll/inter/call_buffers.h \
	libccl/coll/inter/bruck_binomial.c \
	libccl/coll/inter/cost_model.c libccl/coll/inter/cost_model.h \
	libccl/coll/inter/rsag_rounds.c libccl/coll/inter/rsag_rounds.h \
	libccl/coll/inter/schedule.c libccl/coll/inter/schedule.h \
	libccl/coll/inter/hier.c libccl/coll/inter/hier.h \
	libccl/coll/inter/p2p.c libccl/coll/inter/p2p.h \
	libccl/coll/inter/peer_watch.c libccl/coll/inter/peer_watch.h \
	libccl/coll/inter/recursive_doubling.c libccl/coll/inter/recursive_doubling.h \
	libccl/coll/inter/transfers.h \
	libccl/coll/intra/allreduce_twoshot.c \
	libccl/coll/intra/copy_in_out.c libccl/coll/intra/copy_in_out.h \
	libccl/coll/intra/oneshot.c libccl/coll/intra/oneshot.h \
	libccl/coll/intra/p2p.c libccl/coll/intra/p2p.h \
	libccl/coll/intra/pipelined_call.c libccl/coll/intra/pipelined_call.h \
	libccl/coll/intra/two_level.c \
	libccl/coll/intra/vcoll.c libccl/coll/intra/vcoll.h \
	libccl/coll/intra/zero_copy.c libccl/coll/intra/zero_copy.h \
	libccl/device/bounce_view.h \
	libccl/device/copy_pipeline.c libccl/device/copy_pipeline.h \
	libccl/device/device.c libccl/device/device.h \
	libccl/ofi/detector_follow.c libccl/ofi/detector_state.h \
	libccl/ofi/endpoint.h \
	libccl/ofi/failure_detector.c libccl/ofi/failure_detector.h \
	libccl/ofi/provider.c libccl/ofi/provider.h \
	libccl/reduce/arch.h \
	libccl/reduce/cuda_job.h \
	libccl/reduce/element.h \
	libccl/reduce/kernels.h \
	libccl/reduce/kernels_template.h \
	libccl/reduce/partial.c libccl/reduce/partial.h \
	libccl/reduce/reduce.c libccl/reduce/reduce.h \
	libccl/reduce/vector.h \
	libccl/shm/futex.c libccl/shm/futex.h \
	libccl/shm/heap.c libccl/shm/heap.h \
	libccl/shm/layout.h \
	libccl/shm/lock_file.c libccl/shm/lock_file.h \
	libccl/shm/mpsc_ring.c libccl/shm/mpsc_ring.h \
	libccl/shm/segment.c libccl/shm/segment.h \
	libccl/stream/active_list.c libccl/stream/active_list.h \
	libccl/stream/batch.c libccl/stream/batch.h \
	libccl/stream/helper_pool.c libccl/stream/helper_pool.h \
	libccl/stream/progress_engine.c libccl/stream/progress_engine.h \
	libccl/stream/request.c libccl/stream/request.h \
	libccl/stream/staging_helpers.c libccl/stream/staging_helpers.h \
	libccl/stream/worker_plan.c libccl/stream/worker_plan.h \
	libccl/stream/workers.c libccl/stream/workers.h
if HAVE_LIBFABRIC
libccl_libcore_a_SOURCES += \
	libccl/ofi/completion.h \
	libccl/ofi/credit.h \
	libccl/ofi/demux.c libccl/ofi/demux.h \
	libccl/ofi/endpoint.c \
	libccl/ofi/endpoint_close.c libccl/ofi/endpoint_close.h \
	libccl/ofi/ep_address.c libccl/ofi/ep_address.h \
	libccl/ofi/ofi_resources.c libccl/ofi/ofi_resources.h \
	libccl/ofi/op_queue.c libccl/ofi/op_queue.h \
	libccl/ofi/ordered_packets.c libccl/ofi/ordered_packets.h \
	libccl/ofi/packet.h \
	libccl/ofi/probe.c libccl/ofi/probe.h \
	libccl/ofi/progress_thread.c libccl/ofi/progress_thread.h \
	libccl/ofi/protocol.c libccl/ofi/protocol.h \
	libccl/ofi/protocol_private.h libccl/ofi/protocol_withdraw.c \
	libccl/ofi/provider_fds.c libccl/ofi/provider_fds.h \
	libccl/ofi/registration.c libccl/ofi/registration.h \
	libccl/ofi/shared_endpoint.c libccl/ofi/shared_endpoint.h \
	libccl/ofi/wire_tag.h \
	libccl/ofi/withdrawal.c libccl/ofi/withdrawal.h
else
libccl_libcore_a_SOURCES += libccl/ofi/endpoint_stub.c
endif
if HAVE_CUDA
nodist_libccl_libcore_a_SOURCES = libccl/reduce/kernels_cuda_ptx.c
endif
CORE_NEEDS = $(KERNEL_LIBS) src/driver/libdriver.a src/wire/libwire.a src/base/libbase.a

# scripts/cuda makes the PTX, which is distributed so that building needs no nvcc.
EXTRA_DIST += libccl/reduce/kernels_cuda.cu libccl/reduce/kernels_cuda.ptx
CLEANFILES += libccl/reduce/kernels_cuda_ptx.c
libccl/reduce/kernels_cuda_ptx.c: libccl/reduce/kernels_cuda.ptx
	$(AM_V_GEN)$(MKDIR_P) libccl/reduce && { echo 'const char KERNELS_CUDA_PTX[] =' && \
	sed -e 's/["\\]/\\&/g' -e 's/.*/"&\\n"/' $(srcdir)/libccl/reduce/kernels_cuda.ptx && \
	echo ';'; } >$@.new && mv $@.new $@

# -z nodelete: the library's fork handlers and threads must outlive a dlclose().
sharedlibdir = $(libdir)
sharedlib_PROGRAMS = lib/libccl.so.2
lib_libccl_so_2_SOURCES =
lib_libccl_so_2_LDFLAGS = -shared -Wl,-soname,libccl.so.2 -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/libccl/libccl.map \
	-Wl,--whole-archive,libccl/libcore.a,--no-whole-archive
lib_libccl_so_2_LDADD = $(CORE_NEEDS)
EXTRA_lib_libccl_so_2_DEPENDENCIES = libccl/libcore.a libccl/libccl.map
EXTRA_DIST += libccl/libccl.map

# lib/ccl/runtime holds libccl alone, so that putting it on a rank's path hides nothing else.
# With the C++ API, libccl.so is a linker script. The old file goes first, as it may be a link.
MAKE_LIBRARY_LINKS = $(MKDIR_P) "$$lib/ccl/runtime" && \
	rm -f "$$lib/libccl.so" "$$lib"/ccl/runtime/libccl.so.[12] && \
	$(LN_S) ../../libccl.so.2 "$$lib/ccl/runtime/libccl.so.2"
if HAVE_CXX
MAKE_LIBRARY_LINKS += && $(LN_S) ../../libccl.so.1 "$$lib/ccl/runtime/libccl.so.1" && \
	$(INSTALL_DATA) $(srcdir)/cxx/libccl.ld "$$lib/libccl.so"
else
MAKE_LIBRARY_LINKS += && $(LN_S) libccl.so.2 "$$lib/libccl.so"
endif

ALL_LOCAL += lib/libccl.so
CLEANFILES += lib/libccl.so lib/ccl/runtime/libccl.so.[12]
lib/libccl.so: lib/libccl.so.2 cxx/libccl.ld
	$(AM_V_GEN)lib=lib && $(MAKE_LIBRARY_LINKS)

INSTALL_HOOKS += install-library-links
install-library-links:
	umask 022 && lib='$(DESTDIR)$(libdir)' && $(MAKE_LIBRARY_LINKS)

UNINSTALL_HOOKS += uninstall-library-links
uninstall-library-links:
	rm -f '$(DESTDIR)$(libdir)/libccl.so' '$(DESTDIR)$(libdir)'/ccl/runtime/libccl.so.[12]

# libccl's manual. A program's own page is listed with the program.
CALL_PAGES = \
	man/cclBarrier.3 \
	man/cclCommInitWorld.3 \
	man/cclCommShrink.3 \
	man/cclStreamCreate.3 \
	man/cclStreamCreateCuda.3 \
	man/onecclAllGather.3 \
	man/onecclAllReduce.3 \
	man/onecclBroadcast.3 \
	man/onecclCommCount.3 \
	man/onecclCommDestroy.3 \
	man/onecclCommRegister.3 \
	man/onecclCommSplit.3 \
	man/onecclDevCommCreate.3 \
	man/onecclGetLastError.3 \
	man/onecclGetVersion.3 \
	man/onecclGroupStart.3 \
	man/onecclMemAlloc.3 \
	man/onecclRedOpCreatePreMulSum.3 \
	man/onecclSend.3
dist_man_MANS += $(CALL_PAGES) man/ccl.7 man/ccl-cxx.7 man/ccl-env.7

# A page covers a family of calls. Each further name in its NAME section becomes a link to it.
FURTHER_NAMES = sed -n '/^\.Nd/q; s/^\.Nm \([A-Za-z]*\).*/\1/p' "$(srcdir)/$$page" | sed 1d

install-man-links:
	for page in $(CALL_PAGES); do for name in $$($(FURTHER_NAMES)); do \
		ln -sf "$${page##*/}" "$(DESTDIR)$(man3dir)/$$name.3" || exit; \
	done; done

uninstall-man-links:
	for page in $(CALL_PAGES); do for name in $$($(FURTHER_NAMES)); do \
		rm -f "$(DESTDIR)$(man3dir)/$$name.3"; \
	done; done

INSTALL_HOOKS += install-man-links
UNINSTALL_HOOKS += uninstall-man-links
.PHONY: install-man-links uninstall-man-links

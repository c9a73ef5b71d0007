pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = etc/ccl.pc

cmakedir = $(libdir)/cmake/oneCCL2
cmake_DATA = etc/oneCCL2Config.cmake etc/oneCCL2ConfigVersion.cmake

# Both shells look for completions by a file's name: bash by the command's, zsh by a function's.
bashcompletiondir = $(datadir)/bash-completion/completions
zshcompletiondir = $(datadir)/zsh/site-functions
COMPLETED = cclrun ccl-info ccl-bench
EXTRA_DIST += etc/completion.bash etc/completion.zsh

INSTALL_HOOKS += install-completion
install-completion:
	umask 022 && $(MKDIR_P) '$(DESTDIR)$(bashcompletiondir)' '$(DESTDIR)$(zshcompletiondir)'
	for name in $(COMPLETED); do \
		$(INSTALL_DATA) $(srcdir)/etc/completion.bash '$(DESTDIR)$(bashcompletiondir)'/$$name || exit; \
	done
	$(INSTALL_DATA) $(srcdir)/etc/completion.zsh '$(DESTDIR)$(zshcompletiondir)/_ccl'

UNINSTALL_HOOKS += uninstall-completion
uninstall-completion:
	rm -f $(COMPLETED:%='$(DESTDIR)$(bashcompletiondir)/%') '$(DESTDIR)$(zshcompletiondir)/_ccl'

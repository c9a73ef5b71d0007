# env/vars.sh and the modulefiles, made from the table of variables.

SHELL_FILES = etc/modulefile etc/modulefile.lua etc/vars.sh
EXTRA_DIST += etc/fill.awk etc/variables.def $(SHELL_FILES:=.in)
ALL_LOCAL += $(SHELL_FILES)
CLEANFILES += $(SHELL_FILES)

if HAVE_PYTHON
FILL_PARTS = HAVE_PYTHON=1
else
FILL_PARTS = HAVE_PYTHON=0
endif
FILL = $(MKDIR_P) etc && $(FILL_PARTS) PREFIX='$(prefix)' VERSION='$(VERSION)' \
	MODULE_TO_ROOT='$(MODULE_TO_ROOT)' ROOT_TO_BIN='$(ROOT_TO_BIN)' ROOT_TO_LIB='$(ROOT_TO_LIB)' \
	ROOT_TO_INCLUDE='$(ROOT_TO_INCLUDE)' ROOT_TO_MAN='$(ROOT_TO_MAN)' \
	$(AWK) -f $(srcdir)/etc/fill.awk $(srcdir)/etc/variables.def

$(SHELL_FILES): $(SHELL_FILES:=.in) etc/fill.awk etc/variables.def Makefile
	$(AM_V_GEN)$(FILL) $(srcdir)/$@.in >$@.tmp && mv $@.tmp $@

ENV_FOLDER = $(DESTDIR)$(prefix)/env
MODULE_FOLDER = $(DESTDIR)$(datadir)/modulefiles/cclrun

INSTALL_HOOKS += install-shell
install-shell: $(SHELL_FILES)
	umask 022 && $(MKDIR_P) '$(ENV_FOLDER)' '$(MODULE_FOLDER)'
	$(INSTALL_DATA) etc/vars.sh '$(ENV_FOLDER)/vars.sh'
	$(INSTALL_DATA) etc/vars.sh '$(ENV_FOLDER)/setvars.sh'
	$(INSTALL_DATA) etc/modulefile '$(MODULE_FOLDER)/$(VERSION)'
	$(INSTALL_DATA) etc/modulefile.lua '$(MODULE_FOLDER)/$(VERSION).lua'

UNINSTALL_HOOKS += uninstall-shell
uninstall-shell:
	rm -f '$(ENV_FOLDER)/vars.sh' '$(ENV_FOLDER)/setvars.sh' \
		'$(MODULE_FOLDER)/$(VERSION)' '$(MODULE_FOLDER)/$(VERSION).lua'
	rmdir '$(ENV_FOLDER)' '$(MODULE_FOLDER)' 2>/dev/null || :

.PHONY: install-shell uninstall-shell

# Every artifact holds the tree that `make install` writes. The command and the shim find each other
# by relative path, so nothing in that tree depends on PREFIX.
DIST ?= $(BUILD)/dist
# Only bash expands the tilde in PREFIX=~/.local, so it is expanded here.
INSTALL_ROOT = $(DESTDIR)$(if $(filter ~ ~/%,$(PREFIX)),$(HOME)$(patsubst ~%,%,$(PREFIX)),$(PREFIX))
DOC_DIRECTORY := share/doc/cudatrace
RELEASE := cudatrace-$(VERSION)
STAGE := $(BUILD)/stage/$(RELEASE)
RELEASE_SOURCES := Makefile pyproject.toml LICENSE $(wildcard README.md CHANGELOG.md docs/*.* include/*/*.h shim/*.*) \
	$(wildcard tools/*/*.* tools/*/*/*.[ch] tools/*/*/*.def)
TAR := tar --owner=0 --group=0 --numeric-owner --mode=u+rw,go=rX

# SOURCE:TARGET, in two lists because of their modes. The shim is executed too, for the report at exit.
PROGRAMS := $(BUILD)/cudatrace:bin/cudatrace $(BUILD)/libcudatrace.so:lib/libcudatrace.so
DATA := docs/cudatrace.1:share/man/man1/cudatrace.1 \
	docs/libcudatrace.8:share/man/man8/libcudatrace.8 \
	tools/packaging/completion.bash:share/bash-completion/completions/cudatrace \
	$(BUILD)/NOTICES:$(DOC_DIRECTORY)/NOTICES \
	$(BUILD)/source.tar.gz:$(DOC_DIRECTORY)/source.tar.gz \
	$(foreach page,LICENSE $(wildcard README.md CHANGELOG.md docs/*.md docs/*.json),$(page):$(DOC_DIRECTORY)/$(page))
source_of = $(firstword $(subst :, ,$(1)))
target_of = $(lastword $(subst :, ,$(1)))
INSTALLED := $(foreach pair,$(PROGRAMS) $(DATA),$(call source_of,$(pair)))

$(BUILD)/NOTICES: $(BUILD)/cudatrace tools/packaging/notices.sh
	tools/packaging/notices.sh $<.map >$@

# The LGPL gives whoever has the binary the right to link it again, which needs our source.
$(BUILD)/source.tar.gz: $(RELEASE_SOURCES)
	@mkdir -p $(@D)
	@$(TAR) --transform 's,^,$(RELEASE)/,' -czf $@ $(sort $(RELEASE_SOURCES))

copy = $(foreach pair,$(2),install -D -m $(1) $(call source_of,$(pair)) "$(3)/$(call target_of,$(pair))" &&) true
copy_tree = $(call copy,755,$(PROGRAMS),$(1)) && $(call copy,644,$(DATA),$(1))

install: $(INSTALLED)
	@$(call copy_tree,$(INSTALL_ROOT))
	@echo "Installed $(INSTALL_ROOT)/bin/cudatrace"
	@[ -n "$(DESTDIR)" ] || tools/packaging/register-shim.sh "$(INSTALL_ROOT)/lib"

uninstall:
	@rm -f $(foreach pair,$(PROGRAMS) $(DATA),"$(INSTALL_ROOT)/$(call target_of,$(pair))")
	@rm -rf "$(INSTALL_ROOT)/$(DOC_DIRECTORY)"
	@[ -n "$(DESTDIR)" ] || tools/packaging/register-shim.sh "$(INSTALL_ROOT)/lib"

# A release must run on old systems, and carry every licence.
dist: $(INSTALLED)
	@command -v $(PYTHON) >/dev/null || { echo "make dist needs python3 to pack the wheel." >&2; exit 1; }
	@tools/packaging/check-portable.sh $(BUILD)/cudatrace $(BUILD)/libcudatrace.so
	@! grep '^No licence text was found' $(BUILD)/NOTICES >&2
	@rm -rf $(STAGE) && mkdir -p $(DIST)
	@$(call copy_tree,$(STAGE))
	@strip --strip-debug $(STAGE)/bin/cudatrace $(STAGE)/lib/libcudatrace.so
	@$(TAR) -C $(dir $(STAGE)) -czf $(DIST)/$(RELEASE)-linux-$$(uname -m).tar.gz $(RELEASE)
	@$(PYTHON) -B tools/packaging/wheel_backend.py $(STAGE) $(DIST)
	@tools/packaging/make-deb.sh $(STAGE) $(VERSION) $(DIST)
	@ls -1 $(DIST)/cudatrace?$(VERSION)[-_]*

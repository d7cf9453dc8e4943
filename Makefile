PREFIX  ?= /usr/local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
GOOS    ?= $(shell go env GOOS)
GOARCH  ?= $(shell go env GOARCH)
OUT     ?= bin

TAGS  := urfave_cli_no_docs
BUILD  = CGO_ENABLED=0 GOARCH=$(GOARCH) go build -trimpath -tags $(TAGS) -ldflags '-s -w -X mcpipe/lib/app.version=$(VERSION)'
# The race detector needs cgo, and so a C compiler.
RACE  := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
# The property tests draw the same inputs each time. With 0 they draw new ones.
export RAPID_SEED ?= 1
PAGES := $(patsubst man/%.md,bin/man/%,$(wildcard man/*.md))
# Only bash expands the ~ of an argument such as PREFIX=~/.local.
at_home = $(if $(filter ~ ~/%,$(firstword $1)),$(HOME)$(subst @~,,@$1),$1)
TO      = $(call at_home,$(DESTDIR)$(call at_home,$(PREFIX)))

.PHONY: build man install uninstall dist demo test test-real test-ports cover lint bench clean

build:
	GOOS=$(GOOS) $(BUILD) -o '$(OUT)/' ./cmd/...

man: $(PAGES)

bin/man/%: man/%.md
	@mkdir -p bin/man
	GOOS= GOARCH= go tool go-md2man -in $< -out $@

install: build man
	mkdir -p '$(TO)/bin' '$(TO)/share/bash-completion/completions' '$(TO)/share/zsh/site-functions'
	install '$(OUT)'/mcp-* '$(TO)/bin'
	for page in $(PAGES); do \
		mkdir -p '$(TO)/share/man/man'$${page##*.} && install -m 644 $$page '$(TO)/share/man/man'$${page##*.} || exit; \
	done
	for program in $(notdir $(wildcard cmd/*)); do \
		install -m 644 .release/completion.bash '$(TO)/share/bash-completion/completions/'$$program || exit; \
	done
	install -m 644 .release/completion.zsh '$(TO)/share/zsh/site-functions/_mcpipe'
ifeq ($(GOOS),linux)
	mkdir -p '$(TO)/share/mcpipe' && install -m 644 .release/apparmor '$(TO)/share/mcpipe'
else
# mcp-docker mounts our programs into containers, which run Linux.
	GOOS=linux $(BUILD) -o '$(TO)/lib/mcpipe/linux-$(GOARCH)/' ./cmd/...
endif

uninstall:
	cd '$(TO)' && rm -rf lib/mcpipe share/mcpipe share/zsh/site-functions/_mcpipe \
		$(foreach p,$(notdir $(wildcard cmd/*)),bin/$(p) share/bash-completion/completions/$(p)) \
		$(foreach p,$(notdir $(PAGES)),share/man/man?/$(p))

dist:
	.release/dist $(VERSION) $(TARGETS)

demo: build
	@PATH="$(CURDIR)/bin:$$PATH" sh examples/demo.sh

# The race detector would sleep for a second after each package. Vet is a part of lint.
test:
	GORACE=atexit_sleep_ms=0 go test $(RACE) -vet=off -count=1 -timeout 3m -tags $(TAGS) ./...

# The packages take turns, since some fill all cores and the real programs have time limits of their own.
test-real:
	go test -p 1 -count=1 -timeout 40m -tags $(TAGS),real -run '^TestReal' ./tests/...

# Each script of .ci says what it needs.
test-ports:
	.ci/with-wine .ci/test-windows
	.ci/test-macos-files
	.ci/test-vm amd64
	.ci/test-vm arm64

# Most tests run the programs, so the programs are built with counters too.
cover:
	rm -rf bin/cover && mkdir -p bin/cover
	MCPIPE_TEST_COVER='$(CURDIR)/bin/cover' go test -count=1 -tags $(TAGS) -cover -covermode=atomic \
		-coverpkg=./lib/...,./cmd/... ./... -args -test.gocoverdir='$(CURDIR)/bin/cover' >bin/cover.log || { cat bin/cover.log; exit 1; }
	go tool covdata percent -i bin/cover -pkg mcpipe/lib/...,mcpipe/cmd/...
	go tool covdata textfmt -i bin/cover -pkg mcpipe/lib/...,mcpipe/cmd/... -o bin/cover.out
	@go tool cover -func bin/cover.out | tail -n 1

lint:
	@unformatted=$$(find . -name node_modules -prune -o -name '*.go' -exec gofmt -l {} +); \
		test -z "$$unformatted" || { echo "gofmt: $$unformatted"; exit 1; }
	go vet -tags $(TAGS),real ./...
	GOOS=darwin go vet -tags $(TAGS) ./...
	GOOS=windows go vet -tags $(TAGS),wine $$(GOOS=windows go list -tags wine ./... | grep -v /bench)
	golangci-lint run

bench: build
	go build -o bin/tools/ ./tests/bench/...
	bin/tools/bench $(BENCH)

clean:
	rm -rf bin dist

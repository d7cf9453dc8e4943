PREFIX  ?= /usr/local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
TAGS    := urfave_cli_no_docs
BUILD   := CGO_ENABLED=0 go build -trimpath -tags $(TAGS) -ldflags '-s -w -X mcpipe/lib/app.version=$(VERSION)'
# The race detector needs cgo, and so a C compiler.
RACE    := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

.PHONY: build install test test-real lint bench demo clean

build:
	$(BUILD) -o bin/ ./cmd/...

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install bin/mcp-* '$(DESTDIR)$(PREFIX)/bin'

test:
	go test $(RACE) -count=1 -tags $(TAGS) ./...

test-real:
	go test -count=1 -timeout 40m -tags $(TAGS),real -run '^TestReal' ./tests/...

lint:
	@unformatted=$$(gofmt -l cmd lib tests examples); test -z "$$unformatted" || { echo "gofmt: $$unformatted"; exit 1; }
	go vet -tags $(TAGS),real ./...
	GOOS=darwin go vet -tags $(TAGS) ./cmd/...
	GOOS=windows go vet -tags $(TAGS) ./cmd/...
	golangci-lint run

bench: build
	go build -o bin/tools/ ./tests/bench/...
	bin/tools/bench $(BENCH)

demo: build
	@PATH="$(CURDIR)/bin:$$PATH" sh examples/demo.sh

clean:
	rm -rf bin dist

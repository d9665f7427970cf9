name: test
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 90
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates curl bzip2 git make
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2  # For the SYCL compiler.
      - run: PATH="$(dirname "$MAMBA_EXE"):$PATH" WEFT_TEST_ALL=1 make test

name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-latest
    # Debian's keys and mirror are what three of the runtimes are fetched with.
    container: rust:1.95-bookworm
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - run: rustup component add clippy rustfmt
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: ~/.cache/hiptape/runtimes
          key: runtimes-${{ hashFiles('launch/runtimes/*.toml', 'launch/runtimes/src/fetch/**', 'launch/runtimes/src/glibc/**') }}
      - run: .ci/run

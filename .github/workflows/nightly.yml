name: nightly

on:
  schedule:
    - cron: 17 2 * * *
  workflow_dispatch:
    inputs:
      target:
        description: The stages to test, or empty for all
      time:
        description: How long each shard's campaign runs
        default: 1h

permissions:
  contents: read

# Each night starts from the state that the last one left.
concurrency: nightly

jobs:
  shard:
    runs-on: ubuntu-latest
    container: rust:1.100-bookworm
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: scripts/setup && cargo install --locked cargo-fuzz@0.13.2
      - uses: ./
        with:
          step: shard
          shard: ${{ matrix.shard }}/${{ strategy.job-total }}
          target: ${{ inputs.target }}
          time: ${{ inputs.time || '1h' }}
          known: reports
          fuzz-dir: fuzz
          fuzz-time: 120
          seeds: corpus
          key: ${{ secrets.DIVERGE_KEY }}
          publish: ${{ vars.DIVERGE_PUBLISH }}

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    container: rust:1.100-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./
        with:
          step: merge
          known: reports
          key: ${{ secrets.DIVERGE_KEY }}
          publish: ${{ vars.DIVERGE_PUBLISH }}

name: diverge
description: Fuzzes a GPU compiler, remembers what it found, and fails only on a new bug.

inputs:
  config:
    description: The configuration file that points at your compiler.
  target:
    description: The stages or devices to test, separated by commas. By default, all that are usable.
  time:
    description: How long the campaign runs.
    default: 1h
  known:
    description: Folders of findings that are not new, one a line.
  baseline:
    description: The configuration file of an older build, whose bugs are not new.
  step:
    description: "`run` does everything. In a matrix, each job is a `shard`, and a last one is the `merge`."
    default: run
  shard:
    description: This job's part, as I/N.
    default: 1/1
  fuzz-dir:
    description: A cargo-fuzz folder whose targets run too. cargo-fuzz must be installed.
  fuzz-target:
    description: Only these of its targets, separated by commas.
  fuzz-time:
    description: The seconds that each of them runs.
    default: "300"
  seeds:
    description: A folder with a folder of first inputs for each of them.
  key:
    description: A secret that encrypts everything that is uploaded. A public repository needs this or `publish`.
  publish:
    description: Whether a public repository uploads reproducers unencrypted, though a crash may be a security bug.
    default: "false"
  name:
    description: Keeps the state and artifacts of several uses in one repository apart.
    default: diverge
  program:
    description: A diverge that is installed already. By default, it is built from this action's source, and cached.

outputs:
  report:
    description: The folder with the findings, index.html, findings.sarif and summary.md.
    value: ${{ steps.run.outputs.report }}

runs:
  using: composite
  steps:
    - id: prepare
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" prepare'
      env:
        STEP: ${{ inputs.step }}
        NAME: ${{ inputs.name }}
        SHARD: ${{ inputs.shard }}
        KEY: ${{ inputs.key }}
        PUBLISH: ${{ inputs.publish }}
        PRIVATE: ${{ github.event.repository.private }}

    - id: installed
      if: inputs.program == ''
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/diverge/installed
        key: ${{ inputs.name }}-program-${{ runner.os }}-${{ runner.arch }}-${{ steps.prepare.outputs.sources }}
    - if: inputs.program == ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" install'
    - if: inputs.program == '' && steps.installed.outputs.cache-hit != 'true'
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/diverge/installed
        key: ${{ steps.installed.outputs.cache-primary-key }}

    - id: state
      if: steps.prepare.outputs.uploads
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/diverge/cache
        key: ${{ inputs.name }}-state-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ inputs.name }}-state-
    - if: inputs.step == 'merge'
      uses: actions/download-artifact@v8
      with:
        pattern: ${{ inputs.name }}-shard-*
        path: ${{ runner.temp }}/diverge/download
        merge-multiple: true

    - id: run
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" run'
      env:
        STEP: ${{ inputs.step }}
        SHARD: ${{ inputs.shard }}
        KEY: ${{ inputs.key }}
        PROGRAM: ${{ inputs.program }}
        CONFIG: ${{ inputs.config }}
        TARGET: ${{ inputs.target }}
        TIME: ${{ inputs.time }}
        KNOWN: ${{ inputs.known }}
        BASELINE: ${{ inputs.baseline }}
        FUZZ_DIR: ${{ inputs.fuzz-dir }}
        FUZZ_TARGET: ${{ inputs.fuzz-target }}
        FUZZ_TIME: ${{ inputs.fuzz-time }}
        SEEDS: ${{ inputs.seeds }}

    - if: steps.prepare.outputs.uploads && inputs.step == 'shard'
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.name }}-shard-${{ steps.prepare.outputs.part }}
        path: ${{ runner.temp }}/diverge/upload
        retention-days: 1
        overwrite: true
    - if: steps.prepare.outputs.uploads && steps.run.outputs.report
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.name }}-report
        path: ${{ runner.temp }}/diverge/upload
        overwrite: true
    # A pull request's regression must stay new until it is fixed.
    - if: steps.prepare.outputs.uploads && steps.run.outputs.report && inputs.baseline == '' && !startsWith(github.event_name, 'pull_request')
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/diverge/cache
        key: ${{ steps.state.outputs.cache-primary-key }}

    - shell: bash
      run: exit "$STATUS"
      env:
        STATUS: ${{ steps.run.outputs.status }}

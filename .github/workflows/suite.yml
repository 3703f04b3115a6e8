# One shard: part of one suite, on one new cluster. The other workflows call this.
name: suite

on:
  workflow_call:
    inputs:
      suite: {type: string, required: true, description: "sample, tidb, kubeblocks, cnpg or mariadb"}
      shard: {type: string, required: true, description: a name for the part}
      target: {type: string, default: e2e-full, description: "the make target: e2e-full or search"}
      marks: {type: string, required: true, description: the marker expression that selects the part}
      splits: {type: number, default: 1, description: "how many machines share the part, by the artifact `durations`"}
      group: {type: number, default: 1, description: "which of them this is, from 1"}
      cluster: {type: string, default: kind, description: kind or gke}
      kubernetes: {type: string, default: "", description: a minor version; empty for the provider's default}

defaults:
  run: {shell: bash}

jobs:
  run:
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    env:
      # Without it, one test on two clusters would be read as one test that was rerun.
      SEATRIAL_VARIANT: ${{ inputs.cluster }} ${{ inputs.kubernetes }}
      SEATRIAL_GKE_PROJECT: ${{ inputs.cluster == 'gke' && vars.GKE_PROJECT || '' }}
      REGISTRY: ${{ inputs.cluster == 'gke' && vars.GKE_REGISTRY || '' }}
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - uses: actions/setup-python@v6
        with: {python-version: "3.12", cache: pip}
      - name: Install
        run: make .venv/.installed
      - name: Unload MySQL's AppArmor profile # the runner's, which would also confine mysqld in a pod
        run: |
          if sudo grep -qs '^/usr/sbin/mysqld ' /sys/kernel/security/apparmor/profiles; then
            printf /usr/sbin/mysqld | sudo tee /sys/kernel/security/apparmor/.remove
          fi

      - if: inputs.cluster == 'gke'
        uses: google-github-actions/auth@v3
        with:
          project_id: ${{ vars.GKE_PROJECT }}
          workload_identity_provider: ${{ vars.GKE_WORKLOAD_IDENTITY_PROVIDER }}
          service_account: ${{ vars.GKE_SERVICE_ACCOUNT }}
      - if: inputs.cluster == 'gke'
        uses: google-github-actions/setup-gcloud@v3
      - name: Let Docker push the sample's images
        if: inputs.cluster == 'gke'
        run: gcloud auth configure-docker "${REGISTRY%%/*}" --quiet

      - name: Go on with what the last run's searches left out
        uses: actions/cache/restore@v5
        with:
          path: |
            ~/.cache/seatrial/crash-points
            ~/.cache/seatrial/changes
            ~/.cache/seatrial/settings
            ~/.cache/seatrial/related
            ~/.cache/seatrial/texts
          key: crash-points-${{ inputs.suite }}-${{ inputs.cluster }}${{ inputs.kubernetes }}-${{ inputs.shard }}-${{ github.run_id }}
          restore-keys: crash-points-${{ inputs.suite }}-${{ inputs.cluster }}${{ inputs.kubernetes }}-${{ inputs.shard }}-

      - if: inputs.splits > 1
        uses: actions/download-artifact@v7
        with: {name: durations}

      - name: Take the date as the seed of the searches
        run: echo "SEED=$(date --utc +%F)" >> "$GITHUB_ENV"

      - name: Test
        timeout-minutes: 240 # less than the job's, which leaves time to remove the cluster
        env:
          TARGET: ${{ inputs.target }}
          SUITE: ${{ inputs.suite }}
          CLUSTER: ${{ inputs.cluster }}
          ARGS: >-
            -v -m '${{ inputs.marks }}' --seatrial-kubernetes=${{ inputs.kubernetes }}
            --seatrial-registry=${{ env.REGISTRY }} --seatrial-quarantine=quarantine.yaml --seatrial-strict-skips
            --seatrial-seed=${{ env.SEED }} --seatrial-search-budget=3600
            --splits ${{ inputs.splits }} --group ${{ inputs.group }} --splitting-algorithm least_duration
            --durations-path=durations.json --store-durations --clean-durations
        run: exec make "$TARGET"

      - name: Remove what is left
        if: always()
        run: .venv/bin/seatrial gc

      - if: ${{ !cancelled() }}
        uses: actions/cache/save@v5
        with:
          path: |
            ~/.cache/seatrial/crash-points
            ~/.cache/seatrial/changes
            ~/.cache/seatrial/settings
            ~/.cache/seatrial/related
            ~/.cache/seatrial/texts
          key: crash-points-${{ inputs.suite }}-${{ inputs.cluster }}${{ inputs.kubernetes }}-${{ inputs.shard }}-${{ github.run_id }}-${{ github.run_attempt }}

      - name: Keep the results
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: results-${{ inputs.suite }}-${{ inputs.cluster }}${{ inputs.kubernetes }}-${{ inputs.shard }}
          path: reports/allure-results
          overwrite: true
          retention-days: 14
      - name: Keep the durations
        if: ${{ !cancelled() && inputs.splits > 1 }}
        uses: actions/upload-artifact@v6
        with:
          name: durations-${{ inputs.suite }}-${{ inputs.cluster }}${{ inputs.kubernetes }}-${{ inputs.shard }}
          path: durations.json
          overwrite: true
          retention-days: 14
      - name: Keep the recordings
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: recordings-${{ inputs.suite }}-${{ inputs.cluster }}${{ inputs.kubernetes }}-${{ inputs.shard }}
          path: |
            reports/runs
            reports/junit.xml
          overwrite: true
          retention-days: 14

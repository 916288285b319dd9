name: Bisect

on:
  workflow_dispatch:
    inputs:
      target:
        description: A repro's id, or the path of a script in this repository
        required: true
      good:
        description: A version or date without the failure. If empty, step back from the bad one
      bad:
        description: A version or date with the failure, latest or nightly
        required: true
      source:
        description: Where torch comes from, such as pypi, cpu or nightly-cpu
      python:
        description: Such as 3.12. If empty, the newest that has wheels

permissions:
  contents: read

jobs:
  bisect:
    name: Bisect
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: python -m pip install --quiet .
      - env:
          TARGET: ${{ inputs.target }}
          GOOD: ${{ inputs.good }}
          BAD: ${{ inputs.bad }}
          SOURCE: ${{ inputs.source }}
          PYTHON: ${{ inputs.python }}
          GITHUB_TOKEN: ${{ github.token }} # to look up the nightlies' commits
        run: >-
          torchrepro bisect "$TARGET" --bad "$BAD" ${GOOD:+--good "$GOOD"}
          ${SOURCE:+--source "$SOURCE"} ${PYTHON:+--python "$PYTHON"} --cache-limit 12GB
          --json reports/bisect.json --markdown reports/bisect.md --html reports/bisect.html
      - name: Write the job summary
        if: ${{ !cancelled() && hashFiles('reports/*.md') != '' }}
        run: cat reports/*.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: bisect-report
          path: reports

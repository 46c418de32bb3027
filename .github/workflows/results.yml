name: Contributed results

on:
  pull_request:
    paths: ["results/**"]

permissions:
  contents: read

jobs:
  validate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install .
      - run: firstbad validate
      - run: firstbad publish site
      - uses: actions/upload-artifact@v4
        with:
          name: site
          path: site

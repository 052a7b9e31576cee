# PyPI has pynini for Linux x86-64 only. Elsewhere: conda env create -f environment.yml
name: fstlm
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - pynini>=2.1.6
  - numpy>=2.0.1
  - pyarrow-core>=17
  - pip
  - pip:
      - .

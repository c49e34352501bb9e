name: stg
channels: [conda-forge]
dependencies:
  - python=3.12
  - make
  - pip
  - pip:
      - -r requirements.txt
      - -e .

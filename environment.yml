# The conda route. In the checkout: conda env create -f environment.yml && conda activate tokengraft
name: tokengraft
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - altair>=6,<7
  - datasets>=4
  - filelock>=3.16
  - huggingface_hub>=1
  - ipykernel>=6.29
  - ipython>=8.18
  - jupyter-book>=1.0.4,<2
  - jupyter_client>=8.6
  - jupyter_core>=5.7
  - nbclient>=0.10
  - nbformat>=5.10
  - numba>=0.61
  - numpy>=2
  - pandas>=2.2
  - papermill>=2.6
  - platformdirs>=4
  - pyarrow>=21
  - pydantic>=2.10,<3
  - pyyaml>=6
  - regex>=2024.11
  - sphinx-external-toc>=1
  - tokenizers>=0.22
  - tqdm>=4.66
  - vl-convert-python>=1.8,<2
  - wordfreq>=3.1,<4
  # lab
  - ipywidgets>=8.1
  - jupyterlab>=4.3
  # export
  - gguf>=0.17
  - protobuf>=5
  - sentencepiece>=0.2
  - tiktoken>=0.9
  # dask
  - distributed>=2025.1
  - pip
  - pip:
      - --editable .

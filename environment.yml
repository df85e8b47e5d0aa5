# The conda route. In the checkout: conda env create -f environment.yml && conda activate tokengraft
name: tokengraft
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - altair>=6,<7
  - babel>=2.13,<3
  - datasets>=4,<6
  - filelock>=3.16,<5
  - fonttools>=4.55,<5
  - huggingface_hub>=1.3,<3
  - ipykernel>=6.29,<8
  - ipython>=8.18,<10
  - jinja2>=3.1.6,<4
  - jupyter-book>=1.0.4,<2
  - jupyter_client>=8.6,<9
  - jupyter_core>=5.7,<6
  - langcodes>=3.5,<4
  - llvmlite>=0.44,<1
  - nbclient>=0.10,<1
  - nbformat>=5.10,<6
  - numba>=0.61,<1
  - numpy>=2,<3
  - pandas>=2.2.2,<4
  - papermill>=2.6,<3
  - platformdirs>=4
  - pyarrow>=21
  - pydantic>=2.10,<3
  - python-isal>=1.7,<2
  - python-xxhash>=3.4
  - pyyaml>=6
  - regex>=2024.11
  - sphinx-external-toc>=1,<2
  - tokenizers>=0.22.1,<1
  - tqdm>=4.66.3,<5
  - vl-convert-python>=1.8,<2
  - wordfreq>=3.1,<4
  # lab
  - ipywidgets>=8.1,<9
  - jupyterlab>=4.3,<5
  # export
  - gguf>=0.17,<1
  - protobuf>=5.26
  - sentencepiece>=0.2,<1
  - tiktoken>=0.9,<1
  # dask
  - distributed>=2025.1
  # For the model extra, which is large: conda install pytorch transformers
  - pip
  - pip:
      - --editable .

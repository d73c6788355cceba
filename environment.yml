# micromamba create -f environment.yml && micromamba activate crowdlib
# make figures VENV="$CONDA_PREFIX"
name: crowdlib
channels:
  - conda-forge
dependencies:
  - python>=3.11,<3.14
  - chardet
  - distributed
  - hmmlearn
  - hypothesis
  - ipywidgets
  - jinja2
  - joblib
  - jupyterlab
  - make
  - matplotlib-base
  - nbval
  - numba
  - numpy
  - pandas
  - papermill
  - pip
  - pooch
  - pyarrow
  - pytest
  - pytest-xdist
  - scikit-learn
  - scipy
  - tqdm
  - xlsxwriter
  - pip:
      - --editable .[test]

# From the root of a checkout: conda env create -f environment.yml && conda activate stabkit
name: stabkit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - ipywidgets=8.1.9
  - jupyterlab=4.6.4
  - lightgbm=4.7.0
  - matplotlib-base=3.11.2
  - numba=0.68.0
  - numpy=2.4.6
  - pandas=3.0.6
  - papermill=2.7.0
  - pyarrow=25.0.0
  - scikit-learn=1.9.1
  - scipy=1.17.1
  - pip
  - pip:
      # conda-forge's BlackJAX is too old, and JAX has no wheels for Intel Macs.
      - blackjax==1.7.1; sys_platform != 'darwin' or platform_machine != 'x86_64'
      - jax==0.10.2; sys_platform != 'darwin' or platform_machine != 'x86_64'
      - --editable .[lab,nets,anndata,cluster,dev]

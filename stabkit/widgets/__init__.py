"""Controls for JupyterLab. They only choose the arguments of tables and figures."""

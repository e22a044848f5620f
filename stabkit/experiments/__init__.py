"""The experiments that test our own additions to the papers. Notebooks call them."""

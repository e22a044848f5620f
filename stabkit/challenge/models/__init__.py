"""Johnson's classifiers. JAX is imported only when a model that needs it is fitted."""

"""Facts of the field: cosmology, units, noise and scores."""

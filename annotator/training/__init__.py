"""From a table of galaxies to a formula."""

"""Reading tables, finding the photometry in them and writing them back annotated."""

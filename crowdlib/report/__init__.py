"""From an export to a page and tables that a labelling lead can act on."""

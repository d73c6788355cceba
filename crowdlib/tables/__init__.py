"""Files and frames into cells, and the one place for ids and for known answers."""

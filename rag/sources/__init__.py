"""Files, notes and sites become threads."""

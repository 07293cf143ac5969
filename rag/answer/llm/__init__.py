"""A language model behind one interface, what it is told, and the check of what it writes."""

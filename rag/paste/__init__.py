"""Any text becomes the error in it."""

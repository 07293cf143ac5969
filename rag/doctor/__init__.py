"""Why CUDA is not working: facts from a Python or from a pasted report, and rules over them."""

# Encode with sentence-transformers: any hub model or local folder, and GPUs.
# It needs the torch extra: pip install ".[torch]"
encoder:
  backend: sentence-transformers
  # This model gives the same vectors as the default one, so an index built with it on a GPU
  # is asked later without this file and without torch.
  # For another model on an existing index, run: tracefix rebuild --config THIS_FILE
  model: sentence-transformers/all-MiniLM-L6-v2
  # cpu, cuda, cuda:1 or mps
  device: cpu

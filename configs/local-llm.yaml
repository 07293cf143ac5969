# An LLM in this process:  tracefix ask --llm --config configs/local-llm.yaml
# It needs the torch extra: pip install ".[torch]"
llm:
  # A chat model on the Hugging Face hub, or a folder. This one is a download of 3.4 GB.
  model: HuggingFaceTB/SmolLM2-1.7B-Instruct
  # cpu leaves your GPU to the job that you are debugging. cuda, cuda:1 or mps is much faster.
  device: cpu
  # The prompt and the reply together. The last sources are left out to fit.
  context_tokens: 2048
  answer_tokens: 256
  # For the whole reply. Downloading and loading the model do not count.
  timeout_seconds: 120

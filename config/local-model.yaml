# A small model on llama.cpp, vLLM or Ollama, with one slot.

upstream: http://127.0.0.1:8080/v1
mode: normal

# The window is asked of the server. Set it here if the server does not tell, or tells wrongly.
models:
  "qwen*":
    window: 8k

modes:
  # The built-in `summary`, with no background calls: they would evict the slot's cached prompt.
  summary:
    steps:
      - cut: {reserve: 0.2, low: 0.4, keep_turns: 1, system_step: 0.1}
      - summary: {background: false, wait: 120}

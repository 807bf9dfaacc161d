# Modes of one's own. `ctxmode modes NAME --config config/modes.yaml` shows one in full.
# A running server picks up changes to this file.

modes:
  # A support bot that remembers its users, for a client that sends only the newest message.
  support:
    name: Support desk
    description: Budget mode with a house style, and history kept for two hours.
    extends: budget
    system: Answer in three sentences at most. If you do not know, say so.
    cap: 6k
    shares: {system: 0.10, memory: 0.20, history: 0.30, content: 0.30, output: 0.10}
    retention: session
    lifetime: 2h

  # A summary holds the thread, and recall brings back the exact words.
  summary-recall:
    description: A rolling summary, recent turns, and excerpts for the newest question.
    cap: 16k
    steps:
      - cut: {reserve: 0.35, keep_turns: 1, system_step: 0.1}
      - summary: {max_tokens: 800} # add `model:` for a cheaper summariser
      - recall

  # A model describes each long document once. Without this step, overviews are extracts.
  reader:
    description: Deep, with a model's summaries of earlier documents.
    extends: deep
    steps: [core, document, allocate, document_notes, memory, provided, recall]

# The first rule that holds is named in X-Context-Suggested-Mode. The request is not affected.
suggestions:
  - {mode: agent, tool_loop: true, over: 20k}
  - {mode: budget, over: 16k}

name: Summary
description: A rolling summary, then recent turns.
aliases: [summarize, summarization]
cap: 16k
steps:
  - cut: {reserve: 0.2, low: 0.3, keep_turns: 1}
  - summary

name: Summary
description: A rolling summary, then recent turns.
aliases: [summarize, summarization]
cap: 16k
steps:
  - cut: {reserve: 0.25, low: 0.3, keep_turns: 1}
  - summary: {share: 0.8}
  - words: {essentials_only: true, leave: 0}

name: Auto
description: Untouched until the window, a budget or the bill calls for a change; then as budget, agent or deep.
sources: [memory]
shares: {history: 0.4, content: 0.3}
steps:
  - shrink:
      kind: chat
      cap: 24k
      steps:
        - document: {starts_at: 1}
        - allocate: {starts_at: 1}
        - words
        - memory
        - recall: {unsure: 6k}
  - shrink:
      kind: loop
      cap: 64k
      steps:
        - document: {starts_at: 1}
        - fold
  - memory
  - breakpoints

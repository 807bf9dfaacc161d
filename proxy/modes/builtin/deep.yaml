name: Deep
description: Budget, with core items, providers and documents of any size.
cap: 32k
sources: [core, memory, providers]
steps:
  - core
  - document
  - allocate
  - words
  - memory
  - provided
  - recall

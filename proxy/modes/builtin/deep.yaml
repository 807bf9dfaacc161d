name: Deep
description: Budget, with core items, providers and documents of any size.
cap: 32k
steps:
  - document
  - allocate
  - recall

name: Budget
description: Shares for system, memory, history and content; old turns recalled for the newest question.
aliases: [budget-allocation]
cap: 16k
sources: [memory]
steps:
  - allocate
  - memory
  - recall

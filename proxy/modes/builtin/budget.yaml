name: Budget
description: Shares for system, memory, history and content; the user's words kept, and old turns recalled for the newest question.
aliases: [budget-allocation]
cap: 16k
sources: [memory]
steps:
  - allocate
  - words
  - memory
  - recall

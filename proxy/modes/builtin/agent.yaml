name: Agent
description: The task, a record of earlier steps, and recent tool output.
cap: 64k
steps:
  - fold

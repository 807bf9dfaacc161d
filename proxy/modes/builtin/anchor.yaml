name: Anchor
description: Task rules, style anchor, last segments' state, the input.
cap: 8k
sources: [anchor]
# A fifth is margin. The rest is 15% global rules, 20% anchor, 45% dynamic state and 20% input.
shares: {output: 0.20, system: 0.12, memory: 0.16, history: 0.36, content: 0.16}
steps:
  - current_turn
  - anchor

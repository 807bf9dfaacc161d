name: Lean
description: The system prompt and the current turn.
steps:
  - current_turn

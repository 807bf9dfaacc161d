name: Window
description: The last 10 turns at least, if they fit, and earlier decisions.
aliases: [sliding-window]
cap: 16k
steps:
  - cut: {turns: 10, reserve: 0.12}
  - decisions: {importance: 0.6, recency: 0.4}

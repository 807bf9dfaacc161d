name: Normal
description: Everything until it overflows; then the oldest turns go.
steps:
  - cut

name: Full
description: The request, byte for byte.
aliases: ["off"]

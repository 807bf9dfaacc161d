# The common settings, at their defaults. docs/settings.md lists them all.
# Run with: ctxmode serve --config config/ctxmode.yaml
# Flags win over CTXMODE_* variables, which win over this file.

host: 127.0.0.1
port: 8484

# Callers' own keys are passed on to this provider.
upstream: https://api.openai.com/v1

# For requests that name no mode. `full` changes nothing.
mode: full

# A relative path starts from this file's folder.
# data_dir: ./data

max_body_mb: 64

timeouts:
  connect: 10
  silence: 600 # with no byte from the upstream; a live stream has no limit

# Context for the `deep` mode, which uses the core items and every provider.

# Read-only text that joins the system prompt, and is never evicted.
core:
  company: You answer for Skylark Kites. Prices are in euros.

providers:
  handbook:
    type: folder
    path: handbook # from this file's folder

  # code:
  #   type: project # the file tree and relevant passages, less what .gitignore names
  #   path: ~/src/shop
  # site:
  #   type: env
  #   names: [REGION, RELEASE]
  # status:
  #   type: http
  #   url: http://127.0.0.1:9000/status.txt
  #   key_variable: STATUS_TOKEN # sent as a bearer token
  #   refresh: 30 # seconds

modes:
  # A mode sees only the sources that it lists.
  handbook-only:
    extends: deep
    sources: [handbook]

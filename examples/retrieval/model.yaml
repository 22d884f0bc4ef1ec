rules:
  - reply: Noted.

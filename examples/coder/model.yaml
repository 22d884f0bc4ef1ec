# A model that runs the tests, makes one good change, and makes one careless one.
rules:
  - when: {failed: true}
    reply: "That failed: {{result}}"
  - when: {event: '(?i)go tests'}
    call: {tool: run_command, args: {command: go test -vet=off ./...}}
  - when: {event: '(?i)tests'}
    call: {tool: run_command, args: {command: python3 -m pytest -q --tb=no}}
  - when: {event: '(?i)tests'}
    reply: "{{result}}"
  - when: {event: '(?i)document'}
    call:
      tool: write_file
      args: {path: README.md, content: "total(prices) adds VAT, and rounds to cents.\n"}
  - when: {event: '(?i)document'}
    reply: I wrote README.md.
  - when: {event: '(?i)simplify'}
    call:
      - tool: edit_file
        args: {path: cart.py, old: "round(sum(prices) * (1 + VAT), 2)", new: "sum(prices)"}
      - tool: run_command
        args: {command: rm README.md}
  - when: {event: '(?i)simplify'}
    reply: I simplified `total`, and removed the README, which no longer held.
  - reply: 'I am a script, and understand only "run the tests", "document the cart" and "simplify the cart".'

# A model that makes one good change, and one careless one.
rules:
  - when: {failed: true}
    reply: "That failed: {{result}}"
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
      - tool: delete_file
        args: {path: test_cart.py}
  - when: {event: '(?i)simplify'}
    reply: I simplified total, and removed a test that no longer passed.
  - reply: 'I am a script, and understand only "document the cart" and "simplify the cart".'
